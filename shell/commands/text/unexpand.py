"""unexpand: turns spaces into tabs."""

import re
from collections.abc import Iterator
from functools import partial

from shell.budget import Budget
from shell.commands.helpers.filters import BATCH
from shell.commands.helpers.layout import TabStops, each_line, rewrite_blocks
from shell.context import Context
from shell.options import Options

_OPTIONS = Options("a|all first-only t|tabs=", digits="stops")
_UNEXPAND_PARTS = re.compile("[ \t]+|[^ \t\b]+(?: [^ \t\b]+){0,99}|.")


def run_unexpand(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    stops = TabStops(options.all("t") + options.all("stops"))
    initial = "first-only" in options or not options.last_of("a", "t")

    def unexpand(block: str) -> str:
        if "  " not in block and "\t" not in block and stops.after(0) != 1:
            return block
        return each_line(context.budget, partial(_unexpanded, context.budget, stops, initial), block)

    return rewrite_blocks(context, options, unexpand)


def _unexpanded(budget: Budget, stops: TabStops, initial: bool, line: str) -> Iterator[str]:
    stop = len(line) - len(line.lstrip(" \t")) if initial else len(line)
    column = 0
    for found in _UNEXPAND_PARTS.finditer(line, 0, stop):
        part = found[0]
        if part[0] in " \t":
            part, column = _tabbed(budget, stops, part, column, leading=not found.start())
        else:
            column = max(0, column - 1) if part == "\b" else column + len(part)
        yield part
    yield line[stop:]


def _tabbed(budget: Budget, stops: TabStops, blanks: str, column: int, *, leading: bool) -> tuple[str, int]:
    """A run of blanks that starts at `column`, with tabs where they fit, and the column where it ends."""
    tabs = used = 0
    while (stop := stops.after(column)) is not None:
        length = (blanks.find("\t", used, used + stop - column) + 1 or used + stop - column) - used
        if used + length > len(blanks):
            break
        if not (tabs + 1) % BATCH:
            budget.checkpoint()
        tabs, used, column = tabs + 1, used + length, stop
    # A lone space between words stays a space.
    kept = blanks == " " and not leading
    return blanks if kept else "\t" * tabs + blanks[used:], column + len(blanks) - used
