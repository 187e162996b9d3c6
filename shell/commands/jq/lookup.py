"""Answers the plainest filters, such as `.user.name`, `.items[].id` and `length`, without a trip to a worker.

They are half of what models write, and the trip costs several times the work. Whatever is not plain, in the filter,
the options or the data, is left to libjq, and so is every error.
"""

import json
import re
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, NoReturn, TypeAlias

from shell.commands.jq.worker import protocol as wire
from shell.commands.jq.worker.protocol import Reply, Style

#: From one value to those that it gives. It raises `TypeError` where jq would fail, or do something unusual.
Step: TypeAlias = Callable[[Any], Iterable[Any]]

_LONGEST_FILTER = 200
_LONGEST_INPUT = 16 * 1024
#: For values, and for arrays and objects in all, since jq prints no deeper.
_MOST_VALUES = 250
_NAME = "[A-Za-z_][A-Za-z0-9_]*"
_INDEX = r"\[(?:0|-?[1-9][0-9]{0,5})?\]"
_TERM = re.compile(rf"\.|length|\{{ *{_NAME}(?: *, *{_NAME})* *\}}|\.(?:{_NAME}|{_INDEX})(?:\.{_NAME}|{_INDEX})*")
_PART = re.compile(rf"{_NAME}|{_INDEX}")
#: What Python would read otherwise than jq does: minus zero, and halves of surrogate pairs.
_MINUS_ZERO, _SURROGATE = re.compile(r"-0(?![0-9.])"), re.compile(r"\\u[dD]")


class Lookup:
    __slots__ = ("_is_compact", "_is_raw", "_steps")

    def __init__(self, steps: list[Step], style: Style) -> None:
        self._steps = steps
        self._is_raw = style.raw_output
        self._is_compact = not style.print_flags

    def reply(self, data: bytes, *, is_final: bool) -> Reply | None:
        """What a worker would reply for this input, or None if only a worker can tell."""
        if len(data) > _LONGEST_INPUT or not (is_final or data.endswith(b"\n")):
            return None
        try:
            values = _read(data.decode())
            for step in self._steps:
                values = [found for value in values for found in step(value)]
            if not 0 < len(values) <= _MOST_VALUES:
                return None
            output = ("\n".join(map(self._printed, values)) + "\n").encode()
        except (ValueError, TypeError, RecursionError):
            return None
        status = wire.FALSY if values[-1] is None or values[-1] is False else 0
        state, consumed = (wire.FINISHED, None) if is_final else (wire.NEEDS_INPUT, (0, len(data)))
        return Reply(state, [(wire.OUTPUT, output)], 0, consumed, status, status)

    def _printed(self, value: Any) -> str:
        kind = type(value)
        if kind is int or (kind is str and self._is_raw):
            return str(value)
        if not self._is_compact and (kind is dict or kind is list):
            raise TypeError  # libjq indents faster than Python does.
        return _encode(value).replace("\x7f", "\\u007f")


def lookup_for(program: str, style: Style) -> Lookup | None:
    """None unless the filter and the options are plain."""
    is_plain = style.terminator == b"\n" and not style.print_flags & (wire.ASCII | wire.COLOR | wire.SORTED)
    if not is_plain or style.null_input or style.raw_input or style.slurp or style.parse_flags or style.unbuffered:
        return None
    terms = [term.strip(" \n") for term in program.split("|")]
    if len(program) > _LONGEST_FILTER or not all(map(_TERM.fullmatch, terms)):
        return None
    return Lookup([step for term in terms for step in _steps(term)], style)


def _steps(term: str) -> list[Step]:
    parts = _PART.findall(term)
    if term == "length":
        return [_length]
    if term[0] == "{":
        return [partial(_fields, parts)]
    return [
        _items if part == "[]" else partial(_item, int(part[1:-1])) if part[0] == "[" else partial(_field, part)
        for part in parts
    ]


def _field(name: str, value: Any) -> list[Any]:
    return [None if value is None else dict.get(value, name)]


def _fields(names: list[str], value: Any) -> list[Any]:
    return [{name: _field(name, value)[0] for name in names}]


def _item(index: int, value: Any) -> list[Any]:
    if type(value) is not list or not -len(value) <= index < len(value):
        raise TypeError
    return [value[index]]


def _items(value: Any) -> Iterable[Any]:
    return value if type(value) is list else dict.values(value)


def _length(value: Any) -> list[int]:
    return [len(value)]


def _read(text: str) -> list[Any]:
    """Values that each end a line."""
    if text.count("{") + text.count("[") > _MOST_VALUES or _MINUS_ZERO.search(text) or _SURROGATE.search(text):
        raise ValueError
    values: list[Any] = []
    start = 0
    while start < len(text):
        value, end = _decode(text, start)
        if text[end : end + 1] not in ("\n", "") or len(values) == _MOST_VALUES:
            raise ValueError
        values.append(value)
        start = end + 1
    return values


def _decimal(text: str) -> object:
    """jq prints a number as it was written. One that Python would print otherwise becomes something unprintable."""
    number = float(text)
    return number if "e" not in text and repr(number) == text else NotImplemented


def _not_json(constant: str) -> NoReturn:
    raise ValueError


_decode = json.JSONDecoder(parse_float=_decimal, parse_constant=_not_json).raw_decode
_encode = json.JSONEncoder(ensure_ascii=False, check_circular=False, separators=(",", ":")).encode
