"""The gateway over streamable HTTP."""

from __future__ import annotations

import re
from typing import Unpack

from mcp.server.transport_security import TransportSecuritySettings
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from scripted_tool.server.clients import session_client
from scripted_tool.server.gateway import Gateway, GatewayOptions, Served
from scripted_tool.server.guard import HEALTH_PATH, Guard
from scripted_tool.server.legacy import LegacyHttp
from scripted_tool.server.oauth import OAuth

PATH = "/mcp"
_TOKEN = re.compile(r"[!-~]{16,}")
_LOCAL_HOSTS = [f"{host}{port}" for host in ("127.0.0.1", "localhost", "[::1]") for port in ("", ":*")]


def asgi_app(
    tool: Served,
    *,
    token: str | None = None,
    oauth: OAuth | None = None,
    share_workspace: bool = False,
    **options: Unpack[GatewayOptions],
) -> Starlette:
    """An ASGI app with the gateway at `/mcp`, and `/health`. Many workers can serve it, if they share a lasting store.

    Each request needs `Authorization: Bearer` with the `token`, or with an access token that `oauth` accepts. With
    neither, only this machine is answered. One `workspace` for all clients needs `share_workspace=True`.
    """
    if token is not None and oauth is not None:
        raise ValueError("clients send either the one token or an OAuth token; give only one of the two")
    if token is not None and not _TOKEN.fullmatch(token):
        raise ValueError("the token must be 16 or more ASCII characters, with no spaces")
    if options.get("workspace") is not None and options.get("per_request") is None and not share_workspace:
        raise ValueError("every client would see this workspace; pass share_workspace=True, or use per_request")
    # A page that rebinds its name to this machine has no token, and a proxy in front may pass on any Host.
    security = TransportSecuritySettings(
        validate_host=token is None and oauth is None,
        allowed_hosts=_LOCAL_HOSTS,
        allowed_origins=[f"http://{host}" for host in _LOCAL_HOSTS],
    )
    authorization = {} if oauth is None else oauth.app_options()
    gateway = Gateway(tool, options)
    legacy = LegacyHttp(
        changes=gateway.offers.changes if gateway.offers.follow else None,
        on_close=lambda label: gateway.upstreams.close(session_client(label)),
        on_stray_reply=gateway.take_stray_reply,
    )
    gateway.server.middleware.append(legacy)

    async def health(request: Request) -> JSONResponse:
        """It needs no token, so it names nothing."""
        sources = gateway.offers.follow
        down = sum(server.failure is not None for source in sources for server in source.servers)
        return JSONResponse({"status": "degraded" if down else "ok", "servers_down": down})

    app = gateway.server.streamable_http_app(
        streamable_http_path=PATH,
        stateless_http=True,
        transport_security=security,
        custom_starlette_routes=[Route(HEALTH_PATH, health)],
        **authorization,
    )
    app.state.end_subscriptions = gateway.subscriptions.close
    app.add_middleware(legacy.wrap)
    if oauth is None:
        app.add_middleware(Guard, token=token)
    return app
