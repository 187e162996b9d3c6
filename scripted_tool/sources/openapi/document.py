"""An OpenAPI document: its parts, found through references, and read as their author meant them."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from difflib import get_close_matches
from functools import lru_cache
from typing import Any
from urllib.parse import unquote, urljoin

from scripted_tool.sources.documents import DocumentError, expect
from scripted_tool.sources.openapi.files import Files
from scripted_tool.sources.openapi.parsing import as_plain_data

_TOP_KEYS = (
    *("basePath", "components", "consumes", "definitions", "host", "info", "openapi", "paths", "produces"),
    *("schemes", "securityDefinitions", "servers", "swagger"),
)


def part(owner: Mapping[str, Any], key: str) -> dict[str, Any]:
    """A member that should be an object. PHP writes an empty one as `[]`."""
    return expect(owner.get(key) or {}, dict, f"`{key}`")


def listed(owner: Mapping[str, Any], key: str) -> list[Any]:
    """A member that should be a list. A lone value is a list of one."""
    value = owner.get(key) or []
    return value if isinstance(value, list) else [value]


class Document:
    def __init__(self, files: Files, content: Mapping[str, Any] | None = None) -> None:
        #: What was wrong in it, and was worked around. Each is a key, in order.
        self.warnings: dict[str, None] = {}
        self._files = files
        whole = files.first(self.warn) if content is None else as_plain_data(dict(content))
        self.content = self.spelt(expect(whole, dict, "an OpenAPI document"), _TOP_KEYS)
        version = str(self.content.get("openapi", self.content.get("swagger", "missing"))).strip()
        if version.partition(".")[0] not in ("2", "3"):
            raise DocumentError(f"`openapi` is {version[:20]}; OpenAPI 3 and Swagger 2.0 are supported")
        self.is_swagger = version.startswith("2")
        self._contents: dict[str, Any] = {"": self.content}
        self._targets: dict[str, Any] = {}

    def warn(self, problem: str) -> None:
        self.warnings[problem] = None

    def spelt(self, entry: dict[str, Any], known: tuple[str, ...]) -> dict[str, Any]:
        """With each known key in its proper case. A likely typo gets a warning."""
        proper = {}
        for key, value in entry.items():
            name, guess = _spelling(key, known)
            if guess:
                self.warn(f"the key {key!r} is ignored; is it {guess!r}?")
            proper[key if name in entry else name] = value
        return proper

    def canonical(self, reference: str, within: str = "") -> str:
        """One spelling for each target: `#/…` in the first file, and a whole URL in any other."""
        file, _, pointer = reference.partition("#")
        address = urljoin(within or self._files.address, file) if file else within
        is_first = address == self._files.address or (file and file == self.content.get("$self"))
        return f"{'' if is_first else address}#{pointer}"

    def target(self, reference: str) -> Any:
        if reference not in self._targets:
            try:
                address, _, pointer = self.canonical(reference).partition("#")
                self._targets[reference] = _at(self._content(address), pointer)
            except ValueError as error:
                # Only the last part is shown, since the URL of the document may hold a secret.
                file, mark, pointer = reference.partition("#")
                raise DocumentError(f"$ref {file.rpartition('/')[2] + mark + pointer!r} {error}") from None
        return self._targets[reference]

    def followed(self, node: object, what: str) -> dict[str, Any]:
        """An object, through any `$ref`s. What stands beside a `$ref` wins."""
        found = dict(expect(node or {}, dict, what))
        seen = set()
        while isinstance(found.get("$ref"), str):
            if (reference := found.pop("$ref")) in seen:
                raise DocumentError(f"$ref {reference!r} leads back to itself")
            seen.add(reference)
            found = expect(self.target(reference), dict, what) | found
        return found

    def _content(self, address: str) -> Any:
        if address not in self._contents:
            try:
                self._contents[address] = self._files.other(address, self.warn)
                self._anchor(self._contents[address], address)
            except DocumentError as error:
                self._contents[address] = error
        if isinstance(content := self._contents[address], DocumentError):
            raise content.with_traceback(None)
        return content

    def _anchor(self, content: Any, address: str) -> None:
        """Make the references in another file mean the same wherever they are read."""
        pending = [content]
        while pending:
            node = pending.pop()
            if isinstance(node, list):
                pending += node
            elif isinstance(node, dict):
                pending += node.values()
                if isinstance(node.get("$ref"), str):
                    node["$ref"] = self.canonical(node["$ref"], address)
                if "propertyName" in node and isinstance(mapping := node.get("mapping"), dict):
                    mapping |= {k: self.canonical(v, address) for k, v in mapping.items() if is_reference(v)}


def is_reference(text: object) -> bool:
    """In a discriminator's mapping, anything else is the name of a schema."""
    return isinstance(text, str) and ("/" in text or "#" in text or text.endswith((".json", ".yaml", ".yml")))


def _at(node: Any, pointer: str) -> Any:
    for step in pointer.removeprefix("/").split("/") if pointer.strip("/") else ():
        key = step.replace("~1", "/").replace("~0", "~")
        if isinstance(node, list) and key.isdecimal() and int(key) < len(node):
            node = node[int(key)]
        elif not isinstance(node, dict) or (node := node.get(unquote(key), node.get(key))) is None:
            raise DocumentError("leads nowhere")
    return node


@lru_cache(1024)
def _spelling(key: str, known: Collection[str]) -> tuple[str, str | None]:
    """The key as it should be written, or else the one that it nearly is."""
    spellings = {name.lower(): name for name in known}
    if key.lower() in spellings or key.startswith("x-"):
        return spellings.get(key.lower(), key), None
    return key, next((spellings[name] for name in get_close_matches(key.lower(), spellings, 1, cutoff=0.85)), None)
