"""An OpenAPI document: its text as data, its references, and its schemas as self-contained JSON Schema."""

from __future__ import annotations

import json
import math
from collections.abc import Mapping
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError

from scripted_tool.params.dialects import Definitions, check_schema
from scripted_tool.params.schema import resolve
from scripted_tool.sources.documents import DocumentError, expect, member, parse_json
from scripted_tool.sources.naming import command_name

MAX_DOCUMENT_SIZE = 64 * 1024 * 1024
_MAX_ALIAS_GROWTH = 100
_ONE_SCHEMA = (
    *("additionalProperties", "contains", "else", "if", "items", "not", "propertyNames", "then"),
    *("unevaluatedItems", "unevaluatedProperties"),
)
_SCHEMA_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems")
_SCHEMA_MAPS = ("properties", "patternProperties", "dependentSchemas")
_MAIN_KEYWORDS = ("$ref", "enum", "items", "properties", "required", "type")
_DROPPED = ("$anchor", "$defs", "$id", "$schema", "definitions", "discriminator", "nullable", "title", "xml")


class _Constructor(SafeConstructor):
    """JSON has no dates: `2024-01-31` stays the text that was written."""


for _tag in ("timestamp", "value"):
    _Constructor.add_constructor(f"tag:yaml.org,2002:{_tag}", SafeConstructor.construct_yaml_str)


