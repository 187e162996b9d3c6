"""An MCP gateway: a `ScriptedTool` offered as one tool, over stdio or streamable HTTP."""

from scripted_tool.support.extras import requires_extra

with requires_extra("mcp"):
    from scripted_tool.server.gateway import gateway
    from scripted_tool.server.http import asgi_app
    from scripted_tool.server.oauth import OAuth
    from scripted_tool.server.stdio import serve_stdio

__all__ = ["OAuth", "asgi_app", "gateway", "serve_stdio"]
