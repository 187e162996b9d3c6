"""The output modes: from rows to text."""

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import zip_longest
from typing import TypeAlias
from unicodedata import combining, east_asian_width

from .database import quoted_name
from .functions import plain
from .values import Value, as_json, as_sql, as_text

Rows: TypeAlias = Iterable[Sequence[Value]]
_NEEDS_QUOTES = re.compile(r"""[^!-~]|["']|\A\Z""").search
_HTML = str.maketrans({"<": "&lt;", ">": "&gt;", "&": "&amp;", '"': "&quot;", "'": "&#39;"})
#: The vertical and the horizontal line, then the left, inner and right joints of the top, a middle and the bottom rule.
_FRAMES = {"table": "|-+++++++++", "box": "│─┌┬┐├┼┤└┴┘", "markdown": "|-|||||||||"}


class Style:
    def __init__(self) -> None:
        self.mode = "list"
        #: None until it is chosen.
        self.headers: bool | None = None
        self.separator = "|"
        self.newline = "\n"
        self.null = ""
        self.table = "table"
        #: The least width of each column. A negative one is aligned to the right.
        self.widths: list[int] = []

    def set_mode(self, mode: str) -> None:
        self.mode = mode
        self.separator = {"csv": ",", "quote": ",", "tabs": "\t", "list": "|"}.get(mode, self.separator)
        self.newline = "\n"

    def render(self, names: list[str], rows: Rows) -> Iterator[str]:
        """There is at least one row."""
        return _RENDERERS.get(self.mode, _aligned)(self, names, rows)


def _separated(style: Style, names: list[str], rows: Rows) -> Iterator[str]:
    separator, null = style.separator, style.null

    def csv_field(value: Value) -> str:
        text = as_text(value, null)
        return quoted_name(text) if value is not None and (_NEEDS_QUOTES(text) or separator in text) else text

    cell = {"csv": csv_field, "quote": as_sql}.get(style.mode, lambda value: as_text(value, null))
    if style.headers:
        yield separator.join(map(cell, names)) + style.newline
    for row in rows:
        yield separator.join(map(cell, row)) + style.newline


def _json(style: Style, names: list[str], rows: Rows) -> Iterator[str]:
    keys, before = [f"{as_json(name)}:" for name in names], "["
    for row in rows:
        yield before + "{" + ",".join(map(str.__add__, keys, map(as_json, row))) + "}"
        before = ",\n"
    yield "]\n"


def _lines(style: Style, names: list[str], rows: Rows) -> Iterator[str]:
    width = max(5, *map(len, names))
    for number, row in enumerate(rows):
        yield style.newline if number else ""
        for name, value in zip(names, row, strict=True):
            yield f"{name:>{width}} = {as_text(value, style.null)}{style.newline}"


def _html(style: Style, names: list[str], rows: Rows) -> Iterator[str]:
    def line(tag: str, row: Sequence[Value]) -> str:
        cells = (f"<{tag}>{as_text(value, style.null).translate(_HTML)}</{tag}>\n" for value in row)
        return f"<TR>{''.join(cells)}</TR>\n"

    yield line("TH", names) if style.headers else ""
    yield from (line("TD", row) for row in rows)


def _inserts(style: Style, names: list[str], rows: Rows) -> Iterator[str]:
    return inserts(sql_name(style.table) + (f"({','.join(map(sql_name, names))})" if style.headers else ""), rows)


def inserts(target: str, rows: Rows) -> Iterator[str]:
    return (f"INSERT INTO {target} VALUES({','.join(map(as_sql, row))});\n" for row in rows)


def sql_name(name: str) -> str:
    """In quotes, unless SQLite takes it as it is."""
    try:
        return name if name.isidentifier() and plain.execute(f"select 1 as {name}") else quoted_name(name)
    except sqlite3.OperationalError:
        return quoted_name(name)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(0 if combining(each) else 2 if east_asian_width(each) in "WF" else 1 for each in text)


def _aligned(style: Style, names: list[str], rows: Rows) -> Iterator[str]:
    """The modes with columns. A row takes as many lines as its longest cell has."""

    def lines_of(row: Sequence[Value]) -> list[tuple[str, ...]]:
        cells = (as_text(value, style.null).expandtabs().splitlines() or [""] for value in row)
        return list(zip_longest(*cells, fillvalue=""))

    def padded(line: Sequence[str]) -> list[str]:
        gaps = [" " * (width - _width(text)) for text, width in zip(line, widths, strict=True)]
        return [gap + text if want < 0 else text + gap for text, gap, want in zip(line, gaps, wanted, strict=True)]

    def framed(cells: Iterable[str]) -> str:
        return f"{frame[0]} {f' {frame[0]} '.join(cells)} {frame[0]}\n" if frame else "  ".join(cells) + "\n"

    def rule(joints: str) -> str:
        return joints[0] + joints[1].join(frame[1] * (width + 2) for width in widths) + joints[2] + "\n"

    frame, table = _FRAMES.get(style.mode, ""), list(map(lines_of, rows))
    wanted = [*style.widths, *[0] * len(names)][: len(names)]
    columns = zip(names, *(line for row in table for line in row), strict=True)
    widths = [max(abs(least), *map(_width, column)) for least, column in zip(wanted, columns, strict=True)]
    has_border = style.mode in ("table", "box")
    if frame:
        yield rule(frame[2:5]) if has_border else ""
        gaps = [width - _width(name) for name, width in zip(names, widths, strict=True)]
        yield framed(" " * (gap // 2) + name + " " * (gap - gap // 2) for name, gap in zip(names, gaps, strict=True))
        yield rule(frame[5:8])
    elif style.headers:
        yield framed(padded(names)) + framed("-" * width for width in widths)
    between = "" if all(len(row) == 1 for row in table) else rule(frame[5:8]) if has_border else "" if frame else "\n"
    yield between.join("".join(framed(padded(line)) for line in row) for row in table)
    yield rule(frame[8:]) if has_border else ""


_RENDERERS: dict[str, Callable[[Style, list[str], Rows], Iterator[str]]] = {
    **dict.fromkeys(("list", "tabs", "csv", "quote"), _separated),
    "json": _json,
    "line": _lines,
    "html": _html,
    "insert": _inserts,
}
