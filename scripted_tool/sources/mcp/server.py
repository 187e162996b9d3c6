"""One MCP server as a source of tools."""

from __future__ import annotations

import logging
import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx2
import mcp
from mcp import types
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from pydantic import ValidationError

from scripted_tool.definition import Effect, Tool, ToolArgs, ToolDef, ToolError
from scripted_tool.params.dialects import check_schema
from scripted_tool.sources.effects import effect_of_status, failure
from scripted_tool.sources.mcp.connection import Connection, Exchange, Transport, over_http, over_stdio
from scripted_tool.sources.mcp.results import printed, printed_schema
from scripted_tool.sources.naming import command_name, command_names
from scripted_tool.sources.outgoing import as_sdk_json, checked_headers
from scripted_tool.sources.source import Source, on_home_loop

_CONNECT_TIMEOUT = 60.0
#: With these a server turns a call down. Any other error may have come in the middle of one.
_REFUSALS = (
    types.INVALID_PARAMS,
    types.METHOD_NOT_FOUND,
    types.MISSING_REQUIRED_CLIENT_CAPABILITY,
    types.URL_ELICITATION_REQUIRED,
)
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
            return printed(await on_home_loop(self._call(remote.name, args)), remote.output_schema)

        definition = ToolDef(
            name,
            remote.description or remote.title or "",
            remote.input_schema,
            output_schema=printed_schema(remote.output_schema),
            read_only=bool(remote.annotations and remote.annotations.read_only_hint),
            category=self.name,
        )
        return Tool(definition, call, self.name)

    async def _call(self, name: str, args: ToolArgs) -> types.CallToolResult:
        server, params, exchange = self._label, args.params, Exchange()
        if self._closed:
            raise ToolError(f"the host has closed {server}; the call was not made")
        params = as_sdk_json(params)
        connection = self._connection()
        try:
            result = await connection.call(name, params, exchange)
        except ConnectionError as error:
            # The reason may hold a URL or a path, so only the host is told it.
            _log.warning("cannot connect to %s: %s", server, error)
            raise ToolError(f"cannot connect to {server}; the call was not made") from error
        except SessionNotFoundError as error:
            connection.retire()
            raise ToolError(f"{server} has restarted; the call was not made, and the next one reconnects") from error
        except mcp.MCPError as error:
            if isinstance(error, ConnectionClosedError):
                connection.retire()
            effect = _effect_of(error, exchange.status)
            raise failure(args, self._reason(error, exchange.status, effect), effect) from error
        except ValidationError as error:
            raise failure(args, f"{server} answered with something that is not a tool's result", "unknown") from error
        if isinstance(result, types.InputRequiredResult):
            # A server that has state to carry over may have done a part of the work.
            effect = "none" if result.request_state is None else "unknown"
            raise failure(args, f"{server} asked for more input in mid-call, which a script cannot give", effect)
        return result

    def _reason(self, error: mcp.MCPError, status: int | None, effect: Effect) -> str:
        http = f" (HTTP {status})" if status is not None and status >= 300 and error.code not in _REFUSALS else ""
        if not isinstance(error, ConnectionClosedError):
            return error.message + http
        if effect == "none":
            return f"cannot connect to {self._label}{http}; the call was not made"
        return f"lost the connection to {self._label}{http}"


def _effect_of(error: mcp.MCPError, status: int | None) -> Effect:
    if status is None:
        was_refused = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.PoolTimeout)
    else:
        was_refused = effect_of_status(status) == "none"
    return "none" if was_refused or error.code in _REFUSALS else "unknown"
