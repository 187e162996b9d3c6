"""The tools of MCP servers: `stdio(command, args)`, `http(url)`, or `load(path)` for a client's config file."""

from scripted_tool.support.extras import requires_extra

with requires_extra("mcp"):
    from scripted_tool.sources.mcp.config import load
    from scripted_tool.sources.mcp.connect import http, sse, stdio
    from scripted_tool.sources.mcp.embedded import in_process
    from scripted_tool.sources.mcp.oauth import StoredLogin
    from scripted_tool.sources.mcp.server import Server
    from scripted_tool.sources.mcp.servers import Servers

__all__ = ["Server", "Servers", "StoredLogin", "http", "in_process", "load", "sse", "stdio"]
