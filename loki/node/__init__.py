"""The Loki process on a node of a cluster. It has workspaces like a local session's, and lends them over a link."""
