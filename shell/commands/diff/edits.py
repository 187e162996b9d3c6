"""Finds the lines that differ, and among equally short answers chooses the one that GNU diff does.

The steps are: set aside the common start and end; drop lines that would only mislead the search; run Myers's
O(ND) search from both ends; and slide each run of changes to where it reads best.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress, count
from math import isqrt
from operator import ne
from typing import NamedTuple

from shell.budget import Budget
from shell.commands.helpers.filters import BATCH, T, batches, map_batches

_KEPT, _UNMATCHED, _COMMON = b"\0", b"\1", b"\2"
_DROPPABLE_RUN = re.compile(b"\1(?:[\1\2]*\1)?")
#: How many diagonals the search may visit before it settles for short answers rather than the shortest.
_EFFORT = 6_000_000
_LEAST_DEPTH = 24


class Edit(NamedTuple):
    """The lines `old` of the first file give way to the lines `new` of the second."""

    old: range
    new: range


def matching_length(left: Iterable[str], right: Iterable[str], most: int) -> int:
    return min(most, next(compress(count(), map(ne, left, right)), most))


def find_edits(budget: Budget, old: Sequence[str], new: Sequence[str], start: int, *, minimal: bool) -> list[Edit]:
    """The edits, with lines numbered from `start`."""
    if minimal:
        changed = [bytearray(len(old)), bytearray(len(new))]
    else:
        changed = [_misleading(budget, old, new), _misleading(budget, new, old)]
    places = [_unmarked(budget, range(len(marks)), marks) for marks in changed]
    search = _Search(budget, _unmarked(budget, old, changed[0]), _unmarked(budget, new, changed[1]), minimal)
    for edit in search.differences():
        for marks, kept, span in zip(changed, places, edit, strict=True):
            for index in kept[span.start : span.stop]:
                marks[index] = 1
    for marks in changed:
        marks.append(0)  # Stands both after the last line and, as index -1, before the first.
    _slide(budget, old, changed[0], changed[1])
    _slide(budget, new, changed[1], changed[0])
    return list(_edits(budget, changed[0], changed[1], start))


def _unmarked(budget: Budget, items: Sequence[T], marks: bytearray) -> list[T]:
    wanted = iter(marks.translate(b"\1" + bytes(255)))
    return map_batches(budget, lambda batch: compress(batch, wanted), items)


def _misleading(budget: Budget, lines: Sequence[str], others: Sequence[str]) -> bytearray:
    """Marks the lines that the other file lacks, and very common lines that stand deep among those."""
    counts: Counter[str] = Counter()
    for batch in batches(budget, others):
        counts.update(batch)
    many, matches = 5 * _rough_root(len(lines) // 64), counts.get
    kinds = bytes(
        map_batches(budget, lambda batch: [1 if not (n := matches(line)) else 2 * (n > many) for line in batch], lines)
    )
    marks = bytearray(kinds.replace(_COMMON, _KEPT))
    for found in _DROPPABLE_RUN.finditer(kinds) if _COMMON in kinds else ():
        run = found[0]
        if 0 < 4 * run.count(_COMMON) <= len(run):
            budget.checkpoint()
            run = re.sub(b"\2{%d,}" % (_rough_root(len(run) // 4) + 1), lambda long: bytes(len(long[0])), run)
            marks[found.start() : found.end()] = _spare_edge(_spare_edge(run)[::-1])[::-1].replace(_COMMON, _UNMATCHED)
    return marks


def _rough_root(number: int) -> int:
    return 1 << max(0, number.bit_length() - 1) // 2


def _spare_edge(run: bytes) -> bytes:
    """Keep the common lines before the first three unmatched in a row, or the first that is eight lines in."""
    edge = min((at for at in (run.find(_UNMATCHED * 3), run.find(_UNMATCHED, 8)) if at >= 0), default=len(run))
    return run[:edge].replace(_COMMON, _KEPT) + run[edge:]


class _Search:
    """A point is `x` lines into the old file and `y` into the new, and lies on the diagonal `x - y`."""

    def __init__(self, budget: Budget, old: list[str], new: list[str], minimal: bool) -> None:
        self.budget = budget
        self.old = old
        self.new = new
        self.minimal = minimal
        self.effort = _EFFORT
        #: The furthest `x` reached on each diagonal. Negative diagonals index from the end.
        self.ahead = [0] * (len(old) + len(new) + 3)
        self.behind = self.ahead.copy()

    def differences(self) -> Iterator[Edit]:
        old, new = self.old, self.new
        boxes = [(0, len(old), 0, len(new))]
        while boxes:
            left, right, top, bottom = boxes.pop()
            while left < right and top < bottom and old[left] == new[top]:
                left, top = left + 1, top + 1
                if not left % BATCH:
                    self.budget.checkpoint()
            while left < right and top < bottom and old[right - 1] == new[bottom - 1]:
                right, bottom = right - 1, bottom - 1
                if not right % BATCH:
                    self.budget.checkpoint()
            if left == right or top == bottom:
                yield Edit(range(left, right), range(top, bottom))
            else:
                x, y = self._midpoint(left, right, top, bottom)
                boxes += (x, right, y, bottom), (left, x, top, y)

    def _midpoint(self, left: int, right: int, top: int, bottom: int) -> tuple[int, int]:
        """A point halfway along a shortest path through the box."""
        old, new, ahead, behind = self.old, self.new, self.ahead, self.behind
        bounds = range(left - bottom, right - top + 1)
        forward, backward = range(left - top, left - top - 1, -2), range(right - bottom, right - bottom - 1, -2)
        ahead[left - top], behind[right - bottom] = left, right
        deepest = max(_LEAST_DEPTH, isqrt(max(0, self.effort) // 2))
        for depth in count(1):
            self.budget.checkpoint()
            self.effort -= 2 * len(forward)
            forward = _widened(forward, bounds, ahead, -1)
            for diagonal in forward:
                below, above = ahead[diagonal - 1], ahead[diagonal + 1]
                x = above if below < above else below + 1
                y = x - diagonal
                while x < right and y < bottom and old[x] == new[y]:
                    x, y = x + 1, y + 1
                ahead[diagonal] = x
                if behind[diagonal] <= x and diagonal in backward:
                    return x, y
            backward = _widened(backward, bounds, behind, len(old) + len(new) + 1)
            for diagonal in backward:
                below, above = behind[diagonal - 1], behind[diagonal + 1]
                x = below if below < above else above - 1
                y = x - diagonal
                while x > left and y > top and old[x - 1] == new[y - 1]:
                    x, y = x - 1, y - 1
                behind[diagonal] = x
                if x <= ahead[diagonal] and diagonal in forward:
                    return x, y
            if depth >= deepest and not self.minimal:
                break
        # Too costly: split where either search has got furthest.
        reached = [(x := min(ahead[d], right, bottom + d), x - d) for d in forward]
        returned = [(x := max(behind[d], left, top + d), x - d) for d in backward]
        first, last = max(reached, key=sum), min(returned, key=sum)
        return first if sum(first) - left - top > right + bottom - sum(last) else last


def _widened(diagonals: range, bounds: range, reach: list[int], unreached: int) -> range:
    """The diagonals that one more edit leads to, from the highest down."""
    high, low = diagonals[0] + 1, diagonals[-1] - 1
    if high in bounds:
        reach[high + 1] = unreached
    else:
        high -= 2
    if low in bounds:
        reach[low - 1] = unreached
    else:
        low += 2
    return range(high, low - 1, -2)


def _slide(budget: Budget, lines: Sequence[str], changed: bytearray, other: bytearray) -> None:
    """Move each run of changes over equal lines: to merge with its neighbours, then as far down as it goes, unless
    it can stand opposite a change in the other file. `facing` is the other file's line that matches line `stop`."""
    stop, facing = 0, other.index(0)
    while (start := changed.find(1, stop)) >= 0:
        budget.checkpoint()
        facing = _skip_unchanged(other, facing, start - stop)
        stop, length = changed.index(0, start), 0
        while length != stop - start:
            length = stop - start
            while start and lines[start - 1] == lines[stop - 1]:
                stop -= 1
                changed[start - 1], changed[stop] = 1, 0
                start, facing = changed.rfind(0, 0, start) + 1, other.rfind(0, 0, facing)
            opposite = stop if other[facing - 1] else len(lines)
            while stop < len(lines) and lines[start] == lines[stop]:
                changed[start], changed[stop] = 0, 1
                start, stop, facing = start + 1, changed.index(0, stop), other.index(0, facing + 1)
                if other[facing - 1]:
                    opposite = stop
        while opposite < stop:
            start, stop, facing = start - 1, stop - 1, other.rfind(0, 0, facing)
            changed[start], changed[stop] = 1, 0


def _skip_unchanged(changed: bytearray, index: int, lines: int) -> int:
    """The unchanged line that is `lines` unchanged lines after the one at `index`."""
    while lines:
        start = changed.index(0, index + 1)
        index = start + lines - 1
        lines = changed.count(1, start, index + 1)
    return index


def _edits(budget: Budget, old: bytearray, new: bytearray, start: int) -> Iterator[Edit]:
    old, new = old + b"\1", new + b"\1"
    x = y = 0
    next_x = next_y = -1
    while True:
        budget.checkpoint()
        next_x = next_x if next_x >= x else old.index(1, x)
        next_y = next_y if next_y >= y else new.index(1, y)
        same = min(next_x - x, next_y - y)
        x, y = x + same, y + same
        if x == len(old) - 1:
            return
        stop_x, stop_y = old.index(0, x), new.index(0, y)
        yield Edit(range(start + x, start + stop_x), range(start + y, start + stop_y))
        x, y = stop_x, stop_y
