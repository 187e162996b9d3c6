"""Lists of fields or bytes, such as `1,3-5`, for cut and numfmt."""

import re
from itertools import chain

from shell.commands.helpers.filters import HUGE, natural
from shell.errors import CommandError

_MOST_RANGES = 2000
#: Zero-based and half-open, sorted, without overlaps.
Ranges = tuple[slice, ...]


def parse_ranges(text: str, unit: str, complement: bool) -> Ranges:
    items = re.split("[, \t]", text, maxsplit=_MOST_RANGES)
    if len(items) > _MOST_RANGES:
        raise CommandError(f"a list may hold at most {_MOST_RANGES} items; use ranges such as 1-5")
    merged: list[tuple[int, int]] = []
    for start, stop in sorted(_range(item, unit) for item in items):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(stop, merged[-1][1]))
        else:
            merged.append((start, stop))
    if complement:
        edges = [0, *chain.from_iterable(merged), HUGE]
        merged = [(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True) if start < stop]
    return tuple(slice(start, stop) for start, stop in merged) or (slice(HUGE - 1, HUGE),)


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
