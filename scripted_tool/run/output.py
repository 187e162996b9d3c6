"""From what a callback returns to the text that its command writes."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator, MappingView
from functools import cache
from typing import Any

from scripted_tool.support.json_data import compact_json, plain_json, with_leaves
from scripted_tool.support.numbers import Digits, ExactFloat
from scripted_tool.support.text import as_shell_text

#: pydantic is the faster writer, so a process that goes on working soon imports it.
_values_before_import = 1000
#: It refuses to nest much deeper than this.
_MOST_VALUES = 200


def as_output(value: Any) -> str:
    """Raises if the value has no JSON form."""
    if isinstance(value, str):
        return as_shell_text(value if value[-1:] == "\n" else value + "\n")
    if value is None:
        return ""
    if isinstance(value, bytes):
        return value.decode("utf-8", "surrogateescape")
    if _values_before_import > 0 and _is_written_alike(value):
        return plain_json(value) + "\n"
    digits = Digits()
    try:
        text = _json_writer()(value, inf_nan_mode="null", fallback=_as_container, context=digits).decode()
        return digits.unmarked(text) + "\n"
    except ValueError as error:
        if "surrogates not allowed" not in str(error):
            raise
        return _with_raw_bytes(value, digits) + "\n"


def _is_written_alike(value: Any) -> bool:
    """Whether `json` can stand in for pydantic, whose import would be a fifth of a new process's time."""
    global _values_before_import
    pending = [value]
    for each in pending:
        kind = type(each)
        _values_before_import -= 1 + (len(each) if kind is dict or kind is list else 0)
        if _values_before_import < 0 or len(pending) > _MOST_VALUES:
            return False
        if kind is dict and all(type(key) is str for key in each):
            pending += (*each, *each.values())
        elif kind is list:
            pending += each
        elif not _is_plain_leaf(each):
            return False
    return True


def _is_plain_leaf(leaf: Any) -> bool:
    if type(leaf) is str:
        return leaf.isascii() or leaf.isprintable()  # So it has no surrogate.
    # The two write exponents differently.
    return leaf is None or (type(leaf) in (bool, int, float) and (not leaf or 1e-4 <= abs(leaf) < 1e15))


@cache
def _json_writer() -> Callable[..., bytes]:
    from pydantic_core import to_json

    return to_json


def _with_raw_bytes(value: Any, digits: Digits) -> str:
    """pydantic cannot write a string that holds bytes which are not UTF-8, as an echoed argument may."""
    from pydantic_core import to_jsonable_python

    def plain(part: Any) -> Any:
        if isinstance(part, Iterator):
            raise TypeError("the first try may have used up an iterator")
        return to_jsonable_python(part, fallback=_as_container, context=digits)

    marked = with_leaves(value, lambda leaf: digits.marked(leaf) if isinstance(leaf, ExactFloat) else leaf)
    without_nan = json.loads(json.dumps(marked, default=plain), parse_constant=lambda _: None)
    return as_shell_text(digits.unmarked(compact_json(without_nan)))


def _as_container(value: Any) -> list[Any] | dict[Any, Any]:
    """For the likes of `users.values()` and `sqlite3.Row`. Any other object's `repr` would be a wrong answer."""
    if isinstance(value, MappingView | range):
        return list(value)  # type: ignore[arg-type]
    if not hasattr(value, "keys"):
        raise TypeError(f"{type(value).__name__} is not JSON")
    return dict(value)
