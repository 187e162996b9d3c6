"""Writes what grep selected, with names, numbers, context and colours."""

from collections import deque
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from shell.budget import Budget
from shell.commands.grep.matchers import Matcher
from shell.costs import STRING_COST, text_size, texts_size
from shell.streams import Stream, to_bytes
from shell.text.single_bytes import join_characters

_MATCH, _NAME, _NUMBER, _SEPARATOR = "01;31", "35", "32", "36"
_ROWS_IN_A_WRITE = 512


@dataclass
class Layout:
    end: str = "\n"
    invert: bool = False
    numbers: bool = False
    offsets: bool = False
    only_matching: bool = False
    null_after_name: bool = False
    initial_tab: bool = False
    colored: bool = False
    before: int = 0
    after: int = 0
    #: The line between groups of context. Without a context option there is none.
    group_separator: str | None = None

    @cached_property
    def has_context(self) -> bool:
        return bool(self.before or self.after or self.group_separator is not None)

    @cached_property
    def bare(self) -> bool:
        """Whether nothing but a file's name is added to what is printed."""
        return not (self.numbers or self.offsets or self.has_context or self.colored or self.initial_tab)

    @cached_property
    def bare_parts(self) -> bool:
        return self.bare and self.only_matching and not self.invert


class Printer:
    """Is shown each block of one file after another."""

    def __init__(self, budget: Budget, out: Stream, matcher: Matcher, layout: Layout) -> None:
        self.budget = budget
        self.out = out
        self.matcher = matcher
        self.layout = layout
        self.printed_any = False
        self.rows: list[str] = []
        #: The lines just before this block that were not printed, with their offsets.
        self.skipped: deque[tuple[str, int]] = deque(maxlen=layout.before)

    def begin_file(self, name: str | None, width: int) -> None:
        """`name` goes before each line, and numbers are padded to `width`."""
        self.name = name
        if not self.layout.bare:
            self.heads = {separator: self._head_format(separator, width).format for separator in ":-"}
        self.line_count = self.byte_count = 0
        self.last_printed = -1
        #: Lines of trailing context that are still to come.
        self.owed = 0
        self.skipped.clear()

    def memory_size(self) -> int:
        return sum(text_size(line) + 2 * STRING_COST for line, _ in self.skipped)

    def file_name(self, name: str, separator: str) -> str:
        if self.layout.null_after_name:
            return self._paint(name, _NAME) + "\0"
        return self._paint(name, _NAME) + (separator if separator == "\n" else self._paint(separator, _SEPARATOR))

    def print_block(self, text: str, selected: list[str]) -> None:
        """`selected` holds the first so many of the lines of `text` that are wanted, in order."""
        layout = self.layout
        if not layout.bare:
            self._add_in_place(text.split(layout.end), selected)
            self._flush()
        elif not layout.only_matching:
            self._write(selected, self._named())
        elif selected and not layout.invert:
            self.print_parts(layout.end.join(selected))

    def print_parts(self, text: str) -> bool:
        """Print the matches alone, and say whether there were any."""
        parts = self.matcher.parts(self.budget, text, self.layout.end)
        self._write(parts, self._named())
        return bool(parts)

    def _named(self, separator: str = ":") -> str:
        return "" if self.name is None else self.file_name(self.name, separator)

    def _write(self, rows: list[str], prefix: str = "") -> None:
        if rows:
            end = self.layout.end
            self.budget.charge(len(prefix) * len(rows))
            self.out.write(join_characters(prefix + (end + prefix).join(rows) + end))

    def _flush(self) -> None:
        rows, self.rows = self.rows, []
        self._write(rows)
        self.budget.checkpoint()

    def _add_in_place(self, lines: list[str], selected: list[str]) -> None:
        layout, first = self.layout, self.line_count + 1
        offsets = [0] * len(lines)
        if layout.offsets:
            offsets = list(accumulate((len(to_bytes(line)) + 1 for line in lines), initial=self.byte_count))
            self.byte_count = offsets.pop()
        wanted = set(selected)
        indices = [index for index, line in enumerate(lines) if line in wanted][: len(selected)]
        self.line_count += len(lines)
        if not (layout.has_context or layout.only_matching or layout.colored or layout.initial_tab):
            head = self.heads[":"]
            self.budget.charge(len(head(0, 0)) * len(indices))
            self._write([head(first + index, offsets[index]) + lines[index] for index in indices])
            return
        done = 0
        for index in (*indices, len(lines)):
            while self.owed and done < index:
                self._add_line(lines[done], first + done, offsets[done], "-")
                self.owed -= 1
                done += 1
            if layout.before:
                start = max(done, index - layout.before)
                self.budget.charge(texts_size(lines[start:index]) + 2 * STRING_COST * (index - start))
                self.skipped.extend(zip(lines[start:index], offsets[start:index], strict=True))
            if index < len(lines):
                self._add_selected(lines[index], first + index, offsets[index])
                done = index + 1

    def _add_selected(self, line: str, number: int, offset: int) -> None:
        separator, skipped = self.layout.group_separator, self.skipped
        if separator is not None and self.printed_any and number - len(skipped) != self.last_printed + 1:
            self._add_separator(self._paint(separator, _SEPARATOR))
        while skipped:
            earlier, earlier_offset = skipped.popleft()
            self._add_line(earlier, number - len(skipped) - 1, earlier_offset, "-")
        self._add_line(line, number, offset, ":")
        self.owed = self.layout.after

    def _add_separator(self, separator: str) -> None:
        if self.layout.end == "\n":
            self._add_row(separator)
        else:
            self._flush()
            self.out.write(separator + "\n")

    def _add_line(self, line: str, number: int, offset: int, separator: str) -> None:
        layout = self.layout
        self.last_printed, self.printed_any = number, True
        has_matches = (separator == ":") != layout.invert
        if not layout.only_matching:
            shown = self._highlighted(line) if layout.colored and has_matches else line
            self._add_row(self._head(number, offset, separator, line) + shown)
        elif has_matches:
            position = 0
            for start, end in self.matcher.spans(self.budget, line):
                offset += len(to_bytes(line[position:start]))
                position = start
                self._add_row(self._head(number, offset, separator, line) + self._paint(line[start:end], _MATCH))

    def _add_row(self, row: str) -> None:
        self.rows.append(row)
        if len(self.rows) >= _ROWS_IN_A_WRITE or len(row) > 4096:
            self._flush()

    def _head(self, number: int, offset: int, separator: str, line: str) -> str:
        head = self.heads[separator](number, offset)
        return head + "\t" if self.layout.initial_tab and head and line else head

    def _head_format(self, separator: str, width: int) -> str:
        """What goes before a line, with fields for its number and its offset."""
        head = self._named(separator).replace("{", "{{").replace("}", "}}")
        for field, wanted in enumerate((self.layout.numbers, self.layout.offsets)):
            if wanted:
                head += self._paint(f"{{{field}:{width or ''}}}", _NUMBER) + self._paint(separator, _SEPARATOR)
        return head

    def _highlighted(self, line: str) -> str:
        pieces = []
        position = 0
        with self.budget.holding() as hold:
            for start, end in self.matcher.spans(self.budget, line):
                hold(end - position + 2 * STRING_COST)
                pieces.append(line[position:start] + self._paint(line[start:end], _MATCH))
                position = end
        return "".join(pieces) + line[position:]

    def _paint(self, text: str, color: str) -> str:
        return f"\x1b[{color}m\x1b[K{text}\x1b[m\x1b[K" if self.layout.colored else text
