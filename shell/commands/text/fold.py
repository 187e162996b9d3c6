"""fold: wraps long lines."""

import re
from collections.abc import Iterator
from functools import partial

from shell.budget import Budget
from shell.commands.helpers.filters import BATCH, natural
from shell.commands.helpers.layout import each_line, rewrite_blocks
from shell.context import Context
from shell.costs import STRING_COST
from shell.options import Options

_OPTIONS = Options("b|bytes s|spaces w|width=", digits="w")


def run_fold(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    width = min(natural(options.get("w") or "80", "invalid number of columns", 1), 1 << 30)
    at_spaces, in_bytes = "s" in options, "b" in options
    # A piece is the rest of a line if that fits, or else as much of it as does.
    piece = f".{{0,{width}}}+"
    if at_spaces:
        piece += f"(?=\n)|.{{0,{width - 1}}}[ \t]|.{{{width}}}"
    pieces = re.compile(f"({piece})\n?").findall

    def fold(block: str) -> str:
        context.budget.charge(STRING_COST * len(block) // max(1, width // 2))
        if in_bytes or not any(map(block.__contains__, "\t\b\r")):
            return "\n".join(pieces(block + "\n")[: None if at_spaces else -1])
        return each_line(context.budget, partial(_folded, context.budget, width, at_spaces), block)

    return rewrite_blocks(context, options, fold)


def _folded(budget: Budget, width: int, at_spaces: bool, line: str) -> Iterator[str]:
    """For a line with characters that do not move on by one column."""
    start = 0
    while (stop := _overflow(budget, line, start, width)) < len(line):
        if at_spaces:
            stop = max(line.rfind(" ", start, stop), line.rfind("\t", start, stop)) + 1 or stop
        yield line[start:stop] + "\n"
        start = stop
    yield line[start:]


def _overflow(budget: Budget, line: str, start: int, width: int) -> int:
    """The index of the first character after `start` that does not fit."""
    column = 0
    for index in range(start, len(line)):
        character = line[index]
        if character == "\t":
            column += 8 - column % 8
        elif character == "\b":
            column = max(0, column - 1)
        else:
            column = 0 if character == "\r" else column + 1
        if column > width and index > start:
            return index
        if not (index + 1) % BATCH:
            budget.checkpoint()
    return len(line)
