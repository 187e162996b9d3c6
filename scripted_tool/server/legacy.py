"""Cancellation over HTTP for clients of protocol 2025-11-25. Later ones close the request, which the SDK sees.

Such a client cancels with a request of its own, which names the call by an id that other clients use too. So each
client is handed a random session id, only as a label: nothing is stored under it but its calls in flight.
"""

from __future__ import annotations

from typing import Any

import anyio
from mcp import MCPError
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER, REQUEST_CANCELLED
from mcp.shared.inbound import MCP_PROTOCOL_VERSION_HEADER
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from shell import random_id


def with_labels(app: ASGIApp) -> ASGIApp:
    async def labelling(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_labelled(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)[MCP_SESSION_ID_HEADER] = random_id()
            await send(message)

        await app(scope, receive, send_labelled if _needs_label(scope) else send)

    return labelling


def _needs_label(scope: Scope) -> bool:
    if scope["type"] != "http":
        return False
    headers = Headers(scope=scope)
    return MCP_SESSION_ID_HEADER not in headers and headers.get(MCP_PROTOCOL_VERSION_HEADER, "") < "2026"


class CallsInFlight:
    """Middleware for the MCP server."""

    def __init__(self) -> None:
        self._scopes: dict[tuple[str, str], anyio.CancelScope] = {}

    async def __call__(self, ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> HandlerResult:
        label = ctx.request and ctx.request.headers.get(MCP_SESSION_ID_HEADER)
        if label and ctx.method == "notifications/cancelled":
            scope = self._scopes.get((label, str((ctx.params or {}).get("requestId"))))
            if scope is not None:
                scope.cancel()
        if not label or ctx.method != "tools/call":
            return await call_next(ctx)
        key = label, str(ctx.request_id)
        try:
            with anyio.CancelScope() as self._scopes[key]:
                return await call_next(ctx)
        finally:
            self._scopes.pop(key, None)
        raise MCPError(REQUEST_CANCELLED, "the client cancelled this call")
