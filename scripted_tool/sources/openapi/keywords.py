"""One schema's own keywords, mended: from Swagger's dialect, 3.0's and their common mistakes to JSON Schema 2020-12."""

from __future__ import annotations

from typing import Any

from scripted_tool.sources.keywords import loosen, mend

_MAIN_KEYWORDS = ("enum", "items", "properties", "required", "type")


def mended(source: dict[str, Any]) -> dict[str, Any]:
    schema = {
        key.lower() if key.lower() in _MAIN_KEYWORDS else key: value
        for key, value in source.items()
        if value is not None or key in ("const", "default")
    }
    if schema.get("type") == "file":
        schema |= {"type": "string", "format": "binary"}
    if isinstance(items := schema.get("items"), list):
        schema["items"] = items[0] if len(items) == 1 else {"anyOf": items}
    mend(schema)
    loosen(schema)
    return schema
