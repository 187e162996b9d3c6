"""The gateway over stdin and stdout."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TextIO

import anyio
from mcp.server.stdio import stdio_server

from scripted_tool.server.clients import STDIO, stream_client

if TYPE_CHECKING:
    from mcp.server import Server


class _Requests(anyio.AsyncFile[str]):
    """The SDK's own reader cannot be cancelled, so Ctrl-C would wait for the client's next line."""

    async def readline(self) -> str:
        return await anyio.to_thread.run_sync(self.wrapped.readline, abandon_on_cancel=True)


async def serve_stdio(
    server: Server[Any], stdin: TextIO | None = None, stdout: TextIO | None = None, *, owner: str | None = None
) -> None:
    """Serve until the input ends. Without streams, the SDK takes the process's own, and sends prints to stderr.

    `owner` names the client, so that it finds its runs after a restart. On the process's own streams it is "stdio".
    """
    requests = None if stdin is None else _Requests(stdin)
    replies = None if stdout is None else anyio.wrap_file(stdout)
    async with stdio_server(requests, replies) as (incoming, outgoing):
        token = stream_client.set(owner or (STDIO if stdin is None else None))
        try:
            await server.run(incoming, outgoing, server.create_initialization_options())
        finally:
            stream_client.reset(token)
