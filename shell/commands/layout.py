"""nl, fold, expand and unexpand. Like GNU's, they count bytes as columns."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import partial

from shell.budget import Budget
from shell.commands.filters import BATCH, LINE_COST, charge_pieces, narrow, natural, terminated, widen
from shell.context import Context, Inputs
from shell.errors import CommandError
from shell.options import Options, Parsed

_NL = Options(
    "b|body-numbering= d|section-delimiter= f|footer-numbering= h|header-numbering= i|line-increment= "
    "l|join-blank-lines= n|number-format= p|no-renumber s|number-separator= v|starting-line-number= w|number-width="
)
_FOLD = Options("b|bytes s|spaces w|width=", digits="w")
_EXPAND = Options("i|initial t|tabs=", digits="t")
_UNEXPAND = Options("a|all first-only t|tabs=", digits="stops")

_ALIGNMENTS: dict[str, Callable[[str, int], str]] = {"ln": str.ljust, "rn": str.rjust, "rz": str.zfill}
_EXPAND_PARTS = re.compile("[^\t\b]+|.")
_UNEXPAND_PARTS = re.compile("[ \t]+|[^ \t\b]+(?: [^ \t\b]+){0,99}|.")


def run_nl(context: Context, args: list[str]) -> int:
    options = _NL.parse(args)
    numbering = _Numbering(context.budget, options)
    inputs = Inputs(context, options.operands)
    for lines in inputs.lines():
        context.budget.charge(len(numbering.margin) * len(lines))
        start = 0
        if not numbering.sections.keys().isdisjoint(lines):
            for index, line in enumerate(lines):
                if line in numbering.sections:
                    context.stdout.write(numbering.apply(lines[start:index]) + "\n")
                    numbering.enter(line)
                    start = index + 1
        context.stdout.write(numbering.apply(lines[start:]))
    return inputs.status


class _Numbering:
    def __init__(self, budget: Budget, options: Parsed) -> None:
        values = {
            "b": "t",
            "h": "n",
            "f": "n",
            "d": "\\:",
            "i": "1",
            "l": "1",
            "n": "rn",
            "s": "\t",
            "v": "1",
            "w": "6",
        }
        values.update(options.ordered)
        self.budget = budget
        self.first = self.number = _integer(values["v"], "invalid starting line number")
        self.increment = _integer(values["i"], "invalid line number increment")
        self.blank_group = natural(values["l"], "invalid line number of blank lines", 1)
        self.blanks = 0
        self.width = natural(values["w"], "invalid line number field width", 1)
        if values["n"] not in _ALIGNMENTS:
            raise CommandError(f"invalid line numbering format: ‘{values['n']}’")
        self.align = _ALIGNMENTS[values["n"]]
        self.separator = values["s"]
        self.renumber = "p" not in options
        budget.charge(self.width)
        self.margin = " " * (self.width + len(narrow(self.separator)))
        delimiter = values["d"] + ":" * (len(values["d"]) == 1)
        styles = [self._style(values[key]) for key in "fbh"]
        self.sections = {delimiter * times: style for times, style in enumerate(styles, 1) if delimiter}
        self.counts = styles[1]

    def _style(self, text: str) -> Callable[[str], bool]:
        """The test for whether a line gets a number."""
        if text.startswith("p"):
            from shell.text.patterns import Dialect, PatternError, compile_pattern

            try:
                return partial(compile_pattern(text[1:], Dialect.BRE).contains, self.budget)
            except PatternError as error:
                raise CommandError(str(error)) from None
        styles: dict[str, Callable[[str], bool]] = {"a": self._completes_group, "t": bool, "n": lambda _: False}
        if text[:1] not in styles:
            raise CommandError(f"invalid numbering style: ‘{text}’")
        return styles[text[0]]

    def _completes_group(self, line: str) -> bool:
        self.blanks = 0 if line else (self.blanks + 1) % self.blank_group
        return not self.blanks

    def enter(self, delimiter: str) -> None:
        self.counts = self.sections[delimiter]
        if self.renumber:
            self.number = self.first

    def apply(self, lines: list[str]) -> str:
        align, width, separator, margin, counts = self.align, self.width, self.separator, self.margin, self.counts
        step = self.increment
        number = self.number - step
        result = [
            f"{align(str(number := number + step), width)}{separator}{line}" if counts(line) else margin + line
            for line in lines
        ]
        self.number = number + step
        return terminated(result)


def _integer(text: str, complaint: str) -> int:
    return -natural(text[1:], complaint) if text.startswith("-") else natural(text, complaint)


def _rewrite_blocks(context: Context, options: Parsed, rewrite: Callable[[str], str]) -> int:
    inputs = Inputs(context, options.operands)
    for _, stream in inputs:
        for block in stream.blocks(context.budget):
            context.stdout.write(widen(rewrite(narrow(block))))
    return inputs.status


def run_fold(context: Context, args: list[str]) -> int:
    options = _FOLD.parse(args)
    width = min(natural(options.get("w") or "80", "invalid number of columns", 1), 1 << 30)
    at_spaces, in_bytes = "s" in options, "b" in options
    # A piece is the rest of a line if that fits, or else as much of it as does.
    piece = f".{{0,{width}}}+"
    if at_spaces:
        piece += f"(?=\n)|.{{0,{width - 1}}}[ \t]|.{{{width}}}"
    pieces = re.compile(f"({piece})\n?").findall

    def fold(block: str) -> str:
        context.budget.charge(LINE_COST * len(block) // max(1, width // 2))
        if in_bytes or not any(map(block.__contains__, "\t\b\r")):
            return "\n".join(pieces(block + "\n")[: None if at_spaces else -1])
        return _each_line(context.budget, partial(_folded, context.budget, width, at_spaces), block)

    return _rewrite_blocks(context, options, fold)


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


class _TabStops:
    """`4` is a stop every four columns. A list such as `4,10` may end in `/8` or `+8`, which repeat."""

    def __init__(self, texts: list[str]) -> None:
        items = " ".join(texts).replace(",", " ").split() or ["8"]
        self.every = self.origin = 0
        if len(items) == 1 or items[-1][0] in "/+":
            last = items.pop()
            self.every = natural(last.removeprefix("/"), "invalid tab size", 1)
            self.origin = natural(items[-1], "invalid tab size", 1) if items and last[0] == "+" else 0
        self.listed = [natural(item, "invalid tab size", 1) for item in items]
        if self.listed != sorted(set(self.listed)):
            raise CommandError("tab sizes must be ascending")

    def after(self, column: int) -> int | None:
        if self.listed and column < self.listed[-1]:
            return self.listed[bisect_right(self.listed, column)]
        return column + self.every - (column - self.origin) % self.every if self.every else None


def _each_line(budget: Budget, rewrite: Callable[[str], Iterator[str]], block: str) -> str:
    parts = []
    charge_pieces(budget, block, " \t\b")
    for line in block.split("\n"):
        for part in rewrite(line):
            parts.append(part)
            if not len(parts) % BATCH:
                budget.checkpoint()
        parts.append("\n")
    return "".join(parts[:-1])


def run_expand(context: Context, args: list[str]) -> int:
    options = _EXPAND.parse(args)
    stops, initial = _TabStops(options.all("t")), "i" in options

    def expand(block: str) -> str:
        context.budget.charge(block.count("\t") * max([stops.every, *stops.listed]))
        if stops.listed or initial or "\b" in block or "\r" in block:
            return _each_line(context.budget, partial(_expanded, stops, initial), block)
        return block.expandtabs(stops.every) if "\t" in block else block

    return _rewrite_blocks(context, options, expand)


def _expanded(stops: _TabStops, initial: bool, line: str) -> Iterator[str]:
    stop = len(line) - len(line.lstrip(" \t")) if initial else len(line)
    column = 0
    for found in _EXPAND_PARTS.finditer(line, 0, stop):
        part = found[0]
        if part == "\t":
            part = " " * ((stops.after(column) or column + 1) - column)
        column = max(0, column - 1) if part == "\b" else column + len(part)
        yield part
    yield line[stop:]


def run_unexpand(context: Context, args: list[str]) -> int:
    options = _UNEXPAND.parse(args)
    stops = _TabStops(options.all("t") + options.all("stops"))
    initial = "first-only" in options or not options.last_of("a", "t")

    def unexpand(block: str) -> str:
        if "  " not in block and "\t" not in block and stops.after(0) != 1:
            return block
        return _each_line(context.budget, partial(_unexpanded, context.budget, stops, initial), block)

    return _rewrite_blocks(context, options, unexpand)


def _unexpanded(budget: Budget, stops: _TabStops, initial: bool, line: str) -> Iterator[str]:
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


def _tabbed(budget: Budget, stops: _TabStops, blanks: str, column: int, *, leading: bool) -> tuple[str, int]:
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
