"""One schema's own keywords, mended: from Swagger's dialect, 3.0's and their common mistakes to JSON Schema 2020-12."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any

from scripted_tool.params.values import read_scalar
from scripted_tool.sources.keywords import mend
from scripted_tool.sources.openapi.document import is_on, listed

_MAIN_KEYWORDS = ("enum", "items", "properties", "required", "type")


def mended(source: dict[str, Any]) -> dict[str, Any]:
    schema = {
        key.lower() if key.lower() in _MAIN_KEYWORDS else key: value
        for key, value in source.items()
        if value is not None or key in ("const", "default")
    }
    if schema.get("type") == "file":
        schema |= {"type": "string", "format": "binary"}
    mend(schema)
    if isinstance(items := schema.get("items"), list):
        schema["items"] = items[0] if len(items) == 1 else {"anyOf": items}
    if "enum" in schema or "default" in schema:
        _mend_values(schema)
    if isinstance(pattern := schema.get("pattern"), str) and pattern.startswith("/^") and pattern.endswith("/"):
        schema["pattern"] = pattern[1:-1]
    # A key that no schema names is refused anyway, and this would also refuse those that `allOf` adds.
    if schema.get("additionalProperties") is False and schema.get("properties") and "patternProperties" not in schema:
        del schema["additionalProperties"]
    # Real alternatives overlap all the time. Which of them is meant is the server's to say.
    branches = listed(schema, "oneOf")
    if "anyOf" not in schema and any(isinstance(each, dict) and each.keys() - {"required"} for each in branches):
        schema["anyOf"] = schema.pop("oneOf")
    return schema


def _mend_values(schema: dict[str, Any]) -> None:
    kind, values = schema.get("type"), listed(schema, "enum")
    schema.pop("enum", None)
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


def is_nullable(schema: dict[str, Any]) -> bool:
    return is_on(schema, "nullable") or is_on(schema, "x-nullable")
