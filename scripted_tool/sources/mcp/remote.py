"""A server that is reached over streamable HTTP, or over the older transport with server-sent events."""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import httpx2
import mcp
from mcp import types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from scripted_tool.sources.mcp.exchange import Credentials, Exchange, Link, current_exchange
from scripted_tool.sources.mcp.wire import mended
from scripted_tool.sources.outgoing import checked_headers
from scripted_tool.support.text import clipped

_MAX_MESSAGE_SIZE = 64 * 1024 * 1024
_REFUSAL_WIDTH = 300
#: `Sender` bounds the connections, and shares them among runs.
_LIMITS = httpx2.Limits(max_connections=None, max_keepalive_connections=20)
_PROTOCOL_HEADERS = ("accept", "content-type", "mcp-session-id", "mcp-protocol-version")
#: Loading the certificates for each session would hold up every call for 40 ms.
_ssl_context = cache(httpx2.create_ssl_context)


@dataclass(frozen=True, repr=False)
class Remote:
    url: str
    headers: Mapping[str, str] | Callable[[Any], Mapping[str, str]] = field(default_factory=dict)
    auth: httpx2.Auth | Callable[[Any], httpx2.Auth | None] | None = None
    is_sse: bool = False

    def credentials(self, context: Any) -> Credentials:
        headers = checked_headers(self.headers(context)) if callable(self.headers) else self.headers
        return Credentials(headers, self.auth(context) if callable(self.auth) else self.auth)

    def fixed_credentials(self) -> Credentials:
        return Credentials({} if callable(self.headers) else self.headers, None if callable(self.auth) else self.auth)

    @asynccontextmanager
    async def transport(self, link: Link) -> AsyncIterator[Any]:
        client = _Client(link, self.is_sse)
        if self.is_sse:
            link.is_stateful = True
            events = sse_client(self.url, httpx_client_factory=lambda *_, **__: client, max_sse_event_size=None)
            async with events as both:
                yield both
        else:
            options: dict[str, Any] = {"max_sse_event_size": None, "keep_open_on_network_error": True}
            async with client, streamable_http_client(self.url, http_client=client, **options) as both:
                yield both


class _Client(httpx2.AsyncClient):
    """Sends each request with its caller's credentials, notes what came of it once `auth` is done, and mends it."""

    def __init__(self, link: Link, is_sse: bool) -> None:
        # A call may take as long as the script's deadline allows.
        super().__init__(timeout=None, verify=_ssl_context(), limits=_LIMITS)
        self._link = link
        self._is_sse = is_sse

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        message = json.loads(await request.aread() or "{}")
        request_id = message.get("id") if "method" in message else None
        is_awaited = request_id is not None or (self._is_sse and request.method == "GET")
        exchange = (current_exchange.get(None) if is_awaited else None) or Exchange(self._link.credentials)
        headers, auth = exchange.credentials
        request.headers.update({name: headers[name] for name in headers if name.lower() not in _PROTOCOL_HEADERS})
        request.headers.update(exchange.headers)
        options["auth"] = httpx2.USE_CLIENT_DEFAULT if auth is None else auth
        exchange.status, exchange.refusal = None, ""
        # The SDK's SSE transport would stop sending at a failed POST, and leave every call waiting.
        must_succeed = self._is_sse and request.method == "POST"
        try:
            response = await super().send(request, **options)
        except httpx2.RequestError as error:
            if not must_succeed:
                raise
            lost = mcp.ConnectionClosedError(types.CONNECTION_CLOSED, "Connection closed")
            lost.__cause__ = error
            exchange.fail(lost)
            return httpx2.Response(202, request=request)
        exchange.status, exchange.response_headers = response.status_code, response.headers
        self._link.is_stateful |= "mcp-session-id" in response.headers
        if response.next_request is not None and not (must_succeed and response.status_code not in (307, 308)):
            return response
        if response.is_success and response.headers.get("content-type", "").lower().startswith("text/event-stream"):
            on_end = self._link.on_end if self._is_sse and request.method == "GET" else None
            return _rewritten(response, "text/event-stream", stream=_MendedEvents(response, request_id, on_end))
        await response.aread()
        replies = mended(response.text, request_id) if request_id is not None else []
        if not response.is_success:
            replies = [reply for reply in replies if _is_servers_error(reply)]
            exchange.refusal = "" if replies else _excerpt(response, headers)
        if must_succeed and not response.is_success:
            error_data = json.loads(replies[0])["error"] if replies else {"code": types.INTERNAL_ERROR, "message": ""}
            exchange.fail(mcp.MCPError(**error_data))
            return httpx2.Response(202, request=request)
        return _rewritten(response, "application/json", content=replies[-1]) if replies else response


class _MendedEvents(httpx2.AsyncByteStream):
    def __init__(self, response: httpx2.Response, request_id: object, on_end: Callable[[], None] | None) -> None:
        self._response = response
        self._request_id = request_id
        self._on_end = on_end

    async def __aiter__(self) -> AsyncIterator[bytes]:
        whole = _rewritten(self._response, "text/event-stream", content=self._terminated())
        try:
            async for event in httpx2.EventSource(whole, max_event_size=_MAX_MESSAGE_SIZE):
                head = f"event: {event.event}\nid: {event.id}\n" + (f"retry: {event.retry}\n" if event.retry else "")
                lines = mended(event.data, self._request_id) if event.event == "message" else event.data.split("\n")[:1]
                yield "".join(f"{head}data: {line}\n\n" for line in lines or [""]).encode()
        except httpx2.TransportError:
            if self._on_end is None:
                raise
        if self._on_end is not None:
            self._on_end()

    async def _terminated(self) -> AsyncIterator[bytes]:
        """Some servers end the stream without the empty line that ends its last event."""
        chunk = b""
        async for chunk in self._response.aiter_bytes():
            yield chunk
        if chunk.rstrip().endswith(b"}"):
            yield b"\n\n"

    async def aclose(self) -> None:
        await self._response.aclose()


def _rewritten(response: httpx2.Response, media_type: str, **body: Any) -> httpx2.Response:
    headers = {name: value for name, value in response.headers.items() if name == "mcp-session-id"}
    headers["content-type"] = media_type
    return httpx2.Response(response.status_code, headers=headers, request=response.request, **body)


def _is_servers_error(reply: str) -> bool:
    with suppress(KeyError):
        return bool(json.loads(reply)["error"]["code"] != types.PARSE_ERROR)
    return False


def _excerpt(response: httpx2.Response, headers: Mapping[str, str]) -> str:
    """Nothing of a page, or of a body that quotes a credential or the URL."""
    request, text = response.request, " ".join(response.text[: 10 * _REFUSAL_WIDTH].split())
    private = (*headers.values(), request.headers.get("authorization", ""), *request.url.params.values())
    words = [word for value in (*private, *request.url.path.split("/")) for word in value.split() if len(word) > 7]
    return "" if text.startswith("<") or any(word in text for word in words) else clipped(text, _REFUSAL_WIDTH)
