"""A value as text, as SQL and as JSON."""

from json.encoder import encode_basestring as json_string
from typing import TypeAlias

from .world import decoded

Value: TypeAlias = int | float | str | bytes | None
_INFINITIES = {float("inf"): "9.0e+999", float("-inf"): "-9.0e+999"}


def as_text(value: Value, null: str = "") -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, float):
        return f"{value}".title() if value in _INFINITIES else _with_point(f"{value + 0.0:.15g}")
    return null if value is None else decoded(value) if isinstance(value, bytes) else str(value)


def as_sql(value: Value) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return "NULL" if value is None else f"X'{value.hex()}'" if isinstance(value, bytes) else _exact(value)


def as_json(value: Value) -> str:
    return "null" if value is None else json_string(as_text(value)) if isinstance(value, str | bytes) else _exact(value)


def _exact(number: float) -> str:
    return str(number) if isinstance(number, int) else _INFINITIES.get(number) or _with_point(repr(number))


def _with_point(number: str) -> str:
    digits, e, exponent = number.partition("e")
    return number if "." in digits else f"{digits}.0{e}{exponent}"
