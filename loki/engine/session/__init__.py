"""A supervisor's life: bootstrap, the main loop, the socket and the end."""
