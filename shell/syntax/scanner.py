"""A position in a script, with what every reader of it needs: line numbers, errors and the depth of nesting."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from shell.costs import code_size
from shell.errors import ParseError

if TYPE_CHECKING:
    from shell.scheduler import Scheduler
    from shell.syntax.heredocs import PendingDocument
    from shell.syntax.nodes import Command

T = TypeVar("T")

_CONTINUATION = "\\\n"
_BACKSLASHES = re.compile(r"\\++\n?")
_LEVELS_PER_STACK = 20
_CHARACTERS_BETWEEN_CHECKS = 512


class Scanner:
    """Readers see `text`, from which each backslash-newline is gone, so that one may split any token.

    The few places where the pair stands for itself (single quotes, comments, quoted here-documents) put it back.
    """

    __slots__ = (
        "_counted",
        "_held_to",
        "_newlines",
        "check_at",
        "cuts",
        "documents",
        "first_line",
        "hold",
        "lenient",
        "levels",
        "not_arithmetic",
        "open",
        "pos",
        "quoted_lines",
        "read_commands",
        "scheduler",
        "source",
        "text",
        "token_start",
        "warnings",
    )

    def __init__(
        self, source: str, scheduler: Scheduler, first_line: int, read_commands: Callable[[Scanner, bool], Command]
    ) -> None:
        self.text = self.source = source
        self.scheduler = scheduler
        self.first_line = first_line
        #: Reads the commands of a substitution, up to its `)` if the flag is set, or else to the end of the text.
        self.read_commands = read_commands
        self.pos = self.token_start = self._counted = self._held_to = self._newlines = self.levels = 0
        #: Hot loops call `checkpoint` once `pos` is past this.
        self.check_at = _CHARACTERS_BETWEEN_CHECKS
        #: The positions in `text` where a backslash-newline was.
        self.cuts: list[int] = []
        #: The constructs around `pos`, outermost first, each with where it starts.
        self.open: list[tuple[str, int]] = []
        #: Here-documents whose bodies start after the next newline.
        self.documents: list[PendingDocument] = []
        #: Each `((` that turned out to open two subshells. Trying them again would take exponential time.
        self.not_arithmetic: set[tuple[str, int]] = set()
        self.warnings: list[str] = []
        #: As in bash, a mistake within backticks or a here-document is to be reported only if it is reached.
        self.lenient = False
        #: If it is set, it collects the lines that end within quotes or a here-document.
        self.quoted_lines: set[int] | None = None
        #: If it is set, it is told of the memory that the tree takes as it grows.
        self.hold: Callable[[int], None] | None = None
        if _CONTINUATION in source:
            self._join_lines()

    def _join_lines(self) -> None:
        pieces, kept_from = [], 0
        for count, run in enumerate(_BACKSLASHES.finditer(self.source), 1):
            if run[0][-1] == "\n" and len(run[0]) % 2 == 0:
                cut = run.end() - 2
                pieces.append(self.source[kept_from:cut])
                self.cuts.append(cut - 2 * len(self.cuts))
                kept_from = cut + 2
            if count % _CHARACTERS_BETWEEN_CHECKS == 0:
                self.scheduler.budget.checkpoint()
        self.text = "".join(pieces) + self.source[kept_from:]

    def inner(self, source: str, first_line: int) -> Scanner:
        """A scanner for text that is read a second time: the inside of backticks, or a here-document."""
        inner = Scanner(source, self.scheduler, first_line, self.read_commands)
        inner.levels = self.levels
        inner.open = [("", 0)] * len(self.open)
        inner.not_arithmetic = self.not_arithmetic
        inner.warnings = self.warnings
        inner.lenient = self.lenient
        inner.hold = self.hold
        inner.quoted_lines = self.quoted_lines
        return inner

    def checkpoint(self) -> None:
        self.check_at = self.pos + _CHARACTERS_BETWEEN_CHECKS
        if self.hold is not None and self.pos > self._held_to:
            # A longer stretch without a check is one literal, and not many tokens.
            self.hold(code_size(self.text[self._held_to : min(self.pos, self._held_to + _CHARACTERS_BETWEEN_CHECKS)]))
            self._held_to = self.pos
        self.scheduler.budget.checkpoint()

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Step over `pattern` if it comes next."""
        if self.pos > self.check_at:
            self.checkpoint()
        if found := pattern.match(self.text, self.pos):
            self.pos = found.end()
        return found

    def skip(self, expected: str) -> bool:
        """Step over `expected` if it comes next."""
        if found := self.text.startswith(expected, self.pos):
            self.pos += len(expected)
        return found

    def source_offset(self, pos: int) -> int:
        """The place in `source` just after the character before `pos`."""
        return pos + 2 * bisect_left(self.cuts, pos)

    def text_offset(self, offset: int) -> int:
        cuts = self.cuts
        return offset - 2 * bisect_left(range(len(cuts)), offset, key=lambda index: cuts[index] + 2 * index)

    def as_written(self, start: int, end: int) -> str:
        """`text[start:end]` with its backslash-newlines, those at either end too."""
        if not self.cuts:
            return self.text[start:end]
        return self.source[self.source_offset(start) : self.source_offset(end + 1) - 1]

    def line_at(self, pos: int) -> int:
        if pos >= self._counted:
            self._newlines += self.text.count("\n", self._counted, pos)
        else:
            self._newlines -= self.text.count("\n", pos, self._counted)
        self._counted = pos
        return self.first_line + self._newlines + (bisect_right(self.cuts, pos) if self.cuts else 0)

    def mark_quoted(self, start: int, end: int) -> None:
        if self.quoted_lines is not None:
            self.quoted_lines.update(range(self.line_at(start), self.line_at(end)))

    def enter(self, opener: str, start: int) -> None:
        self.open.append((opener, start))
        if len(self.open) > self.scheduler.budget.limits.max_depth:
            raise self.scheduler.budget.too_deep()

    def nested(self, opener: str, start: int, read: Callable[[], T]) -> T:
        """Call a reader that may recurse."""
        depth = len(self.open)
        self.enter(opener, start)
        self.levels += 1
        result = read() if self.levels % _LEVELS_PER_STACK else self.scheduler.on_fresh_stack(read)
        self.levels -= 1
        del self.open[depth:]
        return result

    def error(self, message: str, pos: int, kind: type[ParseError] = ParseError) -> ParseError:
        source = self.source
        offset = min(self.source_offset(pos + 1) - 1, len(source.rstrip("\n")))
        start = source.rfind("\n", 0, offset) + 1
        line = self.first_line + source.count("\n", 0, start)
        return kind(message, line, offset - start + 1, source[start:].partition("\n")[0])

    def unclosed(self, opener: str, closer: str, start: int) -> ParseError:
        cause = f" ({self.warnings[-1]})" if self.warnings else ""
        return self.error(f"unexpected end of file: this `{opener}` has no closing `{closer}`{cause}", start)
