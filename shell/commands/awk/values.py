"""awk's values, and how they convert, compare and calculate.

A number is a `float`, a string a `str` and an array a `dict`. Subclasses of `str` mark where a string came from.
"""

import math
import re
from typing import Any, TypeAlias

from shell.errors import CommandError


class Input(str):
    """Text from outside the program. It compares as a number if it looks like one: POSIX's "numeric string"."""

    __slots__ = ()


class IntegerKey(str):
    """From `for (k in a)`. gawk compares it with a number as a number, but with another such key as a string."""

    __slots__ = ()


class Unset(str):
    """What was never assigned: both "" and 0."""

    __slots__ = ()

    def __float__(self) -> float:
        return 0.0


Scalar: TypeAlias = float | str
#: Each value is a `Scalar` or another `Array`.
Array: TypeAlias = dict[str, Any]

UNSET = Unset()
#: Strings shorter than this are not worth charging for, until an array holds them.
LARGE = 4096
#: The NaN that an invalid operation gives; gawk prints its sign.
INVALID = -math.nan
_BLANKS = " \t\n\r\f\v"
_NUMBER = re.compile(
    r"\s*+([-+]?(?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d++)?|[-+](?i:inf|nan)(?=\s*+\Z))",
    re.ASCII,
)
_BASED_NUMBER = re.compile(r"0[xX]([0-9a-fA-F]+)|0([0-7]++)(?![0-9.eE])")
_NUMBER_STARTS = frozenset("0123456789+-." + _BLANKS)


class StringField(str):
    """A field or record that the program set to a string. It stays one, even if it looks like a number."""

    __slots__ = ()


class NumberField(str):
    """The text of a number in a field, which keeps the number's precision."""

    number: float

    def __float__(self) -> float:
        return self.number


def number_field(text: str, number: float) -> NumberField:
    field = NumberField(text)
    field.number = number
    return field


def fatal(message: str) -> CommandError:
    return CommandError(f"fatal: {message}", 2)


def not_a_scalar(name: str = "") -> CommandError:
    array = f"array `{name}'" if name else "an array"
    return fatal(f"attempt to use {array} in a scalar context")


def field_value(text: str) -> Scalar:
    if type(text) is str:
        return Input(text)
    return text.number if type(text) is NumberField else str(text)


def to_number(value: Any) -> float:
    if type(value) is float:
        return value
    try:
        number = float(value)
        # Python also reads "nan", "infinity", "1_000" and other scripts' digits.
        if number - number == 0 and value.isascii() and "_" not in value:
            return number
    except ValueError:
        pass
    except TypeError:
        raise not_a_scalar() from None
    prefix = _NUMBER.match(value)
    return float(prefix[1]) if prefix else 0.0


def input_number(text: str) -> float | None:
    """The number that all of `text` spells, if it does."""
    if text.replace(".", "", 1).isdecimal() and text.isascii():
        return float(text)
    if text[:1] in _NUMBER_STARTS and (number := _NUMBER.fullmatch(text.rstrip(_BLANKS))):
        return float(number[1])
    return None


def compared_number(value: Any) -> float | None:
    """The number that `value` is in a comparison, or None if it is a string."""
    kind = type(value)
    if kind is Input or kind is IntegerKey:
        return input_number(value)
    if kind is dict:
        raise not_a_scalar()
    return None if kind is str else float(value)


def literal_number(text: str) -> float:
    """A number as program text and `strtonum` spell it, where 0x1F and 017 have their bases."""
    based = _BASED_NUMBER.match(text)
    if based is None:
        return to_number(text)
    number = int(based[1], 16) if based[1] else int(based[2], 8)
    return float(number) if number.bit_length() < 1024 else math.inf


def to_integer(number: float) -> int:
    """Truncate, for a position or a count. Whatever is beyond all use becomes merely huge."""
    return number.__trunc__() if -1e18 < number < 1e18 else 10**18 if number > 0 else -(10**18)


def is_true(value: Any) -> bool:
    number = compared_number(value)
    return bool(value if number is None else number)


def non_finite_text(number: float) -> str:
    return ("-" if math.copysign(1, number) < 0 else "+") + ("inf" if math.isinf(number) else "nan")


def type_name(value: Any) -> str:
    if type(value) is Input and input_number(value) is not None:
        return "strnum"
    return {float: "number", dict: "array", Unset: "untyped"}.get(type(value), "string")


def remainder(dividend: float, divisor: float) -> float:
    try:
        return math.fmod(dividend, divisor)
    except ValueError:
        if not divisor:
            raise ZeroDivisionError from None
        return INVALID


def power(base: float, exponent: float) -> float:
    if not exponent.is_integer() or abs(exponent) >= 2**63:
        try:
            return math.pow(base, exponent)
        except OverflowError:
            return math.inf
        except ValueError:
            return INVALID if base else math.inf
    # gawk squares and multiplies, which rounds differently from pow().
    result, remaining = 1.0, int(abs(exponent))
    while remaining:
        if remaining & 1:
            result *= base
        base *= base
        remaining >>= 1
    return result if exponent >= 0 else 1 / result if result else math.copysign(math.inf, result)
