"""From the words of a script to JSON values."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from typing import Any, NoReturn, Protocol

from scripted_tool.params.schema import Shape, kind_of
from scripted_tool.support.numbers import is_rounded, read_float
from scripted_tool.support.text import HALF_CHARACTER, clipped, shown
from shell import STRING_COST, Budget

MAX_JSON_DEPTH = 64
_LONGEST_NUMBER = 1000
_BOOLEANS = {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False}
_NUMBER = re.compile(r"\s*(?:\+|(-))?(?=\.?[0-9])([0-9]*)(\.[0-9]*)?([eE][+-]?[0-9]{1,4})?\s*")
_HUGE_EXPONENT = re.compile(r"[eE][+-]?0*+[0-9]{5}")
_READING_ORDER = ("null", "integer", "number", "boolean", "object", "array")
_OPENERS = {"object": "{", "array": "["}
_LIST_OF_STRINGS = re.compile(r"""\s*\[\s*["'{]""")
_THOUSANDS = re.compile(r"[0-9],0[0-9]{2}(?![0-9])")
_KIND_NAMES = {
    "null": "null",
    "boolean": "true or false",
    "integer": "an integer",
    "number": "a number",
    "string": "a string",
    "array": "a JSON array",
    "object": "a JSON object",
}


class Reader(Protocol):
    """Decides between the readings of an ambiguous word, and reads the files of binary flags."""

    @property
    def budget(self) -> Budget: ...

    def accepts(self, shape: Shape, value: Any) -> bool: ...

    def upload(self, word: str) -> Any: ...


def expected(shape: Shape) -> str:
    """What a shape allows, as in "is not …"."""
    if shape.enum is not None:
        return f"one of {clipped(', '.join(map(shown, shape.enum)), 600)}"
    return " or ".join(_KIND_NAMES[kind] for kind in shape.types) or "any value"


def read_json(text: str) -> Any:
    """Strict JSON: no NaN, no key given twice, no deep nesting. Raises `ValueError`."""
    try:
        value = _DECODER.decode(text)
        too_deep = text.count("[") + text.count("{") > MAX_JSON_DEPTH and _depth(value) > MAX_JSON_DEPTH
    except RecursionError:
        too_deep = True
    if too_deep:
        raise ValueError(f"nested more than {MAX_JSON_DEPTH} deep")
    if ("\\ud" in text or "\\uD" in text) and HALF_CHARACTER.search(json.dumps(value, ensure_ascii=False)):
        raise ValueError("a \\u escape is only half of a surrogate pair")
    return value


def read_scalar(text: str, kind: str) -> Any:
    """`text` as a null, boolean, integer or number. Raises `ValueError`."""
    if kind == "integer" and text.isdecimal() and text.isascii() and len(text) <= _LONGEST_NUMBER:
        return int(text)
    if kind == "null" and text == "null":
        return None
    if kind == "boolean" and text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    if kind in ("integer", "number") and len(text) <= _LONGEST_NUMBER and (match := _NUMBER.fullmatch(text)):
        sign, whole, fraction, exponent = match.groups("")
        if not fraction and not exponent:
            return int(text)
        # In JSON, `+.5` is written `0.5`.
        number = _number(f"{sign}{whole.lstrip('0') or 0}{'.0' if fraction == '.' else fraction}{exponent}")
        if kind == "number":
            return number
        if number.is_integer():
            return int(number)
    raise ValueError(text)


def read_value(words: list[str], shape: Shape, reader: Reader) -> Any:
    """The value of a flag. Only an array may have several words. Raises `ValueError` with the reason."""
    if "array" not in shape.types or (len(words) == 1 and shape.is_binary):
        return _read_word(words[0], shape, reader)
    if len(words) == 1 and len(shape.types) > 1:
        for value in _readings(words[0], shape):
            if reader.accepts(shape, value) and not _meant_as_list(words[0]):
                return as_declared(value, shape, reader)
    items: list[Any] = []
    for word in words:
        items += _read_items(word, shape, len(items), reader)
    return items


def as_declared(value: Any, shape: Shape, reader: Reader) -> Any:
    """A value that was given as JSON, with its integers and files as the schema has them. Raises `ValueError`."""
    if type(value) is dict and "object" in shape.types:
        reader.budget.checkpoint()
        for key, item in value.items():
            if (inner := shape.properties.get(key, shape.extra)) is not None:
                value[key] = as_declared(item, inner, reader)
    elif type(value) is list and "array" in shape.types:
        reader.budget.checkpoint()
        value[:] = [as_declared(item, shape.item(index), reader) for index, item in enumerate(value)]
    elif type(value) is str and shape.is_binary:
        # Whether any other string is a path or the content would be a guess.
        if not value.startswith("@"):
            raise ValueError(f'{shown(value)} stands where a file belongs; within JSON, write "@PATH"')
        return reader.upload(value)
    elif isinstance(value, float) and "integer" in shape.types and value.is_integer():
        # To JSON Schema 5.0 is an integer, but a callback that asked for one expects an `int`.
        return value if "number" in shape.types and not is_rounded(value) else int(value)
    return value


def copied(value: Any) -> Any:
    """A JSON value that shares nothing mutable with the original."""
    if type(value) is dict:
        twin = value.copy()
        for key, item in value.items():
            if type(item) is dict or type(item) is list:
                twin[key] = copied(item)
        return twin
    return [copied(item) for item in value] if type(value) is list else value


def _read_word(text: str, shape: Shape, reader: Reader) -> Any:
    if shape.is_binary and (text != "null" or "null" not in shape.types):
        return reader.upload(text)
    kind = shape.sole_type
    if kind is not None and (text != "null" or "null" not in shape.types):
        try:
            value = text if kind == "string" else _read_as(text, kind)
        except ValueError as error:
            raise _unreadable(text, shape, error) from None
        return as_declared(value, shape, reader) if kind in _OPENERS else value
    readings = list(_readings(text, shape))
    if not readings:
        raise _unreadable(text, shape)
    fitting = (value for value in readings if len(readings) == 1 or reader.accepts(shape, value))
    return as_declared(next(fitting, readings[0]), shape, reader)


def _read_as(text: str, kind: str) -> Any:
    if kind not in _OPENERS:
        return read_scalar(text, kind)
    if not text.lstrip().startswith(_OPENERS[kind]):
        raise ValueError(text)
    return read_json(text)


def _readings(text: str, shape: Shape) -> Iterator[Any]:
    """What a word may mean, the likeliest first.

    Where it may be a string, `00123` and `1.10` are nothing else, and JSON that the schema has a place for never is.
    """
    may_be_string = shape.allows("string")
    for kind in _READING_ORDER:
        if shape.allows(kind):
            try:
                value = _read_as(text, kind)
            except ValueError:
                continue
            if kind in _OPENERS:
                yield value
                return
            if not may_be_string or json.dumps(value) == text:
                yield value
    if may_be_string:
        yield text


def _read_items(word: str, array: Shape, index: int, reader: Reader) -> list[Any]:
    """The items in one word of an array: a JSON array, a list with commas, or a single one."""
    item = array.item(index)
    reader.budget.charge(word.count(",") * STRING_COST)
    if word.lstrip().startswith("["):
        try:
            items: list[Any] = read_json(word)
        except ValueError as error:
            if _meant_as_list(word) or not item.allows("string"):
                raise ValueError(f"{shown(word)} is not valid JSON: {error}") from None
        else:
            is_one_item = "array" in item.types and items and not all(reader.accepts(item, each) for each in items)
            items = [items] if is_one_item and reader.accepts(item, items) else items
            return [as_declared(each, array.item(place), reader) for place, each in enumerate(items, index)]
    pieces = [piece.strip() for piece in word.split(",")] if "," in word and _holds_no_comma(item) else [word]
    if len(pieces) > 1 and _THOUSANDS.search(word) and item.enum is None:
        raise ValueError(f"{shown(word)}: a comma separates items, so write numbers without one")
    values = []
    for place, piece in enumerate(pieces, index):
        reader.budget.checkpoint()
        values.append(_read_word(piece, array.item(place), reader))
    return values


def _meant_as_list(word: str) -> bool:
    """`["a", "b"` is broken JSON, where `[draft] notes` is just text."""
    return _LIST_OF_STRINGS.match(word) is not None


def _holds_no_comma(item: Shape) -> bool:
    if item.enum is not None:
        return not any("," in str(value) for value in item.enum)
    return not any(map(item.allows, ("string", "array", "object")))


def _unreadable(text: str, shape: Shape, error: ValueError | None = None) -> ValueError:
    detail = f" ({error})" if error is not None and str(error) != text else ""
    return ValueError(f"{shown(text)} is not {expected(shape)}{detail}")


def _number(text: str) -> float:
    # Exact arithmetic on `1e-999999999` would not end.
    if len(text) > _LONGEST_NUMBER or _HUGE_EXPONENT.search(text) or not math.isfinite(number := read_float(text)):
        raise ValueError(f"{clipped(text, 30)} is out of range")
    return number


def _depth(value: Any) -> int:
    depth, level = 0, [value]
    while level := [each for each in level if kind_of(each) in _OPENERS]:
        depth += 1
        level = [item for each in level for item in (each.values() if isinstance(each, dict) else each)]
    return depth


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise ValueError(f"the key {shown(key)} is given twice")
            seen.add(key)
    return members


def _not_json(constant: str) -> NoReturn:
    raise ValueError(f"{constant} is not a JSON number")


_DECODER = json.JSONDecoder(object_pairs_hook=_object, parse_float=_number, parse_constant=_not_json)
