"""Makes an operation's call: with the user's credentials, in its turn, and again where that is safe."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from functools import cached_property, partial
from http.cookiejar import CookieJar, DefaultCookiePolicy
from ssl import SSLContext
from urllib.parse import unquote

import httpx

from scripted_tool.definition import ToolArgs, ToolError
from scripted_tool.sources.effects import effect_of_status, failure
from scripted_tool.sources.openapi.credentials import Credentials, Keyring, names_in, secrets_among
from scripted_tool.sources.openapi.operations import Operation
from scripted_tool.sources.openapi.pages import note_pages
from scripted_tool.sources.openapi.requests import Parts, request_parts
from scripted_tool.sources.openapi.responses import Reply, status_line
from scripted_tool.sources.openapi.routes import Routes
from scripted_tool.sources.openapi.transport import Redirects, read_within
from scripted_tool.sources.remote import BUSY_STATUSES, Sender, TryAgain
from scripted_tool.sources.source import on_home_loop
from scripted_tool.support.text import clipped

_MAX_RESPONSE_SIZE = 64 * 1024 * 1024
# Only connecting has a timeout of its own: a call may take as long as the script's deadline allows.
_TIMEOUT = httpx.Timeout(None, connect=10)
#: `Sender` bounds the connections, and shares them among runs.
_LIMITS = httpx.Limits(max_connections=None, max_keepalive_connections=20)
_UNSENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError, httpx.UnsupportedProtocol)
_DROPPED = (httpx.ReadError, httpx.WriteError, httpx.RemoteProtocolError)
_NO_REDIRECTS = Redirects(None)


class Client:
    def __init__(
        self, keyring: Keyring, keys: Collection[tuple[str, str]], routes: Routes, redirects: Redirects, sender: Sender
    ) -> None:
        self._keyring = keyring
        #: The location and lower-case name of each API key in the document.
        self._keys = keys
        self._key_names = {name for _, name in keys}
        self._routes = routes
        self._redirects = redirects
        self._sender = sender
        self._pools: dict[asyncio.AbstractEventLoop, httpx.AsyncClient] = {}
        self._closed = False
        self.redacts = keyring.is_per_user or bool(keyring.fixed.auth) or any(keyring.fixed.secrets(self._key_names))

    async def close(self) -> None:
        self._closed = True
        if pool := self._pools.pop(asyncio.get_running_loop(), None):
            await pool.aclose()

    async def call(self, base_url: str, operation: Operation, args: ToolArgs) -> str | bytes | None:
        """Runs on the caller's loop, as the host's functions expect. Only the request goes to the background one."""
        parts = request_parts(operation, args.params)
        if self._routes.leads_elsewhere(operation.method, operation.template.path, unquote(parts.path)):
            raise ToolError(f"{operation.method} {parts.path} is another operation; use its own command", 2)
        _tell_of_omissions(args, parts)
        credentials, user = self._keyring.fixed, None
        if self._keyring.is_per_user:
            with args.unsent():
                credentials, user = await self._keyring.of(args.context), id(args.context)
        request = self._request(base_url, operation, parts, credentials)
        attempt = partial(self._attempt, operation, args, request, credentials)
        return await on_home_loop(self._sender.send(args, attempt, user))

    def _request(self, base_url: str, operation: Operation, parts: Parts, credentials: Credentials) -> httpx.Request:
        """Still without the credentials."""
        given = [
            ("query", unquote(each.partition("=")[0])) for each in parts.query[len(operation.template.fixed_query) :]
        ]
        given += [("cookie", each.partition("=")[0]) for each in parts.cookies]
        given += [("header", name) for name in parts.headers if name not in ("Accept", "Content-Type")]
        reserved = {*names_in(credentials), *self._keys}
        for location, name in given:
            if (location, name.lower()) in reserved:
                raise ToolError(f"the {location} parameter {name} is the host's to set", 2)
        headers = parts.headers | ({"Cookie": "; ".join(parts.cookies)} if parts.cookies else {})
        url = f"{base_url}{parts.path}{'?' * bool(parts.query)}{'&'.join(parts.query)}"
        try:
            return httpx.Request(operation.method, url, headers=headers, content=parts.content)
        except httpx.InvalidURL as error:
            raise ToolError("these values make the URL too long", 2) from error

    async def _attempt(
        self, operation: Operation, args: ToolArgs, request: httpx.Request, credentials: Credentials
    ) -> str | bytes | None:
        if self._closed:
            raise ToolError("the host has closed this API; the call was not made")
        redirects = self._redirects if args.definition is not None and args.definition.read_only else _NO_REDIRECTS
        response, content = await self._exchange(args, redirects, request, credentials)
        # `auth`, or a password in the URL, adds to the headers that are sent.
        sent = (response.history or [response])[0].request.headers.items()
        added = [(name, value) for name, value in sent if name != "cookie" and name not in request.headers]
        secrets = {*credentials.secrets(self._key_names), *secrets_among(added, self._key_names)}
        reply = Reply(response, content, secrets, operation.is_download and response.is_success)
        wants_whole = args.params.get(operation.include_flag)
        if response.is_success or (redirects is _NO_REDIRECTS and response.status_code in operation.done_statuses):
            if operation.method != "HEAD":
                link = response.headers.get("link", "") if content.strip() != b"[]" else ""
                note_pages(args, operation, str(request.url), link, reply.hidden, credentials.query)
            return reply.whole() if wants_whole else reply.output()
        reason = status_line(response)
        if refusal := redirects.refusal(response):
            reason += reply.hidden(f" to {response.headers['location']} (not followed: {refusal})")
        detail = reply.whole(cut=True) if wants_whole else reply.excerpt()
        error = failure(args, f"{reason}{detail and ': '}{detail}", effect_of_status(response.status_code))
        raise (
            TryAgain(error, response.status_code, response.headers) if response.status_code in BUSY_STATUSES else error
        )

    async def _exchange(
        self, args: ToolArgs, redirects: Redirects, request: httpx.Request, credentials: Credentials
    ) -> tuple[httpx.Response, bytes]:
        response = None
        try:
            async with self._connections(credentials) as client:
                response = await redirects.send(client, request, credentials)
                content = await read_within(response, _MAX_RESPONSE_SIZE)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            # The exception's text may hold the URL, and the URL a key.
            cause = type(error).__name__
            if isinstance(error, _UNSENT):
                raise ToolError(f"no answer from the API ({cause}); the call was not made") from error
            if response is None:
                lost = failure(args, f"no answer from the API ({cause})", "unknown")
            else:
                reason = f"{status_line(response)}, but the response cannot be read ({cause})"
                lost = failure(args, reason, effect_of_status(response.status_code))
            raise (TryAgain(lost) if isinstance(error, _DROPPED) and lost.effect != "done" else lost) from error
        if content is None:
            advice = "; ask for less" * (request.method == "GET")
            reason = f"{status_line(response)}, but the response is over {_MAX_RESPONSE_SIZE:,} bytes{advice}"
            raise failure(args, reason, effect_of_status(response.status_code))
        return response, content

    @asynccontextmanager
    async def _connections(self, credentials: Credentials) -> AsyncIterator[httpx.AsyncClient]:
        if isinstance(credentials.auth, httpx.Auth) and credentials.auth is not self._keyring.fixed.auth:
            # NTLM and Negotiate sign in the connection, so no other user may get it next.
            async with self._new_pool() as own:
                yield own
            return
        # There is a second loop only after `fork`, where the parent's sockets must not be used.
        if (loop := asyncio.get_running_loop()) not in self._pools:
            self._pools[loop] = self._new_pool()
        yield self._pools[loop]

    def _new_pool(self) -> httpx.AsyncClient:
        # A kept cookie would carry one run's session into another's.
        no_cookies = CookieJar(DefaultCookiePolicy(allowed_domains=()))
        return httpx.AsyncClient(cookies=no_cookies, timeout=_TIMEOUT, limits=_LIMITS, verify=self._certificates)

    @cached_property
    def _certificates(self) -> SSLContext:
        return httpx.create_ssl_context()


def _tell_of_omissions(args: ToolArgs, parts: Parts) -> None:
    # Without its filter, a write would reach everything.
    if parts.empty_parameters and not (args.definition is not None and args.definition.read_only):
        place = parts.empty_parameters[0]
        raise ToolError(f"--{place} is null or empty, which a URL cannot say; to do without it, leave it out", 2)
    for places, reason in (
        (parts.empty_parameters + parts.empty_fields, "this request has no way to say null or empty"),
        (parts.read_only_keys, "the API does not let a request set them"),
    ):
        if places:
            args.note(f"{args.name} left out {clipped(', '.join(dict.fromkeys(places)), 300)}: {reason}")
