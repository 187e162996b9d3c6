"""Whether a schema is valid. Most need only a glance, and then the slow import of `jsonschema` is saved."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from scripted_tool.params.schema import Schema, resolve

_HOLDS_SCHEMA = {"items", "additionalItems", "additionalProperties", "unevaluatedItems", "unevaluatedProperties"}
_HOLDS_SCHEMA |= {"contains", "propertyNames", "not", "if", "then", "else"}
_HOLDS_LIST = frozenset(["allOf", "anyOf", "oneOf", "prefixItems", "items"])
_HOLDS_MAPPING = frozenset(["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"])
_ANY_VALUE = frozenset(["default", "const", "examples"])
_PROSE = frozenset(["description", "title"])
_DEFS = "#/$defs/"
_OLDEST_DRAFT = "draft-03"
_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
#: The commonest keywords, each with a test for values that the default dialect is sure to take, once `_split`.
_COMMON: dict[str, Callable[[Any], bool]] = {
    "type": lambda value: value in _TYPES,
    "required": lambda value: value in ([], ["name"]),
    "enum": lambda value: type(value) is list,
    "format": lambda value: type(value) is str,
    "anyOf": lambda value: type(value) is list and value != [],
    "properties": lambda value: value == {},
    **dict.fromkeys(["items", "additionalProperties"], lambda value: value == {} or type(value) is bool),
    **dict.fromkeys(["minimum", "maximum"], lambda value: type(value) in (int, float)),
    **dict.fromkeys(["minLength", "maxLength", "minItems", "maxItems"], lambda size: type(size) is int and size >= 0),
}


class Definitions(dict[str, Any]):
    """`$defs` that have been checked, and refer only to each other. Many tools can share them without a copy."""


def check_schema(schema: Schema) -> None:
    """Raise `ValueError` if a schema is invalid, or has a `$ref` that leads nowhere or outside.

    Each keyword is checked apart against the metaschema. Most recur, so this is far quicker than a check of the whole.
    """
    draft = schema.get("$schema", "") if isinstance(schema, Mapping) else ""
    if not isinstance(draft, str) or _OLDEST_DRAFT in draft:
        raise ValueError(f"at #/$schema: {draft!r} is not supported; use draft 4 or later")
    shared = schema.get("$defs") if isinstance(schema, Mapping) else None
    references: set[str] = set()
    pending: list[tuple[str, Any]] = [("#", schema)]
    for path, node in pending:
        if isinstance(node, bool):
            continue
        if not isinstance(node, dict):
            raise ValueError(f"at {path}: {node!r} is not a schema")
        for keyword, value in node.items():
            if keyword in _ANY_VALUE or (keyword in _PROSE and isinstance(value, str)) or type(value) is Definitions:
                continue
            own, children = _split(keyword, value)
            if problem := keyword_problem(keyword, own, draft):
                raise ValueError(f"at {path}/{keyword}: {problem}")
            for step, child in children:
                pending.append((f"{path}/{keyword}{step}", child))
        if (reference := node.get("$ref")) is not None and reference not in references:
            references.add(reference)
            if type(shared) is Definitions and reference.startswith(_DEFS) and reference[len(_DEFS) :] in shared:
                continue
            if (target := resolve(schema, reference)) is None:
                raise ValueError(f"at {path}/$ref: {reference!r} is not within the schema, and nothing is fetched")
            pending.append((reference, target))


def keyword_problem(keyword: str, value: Any, draft: str = "") -> str | None:
    """What is wrong with the value of a keyword that holds no schema."""
    if not draft and keyword in _COMMON and _COMMON[keyword](value):
        return None
    return _keyword_problem(draft, keyword, value if type(value) is str else (json.dumps(value),))


def _split(keyword: str, value: Any) -> tuple[Any, list[tuple[str, Any]]]:
    """A keyword's value with its subschemas emptied, and those subschemas."""
    if keyword in _HOLDS_MAPPING and isinstance(value, dict):
        own: Any = {name: {} for name in value} if keyword == "patternProperties" else {}
        return own, [(f"/{name}", child) for name, child in value.items()]
    if keyword in _HOLDS_LIST and isinstance(value, list):
        return [{}] * len(value), [(f"/{index}", child) for index, child in enumerate(value)]
    if keyword in _HOLDS_SCHEMA and isinstance(value, dict):
        return {}, [("", value)]
    if keyword == "required" and isinstance(value, list) and len(value) == len({n for n in value if type(n) is str}):
        return ["name"][: len(value)], []
    return value, []


@lru_cache(4096)
def _keyword_problem(draft: str, keyword: str, written: str | tuple[str]) -> str | None:
    """`written` is the value if that is a string, and otherwise holds its JSON."""
    from scripted_tool.params.dialects import metaschema_problem

    return metaschema_problem(keyword, written if isinstance(written, str) else json.loads(written[0]), draft)
