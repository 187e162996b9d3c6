"""A tool's configuration: checked once, and kept out of every message."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from scripted_tool.params.dialects import BUDGET, validator_for
from scripted_tool.params.schema import Shape
from scripted_tool.sources.deno.metadata import object_schema
from scripted_tool.sources.documents import DocumentError, expect
from scripted_tool.support.spelling import nearest
from shell import Budget, Limits

_HIDDEN = "[hidden]"
#: Hiding every "1" or "en" would garble messages, and give the value away by doing so.
_SHORTEST_SECRET = 4
_ESCAPABLE = re.compile("[^A-Za-z0-9]")
_LONGEST_ESCAPE = "%F0%9F%98%80"
#: In a query, and by the URL parser.
_ALSO_SPELT = {" ": ["+"], "\t": [""], "\n": [""], "\r": [""]}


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
        secrets = _secrets(values)
        self._longest = max((len(_ESCAPABLE.sub(_LONGEST_ESCAPE, secret)) for secret in secrets), default=0)
        self._secrets = re.compile("|".join(map(_pattern, secrets)) or "(?!)")

    def hidden(self, text: str, *, cut: bool = False) -> str:
        """`text` without the values that the host gave. Text that was `cut` may end in the start of one."""
        text = self._secrets.sub(_HIDDEN, text)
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
    properties = schema.get("properties", {}).items()
    return {
        name: rule["default"] for name, rule in properties if isinstance(rule, dict) and rule.get("default") is not None
    }


def _refuse_unknown_keys(shape: Shape, values: Mapping[str, Any]) -> None:
    for key in values:
        if key not in shape.properties and shape.extra is None:
            guess = nearest(key, shape.properties)
            raise DocumentError(f"its configuration has no key {key!r}" + (f"; is it {guess!r}?" if guess else ""))


def _validate(schema: Mapping[str, Any], values: dict[str, Any]) -> None:
    """The validator's own messages quote the value."""
    token = BUDGET.set(Budget(Limits()))
    try:
        error = next(iter(validator_for(schema).iter_errors(values)), None)
    finally:
        BUDGET.reset(token)
    if error is not None:
        place = "".join(f" {step!r}" for step in error.absolute_path)
        if error.validator == "required":
            raise DocumentError(f"its configuration{place} is incomplete: {error.message}")
        rule = f": {json.dumps(error.validator_value)}" if error.validator not in ("const", "enum") else ""
        raise DocumentError(f"its configuration{place} breaks the rule `{error.validator}{rule}`")


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)


def _secrets(values: Mapping[str, Any]) -> list[str]:
    """Each value and each line of one, the longest first."""
    texts = {part for text in _texts(values) for part in (text, *map(str.strip, text.splitlines()))}
    return sorted((text for text in texts if len(text.strip()) >= _SHORTEST_SECRET), key=len, reverse=True)


def _pattern(secret: str) -> str:
    """Strings and URLs each escape their own choice of characters, so any character may be escaped or not."""
    return f"{re.escape(secret)}|{_ESCAPABLE.sub(lambda found: _spellings(found[0]), secret)}"


def _spellings(character: str) -> str:
    in_url = "".join(f"%{byte:02X}" for byte in character.encode("utf-8", "replace"))
    in_strings = json.dumps(character)[1:-1], repr(character)[1:-1], f"\\{character}"
    forms = {character, in_url, in_url.lower(), *in_strings, *_ALSO_SPELT.get(character, ())}
    choice = "|".join(map(re.escape, sorted(forms, key=len, reverse=True)))
    # Backtracking would take too long in a row of backslashes, but "%25" may be one character or three.
    return f"(?:{choice})" if character == "%" else f"(?>{choice})"
