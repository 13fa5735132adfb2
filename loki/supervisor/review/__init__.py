"""The second half of the testing phase: a reviewer says what is met, and Loki runs the proofs of that."""
