"""The tokens that `scripted-tool login` stores for the user of this machine."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import click
import httpx2
from mcp.client.oauth import (
    AuthContext,
    FileOAuthStore,
    InMemoryOAuthStore,
    OAuthApp,
    OAuthError,
    RegisteredClient,
    ServerSettings,
    UserAuth,
    authorize_in_browser,
)

_CLIENT_NAME = "scripted-tool"


class StoredLogin(httpx2.Auth):
    """`auth=` for one server, which uses and refreshes its stored tokens. It never opens a browser by itself.

    The other arguments are for an issuer that does not register clients as they come.
    """

    def __init__(
        self,
        url: str,
        *,
        client_id: str | None = None,
        client_secret: str | None = None,
        scopes: Sequence[str] | None = None,
        redirect_uri: str | None = None,
    ) -> None:
        #: Where the tokens are kept.
        self.folder = Path(click.get_app_dir(_CLIENT_NAME), "oauth")
        self._client = client_id, client_secret
        self._settings = ServerSettings(scopes=scopes, redirect_uri=redirect_uri, allow_fixed_redirect_uri=True)
        self._url = url
        self._had_tokens = False

    @cached_property
    def _user(self) -> UserAuth:
        store = FileOAuthStore(self.folder, encryption_key=None)
        return _user(self._url, OAuthApp(_CLIENT_NAME, store=store, server_settings=self._settings_for))

    async def sign_in(self) -> None:
        """Opens the browser, and waits for the user."""
        await authorize_in_browser(self._user)

    async def sign_out(self) -> bool:
        """Revokes and deletes the tokens. False if there were none."""
        had_any = await self._has_tokens()
        if had_any:
            await self._user.delete_tokens()
        return had_any

    async def async_auth_flow(self, request: httpx2.Request) -> AsyncGenerator[httpx2.Request, httpx2.Response]:
        self._had_tokens = self._had_tokens or await self._has_tokens()
        if not self._had_tokens:
            yield request
            return
        async with aclosing(self._user.async_auth_flow(request)) as flow:
            try:
                request = await anext(flow)
                while True:
                    request = await flow.asend((yield request))
            except StopAsyncIteration:
                return

    async def _has_tokens(self) -> bool:
        if not self.folder.exists():  # The store would make it.
            return False
        try:
            user = self._user
        except OAuthError:  # No token is ever stored for such a URL.
            return False
        return await user.get_tokens() is not None

    async def _settings_for(self, context: AuthContext) -> ServerSettings:
        """Config files name the client, but not the issuer that the SDK wants with it."""
        client_id, secret = self._client
        if client_id is not None and self._settings.client is None:
            found = await _user(context.server_url, OAuthApp(_CLIENT_NAME, store=InMemoryOAuthStore())).discover()
            client = RegisteredClient(
                issuer=found.authorization_server.issuer, client_id=client_id, client_secret=secret
            )
            self._settings = replace(self._settings, client=client)
        return self._settings


def _user(url: str, app: OAuthApp) -> UserAuth:
    return app.auth(url, user_id="local")
