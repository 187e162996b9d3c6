"""Finds where each hunk belongs in a file that may have changed since the patch was made."""

from itertools import takewhile

from shell.budget import Budget
from shell.commands.patch.reading import Hunk

_TRIES_BETWEEN_CHECKS = 256


class Draft:
    """A file's new lines, made from the top down."""

    def __init__(self, lines: list[str], budget: Budget) -> None:
        self._old = lines
        self._new: list[str] = []
        self._copied = 0
        self._budget = budget
        #: How far from its stated place the last hunk was.
        self.offset = 0

    @property
    def growth(self) -> int:
        return len(self._new) - self._copied

    def locate(self, hunk: Hunk, fuzz: int) -> int | None:
        """The nearest place that matches, when `fuzz` lines of context at each end need not."""
        wanted, guess = hunk.side("-"), hunk.old_start + self.offset
        if not wanted:
            return guess if guess >= self._copied else None
        before, after = context_sizes(hunk)
        skipped, dropped = (fuzz + size - max(before, after) for size in (before, after))
        first, last = max(0, self._copied - before + max(0, skipped)), len(self._old) - len(wanted) + max(0, dropped)
        # A hunk with less context on one side was made at that end of the file.
        if dropped < 0:
            first = max(first, last)
        if skipped < 0 and not hunk.old_start:
            last = min(last, 0)
        skipped = max(0, skipped)
        core = wanted[skipped : len(wanted) - max(0, dropped)]
        guess = max(first, min(guess, last))
        for distance in range(max(guess - first, last - guess) + 1):
            if not distance % _TRIES_BETWEEN_CHECKS or len(core) > _TRIES_BETWEEN_CHECKS:
                self._budget.checkpoint()
            for place in (guess + distance, guess - distance):
                if first <= place <= last and self._old[place + skipped : place + skipped + len(core)] == core:
                    return place
        return None

    def apply(self, hunk: Hunk, place: int) -> None:
        """Context is taken from the file, since with fuzz it may differ."""
        self.offset = place - hunk.old_start
        for line in hunk.lines:
            if line[0] != " ":
                self._copy_to(place)
                if line[0] == "+":
                    self._new.append(line[1:])
                else:
                    self._copied += 1
            place += line[0] != "+"

    def has_other_line_ends(self, hunk: Hunk) -> bool:
        ours, theirs = self._old[: hunk.old_start + 1][-1:], hunk.side("-")[:1]
        return bool(ours and theirs) and ours[0].endswith("\r\n") != theirs[0].endswith("\r\n")

    def text(self) -> str:
        self._copy_to(len(self._old))
        *lines, last = self._new or [""]
        return "".join(line if line.endswith("\n") else f"{line}\n" for line in lines) + last

    def _copy_to(self, place: int) -> None:
        self._new += self._old[self._copied : place]
        self._copied = max(self._copied, min(place, len(self._old)))


def context_sizes(hunk: Hunk) -> tuple[int, int]:
    before, after = (
        sum(1 for _ in takewhile(lambda line: line[0] == " ", run)) for run in (hunk.lines, hunk.lines[::-1])
    )
    return before, after
