"""An API as a source of tools."""

from __future__ import annotations

import logging
import os
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

import httpx

from scripted_tool.definition import Tool, ToolArgs, ToolDef
from scripted_tool.sources.documents import DocumentError, expect, member, refuse_unknown_keys
from scripted_tool.sources.naming import command_name, command_names
from scripted_tool.sources.openapi.client import Client, Credentials, read_within
from scripted_tool.sources.openapi.document import MAX_DOCUMENT_SIZE, Document, as_plain_data, parse
from scripted_tool.sources.openapi.operations import PLACEHOLDER, Operation
from scripted_tool.sources.openapi.routes import Routes
from scripted_tool.sources.outgoing import checked_headers
from scripted_tool.sources.source import Source, on_home_loop, wait_for

_METHODS = ("get", "head", "post", "put", "patch", "delete", "options", "trace")
_PATH_KEYS = (*_METHODS, "description", "parameters", "servers", "summary")
_TOP_KEYS = (
    *("$schema", "components", "externalDocs", "info", "jsonSchemaDialect", "openapi", "paths"),
    *("security", "servers", "tags", "webhooks"),
)
_FETCH_TIMEOUT = 30
_log = logging.getLogger("scripted_tool")


def load(
    spec: str | os.PathLike[str] | Mapping[str, Any],
    *,
    base_url: str | None = None,
    headers: Mapping[str, str] | None = None,
    query: Mapping[str, str] | None = None,
    auth: httpx.Auth | tuple[str, str] | None = None,
    name: str | None = None,
    allow_slashes: bool = False,
) -> Api:
    """The API that a JSON or YAML file, a URL or a dict describes. Raises `ValueError` if it cannot be used.

    `headers`, `query` and `auth` go with every request, and are hidden from scripts. `base_url` replaces the
    document's `servers`. `allow_slashes` lets path parameters hold `/`, which some servers read as another path.
    """
    credentials = Credentials(checked_headers(headers), dict(query or {}), auth)
    url = spec if isinstance(spec, str) and spec.lower().startswith(("http://", "https://")) else None
    try:
        if isinstance(spec, Mapping):
            content = as_plain_data(dict(spec))
        elif url is None:
            content = parse(Path(spec).read_bytes())
        else:
            is_the_api = base_url is None or _origin(base_url) == _origin(url)
            content = parse(wait_for(_fetch(url, credentials if is_the_api else Credentials())))
        return Api(Document(content), url, base_url, credentials, name, allow_slashes)
    except DocumentError as error:
        place = "OpenAPI document" if isinstance(spec, Mapping) else _shown(url) if url else spec
        raise DocumentError(f"{place}: {error}") from None


async def _fetch(url: str, credentials: Credentials) -> bytes:
    try:
        async with httpx.AsyncClient(auth=credentials.auth, timeout=_FETCH_TIMEOUT) as client:
            address = httpx.URL(url).copy_merge_params(credentials.query) if credentials.query else url
            request = client.build_request("GET", address, headers=credentials.headers)
            response = await client.send(request, stream=True, follow_redirects=not credentials)
            content = await read_within(response, MAX_DOCUMENT_SIZE)
    except httpx.HTTPError as error:
        raise ConnectionError(f"cannot fetch {_shown(url)}: {type(error).__name__}: {error}") from error
    if not response.is_success:
        raise ConnectionError(f"cannot fetch {_shown(url)}: HTTP {response.status_code}")
    if content is None:
        raise DocumentError(f"larger than {MAX_DOCUMENT_SIZE:,} bytes")
    return content


def _origin(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}".lower()


def _shown(url: str) -> str:
    """Without the parts that may hold a secret."""
    return _origin(url) + urlsplit(url).path


