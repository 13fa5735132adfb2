"""What Loki keeps on disk: state, the conversation, events, logs, locks and settings."""
