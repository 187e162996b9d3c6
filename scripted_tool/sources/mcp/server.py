"""One MCP server as a source of tools."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Container, Coroutine, Hashable, Iterable
from contextvars import Context
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias, TypedDict, Unpack

import mcp
from mcp import types
from mcp.client.oauth import OAuthError
from mcp.shared.inbound import mcp_param_headers

from scripted_tool.definition import Tool, ToolArgs, ToolDef, ToolError
from scripted_tool.sources.marks import Marks
from scripted_tool.sources.mcp import resources
from scripted_tool.sources.mcp.calls import Call
from scripted_tool.sources.mcp.connection import Dialer, Endpoint, reason_for_host
from scripted_tool.sources.mcp.control import McpSource
from scripted_tool.sources.mcp.elicitation import Dialogues
from scripted_tool.sources.mcp.exchange import Exchange
from scripted_tool.sources.mcp.listing import Listing, Offered, every_page, read_tool
from scripted_tool.sources.mcp.remote import Remote
from scripted_tool.sources.mcp.results import printed, printed_schema
from scripted_tool.sources.mcp.sessions import SHARED, Sessions
from scripted_tool.sources.mcp.wire import as_object, as_text
from scripted_tool.sources.naming import command_name, command_names
from scripted_tool.sources.outgoing import as_sdk_json
from scripted_tool.sources.remote import Sender
from scripted_tool.sources.source import on_home_loop
from scripted_tool.support.log import log
from shell import TOOL_THREADS, Errand

_CONNECT_TIMEOUT = 60.0
#: Seconds before a server that is down is tried again. The wait doubles.
_FIRST_WAIT, _LONGEST_WAIT = 1.0, 60.0
#: Servers announce each tool that they add, so a moment's wait saves many listings.
_SETTLING_TIME = 0.05

_Work: TypeAlias = Callable[[Call], Coroutine[Any, Any, Any]]


class Options(TypedDict, total=False):
    #: "auto" uses 2026-07-28 where the server has it, and "legacy" always the 2025-11-25 handshake.
    protocol: str
    #: Seconds to start and to list the tools.
    connect_timeout: float
    #: Patterns, such as "search_*", for the tools that change nothing.
    read_only: str | Iterable[str]
    #: Patterns for the writes that are safe to send twice.
    idempotent: str | Iterable[str]
    #: Calls a second, across all runs.
    rate_limit: float | None
    #: Given the run's context, names its session. Each name has a connection or a subprocess of its own.
    session: Callable[[Any], Hashable] | None
    #: The most sessions that are open at once.
    max_sessions: int
    #: Seconds without a call, after which a session is closed.
    idle_timeout: float
    #: The context with which the tools are listed. Without it, credentials that are functions are not sent then.
    listing_context: Any


class Server(McpSource):
    """One MCP server's tools, as `stdio`, `http` and `in_process` give them. It connects on first use, and stays so."""

    def __init__(
        self,
        name: str | None,
        endpoint: Endpoint,
        narrow: Callable[[list[str]], Container[str]] = set,
        **options: Unpack[Options],
    ) -> None:
        if unknown := options.keys() - Options.__optional_keys__:
            raise TypeError(f"an MCP server has no option {min(unknown)!r}")
        #: Its tools' category and prefix. Unless one is given, it is what the server calls itself.
        self.name = command_name(name, "mcp") if name else ""
        self.endpoint = endpoint
        self.servers = (self,)
        #: For each tool that has no command, why not.
        self.skipped: dict[str, str] = {}
        #: Why it has given no tools so far, if it has been tried.
        self.failure: str | None = None
        self._narrow = narrow
        self._listing_context = options.get("listing_context")
        self._marks = Marks(options.get("read_only", ()), options.get("idempotent", ()))
        self._stale = asyncio.Event()
        protocol, timeout = options.get("protocol", "auto"), options.get("connect_timeout", _CONNECT_TIMEOUT)
        self._dialer = Dialer(endpoint, protocol, timeout, self._stale.set)
        self._sessions = Sessions(self._dialer)
        self._sessions.configure(options.get("session"), options.get("max_sessions"), options.get("idle_timeout"))
        self._dialogues = Dialogues(Sender(options.get("rate_limit"), is_http=isinstance(endpoint, Remote)))
        self._listing = asyncio.Lock()
        self._listed: object = None
        self._tools: list[Tool] | None = None
        self._listeners: set[Callable[[], None]] = set()
        self._follower: asyncio.Task[None] | None = None

    @property
    def _label(self) -> str:
        return f"the MCP server {self.name}".rstrip()

    async def _open(self) -> list[Tool]:
        if self._tools is None:
            try:
                await self._relist()
            except ConnectionError:
                raise
            except BaseException:
                await self._close()
                raise
        return self._tools or []

    async def _close(self) -> None:
        if self._follower is not None and self._follower.get_loop() is asyncio.get_running_loop():
            self._follower.cancel()
        await self._sessions.close()

    def _start_following(self) -> None:
        if self._follower is None and not self._sessions.is_closed:
            self._follower = asyncio.create_task(self._follow(), context=Context())

    async def _follow(self) -> None:
        """Lists the tools whenever they may have changed, and until the server can be reached."""
        wait = _FIRST_WAIT
        if self.failure is not None:
            await asyncio.sleep(wait)
        while True:
            self._stale.clear()
            await self._relist_or_warn()
            if connection := self._sessions.current(SHARED):
                connection.subscribe()
                await self._stale.wait()
            is_up = self._sessions.current(SHARED) is not None
            wait = _FIRST_WAIT if is_up else min(wait * 2, _LONGEST_WAIT)
            await asyncio.sleep(_SETTLING_TIME if is_up else wait)

    async def _relist_or_warn(self) -> bool:
        """A server that cannot be reached keeps the tools that it had."""
        try:
            return await self._relist()
        except ConnectionError as error:
            if self._tools is None and self.failure != str(error):
                self.failure = str(error)
                log.warning("%s; going on without its tools", error)
            elif self._tools is not None:
                log.warning("%s", error)
            return False

    async def _relist(self) -> bool:
        async with self._listing:
            try:
                listed = await self._list()
            except Exception as error:
                raise ConnectionError(f"cannot connect to {self._label}: {error}") from error.__cause__ or error
            if listed == self._listed:
                return False
            is_news = self._listed is not None or self.failure is not None
            self._listed, self._tools, self.failure = listed, self._made(*listed), None
        for notify in list(self._listeners) if is_news else ():
            Errand(notify, TOOL_THREADS).start()
        return True

    async def _list(self) -> tuple[Listing, bool, str]:
        """Its tools, whether it has resources, and its instructions."""
        context = self._listing_context
        credentials = self.endpoint.fixed_credentials() if context is None else self.endpoint.credentials(context)
        is_new = self._sessions.current(SHARED) is None
        connection, exchange = self._sessions.connection(SHARED, credentials), Exchange(credentials)

        async def request(method: str, params: dict[str, Any]) -> Any:
            nonlocal exchange
            exchange = Exchange(credentials)
            try:
                async with asyncio.timeout(self._dialer.timeout):
                    return await connection.request(method, params, exchange)
            except TimeoutError:
                reason = f"no answer within {self._dialer.timeout:g} s"
                raise mcp.RequestTimeoutError(types.REQUEST_TIMEOUT, reason) from None

        client = await connection.ready()
        offered, instructions = client.server_capabilities, client.instructions or ""
        self.name = self.name or command_name(client.server_info.name if client.server_info else "", "mcp")
        try:
            # Some servers have tools and do not declare them.
            asks = offered.tools is not None or offered.resources is None
            listing = await every_page(partial(request, "tools/list"), "tools") if asks else Listing([])
        except (mcp.MCPError, OAuthError) as error:
            if offered.tools is None and isinstance(error, mcp.MCPError) and (exchange.status or 200) in (200, 404):
                return Listing([]), False, instructions
            if not is_new and exchange.status not in (400, 404, 410):
                raise ConnectionError(reason_for_host(error, exchange)) from error
            connection.retire()
            if is_new:
                raise ConnectionError(reason_for_host(error, exchange)) from error
            return await self._list()  # It has forgotten the session.
        return listing, offered.resources is not None and await resources.has_any(request), instructions

    def _made(self, listing: Listing, has_resources: bool, instructions: str) -> list[Tool]:
        skipped = {"(the rest)": listing.gap} if listing.gap else {}
        usable: dict[str, Offered] = {}
        entries: dict[str, Any] = {}
        for number, entry in enumerate(listing.items, 1):
            name = as_text(as_object(entry).get("name")) or f"(number {number})"
            if entries.setdefault(name, entry) != entry:
                skipped[f"(number {number})"] = f"an earlier tool is also named {name}"
        kept = self._narrow([*entries, resources.LIST.name, resources.READ.name])
        for name, entry in entries.items():
            try:
                if name in kept:
                    usable[name] = read_tool(entry)
            except ValueError as error:
                skipped[name] = str(error)
        works: list[tuple[ToolDef, _Work, dict[str, Any]]] = [
            (_definition(each), partial(self._call_tool, each), each.defaults) for each in usable.values()
        ]
        for definition, work in ((resources.LIST, self._list_resources), (resources.READ, self._read_resource)):
            if has_resources and definition.name in kept:
                works.append((definition, work, {}))
        names = command_names(definition.name for definition, *_ in works)
        tools = [self._tool(name, *each, instructions) for name, each in zip(names, works, strict=True)]
        for name, reason in skipped.items() - self.skipped.items():
            log.warning("%s: skipped %s: %s", self.name, name, reason)
        for complaint in self._marks.unused():
            log.warning("%s: %s", self.name, complaint)
        self.skipped = skipped
        return tools

    def _tool(self, name: str, definition: ToolDef, work: _Work, defaults: dict[str, Any], instructions: str) -> Tool:
        async def callback(args: ToolArgs) -> Any:
            try:
                caller = self._sessions.caller(args.context)
            except Exception as error:
                log.error("%s has no session or credentials for this context", self._label, exc_info=error)
                raise ToolError(f"this run has no access to {self._label}; the call was not made") from error
            return await on_home_loop(work(Call(args, self._label, self._sessions, *caller)))

        marked = self._marks.on(replace(definition, name=name, category=self.name), definition.name)
        return Tool(
            marked,
            callback,
            self.name,
            asks_for_input=True,
            session=self._session_id,
            instructions=instructions,
            defaults=defaults,
        )

    def _session_id(self, context: Any) -> str | None:
        try:
            connection = self._sessions.current(self._sessions.caller(context)[0])
        except Exception:
            return None  # The call itself reports it.
        return connection.id if connection is not None and connection.link.is_stateful else None

    async def _call_tool(self, tool: Offered, call: Call) -> Any:
        arguments = tool.defaults | as_sdk_json(call.args.params)
        call.headers = mcp_param_headers(tool.header_map, arguments)
        result = await self._dialogues.result(call, "tools/call", {"name": tool.name, "arguments": arguments})
        return printed(result, tool.output_schema, call.args)

    async def _list_resources(self, call: Call) -> Any:
        return await resources.list_all(partial(self._dialogues.result, call))

    async def _read_resource(self, call: Call) -> Any:
        return await resources.read(partial(self._dialogues.result, call), as_sdk_json(call.args.params), call.args)


def _definition(tool: Offered) -> ToolDef:
    outputs = printed_schema(tool.output_schema) or None
    return ToolDef(tool.name, tool.description, tool.input_schema, output_schema=outputs, read_only=tool.read_only)
