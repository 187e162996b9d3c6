"""printf and sprintf, and the conversion of numbers with OFMT and CONVFMT."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from shell.caches import parse_cache
from shell.commands.awk.values import LARGE, Scalar, compared_number, fatal, non_finite_text, to_integer, to_number
from shell.text.formats import (
    FLOAT_CONVERSIONS,
    INTEGER_CONVERSIONS,
    Spec,
    format_float,
    format_integer,
    format_string,
    parse_format,
)

if TYPE_CHECKING:
    from shell.commands.awk.runtime import Runtime

_CONVERSIONS = INTEGER_CONVERSIONS | FLOAT_CONVERSIONS | {"s", "c"}
_POSITION = re.compile(r"%%|%([1-9][0-9]{0,8})\$")
_LONGEST_FORMAT = 100_000


class Template(NamedTuple):
    """A format that Python's `%` renders as C does, given finite numbers."""

    source: str
    #: For each argument, whether it is a string rather than a number.
    takes_text: tuple[bool, ...]


def template_for(format: str) -> Template | None:
    return _template_for(format) if len(format) < LARGE else None


@parse_cache(256)
def _template_for(format: str) -> Template | None:
    source, takes_text = [], []
    for part in parse_format(format):
        if isinstance(part, str):
            source.append(part.replace("%", "%%"))
            continue
        known = part.conversion in ("s", "e", "f", "g") or (part.conversion in ("d", "i") and part.precision is None)
        if not known or part.size or part.star_width or part.star_precision:
            return None
        precision = "" if part.precision is None else f".{min(part.precision, 2**30)}"
        flags = part.flags.replace("'", "")
        source.append(f"%{flags}{part.width or ''}{precision}{part.conversion}")
        takes_text.append(part.conversion == "s")
    return Template("".join(source), tuple(takes_text))


def sprintf(rt: Runtime, format: str, arguments: Sequence[Scalar]) -> str:
    if "%" not in format:
        return format
    if len(format) > LARGE:
        if format.count("%") > _LONGEST_FORMAT:
            raise fatal(f"a format can have at most {_LONGEST_FORMAT} conversions")
        rt.reserve(len(format) + 300 * format.count("%"))
    if "$" in format:
        format, arguments = _in_order(format, arguments)
    remaining = iter(arguments)
    try:
        parts = [part if isinstance(part, str) else _convert(rt, part, remaining) for part in parse_format(format)]
    except StopIteration:
        raise fatal(f"not enough arguments to satisfy format string `{format[:200]}'") from None
    return rt.join("", parts)


def _in_order(format: str, arguments: Sequence[Scalar]) -> tuple[str, Sequence[Scalar]]:
    """Turn `%2$s %1$s` into a plain format, with the arguments in the order that it takes them."""
    positions = [int(position) for position in _POSITION.findall(format) if position]
    if not positions:
        return format, arguments
    plain = _POSITION.sub(lambda found: "%" if found[1] else "%%", format)
    specs = [part for part in parse_format(plain) if isinstance(part, Spec)]
    if len(specs) != len(positions) or any(spec.star_width or spec.star_precision for spec in specs):
        raise fatal("must use `count$' on all formats or none, and `*' is not supported with it")
    if max(positions) > len(arguments):
        raise fatal(f"argument index {max(positions)} greater than total number of supplied arguments")
    return plain, [arguments[position - 1] for position in positions]


def _convert(rt: Runtime, spec: Spec, arguments: Iterator[Scalar]) -> str:
    if spec.conversion not in _CONVERSIONS:
        return "%" if spec.conversion == "%" else spec.text
    if spec.star_width:
        spec = spec.with_width(to_integer(to_number(next(arguments))))
    if spec.star_precision:
        spec = spec.with_precision(to_integer(to_number(next(arguments))))
    value = next(arguments)
    if spec.conversion == "s":
        text = format_string(rt.budget, spec, rt.text(value))
    elif spec.conversion == "c":
        text = format_string(rt.budget, spec.with_precision(-1), _character(value))
    else:
        text = _number(rt, spec, to_number(value))
    return text if len(text) < LARGE else rt.keep(text)


def _character(value: Scalar) -> str:
    number = compared_number(value)
    if number is None:
        return str(value)[:1] or "\0"
    code = to_integer(number)
    if 0 <= code <= 0x10FFFF and not 0xD800 <= code <= 0xDFFF:
        return chr(code)
    return bytes([code & 0xFF]).decode("utf-8", "surrogateescape")


def _number(rt: Runtime, spec: Spec, number: float) -> str:
    if not math.isfinite(number):
        text = non_finite_text(number)
        return text.upper() if spec.conversion.isupper() else text
    if spec.conversion in FLOAT_CONVERSIONS:
        return format_float(rt.budget, spec, number)
    if spec.conversion in "di" or -(2**63) <= number < 2**64:
        return format_integer(rt.budget, spec, int(number))
    return format_float(rt.budget, Spec("g", spec.flags, spec.width, spec.precision), number)
