"""Sends an operation's request with the host's credentials, and turns the response into output."""

from __future__ import annotations

import asyncio
import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from http.cookiejar import CookieJar, DefaultCookiePolicy
from urllib.parse import unquote

import httpx

from scripted_tool.definition import ToolArgs, ToolError
from scripted_tool.run.redacted import REDACTED
from scripted_tool.sources.effects import effect_of_status, failure
from scripted_tool.sources.openapi.operations import Operation, bare_media_type, is_json, is_text
from scripted_tool.sources.openapi.requests import Parts, query_string, request_parts
from scripted_tool.sources.openapi.routes import Routes
from scripted_tool.sources.redaction import Secret, redact, secret

_MAX_RESPONSE_SIZE = 64 * 1024 * 1024
_ERROR_BODY_LENGTH = 2000
# Only connecting has a timeout of its own: a call may take as long as the script's deadline allows.
_TIMEOUT = httpx.Timeout(None, connect=10)
_SECRET_NAME = re.compile("auth|cookie|credential|key|pass|secret|session|sig|token", re.IGNORECASE)
# Blanking a shorter text wherever it appears would spoil ordinary results.
_SHORTEST_SECRET = 6
_UNSENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError, httpx.UnsupportedProtocol)


@dataclass(frozen=True, repr=False)
class Credentials:
    """What the host adds to every request."""

    headers: Mapping[str, str] = field(default_factory=dict)
    query: Mapping[str, str] = field(default_factory=dict)
    auth: httpx.Auth | tuple[str, str] | None = None

    def __bool__(self) -> bool:
        return bool(self.headers or self.query or self.auth)


