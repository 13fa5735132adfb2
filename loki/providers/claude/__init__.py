"""Claude Code, through its stream-json mode."""
