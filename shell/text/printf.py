"""bash's printf builtin, apart from its options."""

from __future__ import annotations

import re
from collections.abc import Callable
from decimal import Decimal
from typing import NamedTuple, TypeAlias

from shell.caches import parse_cache
from shell.clock import BILLION
from shell.context import Context
from shell.costs import CONVERSION_COST
from shell.sharing.pacing import paced
from shell.streams import CHUNK_SIZE, to_bytes
from shell.text.escapes import byte_character, decode_argument, decode_format, decoding_cost
from shell.text.formats import (
    FLOAT_CONVERSIONS,
    Spec,
    format_float,
    format_integer,
    format_string,
    long_double,
    parse_count,
    parse_format,
)
from shell.text.quoting import backslash_quoted
from shell.text.single_bytes import join_characters

_INTEGER = re.compile(r"\s*([-+]?)(?:0[xX]([0-9a-fA-F]+)|(0[0-7]*)|([0-9]+))", re.ASCII)
_FLOAT = re.compile(
    r"""\s*([-+]?)(?:
        (0x)(?=\.?[0-9a-f])([0-9a-f]*)\.?([0-9a-f]*)(?:p([-+]?)([0-9]+))?
      | (?=\.?[0-9])([0-9]*)\.?([0-9]*)(?:e([-+]?)([0-9]+))?
      | (inf(?:inity)?|nan)(?:(?<=nan)\(\w*\))?
    )""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
_DOUBLE_DIGITS = 15
_SIGNED = range(-(2**63), 2**63)
_UNSIGNED = range(1 - 2**64, 2**64)
#: Digits past this many cannot be told apart by any format that fits a screen, and `int` refuses many more.
_MOST_DIGITS = 4000
#: Past this power of two, either way, a long double is infinite or zero.
_EXPONENT_BOUND = 17000
_LONGEST_CACHED = 1000
_LATEST_TIME = 2**55


class _Stop(Exception):
    r"""Ends the output: `\c`, or a bad conversion."""


class _Job:
    """One call: its arguments, and the output that is not written yet."""

    __slots__ = ("budget", "context", "output", "pending", "status", "write")

    def __init__(self, context: Context, args: list[str], write: Callable[[str], None]) -> None:
        self.context = context
        self.budget = context.budget
        self.pending = iter(args)
        self.write = write
        self.output: list[str] = []
        self.status = 0

    def flush(self) -> None:
        if self.budget.has_large_data:
            self.budget.charge_join(self.output)
        text = "".join(self.output)
        self.output.clear()
        self.write(join_characters(text))

    def complain(self, message: str, status: int = 1) -> None:
        """bash's stdout is line buffered, so whole lines come out before the message."""
        lines, newline, rest = "".join(self.output).rpartition("\n")
        self.output[:] = [rest]
        if newline:
            self.write(join_characters(lines + newline))
        self.budget.checkpoint()
        self.context.error(message)
        self.status |= status


_Converter: TypeAlias = Callable[[_Job, Spec], str]


class _Plan(NamedTuple):
    #: Each conversion with the text before it. A bare `%s` needs no converter.
    fields: tuple[tuple[str, _Converter | None, Spec], ...]
    ending: str
    #: How many arguments one round of the format takes.
    arity: int
    rounds_per_write: int


def printf(context: Context, format: str, args: list[str], write: Callable[[str], None]) -> int:
    """Format the arguments, reusing the format until all are taken, and give the exit status."""
    if len(format) > _LONGEST_CACHED:
        context.budget.charge(decoding_cost(format) + CONVERSION_COST * format.count("%"))
        fields, ending, arity, rounds_per_write = _plan(format)
    else:
        fields, ending, arity, rounds_per_write = _cached_plan(format)
    job = _Job(context, args, write)
    add, pending = job.output.append, job.pending
    rounds = -(-len(args) // arity) if arity else 1
    try:
        while True:
            for text, convert, spec in fields:
                add(text)
                add(next(pending, "") if convert is None else convert(job, spec))
            add(ending)
            rounds -= 1
            if rounds <= 0:
                break
            if not rounds % rounds_per_write:
                job.flush()
                job.budget.checkpoint()
    except _Stop:
        pass
    job.flush()
    return job.status


def _plan(format: str) -> _Plan:
    fields = []
    text = ""
    arity = 0
    for part in paced(parse_format(format)):
        if isinstance(part, str):
            text = decode_format(part)
            continue
        fields.append((text, None if part.text == "%s" else _converter(part), part))
        text = ""
        arity += 1 + part.star_width + part.star_precision
    return _Plan(tuple(fields), text, arity, max(1, CHUNK_SIZE // (len(format) + 100 * arity + 1)))


_cached_plan = parse_cache(512)(_plan)


def _converter(spec: Spec) -> _Converter:
    if spec.star_width or spec.star_precision or spec.size:
        return _sized
    return _CONVERTERS.get(spec.conversion, _invalid)


def _sized(job: _Job, spec: Spec) -> str:
    """A conversion that may be large. What came before is written first, so that such fields do not pile up."""
    if spec.star_width:
        spec = spec.with_width(_integer_argument(job, _SIGNED))
    if spec.star_precision:
        spec = spec.with_precision(_integer_argument(job, _SIGNED))
    if spec.size:
        job.flush()
        job.budget.checkpoint()
    return _CONVERTERS.get(spec.conversion, _invalid)(job, spec)


def _string(job: _Job, spec: Spec) -> str:
    return format_string(job.budget, spec, next(job.pending, ""), in_bytes=True)


def _character(job: _Job, spec: Spec) -> str:
    first_byte = byte_character(to_bytes(next(job.pending, "")[:1] or "\0")[0])
    return format_string(job.budget, spec if spec.precision is None else spec.with_precision(-1), first_byte)


def _escaped(job: _Job, spec: Spec) -> str:
    text = next(job.pending, "")
    job.budget.charge(decoding_cost(text))
    text, stopped = decode_argument(text)
    text = format_string(job.budget, spec, text, in_bytes=True)
    if stopped:
        job.output.append(text)
        raise _Stop
    return text


def _quoted(job: _Job, spec: Spec) -> str:
    text = next(job.pending, "")
    job.budget.charge(16 * len(text))  # A character can become four octal escapes.
    if spec.conversion == "Q":  # Its precision cuts the text before quoting, not after.
        text = format_string(job.budget, spec.with_width(0), text, in_bytes=True)
        spec = spec.with_precision(-1)
    return format_string(job.budget, spec, backslash_quoted(text), in_bytes=True)


def _signed(job: _Job, spec: Spec) -> str:
    return format_integer(job.budget, spec, _integer_argument(job, _SIGNED))


def _unsigned(job: _Job, spec: Spec) -> str:
    return format_integer(job.budget, spec, _integer_argument(job, _UNSIGNED))


def _float(job: _Job, spec: Spec) -> str:
    text = next(job.pending, "")
    value = float(text) if _double_suffices(spec, text) else _long_double_of(job, text)
    return format_float(job.budget, spec, value)


def _double_suffices(spec: Spec, text: str) -> bool:
    """bash reads long doubles, but a double prints the same for a short decimal that is not a tie, as 2.675 is."""
    whole, _, fraction = text.partition(".")
    digits = whole.removeprefix("-") + fraction
    places = 6 if spec.precision is None else spec.precision
    return (
        spec.conversion == "f"
        and digits.isdigit()
        and digits.isascii()
        and len(digits) <= _DOUBLE_DIGITS
        and len(whole) + places <= _DOUBLE_DIGITS
        and fraction[places:].rstrip("0") != "5"
    )


def _time(job: _Job, spec: Spec) -> str:
    from shell.text.times import strftime
    from shell.text.zones import zone

    if spec.argument is None:
        return _invalid(job, spec)
    seconds = _integer_argument(job, _SIGNED, missing="-1")
    if seconds == -1:
        seconds = job.context.clock.now_ns() // BILLION
    elif seconds == -2:  # When the shell started.
        seconds = job.context.clock.ns_at(job.context.clock.started) // BILLION
    elif abs(seconds) > _LATEST_TIME:
        seconds = 0
    text = strftime(job.budget, spec.argument or "%X", seconds, zone(job.context.getenv("TZ")), libc=True)
    if len(text) > _LONGEST_CACHED:
        job.flush()  # Widths inside the time format must not pile up either.
    return format_string(job.budget, spec, text, in_bytes=True)


def _invalid(job: _Job, spec: Spec) -> str:
    if spec.conversion == "n":
        job.complain("`%n' is not supported; use printf -v and ${#name}")
    elif spec.conversion:
        job.complain(f"`{spec.conversion}': invalid format character")
    else:
        job.complain(f"`{spec.text}': missing format character")
    raise _Stop


_CONVERTERS: dict[str, _Converter] = {
    "s": _string,
    "c": _character,
    "b": _escaped,
    "T": _time,
    **dict.fromkeys("qQ", _quoted),
    **dict.fromkeys("di", _signed),
    **dict.fromkeys("ouxX", _unsigned),
    **dict.fromkeys(FLOAT_CONVERSIONS, _float),
}


def _integer_argument(job: _Job, valid: range, missing: str = "") -> int:
    """As `strtoimax` reads it. What it cannot read is reported, and what came before that is used."""
    text = next(job.pending, missing)
    if text.isdigit() and text[0] != "0" and len(text) < 19 and text.isascii():
        return int(text)
    match = _INTEGER.match(text)
    if match is None:
        return _non_numeric(job, text)
    sign, hexadecimal, octal, decimal = match.groups()
    value = int(sign + hexadecimal, 16) if hexadecimal else int(sign + octal, 8) if octal else int(sign + decimal[:21])
    if match.end() < len(text):
        _report_invalid(job, text)
    elif value not in valid:
        job.complain(f"warning: {text}: Numerical result out of range", 0)
    if value in valid:
        return value
    return valid[0] if value < 0 and valid is _SIGNED else valid[-1]


def _long_double_of(job: _Job, text: str) -> Decimal:
    """As `strtold` reads it."""
    match = _FLOAT.match(text)
    if match is None:
        return Decimal(_non_numeric(job, text))
    if match.end() < len(text):
        _report_invalid(job, text)
    job.budget.checkpoint()  # A huge exponent takes a millisecond or so.
    groups = match.groups("")
    if groups[10]:
        value = Decimal(groups[10])
    elif groups[1]:
        value = _magnitude(16, *groups[2:6])
    else:
        value = _magnitude(10, *groups[6:10])
    return value.copy_negate() if groups[0] == "-" else value


def _magnitude(radix: int, whole: str, fraction: str, exponent_sign: str = "", exponent_digits: str = "") -> Decimal:
    """The exponent of a hexadecimal number counts powers of two."""
    base, digit_weight = (10, 1) if radix == 10 else (2, 4)
    digits = (whole + fraction).lstrip("0")
    exponent = (max(0, len(digits) - _MOST_DIGITS) - len(fraction)) * digit_weight
    if exponent_digits:
        exponent += parse_count(exponent_digits) * (-1 if exponent_sign == "-" else 1)
    numerator = int(digits[:_MOST_DIGITS] or "0", radix)
    if exponent >= 0:
        return long_double(numerator * base ** min(exponent, _EXPONENT_BOUND), 1)
    return long_double(numerator, base ** min(-exponent, 2 * _EXPONENT_BOUND))


def _non_numeric(job: _Job, text: str) -> int:
    """After a quote stands a character whose code is meant."""
    if text.startswith(("'", '"')):
        code = ord(join_characters(text[1:5])[:1] or "\0")
        return code - 0xDC00 if 0xDC80 <= code <= 0xDCFF else code
    if text:
        _report_invalid(job, text)
    return 0


def _report_invalid(job: _Job, text: str) -> None:
    kind = "hex " if text.startswith("0x") else "octal " if text[0] == "0" and text[1:2].isdigit() else ""
    job.complain(f"{text}: invalid {kind}number")
