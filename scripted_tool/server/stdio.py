"""The gateway over stdin and stdout."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TextIO

import anyio
from mcp.server.stdio import stdio_server

if TYPE_CHECKING:
    from mcp.server import Server


class _Requests(anyio.AsyncFile[str]):
    """The SDK's own reader cannot be cancelled, so Ctrl-C would wait for the client's next line."""

    async def readline(self) -> str:
        return await anyio.to_thread.run_sync(self.wrapped.readline, abandon_on_cancel=True)


async def serve_stdio(server: Server[Any], stdin: TextIO | None = None, stdout: TextIO | None = None) -> None:
    """Serve until the input ends. Without streams, the SDK takes the process's own, and sends prints to stderr."""
    async with stdio_server(stdin and _Requests(stdin), stdout and anyio.wrap_file(stdout)) as streams:
        await server.run(*streams, server.create_initialization_options())
