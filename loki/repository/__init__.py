"""The user's repository and the session's branch in it. Every call here blocks."""
