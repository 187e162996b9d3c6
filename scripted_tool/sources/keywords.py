"""The keywords of imported schemas: which hold further schemas, and the mistakes that every source has."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from scripted_tool.params.values import read_scalar

ONE_SCHEMA = {"items", "additionalItems", "additionalProperties", "unevaluatedItems", "unevaluatedProperties"}
ONE_SCHEMA |= {"contains", "propertyNames", "not", "if", "then", "else"}
SCHEMA_LISTS = ("allOf", "anyOf", "oneOf", "prefixItems")
SCHEMA_MAPS = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_TYPES = {name: name for name in ("string", "integer", "number", "boolean", "array", "object", "null")}
_TYPES |= {"str": "string", "text": "string", "int": "integer", "long": "integer", "float": "number"}
_TYPES |= {"double": "number", "bool": "boolean", "list": "array", "dict": "object", "none": "null"}


def mend(schema: dict[str, Any]) -> None:
    """Its own keywords, in place."""
    _mend_type(schema)
    _mend_required(schema)
    _mend_bounds(schema)
    if "enum" in schema or "default" in schema:
        _mend_values(schema)
    if isinstance(pattern := schema.get("pattern"), str) and pattern.startswith("/^") and pattern.endswith("/"):
        schema["pattern"] = pattern[1:-1]


def loosen(schema: dict[str, Any]) -> None:
    """In place, for a server that checks what it is sent."""
    # A key that no schema names is refused anyway, and this would also refuse those that `allOf` adds.
    if schema.get("additionalProperties") is False and schema.get("properties") and "patternProperties" not in schema:
        del schema["additionalProperties"]
    # Real alternatives overlap all the time. Which of them is meant is the server's to say.
    branches = _listed(schema.get("oneOf"))
    if "anyOf" not in schema and any(isinstance(each, dict) and each.keys() - {"required"} for each in branches):
        schema["anyOf"] = schema.pop("oneOf")


def is_on(owner: Mapping[str, Any], key: str, default: bool = False) -> bool:
    """A switch, also where it is written `"true"` or `yes`."""
    value = owner.get(key)
    return default if value is None else str(value).lower() in ("true", "yes", "on", "1")


def is_nullable(schema: dict[str, Any]) -> bool:
    return is_on(schema, "nullable") or is_on(schema, "x-nullable")


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _mend_type(schema: dict[str, Any]) -> None:
    given = schema.get("type")
    kinds = [_TYPES.get(str(kind).lower()) for kind in (given if isinstance(given, list) else [given])]
    if given is None or not kinds or None in kinds:
        schema.pop("type", None)
    else:
        schema["type"] = list(dict.fromkeys(kinds)) if isinstance(given, list) else kinds[0]


def _mend_required(schema: dict[str, Any]) -> None:
    """In draft 3, each property says whether it is required."""
    given, properties = schema.pop("required", None), schema.get("properties")
    names = [name for name in (given if isinstance(given, list) else [given]) if isinstance(name, str)]
    for name, each in properties.items() if isinstance(properties, dict) else ():
        if isinstance(each, dict) and each.get("required") is True:
            names.append(name)
    if names:
        schema["required"] = list(dict.fromkeys(names))


def _mend_bounds(schema: dict[str, Any]) -> None:
    """In draft 4, `exclusiveMinimum` is a switch on `minimum`."""
    for bound, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(schema.get(exclusive), bool) and schema.pop(exclusive) and bound in schema:
            schema[exclusive] = schema.pop(bound)


def _mend_values(schema: dict[str, Any]) -> None:
    kind, values = schema.get("type"), _listed(schema.pop("enum", None))
    if kind == "array" and values and not any(isinstance(each, list) for each in values):
        if isinstance(items := schema.get("items", {}), dict):
            schema["items"] = {"enum": values} | items
    elif values:
        schema["enum"] = [_as_type(each, kind) for each in values]
    if "default" in schema:
        schema["default"] = _as_type(schema["default"], kind)


def _as_type(value: Any, kind: Any) -> Any:
    if kind == "string" and isinstance(value, int | float):
        return json.dumps(value)
    if kind in ("integer", "number", "boolean") and isinstance(value, str):
        with suppress(ValueError):
            return read_scalar(value, kind)
    return value
