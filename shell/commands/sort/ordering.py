"""Sorting, merging and checking lines by a list of keys."""

import heapq
from bisect import bisect_right
from collections.abc import Callable, Sequence
from functools import cmp_to_key
from itertools import compress, islice, pairwise
from operator import ne
from typing import Any, NamedTuple

from shell.budget import Budget
from shell.commands.helpers.filters import BATCH, map_batches
from shell.commands.sort.keys import Key
from shell.costs import ENTRY_COST

#: The most items that one uninterruptible sort takes on.
_RUN = 25_000


class Ordering(NamedTuple):
    budget: Budget
    #: The most significant first, with the last-resort comparison as one more key.
    keys: list[Key]
    separator: str | None
    end: str

    def sorted(self, lines: list[str]) -> list[str]:
        """One stable pass for each key, from the least significant."""
        for key in reversed(self.keys) if len(lines) > 1 else ():
            lines = self._sorted_by(key, lines)
        return lines

    def merged(self, lines: list[str], starts: list[int]) -> list[str]:
        """Merge the files that begin at `starts`, whether or not each is in order."""
        queues = [range(start, stop) for start, stop in pairwise([*starts, len(lines)])]
        order = heapq.merge(*queues, key=cmp_to_key(self._comparison(lines)))
        return map_batches(self.budget, lambda batch: [lines[index] for index in islice(order, len(batch))], lines)

    def distinct(self, lines: list[str]) -> list[str]:
        """The first of each run of lines with equal keys."""
        kept = lines[:1]
        for start in range(1, len(lines), BATCH):
            batch = lines[start - 1 : start + BATCH]
            columns = [self._values(key, batch) for key in self.keys]
            values = columns[0] if len(columns) == 1 else list(zip(*columns, strict=True))
            kept += compress(batch[1:], map(ne, values, values[1:]))
        return kept

    def first_disorder(self, lines: list[str], *, strict: bool) -> int | None:
        """The index of the first line that should come before the one above it."""
        compare, least = self._comparison(lines), 0 if strict else 1
        return next((index for index in range(1, len(lines)) if compare(index - 1, index) >= least), None)

    def _values(self, key: Key, lines: Sequence[str]) -> Sequence[Any]:
        self.budget.checkpoint()
        return key.values(self.budget, lines, self.separator, self.end)

    def _comparison(self, lines: list[str]) -> Callable[[int, int], int]:
        """Compares two of the lines, given their indexes."""
        self.budget.charge(ENTRY_COST * len(lines) * sum(not key.is_plain() for key in self.keys))
        columns = [(self._values(key, lines), "r" in key.modifiers) for key in self.keys]

        def compare(left: int, right: int) -> int:
            for values, descending in columns:
                if values[left] != values[right]:
                    return 1 if (values[left] > values[right]) != descending else -1
            return 0

        return compare

    def _sorted_by(self, key: Key, lines: list[str]) -> list[str]:
        budget, descending = self.budget, "r" in key.modifiers
        # Reversing before and after keeps equal lines in their order.
        if descending:
            lines.reverse()
        if key.is_plain():
            lines = _sorted_in_steps(budget, lines, None)
        else:
            budget.charge(ENTRY_COST * len(lines))
            values = list(self._values(key, lines))
            order = _sorted_in_steps(budget, range(len(lines)), values.__getitem__)
            while len(values) > BATCH:  # Freeing them all at once would be one long call.
                budget.checkpoint()
                del values[-BATCH:]
            lines = map_batches(budget, lambda batch: [lines[index] for index in batch], order)
        if descending:
            lines.reverse()
        return lines


def _sorted_in_steps(budget: Budget, items: Sequence[Any], key: Callable[[Any], Any] | None) -> list[Any]:
    """A stable sort with checkpoints: sort runs, then merge them one range of values at a time."""
    runs = []
    for start in range(0, len(items), _RUN):
        budget.checkpoint()
        runs.append(sorted(items[start : start + _RUN], key=key))
    if len(runs) == 1:
        return runs[0]
    stride = max(1, _RUN // (2 * len(runs) or 1))
    samples: list[Any] = [item if key is None else key(item) for run in runs for item in run[::stride]]
    result: list[Any] = []
    starts = [0] * len(runs)
    for bound in [*sorted(samples)[len(runs) :: len(runs) or 1], None]:
        budget.checkpoint()
        merged: list[Any] = []
        for number, run in enumerate(runs):
            stop = len(run) if bound is None else bisect_right(run, bound, starts[number], key=key)
            merged += run[starts[number] : stop]
            starts[number] = stop
        merged.sort(key=key)
        result += merged
    return result
