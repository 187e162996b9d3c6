"""A list of calls, in as much detail as there is room for. The calls of one tool are a batch:

    line 2: refund {"currency":"usd"}, 2 calls:
      {"id":7} -> re_81
      {"id":9} -> re_82

With little room, that is `line 2: refund {…}, 2 calls, by id: 7,9`.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import accumulate, groupby
from typing import TYPE_CHECKING, NamedTuple

from scripted_tool.report.comparison import Comparison, Params, Path
from scripted_tool.support.text import as_unicode, clipped

if TYPE_CHECKING:
    from scripted_tool.result import ToolCall


class _Detail(NamedTuple):
    """How many characters each part may take. Parameters that tell calls apart are shown whatever they take."""

    outcome: int
    #: What a whole batch shares: its parameters, and apart from those, its outcome.
    common: int
    #: A call's own parameters, other than the telling ones.
    others: int
    #: A longer value is shown as an excerpt.
    value: int


_DETAILS = (
    _Detail(outcome=100, common=400, others=200, value=80),
    _Detail(outcome=40, common=400, others=200, value=80),
    _Detail(outcome=0, common=400, others=200, value=80),
    _Detail(outcome=0, common=60, others=200, value=80),
    _Detail(outcome=0, common=60, others=40, value=40),
    _Detail(outcome=0, common=60, others=0, value=40),
    _Detail(outcome=0, common=0, others=0, value=40),
    _Detail(outcome=0, common=0, others=0, value=12),
)
_MOST_COLUMNS = 4
_MOST_LINE_NUMBERS = 4
_SHORTEST_RANGE = 5
_INTEGER = re.compile(r'("?)(0|[1-9][0-9]{0,29})\1')


class _Entry(NamedTuple):
    text: str
    #: How many calls it stands for.
    calls: int


@dataclass(frozen=True, slots=True)
class _Block:
    """A batch as text."""

    heading: str
    calls: int
    entries: list[_Entry]
    separator: str = ""

    def text(self, most_entries: int | None = None) -> str:
        entries = self.entries
        if most_entries is None or len(entries) <= most_entries:
            return self.heading + self.separator.join(entry.text for entry in entries)
        # The last calls say where to go on from.
        first, last = entries[: most_entries // 2], entries[len(entries) - (most_entries + 1) // 2 :]
        gap = f"[… {self.calls - sum(entry.calls for entry in first + last)} not shown …]"
        return self.heading + self.separator.join([*(each.text for each in first), gap, *(each.text for each in last)])


class Batch:
    """The calls of one tool that ended in the same way."""

    def __init__(self, comparison: Comparison, members: list[tuple[ToolCall, Params]]) -> None:
        self._comparison = comparison
        self._members = members
        self._lines = sorted({call.line for call, _ in members})
        uses = Counter(item for _, params in members for item in params.values.items())
        self._common = dict.fromkeys(path for (path, _), count in uses.items() if count == len(members))
        self._telling = {path for _, params in members for path in params.telling}
        paths = dict.fromkeys(path for path, _ in uses)
        self._columns = [path for path in paths if path in self._telling and path not in self._common]
        self._ended_alike = len({outcome_of(call) for call, _ in members}) == 1
        self._blocks: dict[_Detail, _Block] = {}

    def __len__(self) -> int:
        return len(self._members)

    def block(self, detail: _Detail) -> _Block:
        if detail not in self._blocks:
            self._blocks[detail] = self._block(detail)
        return self._blocks[detail]

    def _block(self, detail: _Detail) -> _Block:
        first, params = self._members[0]
        common = self._object(params, self._common, self._telling, detail.common, detail.value)
        heading = f"{_line_numbers(self._lines)}: {first.name}"
        outcomes = [outcome_of(call, detail.outcome) for call, _ in self._members]
        shared = ""
        if self._ended_alike:
            # Said once, why a whole batch failed is worth as much as its parameters.
            shared = outcomes[0] if first.status == "ok" else outcome_of(first, detail.common // 2)
            outcomes = [""] * len(self)
        if not self._columns and not any(outcomes):
            return _Block(_times(f"{heading} {common}{shared}", len(self)), len(self), [])
        heading += f"{f' {common}' if self._common else ''}, {len(self)} calls{shared and f', each{shared}'}"
        if not detail.others and len(self._columns) <= _MOST_COLUMNS:
            names = _tuple([".".join(key[1:-1] for key in path) for path in self._columns])
            cells = _counted(self._cells(params, detail.value) for _, params in self._members)
            return _Block(f"{heading}, by {names}: ", len(self), _with_ranges(cells), ",")
        rows = (self._row(*member, detail) + outcome for member, outcome in zip(self._members, outcomes, strict=True))
        return _Block(f"{heading}:\n  ", len(self), _counted(rows), "\n  ")

    def _row(self, call: ToolCall, params: Params, detail: _Detail) -> str:
        own = [path for path in params.values if path not in self._common]
        line = f"line {call.line}: " if len(self._lines) > 1 and detail.others else ""
        return line + self._object(params, own, params.telling, detail.others, detail.value)

    def _cells(self, params: Params, width: int) -> str:
        excerpt = self._comparison.excerpt
        return _tuple([excerpt(params, path, width) if path in params.values else "unset" for path in self._columns])

    def _object(self, params: Params, paths: Iterable[Path], telling: set[Path], room: int, width: int) -> str:
        """The telling parameters, and as many others as fit. The short go first, so an id outlasts a long note."""
        paths = list(paths)
        kept = {}
        for path in sorted(paths, key=lambda path: (path not in telling, len(params.values[path]))):
            value = self._comparison.excerpt(params, path, width)
            if path not in telling and (room := room - len(value) - len(path[-1]) - 2) < 0:
                break
            kept[path] = value
        members = _members([(path, kept[path]) for path in paths if path in kept])
        return f"{{{','.join(members if len(kept) == len(paths) else [*members, '…'])}}}"


def batches(lists: list[list[ToolCall]]) -> list[list[Batch]]:
    """Each list's batches. Calls are compared across the lists: one that failed must not look like one that ran."""
    by_tool = defaultdict(list)
    for calls in lists:
        for call in calls:
            by_tool[call.name].append(call.params)
    comparisons = {name: Comparison(params) for name, params in by_tool.items()}
    compared = {name: iter(comparison.calls) for name, comparison in comparisons.items()}
    grouped = []
    for calls in lists:
        members = defaultdict(list)
        for call in calls:
            members[call.name].append((call, next(compared[call.name])))
        grouped.append([Batch(comparisons[name], each) for name, each in members.items()])
    return grouped


