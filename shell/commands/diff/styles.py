"""diff's output styles. Lines keep their newlines here, since the last may lack one."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from shell.budget import Budget
from shell.commands.diff.edits import Edit
from shell.commands.helpers.filters import batches, natural
from shell.errors import CommandError
from shell.options import Parsed
from shell.streams import to_text
from shell.text.formats import Spec, format_integer, parse_format
from shell.text.widths import character_width

_NO_NEWLINE = "\n\\ No newline at end of file\n"
_FUNCTION = re.compile(r"[^\W\d]|\$")
_DIRECTIVE = re.compile(
    r"%(?:c'(?:\\([0-3]?[0-7]{1,2})|([^\\]))'|([-'0]*[0-9]*(?:\.[0-9]*)?[doxX])([A-Za-z])|(.))", re.S
)


class Difference(NamedTuple):
    budget: Budget
    old: list[str]
    new: list[str]
    edits: list[Edit]
    #: Those that -B or -I say do not count.
    ignored: set[Edit]

    def marked(self, mark: str, lines: Sequence[str], span: range) -> Iterator[str]:
        for batch in batches(self.budget, lines[span.start : span.stop]):
            yield mark + mark.join(batch) + ("" if batch[-1].endswith("\n") else _NO_NEWLINE)

    def hunks(self, context: int) -> Iterator[list[Edit]]:
        """Edits that are close enough to share their context."""
        hunk: list[Edit] = []
        for edit in self.edits:
            if hunk and edit.old.start - hunk[-1].old.stop >= (context if edit in self.ignored else 2 * context + 1):
                if not self.ignored.issuperset(hunk):
                    yield hunk
                hunk = []
            hunk.append(edit)
        if not self.ignored.issuperset(hunk):
            yield hunk

    def extent(self, hunk: list[Edit], context: int) -> Edit:
        first, last = hunk[0], hunk[-1]
        return Edit(
            range(max(0, first.old.start - context), min(len(self.old), last.old.stop + context)),
            range(max(0, first.new.start - context), min(len(self.new), last.new.stop + context)),
        )

    def titled_hunks(self, context: int, titled: bool) -> Iterator[tuple[list[Edit], Edit, str]]:
        """Each hunk with its extent and, for -p, the last line above it that looks like the start of a function."""
        title, searched = "", 0
        for hunk in self.hunks(context):
            extent = self.extent(hunk, context)
            if titled and (line := next(filter(_FUNCTION.match, self.old[searched : extent.old.start][::-1]), "")):
                title = " " + line[:40].rstrip()
            searched = extent.old.start
            yield hunk, extent, title

    def sections(self) -> Iterator[tuple[bool, Edit]]:
        """Both files from start to end, each part with whether it is changed."""
        x = y = 0
        end = Edit(range(len(self.old), len(self.old)), range(len(self.new), len(self.new)))
        for edit in [*(edit for edit in self.edits if edit not in self.ignored), end]:
            if edit.old.start > x or edit.new.start > y:
                yield False, Edit(range(x, edit.old.start), range(y, edit.new.start))
            if edit is not end:
                yield True, edit
            x, y = edit.old.stop, edit.new.stop


def _first_to_last(span: range) -> str:
    return f"{span.start + 1},{span.stop}" if len(span) > 1 else str(span.stop)


def first_and_length(span: range) -> str:
    return str(span.stop) if len(span) == 1 else f"{span.start + bool(span)},{len(span)}"


def normal(difference: Difference) -> Iterator[str]:
    for edit in difference.edits:
        if edit not in difference.ignored:
            old, new = edit
            yield f"{_first_to_last(old)}{'a' if not old else 'c' if new else 'd'}{_first_to_last(new)}\n"
            yield from difference.marked("< ", difference.old, old)
            yield "---\n" if old and new else ""
            yield from difference.marked("> ", difference.new, new)


def unified(difference: Difference, context: int, titled: bool) -> Iterator[str]:
    for hunk, (old, new), title in difference.titled_hunks(context, titled):
        yield f"@@ -{first_and_length(old)} +{first_and_length(new)} @@{title}\n"
        position = old.start
        for edit in hunk:
            yield from difference.marked(" ", difference.old, range(position, edit.old.start))
            yield from difference.marked("-", difference.old, edit.old)
            yield from difference.marked("+", difference.new, edit.new)
            position = edit.old.stop
        yield from difference.marked(" ", difference.old, range(position, old.stop))


def copied_context(difference: Difference, context: int, titled: bool) -> Iterator[str]:
    for hunk, extent, title in difference.titled_hunks(context, titled):
        yield f"***************{title}\n"
        sides = (difference.old, "*** {} ****\n", "- "), (difference.new, "--- {} ----\n", "+ ")
        for side, ((lines, heading, mark), span) in enumerate(zip(sides, extent, strict=True)):
            yield heading.format(_first_to_last(span))
            if any(edit[side] for edit in hunk):
                position = span.start
                for edit in hunk:
                    yield from difference.marked("  ", lines, range(position, edit[side].start))
                    yield from difference.marked("! " if all(edit) else mark, lines, edit[side])
                    position = edit[side].stop
                yield from difference.marked("  ", lines, range(position, span.stop))


class SideBySide:
    def __init__(self, budget: Budget, options: Parsed) -> None:
        width = natural(options.get("W") or "130", "invalid width", 1, 2)
        budget.charge(width)
        self.spaces_only = "t" in options
        self.left_only = "left-column" in options
        self.changes_only = "suppress-common-lines" in options
        tab = 1 if self.spaces_only else 8
        offset = (width + tab + 3) // (2 * tab) * tab
        self.half = max(0, min(offset - 3, width - offset))
        self.second_column = offset if self.half else width

    def __call__(self, difference: Difference) -> Iterator[str]:
        for changed, (old, new) in difference.sections():
            if self.changes_only and not changed:
                continue
            both, only_left, only_right = "|<>" if changed else " ()"
            paired = 0 if self.left_only and not changed else min(len(old), len(new))
            for x, y in zip(old[:paired], new, strict=False):
                yield self._row(difference.old[x], both, difference.new[y])
            for y in new[paired:] if changed or not self.left_only else ():
                yield self._row("", only_right, difference.new[y])
            for x in old[paired:]:
                yield self._row(difference.old[x], only_left, "")

    def _row(self, left: str, mark: str, right: str) -> str:
        text, column = self._fitted(left, 0)
        if mark == "|" and left.endswith("\n") != right.endswith("\n"):
            mark = "/" if left.endswith("\n") else "\\"
        if mark != " ":
            gutter = (self.half + self.second_column - 1) // 2
            text, column = text + self._gap(column, gutter) + mark, gutter + 1
        if right not in ("", "\n"):
            text += self._gap(column, self.second_column) + self._fitted(right, self.second_column)[0]
        return text + "\n" * (left.endswith("\n") or right.endswith("\n"))

    def _gap(self, column: int, target: int) -> str:
        tabs = 0 if self.spaces_only else max(0, target // 8 - column // 8)
        return "\t" * tabs + " " * (target % 8 if tabs else target - column)

    def _fitted(self, line: str, indent: int) -> tuple[str, int]:
        """As much of the line as fits in half the width, and the column where that ends."""
        line = line.removesuffix("\n")
        if line.isascii() and line.isprintable():
            return line[: self.half], min(len(line), self.half)
        parts, wanted, column = [], 0, 0
        for character in line[: 4 * self.half] + "\r" * (len(line) > 4 * self.half and line.endswith("\r")):
            if character == "\r":
                parts.append("\r" + self._gap(0, indent))
                wanted = column = 0
            elif character == "\t":
                in_step, wanted = wanted == column, wanted + 8 - wanted % 8
                if in_step and (self.spaces_only or wanted < self.half):
                    parts.append(" " * (min(wanted, self.half) - column) if self.spaces_only else "\t")
                    column = min(wanted, self.half)
            elif (wanted := wanted + character_width(character)) <= self.half:
                parts.append(character)
                column = wanted
        return "".join(parts), column


class Templates:
    """The `--…-line-format` and `--…-group-format` options."""

    KEYS = (
        *(f"{kind}line-format" for kind in ("", "old-", "new-", "unchanged-")),
        *(f"{kind}-group-format" for kind in ("old", "new", "unchanged", "changed")),
    )

    def __init__(self, budget: Budget, options: Parsed) -> None:
        given = dict(options.ordered)
        if any("%(" in given.get(key, "") for key in self.KEYS):
            raise CommandError("unsupported conditional '%(' in a group format", 2)
        self.budget = budget
        usual = given.get("line-format", "%l\n")
        self.lines = {kind: given.get(f"{kind}-line-format", usual) for kind in ("old", "new", "unchanged")}
        old = given.get("old-group-format", given.get("changed-group-format", "%<"))
        new = given.get("new-group-format", given.get("changed-group-format", "%>"))
        #: By whether the group has old lines and new lines.
        self.groups = {
            (True, False): old,
            (False, True): new,
            (True, True): given.get("changed-group-format", old + new),
        }
        self.unchanged = given.get("unchanged-group-format", "%=")

    def __call__(self, difference: Difference) -> Iterator[str]:
        for changed, (old, new) in difference.sections():
            numbers = dict(zip("eflmnEFLMN", _landmarks(old) + _landmarks(new), strict=True))
            texts = {
                "<": self._lines("old", difference.old, old),
                ">": self._lines("new", difference.new, new),
                "=": self._lines("unchanged", difference.old, old),
            }
            yield from self._expand(self.groups[bool(old), bool(new)] if changed else self.unchanged, numbers, texts)

    def _lines(self, kind: str, lines: list[str], span: range) -> Callable[[], Iterator[str]]:
        def render() -> Iterator[str]:
            for index in span if self.lines[kind] else ():
                line = lines[index]
                yield from self._expand(self.lines[kind], {"n": index + 1}, {"L": line, "l": line.removesuffix("\n")})

        return render

    def _expand(
        self, template: str, numbers: dict[str, int], texts: Mapping[str, str | Callable[[], Iterator[str]]]
    ) -> Iterator[str]:
        position = 0
        for found in _DIRECTIVE.finditer(template):
            yield template[position : found.start()]
            position = found.end()
            octal, character, conversion, number, letter = found.groups()
            if octal or character or letter == "%":
                yield to_text(bytes([int(octal, 8)])) if octal else character or "%"
            elif number in numbers and isinstance(spec := parse_format("%" + conversion)[0], Spec):
                yield format_integer(self.budget, spec, numbers[number])
            elif isinstance(text := texts.get(letter, found[0]), str):
                yield text
            else:
                yield from text()
        yield template[position:]


def _landmarks(span: range) -> list[int]:
    """The line before a group, its first and last, the line after, and its length."""
    return [span.start, span.start + 1, span.stop, span.stop + 1, len(span)]
