"""A server that is an object in this process: the SDK's, or FastMCP's. It runs on the background loop."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, Unpack

from mcp import types
from mcp.client._memory import InMemoryTransport
from mcp.shared.message import SessionMessage

from scripted_tool.sources.mcp.exchange import Link
from scripted_tool.sources.mcp.local import Local, relayed
from scripted_tool.sources.mcp.server import Options, Server
from scripted_tool.sources.mcp.wire import mended
from scripted_tool.support.lineage import is_a


def in_process(server: object, *, name: str | None = None, **options: Unpack[Options]) -> Server:
    """An `MCPServer`, a low-level `Server` or a `FastMCP`. Its lifespan and middleware run, as for any client."""
    if not is_a(server, "mcp.MCPServer", "mcp.Server", "fastmcp.FastMCP"):
        raise TypeError(f"expected an MCP or FastMCP server object, not {type(server).__name__}")
    return Server(name, _Embedded("", (), {}, None, server), **options)


@dataclass(frozen=True)
class _Embedded(Local):
    server: Any

    @asynccontextmanager
    async def transport(self, link: Link) -> AsyncIterator[Any]:
        # FastMCP's own transport gives only a finished session, and not its streams.
        server, is_fastmcp = self.server, is_a(self.server, "fastmcp.FastMCP")
        async with (
            server._lifespan_manager() if is_fastmcp else nullcontext(),
            relayed(InMemoryTransport(server._mcp_server if is_fastmcp else server), link, _mended) as streams,
        ):
            yield streams


def _mended(item: SessionMessage) -> list[SessionMessage]:
    lines = mended(item.message.model_dump_json(by_alias=True, exclude_unset=True))
    return [SessionMessage(types.jsonrpc_message_adapter.validate_json(line)) for line in lines]
