"""The MCP server, through which a coding agent reads problems and traces."""
