"""The MCP server and its HTTP endpoint."""
