"""expand: turns tabs into spaces."""

import re
from collections.abc import Iterator
from functools import partial

from shell.commands.helpers.layout import TabStops, each_line, rewrite_blocks
from shell.context import Context
from shell.options import Options

_OPTIONS = Options("i|initial t|tabs=", digits="t")
_EXPAND_PARTS = re.compile("[^\t\b]+|.")


def run_expand(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    stops, initial = TabStops(options.all("t")), "i" in options

    def expand(block: str) -> str:
        context.budget.charge(block.count("\t") * max([stops.every, *stops.listed]))
        if stops.listed or initial or "\b" in block or "\r" in block:
            return each_line(context.budget, partial(_expanded, stops, initial), block)
        return block.expandtabs(stops.every) if "\t" in block else block

    return rewrite_blocks(context, options, expand)


def _expanded(stops: TabStops, initial: bool, line: str) -> Iterator[str]:
    stop = len(line) - len(line.lstrip(" \t")) if initial else len(line)
    column = 0
    for found in _EXPAND_PARTS.finditer(line, 0, stop):
        part = found[0]
        if part == "\t":
            part = " " * ((stops.after(column) or column + 1) - column)
        column = max(0, column - 1) if part == "\b" else column + len(part)
        yield part
    yield line[stop:]
