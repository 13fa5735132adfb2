"""Opens a stored session: to read it, or to change it under its lock."""
