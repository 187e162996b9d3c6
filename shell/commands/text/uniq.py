"""uniq."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from operator import ne, sub

from shell.commands.helpers.filters import (
    at_most,
    create_or_fail,
    narrow,
    natural,
    open_or_fail,
    remembered,
    repeated,
    terminated,
    terminator,
)
from shell.context import Context
from shell.errors import CommandError
from shell.options import Options, Parsed
from shell.streams import to_bytes

_OPTIONS = Options(
    "c|count d|repeated D all-repeated=? f|skip-fields= group=? i|ignore-case s|skip-chars= u|unique "
    "z|zero-terminated w|check-chars=",
    digits="f",
)


class _Comparison:
    """Which part of each line counts."""

    def __init__(self, options: Parsed) -> None:
        self.fields = natural(options.get("f") or "0", "invalid number of fields to skip")
        self.start = natural(options.get("s") or "0", "invalid number of bytes to skip")
        width = options.get("w")
        self.stop = None if width is None else self.start + natural(width, "invalid number of bytes to compare")
        self.ignore_case = "i" in options

    def keys(self, lines: list[str]) -> list[str] | list[bytes]:
        if self.fields:
            skip = re.compile(repeated(r"[ \t\n]*+[^ \t\n]++", min(self.fields, 1 << 30))).match
            lines = [line[found.end() :] if (found := skip(line)) else "" for line in lines]
        if self.start or self.stop is not None:
            part = slice(self.start, self.stop)
            lines = [narrow(line)[part] for line in lines]
        return [to_bytes(line).lower() for line in lines] if self.ignore_case else lines

    def changes(self, lines: list[str]) -> list[bool]:
        """For each line after the first, whether it differs from the one before."""
        keys = self.keys(lines)
        return list(map(ne, keys, keys[1:]))


@remembered
def _read_arguments(args: Sequence[str]) -> tuple[Parsed, _Comparison, str | None, bool]:
    """With the options: the comparison, the spelling of -D if it is given, and whether runs must be counted."""
    options = _OPTIONS.parse(args)
    every_repeat, counting = options.last_of("D", "all-repeated"), bool(options.last_of("c", "d", "u"))
    if "group" in options and (every_repeat or counting):
        raise CommandError("--group is mutually exclusive with -c/-d/-D/-u")
    if every_repeat and "c" in options:
        raise CommandError("printing all duplicated lines and repeat counts is meaningless")
    return options, _Comparison(options), every_repeat, counting


def run_uniq(context: Context, args: list[str]) -> int:
    options, comparison, every_repeat, counting = _read_arguments(args)
    source, target = [*at_most(2, options.operands), "-", "-"][:2]
    end = terminator(options)
    with open_or_fail(context, source) as stream, create_or_fail(context, None if target == "-" else target) as out:
        lines = stream.lines(context.budget, end)
        if "group" in options:
            method = _method(options.get("group") or "separate", "separate", "prepend", "append", "both")
            results = _grouped(lines, comparison, method)
        elif every_repeat:
            method = _method(options.get(every_repeat) or "none", "none", "prepend", "separate")
            results = _repeats(lines, comparison, method, with_last="u" not in options)
        elif counting:
            results = _counted(_runs(lines, comparison), options)
        else:
            results = (list(compress(batch, starts)) for batch, starts in _marked(lines, comparison))
        for batch in results:
            out.write(terminated(batch, end))
    return 0


def _method(given: str, *methods: str) -> str:
    for method in methods:
        if method.startswith(given):
            return method
    raise CommandError(f"invalid argument ‘{given}’; valid arguments are {', '.join(methods)}")


def _marked(batches: Iterable[list[str]], comparison: _Comparison) -> Iterator[tuple[list[str], list[bool]]]:
    """Each batch, with whether each of its lines starts a run."""
    previous: list[str] = []
    for lines in batches:
        changes = comparison.changes(previous + lines)
        yield lines, changes if previous else [True, *changes]
        previous = lines[-1:]


def _runs(batches: Iterable[list[str]], comparison: _Comparison) -> Iterator[tuple[list[str], list[int]]]:
    """The first lines and the lengths of the runs that each batch completes."""
    firsts: list[str] = []
    positions: list[int] = []
    seen = 0
    for lines, starts in _marked(batches, comparison):
        firsts += compress(lines, starts)
        positions += compress(range(seen, seen + len(lines)), starts)
        seen += len(lines)
        if len(firsts) > 1:
            yield firsts[:-1], list(map(sub, positions[1:], positions))
            del firsts[:-1], positions[:-1]
    yield firsts, [seen - position for position in positions]


def _counted(runs: Iterable[tuple[list[str], list[int]]], options: Parsed) -> Iterator[list[str]]:
    single, repeated = "d" not in options, "u" not in options
    for lines, counts in runs:
        if not (single and repeated):
            wanted = [single if count == 1 else repeated for count in counts]
            lines, counts = list(compress(lines, wanted)), list(compress(counts, wanted))
        if "c" in options:
            labels = {count: f"{count:7} " for count in set(counts)}
            lines = [labels[count] + line for count, line in zip(counts, lines, strict=True)]
        yield lines


def _grouped(batches: Iterable[list[str]], comparison: _Comparison, method: str) -> Iterator[list[str]]:
    started = False
    for lines, starts in _marked(batches, comparison):
        result = []
        for line, start in zip(lines, starts, strict=True):
            if start and (started or method in ("prepend", "both")):
                result.append("")
            result.append(line)
            started = True
        yield result
    if started and method in ("append", "both"):
        yield [""]


def _repeats(
    batches: Iterable[list[str]], comparison: _Comparison, method: str, *, with_last: bool
) -> Iterator[list[str]]:
    previous, repeating, gap = "", False, method == "prepend"
    for lines, starts in _marked(batches, comparison):
        result = []
        for line, start in zip(lines, starts, strict=True):
            if not start and not repeating:
                if gap:
                    result.append("")
                gap = method != "none"
            if not start or (repeating and with_last):
                result.append(previous)
            previous, repeating = line, not start
        yield result
    if repeating and with_last:
        yield [previous]
