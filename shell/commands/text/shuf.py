"""shuf: prints lines in random order."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from itertools import chain, islice

from shell.budget import Budget
from shell.commands.helpers.filters import (
    HUGE,
    at_most,
    batches,
    byte_chunks,
    collect_lines,
    create_or_fail,
    map_batches,
    natural,
    open_or_fail,
    range_pieces,
    terminated,
    terminator,
)
from shell.context import Context
from shell.costs import NUMBER_COST, SLOT_COST, STRING_COST, text_size
from shell.errors import CommandError
from shell.options import Options
from shell.randomness import Generator
from shell.streams import Stream

_OPTIONS = Options("e|echo i|input-range= n|head-count= o|output= random-source= r|repeat z|zero-terminated")


#: Gives a random number below its argument.
_Choose = Callable[[int], int]


def run_shuf(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    budget, end = context.budget, terminator(options)
    count = min([natural(text, "invalid line count") for text in options.all("n")], default=HUGE)
    if "e" in options and "i" in options:
        raise CommandError("cannot combine -e and -i options")
    with ExitStack() as stack:
        hold = stack.enter_context(budget.holding())
        if (source := options.get("random-source")) is not None:
            choose = _chooser(budget, stack.enter_context(open_or_fail(context, source)), source)
        else:
            choose = _by_chance(context.random.generator())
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


def _by_chance(generator: Generator) -> _Choose:
    bits = generator.getrandbits
    return lambda choices: bits(80) % choices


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
        hold(text_size(line) + STRING_COST)
        kept.append(line)
    seen = len(kept)
    while seen >= count:
        seen += 1
        slot, following = choose(seen), next(lines, None)
        if following is None:
            break
        if slot < count:
            hold(max(0, text_size(following) - text_size(kept[slot])))
            kept[slot] = following
    return kept


def _with_replacement(budget: Budget, items: Sequence[object], count: int, choose: _Choose) -> Iterator[list[object]]:
    longest = 20 if isinstance(items, range) else max((len(str(item)) for item in items), default=0)
    for piece in range_pieces(range(count), longest + 1):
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
        hold(0 if sparse else total * (NUMBER_COST if isinstance(items, range) else SLOT_COST))
        pool: _Sparse | list[object] = _Sparse(items) if sparse else map_batches(budget, list, items)
        for positions in batches(budget, range(min(count, total))):
            hold(2 * STRING_COST * len(positions) * sparse)
            chosen = []
            for position in positions:
                other = position + choose(total - position)
                chosen.append(pool[other])
                pool[other] = pool[position]
            yield chosen
