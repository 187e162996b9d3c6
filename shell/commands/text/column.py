"""column: lays out lists and tables, as in util-linux."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise, repeat, zip_longest

from shell.budget import Budget
from shell.commands.helpers.filters import BATCH, batches, charge_pieces, map_batches, natural, terminated
from shell.context import Context, Inputs
from shell.costs import SLOT_COST, STRING_COST, text_size
from shell.errors import CommandError
from shell.options import Options, Parsed
from shell.streams import CHUNK_SIZE
from shell.text.widths import display_width, is_plain

_OPTIONS = Options(
    "t|table n|table-name= O|table-order= N|table-columns= l|table-columns-limit= d|table-noheadings "
    "H|table-hide= R|table-right= L|keep-empty-lines|table-empty-lines J|json "
    "c|output-width|columns= o|output-separator= s|separator= x|fillrows"
)

#: With more rows alive at once, Python's collector runs, and walks every cell so far.
_ROWS_IN_A_BATCH = 200
#: Measuring a cell cannot be interrupted.
_LONGEST_LINE = 10_000_000
_STRAY_BYTE = re.compile("[\udc80-\udcff]")
_BLANKS = re.compile("[ \t]+")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")


def run_column(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    tabular = options.last_of("t", "J")
    if tabular and "x" in options:
        raise CommandError("mutually exclusive arguments: --table --fillrows")
    if not tabular and options.last_of("n", "O", "N", "H", "R"):
        raise CommandError("option --table required for all --table-*")
    if "J" in options and "N" not in options:
        raise CommandError("option --table-columns required for --json")
    inputs, budget = Inputs(context, options.operands), context.budget
    with budget.holding() as hold:
        lines: list[str] = []
        for _, stream in inputs:
            for block in stream.blocks(budget):
                hold(text_size(block) + STRING_COST * block.count("\n"))
                if len(block) > _LONGEST_LINE:
                    raise CommandError(f"a line is longer than {_LONGEST_LINE:,} characters")
                charge_pieces(budget, block, set(options.get("s") or " \t") if tabular else "")
                lines += _lines(block, keep_empty="L" in options)
        if not lines:
            return inputs.status
        if tabular:
            table = _Table(budget, lines, options, hold)
            pieces = table.as_json() if "J" in options else table.as_text()
        else:
            pieces = _filled(budget, lines, _screen_width(context, options), across="x" in options)
        for piece in pieces:
            context.stdout.write(piece)
    return inputs.status


def _lines(block: str, *, keep_empty: bool) -> list[str]:
    if not block.isascii():
        block = _STRAY_BYTE.sub(lambda found: f"\\x{ord(found[0]) & 255:02x}", block)
    lines = block.removesuffix("\n").split("\n")
    return [line if line.strip() else "" for line in lines] if keep_empty else list(filter(str.strip, lines))


def _screen_width(context: Context, options: Parsed) -> int:
    if (given := options.get("c")) is not None:
        return natural(given, "invalid columns argument")
    columns = context.getenv("COLUMNS") or ""
    return int(columns) if re.fullmatch("[1-9][0-9]{0,8}", columns) else 80


def _filled(budget: Budget, entries: list[str], screen: int, *, across: bool) -> Iterator[str]:
    """As many tab-aligned columns as fit."""
    widths = map_batches(budget, lambda batch: _widths(batch, display_width) or map(len, batch), entries)
    tabs = max(widths) // 8 + 1
    per_row = min(max(1, screen // (8 * tabs)), len(entries))
    height = -(-len(entries) // per_row)
    for rows in batches(budget, range(height), BATCH // per_row + 1):
        budget.charge(len(rows) * (per_row - 1) * (tabs + STRING_COST))
        # Each column's part of these rows. Those on the right may fall short.
        if across:
            parts = [slice(rows[0] * per_row + column, (rows[-1] + 1) * per_row, per_row) for column in range(per_row)]
        else:
            parts = [slice(top + rows[0], top + rows[-1] + 1) for top in range(0, len(entries), height)]
        columns = [entries[parts[0]]]
        for before, part in pairwise(parts):
            cells = entries[part]
            columns += ["\t" * (tabs - width // 8) for width in widths[before][: len(cells)]], cells
        yield terminated(list(map("".join, zip_longest(*columns, fillvalue=""))))


class _Table:
    def __init__(self, budget: Budget, lines: list[str], options: Parsed, hold: Callable[[int], None]) -> None:
        self.budget = budget
        self.options = options
        self.names = [name for name in (options.get("N") or "").split(",") if name]
        hold(4 * STRING_COST * len(self.names))
        limit = natural(options.get("l") or "0", "invalid columns limit argument", "l" in options)
        self.columns: list[list[str]] = [[] for _ in self.names]
        self.height = 0
        for batch in batches(budget, lines, _ROWS_IN_A_BATCH):
            budget.charge(length := text_size("".join(batch)))
            rows = _cells(batch, options.get("s"), limit)
            lengths = list(map(len, rows))
            count = max(len(self.columns), *lengths)
            hold(length + STRING_COST * sum(lengths))
            hold(SLOT_COST * (count * len(rows) + (count - len(self.columns)) * self.height))
            self.columns += [[""] * self.height for _ in range(count - len(self.columns))]
            given = zip_longest(*rows, fillvalue="")
            for some in batches(budget, self.columns):
                for column in some:
                    column += next(given, ()) or [""] * len(rows)
            self.height += len(rows)
            del rows, given
        hidden = set(self._chosen("H"))
        order = dict.fromkeys([*self._chosen("O"), *range(len(self.columns))])
        self.shown = [index for index in order if index not in hidden]

    def _chosen(self, key: str) -> Iterator[int]:
        """The columns that an option lists by name or number; `0` is all of them, and `-` those without a name."""
        for item in filter(None, (self.options.get(key) or "").split(",")):
            self.budget.checkpoint()
            if item in ("0", "-"):
                yield from range(len(self.names) if item == "-" else 0, len(self.columns))
            elif item in self.names:
                yield self.names.index(item)
            elif (number := natural(item, "undefined column name", 1)) <= len(self.columns):
                yield number - 1

    def as_text(self) -> Iterator[str]:
        if not self.shown:
            return
        separator = self.options.get("o")
        separator = "  " if separator is None else separator
        right, last = set(self._chosen("R")), self.shown[-1]
        headed = bool(self.names) and "d" not in self.options
        columns = {index: [*(self.names[index : index + 1] or [""]), *self.columns[index]] for index in self.shown}
        widths = {index: self._widest(cells) for index, cells in columns.items() if index != last or index in right}
        row_size = sum(widths.values()) + (len(separator) + STRING_COST) * len(columns)
        step = 4 * CHUNK_SIZE // row_size + 1
        for start in range(not headed, self.height + 1, step):
            self.budget.charge(row_size * min(step, self.height + 1))
            self.budget.checkpoint()
            parts = [
                _aligned(cells[start : start + step], widths.get(index, 0), index in right, index == last)
                for index, cells in columns.items()
            ]
            yield terminated(list(map(separator.join, zip(*parts, strict=True))))

    def _widest(self, cells: list[str]) -> int:
        self.budget.checkpoint()
        return max(map_batches(self.budget, lambda batch: [max(_widths(batch) or map(len, batch))], cells))

    def as_json(self) -> Iterator[str]:
        if any(index >= len(self.names) for index in self.shown):
            raise CommandError(f"for JSON the name of the column {len(self.names) + 1} is required")
        keys = {index: _json_text(self.names[index].lower()) for index in self.shown}
        yield f"{{\n   {_json_text((self.options.get('n') or 'table').lower())}: [\n      {{\n"
        for row in range(self.height):
            self.budget.checkpoint()
            members = [f"         {key}: {_json_text(self.columns[index][row])}" for index, key in keys.items()]
            yield ",\n".join(members) + ("\n      },{\n" if row + 1 < self.height else "\n      }\n   ]\n}\n")


def _cells(lines: Sequence[str], separators: str | None, limit: int) -> list[list[str]]:
    if separators is None:
        # `str.split` would also split at a carriage return or a no-break space.
        if limit == 1 or is_plain(text := "".join(lines)) or text.isprintable():
            return [line.split(None, limit - 1) for line in lines]
        return [_BLANKS.split(line.strip(" \t"), max(0, limit - 1)) for line in lines]
    if len(separators) == 1 or not separators or limit == 1:
        return [line.split(separators[:1] or "\n", limit - 1) for line in lines]
    split = re.compile(f"[{re.escape(separators)}]").split
    return [split(line, max(0, limit - 1)) for line in lines]


def _aligned(cells: list[str], width: int, right: bool, last: bool) -> Iterable[str]:
    if not width:
        return cells
    lengths: Iterable[int] = repeat(width)
    if widths := _widths(cells):
        lengths = [width + len(cell) - own for cell, own in zip(cells, widths, strict=True)]
    padded = map(str.rjust if right else str.ljust, cells, lengths)
    return [cell and text for cell, text in zip(cells, padded, strict=True)] if last else padded


def _uncoloured_width(cell: str) -> int:
    return display_width(_COLOUR.sub("", cell))


def _widths(cells: Sequence[str], measure: Callable[[str], int] = _uncoloured_width) -> list[int] | None:
    """None if each cell is just as wide as it is long."""
    return None if is_plain("".join(cells)) else list(map(measure, cells))


def _json_text(text: str) -> str:
    return json.dumps(text or None, ensure_ascii=False)
