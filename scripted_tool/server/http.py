"""The gateway over streamable HTTP, and who may use it."""

from __future__ import annotations

import re
from hmac import compare_digest
from ipaddress import IPv6Address, ip_address
from typing import Unpack

from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from scripted_tool.adapters.offer import Options
from scripted_tool.server.gateway import PerRequest, gateway
from scripted_tool.server.legacy import CallsInFlight, with_labels
from scripted_tool.tool import ScriptedTool

PATH = "/mcp"
_TOKEN = re.compile(r"[!-~]{16,}")
_LOCAL_HOSTS = [f"{host}{port}" for host in ("127.0.0.1", "localhost", "[::1]") for port in ("", ":*")]


def asgi_app(
    tool: ScriptedTool,
    *,
    token: str | None = None,
    share_workspace: bool = False,
    per_request: PerRequest | None = None,
    **options: Unpack[Options],
) -> Starlette:
    """The gateway at `/mcp`. It keeps nothing between requests, so any number of workers can serve it.

    With a `token`, each request needs `Authorization: Bearer TOKEN`. Without one, only this machine is answered.
    """
    if token is not None and not _TOKEN.fullmatch(token):
        raise ValueError("the token must be 16 or more ASCII characters, with no spaces")
    if options.get("workspace") is not None and per_request is None and not share_workspace:
        raise ValueError("every client would see this workspace; pass share_workspace=True, or use per_request")
    # A page that rebinds its name to this machine has no token, and a proxy in front may pass on any Host.
    security = TransportSecuritySettings(
        validate_host=token is None,
        allowed_hosts=_LOCAL_HOSTS,
        allowed_origins=[f"http://{host}" for host in _LOCAL_HOSTS],
    )
    server = gateway(tool, per_request=per_request, **options)
    server.middleware.append(CallsInFlight())
    app = server.streamable_http_app(streamable_http_path=PATH, stateless_http=True, transport_security=security)
    app.add_middleware(with_labels)
    app.add_middleware(_Guard, token=token)
    return app


def is_loopback(host: str) -> bool:
    try:
        address = ip_address(host)
    except ValueError:
        return host == "localhost"
    return ((isinstance(address, IPv6Address) and address.ipv4_mapped) or address).is_loopback


class _Guard:
    """The app cannot know what address it is served on, so it judges each request."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None if scope["type"] == "lifespan" else self._refusal(scope)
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
