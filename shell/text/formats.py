"""C's printf conversions, for printf, awk, seq, numfmt and find.

`parse_format` splits a format into text and `Spec`s. The caller decodes escapes in the text, resolves `*` with
`Spec.with_width` and `Spec.with_precision`, and hands each value to the `format_…` function of its kind.
"""

from __future__ import annotations

import math
import re
from decimal import MAX_EMAX, MAX_PREC, MIN_EMIN, ROUND_HALF_EVEN, Context, Decimal
from functools import lru_cache

from shell.budget import Budget
from shell.caches import parse_cache
from shell.costs import character_size
from shell.sharing.pacing import keep_pace
from shell.streams import to_bytes, to_text

INTEGER_CONVERSIONS = frozenset("diouxX")
FLOAT_CONVERSIONS = frozenset("aAeEfFgG")

_SPEC = re.compile(
    r"%([-+ #0']*)(\*|[0-9]*)(?:\.(\*|[0-9]*))?[hjlLtz]*(?:\(((?>[^()]|\([^()]*\))*+)\)(?=T))?(.?)", re.S
)
_LONGEST_CACHED = 1000
#: More than any budget allows, so a count that is cut down to this is still refused.
_HUGE = 10**15
#: Widths and precisions up to this are not worth charging for.
_FREE_SIZE = 256
_RADIX_PREFIXES = {"x": "0x", "X": "0X"}
_LONG_DOUBLE_BITS = 64
_LONG_DOUBLE_LOWEST_BIT = -16445
_LONG_DOUBLE_OVERFLOW_BIT = 16384
#: No long double has more digits than this after its point, so the rest are zeros.
_MOST_DIGITS = 16500


def _context(digits: int) -> Context:
    return Context(digits, ROUND_HALF_EVEN, MIN_EMIN, MAX_EMAX, capitals=1, clamp=0, flags=[], traps=[])


_EXACT = _context(MAX_PREC)


class Spec:
    """One conversion, such as `%-8.2f`. `conversion` is "" if the format ends first, and may be any character."""

    __slots__ = (
        "argument",
        "conversion",
        "flags",
        "precision",
        "sign",
        "size",
        "star_precision",
        "star_width",
        "template",
        "text",
        "width",
    )

    def __init__(self, conversion: str, flags: str = "", width: int = 0, precision: int | None = None) -> None:
        self.conversion = conversion
        self.flags = flags
        self.width = width
        self.precision = precision
        #: What stands before a number that is not negative.
        self.sign = "+" if "+" in flags else " " if " " in flags else ""
        size = width + (precision or 0) * (conversion not in "sbqQcT")
        #: What a rendering must charge first.
        self.size = size if size > _FREE_SIZE else 0
        #: The same conversion for Python's `%`, which agrees with C on finite doubles and on `%d` with no precision.
        self.template = "%" + flags.replace("'", "") + f"{width or ''}{'' if precision is None else f'.{precision}'}"
        self.template += conversion
        self.star_width = self.star_precision = False
        #: The conversion as it was written.
        self.text = ""
        #: The time format of bash's `%(…)T`.
        self.argument: str | None = None

    def with_width(self, width: int) -> Spec:
        """The conversion with its `*` width filled in; a negative one aligns left."""
        return self._changed(self.flags + "-" * (width < 0), min(abs(width), _HUGE), self.precision)

    def with_precision(self, precision: int) -> Spec:
        """The conversion with its `*` precision filled in; a negative one counts as none."""
        return self._changed(self.flags, self.width, min(precision, _HUGE) if precision >= 0 else None)

    def _changed(self, flags: str, width: int, precision: int | None) -> Spec:
        spec = Spec(self.conversion, flags, width, precision)
        spec.star_width, spec.star_precision = self.star_width, self.star_precision
        spec.text, spec.argument = self.text, self.argument
        return spec


def parse_format(format: str) -> tuple[str | Spec, ...]:
    """Literal text and conversions, in order. `%%` is part of the text."""
    return (_parse if len(format) > _LONGEST_CACHED else _parse_cached)(format)


def _parse(format: str) -> tuple[str | Spec, ...]:
    parts: list[str | Spec] = []
    literal: list[str] = []
    position = 0
    for match in _SPEC.finditer(format):
        keep_pace()
        literal.append(format[position : match.start()])
        position = match.end()
        if match[0] == "%%":
            literal.append("%")
        else:
            parts += "".join(literal), _spec(match)
            literal.clear()
    parts.append("".join(literal) + format[position:])
    return tuple(part for part in parts if part)


_parse_cached = parse_cache(512)(_parse)


def _spec(match: re.Match[str]) -> Spec:
    flags, width, precision, argument, conversion = match.groups()
    spec = Spec(conversion, flags, parse_count(width), None if precision is None else parse_count(precision))
    spec.star_width, spec.star_precision = width == "*", precision == "*"
    spec.text, spec.argument = match[0], argument
    return spec


def parse_count(digits: str) -> int:
    """A width or precision, however many digits it has."""
    return min(int(digits.lstrip("0*")[:16] or 0), _HUGE)


def format_string(budget: Budget, spec: Spec, text: str, *, in_bytes: bool = False) -> str:
    """`%s`. Width and precision count characters, as in gawk, or with `in_bytes` bytes, as in bash."""
    width = spec.width
    if in_bytes and not text.isascii():
        data = to_bytes(text)[: spec.precision]
        text = to_text(data)
        width -= len(data) - len(text)
    elif spec.precision is not None:
        text = text[: spec.precision]
    if spec.size:
        budget.charge(spec.size * character_size(text))
    return text.ljust(width) if "-" in spec.flags else text.rjust(width)


