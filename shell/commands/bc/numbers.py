"""bc's arithmetic: exact decimals, cut off (never rounded) at a scale."""

from __future__ import annotations

import math
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, ROUND_DOWN, Context, Decimal
from weakref import WeakSet

from shell.budget import Budget
from shell.errors import CommandError

#: One operation cannot be interrupted, and at this size the slowest takes a fraction of a second.
MAX_DIGITS = 500_000
#: Work on numbers up to this size needs no accounting.
_SMALL_DIGITS = 100
_MAX_EXPONENT = 2**63 - 1

EXACT = Context(MAX_PREC, ROUND_DOWN, MIN_EMIN, MAX_EMAX, capitals=1, clamp=0, flags=[], traps=[])
_ROUGH = Context(15, ROUND_DOWN, MIN_EMIN, MAX_EMAX, capitals=1, clamp=0, flags=[], traps=[])


class Failure(Exception):
    """A run-time error. bc reports it, drops the rest of the line and reads on."""


class Number:
    """`scale` is the count of digits after the point, which is also the negated exponent of `value`."""

    __slots__ = ("__weakref__", "scale", "value")

    def __init__(self, value: Decimal, scale: int = 0) -> None:
        self.value = value
        self.scale = scale

    @property
    def whole_digits(self) -> int:
        digits = self.value.adjusted() + 1
        return digits if digits > 0 and self.value else 0

    def clamped(self) -> int:
        """The whole part. A huge one, which is slow to convert and no use as a count, is cut down."""
        if self.value.adjusted() >= 20 and self.value:
            return -(10**20) if self.value < 0 else 10**20
        return int(self.value)


def integer(value: int) -> Number:
    return Number(Decimal(value))


ZERO, ONE = integer(0), integer(1)


class Arithmetic:
    """The operators, at one setting of `scale`."""

    __slots__ = ("budget", "large", "scale")

    def __init__(self, budget: Budget, scale: int = 0) -> None:
        self.budget = budget
        self.scale = scale
        #: The live numbers that are worth counting, wherever they are held.
        self.large: WeakSet[Number] | None = None

    def memory_size(self) -> int:
        return sum(number.whole_digits + number.scale for number in self.large or ()) // 2

    def reserve(self, digits: float) -> None:
        """Call before making a number of this size."""
        if digits > _SMALL_DIGITS:
            if digits > MAX_DIGITS:
                raise CommandError(f"number too large: it would need more than {MAX_DIGITS:,} digits")
            self.budget.charge(int(digits))
            self.budget.checkpoint()

    def number(self, value: Decimal, scale: int) -> Number:
        number = Number(value, scale)
        if scale > _SMALL_DIGITS or value.adjusted() > _SMALL_DIGITS:
            self.reserve(number.whole_digits + scale)
            if self.large is None:
                self.large = WeakSet()
            self.large.add(number)
        return number

    def cut(self, value: Decimal, scale: int) -> Number:
        self.reserve(scale)
        return self.number(EXACT.quantize(value, EXACT.scaleb(ONE.value, -scale)), scale)

    def negate(self, a: Number) -> Number:
        return self.number(a.value.copy_negate(), a.scale)

    def add(self, a: Number, b: Number) -> Number:
        return self.number(EXACT.add(a.value, b.value), a.scale if a.scale > b.scale else b.scale)

    def subtract(self, a: Number, b: Number) -> Number:
        return self.number(EXACT.subtract(a.value, b.value), a.scale if a.scale > b.scale else b.scale)

    def multiply(self, a: Number, b: Number) -> Number:
        product = EXACT.multiply(a.value, b.value)
        if a.scale + b.scale <= (scale := max(self.scale, a.scale, b.scale)):
            return self.number(product, a.scale + b.scale)
        return self.cut(product, scale)

    def divide(self, a: Number, b: Number) -> Number:
        if not b.value:
            raise Failure("Divide by zero")
        scale, whole_digits = self.scale, a.value.adjusted() - b.value.adjusted()
        self.reserve(whole_digits + scale if whole_digits > 0 else scale)
        return self.number(EXACT.scaleb(EXACT.divide_int(EXACT.scaleb(a.value, scale), b.value), -scale), scale)

    def modulo(self, a: Number, b: Number) -> Number:
        """What `a / b` leaves over at the current scale, so `5 % 3` is `.02` at scale 2."""
        if not b.value:
            raise Failure("Modulo by zero")
        taken = EXACT.multiply(self.divide(a, b).value, b.value)
        return self.number(EXACT.subtract(a.value, taken), max(a.scale, b.scale + self.scale))

    def power(self, base: Number, exponent: Number) -> Number:
        """The exponent's fraction is ignored."""
        count = exponent.clamped()
        if abs(count) > _MAX_EXPONENT:
            raise Failure("exponent too large in raise")
        if not count:
            return ONE
        scale = base.scale * abs(count)
        if base.value:
            self.reserve(max(0, _log10(base.value)) * abs(count) + scale)
        exact = EXACT.power(base.value, abs(count))
        if count < 0:
            return self.divide(ONE, Number(exact, scale))
        return self.cut(exact, min(scale, max(self.scale, base.scale)))

    def square_root(self, a: Number) -> Number:
        if a.value < 0:
            raise Failure("Square root of a negative number")
        if a.value in (0, 1):
            return ONE if a.value else ZERO
        scale = max(self.scale, a.scale)
        self.reserve(a.whole_digits + 2 * scale)
        return self.cut(EXACT.scaleb(self._whole_root(EXACT.scaleb(a.value, 2 * scale)), -scale), scale)

    def _whole_root(self, square: Decimal) -> Decimal:
        """One Newton step from the root of the leading half; `Decimal.sqrt` could not be interrupted."""
        if square.adjusted() < 1000:
            return Decimal(math.isqrt(int(square)))
        dropped = square.adjusted() // 4 - 1
        guess = EXACT.scaleb(self._whole_root(EXACT.to_integral_value(EXACT.scaleb(square, -2 * dropped))), dropped)
        self.budget.checkpoint()
        root = EXACT.divide_int(EXACT.add(guess, EXACT.divide_int(square, guess)), 2)
        while EXACT.multiply(root, root) > square:
            root = EXACT.subtract(root, 1)
        return root

    def length(self, a: Number) -> Number:
        return integer(a.whole_digits + a.scale or 1)

    def scale_of(self, a: Number) -> Number:
        return integer(a.scale)


def _log10(value: Decimal) -> float:
    exponent = value.adjusted()
    return exponent + math.log10(abs(float(_ROUGH.scaleb(value, -exponent))))
