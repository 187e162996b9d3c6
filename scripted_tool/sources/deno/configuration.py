"""A tool's configuration: checked once, and kept out of every message."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from scripted_tool.params.dialects import Judge
from scripted_tool.params.schema import Shape
from scripted_tool.sources.deno.metadata import object_schema
from scripted_tool.sources.documents import DocumentError, expect
from scripted_tool.sources.redaction import redact, secret
from scripted_tool.support.spelling import nearest
from shell import Budget, Limits

_HIDDEN = "[hidden]"
#: Hiding every "1" or "en" would garble messages, and give the value away by doing so.
_SHORTEST = 4


class Configuration:
    def __init__(self, declared: object, given: Mapping[str, Any]) -> None:
        schema = object_schema(_from_list(declared) if isinstance(declared, list) else declared, "configurations")
        try:
            values = json.loads(json.dumps(dict(given), allow_nan=False))
        except (TypeError, ValueError):
            raise DocumentError("its configuration must be a mapping of JSON values") from None
        if declared:
            _refuse_unknown_keys(Shape(schema), values)
        self.values: dict[str, Any] = _defaults(schema) | values
        _validate(schema, self.values)
        self._secrets = [secret(text, name) for text, name in set(_texts(values, "")) if len(text.strip()) >= _SHORTEST]
        self._longest = max((each.longest for each in self._secrets), default=0)

    def hidden(self, text: str, *, cut: bool = False) -> str:
        """`text` without the values that the host gave. Text that was `cut` may end in the start of one."""
        text = redact(text, self._secrets, _HIDDEN)
        return text[: max(0, len(text) - self._longest)] + "…" if cut else text


def _from_list(entries: list[Any]) -> dict[str, Any]:
    """`[{"key_name": "token", "required": true}]`, each perhaps inside `{"BasicConfig": …}`."""
    properties, required = {}, []
    for wrapped in entries:
        entry = expect(wrapped, dict, 'each of `configurations`, such as {"key_name": "token"},')
        entry = expect(entry.get("BasicConfig", entry), dict, "`BasicConfig`")
        name = expect(entry.get("key_name", entry.get("name")), str, "the `key_name` of each of `configurations`")
        rules = {"type": entry.get("type"), "default": entry.get("key_value", entry.get("default"))}
        properties[name] = {keyword: value for keyword, value in rules.items() if value is not None}
        if entry.get("required"):
            required.append(name)
    return {"type": "object", "properties": properties, "required": required}


def _defaults(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Authors write `"10"` for 10 and the reverse, and `""` for none. A default that fits in no form is left out."""
    defaults = {}
    for name, rule in schema.get("properties", {}).items():
        if not isinstance(rule, dict) or (default := rule.get("default")) is None:
            continue
        forms = [default, json.dumps(default)]
        with suppress(TypeError, ValueError):
            forms.insert(1, json.loads(default))
        own = {key: value for key, value in schema.items() if key in ("$schema", "$defs", "definitions")} | rule
        if fitting := [form for form in forms if _first_error(own, form) is None]:
            defaults[name] = fitting[0]
    return defaults


def _refuse_unknown_keys(shape: Shape, values: Mapping[str, Any]) -> None:
    for key in values:
        if key not in shape.properties and shape.extra is None:
            guess = nearest(key, shape.properties)
            raise DocumentError(f"its configuration has no key {key!r}" + (f"; is it {guess!r}?" if guess else ""))


def _first_error(schema: Mapping[str, Any], value: Any) -> Any:
    return Judge(schema, schema).first_error(value, Budget(Limits()))


def _validate(schema: Mapping[str, Any], values: dict[str, Any]) -> None:
    """The validator's own messages quote the value."""
    if (error := _first_error(schema, values)) is not None:
        place = "".join(f" {step!r}" for step in error.absolute_path)
        if error.validator == "required":
            raise DocumentError(f"its configuration{place} is incomplete: {error.message}")
        rule = f": {json.dumps(error.validator_value)}" if error.validator not in ("const", "enum") else ""
        raise DocumentError(f"its configuration{place} breaks the rule `{error.validator}{rule}`")


def _texts(value: Any, name: str) -> Iterator[tuple[str, str]]:
    """Each value and each line of one, with the name of its setting."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _texts(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item, name)
    elif value is not None and not isinstance(value, bool):
        yield from ((part, name) for part in (str(value), *map(str.strip, str(value).splitlines())))
