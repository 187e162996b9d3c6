"""Reads numbers in `ibase` and writes them in `obase`."""

import math
from decimal import Decimal
from functools import reduce

from shell.commands.bc.numbers import EXACT, Arithmetic, Number
from shell.costs import NUMBER_COST

_DIGITS = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#: Longer runs of digits are converted half by half, since `int` takes quadratic time.
_SHORT_RUN = 64


def read_number(arithmetic: Arithmetic, text: str, base: int) -> Number:
    if "+" in text:
        return _read_sum(arithmetic, text.split("+"), base)
    whole, _, fraction = text.partition(".")
    if len(text) > _SHORT_RUN:
        arithmetic.reserve(len(whole) * math.log10(base) + len(fraction))
    if base == 10 and (whole + fraction).isdigit():
        return (arithmetic.number if len(text) > _SHORT_RUN else Number)(Decimal(text), len(fraction))
    whole = whole.lstrip("0")
    # A lone digit keeps its value, so that `ibase=A` always means ten. Others are at most the base's highest.
    if len(whole) == 1 and not (fraction and base == 10):
        value = Decimal(_DIGITS.index(whole))
    else:
        value = _value_of(arithmetic, whole, base)
    scale = len(fraction)
    tail = EXACT.divide_int(EXACT.scaleb(_value_of(arithmetic, fraction, base), scale), EXACT.power(base, scale))
    return arithmetic.number(EXACT.add(value, EXACT.scaleb(tail, -scale)), scale)


def _read_sum(arithmetic: Arithmetic, terms: list[str], base: int) -> Number:
    arithmetic.budget.checkpoint()
    if base != 10:
        return reduce(arithmetic.add, [read_number(arithmetic, term, base) for term in terms])
    total = reduce(EXACT.add, map(Decimal, terms))
    return Number(total, -int(total.as_tuple().exponent))


def _value_of(arithmetic: Arithmetic, digits: str, base: int) -> Decimal:
    if len(digits) <= _SHORT_RUN:
        return Decimal(int("".join([min(digit, _DIGITS[base - 1]) for digit in digits]) or "0", base))
    half = len(digits) // 2
    high, low = _value_of(arithmetic, digits[:-half], base), _value_of(arithmetic, digits[-half:], base)
    arithmetic.budget.checkpoint()
    return EXACT.fma(high, EXACT.power(base, half), low)


def write_number(arithmetic: Arithmetic, number: Number, base: int) -> str:
    """There is no 0 before the point. Above base 16, each digit is written in decimal after a space."""
    if not number.value:
        return "0"
    arithmetic.reserve(number.whole_digits + number.scale)
    sign, value = "-" if number.value.is_signed() else "", number.value.copy_abs()
    if base == 10:
        return sign + format(value, "f").lstrip("0")
    arithmetic.budget.charge(NUMBER_COST * (number.whole_digits + number.scale))
    whole, fraction = EXACT.divmod(value, 1)
    digits = _digits_of(arithmetic, whole, base, int(number.whole_digits / math.log10(base)) + 2)
    text = sign + _spelled(digits[next((index for index, digit in enumerate(digits) if digit), len(digits)) :], base)
    if not number.scale:
        return text
    # As many places as it takes to tell apart numbers of this scale.
    places = max(0, int(number.scale / math.log10(base)) - 1)
    while (weight := EXACT.power(base, places)).adjusted() < number.scale:
        places += 1
    digits = _digits_of(arithmetic, EXACT.to_integral_value(EXACT.multiply(fraction, weight)), base, places)
    return f"{text}.{_spelled(digits, base).lstrip()}"


def _digits_of(arithmetic: Arithmetic, value: Decimal, base: int, count: int) -> list[int]:
    if count > _SHORT_RUN:
        arithmetic.budget.checkpoint()
        half = count // 2
        high, low = EXACT.divmod(value, EXACT.power(base, half))
        return _digits_of(arithmetic, high, base, count - half) + _digits_of(arithmetic, low, base, half)
    rest, digits = int(value), [0] * count
    for index in reversed(range(count)):
        rest, digits[index] = divmod(rest, base)
    return digits


def _spelled(digits: list[int], base: int) -> str:
    if base <= 16:
        return "".join([_DIGITS[digit] for digit in digits])
    width = len(str(base - 1))
    return "".join([f" {digit:0{width}}" for digit in digits])
