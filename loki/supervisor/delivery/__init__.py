"""The way from the session's branch to the user's: syncs, merges, pull requests and deployments."""
