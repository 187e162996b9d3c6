"""cut."""

import re
from collections.abc import Callable
from functools import lru_cache, partial
from itertools import chain, compress

from shell.commands.filters import HUGE, narrow, natural, terminated, terminator, widen
from shell.context import Context, Inputs
from shell.errors import CommandError
from shell.options import Options, Parsed

_OPTIONS = Options(
    "b|bytes= c|characters= d|delimiter= f|fields= n complement s|only-delimited output-delimiter= z|zero-terminated"
)
#: Zero-based and half-open, sorted, without overlaps.
Ranges = tuple[slice, ...]


def run_cut(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    end = terminator(options)
    select, joiner = _selector(options)
    inputs = Inputs(context, options.operands)
    for _, stream in inputs:
        if options.get("d") == end:
            blocks = filter(None, [stream.read_all(context.budget)])
            batches = ([narrow(block).removesuffix(end)] for block in blocks)
        else:
            batches = (narrow(block).removesuffix(end).split(end) for block in stream.blocks(context.budget, end))
        for lines in batches:
            if len(joiner) > 1:
                context.budget.charge(len(joiner) * sum(map(len, lines)))
            context.stdout.write(widen(terminated(select(lines), end)))
    return inputs.status


def _selector(options: Parsed) -> tuple[Callable[[list[str]], list[str]], str]:
    """What cuts a batch of lines, and what it puts between their parts."""
    lists = [(key, value) for key, value in options.ordered if key in ("b", "c", "f")]
    if len(lists) != 1:
        raise CommandError(
            "only one list may be specified" if lists else "you must specify a list of bytes, characters, or fields"
        )
    kind, text = lists[0]
    ranges = parse_ranges(text, "field" if kind == "f" else "byte/character", "complement" in options)
    delimiter, joiner = options.get("d"), options.get("output-delimiter")
    joiner = "" if joiner is None else narrow(joiner) or "\0"
    if kind != "f":
        if delimiter is not None:
            raise CommandError("an input delimiter may be specified only when operating on fields")
        if "s" in options:
            raise CommandError("suppressing non-delimited lines makes sense only when operating on fields")
        return partial(_cut_bytes, ranges, joiner), joiner
    delimiter = "\t" if delimiter is None else narrow(delimiter) or "\0"
    if len(delimiter) > 1:
        raise CommandError("the delimiter must be a single character")
    return partial(_cut_fields, ranges, delimiter, joiner or delimiter, "s" in options), joiner


@lru_cache(maxsize=64)
def parse_ranges(text: str, unit: str, complement: bool) -> Ranges:
    merged: list[tuple[int, int]] = []
    for start, stop in sorted(_range(item, unit) for item in re.split("[, \t]", text)):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(stop, merged[-1][1]))
        else:
            merged.append((start, stop))
    if complement:
        edges = [0, *chain.from_iterable(merged), HUGE]
        merged = [(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True) if start < stop]
    return tuple(slice(start, stop) for start, stop in merged) or (slice(0, 0),)


def _range(item: str, unit: str) -> tuple[int, int]:
    if item == "-":
        raise CommandError("invalid range with no endpoint: -")
    low, dash, high = item.partition("-")
    first = natural(low or ("1" if dash else "0"), f"invalid {unit} value")
    last = natural(high, f"invalid {unit} value") if high else HUGE if dash else first
    if not first:
        raise CommandError(f"{unit}s are numbered from 1")
    if last < first:
        raise CommandError("invalid decreasing range")
    return first - 1, last


def _cut_bytes(ranges: Ranges, joiner: str, lines: list[str]) -> list[str]:
    first, *others = ranges
    result = [line[first] for line in lines]
    longest = max(map(len, lines)) if others else 0
    for part in others:
        if part.start >= longest:
            break
        result = [
            done + joiner + more if (more := line[part]) else done for done, line in zip(result, lines, strict=True)
        ]
    return result


def _cut_fields(ranges: Ranges, delimiter: str, joiner: str, only_delimited: bool, lines: list[str]) -> list[str]:
    if only_delimited:
        lines = [line for line in lines if delimiter in line]
    needed, join = ranges[-1].stop or 1, joiner.join
    if len(ranges) == 1:
        part = ranges[0]
        return [join(line.split(delimiter, needed)[part]) if delimiter in line else line for line in lines]
    widest = min(needed, max(map(len, lines), default=0) + 1)
    wanted = [False] * widest
    for part in ranges:
        wanted[part] = [True] * len(wanted[part])
    return [join(compress(line.split(delimiter, needed), wanted)) if delimiter in line else line for line in lines]
