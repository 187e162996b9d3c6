"""Discriminators: the schemas that a base stands for, and the value that names each."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, TypeAlias

from scripted_tool.sources.documents import DocumentError
from scripted_tool.sources.openapi.document import Document, is_reference, listed, part

_DEEPEST_LINEAGE = 20
_Discriminator: TypeAlias = tuple[str, dict[str, list[str]]]


class Subtypes:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._home = "#/definitions/" if document.is_swagger else "#/components/schemas/"
        #: By parent and depth. One base can name a thousand subtypes, and each of them asks.
        self._inherited: dict[tuple[str, int], _Discriminator | None] = {}

    def references(self, schema: Any, *keywords: str) -> list[str]:
        """What the schemas that are listed under these keywords refer to."""
        members = (each for key in keywords for each in listed(schema, key)) if isinstance(schema, dict) else ()
        found = (each.get("$ref") for each in members if isinstance(each, dict))
        return [self._document.canonical(each) for each in found if isinstance(each, str)]

    def discriminator(self, schema: Any, depth: int = 0) -> _Discriminator | None:
        """The property's name, and the values that name each subtype. It is the schema's own, or inherited."""
        own = schema.get("discriminator") if isinstance(schema, dict) else None
        if isinstance(own, str):
            return own, {}
        if isinstance(own, dict) and isinstance(name := own.get("propertyName"), str):
            values: dict[str, list[str]] = {}
            for value, target in own["mapping"].items() if isinstance(own.get("mapping"), dict) else ():
                reference = self._document.canonical(target) if is_reference(target) else f"{self._home}{target}"
                values.setdefault(reference, []).append(value)
            return name, values
        for parent in self.references(schema, "allOf") if depth < _DEEPEST_LINEAGE else ():
            with suppress(DocumentError):
                if (parent, depth) not in self._inherited:
                    self._inherited[parent, depth] = self.discriminator(self._document.target(parent), depth + 1)
                if inherited := self._inherited[parent, depth]:
                    return inherited
        return None

    def of(self, reference: str, schema: dict[str, Any]) -> list[str]:
        """Those that extend a base with `allOf`, or that its own mapping names."""
        if "oneOf" in schema or "anyOf" in schema or not (discriminator := self.discriminator(schema)):
            return []
        found = dict.fromkeys([reference, *(discriminator[1] if "discriminator" in schema else ())])
        pending = list(found)
        for each in pending:
            pending += (children := [child for child in self._children.get(each, ()) if child not in found])
            found |= dict.fromkeys(children)
        return pending[1:]

    @cached_property
    def _children(self) -> dict[str, list[str]]:
        children: dict[str, list[str]] = {}
        for reference, schema in self._named():
            for parent in self.references(schema, "allOf"):
                children.setdefault(parent, []).append(reference)
        return children

    def _named(self) -> Iterator[tuple[str, Any]]:
        top = self._document.content
        named = part(top, "definitions") if self._document.is_swagger else part(part(top, "components"), "schemas")
        for name, schema in named.items():
            reference = self._home + name.replace("~", "~0").replace("/", "~1")
            with suppress(DocumentError):
                if isinstance(schema, dict) and isinstance(schema.get("$ref"), str):  # It is in a file of its own.
                    reference = self._document.canonical(schema["$ref"])
                yield reference, self._document.target(reference)
