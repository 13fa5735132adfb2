"""A session's records, and the rules by which they change."""
