"""seq, yes and shuf."""

import random
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

from shell.budget import Budget
from shell.commands.filters import (
    HUGE,
    LINE_COST,
    at_most,
    batches,
    byte_chunks,
    collect_lines,
    create_or_fail,
    map_batches,
    natural,
    open_or_fail,
    terminated,
    terminator,
)
from shell.context import Context
from shell.errors import CommandError
from shell.options import Options, Parsed
from shell.streams import CHUNK_SIZE, Stream
from shell.text.formats import FLOAT_CONVERSIONS, Spec, format_float, long_double, parse_format

_SEQ = Options("f|format= s|separator= w|equal-width", permute=False)
_YES = Options("")
_SHUF = Options("e|echo i|input-range= n|head-count= o|output= random-source= r|repeat z|zero-terminated")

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
                options = _SEQ.parse(args[:index])
            except CommandError:
                continue
            options.operands += args[index:]
            return options
    return _SEQ.parse(args)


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


def _pieces(values: range, item_size: int) -> Iterator[range]:
    count = max(1, min(1000, CHUNK_SIZE // item_size))
    while values:
        yield values[:count]
        values = values[count:]


@cache
def _three_digits() -> list[str]:
    return [f"{number:03}" for number in range(1000)]


def _plain(values: range, places: int, width: int, separator: str) -> Iterator[str]:
    for piece in _pieces(values, width + len(separator) + 1):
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
    for piece in _pieces(values, len(template) + len(separator) + spec.size):
        numbers = [float(value) if abs(value) < exact_below else long_double(value, scale) for value in piece]
        yield before + (after + separator + before).join([format_float(budget, spec, each) for each in numbers]) + after


def run_yes(context: Context, args: list[str]) -> int:
    line = " ".join(_YES.parse(args).operands or ["y"]) + "\n"
    block = line * (CHUNK_SIZE // 8 // len(line) + 1)
    while True:
        context.stdout.write(block)
        context.budget.checkpoint()


#: Gives a random number below its argument.
_Choose = Callable[[int], int]


def run_shuf(context: Context, args: list[str]) -> int:
    options = _SHUF.parse(args)
    budget, end = context.budget, terminator(options)
    count = min([natural(text, "invalid line count") for text in options.all("n")], default=HUGE)
    if "e" in options and "i" in options:
        raise CommandError("cannot combine -e and -i options")
    with ExitStack() as stack:
        hold = stack.enter_context(budget.holding())
        choose: _Choose = _choose
        if (source := options.get("random-source")) is not None:
            choose = _chooser(budget, stack.enter_context(open_or_fail(context, source)), source)
        items: Sequence[object]
        if "e" in options:
            items = options.operands
        elif (bounds := options.get("i")) is not None:
            at_most(0, options.operands)
            items = _input_range(bounds)
        else:
            stream = stack.enter_context(open_or_fail(context, [*at_most(1, options.operands), "-"][0]))
            if count == HUGE or stream.seekable or "r" in options:
                items = collect_lines(stream.blocks(budget, end), hold, end)
            else:
                items = _reservoir(stream.lines(budget, end), count, choose, hold) if count else []
        if "r" in options and count and not items:
            raise CommandError("no lines to repeat")
        output = stack.enter_context(create_or_fail(context, options.get("o")))
        draw = _with_replacement if "r" in options else _without_replacement
        for batch in draw(budget, items, count, choose):
            output.write(terminated(list(map(str, batch)), end))
    return 0


def _input_range(text: str) -> range:
    found = re.fullmatch(r"([0-9]{1,20})-([0-9]{1,20})", text)
    if not found or not -1 <= int(found[2]) - int(found[1]) < sys.maxsize:
        raise CommandError(f"invalid input range: ‘{text}’")
    return range(int(found[1]), int(found[2]) + 1)


def _choose(choices: int) -> int:
    return random.getrandbits(80) % choices


def _chooser(budget: Budget, stream: Stream, name: str) -> _Choose:
    """Draws on the stream's bytes and wastes none of their entropy, which gives GNU's choices."""
    data = chain.from_iterable(byte_chunks(budget, stream))
    value, span = 0, 1

    def choose(choices: int) -> int:
        nonlocal value, span
        while True:
            while span < choices:
                if (byte := next(data, None)) is None:
                    raise CommandError(f"‘{name}’: end of file")
                value, span = value * 256 + byte, span * 256
            rounds, spare = divmod(span, choices)
            round_, choice = divmod(value, choices)
            if round_ < rounds:
                value, span = round_, rounds
                return choice
            value, span = choice, spare

    return choose


def _reservoir(input_: Iterable[list[str]], count: int, choose: _Choose, hold: Callable[[int], None]) -> list[str]:
    lines = chain.from_iterable(input_)
    kept = []
    for line in islice(lines, count):
        hold(len(line) + LINE_COST)
        kept.append(line)
    seen = len(kept)
    while seen >= count:
        seen += 1
        slot, following = choose(seen), next(lines, None)
        if following is None:
            break
        if slot < count:
            hold(max(0, len(following) - len(kept[slot])))
            kept[slot] = following
    return kept


def _with_replacement(budget: Budget, items: Sequence[object], count: int, choose: _Choose) -> Iterator[list[object]]:
    longest = 20 if isinstance(items, range) else max((len(str(item)) for item in items), default=0)
    for piece in _pieces(range(count), longest + 1):
        budget.checkpoint()
        yield [items[choose(len(items))] for _ in piece]


class _Sparse(dict[int, object]):
    """A sequence that notes only the items that have changed."""

    def __init__(self, items: Sequence[object]) -> None:
        self.original = items

    def __missing__(self, index: int) -> object:
        return self.original[index]


def _without_replacement(
    budget: Budget, items: Sequence[object], count: int, choose: _Choose
) -> Iterator[list[object]]:
    """Fisher and Yates's shuffle. To draw a few, it copies nothing, so `-i 1-1000000000 -n 3` is small."""
    total = len(items)
    sparse = count < total // 4
    with budget.holding() as hold:
        hold(0 if sparse else total * (40 if isinstance(items, range) else 8))
        pool: _Sparse | list[object] = _Sparse(items) if sparse else map_batches(budget, list, items)
        for positions in batches(budget, range(min(count, total))):
            hold(2 * LINE_COST * len(positions) * sparse)
            chosen = []
            for position in positions:
                other = position + choose(total - position)
                chosen.append(pool[other])
                pool[other] = pool[position]
            yield chosen
