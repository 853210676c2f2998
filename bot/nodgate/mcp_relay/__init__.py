"""Stands between an MCP client and its server, and holds `tools/call` until it is approved."""
