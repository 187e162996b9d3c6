"""The tools of MCP servers: `stdio(command, args)`, `http(url)`, or `load(path)` for an `mcpServers` file."""

from scripted_tool.support.extras import requires_extra

with requires_extra("mcp"):
    from scripted_tool.sources.mcp.config import Servers, load
    from scripted_tool.sources.mcp.server import Server, http, stdio

__all__ = ["Server", "Servers", "http", "load", "stdio"]
