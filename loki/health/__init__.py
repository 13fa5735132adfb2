"""Whether what a session needs is there. No probe makes a model request."""
