"""The parameters of one tool's calls, side by side: which of them tell the calls apart."""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from scripted_tool.report.excerpts import excerpts, is_telling
from scripted_tool.support.text import shown

#: The keys that lead to a value, each as JSON.
Path: TypeAlias = tuple[str, ...]

_DEEPEST_PATH = 8
_NAMES_AN_ID = re.compile(r'(["_-](?i:id|uuid|key)|Id|ID)s?"$')


@dataclass(slots=True)
class Params:
    """One call's parameters."""

    #: Each value as JSON. Objects are taken apart, and a list is one value.
    values: dict[Path, str]
    #: Those that tell it from the tool's other calls.
    telling: set[Path] = field(default_factory=set)


class Comparison:
    def __init__(self, calls: list[dict[str, Any]]) -> None:
        self.calls = [Params(dict(_flattened(params))) for params in calls]
        self._columns: dict[Path, dict[int, str]] = defaultdict(dict)
        for index, params in enumerate(self.calls):
            for path, value in params.values.items():
                self._columns[path][index] = value
        self._excerpts: dict[tuple[Path, int], dict[str, str]] = {}
        self._mark_telling()

    def excerpt(self, params: Params, path: Path, width: int) -> str:
        if (path, width) not in self._excerpts:
            self._excerpts[path, width] = excerpts(self._columns[path].values(), width)
        return self._excerpts[path, width][params.values[path]]

    def _mark_telling(self) -> None:
        """Partition refinement: a parameter is telling for the calls that no better parameter has told apart."""
        class_of = [0] * len(self.calls)
        sizes = [len(self.calls)]
        for path in sorted(self._columns, key=self._rank):
            parts: dict[tuple[int, str], list[int]] = defaultdict(list)
            for index, value in self._columns[path].items():
                parts[class_of[index], value].append(index)
            before = {old: sizes[old] for old, _ in parts}
            parts = {(old, value): members for (old, value), members in parts.items() if len(members) < before[old]}
            for (old, _), members in parts.items():
                sizes[old] -= len(members)
            for (old, _), members in parts.items():
                # Calls that lack the parameter stay in the old class and show nothing, so all others must show it.
                some_lack_it = sizes[old] > 0
                for index in members:
                    class_of[index] = len(sizes)
                    telling = self.calls[index].telling
                    if some_lack_it or is_telling(len(telling), len(members), before[old]):
                        telling.add(path)
                sizes.append(len(members))

    def _rank(self, path: Path) -> tuple[int, bool, int]:
        """The most varied first; of those, an id; then the shortest."""
        values = set(self._columns[path].values())
        return -len(values), not _NAMES_AN_ID.search(path[-1]), max(map(len, values))


def _flattened(params: dict[str, Any], parents: Path = ()) -> Iterator[tuple[Path, str]]:
    for key, value in params.items():
        path = (*parents, _whole(key))
        if isinstance(value, dict) and value and len(path) < _DEEPEST_PATH:
            yield from _flattened(value, path)
        else:
            yield path, _whole(value)


def _whole(value: Any) -> str:
    # Bytes that are not UTF-8 cannot be sent to a model, and as `?` they would all look alike.
    return shown(value, sys.maxsize).encode("utf-8", "backslashreplace").decode()
