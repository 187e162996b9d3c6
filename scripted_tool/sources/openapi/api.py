"""An API as a source of tools."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from scripted_tool.definition import Tool, ToolDef
from scripted_tool.sources.documents import DocumentError
from scripted_tool.sources.marks import Marks, Patterns
from scripted_tool.sources.naming import command_name, command_names
from scripted_tool.sources.openapi import swagger
from scripted_tool.sources.openapi.client import Client
from scripted_tool.sources.openapi.credentials import Auth, Keyring, Pairs, PerUser
from scripted_tool.sources.openapi.document import Document, listed, part
from scripted_tool.sources.openapi.files import Files
from scripted_tool.sources.openapi.operations import Operation, Setting
from scripted_tool.sources.openapi.routes import Routes
from scripted_tool.sources.openapi.schemas import Schemas
from scripted_tool.sources.openapi.servers import checked, server_url
from scripted_tool.sources.openapi.transport import Redirects, origin, shown
from scripted_tool.sources.remote import Sender
from scripted_tool.sources.source import Source
from scripted_tool.support.log import log

_METHODS = ("get", "head", "post", "put", "patch", "delete", "options", "trace", "query")
_PATH_KEYS = (*_METHODS, "additionalOperations", "parameters", "servers")
_MOST_WARNINGS = 5


@dataclass(frozen=True)
class _Options:
    base_url: str | None
    keyring: Keyring
    name: str | None
    marks: Marks
    slashes: dict[str, Patterns]
    redirects: Redirects
    sender: Sender


def load(
    spec: str | os.PathLike[str] | Mapping[str, Any],
    *,
    base_url: str | None = None,
    headers: Pairs = None,
    query: Pairs = None,
    auth: PerUser[Auth] = None,
    name: str | None = None,
    read_only: str | Iterable[str] = (),
    idempotent: str | Iterable[str] = (),
    rate_limit: float | None = None,
    allow_slashes: bool | str | Iterable[str] = False,
    multi_segment: str | Iterable[str] = (),
    allow_redirects: str | Iterable[str] = (),
) -> Api:
    """Make a tool of each operation of an API, as in `builder.tools(openapi.load("api.yaml"))`.

    Args:
        spec: The Swagger or OpenAPI document: a JSON or YAML file, a URL or a dict.
        base_url: Replaces the document's `servers`.
        headers: Sent with every request, and hidden from scripts. The whole, or any value, may be a function of
            the run's `context`.
        query: The same, for the query string.
        auth: `(user, password)` or an `httpx.Auth`, or a function of the run's `context` that gives one.
        name: The tools' prefix. By default it is the document's title.
        read_only: Patterns, for command names or `METHOD /path`, of further operations that change nothing.
        idempotent: The same, for the writes that are safe to send twice.
        rate_limit: The most calls a second, over all runs.
        allow_slashes: The path parameters that may hold a slash, which is sent as `%2F`.
        multi_segment: Those in which it is sent as `/`.
        allow_redirects: The other origins that a read may be redirected to.

    Raises:
        ValueError: The document cannot be used, or a pattern matches nothing.
    """
    escaped = Patterns("allow_slashes", ["*"] * allow_slashes if isinstance(allow_slashes, bool) else allow_slashes)
    keyring = Keyring(headers, query, auth)
    slashes = {"/": Patterns("multi_segment", multi_segment), "%2F": escaped}
    options = _Options(
        base_url, keyring, name, Marks(read_only, idempotent), slashes, Redirects(allow_redirects), Sender(rate_limit)
    )
    url = spec if isinstance(spec, str) and spec.lower().startswith(("http://", "https://")) else ""
    try:
        if isinstance(spec, Mapping):
            document = Document(Files(), spec)
        elif not url:
            document = Document(Files(Path(spec)))
        else:
            is_the_api = base_url is None or origin(base_url) == origin(url)
            document = Document(Files(url, keyring.fixed if is_the_api else None))
        return Api(document, url, options)
    except DocumentError as error:
        place = "OpenAPI document" if isinstance(spec, Mapping) else shown(url) if url else spec
        raise DocumentError(f"{place}: {error}") from None


class Api(Source):
    """An HTTP API, as `load` gives it: one tool for each operation."""

    def __init__(self, document: Document, document_url: str, options: _Options) -> None:
        top, keyring = document.content, options.keyring
        #: Its tools' prefix, and the category of those without a tag.
        self.name = command_name(options.name or str(part(top, "info").get("title", "")).lower(), "api")
        #: For each `METHOD /path` that has no tool, why not.
        self.skipped: dict[str, str] = {}
        self._document, self._document_url, self._options = document, document_url, options
        if options.base_url:
            self.base_url = checked(options.base_url)
        else:
            servers = swagger.servers(top, document_url) if document.is_swagger else listed(top, "servers")
            self.base_url = server_url(servers, document_url)
            if keyring and document_url and origin(self.base_url) != origin(document_url):
                raise DocumentError(f"its server is {origin(self.base_url)}; to send credentials there, pass base_url")
        keys = set(self._api_keys())
        self._routes = Routes()
        self._client = Client(keyring, keys, self._routes, options.redirects, options.sender)
        requests, responses = Schemas(document, for_requests=True), Schemas(document, for_requests=False)
        setting = Setting(document, requests, responses, keys | keyring.supplied(), options.slashes)
        operations = list(self._operations(setting))
        if not operations:
            reasons = "".join(f"; {route}: {reason}" for route, reason in list(self.skipped.items())[:3])
            raise DocumentError(f"`paths` has no usable operation{reasons}")
        uses = Counter(operation.name for operation, _ in operations)
        names = command_names(each.name if uses[each.name] == 1 else each.id or each.name for each, _ in operations)
        self._tools = [self._tool(name, *operation) for name, operation in zip(names, operations, strict=True)]
        if unused := options.marks.unused() + [text for each in options.slashes.values() for text in each.unused()]:
            raise DocumentError("; ".join(unused))
        #: The flaws in the document that were worked around.
        self.warnings = list(document.warnings)
        self._report()

    async def _open(self) -> list[Tool]:
        return self._tools

    async def _close(self) -> None:
        await self._client.close()

    def _report(self) -> None:
        for route, reason in self.skipped.items():
            log.warning("%s: skipped %s: %s", self.name, route, reason)
        for warning in self.warnings[:_MOST_WARNINGS]:
            log.warning("%s: %s", self.name, warning)
        if (more := len(self.warnings) - _MOST_WARNINGS) > 0:
            log.warning("%s: and %d more flaws in its document", self.name, more)

    def _api_keys(self) -> Iterator[tuple[str, str]]:
        top = self._document.content
        for node in (part(part(top, "components"), "securitySchemes") | part(top, "securityDefinitions")).values():
            try:
                scheme = self._document.followed(node, "a security scheme")
            except DocumentError as error:
                self._document.warn(str(error))
                continue
            if str(scheme.get("type")).lower() == "apikey":
                yield str(scheme.get("in")).lower(), str(scheme.get("name")).lower()

    def _operations(self, setting: Setting) -> Iterator[tuple[Operation, str]]:
        """Each operation that can be a tool, with its base URL."""
        document = self._document
        paths = document.followed(document.content.get("paths"), "`paths`") | part(document.content, "x-ms-paths")
        for path, node in paths.items():
            try:
                item = {} if path.startswith("x-") else document.spelt(document.followed(node, "a path"), _PATH_KEYS)
                methods = {key.upper(): item[key] for key in _METHODS if key in item}
                methods |= part(item, "additionalOperations")
            except DocumentError as error:
                self.skipped[f"* {path}"] = str(error)
                continue
            for method, entry in methods.items():
                self._routes.add(method, path)
                try:
                    operation = Operation(setting, method, path, entry, item)
                    yield operation, self._base_url_of(operation)
                except (DocumentError, RecursionError) as error:
                    self.skipped[f"{method} {path}"] = str(error)

    def _base_url_of(self, operation: Operation) -> str:
        if self._options.base_url or not operation.servers:
            return self.base_url
        url = server_url(operation.servers, self._document_url or self.base_url)
        if origin(url) != origin(self.base_url):
            raise DocumentError(f"it is served by another host, {origin(url)}")
        return url

    def _tool(self, name: str, operation: Operation, base_url: str) -> Tool:
        definition = ToolDef(
            name,
            operation.description,
            operation.input_schema,
            output_schema=operation.output_schema,
            read_only=operation.method in ("GET", "HEAD", "QUERY"),
            tags=operation.tags,
            category=operation.tags[0] if operation.tags else self.name,
        )
        redacts = self._client.redacts or "@" in urlsplit(base_url).netloc
        call = partial(self._client.call, base_url, operation)
        marked = self._options.marks.on(definition, operation.route)
        return Tool(marked, call, self.name, redacts, defaults=operation.defaults)
