"""Who may use the gateway over HTTP, unless OAuth decides that."""

from __future__ import annotations

from hmac import compare_digest
from ipaddress import IPv6Address, ip_address

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

HEALTH_PATH = "/health"


def is_loopback(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost"
    return ((isinstance(address, IPv6Address) and address.ipv4_mapped) or address).is_loopback


class Guard:
    """The app cannot know what address it is served on, so it judges each request."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_open = scope["type"] == "lifespan" or scope["path"].removeprefix(scope.get("root_path", "")) == HEALTH_PATH
        refusal = None if is_open else self._refusal(scope)
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, scope: Scope) -> PlainTextResponse | None:
        if self._token is None:
            client = scope.get("client")
            is_local = client is None or is_loopback(client[0])
            return None if is_local else PlainTextResponse("without a token, only this machine is served", 403)
        scheme, _, given = Headers(scope=scope).get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and compare_digest(given.strip().encode(), self._token.encode()):
            return None
        return PlainTextResponse("send Authorization: Bearer TOKEN", 401, {"WWW-Authenticate": "Bearer"})
