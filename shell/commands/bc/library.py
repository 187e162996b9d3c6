"""The functions of `bc -l`, as power series.

GNU bc's last digit is not always the true one. Ours agree with it because each series is summed with as many
guard digits as it uses.
"""

from collections.abc import Callable, Iterator
from decimal import Decimal
from functools import cache
from itertools import count

from shell.budget import Budget, Limits
from shell.commands.bc.numbers import EXACT, ONE, ZERO, Arithmetic, Number, integer

_TWO, _FOUR = integer(2), integer(4)
_FIFTH, _HALF = Number(Decimal("0.2"), 1), Number(Decimal("0.5"), 1)
#: Up to this scale, the arctangents of 1 and of a fifth are exact.
_KNOWN_DIGITS = 60


def _series(calc: Arithmetic, total: Number, terms: Iterator[Number]) -> Number:
    for term in terms:
        if not term.value:
            break
        calc.budget.step()
        total = calc.add(total, term)
    return total


def _odd_power_series(calc: Arithmetic, x: Number, ratio: Number) -> Number:
    """x + x·ratio/3 + x·ratio²/5 + …"""

    def terms(power: Number) -> Iterator[Number]:
        for index in count(3, 2):
            power = calc.multiply(power, ratio)
            yield calc.divide(power, integer(index))

    return _series(calc, x, terms(x))


def _magnitude(x: Number) -> Number:
    return Number(x.value.copy_abs(), x.scale)


def _result(calc: Arithmetic, value: Number, scale: int, *, negated: bool = False) -> Number:
    return calc.cut(value.value.copy_negate() if negated else value.value, scale)


def _exponential(calc: Arithmetic, argument: Number) -> Number:
    scale, x = calc.scale, _magnitude(argument)
    working_scale = scale + 6 + Number(EXACT.multiply(x.value, Decimal("0.44"))).clamped()
    calc.reserve(working_scale)
    halvings = 0
    while x.value > 1:
        calc.scale = x.scale + 1
        x = calc.divide(x, _TWO)
        halvings += 1

    def terms(power: Number, factorial: Number) -> Iterator[Number]:
        for index in count(2):
            power, factorial = calc.multiply(power, x), calc.multiply(factorial, integer(index))
            yield calc.divide(power, factorial)

    calc.scale = working_scale
    total = _series(calc, calc.add(ONE, x), terms(x, ONE))
    for _ in range(halvings):
        total = calc.multiply(total, total)
    calc.scale = scale
    return calc.divide(ONE, total) if argument.value < 0 else _result(calc, total, scale)


def _logarithm(calc: Arithmetic, x: Number) -> Number:
    scale = calc.scale
    if x.value <= 0:  # bc's stand-in for minus infinity.
        return _result(calc, calc.subtract(ONE, calc.power(integer(10), integer(scale))), scale)
    calc.scale += 6
    factor = 2
    while not _HALF.value < x.value < 2:
        x, factor = calc.square_root(x), factor * 2
    x = calc.divide(calc.subtract(x, ONE), calc.add(x, ONE))
    return _result(calc, calc.multiply(integer(factor), _odd_power_series(calc, x, calc.multiply(x, x))), scale)


def _arctangent(calc: Arithmetic, argument: Number, scale: int) -> Number:
    x, negated = _magnitude(argument), argument.value < 0
    if scale <= _KNOWN_DIGITS and x.value in (1, _FIFTH.value):
        return _result(calc, _known_arctangent(x.value), scale, negated=negated)
    fifth_angle = _arctangent(calc, _FIFTH, scale + 5) if x.value > _FIFTH.value else ZERO
    calc.scale = scale + 3
    taken = ZERO
    while x.value > _FIFTH.value:
        x = calc.divide(calc.subtract(x, _FIFTH), calc.add(ONE, calc.multiply(x, _FIFTH)))
        taken = calc.add(taken, fifth_angle)
    rest = _odd_power_series(calc, x, calc.negate(calc.multiply(x, x)))
    return _result(calc, calc.add(taken, rest), scale, negated=negated)


@cache
def _known_arctangent(x: Decimal) -> Number:
    return _arctangent(Arithmetic(Budget(Limits())), ONE if x == 1 else _FIFTH, _KNOWN_DIGITS + 10)


def _sine(calc: Arithmetic, argument: Number, scale: int) -> Number:
    x = _magnitude(argument)
    eighth_turn = _arctangent(calc, ONE, scale * 11 // 10 + 2)
    calc.scale = 0
    half_turns = calc.divide(calc.add(calc.divide(x, eighth_turn), _TWO), _FOUR)
    x = calc.subtract(x, calc.multiply(calc.multiply(_FOUR, half_turns), eighth_turn))
    is_odd = bool(calc.modulo(half_turns, _TWO).value)
    calc.scale = scale + 2
    ratio = calc.negate(calc.multiply(x, x))

    def terms(term: Number) -> Iterator[Number]:
        for index in count(3, 2):
            term = calc.multiply(term, calc.divide(ratio, integer(index * (index - 1))))
            yield term

    return _result(calc, _series(calc, x, terms(x)), scale, negated=is_odd != (argument.value < 0))


def _cosine(calc: Arithmetic, x: Number) -> Number:
    scale, working_scale = calc.scale, calc.scale * 12 // 10
    quarter_turn = calc.multiply(_arctangent(calc, ONE, working_scale), _TWO)
    return _result(calc, _sine(calc, calc.add(x, quarter_turn), working_scale), scale)


def _bessel(calc: Arithmetic, signed_order: Number, x: Number) -> Number:
    scale, order = calc.scale, abs(signed_order.clamped())
    calc.reserve(order * len(str(order)))
    factorial = ONE
    for index in range(2, order + 1):
        calc.budget.step()
        factorial = calc.multiply(factorial, integer(index))
    calc.scale = scale * 3 // 2
    factor = calc.divide(calc.divide(calc.power(x, integer(order)), calc.power(_TWO, integer(order))), factorial)
    ratio = calc.negate(calc.divide(calc.multiply(x, x), _FOUR))
    calc.scale += calc.length(factor).clamped() - factor.scale

    def terms(term: Number) -> Iterator[Number]:
        for index in count(1):
            term = calc.divide(calc.divide(calc.multiply(term, ratio), integer(index)), integer(order + index))
            yield term

    total = _series(calc, ONE, terms(ONE))
    calc.scale = scale
    return _result(calc, calc.multiply(factor, total), scale, negated=signed_order.value < 0 and order % 2 == 1)


#: Each function with its count of arguments. They change `calc.scale`, which the caller restores.
LIBRARY: dict[str, tuple[Callable[..., Number], int]] = {
    "s": (lambda calc, x: _sine(calc, x, calc.scale), 1),
    "c": (_cosine, 1),
    "a": (lambda calc, x: _arctangent(calc, x, calc.scale), 1),
    "l": (_logarithm, 1),
    "e": (_exponential, 1),
    "j": (_bessel, 2),
}
