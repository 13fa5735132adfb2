"""The MCP server: the registry's operations as tools, carried out by the gateway. Needs the extra `mcp`."""
