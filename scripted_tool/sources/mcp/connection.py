"""One connection to an MCP server, from its start to its end. All of it runs on the background loop."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from contextvars import Context
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import anyio
import mcp
from mcp import types
from mcp.client.oauth import AuthorizationRequiredError

from scripted_tool.sources.mcp.exchange import Credentials, Exchange, Link, current_exchange
from scripted_tool.sources.mcp.local import Local
from scripted_tool.sources.mcp.questions import Questions
from scripted_tool.sources.mcp.remote import Remote
from scripted_tool.sources.mcp.wire import unsealed
from scripted_tool.support.version import VERSION
from shell import event_loop, random_id

Endpoint: TypeAlias = Local | Remote

#: Seconds. A subprocess that is only slow to start still gets the newer protocol.
_PROBE_TIMEOUT = 3
_RESUBSCRIBE_AFTER = 5
#: How a server with only the SSE transport answers a POST to its URL.
_WRONG_TRANSPORT = (400, 404, 405)
_Request = types.Request[dict[str, Any], str]


class CannotConnect(ConnectionError):
    """Its message may hold a URL or a path, so only the host is told it. `exchange` has the last HTTP status."""

    def __init__(self, reason: str, exchange: Exchange) -> None:
        super().__init__(reason)
        self.exchange = exchange


@dataclass
class Dialer:
    """How to connect to one server. It keeps to the transport and protocol that turn out to work."""

    endpoint: Endpoint
    protocol: str
    timeout: float
    #: Called when the server's tools may have changed.
    on_change: Callable[[], None]


class Connection:
    """The SDK must be entered and left by one task, so each connection has a task that does only that."""

    def __init__(self, dialer: Dialer, credentials: Credentials) -> None:
        self.id = random_id()
        self.link = Link(credentials, self.lose, self._on_unread_request)
        #: Whether a tool has run, and so may have left state in the session.
        self.is_used = False
        self.exchanges: set[Exchange] = set()
        self._dialer = dialer
        self.questions = Questions(self.exchanges)
        self._client: mcp.Client | None = None
        self._greeting = Exchange(credentials)
        self._failure: BaseException = ConnectionError("the connection was closed")
        self._settled = asyncio.Event()
        self._subscribed = asyncio.Event()
        self._retired = False
        self._scope = anyio.CancelScope(deadline=anyio.current_time() + dialer.timeout)
        # It outlives the call that starts it, and so takes none of that call's context variables.
        self.task = asyncio.create_task(self._hold(), context=Context())

    @property
    def usable(self) -> bool:
        """After `fork`, the parent's connection is on a loop that no longer runs."""
        return not self._retired and self.task.get_loop() is event_loop()

    async def ready(self) -> mcp.Client:
        await self._settled.wait()
        if self._client is None:
            raise CannotConnect(reason_for_host(self._failure, self._greeting), self._greeting) from self._failure
        return self._client

    async def request(self, method: str, params: dict[str, Any], exchange: Exchange) -> Any:
        """The result as the server sent it. It is sent once, which `Client`'s own methods do not promise."""
        self.exchanges.add(exchange)
        self.link.credentials = exchange.credentials
        token = current_exchange.set(exchange)
        try:
            session = (await self.ready()).session
            with exchange.scope:
                return unsealed(await session.send_request(_Request(method=method, params=params), types.Result))
            raise exchange.failure or asyncio.CancelledError
        except asyncio.CancelledError:
            self.questions.refuse_unclaimed()
            raise
        finally:
            current_exchange.reset(token)
            self.release(exchange)

    def release(self, exchange: Exchange) -> None:
        self.exchanges.discard(exchange)
        self.questions.hand_out()
        if self._retired:
            self.retire()

    def subscribe(self) -> None:
        """Under 2026-07-28, a server tells of changes only if it is asked to."""
        self._subscribed.set()

    def retire(self) -> None:
        """Take no more calls, and end when those in flight have."""
        self._retired = True
        if not self.exchanges and self._settled.is_set():
            self._scope.cancel()

    def end(self) -> None:
        self._retired = True
        if self.task.get_loop() is event_loop():
            self._scope.cancel()

    def lose(self) -> None:
        """The server has gone, or has forgotten this session. When it is back, it may have other tools."""
        if self._client is not None and not self._retired:
            self.retire()
            self._dialer.on_change()

    def _on_unread_request(self, error: mcp.MCPError) -> None:
        if len(self.exchanges) == 1:
            next(iter(self.exchanges)).fail(error)

    async def _hold(self) -> None:
        try:
            with self._scope:
                await self._connect_somehow()
            if not self._retired:
                self._failure = TimeoutError(f"no answer within {self._dialer.timeout:g} s")
        except Exception as error:
            self._failure = _root_cause(error)
        finally:
            self._client = None
            self._retired = True
            self._settled.set()

    async def _connect_somehow(self) -> None:
        endpoint, protocol = self._dialer.endpoint, self._dialer.protocol
        try:
            await self._serve(endpoint, protocol)
        except Exception as error:
            status = self._greeting.status
            if self._settled.is_set():
                raise
            if isinstance(endpoint, Remote) and not endpoint.is_sse and status in _WRONG_TRANSPORT:
                endpoint = replace(endpoint, is_sse=True)
            # Some servers exit, or hang up, on any request before `initialize`.
            elif protocol != "auto" or status is not None or isinstance(_root_cause(error), OSError):
                raise
            first = self._greeting
            try:
                await self._serve(endpoint, "legacy")
            except Exception:
                self._greeting = first
                raise error from error.__cause__

    async def _serve(self, endpoint: Endpoint, protocol: str) -> None:
        greeting = self._greeting = Exchange(self.link.credentials)
        current_exchange.set(greeting)
        client = mcp.Client(
            endpoint.transport(self.link),
            mode=protocol,
            cache=None,
            client_info=types.Implementation(name="scripted-tool", version=VERSION),
            elicitation_callback=self.questions.ask,
            message_handler=self._on_message,
            middleware=[_impatient_probe] if isinstance(endpoint, Local) and protocol == "auto" else None,
        )
        with greeting.scope:
            async with client:
                is_legacy = client.session.discover_result is None
                self._dialer.endpoint = endpoint
                if is_legacy and isinstance(endpoint, Local):
                    self._dialer.protocol = "legacy"
                self._client = client
                self._scope.deadline = float("inf")
                self._settled.set()
                await self._subscribed.wait()
                await (anyio.sleep_forever() if is_legacy else self._listen(client))
        raise greeting.failure or asyncio.CancelledError

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification | types.ResourceListChangedNotification):
            self._dialer.on_change()

    async def _listen(self, client: mcp.Client) -> None:
        offered = client.server_capabilities
        tools, resources = (bool(kind and kind.list_changed) for kind in (offered.tools, offered.resources))
        while tools or resources:
            current_exchange.set(Exchange(self.link.credentials))
            with suppress(Exception):
                async with client.listen(tools_list_changed=tools, resources_list_changed=resources) as changes:
                    self._dialer.on_change()  # For those made while nobody listened.
                    async for _ in changes:
                        self._dialer.on_change()
            await anyio.sleep(_RESUBSCRIBE_AFTER)
        await anyio.sleep_forever()


async def _impatient_probe(message: Any, call_next: Any) -> Any:
    """Some older servers never answer a method that they do not know, and the SDK would wait 10 s."""
    if message.method != "server/discover":
        return await call_next(message)
    with anyio.move_on_after(_PROBE_TIMEOUT):
        return await call_next(message)
    raise mcp.RequestTimeoutError(types.REQUEST_TIMEOUT, "no answer to server/discover")


def reason_for_host(error: BaseException, exchange: Exchange) -> str:
    if exchange.status == 401 or isinstance(error, AuthorizationRequiredError):
        return "HTTP 401; check the credentials, or sign in with `scripted-tool login`"
    if exchange.status is not None and exchange.status >= 300:
        said = exchange.said(error) if isinstance(error, mcp.MCPError) else exchange.refusal
        return f"HTTP {exchange.status}: {said}".removesuffix(": ")
    return str(error) or type(error).__name__


def _root_cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error.__cause__ if isinstance(error, mcp.MCPError) and error.__cause__ else error
