"""The live view as a program: the terminal, the keys, and the loop that joins them to a session."""
