"""Planning, testing, deployment and monitoring."""
