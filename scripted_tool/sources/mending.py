"""The schema that a tool's author meant. What cannot be understood is left out, for the tool itself to check."""

from __future__ import annotations

from typing import Any

from scripted_tool.params.checking import check_schema
from scripted_tool.params.schema import resolve
from scripted_tool.sources.keywords import ONE_SCHEMA, SCHEMA_LISTS, SCHEMA_MAPS, is_nullable, loosen, mend
from scripted_tool.support.json_data import with_leaves

_NAMES_A_VALUE = ("default", "const")
_DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def mended_schema(schema: object, *, is_loose: bool = False) -> dict[str, Any]:
    """A schema that passes `check_schema`. `is_loose` is for a tool whose server checks each call again."""
    if not isinstance(schema, dict):
        return {}
    root = with_leaves(schema, lambda leaf: float(leaf) if isinstance(leaf, float) else leaf)
    declared = str(root.get("$schema"))
    # Bounds are brought up to date below, so the older drafts are read as draft 7.
    dialect = {"$schema": _DRAFT_7} if "draft-0" in declared else {"$schema": declared} if "2019" in declared else {}
    mender = _Mender(dialect, is_loose)
    mended: dict[str, Any] = mender.schema(root)
    mended |= dialect
    for holder in mender.referrers:
        if (target := resolve(mended, holder["$ref"])) is None or target is holder:
            del holder["$ref"]
    return mended


class _Mender:
    def __init__(self, dialect: dict[str, str], is_loose: bool) -> None:
        self._is_loose = is_loose
        self._dialect = dialect
        self.referrers: list[dict[str, Any]] = []

    def schema(self, given: Any) -> Any:
        if isinstance(given, bool):
            return given
        if not isinstance(given, dict):
            return self.schema({"type": given}) if isinstance(given, str) else {}
        schema = {key: value for key, value in given.items() if value is not None or key in _NAMES_A_VALUE}
        schema.pop("$schema", None)
        mend(schema)
        if self._is_loose:
            loosen(schema)
        if isinstance(schema.get("items"), list) and not self._dialect:
            schema["prefixItems"] = schema.pop("items")
        schema.pop("nullable", None)
        mended: dict[str, Any] = {}
        for key, value in schema.items():
            if key in SCHEMA_MAPS and isinstance(value, dict) and self._is_valid(key, dict.fromkeys(value, True)):
                mended[key] = {name: self.schema(each) for name, each in value.items()}
            elif key in (*SCHEMA_LISTS, "items") and isinstance(value, list) and value:
                mended[key] = list(map(self.schema, value))
            elif key in ONE_SCHEMA and isinstance(value, dict | bool):
                mended[key] = self.schema(value)
            elif key in (*SCHEMA_MAPS, *SCHEMA_LISTS, *ONE_SCHEMA):
                continue
            elif self._is_valid(key, value):
                mended[key] = value
        if "$ref" in mended:
            self.referrers.append(mended)
        return _or_null(mended) if is_nullable(given) else mended

    def _is_valid(self, key: str, value: Any) -> bool:
        if key in ("properties", "type"):
            return True
        if key in ("$ref", "description", "title"):
            return isinstance(value, str)
        try:
            check_schema({**self._dialect, key: value})
        except ValueError:
            return False
        return True


def _or_null(schema: dict[str, Any]) -> dict[str, Any]:
    """OpenAPI 3.0's `nullable`."""
    if schema.keys() & {"$ref", "allOf", "anyOf", "oneOf", "const"}:
        return {"anyOf": [schema, {"type": "null"}]}
    if kinds := schema.get("type"):
        schema["type"] = list(dict.fromkeys([*([kinds] if isinstance(kinds, str) else kinds), "null"]))
    if "enum" in schema and None not in schema["enum"]:
        schema["enum"] = [*schema["enum"], None]
    return schema
