"""HTTP for clients of protocol 2025-11-25, which expect a session. Any worker still serves any request.

Each such client is handed a random session id, only as a label: nothing is stored under it but its calls in flight.
It also says whether the client can show forms, since only the first request does.

Without a session, the SDK sends no request to a client, drops a client's replies, and refuses GET and DELETE. Those
are added here, each only after the SDK has checked the request's token and origin.
"""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server.context import CallNext, HandlerResult
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER, REQUEST_CANCELLED
from mcp.server.transport_security import DEFAULT_MAX_REQUEST_BODY_SIZE
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from pydantic import ValidationError
from sse_starlette import EventSourceResponse
from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from scripted_tool.server.clients import Call
from scripted_tool.server.forms import Reply, failure_to_ask
from shell import random_id

_CHANNEL = "scripted_tool.channel"
_HAS_FORMS = "-forms"
#: A client's reply is passed to the SDK as this notification.
_REPLY = "notifications/scripted-tool/reply"
_LIST_CHANGED = json.dumps({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"})


def channel_of(call: Call) -> Channel | None:
    return None if call.request is None else call.request.scope.get(_CHANNEL)


class LegacyHttp:
    """`wrap` is middleware for the ASGI app, and the object itself for the MCP server."""

    def __init__(
        self,
        *,
        changes: Callable[[], AsyncIterator[None]] | None,
        on_close: Callable[[str], None],
        on_stray_reply: Callable[[Call, str, Reply], None],
    ) -> None:
        self._changes = changes
        self._on_close = on_close
        self._on_stray_reply = on_stray_reply
        #: Both are by label and request id.
        self._calls: dict[tuple[str, str], anyio.CancelScope] = {}
        self._waiters: dict[tuple[str, str], Callable[[Reply], None]] = {}

    def wrap(self, app: ASGIApp) -> ASGIApp:
        async def serve(scope: Scope, receive: Receive, send: Send) -> None:
            if scope["type"] != "http" or Headers(scope=scope).get(MCP_PROTOCOL_VERSION_HEADER, "") >= "2026":
                await app(scope, receive, send)
                return
            channel = scope[_CHANNEL] = Channel(scope, receive, send, self._waiters)
            is_served_here = scope["method"] == "DELETE" or (scope["method"] == "GET" and self._changes is not None)
            is_taken_over = False

            async def send_unless_taken_over(message: Message) -> None:
                nonlocal is_taken_over
                is_taken_over |= is_served_here and channel.has_label and message.get("status") == 405
                if not is_taken_over:
                    await channel.send(message)

            await app(scope, channel.receive, send_unless_taken_over)
            if is_taken_over:
                await self._response(scope["method"], channel.label)(scope, receive, send)

        return serve

    def _response(self, method: str, label: str) -> Response:
        if method == "GET" and self._changes is not None:
            return EventSourceResponse({"event": "message", "data": _LIST_CHANGED} async for _ in self._changes())
        self._on_close(label)
        return Response(status_code=200)

    async def __call__(self, ctx: Call, call_next: CallNext) -> HandlerResult:
        channel, params = channel_of(ctx), ctx.params or {}
        if channel is None or not channel.has_label:
            return await call_next(ctx)
        if ctx.method == _REPLY:
            id, reply = str(params.get("id")), _reply_in(dict(params))
            if waiter := self._waiters.get((channel.label, id)):
                waiter(reply)
            else:
                self._on_stray_reply(ctx, id, reply)
        # A cancellation names the call by an id that other clients use too.
        named = channel.label, str(params.get("requestId"))
        if ctx.method == "notifications/cancelled" and named in self._calls:
            self._calls[named].cancel()
        if ctx.method != "tools/call":
            return await call_next(ctx)
        key = channel.label, str(ctx.request_id)
        try:
            with anyio.CancelScope() as self._calls[key]:
                return await call_next(ctx)
        finally:
            self._calls.pop(key, None)
        raise MCPError(REQUEST_CANCELLED, "the client cancelled this call")


class Channel:
    """One HTTP request, and the event stream that answers it."""

    def __init__(
        self, scope: Scope, receive: Receive, send: Send, waiters: dict[tuple[str, str], Callable[[Reply], None]]
    ) -> None:
        self.label = Headers(scope=scope).get(MCP_SESSION_ID_HEADER, "")
        self.has_label = bool(self.label)
        self.has_forms = self.label.endswith(_HAS_FORMS)
        self._receive = receive
        self._send = send
        self._waiters = waiters
        self._has_read_body = False
        self._has_started = anyio.Event()

    async def elicit(self, id: str, params: types.ElicitRequestFormParams) -> Reply:
        replies: list[Reply] = []
        has_replied = anyio.Event()

        def take(reply: Reply) -> None:
            replies.append(reply)
            has_replied.set()

        request = {"jsonrpc": "2.0", "id": id, "method": "elicitation/create"}
        data = json.dumps(request | {"params": params.model_dump(mode="json", by_alias=True, exclude_none=True)})
        self._waiters[self.label, id] = take
        try:
            await self._has_started.wait()
            event = f"event: message\r\ndata: {data}\r\n\r\n".encode()
            await self._send({"type": "http.response.body", "body": event, "more_body": True})
            await has_replied.wait()
        finally:
            self._waiters.pop((self.label, id), None)
        return replies[0]

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start" and not self.has_label:
            MutableHeaders(scope=message)[MCP_SESSION_ID_HEADER] = self.label or random_id()
        await self._send(message)
        self._has_started.set()

    async def receive(self) -> Message:
        if self._has_read_body:
            return await self._receive()
        self._has_read_body = True
        body = bytearray()
        while (message := await self._receive())["type"] == "http.request":
            body += message.get("body", b"")
            if not message.get("more_body"):
                return {**message, "body": self._read(bytes(body))}
            if len(body) > DEFAULT_MAX_REQUEST_BODY_SIZE:
                return {**message, "body": bytes(body)}  # The SDK refuses it.
        return message

    def _read(self, body: bytes) -> bytes:
        """Gives what the SDK is to read. It also reports whatever is wrong with it."""
        with suppress(ValueError, RecursionError):
            match json.loads(body):
                case {"method": "initialize", "params": {"capabilities": {"elicitation": dict() as modes}}}:
                    if not self.has_label and ("form" in modes or "url" not in modes):
                        self.label = random_id() + _HAS_FORMS
                case {"id": str()} as reply if "method" not in reply:
                    return json.dumps({"jsonrpc": "2.0", "method": _REPLY, "params": reply}).encode()
        return body


def _reply_in(message: dict[str, Any]) -> Reply:
    try:
        if "error" in message:
            return failure_to_ask(MCPError.from_error_data(types.ErrorData.model_validate(message["error"])))
        return types.ElicitResult.model_validate(message.get("result"))
    except ValidationError as error:
        return failure_to_ask(error)