class Client:
    """Runs on the background loop."""

    def __init__(self, credentials: Credentials, key_names: Collection[str], routes: Routes, slashes: bool) -> None:
        self._credentials = credentials
        #: The lower-case names that the document gives to API keys.
        self._key_names = key_names
        self._routes = routes
        self._allow_slashes = slashes
        self._pools: dict[asyncio.AbstractEventLoop, httpx.AsyncClient] = {}
        self._closed = False
        self._secrets = list(self._secrets_among([*credentials.headers.items(), *credentials.query.items()]))
        if isinstance(auth := credentials.auth, tuple):
            self._secrets += self._secrets_among([("password", auth[1] or auth[0])])
        self.redacts = bool(self._secrets or auth)

    def _pool(self) -> httpx.AsyncClient:
        """There is a second loop only after `fork`, where the parent's sockets must not be used."""
        loop = asyncio.get_running_loop()
        if loop not in self._pools:
            # A kept cookie would carry one run's session into another's.
            no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=()))
            self._pools[loop] = httpx.AsyncClient(auth=self._credentials.auth, cookies=no_cookies, timeout=_TIMEOUT)
        return self._pools[loop]

    async def close(self) -> None:
        self._closed = True
        if pool := self._pools.pop(asyncio.get_running_loop(), None):
            await pool.aclose()

    async def call(self, base_url: str, operation: Operation, args: ToolArgs) -> str | bytes | None:
        if self._closed:
            raise ToolError("the host has closed this API; the call was not made")
        parts = request_parts(operation, args.params, allow_slashes=self._allow_slashes)
        if self._routes.leads_elsewhere(operation.method, operation.path, unquote(parts.path)):
            raise ToolError(f"{operation.method} {parts.path} is another operation; use its own command", 2)
        try:
            response = await self._pool().send(self._request(base_url, operation.method, parts), stream=True)
        except httpx.InvalidURL as error:
            raise ToolError("these values make the URL too long", 2) from error
        except httpx.HTTPError as error:
            # The exception's text may hold the URL, and the URL a key.
            reason = f"no answer from the API ({type(error).__name__})"
            if isinstance(error, _UNSENT):
                raise ToolError(f"{reason}; the call was not made") from error
            raise failure(args, reason, "unknown") from error
        return await self._output(response, parts, args)

    async def _output(self, response: httpx.Response, parts: Parts, args: ToolArgs) -> str | bytes | None:
        status = f"HTTP {response.status_code} {httpx.codes.get_reason_phrase(response.status_code)}".rstrip()
        effect = effect_of_status(response.status_code)
        try:
            content = await read_within(response, _MAX_RESPONSE_SIZE)
        except httpx.HTTPError as error:
            raise failure(
                args, f"{status}, but the response cannot be read ({type(error).__name__})", effect
            ) from error
        if content is None:
            advice = "; ask for less" * (response.request.method == "GET")
            raise failure(args, f"{status}, but the response is over {_MAX_RESPONSE_SIZE:,} bytes{advice}", effect)
        text = _printable(response, self._redacted(content, response.request, parts))
        if response.is_success:
            return text or None
        text = text if isinstance(text, str) else text.decode(errors="replace")
        status += " (redirects are not followed)" * response.is_redirect
        cut = f"… ({len(text) - _ERROR_BODY_LENGTH:,} more characters)" if len(text) > _ERROR_BODY_LENGTH else ""
        raise failure(args, f"{status}{text and ': '}{text[:_ERROR_BODY_LENGTH].strip()}{cut}", effect)

    def _request(self, base_url: str, method: str, parts: Parts) -> httpx.Request:
        own = self._credentials.query
        reserved = {*map(str.lower, own), *self._key_names}
        if clash := [name for name, _ in parts.query if name.lower() in reserved]:
            raise ToolError(f"the query parameter {clash[0]} is the host's to set", 2)
        headers = httpx.Headers(parts.headers)
        headers.update(self._credentials.headers)
        if parts.cookies:
            headers["Cookie"] = "; ".join(filter(None, [headers.get("Cookie"), *parts.cookies]))
        query = query_string([*parts.query, *own.items()])
        url = f"{base_url}{parts.path}{query and '?'}{query}"
        return self._pool().build_request(method, url, headers=headers, content=parts.content, files=parts.files)

    def _redacted(self, content: bytes, request: httpx.Request, parts: Parts) -> bytes:
        """Some APIs quote the request back, above all in errors."""
        scripts_own = {"cookie", *map(str.lower, parts.headers)}
        # `auth`, or a password in the URL, adds to the headers that are sent.
        sent = [(name, value) for name, value in request.headers.items() if name not in scripts_own]
        if not (secrets := {*self._secrets, *self._secrets_among(sent)}):
            return content
        return redact(content.decode(errors="surrogateescape"), secrets, REDACTED).encode(errors="surrogateescape")

    def _secrets_among(self, pairs: Iterable[tuple[str, str]]) -> Iterator[Secret]:
        for name, value in pairs:
            if name.lower() == "cookie":
                found = [cookie.strip().partition("=")[::2] for cookie in value.split(";")]
            elif name.lower() in self._key_names or _SECRET_NAME.search(name):
                found = [(name, value), (name, value.rpartition(" ")[2])]
            else:
                continue
            for key, text in found:
                if len(text) >= _SHORTEST_SECRET:
                    yield secret(text, "api_key" if key.lower() in self._key_names else key.lower())


async def read_within(response: httpx.Response, limit: int) -> bytes | None:
    """The body, or None as soon as it passes the limit."""
    content = bytearray()
    try:
        async for chunk in response.aiter_bytes():
            content += chunk
            if len(content) > limit:
                return None
    finally:
        await response.aclose()
    return bytes(content)


def _printable(response: httpx.Response, content: bytes) -> str | bytes:
    media_type = bare_media_type(response.headers.get("content-type", ""))
    if not is_text(media_type):
        return content
    text = content.decode(response.encoding or "utf-8", "replace").removeprefix("\ufeff")
    if not is_json(media_type):
        return text
    if text.startswith('"'):
        try:
            return str(json.loads(text))
        except ValueError:
            return text
    # A JSON string holds no raw newline, so this gives one line without parsing, and `19.90` stays `19.90`.
    return "".join(line.strip(" \t\r") for line in text.split("\n"))
