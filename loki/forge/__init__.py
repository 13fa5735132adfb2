"""GitHub, through its own CLI, which knows the login: issues, pull requests, comments and CI. Every call blocks."""