def listing(batches: list[Batch], room: int) -> str:
    """Results give way first, then the other parameters, and last the telling ones, which are then counted."""
    for detail in _DETAILS:
        blocks = [batch.block(detail) for batch in batches]
        if len(text := _joined(blocks)) <= room:
            return text
    most = max(len(block.entries) for block in blocks)
    if fitting := bisect_right(range(1, min(most, room)), room, key=lambda most: len(_joined(blocks, most))):
        return _joined(blocks, fitting)
    lines = [block.text(1) for block in blocks]
    gap = "[… {} not shown …]"
    if (room := room - len(gap.format(sum(map(len, batches))))) < 0:
        return ""
    fitting = bisect_right(list(accumulate(len(line) + 1 for line in lines)), room)
    return "\n".join([*lines[:fitting], gap.format(sum(map(len, batches[fitting:])))])


def _joined(blocks: list[_Block], most_entries: int | None = None) -> str:
    return "\n".join(block.text(most_entries) for block in blocks)


def is_shown_whole(call: ToolCall) -> bool:
    """Whether a list with room enough has all that a failed call said. One that is rejected also gave its usage."""
    reason = call.output.rstrip()
    return call.status != "rejected" and "\n" not in reason and len(f"{call.status}: {reason}") <= _DETAILS[0].outcome


def outcome_of(call: ToolCall, width: int = _DETAILS[0].outcome) -> str:
    """The start of the result, or why there is none."""
    if not width:
        return ""
    start = " ".join(call.output[: 8 * width].split())
    if call.status in ("error", "rejected", "denied"):
        start = f"{call.status}: {start}"
    return start and f" -> {as_unicode(clipped(start, width))}"


def _members(values: list[tuple[Path, str]], depth: int = 0) -> list[str]:
    """The members of a JSON object, from values that were taken out of it."""
    members = []
    for key, group in groupby(values, key=lambda item: item[0][depth]):
        path, value = (inner := list(group))[0]
        if len(path) > depth + 1:
            value = f"{{{','.join(_members(inner, depth + 1))}}}"
        members.append(f"{key}:{value}")
    return members


def _line_numbers(lines: list[int]) -> str:
    if len(lines) > _MOST_LINE_NUMBERS:
        return f"lines {lines[0]}-{lines[-1]}"
    return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}"


def _tuple(items: list[str]) -> str:
    return items[0] if len(items) == 1 else f"({','.join(items)})"


def _times(text: str, count: int) -> str:
    return text if count == 1 else f"{text} ({count} times)"


def _counted(texts: Iterable[str]) -> list[_Entry]:
    return [_Entry(_times(text, count), count) for text, count in Counter(texts).items()]


def _with_ranges(entries: list[_Entry]) -> list[_Entry]:
    """Integers that count up by one, as `1 to 500`."""

    def run(item: tuple[int, _Entry]) -> object:
        index, entry = item
        return (number[1], int(number[2]) - index) if (number := _INTEGER.fullmatch(entry.text)) else index

    shorter = []
    for _, group in groupby(enumerate(entries), key=run):
        each = [entry for _, entry in group]
        shorter += [_Entry(f"{each[0].text} to {each[-1].text}", len(each))] if len(each) >= _SHORTEST_RANGE else each
    return shorter
