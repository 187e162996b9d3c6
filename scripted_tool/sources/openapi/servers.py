"""Where an API is served."""

from __future__ import annotations

from typing import Any
from urllib.parse import urljoin, urlsplit

from scripted_tool.sources.documents import DocumentError, expect
from scripted_tool.sources.openapi.document import part
from scripted_tool.sources.openapi.paths import PLACEHOLDER


def server_url(servers: list[Any], document_url: str) -> str:
    """That of the first server."""
    server = expect(servers[0], dict, "a server") if servers else {"url": "/"}
    variables = part(server, "variables")
    defaults = {key: part(variables, key).get("default") for key in variables}
    template = expect(server.get("url"), str, "a server's `url`").strip()
    if unset := [key for key in PLACEHOLDER.findall(template) if defaults.get(key) is None]:
        raise DocumentError(f"the server variable {unset[0]!r} has no default; pass base_url")
    url = urljoin(document_url or "https:", PLACEHOLDER.sub(lambda key: str(defaults[key[1]]), template))
    if not urlsplit(url).netloc:
        raise DocumentError("it does not say which host serves the API; pass base_url")
    return checked(url)


def checked(base_url: str) -> str:
    parts = urlsplit(base_url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.fragment:
        raise DocumentError("the base URL must be http(s)://HOST[/PATH], with no query; pass keys in query=")
    return base_url.rstrip("/")
