"""Columns of values, and the tables of records that they belong to."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import compress, repeat
from operator import itemgetter
from typing import Any, NamedTuple

from shell.commands.awk.compiler import Kind
from shell.commands.awk.runtime import Runtime
from shell.commands.awk.splitting import Splitter
from shell.commands.awk.values import UNSET, Input, input_number, is_true, to_number
from shell.streams import CHUNK_SIZE

#: For each record, something true or false.
Mask = list[Any]
_ROW_END = "\0"
#: A list is quicker to select from than a range.
_POSITIONS = list(range(4096))
_WIDEST_EDITED = 100
_LARGEST_COLUMN = 4 * CHUNK_SIZE


class Unsuited(Exception):
    """This batch must be run a record at a time."""


class Column(NamedTuple):
    kind: Kind
    items: list[Any]

    def where(self, mask: Mask) -> Column:
        return Column(self.kind, list(compress(self.items, mask)))

    def exact_numbers(self) -> list[float] | None:
        """The numbers, if every item is one when it is compared."""
        if self.kind is Kind.TRUTH:
            return list(map(float, map(bool, self.items)))
        if self.kind is Kind.FIELD:
            return _parsed(self.items)
        return self.items if self.kind is Kind.NUMBER else None

    def numbers(self) -> list[float]:
        exact = _parsed(self.items) if self.kind is Kind.TEXT else self.exact_numbers()
        return list(map(to_number, self.items)) if exact is None else exact

    def values(self) -> list[Any]:
        if self.kind is Kind.FIELD:
            return list(map(Input, self.items))
        return self.numbers() if self.kind is Kind.TRUTH else self.items

    def truths(self) -> Mask:
        return list(map(is_true, self.values())) if self.kind in (Kind.FIELD, Kind.ANY) else self.items

    def texts(self, rt: Runtime, *, printed: bool = False) -> list[str]:
        if self.kind in (Kind.TEXT, Kind.FIELD):
            return self.items
        values = self.values()
        if self.kind is not Kind.ANY and all(map(float.is_integer, values)):
            return list(map(str, map(int, values)))
        return list(map(rt.printed if printed else rt.text, values))

    def bounded(self) -> Column:
        """For a column that is kept, and so could be doubled again and again."""
        if self.kind not in (Kind.NUMBER, Kind.TRUTH):
            texts = [item for item in self.items if type(item) is not float] if self.kind is Kind.ANY else self.items
            if sum(map(len, texts)) > _LARGEST_COLUMN:
                raise Unsuited
        return self


def _parsed(texts: list[str]) -> list[float] | None:
    try:
        numbers = list(map(float, texts))
    except ValueError:
        return None
    joined = "".join(texts)  # As in `to_number`, Python reads more than awk does.
    return numbers if joined.isascii() and not any(map(joined.__contains__, "_nN")) else None


def merged(mask: Mask, chosen: Column, others: Column) -> Column:
    """Undoes a division by `mask`."""
    alike = chosen.kind is others.kind
    first, second = (iter(column.items if alike else column.values()) for column in (chosen, others))
    return Column(chosen.kind if alike else Kind.ANY, [next(first if flag else second) for flag in mask])


class Grid:
    """The fields of each text."""

    #: How many fields each has, if they all have as many.
    width: int | None = None

    def column(self, number: int) -> list[str]:
        raise NotImplementedError

    def counts(self) -> list[float]:
        raise NotImplementedError

    def where(self, mask: Mask) -> Grid:
        return _Selection(self, mask)


class _Even(Grid):
    """Every field of every row in one list, with a mark between rows: one call splits them all."""

    width: int

    def __init__(self, tokens: list[str], width: int, size: int) -> None:
        self.tokens, self.width, self.size = tokens, width, size

    def column(self, number: int) -> list[str]:
        return self.tokens[number - 1 :: self.width + 1] if number <= self.width else [""] * self.size

    def counts(self) -> list[float]:
        return [float(self.width)] * self.size


class _Ragged(Grid):
    def __init__(self, rows: Iterable[list[str]]) -> None:
        self.rows = list(rows)

    def column(self, number: int) -> list[str]:
        place = number - 1
        try:
            return list(map(itemgetter(place), self.rows))
        except IndexError:
            return [row[place] if len(row) > place else "" for row in self.rows]

    def counts(self) -> list[float]:
        return list(map(float, map(len, self.rows)))


class _Selection(Grid):
    def __init__(self, whole: Grid, mask: Mask) -> None:
        self.whole, self.mask, self.width = whole, mask, whole.width

    def column(self, number: int) -> list[str]:
        return list(compress(self.whole.column(number), self.mask))

    def counts(self) -> list[float]:
        return list(compress(self.whole.counts(), self.mask))


def split_all(rt: Runtime, splitter: Splitter, texts: list[str], limit: int = -1) -> Grid:
    """Fields after `limit` may be left in one piece."""
    splitter, texts = splitter.for_many(rt.budget, texts)
    separator = splitter.separator
    gap = separator or " "
    joined = f"{gap}{_ROW_END}{gap}".join(texts)
    if not splitter.is_simple(joined):
        return _Ragged(map(splitter.split, repeat(rt.budget), texts))
    if separator and not all(texts):
        return _Ragged(text.split(separator, limit) if text else [] for text in texts)
    width, size = len(texts[0].split(separator)), len(texts)
    worthwhile = (limit < 0 or width < limit + 5) and width == len(texts[-1].split(separator))
    if worthwhile and _ROW_END not in gap and joined.count(_ROW_END) == size - 1:
        tokens = joined.split(separator)
        if len(tokens) == size * (width + 1) - 1 and tokens[width :: width + 1].count(_ROW_END) == size - 1:
            return _Even(tokens, width, size)
    return _Ragged(map(str.split, texts, repeat(separator), repeat(limit)))


class Table:
    """Some records of the batch, with what the rules have so far made of each."""

    def __init__(self, rt: Runtime, lines: list[str], whole: Table | None = None) -> None:
        self.rt = rt
        self.size = len(lines)
        self.whole = whole
        #: Where each record stands in the batch.
        self.positions: Sequence[int] = _POSITIONS[: self.size] if self.size <= len(_POSITIONS) else range(self.size)
        #: The assignments to each variable, with the positions of the records that made them.
        self.variables: dict[str, list[tuple[Sequence[int], Column]]] = {}
        #: What `split` put in each array.
        self.arrays: dict[str, Grid] = {}
        #: Whether any record is no longer as it was read.
        self.rewritten = False
        self._lines = lines
        self._grid: Grid | None = None
        self._assigned: dict[int, Column] = {}
        #: Which of `_lines` are out of date, since a field was assigned.
        self._edited: Mask | None = None
        #: Parts of this table that have newer lines. Their fields cannot be brought back here.
        self._edited_parts: list[Table] = []
        self._fields_lost = False

    def where(self, mask: Mask) -> Table:
        if all(mask):
            return self
        if not any(mask):
            return Table(self.rt, [], self)
        part = Table(self.rt, list(compress(self.lines(), mask)), self)
        part.positions = list(compress(self.positions, mask))
        part.variables = {name: assignments.copy() for name, assignments in self.variables.items()}
        part.arrays = {name: grid.where(mask) for name, grid in self.arrays.items()}
        part.rewritten, part._fields_lost = self.rewritten, self._fields_lost
        part._assigned = {number: column.where(mask) for number, column in self._assigned.items()}
        part._grid = None if self._grid is None else self._grid.where(mask)
        return part

    def _wholes(self) -> Iterable[Table]:
        table = self
        while table.whole is not None:
            yield (table := table.whole)

    def assign(self, name: str, column: Column) -> None:
        self.variables[name] = [(self.positions, column)]
        for whole in self._wholes():
            whole.variables.setdefault(name, []).append((self.positions, column))

    def variable(self, name: str) -> Column:
        """Each record must have assigned it, or else it would depend on an earlier one."""
        assignments = self.variables[name]
        if assignments[-1][0] is not self.positions:
            kinds = {column.kind for _, column in assignments}
            latest: dict[int, Any] = {}
            for positions, column in assignments:
                latest.update(zip(positions, column.items if len(kinds) == 1 else column.values(), strict=True))
            if not all(map(latest.__contains__, self.positions)):
                raise Unsuited
            column = Column(kinds.pop() if len(kinds) == 1 else Kind.ANY, list(map(latest.get, self.positions)))
            assignments[:] = [(self.positions, column)]
        return assignments[-1][1]

    def fill(self, name: str, grid: Grid) -> None:
        self.arrays[name] = grid
        for whole in self._wholes():
            whole.arrays.pop(name, None)

    def grid(self) -> Grid:
        if self._fields_lost:
            raise Unsuited
        if self._grid is None:
            self._grid = split_all(self.rt, self.rt.splitter, self._lines, self.rt.field_limit)
        return self._grid

    def field(self, number: int) -> Column:
        if number:
            grid = self.grid()
            return self._assigned.get(number) or Column(Kind.FIELD, grid.column(number))
        lines = self.lines()
        if self.rewritten and any(input_number(line) is not None for line in lines):
            raise Unsuited  # It is a number only if it is one of those that were left alone.
        return Column(Kind.FIELD, lines)

    def field_counts(self) -> list[float]:
        counts = self.grid().counts()
        return [float(self._width())] * self.size if self._assigned else counts

    def _width(self) -> int:
        width = self.grid().width
        if width is None or width > _WIDEST_EDITED:
            raise Unsuited
        return max([width, *self._assigned])

    def lines(self) -> list[str]:
        if (edited := self._edited) is not None:
            columns = [self.field(number + 1).texts(self.rt) for number in range(self._width())]
            size = sum(sum(map(len, columns[number - 1])) for number in self._assigned)
            if size + len(self.rt.ofs) * len(columns) * self.size > _LARGEST_COLUMN:
                raise Unsuited
            lines = list(map(self.rt.ofs.join, zip(*columns, strict=True)))
            if not all(edited):
                lines = [new if flag else old for flag, new, old in zip(edited, lines, self._lines, strict=True)]
            self._lines, self._edited = lines, None
        while self._edited_parts:
            part = self._edited_parts.pop()
            newer = dict(zip(part.positions, part.lines(), strict=True))
            self._lines = list(map(newer.get, self.positions, self._lines))
        return self._lines

    def follows_lines(self) -> bool:
        """Whether the fields are just what splitting the lines would give."""
        return not self._assigned and not self._fields_lost

    def set_lines(self, lines: list[str]) -> None:
        self._lines, self._grid, self._assigned, self._edited = lines, None, {}, None
        self._edited_parts, self._fields_lost = [], False
        self._note_change()

    def set_field(self, number: int, column: Column, changed: Mask) -> None:
        if number > self._width() + all(changed) or (column.kind is Kind.ANY and UNSET in column.items):
            raise Unsuited
        self._assigned[number] = column
        self._edited = changed if self._edited is None else list(map(max, changed, self._edited))
        self._note_change()

    def _note_change(self) -> None:
        self.rewritten, part = True, self
        for whole in self._wholes():
            whole.rewritten = whole._fields_lost = True
            if part not in whole._edited_parts:
                whole._edited_parts.append(part)
            part = whole
