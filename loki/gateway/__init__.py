"""What a caller from outside may do, and how it is done. The HTTP server and the MCP server both go through here."""
