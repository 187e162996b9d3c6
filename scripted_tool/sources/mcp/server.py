"""One MCP server as a source of tools."""

from __future__ import annotations

import logging
import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import mcp
from mcp import types
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError

from scripted_tool.definition import Tool, ToolArgs, ToolDef, ToolError
from scripted_tool.params.dialects import check_schema
from scripted_tool.sources.mcp.connection import Connection, Transport, over_http, over_stdio
from scripted_tool.sources.mcp.results import printed, printed_schema
from scripted_tool.sources.naming import command_name, command_names
from scripted_tool.sources.outgoing import as_utf8_json, checked_headers
from scripted_tool.sources.source import Source, on_home_loop

if TYPE_CHECKING:
    import httpx2

_CONNECT_TIMEOUT = 60.0
_log = logging.getLogger("scripted_tool")


def stdio(
    command: str | os.PathLike[str],
    args: Sequence[str | os.PathLike[str]] = (),
    *,
    env: Mapping[str, str] | None = None,
    cwd: str | os.PathLike[str] | None = None,
    name: str | None = None,
    protocol: str = "auto",
    connect_timeout: float = _CONNECT_TIMEOUT,
) -> Server:
    """A server run as a subprocess. Of the host's environment it gets only `PATH`, `HOME` and the like, plus `env`."""
    if isinstance(args, str):
        raise TypeError(f"args must be a list, such as {shlex.split(args)!r}")
    program = os.fspath(command)
    if not args and " " in program and not shutil.which(program):
        raise ValueError(f"{program.split()[0]!r}: `command` is only the program; put its arguments in `args`")
    parameters = mcp.StdioServerParameters(
        command=program, args=[os.fspath(arg) for arg in args], env=dict(env or {}), cwd=Path(cwd) if cwd else None
    )
    return Server(name, partial(over_stdio, parameters), protocol, connect_timeout)


def http(
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    auth: httpx2.Auth | None = None,
    name: str | None = None,
    protocol: str = "auto",
    connect_timeout: float = _CONNECT_TIMEOUT,
) -> Server:
    """A server reached over streamable HTTP."""
    if urlsplit(url).scheme not in ("http", "https"):
        raise ValueError("an MCP server's URL must start with http:// or https://")
    return Server(name, partial(over_http, url, checked_headers(headers), auth), protocol, connect_timeout)


class Server(Source):
    """Connects on first use, and stays connected between scripts.

    `name` is its tools' category and prefix. Unless one is given, it is what the server calls itself.
    """

    def __init__(self, name: str | None, transport: Transport, protocol: str, connect_timeout: float) -> None:
        self.name = command_name(name, "mcp") if name else ""
        #: For each tool that has no command, why not.
        self.skipped: dict[str, str] = {}
        self._connect = partial(Connection, transport, protocol, connect_timeout)
        #: The last is the current one; any before it are finishing their calls.
        self._connections: list[Connection] = []
        self._tools: list[Tool] | None = None
        self._closed = False

    @property
    def _label(self) -> str:
        return f"the MCP server {self.name}".rstrip()

    def _connection(self) -> Connection:
        if self._closed:
            raise ConnectionError("it has been closed")
        if not self._connections or not self._connections[-1].usable:
            self._connections = [*(old for old in self._connections if not old.task.done()), self._connect()]
        return self._connections[-1]

    async def _open(self) -> list[Tool]:
        if self._tools is None:
            try:
                connection = self._connection()
                client = await connection.ready()
            except ConnectionError as error:
                raise ConnectionError(f"cannot connect to {self._label}: {error}") from error.__cause__
            except BaseException:
                await self._close()
                raise
            self.name = self.name or command_name(client.server_info.name if client.server_info else "", "mcp")
            usable = list(filter(self._is_usable, connection.tools))
            self._tools = list(map(self._tool, command_names(tool.name for tool in usable), usable))
        return self._tools

    def _is_usable(self, remote: types.Tool) -> bool:
        """One tool with a broken schema should not cost the host all the others."""
        try:
            check_schema(remote.input_schema)
            check_schema(printed_schema(remote.output_schema) or {})
        except ValueError as error:
            self.skipped[remote.name] = f"invalid schema {error}"
            _log.warning("%s: skipped %s: %s", self.name, remote.name, self.skipped[remote.name])
        return remote.name not in self.skipped

    async def _close(self) -> None:
        self._closed = True
        for connection in self._connections:
            await connection.close()

    def _tool(self, name: str, remote: types.Tool) -> Tool:
        async def call(args: ToolArgs) -> Any:
            return printed(await on_home_loop(self._call(remote.name, args.params)), remote.output_schema)

        definition = ToolDef(
            name,
            remote.description or remote.title or "",
            remote.input_schema,
            output_schema=printed_schema(remote.output_schema),
            read_only=bool(remote.annotations and remote.annotations.read_only_hint),
            category=self.name,
        )
        return Tool(definition, call, self.name)

    async def _call(self, name: str, params: dict[str, Any]) -> types.CallToolResult:
        server = self._label
        if self._closed:
            raise ToolError(f"the host has closed {server}; the call was not made")
        as_utf8_json(params)  # The SDK would lose the connection, and every call on it, over such a value.
        connection = self._connection()
        try:
            result = await connection.call(name, params)
        except ConnectionError as error:
            # The reason may hold a URL or a path, so only the host is told it.
            _log.warning("cannot connect to %s: %s", server, error)
            raise ToolError(f"cannot connect to {server}; the call was not made") from error
        except SessionNotFoundError as error:
            connection.retire()
            raise ToolError(f"{server} has restarted; the call was not made, and the next one reconnects") from error
        except ConnectionClosedError as error:
            connection.retire()
            raise ToolError(
                f"lost the connection to {server}; the call may have taken effect, and the next one reconnects"
            ) from error
        except mcp.MCPError as error:
            raise ToolError(error.message) from error
        if isinstance(result, types.InputRequiredResult):
            raise ToolError(f"{server} asked for more input in mid-call, which a script cannot give")
        return result
