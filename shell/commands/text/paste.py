"""paste: joins lines side by side."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain, cycle, islice

from shell.budget import Budget
from shell.commands.helpers.filters import narrow, narrow_lines, open_or_fail, terminator, widen
from shell.context import Context, Inputs
from shell.costs import SLOT_COST
from shell.errors import CommandError
from shell.options import Options
from shell.streams import Stream

_OPTIONS = Options("d|delimiters= s|serial z|zero-terminated")
_PASTE_ESCAPES = {"0": "", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}


def run_paste(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    delimiters, end = _delimiters(options.get("d")), terminator(options)
    if "s" in options:
        inputs = Inputs(context, options.operands)
        for _, stream in inputs:
            _paste_serial(context, stream, delimiters, end)
        return inputs.status
    with ExitStack() as stack:
        streams = [stack.enter_context(open_or_fail(context, name)) for name in options.operands or ["-"]]
        for columns in _side_by_side(context.budget, streams, end):
            context.budget.charge(SLOT_COST * len(columns) * len(columns[0]))
            context.stdout.write(widen(_interleaved(columns, delimiters, end)))
    return 0


def _delimiters(text: str | None) -> list[str]:
    items = re.findall(r"\\?.", "\t" if text is None else narrow(text), re.DOTALL)
    if items[-1:] == ["\\"]:
        raise CommandError(f"delimiter list ends with an unescaped backslash: {text}")
    return [_PASTE_ESCAPES.get(item[1], item[1]) if len(item) > 1 else item for item in items] or [""]


def _paste_serial(context: Context, stream: Stream, delimiters: list[str], end: str) -> None:
    between = chain([""], cycle(delimiters))
    for lines in narrow_lines(context.budget, stream, end):
        parts = lines * 2
        parts[::2], parts[1::2] = islice(between, len(lines)), lines
        context.stdout.write(widen("".join(parts)))
    context.stdout.write(end)


def _side_by_side(budget: Budget, streams: list[Stream], end: str) -> Iterator[list[list[str]]]:
    """Batches of equally long columns. A stream that is named several times is dealt out among its columns."""
    uses = Counter(streams)
    readers = {stream: narrow_lines(budget, stream, end) for stream in uses}
    waiting: dict[Stream, list[str]] = {stream: [] for stream in uses}
    while True:
        for stream, lines in waiting.items():
            while len(lines) < uses[stream] and (more := next(readers[stream], None)):
                lines += more
        rows = min((len(lines) // uses[stream] or 1 for stream, lines in waiting.items() if lines), default=0)
        if not rows:
            return
        hands = {}
        for stream, lines in waiting.items():
            count = rows * uses[stream]
            budget.charge(8 * count)
            taken = lines[:count] + [""] * (count - len(lines))
            hands[stream] = iter([taken[turn :: uses[stream]] for turn in range(uses[stream])])
            del lines[:count]
        yield [next(hands[stream]) for stream in streams]


def _interleaved(columns: list[list[str]], delimiters: list[str], end: str) -> str:
    row = [part for delimiter in islice(cycle(delimiters), len(columns)) for part in ("", delimiter)]
    parts = [*row[:-1], end] * len(columns[0])
    for index, column in enumerate(columns):
        parts[2 * index :: len(row)] = column
    return "".join(parts)