def format_integer(budget: Budget, spec: Spec, value: int) -> str:
    """`%d %i %o %u %x %X`. The unsigned ones wrap a negative value to 64 bits."""
    if spec.size:
        budget.charge(spec.size)
    conversion, precision = spec.conversion, spec.precision
    if conversion in "di":
        if precision is None:
            return spec.template % value
        prefix, digits = ("-", str(-value)) if value < 0 else (spec.sign, str(value))
    else:
        digits = format(value % 2**64 if value < 0 else value, "d" if conversion == "u" else conversion)
        prefix = _RADIX_PREFIXES.get(conversion, "") if value and "#" in spec.flags else ""
    if precision is not None:
        digits = digits.lstrip("0").zfill(precision)
    if conversion == "o" and "#" in spec.flags and not digits.startswith("0"):
        digits = "0" + digits
    return _padded(spec, prefix, digits, precision is None) if spec.width else prefix + digits


def format_float(budget: Budget, spec: Spec, value: float | Decimal) -> str:
    """`%a %e %f %g` and their capitals. A float is C's double; a Decimal is exact, as from `long_double`."""
    if spec.size:
        budget.charge(spec.size)
    elif not isinstance(value, Decimal) and spec.conversion not in "aA" and math.isfinite(value):
        return spec.template % value
    exact = value if isinstance(value, Decimal) else Decimal.from_float(value)
    conversion, keep_point, finite = spec.conversion.lower(), "#" in spec.flags, exact.is_finite()
    prefix = "-" if exact.is_signed() or (not finite and math.copysign(1, value) < 0) else spec.sign
    if not finite:
        digits = "nan" if exact.is_nan() else "inf"
    elif conversion == "a":
        prefix, digits = prefix + "0x", _hexadecimal(value, spec.precision, keep_point)
    else:
        digits = _decimal(exact.copy_abs(), conversion, 6 if spec.precision is None else spec.precision, keep_point)
    text = _padded(spec, prefix, digits, finite) if spec.width else prefix + digits
    return text if conversion == spec.conversion else text.upper()


def long_double(numerator: int, denominator: int) -> Decimal:
    """The exact value of the x86 long double nearest to a fraction whose denominator is positive."""
    size = abs(numerator)
    exponent = size.bit_length() - denominator.bit_length() - _LONG_DOUBLE_BITS
    exponent += _scaled(size, denominator, exponent)[0] >> _LONG_DOUBLE_BITS
    exponent = max(exponent, _LONG_DOUBLE_LOWEST_BIT)
    mantissa = _rounded(size, denominator, exponent)
    if mantissa.bit_length() + exponent > _LONG_DOUBLE_OVERFLOW_BIT:
        value = Decimal("inf")
    elif exponent >= 0:
        value = Decimal(mantissa << exponent)
    else:
        value = Decimal(mantissa * 5**-exponent).scaleb(exponent, _EXACT)
    return value.copy_negate() if numerator < 0 else value


def _scaled(numerator: int, denominator: int, exponent: int) -> tuple[int, int]:
    """The fraction in units of 2**exponent: its whole part, and a number with the sign of what remains less a half."""
    if exponent < 0:
        numerator <<= -exponent
    else:
        denominator <<= exponent
    whole, rest = divmod(numerator, denominator)
    return whole, 2 * rest - denominator


def _rounded(numerator: int, denominator: int, exponent: int) -> int:
    whole, past_half = _scaled(numerator, denominator, exponent)
    return whole + (past_half + (whole & 1) > 0)


def _padded(spec: Spec, prefix: str, digits: str, may_use_zeros: bool) -> str:
    if "-" in spec.flags:
        return (prefix + digits).ljust(spec.width)
    if may_use_zeros and "0" in spec.flags:
        return prefix + digits.rjust(spec.width - len(prefix), "0")
    return (prefix + digits).rjust(spec.width)


def _decimal(value: Decimal, conversion: str, precision: int, keep_point: bool) -> str:
    trim = conversion == "g" and not keep_point
    suffix = ""
    if conversion != "f":
        significant = precision + 1 if conversion == "e" else precision or 1
        value = _context(min(significant, _MOST_DIGITS)).plus(value)
        exponent = value.adjusted() if value else 0
        precision = significant - 1
        if conversion == "g" and -4 <= exponent < significant:
            precision -= exponent
        else:
            value, suffix = value.scaleb(-exponent, _EXACT), f"e{exponent:+03}"
    places = min(precision, _MOST_DIGITS)
    digits = format(value.quantize(_unit(places), context=_EXACT), "f")
    if trim:
        return (digits.rstrip("0").rstrip(".") if places else digits) + suffix
    return digits + ("0" * (precision - places) if places else "." * keep_point) + suffix


@lru_cache(maxsize=32)
def _unit(places: int) -> Decimal:
    return Decimal((0, (1,), -places))


def _hexadecimal(value: float | Decimal, precision: int | None, keep_point: bool) -> str:
    """glibc puts one bit before the point of a double, and four before that of a long double."""
    lead_bits, places, lowest = (4, 15, -16385) if isinstance(value, Decimal) else (1, 13, -1022)
    numerator, denominator = value.as_integer_ratio()
    exponent = max(numerator.bit_length() - denominator.bit_length() + 1 - lead_bits, lowest) if numerator else 0
    if precision is not None:
        places = min(places, precision)
    digits = format(_rounded(abs(numerator), denominator, exponent - 4 * places), f"0{places + 1}x")
    if len(digits) > places + 1:
        digits, exponent = digits[:-1], exponent + 4
    fraction = digits[1:].rstrip("0") if precision is None else digits[1:].ljust(precision, "0")
    return f"{digits[0]}{'.' if fraction or keep_point else ''}{fraction}p{exponent:+}"
