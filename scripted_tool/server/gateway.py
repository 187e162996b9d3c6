"""The MCP server, whatever its transport."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias, Unpack

from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext

from scripted_tool.adapters.offer import Offer, Options, RunOptions
from scripted_tool.server.progress import reporting_progress
from scripted_tool.sources.frameworks import called_with
from scripted_tool.support.text import shown
from scripted_tool.support.version import VERSION
from scripted_tool.tool import ScriptedTool

if TYPE_CHECKING:
    from starlette.requests import Request

#: Some clients cut a description here.
MAX_DESCRIPTION = 2048

Call: TypeAlias = ServerRequestContext[Any, "Request"]
#: Gives one request its own workspace, context or limits.
PerRequest: TypeAlias = Callable[[Call], RunOptions]


def gateway(tool: ScriptedTool, *, per_request: PerRequest | None = None, **options: Unpack[Options]) -> Server[Any]:
    """A server with one tool, which takes `{"commands": ...}`. A client that cancels a call ends its script.

    With `per_request`, a `workspace` is only what the description is written from: no run falls back on it.
    """
    options.setdefault("max_chars", MAX_DESCRIPTION)
    offer = Offer(tool, **options)
    changes_files = per_request is not None or options.get("workspace") is not None
    read_only = not changes_files and all(definition.read_only for definition in tool.registered_tools())
    listed = types.Tool(
        name=offer.name,
        description=offer.description,
        input_schema=offer.input_schema,
        annotations=types.ToolAnnotations(read_only_hint=read_only),
    )

    async def list_tools(call: Call, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[listed])

    async def call_tool(call: Call, params: types.CallToolRequestParams) -> types.CallToolResult:
        if params.name != offer.name:
            advice = f'call {offer.name} with {{"commands": "<bash script>"}}'
            raise MCPError(types.INVALID_PARAMS, f"there is no tool named {shown(params.name)}; {advice}")
        own = RunOptions() if per_request is None else RunOptions(workspace=None) | per_request(call)
        async with reporting_progress(call, own.get("on_event", options.get("on_event"))) as on_event:
            with called_with(call, context=own.get("context", options.get("context"))):
                reply = await offer.aanswer(params.arguments or {}, **own | {"on_event": on_event})
        # No `structuredContent`: some clients would show the model that, and not the text.
        return types.CallToolResult(content=[types.TextContent(text=reply.text)], is_error=reply.is_error)

    return Server(offer.name, version=VERSION, on_list_tools=list_tools, on_call_tool=call_tool)
