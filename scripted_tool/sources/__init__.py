"""Other people's tools, brought in: `functions`, `mcp` and `openapi`. Each is imported only when it is used."""
