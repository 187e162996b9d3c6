"""seq: prints a range of numbers."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from shell.budget import Budget
from shell.commands.helpers.filters import at_most, range_pieces
from shell.context import Context
from shell.errors import CommandError
from shell.options import Options, Parsed
from shell.text.formats import FLOAT_CONVERSIONS, Spec, format_float, long_double, parse_format

_OPTIONS = Options("f|format= s|separator= w|equal-width", permute=False)

_NEGATIVE = re.compile(r"-[0-9.]")
_NUMBER = re.compile(
    r"\s*(?:\+|(-))?(?:0x([0-9a-f]{1,500})|(inf(?:inity)?)"
    r"|(?=\.?[0-9])([0-9]{0,1000})(?:\.([0-9]{0,500}))?(?:e([-+]?[0-9]{1,3}))?)",
    re.ASCII | re.IGNORECASE,
)
#: Stands for infinity: beyond any number that can be typed.
_ENDLESS = 10**2001


class _Operand(NamedTuple):
    """`units` of the last decimal place. `width` is that of what stands before the point, for -w."""

    units: int
    places: int
    width: int

    def scaled(self, places: int) -> int:
        return self.units * int(10 ** (places - self.places))


_ONE = _Operand(1, 0, 1)


def run_seq(context: Context, args: list[str]) -> int:
    options = _seq_options(args)
    operands = [_operand(text) for text in at_most(3, options.operands)]
    if not operands:
        raise CommandError("missing operand")
    first = operands[0] if len(operands) > 1 else _ONE
    step = operands[1] if len(operands) > 2 else _ONE
    last = operands[-1]
    if not step.units:
        raise CommandError(f"invalid Zero increment value: ‘{options.operands[1]}’")
    if _ENDLESS in (abs(first.units), abs(step.units)):
        raise CommandError("only the last operand may be infinite")
    places, direction = max(first.places, step.places), 1 if step.units > 0 else -1
    stop = (direction * last.units * 10**places // 10**last.places + 1) * direction
    values = range(first.scaled(places), stop, step.scaled(places))
    separator, template = options.get("s"), options.get("f")
    separator = "\n" if separator is None else separator
    if template is not None:
        if "w" in options:
            raise CommandError("format string may not be specified when printing equal width strings")
        runs = _formatted(context.budget, values, places, template, separator)
    else:
        width = max(first.width, last.width) + (places and places + 1) if "w" in options else 0
        runs = _plain(values, places, width, separator)
    # The last separator gives way to a newline, so each run waits for the next.
    pending = None
    for run in runs:
        if pending is not None:
            context.stdout.write(pending + separator)
            context.budget.checkpoint()
        pending = run
    if pending is not None:
        context.stdout.write(pending + "\n")
    return 0


def _seq_options(args: list[str]) -> Parsed:
    """A negative number is an operand, unless it is an option's value."""
    for index, arg in enumerate(args):
        if _NEGATIVE.match(arg):
            try:
                options = _OPTIONS.parse(args[:index])
            except CommandError:
                continue
            options.operands += args[index:]
            return options
    return _OPTIONS.parse(args)


def _operand(text: str) -> _Operand:
    found = _NUMBER.fullmatch(text)
    if not found:
        raise CommandError(f"invalid floating point argument: ‘{text}’")
    sign, hexadecimal, infinite, whole, fraction, exponent = found.groups("")
    if hexadecimal or infinite:
        return _Operand(int(sign + "1") * (int(hexadecimal, 16) if hexadecimal else _ENDLESS), 0, 0)
    shift = int(exponent or 0)
    places = len(fraction) - shift
    units = int(sign + whole + fraction) * 10 ** max(0, -places)
    return _Operand(units, max(0, places), len(sign) + max(1, len(whole) + shift))


@cache
def _three_digits() -> list[str]:
    return [f"{number:03}" for number in range(1000)]


def _plain(values: range, places: int, width: int, separator: str) -> Iterator[str]:
    for piece in range_pieces(values, width + len(separator) + 1):
        if places:
            yield separator.join([_fixed_point(value, places).zfill(width) for value in piece])
        elif piece.step == 1 and piece.start >= 1000:
            yield separator.join(_consecutive(piece, width, separator))
        else:
            yield separator.join([f"{value}".zfill(width) for value in piece] if width else map(str, piece))


def _consecutive(values: range, width: int, separator: str) -> Iterator[str]:
    """A thousand neighbours share all but three digits, so one join spells them all."""
    for thousands in range(values.start // 1000, values[-1] // 1000 + 1):
        prefix, base = str(thousands).zfill(width - 3), thousands * 1000
        yield prefix + (separator + prefix).join(_three_digits()[max(0, values.start - base) : values.stop - base])


def _fixed_point(units: int, places: int) -> str:
    digits = str(abs(units)).zfill(places + 1)
    return f"{'-' if units < 0 else ''}{digits[:-places]}.{digits[-places:]}"


def _formatted(budget: Budget, values: range, places: int, template: str, separator: str) -> Iterator[str]:
    parts = parse_format(template)
    specs = [part for part in parts if isinstance(part, Spec)]
    if len(specs) != 1:
        raise CommandError(f"format ‘{template}’ has {'too many % directives' if specs else 'no % directive'}")
    spec, scale = specs[0], 10**places
    if spec.conversion not in FLOAT_CONVERSIONS or spec.star_width or spec.star_precision:
        raise CommandError(f"format ‘{template}’ has unknown {spec.text} directive; use %g, %f or %e")
    before, after = (part if isinstance(part, str) else "" for part in (parts[0], parts[-1]))
    exact_below = 0 if places or spec.conversion in "aA" else 2**53
    for piece in range_pieces(values, len(template) + len(separator) + spec.size):
        numbers = [float(value) if abs(value) < exact_below else long_double(value, scale) for value in piece]
        yield before + (after + separator + before).join([format_float(budget, spec, each) for each in numbers]) + after
