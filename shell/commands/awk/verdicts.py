"""Remembers which texts a regex matches. One search costs more than all the rest of a typical record."""

from functools import lru_cache

from shell.budget import Budget
from shell.commands.awk.splitting import awk_pattern
from shell.streams import CHUNK_SIZE
from shell.text.patterns import Dialect, Pattern, translate

_LONGEST_TEXT, _MOST_TEXTS = 80, 1024
_SMALLEST_BATCH = 32


@lru_cache(32)
def _line_pattern(source: str) -> Pattern:
    """A pattern that treats each line of a text as a text of its own."""
    return Pattern(translate(source, Dialect.AWK, by_line=True))


class Verdicts(dict[str, bool]):
    """Holds one batch of records, or a bounded number of short texts."""

    __slots__ = ("budget", "of_records", "pattern", "source")

    def __init__(self, budget: Budget, source: str, of_records: bool) -> None:
        self.budget = budget
        self.source = source
        self.pattern = awk_pattern(source)
        self.of_records = of_records

    def __missing__(self, text: str) -> bool:
        verdict = self.pattern.contains(self.budget, text)
        if len(self) < _MOST_TEXTS and len(text) <= _LONGEST_TEXT:
            self[text] = verdict
        return verdict

    def foresee(self, lines: list[str]) -> None:
        """Before a batch of records: if they are what this regex is tried on, search them all at once."""
        if not self.of_records or len(lines) < _SMALLEST_BATCH or sum(map(len, lines)) > 2 * CHUNK_SIZE:
            return
        matched = _line_pattern(self.source).matching_lines(self.budget, "\n".join(lines))
        self.clear()
        self.update(dict.fromkeys(lines, False))
        self.update(dict.fromkeys(matched, True))
