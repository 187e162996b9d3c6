"""Remembers which texts a regex matches. One search costs more than all the rest of a typical record."""

from __future__ import annotations

from typing import TYPE_CHECKING, Self

from shell.budget import Budget
from shell.caches import parse_cache
from shell.commands.awk.splitting import awk_pattern
from shell.streams import CHUNK_SIZE
from shell.text.patterns import Dialect, Pattern, translate

if TYPE_CHECKING:
    from shell.commands.awk.records import Reader
    from shell.commands.awk.runtime import Runtime

_LONGEST_TEXT, _MOST_TEXTS = 80, 512
_SMALLEST_BATCH = 32


@parse_cache(32)
def _line_pattern(source: str) -> Pattern:
    """A pattern that treats each line of a text as a text of its own."""
    return Pattern(translate(source, Dialect.AWK, by_line=True))


class MatchCache(dict[str, bool]):
    """For one `~` of the program. It holds the texts of one batch, or a bounded number of short ones."""

    __slots__ = ("budget", "pattern", "position", "source")

    def __init__(self, budget: Budget, source: str, position: int | None) -> None:
        self.budget = budget
        #: The field that the rules try it on, if they always try the same one.
        self.position = position
        self.change_to(source)

    def change_to(self, source: str) -> Self:
        self.source, self.pattern = source, awk_pattern(source)
        self.clear()
        return self

    def __missing__(self, text: str) -> bool:
        matches = self.pattern.contains(self.budget, text)
        if len(self) < _MOST_TEXTS and len(text) <= _LONGEST_TEXT:
            self[text] = matches
        return matches


def prefetch_matches(rt: Runtime, reader: Reader) -> None:
    """Search a new batch in one call for each regex, unless its texts repeat so much that it knows them already."""
    lines = reader.batch
    if len(lines) < _SMALLEST_BATCH or len(reader.block) > 2 * CHUNK_SIZE or rt.rs != "\n":
        return
    columns: dict[int, dict[str, bool]] = {}
    for cache in rt.match_caches:
        position = cache.position
        if position is None or not cache.source or (position and (len(cache) < _MOST_TEXTS or not rt.simple)):
            continue
        if position not in columns:
            columns[position] = dict.fromkeys(_column(lines, rt.splitter.separator, position), False)
        matched = _line_pattern(cache.source).matching_lines(rt.budget, "\n".join(columns[position]))
        cache.clear()
        cache.update(columns[position])
        cache.update(dict.fromkeys(matched, True))


def _column(lines: list[str], separator: str | None, position: int) -> list[str]:
    if not position:
        return lines
    place = position - 1
    return [fields[place] if len(fields := line.split(separator, position)) > place else "" for line in lines]