class Api(Source):
    """One tool for each operation. `skipped` says, for each `METHOD /path` that has none, why not."""

    def __init__(
        self,
        document: Document,
        document_url: str | None,
        base_url: str | None,
        credentials: Credentials,
        name: str | None,
        allow_slashes: bool,
    ) -> None:
        top = document.content
        refuse_unknown_keys(top, _TOP_KEYS)
        self.name = command_name(name or str(member(top, "info", dict[str, Any]()).get("title", "")).lower(), "api")
        self.skipped: dict[str, str] = {}
        self._document = document
        self._document_url = document_url
        self._servers_replaced = base_url is not None
        self.base_url = _checked(base_url) if base_url else self._server_url(member(top, "servers", list[Any]()))
        if credentials and document_url and not base_url and _origin(self.base_url) != _origin(document_url):
            raise DocumentError(f"its server is {_origin(self.base_url)}; to send credentials there, pass base_url")
        keys = set(self._api_keys())
        self._routes = Routes()
        self._client = Client(credentials, {name for _, name in keys}, self._routes, allow_slashes)
        self._redacts = self._client.redacts or "@" in urlsplit(self.base_url).netloc
        operations = list(self._operations(keys | set(_supplied(credentials))))
        if not operations:
            reasons = "".join(f"; {route}: {reason}" for route, reason in list(self.skipped.items())[:3])
            raise DocumentError(f"`paths` has no usable operation{reasons}")
        for route, reason in self.skipped.items():
            _log.warning("%s: skipped %s: %s", self.name, route, reason)
        uses = Counter(operation.name for operation, _ in operations)
        names = command_names(each.name if uses[each.name] == 1 else each.id or each.name for each, _ in operations)
        self._tools = [self._tool(name, *operation) for name, operation in zip(names, operations, strict=True)]

    async def _open(self) -> list[Tool]:
        return self._tools

    async def _close(self) -> None:
        await self._client.close()

    def _server_url(self, servers: list[Any]) -> str:
        server = expect(servers[0], dict, "a server") if servers else {"url": "/"}
        variables = member(server, "variables", dict[str, Any]())
        defaults = {key: expect(each, dict, "a server variable").get("default") for key, each in variables.items()}
        template = expect(server.get("url"), str, "a server's `url`").strip()
        if unset := [key for key in PLACEHOLDER.findall(template) if defaults.get(key) is None]:
            raise DocumentError(f"the server variable {unset[0]!r} has no default; pass base_url")
        url = urljoin(self._document_url or "", PLACEHOLDER.sub(lambda key: str(defaults[key[1]]), template))
        if not urlsplit(url).scheme:
            raise DocumentError("it does not say which host serves the API; pass base_url")
        return _checked(url)

    def _api_keys(self) -> Iterator[tuple[str, str]]:
        components = member(self._document.content, "components", dict[str, Any]())
        for node in member(components, "securitySchemes", dict[str, Any]()).values():
            scheme = self._document.followed(node, "a security scheme")
            if member(scheme, "type", "").lower() == "apikey":
                yield member(scheme, "in", "").lower(), member(scheme, "name", "").lower()

    def _operations(self, supplied: set[tuple[str, str]]) -> Iterator[tuple[Operation, str]]:
        """Each operation that can be a tool, with its base URL."""
        for path, node in member(self._document.content, "paths", dict[str, Any]()).items():
            try:
                item = {} if path.startswith("x-") else self._path_item(path, node)
            except DocumentError as error:
                self.skipped[f"* {path}"] = str(error)
                continue
            for method in filter(item.__contains__, _METHODS):
                self._routes.add(method.upper(), path)
                try:
                    operation = Operation(self._document, method, path, item, supplied)
                    yield operation, self._base_url_of(operation)
                except DocumentError as error:
                    self.skipped[f"{method.upper()} {path}"] = str(error)

    def _path_item(self, path: str, node: object) -> dict[str, Any]:
        # Joined to the base URL, `@host/` or `.host/` would name another host.
        if not path.startswith("/") or "?" in path or "#" in path:
            raise DocumentError("a path must start with / and hold no ? or #")
        item = self._document.followed(node or {}, "a path's entry")
        refuse_unknown_keys(item, _PATH_KEYS)
        return item

    def _base_url_of(self, operation: Operation) -> str:
        if self._servers_replaced or not operation.servers:
            return self.base_url
        url = self._server_url(operation.servers)
        if _origin(url) != _origin(self.base_url):
            raise DocumentError(f"it is served by another host, {_origin(url)}")
        return url

    def _tool(self, name: str, operation: Operation, base_url: str) -> Tool:
        async def call(args: ToolArgs) -> str | bytes | None:
            return await on_home_loop(self._client.call(base_url, operation, args))

        definition = ToolDef(
            name,
            operation.description,
            operation.input_schema,
            output_schema=operation.output_schema,
            read_only=operation.method in ("GET", "HEAD"),
            tags=operation.tags,
            category=operation.tags[0] if operation.tags else self.name,
        )
        return Tool(definition, call, self.name, self._redacts)


def _supplied(credentials: Credentials) -> Iterator[tuple[str, str]]:
    yield from (("header", name.lower()) for name in credentials.headers)
    yield from (("query", name.lower()) for name in credentials.query)
    for cookie in httpx.Headers(credentials.headers).get("cookie", "").split(";"):
        yield "cookie", cookie.partition("=")[0].strip().lower()


def _checked(base_url: str) -> str:
    parts = urlsplit(base_url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.query or parts.fragment:
        raise DocumentError("the base URL must be http(s)://HOST[/PATH], with no query; pass keys in query=")
    return base_url.rstrip("/")
