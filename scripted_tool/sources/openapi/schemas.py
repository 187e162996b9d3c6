"""A document's schemas as self-contained JSON Schema. What cannot be understood is left for the server to check."""

from __future__ import annotations

import math
from typing import Any

from scripted_tool.params.checking import Definitions, keyword_problem
from scripted_tool.params.schema import UNSENT_KEYS, Shape
from scripted_tool.sources.documents import DocumentError
from scripted_tool.sources.keywords import ONE_SCHEMA, SCHEMA_LISTS, SCHEMA_MAPS, is_nullable, is_on
from scripted_tool.sources.naming import command_name
from scripted_tool.sources.openapi.document import Document, listed
from scripted_tool.sources.openapi.keywords import mended
from scripted_tool.sources.openapi.subtypes import Subtypes

#: On the schema of a base that stands for its subtypes too.
HAS_SUBTYPES = "discriminator"

_DROPPED = ("additionalItems", "definitions", "dependencies", "discriminator", "nullable", "title", "xml")
_ANY_VALUE = ("const", "default", "enum", "example", "required", "type")
_DEFS = "#/$defs/"


class Schemas:
    """Converts schemas for one direction, leaving out the properties that are marked as not travelling that way.

    Each named schema is converted once, and shared by the tools that need it.
    """

    def __init__(self, document: Document, *, for_requests: bool) -> None:
        self._document = document
        self._for_requests = for_requests
        self._hidden = "readOnly" if for_requests else "writeOnly"
        self._subtypes = Subtypes(document)
        self._found_subtypes: dict[str, list[str]] = {}
        #: The name under `$defs` of each reference, as it stands (False) and without its subtypes (True).
        self._names: dict[tuple[str, bool], str] = {}
        self._definitions = Definitions()
        self._uses: dict[str, list[str]] = {}
        #: Many operations start from the same types, and then share all that those lead to.
        self._closures: dict[tuple[object, ...], Definitions] = {}
        self._unconverted: list[tuple[str, bool]] = []

    def convert(self, schema: object) -> dict[str, Any]:
        """JSON Schema 2020-12. It needs `shape` to be read, and `standalone` to be given out."""
        converted = self._convert(schema)
        while self._unconverted:
            name = self._names[key := self._unconverted.pop()]
            self._definitions[name] = self._definition(*key)
            self._uses[name] = _names_in(self._definitions[name])
        return converted if isinstance(converted, dict) else {}

    def shape(self, converted: dict[str, Any]) -> Shape:
        return Shape(converted, {"$defs": self._definitions})

    def standalone(self, converted: dict[str, Any], most_definitions: float = math.inf) -> dict[str, Any]:
        """With what it refers to under `$defs`. Past `most_definitions`, those are empty."""
        needed = _names_in(converted)
        if (definitions := self._closures.get(key := (most_definitions, *needed))) is None:
            definitions = self._closures[key] = Definitions()
            for name in needed:
                if name not in definitions:
                    is_kept = len(definitions) < most_definitions
                    definitions[name] = self._definitions[name] if is_kept else {}
                    needed += self._uses[name] if is_kept else ()
        return converted | {"$defs": definitions} if definitions else converted

    def _reference(self, reference: str, *, alone: bool = False) -> str:
        if (key := (reference, alone)) not in self._names:
            name = command_name(reference.rstrip("#").rpartition("/")[2], "Type") + "_base" * alone
            self._names[key] = name = f"{name}_{len(self._names)}" if name in self._definitions else name
            self._definitions[name] = {}
            self._unconverted.append(key)
        return _DEFS + self._names[key]

    def _target(self, reference: str) -> dict[str, Any]:
        try:
            target = self._document.target(reference)
            if isinstance(target, dict):
                self._document.followed(target, "a schema")  # One that leads only to itself could not be validated.
                return target
        except DocumentError as error:
            self._document.warn(f"{error}; any value is taken in its place")
        return {}

    def _definition(self, reference: str, alone: bool) -> Any:
        source = self._target(reference)
        if alone:
            source = {key: value for key, value in source.items() if key not in ("anyOf", "oneOf")}
        elif subtypes := self._subtypes_of(reference):
            base = {"$ref": self._reference(reference, alone=True)}
            branches = [{"$ref": self._reference(each, alone=bool(self._subtypes_of(each)))} for each in subtypes]
            tagged = self._tagged(source, [*subtypes, None], [*branches, base])
            return {"allOf": [base], "anyOf": tagged, HAS_SUBTYPES: True}
        return self._convert(source, named=reference)

    def _subtypes_of(self, reference: str) -> list[str]:
        if self._for_requests and reference not in self._found_subtypes:
            self._found_subtypes[reference] = self._subtypes.of(reference, self._target(reference))
        return self._found_subtypes.get(reference, [])

    def _tagged(self, source: dict[str, Any], references: list[str | None], branches: list[Any]) -> list[Any]:
        """Each branch, held to the discriminator's values for it. One with none takes those that name no other."""
        if not self._for_requests or not (discriminator := self._subtypes.discriminator(source)):
            return branches
        name, values = discriminator
        taken = [value for each in references for value in values.get(each or "", ())]
        other = {"not": {"enum": taken}} if taken else {}
        tags = [{"enum": values[each]} if each in values else other for each in references]
        is_textual = not any(value.isdecimal() or value in ("true", "false") for value in taken)
        pairs = zip(branches, tags, strict=True)
        return [{"allOf": [each], "properties": {name: tag}} if is_textual else each for each, tag in pairs]

    def _convert(self, schema: object, hidden: frozenset[str] = frozenset(), named: str = "") -> Any:
        """`hidden` names the properties that a schema around this one leaves out, which this one may require.

        `named` is the reference of the schema that this one is, or is a part of through `allOf`.
        """
        if not isinstance(schema, dict):
            return schema if isinstance(schema, bool) else {}
        source = mended(schema)
        hidden |= self._hidden_names(source, 0)
        result: dict[str, Any] = {}
        for key, value in source.items():
            if key == "$ref" and isinstance(value, str):
                reference = self._document.canonical(value)
                result[key] = self._reference(reference, alone=bool(named) and self._is_base(reference, named))
            elif key in _DROPPED or key.startswith(("x-", "$")):
                continue
            elif key in ONE_SCHEMA:
                result[key] = self._convert(value)
            elif key in SCHEMA_LISTS:
                if members := self._members(source, key, hidden, named):
                    result[key] = members
            elif key in SCHEMA_MAPS:
                if isinstance(value, dict) and self._is_valid(key, dict.fromkeys(value, True)):
                    result[key] = {name: self._convert(each) for name, each in value.items() if name not in hidden}
            elif key in _ANY_VALUE or (key == "description" and isinstance(value, str)) or self._is_valid(key, value):
                result[key] = value
        if self._for_requests and "properties" in result and (unsent := hidden & source["properties"].keys()):
            result[UNSENT_KEYS] = sorted(unsent)
        if "required" in result:
            result["required"] = [name for name in result["required"] if name not in hidden]
        return _or_null(result) if is_nullable(source) else result

    def _members(self, source: dict[str, Any], key: str, hidden: frozenset[str], named: str) -> list[Any]:
        members = listed(source, key)
        if key == "prefixItems":
            return [self._convert(each) for each in members]
        converted = [self._convert(each, hidden, named if key == "allOf" else "") for each in members]
        if key == "allOf" or "discriminator" not in source:
            return converted
        references = [next(iter(self._subtypes.references({key: each}, key)), None) for each in members]
        return self._tagged(source, references, converted)

    def _is_base(self, reference: str, extension: str) -> bool:
        """Whether it stands for subtypes, and `extension` is one. To extend all of those would be to extend itself."""
        choices = self._subtypes.references(self._target(reference), "oneOf", "anyOf")
        return extension in choices or extension in self._subtypes_of(reference)

    def _is_valid(self, key: str, value: Any) -> bool:
        if problem := key not in ("properties", "dependentSchemas") and keyword_problem(key, value):
            self._document.warn(f"a schema's `{key}` is ignored: {problem[:200]}")
        return not problem

    def _hidden_names(self, schema: dict[str, Any], depth: int) -> set[str]:
        properties = schema.get("properties")
        pairs = properties.items() if isinstance(properties, dict) else ()
        names = {name for name, each in pairs if is_on(self._followed(each), self._hidden)}
        for each in listed(schema, "allOf") if depth < 4 else ():
            names |= self._hidden_names(self._followed(each), depth + 1)
        return names

    def _followed(self, schema: object) -> dict[str, Any]:
        if not isinstance(schema, dict) or "$ref" not in schema:
            return schema if isinstance(schema, dict) else {}
        try:
            return self._document.followed(schema, "a schema")
        except DocumentError:
            return schema  # It is warned of when it is converted.


def _names_in(converted: Any) -> list[str]:
    """What a schema refers to, the nearest first."""
    names, pending = [], [converted]
    for schema in pending:
        for key, value in schema.items() if isinstance(schema, dict) else ():
            if key == "$ref":
                names.append(value.removeprefix(_DEFS))
            elif key in ONE_SCHEMA:
                pending.append(value)
            elif key in SCHEMA_LISTS or key in SCHEMA_MAPS:
                pending += value.values() if isinstance(value, dict) else value
    return list(dict.fromkeys(names))


def _or_null(schema: dict[str, Any]) -> dict[str, Any]:
    notes: dict[str, Any] = {key: schema.pop(key) for key in ("description", "default") if key in schema}
    return {"anyOf": [schema, {"type": "null"}], **notes}


def described(schema: dict[str, Any], entry: dict[str, Any]) -> dict[str, Any]:
    """With the notes of the parameter or body that it belongs to."""
    notes = {"description": str(entry["description"])} if entry.get("description") else {}
    return schema | notes | ({"example": entry["example"]} if entry.get("example") else {})
