"""Reads what diff and git write: unified, context and normal differences, amid any other text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from shell.budget import Budget
from shell.errors import CommandError
from shell.text.escapes import decode_ansi_c

_RANGE = r"(\d{1,15})(?:,(\d{1,15}))?"
_UNIFIED = re.compile(rf"@@ -{_RANGE} \+{_RANGE} @@(.*)")
_NORMAL = re.compile(rf"{_RANGE}([acd]){_RANGE}\r?$")
_CONTEXT_RANGE = re.compile(rf"(\*\*\*|---) {_RANGE} (?:\*\*\*\*|----)")
_HEADER = re.compile(r"(\*\*\*|---|\+\+\+) ([^\r\n]+)")
_GIT_HEADER = re.compile(r'diff --git ("(?:\\.|[^"\\])*"|\S+) ([^\r\n]+)')
_GIT_FACT = re.compile(
    r"(new file mode|deleted file mode|old mode|new mode|rename to|copy to|GIT binary patch|Binary files) ?(.*)"
)
_EPOCH = re.compile(r"\t(?:1970-01-01 00:00:00(?:\.0+)? \+0000|Thu Jan  1 00:00:00 1970)")
_SWAPPED = {"+": "-", "-": "+", " ": " "}


class Hunk(NamedTuple):
    #: Where its lines begin, counted from 0, before and after.
    old_start: int
    new_start: int
    #: Each is a mark (` `, `-` or `+`) and then a line with its ending.
    lines: list[str]
    heading: str = ""

    def side(self, mark: str) -> list[str]:
        return [line[1:] for line in self.lines if line[0] in (" ", mark)]

    def reversed(self) -> Hunk:
        return Hunk(self.new_start, self.old_start, [_SWAPPED[line[0]] + line[1:] for line in self.lines], self.heading)


@dataclass
class FilePatch:
    #: The old and the new name, each with its time stamp, if they are given.
    headers: list[str] = field(default_factory=list)
    hunks: list[Hunk] = field(default_factory=list)
    #: What git says besides the lines, such as `new mode`.
    facts: dict[str, str] = field(default_factory=dict)
    is_git: bool = False
    #: Its own lines end in CRLF, so that a CR at the end of any line is taken as no part of it.
    has_crlf: bool = False

    @property
    def names(self) -> list[str]:
        return [_name(header) for header in self.headers]

    def lacks(self, side: int) -> bool:
        """Whether there is no file before (0) or after (1)."""
        header = self.headers[side] if len(self.headers) == 2 else ""
        is_marked = _name(header) == "/dev/null" or _EPOCH.search(header) is not None
        return is_marked or ("new file mode", "deleted file mode")[side] in self.facts


def _name(header: str) -> str:
    if quoted := re.match(r'"((?:\\.|[^"\\])*)"', header):
        return decode_ansi_c(quoted[1])
    return header.partition("\t" if "\t" in header else " ")[0]


class Reader:
    def __init__(self, lines: list[str], budget: Budget, *, keeps_cr: bool) -> None:
        self._lines = lines
        self._at = 0
        self._budget = budget
        self._keeps_cr = keeps_cr
        self._hunk_end = -1
        self._patch = FilePatch()

    def patches(self) -> Iterator[FilePatch]:
        while line := self._peek():
            patch = self._patch
            if (hunk := self._hunk(line)) is not None:
                patch.hunks.append(hunk)
                continue
            self._at += 1
            git, header = _GIT_HEADER.match(line), _HEADER.match(line)
            if header and not _HEADER.match(self._peek()):
                header = None
            if (git or header) and (patch.hunks or (git and patch.facts)):
                yield patch
                patch = self._patch = FilePatch()
            if git:
                patch.headers, patch.is_git = [f"{git[1]}\t", f"{git[2]}\t"], True
            elif header:
                patch.has_crlf = line.endswith("\r\n") and not self._keeps_cr
                patch.headers = [header[2], self._take()[4:].rstrip("\r\n")]
            elif patch.is_git and not patch.hunks and (fact := _GIT_FACT.match(line)):
                patch.facts[fact[1]] = fact[2].strip()
            elif patch.hunks and self._continues_hunk(line):
                raise self._malformed(line, "its hunk has more lines than the @@ line says")
        if self._patch.hunks or self._patch.facts:
            yield self._patch

    def _continues_hunk(self, line: str) -> bool:
        """GNU's patch drops such lines without a word. `-- ` begins a mail's signature."""
        return self._at - 1 == self._hunk_end and line[0] in "+-" and not line.startswith(("--- ", "-- \n", "-- \r"))

    def _hunk(self, line: str) -> Hunk | None:
        self._budget.checkpoint()
        if found := _UNIFIED.match(line):
            hunk = self._unified(found)
        elif line.startswith("*" * 15) and _CONTEXT_RANGE.match(self._peek(1)):
            hunk = self._context()
        elif (found := _NORMAL.match(line)) and self._peek(1).startswith(("< ", "> ")):
            hunk = self._normal(found)
        else:
            return None
        self._hunk_end = self._at
        return hunk

    def _unified(self, found: re.Match[str]) -> Hunk:
        self._at += 1
        old, new = int(found[2] or 1), int(found[4] or 1)
        hunk = Hunk(max(0, int(found[1]) - bool(old)), max(0, int(found[3]) - bool(new)), [], found[5].rstrip("\r"))
        while old or new:
            # Editors strip the space from an empty line of context, and `$(…)` drops such lines from the end.
            line = " \n" if not self._peek() and old == new <= 3 else self._content()
            line = f" {line}" if line[0] in "\r\n\t" else line
            old, new = old - (line[0] != "+"), new - (line[0] != "-")
            if line[0] not in _SWAPPED or min(old, new) < 0:
                raise self._malformed(line)
            hunk.lines.append(line)
        return hunk

    def _normal(self, found: re.Match[str]) -> Hunk:
        self._at += 1
        first, action, second = int(found[1]), found[3], int(found[4])
        lines = self._marked("<", "-", 0 if action == "a" else int(found[2] or first) - first + 1)
        self._at += action == "c"
        lines += self._marked(">", "+", 0 if action == "d" else int(found[5] or second) - second + 1)
        return Hunk(max(0, first - (action != "a")), max(0, second - (action != "d")), lines)

    def _marked(self, expected: str, mark: str, count: int) -> list[str]:
        lines = []
        for _ in range(count):
            if (line := self._content())[0] not in expected:
                raise self._malformed(line)
            lines.append((mark if line[0] in "<>!" else line[0]) + (line[2:] or "\n"))
        return lines

    def _context(self) -> Hunk:
        self._at += 1
        (old_start, old), (new_start, new) = self._context_side("-"), self._context_side("+")
        lines = old or new
        if old and new:
            lines, added = [], iter(new)
            for line in old:
                while line[0] == " " and (other := next(added, " "))[0] == "+":
                    lines.append(other)
                lines.append(line)
            lines += added
        hunk = Hunk(old_start, new_start, lines)
        return Hunk(max(0, old_start - bool(hunk.side("-"))), max(0, new_start - bool(hunk.side("+"))), lines)

    def _context_side(self, mark: str) -> tuple[int, list[str]]:
        """A side that has only context is left out."""
        if (found := _CONTEXT_RANGE.match(line := self._take())) is None:
            raise self._malformed(line)
        first, is_given = int(found[2]), self._peek().startswith(("  ", "! ", f"{mark} "))
        return first, self._marked(f" !{mark}", mark, int(found[3] or first) - first + 1 if is_given else 0)

    def _content(self) -> str:
        line = self._take()
        if self._patch.has_crlf and line.endswith("\r\n"):
            line = f"{line[:-2]}\n"
        if self._peek().startswith("\\"):  # "No newline at end of file"
            self._at += 1
            return line.removesuffix("\n")
        return line

    def _peek(self, ahead: int = 0) -> str:
        return self._lines[self._at + ahead] if self._at + ahead < len(self._lines) else ""

    def _take(self) -> str:
        if not (line := self._peek()):
            raise CommandError("**** unexpected end of file in patch", 2)
        self._at += 1
        return line

    def _malformed(self, line: str, why: str = "") -> CommandError:
        return CommandError(f"**** malformed patch at line {self._at}: {line[:200].rstrip()}{why and f' ({why})'}", 2)
