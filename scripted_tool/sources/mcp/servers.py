"""Several MCP servers as one source."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable, Mapping
from typing import Self

from scripted_tool.definition import Tool
from scripted_tool.sources.mcp.control import McpSource
from scripted_tool.sources.mcp.server import Server
from scripted_tool.support.log import log


class Servers(McpSource):
    """Several MCP servers as one source. They are started side by side.

    One that cannot be reached is skipped with a warning, and tried again in the background. With `wait`, so is one
    that has not started after that many seconds. `on_change` tells when its tools are there.
    """

    def __init__(
        self, servers: Iterable[Server], *, wait: float | None = None, unusable: Mapping[str, str] | None = None
    ) -> None:
        self.servers = tuple(servers)
        self._wait = wait
        self._unusable = dict(unusable or {})
        self._starts: list[asyncio.Task[None]] | None = None

    @classmethod
    def behind(cls, tools: Iterable[Tool]) -> Self:
        """The servers that these tools came from, as in `Servers.behind(tool.tools).isolate(...)`."""
        owners = (getattr(tool.session, "__self__", None) for tool in tools)
        return cls(dict.fromkeys(owner for owner in owners if isinstance(owner, Server)))

    @property
    def down(self) -> dict[str, str]:
        """For each server whose tools are missing, why."""
        failed = {server.name or "(unnamed)": server.failure for server in self.servers if server.failure is not None}
        return self._unusable | failed

    def notices(self) -> list[str]:
        """What a model is told. The reasons may hold a URL or a path."""
        return [f"The MCP server {name} is down, so its tools are missing." for name in self.down]

    async def _open(self) -> list[Tool]:
        if self._starts is None:
            self._starts = [asyncio.create_task(_start(server)) for server in self.servers]
        starting = {
            start: server
            for start, server in zip(self._starts, self.servers, strict=True)
            if not start.done() and server.failure is None
        }
        try:
            done, late = await asyncio.wait(starting, timeout=self._wait) if starting else ((), ())
            for start in done:
                start.result()
        except BaseException:
            await self._close()
            raise
        for server in map(starting.__getitem__, late):
            server.failure = f"{server._label} has not started within {self._wait:g} s"
            log.warning("%s; going on without its tools", server.failure)
        return [tool for server in self.servers for tool in server._tools or ()]

    async def _close(self) -> None:
        for start in self._starts or ():
            start.cancel()
        await asyncio.gather(*(server._close() for server in self.servers))


async def _start(server: Server) -> None:
    if server._tools is None:
        await server._relist_or_warn()
    if server._tools is None:
        server._start_following()
