"""cut: picks fields or bytes from each line."""

import re
from collections.abc import Sequence
from itertools import pairwise
from operator import itemgetter

from shell.budget import Budget
from shell.commands.helpers.filters import charge_pieces, narrow, remembered, terminated, terminator, widen
from shell.commands.helpers.ranges import Ranges, parse_ranges
from shell.context import Context, Inputs
from shell.costs import STRING_COST, character_size
from shell.errors import CommandError
from shell.options import Options, Parsed

_OPTIONS = Options(
    "b|bytes= c|characters= d|delimiter= f|fields= n complement s|only-delimited output-delimiter= z|zero-terminated"
)
_FAR = 1 << 30
#: Ends the one record that a whole file makes when lines are the fields. No byte has this value.
_END_OF_FILE = "\u0100"


def run_cut(context: Context, args: list[str]) -> int:
    options, cutter = _read_arguments(args)
    budget, end = context.budget, terminator(options)
    inputs = Inputs(context, options.operands)
    for _, stream in inputs:
        for block in filter(None, [stream.read_all(budget)]) if cutter.end != end else stream.blocks(budget, end):
            text = cutter.cut(budget, narrow(block).removesuffix(end) + cutter.end)
            context.stdout.write(widen(text.replace(cutter.end, end)))
    return inputs.status


class _Bytes:
    def __init__(self, ranges: Ranges, joiner: str, end: str) -> None:
        self.ranges = ranges
        self.joiner = joiner
        self.end = end

    def cut(self, budget: Budget, text: str) -> str:
        lines, joiner = text[:-1].split(self.end), self.joiner
        first, *others = self.ranges
        if not others:
            return terminated([line[first] for line in lines], self.end)
        budget.charge((STRING_COST + len(joiner)) * len(lines) * len(others))
        parts = itemgetter(*self.ranges)
        return terminated([joiner.join(filter(None, parts(line))) for line in lines], self.end)


class _Fields:
    """One pattern, with a group for each range, cuts a whole block of lines."""

    def __init__(self, ranges: Ranges, delimiter: str, joiner: str, end: str, only_delimited: bool) -> None:
        self.delimiter = delimiter
        self.joiner = joiner
        self.end = end = _END_OF_FILE if delimiter == end else end
        self.only_delimited = only_delimited
        self.groups = len(ranges)
        mark = re.escape(delimiter)
        field, rest = f"[^{mark}{end}]*+", f"[^{end}]*+"

        def more(count: int) -> str:
            """Up to that many further fields, each with the delimiter before it."""
            if count < 2:
                return f"(?:{mark}{field}|)" * count
            return rest if count > _FAR else f"(?:{mark}{field}){{0,{count}}}"

        first = ranges[0]
        # A line with too few fields gives nothing, but one without any delimiter is kept whole.
        skipped = min(first.start, _FAR)
        passed = (field + mark) * skipped if skipped < 8 else f"(?:{field}{mark}){{{skipped}}}"
        source = f"(?:{passed}|{field}{mark}{rest}|)" if skipped else ""
        source += f"({field}{more(first.stop - first.start - 1)})"
        for before, part in pairwise(ranges):
            source += f"{more(part.start - before.stop)}({more(part.stop - part.start)})"
        self.find = re.compile(source + rest + end).findall

    def cut(self, budget: Budget, text: str) -> str:
        delimiter, end = self.delimiter, self.end
        charge_pieces(budget, text, delimiter)
        if self.only_delimited:
            text = terminated([line for line in text.split(end) if delimiter in line], end)
        if self.groups == 1:
            text = terminated(self.find(text), end)
        else:
            budget.charge(STRING_COST * self.groups * text.count(end))
            text = terminated(list(map("".join, self.find(text))), end)
        if len(self.joiner) > 1:
            budget.charge(len(self.joiner) * character_size(self.joiner) * text.count(delimiter))
        return text.replace(delimiter, self.joiner)


@remembered
def _read_arguments(args: Sequence[str]) -> tuple[Parsed, _Bytes | _Fields]:
    options = _OPTIONS.parse(args)
    lists = [(key, value) for key, value in options.ordered if key in ("b", "c", "f")]
    if len(lists) != 1:
        raise CommandError(
            "only one list may be specified" if lists else "you must specify a list of bytes, characters, or fields"
        )
    kind, text = lists[0]
    ranges = parse_ranges(text, "field" if kind == "f" else "byte/character", "complement" in options)
    delimiter, joiner, end = options.get("d"), options.get("output-delimiter"), terminator(options)
    joiner = "" if joiner is None else narrow(joiner) or "\0"
    if kind != "f":
        if delimiter is not None:
            raise CommandError("an input delimiter may be specified only when operating on fields")
        if "s" in options:
            raise CommandError("suppressing non-delimited lines makes sense only when operating on fields")
        return options, _Bytes(ranges, joiner, end)
    delimiter = "\t" if delimiter is None else narrow(delimiter) or "\0"
    if len(delimiter) > 1:
        raise CommandError("the delimiter must be a single character")
    return options, _Fields(ranges, delimiter, joiner or delimiter, end, "s" in options)
