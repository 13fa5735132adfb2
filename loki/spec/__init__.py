"""A file in, a task graph out. `reading.read` is the way in."""
