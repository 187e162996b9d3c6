"""The gateway as an OAuth resource server: it checks access tokens that another server has issued."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import anyio
import httpx2
import jwt
from mcp.server.auth.provider import AccessToken, TokenVerifier
from mcp.server.auth.settings import AuthSettings

from scripted_tool.server.guard import is_loopback
from scripted_tool.support.log import log

#: Only those with a public key.
_ALGORITHMS = ["RS256", "RS384", "RS512", "PS256", "PS384", "PS512", "ES256", "ES384", "ES512", "EdDSA"]
_TIMEOUT = 10
_CLOCK_SKEW = 30


@dataclass(frozen=True)
class OAuth:
    """Whose access tokens the gateway takes, as in `OAuth("https://id.example", "https://tools.example/mcp")`."""

    #: The authorization server, exactly as its tokens name it in `iss`.
    issuer: str
    #: The URL at which clients reach the gateway.
    resource: str
    #: A token must have all of these.
    scopes: Sequence[str] = ()
    #: What a JWT must have in `aud`, if the issuer does not put `resource` there.
    audience: str | None = None
    #: For tokens that are not JWTs. It must report the token's own `resource`, and should report its `subject`.
    verifier: TokenVerifier | None = None

    def app_options(self) -> dict[str, Any]:
        """For the SDK's `streamable_http_app`. It finds the issuer's keys, or raises `ValueError`."""
        for url in (self.issuer, self.resource):
            _require_tls(url)
        if self.verifier is not None and self.audience is not None:
            raise ValueError("audience is for JWTs; with a verifier, tokens must be issued for the resource")
        scopes = self.scopes.split() if isinstance(self.scopes, str) else list(self.scopes)
        urls = {"issuer_url": self.issuer, "resource_server_url": self.resource}
        settings = AuthSettings.model_validate(urls | {"required_scopes": scopes, "validate_token_resource": True})
        return {"auth": settings, "token_verifier": self.verifier or _JwtVerifier(self)}


class _JwtVerifier:
    def __init__(self, oauth: OAuth) -> None:
        self._oauth = oauth
        self._keys = jwt.PyJWKClient(_keys_url(oauth.issuer), timeout=_TIMEOUT)

    async def verify_token(self, token: str) -> AccessToken | None:
        try:
            return await anyio.to_thread.run_sync(self._verified, token)
        except (jwt.PyJWTError, ValueError) as error:
            log.warning("refused an access token: %r", str(error)[:200])
            return None

    def _verified(self, token: str) -> AccessToken:
        oauth = self._oauth
        claims = jwt.decode(
            token,
            self._keys.get_signing_key_from_jwt(token),
            _ALGORITHMS,
            {"require": ["exp"]},
            audience=oauth.audience or oauth.resource,
            issuer=oauth.issuer,
            leeway=_CLOCK_SKEW,
        )
        scopes = claims.get("scope") or claims.get("scp") or []
        return AccessToken(
            token=token,
            client_id=claims.get("client_id") or claims.get("azp") or "",
            scopes=scopes.split() if isinstance(scopes, str) else scopes,
            expires_at=int(claims["exp"]),
            resource=oauth.resource,
            subject=claims.get("sub"),
            claims=claims,
        )


def _keys_url(issuer: str) -> str:
    """From the issuer's metadata, where RFC 8414 has it or else where OpenID Connect does."""
    base = urlsplit(issuer.rstrip("/"))
    places = f"/.well-known/oauth-authorization-server{base.path}", f"{base.path}/.well-known/openid-configuration"
    for path in places:
        try:
            metadata = httpx2.get(base._replace(path=path).geturl(), timeout=_TIMEOUT).json()
        except httpx2.HTTPError as error:
            raise ValueError(f"cannot reach the OAuth issuer {issuer}: {error}") from error
        except ValueError:
            continue
        match metadata:
            case {"issuer": named, "jwks_uri": str(url)}:
                if named != issuer:
                    raise ValueError(f"the OAuth issuer at {issuer} calls itself {named!r}; give exactly that")
                _require_tls(url)
                return url
    raise ValueError(f"the OAuth issuer {issuer} publishes no metadata with a jwks_uri")


def _require_tls(url: str) -> None:
    parts = urlsplit(url)
    if not parts.hostname or parts.scheme not in (("http", "https") if is_loopback(parts.hostname) else ("https",)):
        raise ValueError(f"OAuth needs an https:// URL, or http:// on this machine, not {url!r}")