def parse(content: bytes) -> Any:
    """JSON or YAML, told apart by the first character. What can start neither gets JSON's error."""
    if content.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1] in (b"{", b"/", b"`", b""):
        return parse_json(content)
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        return as_plain_data(yaml.load(content), min(MAX_DOCUMENT_SIZE, _MAX_ALIAS_GROWTH * (len(content) + 1000)))
    except (YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = f"line {mark.line + 1}: {getattr(error, 'problem', '')}" if mark else str(error)
        raise DocumentError(f"not valid YAML: {cause}") from None


def as_plain_data(document: object, room: int = MAX_DOCUMENT_SIZE) -> Any:
    """A copy with text for every key (YAML reads `200:` as a number), and with aliases written out."""
    pieces = []
    try:
        for piece in json.JSONEncoder(default=str).iterencode(document):
            pieces.append(piece)
            if (room := room - len(piece)) < 0:
                raise ValueError("it is too large with its aliases written out")
    except (TypeError, ValueError) as error:
        raise DocumentError(f"cannot be read as JSON data: {error}") from None
    return parse_json("".join(pieces).encode())


class Document:
    def __init__(self, content: object) -> None:
        self.content: dict[str, Any] = expect(content, dict, "an OpenAPI document")
        if "swagger" in self.content:
            raise DocumentError("this is Swagger 2.0; convert it to OpenAPI 3.0 or 3.1")
        version = str(self.content.get("openapi", "missing")).strip()
        if version.split(".")[:2] not in (["3", "0"], ["3", "1"]):
            raise DocumentError(f"`openapi` is {version[:20]}; versions 3.0 and 3.1 are supported")
        self.requests = Schemas(self, hidden="readOnly")
        self.responses = Schemas(self, hidden="writeOnly")
        self._targets: dict[str, Any] = {}

    def target(self, reference: str) -> Any:
        if reference not in self._targets:
            if not reference.startswith("#/"):
                raise DocumentError(f"$ref {reference!r} leads outside the document; bundle it into one file")
            self._targets[reference] = resolve(self.content, reference)
        if self._targets[reference] is None:
            raise DocumentError(f"$ref {reference!r} leads nowhere")
        return self._targets[reference]

    def followed(self, node: object, what: str) -> dict[str, Any]:
        """An object, through any `$ref`s. What stands beside a `$ref` wins."""
        found = dict(expect(node, dict, what))
        seen = set()
        while "$ref" in found:
            reference = expect(found.pop("$ref"), str, "`$ref`")
            if reference in seen:
                raise DocumentError(f"$ref {reference!r} leads back to itself")
            seen.add(reference)
            found = expect(self.target(reference), dict, what) | found
        return found


class Schemas:
    """Converts schemas for one direction, leaving out the properties that are marked as not travelling that way."""

    def __init__(self, document: Document, hidden: str) -> None:
        self._document = document
        self._hidden = hidden
        #: From each reference in the document to its name under `$defs`, and back.
        self._names: dict[str, str] = {}
        self._references: dict[str, str] = {}
        #: Each named schema is converted once, and shared by the tools that need it.
        self._converted: dict[str, tuple[Any, list[str]]] = {}

    def standalone(self, schema: object, most_definitions: float = math.inf) -> dict[str, Any]:
        """JSON Schema 2020-12, with what it refers to under `$defs`. Past `most_definitions`, those are empty."""
        needed: list[str] = []
        converted = self._convert(schema, needed)
        definitions = Definitions()
        for name in needed:
            if name not in definitions:
                definitions[name], uses = self._definition(name) if len(definitions) < most_definitions else ({}, [])
                needed.extend(uses)
        root = converted if isinstance(converted, dict) else {}
        _check(root, definitions)
        return root | {"$defs": definitions} if definitions else root

    def _definition(self, name: str) -> tuple[Any, list[str]]:
        if name not in self._converted:
            uses: list[str] = []
            converted = self._convert(self._document.target(self._references[name]), uses)
            _check(converted, Definitions(dict.fromkeys(uses, True)), f"in {name} ")
            self._converted[name] = converted, uses
        return self._converted[name]

    def _name(self, reference: str) -> str:
        if reference not in self._names:
            name = command_name(reference.rpartition("/")[2], "Type")
            name = f"{name}_{len(self._names)}" if name in self._references else name
            self._names[reference], self._references[name] = name, reference
        return self._names[reference]

    def _convert(self, schema: object, needed: list[str], hidden: frozenset[str] = frozenset()) -> Any:
        """`hidden` names the properties that a sibling under `allOf` leaves out, which this one may require."""
        if isinstance(schema, bool):
            return schema
        source = expect(schema, dict, "a schema")
        hidden |= self._hidden_names(source, 0)
        result: dict[str, Any] = {}
        for key, value in source.items():
            if key in _DROPPED or key.startswith("x-") or (value is None and key not in ("const", "default")):
                continue
            if key.lower() in _MAIN_KEYWORDS and not key.islower():
                raise DocumentError(f"a schema has the key {key!r}; is it {key.lower()!r}?")
            if key == "$ref":
                needed.append(self._name(expect(value, str, "`$ref`")))
                value = f"#/$defs/{needed[-1]}"
            elif key in _ONE_SCHEMA:
                value = self._convert(value, needed)
            elif key in _SCHEMA_LISTS:
                inherited = hidden if key == "allOf" else frozenset()
                value = [self._convert(each, needed, inherited) for each in expect(value, list, f"`{key}`")]
            elif key in _SCHEMA_MAPS:
                members = expect(value, dict, f"`{key}`").items()
                value = {name: self._convert(each, needed) for name, each in members if not self._is_hidden(each)}
            result[key] = value
        if "required" in result:
            result["required"] = [name for name in member(source, "required", list[str]()) if name not in hidden]
        _modernize_bounds(result)
        return _or_null(result) if member(source, "nullable", False) else result

    def _is_hidden(self, schema: object) -> bool:
        return isinstance(schema, dict) and member(self._document.followed(schema, "a schema"), self._hidden, False)

    def _hidden_names(self, schema: Mapping[str, Any], depth: int) -> set[str]:
        names = {name for name, each in member(schema, "properties", dict[str, Any]()).items() if self._is_hidden(each)}
        for part in member(schema, "allOf", list[Any]()) if depth < 4 else ():
            names |= self._hidden_names(self._document.followed(part, "a schema"), depth + 1)
        return names


def _check(schema: Any, definitions: Definitions, place: str = "") -> None:
    try:
        check_schema(schema if isinstance(schema, bool) else schema | {"$defs": definitions})
    except ValueError as error:
        raise DocumentError(f"invalid schema {place}{error}") from None


def _modernize_bounds(schema: dict[str, Any]) -> None:
    """In 3.0, `exclusiveMinimum` is a switch on `minimum`."""
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)


def _or_null(schema: dict[str, Any]) -> dict[str, Any]:
    notes: dict[str, Any] = {key: schema.pop(key) for key in ("description", "default") if key in schema}
    return {"anyOf": [schema, {"type": "null"}], **notes}
