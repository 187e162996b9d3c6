"""One connection to an MCP server, from its start to its end. All of it runs on the background loop."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from contextvars import Context, ContextVar
from dataclasses import dataclass
from typing import Any, TypeAlias

import anyio
import httpx2
import mcp
from mcp import types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

#: Opens a transport, which calls its argument if it sees the server go away.
Transport: TypeAlias = Callable[[Callable[[], None]], AbstractAsyncContextManager[Any]]

_MAX_MESSAGE_SIZE = 64 * 1024 * 1024


@dataclass
class Exchange:
    """What HTTP said of one call. The SDK's errors do not give the status, nor tell a proxy's from the server's."""

    #: That of its last POST, once there is one. A redirect or `auth` may lead to several.
    status: int | None = None


#: The SDK sends a request in the context of its caller.
_exchange: ContextVar[Exchange] = ContextVar("scripted_tool_exchange")


@asynccontextmanager
async def over_stdio(parameters: mcp.StdioServerParameters, on_end: Callable[[], None]) -> AsyncIterator[Any]:
    """The SDK notices a dead server only by failing a call, so its output is relayed here to see it end."""
    sender, receiver = anyio.create_memory_object_stream[Any]()

    async def relay(incoming: Any) -> None:
        with sender, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            async for message in incoming:
                await sender.send(message)
        on_end()

    # The server needs a real descriptor, which a notebook's or a test runner's `sys.stderr` is not.
    transport = stdio_client(parameters, errlog=sys.__stderr__ or sys.stderr)
    with sender, receiver:
        async with transport as (incoming, outgoing), anyio.create_task_group() as tasks:
            tasks.start_soon(relay, incoming)
            yield receiver, outgoing
            tasks.cancel_scope.cancel()


@asynccontextmanager
async def over_http(
    url: str, headers: Mapping[str, str], auth: httpx2.Auth | None, on_end: Callable[[], None]
) -> AsyncIterator[Any]:
    hooks: dict[str, list[Callable[..., Any]]] = {"request": [_sending], "response": [_admitted]}
    # A call may take as long as the script's deadline allows.
    async with (
        httpx2.AsyncClient(headers=headers, auth=auth, timeout=None, event_hooks=hooks) as client,
        streamable_http_client(
            url, http_client=client, max_sse_event_size=_MAX_MESSAGE_SIZE, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams


async def _sending(request: httpx2.Request) -> None:
    if (exchange := _exchange.get(None)) is not None and request.method == "POST":
        exchange.status = None


async def _admitted(response: httpx2.Response) -> None:
    """The SDK's own error for a refused credential does not give the status."""
    if (exchange := _exchange.get(None)) is not None and response.request.method == "POST":
        exchange.status = response.status_code
    if response.status_code in (401, 403):
        raise httpx2.RequestError(f"HTTP {response.status_code}; check the credentials", request=response.request)


class Connection:
    """The SDK must be entered and left by one task, so each connection has a task that does only that."""

    def __init__(self, transport: Transport, protocol: str, timeout: float) -> None:
        self.tools: list[types.Tool] = []
        self._client: mcp.Client | None = None
        self._failure: BaseException = ConnectionError("the connection was closed")
        self._settled = asyncio.Event()
        self._retired = False
        self._calls = 0
        self._scope = anyio.CancelScope(deadline=anyio.current_time() + timeout)
        # It outlives the call that starts it, and so takes none of that call's context variables.
        self.task = asyncio.create_task(self._hold(transport, protocol, timeout), context=Context())

    @property
    def usable(self) -> bool:
        """After `fork`, the parent's connection is on a loop that no longer runs."""
        return not self._retired and self.task.get_loop() is asyncio.get_running_loop()

    async def ready(self) -> mcp.Client:
        await self._settled.wait()
        if self._client is None:
            raise ConnectionError(str(self._failure) or type(self._failure).__name__) from self._failure
        return self._client

    async def call(
        self, name: str, params: dict[str, Any], exchange: Exchange
    ) -> types.CallToolResult | types.InputRequiredResult:
        self._calls += 1
        token = _exchange.set(exchange)
        try:
            client = await self.ready()
            # `Client.call_tool` would send the call again by itself, in some cases.
            return await client.session.call_tool(name, params, allow_input_required=True)
        finally:
            _exchange.reset(token)
            self._calls -= 1
            if self._retired:
                self.retire()

    def retire(self) -> None:
        """Take no more calls, and end when those in flight have."""
        self._retired = True
        if not self._calls and self._settled.is_set():
            self._scope.cancel()

    async def close(self) -> None:
        self._retired = True
        if self.task.get_loop() is asyncio.get_running_loop():
            self._scope.cancel()
            await asyncio.wait([self.task])

    async def _hold(self, transport: Transport, protocol: str, timeout: float) -> None:
        try:
            with self._scope:
                # A result that strays from its schema is still the result of a call that took effect.
                client = mcp.Client(transport(self.retire), mode=protocol, cache=None, validate_tool_results=False)
                async with client:
                    self.tools = await _all_tools(client)
                    self._client = client
                    self._scope.deadline = float("inf")
                    self._settled.set()
                    await anyio.sleep_forever()
            if not self._retired:
                self._failure = TimeoutError(f"no answer within {timeout:g} s")
        except Exception as error:
            self._failure = _root_cause(error)
        finally:
            self._client = None
            self._retired = True
            self._settled.set()


async def _all_tools(client: mcp.Client) -> list[types.Tool]:
    if client.server_capabilities.tools is None and client.protocol_version < "2026":
        return []
    tools: dict[str, types.Tool] = {}
    cursors: set[str | None] = set()
    cursor = None
    while cursor not in cursors:
        cursors.add(cursor)
        page = await client.list_tools(cursor=cursor)
        tools.update((tool.name, tool) for tool in page.tools)
        if not (cursor := page.next_cursor):
            return list(tools.values())
    raise ConnectionError("its list of tools goes round in a circle")


def _root_cause(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error.__cause__ if isinstance(error, mcp.MCPError) and error.__cause__ else error
