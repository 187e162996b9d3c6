"""The dot commands that describe a database. Each takes patterns for LIKE, and gives text."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .database import Database, quoted_name
from .modes import inserts, sql_name
from .world import Mistake

_SCREEN_WIDTH = 80


class _Entry(NamedTuple):
    kind: str
    name: str
    sql: str | None

    def statement(self) -> str:
        return re.sub("""^CREATE TABLE (?=['"])""", "CREATE TABLE IF NOT EXISTS ", self.sql or "")


def _entries(database: Database, patterns: list[str], source: str = "sqlite_master") -> list[_Entry]:
    condition = " or ".join(["tbl_name like ?"] * len(patterns)) or "1"
    return list(map(_Entry._make, database.rows(f"select type, name, sql from {source} where {condition}", *patterns)))


def tables(database: Database, patterns: list[str]) -> Iterator[str]:
    return _in_columns(
        [
            entry.name if schema == "main" else f"{schema}.{entry.name}"
            for _, schema, _ in database.rows("pragma database_list")
            for entry in _entries(database, patterns, f"{quoted_name(schema)}.sqlite_master")
            if entry.kind in ("table", "view") and not entry.name.startswith("sqlite_")
        ]
    )


def indexes(database: Database, patterns: list[str]) -> Iterator[str]:
    return _in_columns([entry.name for entry in _entries(database, patterns) if entry.kind == "index"])


def _in_columns(names: list[str]) -> Iterator[str]:
    names.sort()
    width = max(map(len, names), default=0)
    height = -(-len(names) // max(1, _SCREEN_WIDTH // (width + 2)))
    return ("  ".join(name.ljust(width) for name in names[row::height]) + "\n" for row in range(height))


def schema(database: Database, patterns: list[str]) -> Iterator[str]:
    for entry in _entries(database, patterns) + _entries(database, patterns, "sqlite_temp_master"):
        if entry.kind == "view":
            columns = ",".join(map(sql_name, database.columns(entry.name)))
            yield f"{entry.sql}\n/* {sql_name(entry.name)}({columns}) */;\n"
        elif entry.sql:
            yield f"{entry.statement()};\n"


def dump(database: Database, patterns: list[str]) -> Iterator[str]:
    entries = [entry for entry in _entries(database, patterns) if entry.sql]
    if any(entry.statement().startswith("CREATE VIRTUAL") for entry in entries):
        raise Mistake(".dump of a virtual table is not supported; use .backup")
    yield "PRAGMA foreign_keys=OFF;\nBEGIN TRANSACTION;\n"
    for entry in sorted(entries, key=lambda entry: entry.name == "sqlite_sequence"):
        if entry.kind == "table" and not entry.name.startswith("sqlite_stat"):
            yield "DELETE FROM sqlite_sequence;\n" if entry.name == "sqlite_sequence" else f"{entry.statement()};\n"
            columns = ",".join(map(quoted_name, database.columns(entry.name)))
            yield from inserts(
                sql_name(entry.name), database.execute(f"select {columns} from {quoted_name(entry.name)}")
            )
    for kind in ("view", "trigger", "index"):
        yield from (f"{entry.sql};\n" for entry in entries if entry.kind == kind)
    yield "COMMIT;\n"
