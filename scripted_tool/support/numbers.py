"""Numbers that keep the digits that they were written with."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any

from shell import random_id

if TYPE_CHECKING:
    from decimal import Decimal

    from pydantic_core import SchemaSerializer


class ExactFloat(float):
    """A number that a `float` would write otherwise, such as `19.90` or `0.1234567890123456789`.

    In arithmetic it is the nearest float. `str` gives it as written, so `Decimal(str(number))` is exact, as is `int`.
    """

    __slots__ = ("_text",)
    _text: str

    def __new__(cls, text: str) -> ExactFloat:
        number = super().__new__(cls, text)
        number._text = str(text)
        return number

    def __repr__(self) -> str:
        return self._text

    def __reduce__(self) -> tuple[type[ExactFloat], tuple[str]]:
        return ExactFloat, (self._text,)

    def __int__(self) -> int:
        return int(exact(self))

    def is_integer(self) -> bool:
        return exact(self) == int(self)

    @property
    def __pydantic_serializer__(self) -> SchemaSerializer:
        return _serializer()


class Digits:
    """No JSON writer can be handed the text of a number, so it gets a marked string, whose quotes are then removed.

    pydantic marks each `ExactFloat` itself when this is its `context`.
    """

    _mark = ""

    def marked(self, number: ExactFloat) -> str:
        self._mark = self._mark or random_id()
        return f"{self._mark}{number!r}{self._mark}"

    def unmarked(self, text: str) -> str:
        return text.replace(f'"{self._mark}', "").replace(f'{self._mark}"', "") if self._mark else text


def read_float(text: str) -> float:
    """A JSON number with a fraction or an exponent. A plain `float` is only ever one whose `repr` is that text."""
    number = float(text)
    return number if "e" not in text and repr(number) == text else ExactFloat(text)


def exact(number: float) -> Decimal:
    """The value that was written, where 0.1 is a tenth."""
    from decimal import Decimal

    return Decimal(repr(number) if isinstance(number, float) else number)


def is_rounded(number: float) -> bool:
    """Whether it would be another number after passing through a plain `float`."""
    return exact(number) != exact(float(number))


def plain_number(number: ExactFloat) -> float | int | None:
    """The same value as a plain `float` or an `int`, or None if neither holds it."""
    if not is_rounded(number):
        return float(number)
    return int(number) if number.is_integer() else None


@cache
def _serializer() -> SchemaSerializer:
    from pydantic_core import SchemaSerializer, core_schema

    def serialize(number: ExactFloat, info: Any) -> float | str:
        return info.context.marked(number) if isinstance(info.context, Digits) else float(number)

    rule = core_schema.plain_serializer_function_ser_schema(serialize, info_arg=True)
    return SchemaSerializer(core_schema.any_schema(serialization=rule))
