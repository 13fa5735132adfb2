"""Installs once for each set of dependency files, and gives the other worktrees a copy."""
