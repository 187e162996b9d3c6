"""`.import`: a file's rows into a table, which is made from the first row if it does not exist."""

import csv
import io
import sqlite3
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from . import protocol as wire
from .database import Database, quoted_name
from .world import Mistake, World

_MOST_REPORTS = 10
csv.field_size_limit(2**31 - 1)


class Import:
    def __init__(self, world: World, file: str, separator: str) -> None:
        if len(separator) != 1:
            raise Mistake(".import needs a separator of one character")
        data = world.read(file)
        try:
            text = data.decode().removeprefix("\ufeff")
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            raise Mistake(f"{file}:{line}: not UTF-8; convert it with iconv -f UTF-16 or -f WINDOWS-1252") from None
        self._world = world
        self._file = file
        self._reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=True)
        self._reports: Counter[int] = Counter()

    def into(self, database: Database, table: str, skip: int) -> None:
        connection = database.connection
        connection.execute("savepoint import")
        try:
            self._fill(database, table, islice(self._reader, skip, None))
        except csv.Error as error:
            connection.execute("rollback to import")
            raise Mistake(f"{self._file}:{self._reader.line_num}: a quote is out of place: {error}") from None
        finally:
            if connection.in_transaction:
                connection.execute("release import")

    def _fill(self, database: Database, table: str, rows: Iterator[list[str]]) -> None:
        if not (names := database.columns(table)):
            names = _distinct(next(filter(None, rows), []))
            if not names:
                raise Mistake(f"{self._file}: empty file")
            columns = ", ".join(f"{quoted_name(name)} TEXT" for name in names)
            database.rows(f"CREATE TABLE {quoted_name(table)}(\n{columns})")
        insert = f"insert into {quoted_name(table)} values ({','.join('?' * len(names))})"
        fitted = (row if len(row) == len(names) else self._fitted(row, len(names)) for row in rows if row)
        while True:
            try:
                database.connection.executemany(insert, fitted)
                return
            except sqlite3.IntegrityError as error:
                self._report(wire.ERROR, f"INSERT failed: {error}")

    def _fitted(self, row: list[str], count: int) -> list[str | None]:
        problem = f"expected {count} columns but found {len(row)}"
        if len(row) < count:
            self._report(wire.REMARK, f"{problem} - filling the rest with NULL")
        else:
            self._report(wire.ERROR if any(row[count:]) else wire.REMARK, f"{problem} - extras ignored")
        return [*row, *[None] * count][:count]

    def _report(self, kind: int, problem: str) -> None:
        self._reports[kind] += 1
        if self._reports[kind] <= _MOST_REPORTS:
            more = " (no more of these are shown)" if self._reports[kind] == _MOST_REPORTS else ""
            self._world.write(kind, f"{self._file}:{self._reader.line_num}: {problem}{more}\n")


def _distinct(header: list[str]) -> list[str]:
    names = [name or "?" for name in header]
    counts = Counter(map(str.lower, names))
    return [name if counts[name.lower()] == 1 else f"{name}_{place}" for place, name in enumerate(names, 1)]
