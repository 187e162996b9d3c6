"""join: pairs the lines of two sorted files by a field."""

import re
from collections.abc import Iterator
from itertools import chain

from shell.budget import Budget
from shell.commands.helpers.filters import charge_pieces, narrow, natural
from shell.commands.helpers.merging import ORDER_OPTIONS, Walk, two_files
from shell.context import Context
from shell.costs import SLOT_COST, STRING_COST, character_size, texts_size
from shell.errors import CommandError
from shell.options import Options, Parsed
from shell.streams import CHUNK_SIZE, Stream

_OPTIONS = Options(f"a= v= e= i|ignore-case j= o= t= 1= 2= header {ORDER_OPTIONS}")
_BLANK_FIELDS = re.compile(r"[^ \t\n]+|(?<=[^ \t\n])[ \t\n]+\Z")
#: What `str.split` would get wrong: other kinds of space, and a trailing blank, which adds an empty field.
_ODD_BLANKS = re.compile(r"[\v\f\r\x1c-\x1f\x85\xa0]|[ \t]\n")
#: A line's key and its fields.
_Record = tuple[str, list[str]]


class _Layout:
    """How join splits lines into fields and puts them together again."""

    def __init__(self, budget: Budget, options: Parsed) -> None:
        self.budget = budget
        self.separator = _separator(options)
        self.joiner = " " if self.separator in (None, "\n") else self.separator
        self.key_fields = [_key_field(options, side) for side in "12"]
        self.ignore_case = "i" in options
        self.filler = narrow(options.get("e") or "")
        formats = options.all("o")
        self.automatic = formats == ["auto"]
        #: Each is a side and a field, or None for the join field.
        self.chosen = [_output_field(item) for text in formats if text != "auto" for item in re.split("[, \t]", text)]

    def records(self, side: int, lines: list[str]) -> tuple[list[str], list[_Record]]:
        """The lines' keys, and each key with its fields."""
        charge_pieces(self.budget, lines[0], self.separator or " \t")
        if self.separator is not None:
            rows = [line.split(self.separator) if line else [] for line in lines]
        elif _ODD_BLANKS.search("\n".join(lines) + "\n"):
            rows = [[field.strip(" \t\n") for field in _BLANK_FIELDS.findall(line)] for line in lines]
        else:
            rows = list(map(str.split, lines))
        index = self.key_fields[side]
        keys = [row[index] if len(row) > index else "" for row in rows]
        if self.ignore_case:
            keys = [key.encode("latin-1").upper().decode("latin-1") for key in keys]
        return keys, list(zip(keys, rows, strict=True))

    def fit_to(self, *firsts: _Record | None) -> None:
        """`-o auto`: every line has as many fields as the first of its file."""
        self.chosen = [None]
        for side, record in enumerate(firsts):
            self.chosen += [(side, n) for n in range(len(record[1]) if record else 0) if n != self.key_fields[side]]

    def line(self, left: list[str] | None, right: list[str] | None) -> str:
        first, second = self.key_fields
        key = left[first : first + 1] if left is not None else (right or [])[second : second + 1]
        left, right = left or [], right or []
        if self.chosen:
            rows = (left, right)
            fields = ["".join(rows[item[0]][item[1] : item[1] + 1] if item else key) for item in self.chosen]
        else:
            fields = (key or [""]) + left[:first] + left[first + 1 :] + right[:second] + right[second + 1 :]
        if self.filler:
            self.budget.charge(len(self.filler) * character_size(self.filler) * len(fields))
            fields = [field or self.filler for field in fields]
        return self.joiner.join(fields)


class _Group:
    """Counts the memory of the lines that share a key, which are all held at once."""

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.size = 0

    def hold(self, fields: list[str]) -> None:
        cost = STRING_COST + SLOT_COST * len(fields) + texts_size(fields)
        self.budget.charge(cost)
        self.size += cost


