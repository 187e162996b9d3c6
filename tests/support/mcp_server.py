"""A small MCP server for the tests: over stdio, or over HTTP on the loopback socket whose descriptor is given."""

import os
import sys
from pathlib import Path

import anyio
import uvicorn
from mcp import types
from mcp.server import Server
from mcp.server.sse import SseServerTransport
from mcp.server.stdio import stdio_server
from starlette.responses import Response

TEXT = {"type": "string"}
PAGE = 3


def record(title=None, **properties):
    return {"type": "object", "properties": properties} | ({"title": title} if title else {})


def tool(name, inputs=None, outputs=None, read_only=None):
    return types.Tool(
        name=name,
        description=f"About {name}.",
        input_schema=inputs or record(),
        output_schema=outputs,
        annotations=None if read_only is None else types.ToolAnnotations(read_only_hint=read_only),
    )


TOOLS = [
    tool("echo", record(text=TEXT), read_only=True),
    tool("about", outputs=record(pid={"type": "integer"}, protocol=TEXT, token=TEXT), read_only=True),
    tool("wrapped_text", outputs=record(content=TEXT), read_only=False),
    tool("wrapped_list", outputs=record("listOutput", result={"type": "array", "items": {"type": "integer"}})),
    tool("files/read all"),
    tool("refuse"),
    tool("picture"),
    tool("ask", record(what=TEXT)),
    tool("die", record(log=TEXT)),
    tool("hang", record(log=TEXT)),
    tool("meet", record(count={"type": "integer"}), read_only=True),
]
arrivals = []


def note(path, line):
    with Path(path).open("a") as file:
        file.write(f"{line}\n")


def answer(text, structured=None, **fields):
    return types.CallToolResult(content=[types.TextContent(text=text)], structured_content=structured, **fields)


async def list_tools(context, params):
    start = int(params.cursor) if params and params.cursor else 0
    more = start + PAGE < len(TOOLS)
    return types.ListToolsResult(tools=TOOLS[start : start + PAGE], next_cursor=str(start + PAGE) if more else None)


async def ask(context, params, what):
    """Asks for a colour and then for a size, in the way of the caller's protocol."""
    questions = {key: f"Which {key} for {what}?" for key in ("colour", "size")}
    if context.protocol_version < "2026":
        replies = [
            await context.session.elicit_form(message, record(**{key: TEXT}), context.request_id)
            for key, message in questions.items()
        ]
    elif params.request_state == f"asked about {what}":
        replies = params.input_responses.values()
    else:
        forms = {
            key: types.ElicitRequest(
                params=types.ElicitRequestFormParams(message=message, requested_schema=record(**{key: TEXT}))
            )
            for key, message in questions.items()
        }
        return types.InputRequiredResult(input_requests=forms, request_state=f"asked about {what}")
    return answer(" ".join([what, *(" ".join((reply.content or {"": reply.action}).values()) for reply in replies)]))


async def call_tool(context, params):
    arguments = params.arguments or {}
    match params.name:
        case "about":
            headers = getattr(context.request, "headers", {})
            token = headers.get("authorization") or os.environ.get("TOKEN", "")
            return answer("prose", {"pid": os.getpid(), "protocol": context.protocol_version, "token": token})
        case "wrapped_text":
            return answer("a\nb", {"content": "a\nb"})
        case "wrapped_list":
            return answer("1", {"result": [1, 2]})
        case "refuse":
            return answer("no such order", is_error=True)
        case "picture":
            return types.CallToolResult(content=[types.ImageContent(data="aGk=", mime_type="image/png")])
        case "ask":
            return await ask(context, params, arguments.get("what", "it"))
        case "die":
            note(arguments["log"], "called")
            os._exit(1)
        case "hang":
            try:
                await anyio.sleep_forever()
            finally:
                note(arguments["log"], "cancelled")
        case "meet":
            arrivals.append(None)
            while len(arrivals) < arguments["count"]:
                await anyio.sleep(0.005)
    return answer(arguments.get("text", params.name))


server = Server("demo", on_list_tools=list_tools, on_call_tool=call_tool)


def http_app():
    """Streamable HTTP at /mcp, and the older transport at /sse."""
    app, events = server.streamable_http_app(), SseServerTransport("/messages/")

    async def connect(request):
        async with events.connect_sse(request.scope, request.receive, request._send) as streams:
            await server.run(*streams, server.create_initialization_options())
        return Response()

    app.add_route("/sse", connect)
    app.mount("/messages", events.handle_post_message)
    return app


async def over_stdio():
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if __name__ == "__main__":
    if sys.argv[1:]:
        import socket

        config = uvicorn.Config(http_app(), log_level="critical")
        given = sys.argv[1]
        listener = socket.fromshare(sys.stdin.buffer.read()) if given == "-" else socket.socket(fileno=int(given))
        uvicorn.Server(config).run([listener])
    else:
        anyio.run(over_stdio)
