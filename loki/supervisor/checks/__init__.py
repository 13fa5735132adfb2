"""Setup and the checks, and which red results count."""
