"""Git: the repository, worktrees, snapshots and landing. Every call here blocks."""
