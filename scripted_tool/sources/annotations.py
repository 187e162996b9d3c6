"""JSON Schemas for Python types. Most types recur from tool to tool, so pydantic is asked about each only once."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache, lru_cache
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode


@dataclass(frozen=True)
class _Type:
    """A key for any annotation. Some cannot be hashed, and `int | str` equals `str | int`."""

    text: str
    annotation: Any = field(hash=False)


class _Untitled(GenerateJsonSchema):
    """A title only repeats the name."""

    def build_schema_type_to_method(self) -> dict[Any, Any]:
        """The usual table takes as long to build as a small schema does."""
        return {kind: getattr(self, name) for kind, name in _method_names().items()}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def emit_warning(self, kind: Any, detail: str) -> None:
        """A default that is not JSON is left out of the schema, and still applies."""


@cache
def _method_names() -> dict[Any, str]:
    return {kind: method.__name__ for kind, method in GenerateJsonSchema().build_schema_type_to_method().items()}


def result_schema(annotation: Any) -> dict[str, Any]:
    return _schema(annotation, "serialization")


def parameter_schemas(annotations: Sequence[Any]) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    """A schema for each annotation, and the `$defs` that they share."""
    groups = [_schema(tuple[annotation], "validation") for annotation in annotations]  # type: ignore[valid-type]
    named = [item for group in groups for item in group.get("$defs", {}).items()]
    definitions = dict(named)
    if any(definitions[name] != schema for name, schema in named):
        # Two classes have one name, which pydantic settles when it sees them together.
        groups = [_schema(tuple[*annotations], "validation")]  # type: ignore[valid-type]
        definitions = groups[0]["$defs"]
    return [schema for group in groups for schema in group["prefixItems"]], definitions


def _schema(annotation: Any, mode: JsonSchemaMode) -> dict[str, Any]:
    schema: dict[str, Any] = json.loads(_generated(_Type(repr(annotation), annotation), mode))
    return schema


@lru_cache(1024)
def _generated(key: _Type, mode: JsonSchemaMode) -> str:
    return json.dumps(TypeAdapter(key.annotation).json_schema(mode=mode, schema_generator=_Untitled))