def _separator(options: Parsed) -> str | None:
    text = options.get("t")
    if len(set(options.all("t"))) > 1:
        raise CommandError("incompatible tabs")
    if text is None:
        return None
    separator = "\0" if text == "\\0" else narrow(text) or "\n"
    if len(separator) > 1:
        raise CommandError(f"multi-character tab ‘{text}’")
    return separator


def _key_field(options: Parsed, side: str) -> int:
    numbers = {natural(text, "invalid field number", 1) for text in options.all(side) + options.all("j")}
    if len(numbers) > 1:
        raise CommandError("incompatible join fields")
    return max(numbers, default=1) - 1


def _output_field(text: str) -> tuple[int, int] | None:
    if text == "0":
        return None
    if text[:2] not in ("1.", "2."):
        raise CommandError(f"invalid field specifier: ‘{text}’")
    return int(text[0]) - 1, natural(text[2:], "invalid field number", 1) - 1


def run_join(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    # `-o 1.1 2.2 a b` is an old way to list fields.
    while "o" in options and len(options.operands) > 2 and re.fullmatch(r"0|[12]\.[0-9]+", options.operands[0]):
        options.ordered.append(("o", options.operands.pop(0)))
    lone = {*options.all("a"), *options.all("v")}
    if unknown := lone - {"1", "2"}:
        raise CommandError(f"invalid file number: ‘{min(unknown)}’")
    layout, walk = _Layout(context.budget, options), Walk(context, options)
    walk.line_cost = (len(layout.filler) + 1) * (len(layout.chosen) + 1)
    with two_files(context, options.operands) as streams:
        if "header" in options:
            _join_headers(walk, layout, streams)

        def records(side: int) -> Iterator[_Record]:
            keyed = (layout.records(side, lines) for lines in walk.batches(streams[side]))
            return chain.from_iterable(walk.checked(side, keyed, recheck=False))

        group = _Group(context.budget)
        with context.budget.gauge(lambda: group.size):
            _join(walk, layout, records(0), records(1), lone, "v" not in options, group)
    return walk.finish()


def _join_headers(walk: Walk, layout: _Layout, streams: tuple[Stream, Stream]) -> None:
    lines = [narrow(stream.read_line(walk.context.budget, walk.end)) for stream in streams]
    left, right = (
        layout.records(side, [line.removesuffix(walk.end)])[1][0] if line else None for side, line in enumerate(lines)
    )
    if layout.automatic:
        layout.fit_to(left, right)
    if left or right:
        walk.output.append(layout.line(left and left[1], right and right[1]))


def _join(
    walk: Walk,
    layout: _Layout,
    lefts: Iterator[_Record],
    rights: Iterator[_Record],
    lone: set[str],
    show_pairs: bool,
    group: _Group,
) -> None:
    emit, line, written = walk.output.append, layout.line, 0
    left, right = next(lefts, None), next(rights, None)
    if layout.automatic and not layout.chosen:
        layout.fit_to(left, right)
    while left or right:
        if left and right and left[0] == right[0]:
            key, mine, partners = left[0], [left[1]], [right[1]]
            while (left := next(lefts, None)) and left[0] == key:
                mine.append(left[1])
                group.hold(left[1])
            while (right := next(rights, None)) and right[0] == key:
                partners.append(right[1])
                group.hold(right[1])
            for fields in mine if show_pairs else ():
                for partner in partners:
                    emit(text := line(fields, partner))
                    if (written := written + len(text) + STRING_COST) > CHUNK_SIZE:
                        walk.flush()
                        written = 0
            group.size = 0
            continue
        both_remain = bool(left and right)
        if left and (not right or left[0] < right[0]):
            if "1" in lone:
                emit(line(left[1], None))
            left = next(lefts, None)
        elif right:
            if "2" in lone:
                emit(line(None, right[1]))
            right = next(rights, None)
        walk.unpaired |= both_remain
