"""Runs kept in two tables. All SQL that SQLite and PostgreSQL share is here."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from hashlib import sha256
from typing import Any, ClassVar, Protocol

from scripted_tool.durable.backend import Filters, Row, RunKey, StoreError

#: Raise it with any change to the tables, and go on opening the earlier ones.
SCHEMA_VERSION = 1

# The key's fields are JSON, since they may be None, or hold what SQL text cannot. `id` is their digest.
_SCHEMA = """
CREATE TABLE scripted_tool_schema (version INTEGER NOT NULL);
CREATE TABLE scripted_tool_runs (
    id TEXT PRIMARY KEY, name TEXT NOT NULL, workspace TEXT NOT NULL, owner TEXT NOT NULL, run_id TEXT NOT NULL,
    state TEXT NOT NULL, epoch BIGINT NOT NULL, created DOUBLE PRECISION NOT NULL, updated DOUBLE PRECISION NOT NULL,
    expires DOUBLE PRECISION NOT NULL, result_ttl DOUBLE PRECISION NOT NULL, script {blob} NOT NULL, result {blob}
);
CREATE INDEX scripted_tool_runs_by_run_id ON scripted_tool_runs {equality_index} (run_id);
CREATE INDEX scripted_tool_runs_by_expiry ON scripted_tool_runs (state, expires);
CREATE TABLE scripted_tool_segments (
    run TEXT NOT NULL REFERENCES scripted_tool_runs ON DELETE CASCADE, number INTEGER NOT NULL, data {blob} NOT NULL,
    PRIMARY KEY (run, number)
)
"""
_COLUMNS = "name, workspace, owner, run_id, state, epoch, script, result, created, updated, expires, result_ttl"
_INSERT = f"""
INSERT INTO scripted_tool_runs (id, {_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO NOTHING
"""
_UPDATE = """
UPDATE scripted_tool_runs SET state = ?, epoch = ?, result = ?, updated = ?, expires = ?, result_ttl = ?
WHERE id = ? AND epoch = ?
"""
_APPEND = """
INSERT INTO scripted_tool_segments
VALUES (?, (SELECT coalesce(max(number), 0) + 1 FROM scripted_tool_segments WHERE run = ?), ?)
"""
_PURGE = """
DELETE FROM scripted_tool_runs WHERE state = 'ended' AND expires <= ?
AND id IN (SELECT id FROM scripted_tool_runs WHERE state = 'ended' AND expires <= ? LIMIT ?)
"""


class Cursor(Protocol):
    @property
    def rowcount(self) -> int: ...

    def fetchall(self) -> list[Any]: ...


class Session(Protocol):
    def execute(self, sql: str, values: Sequence[Any] = (), /) -> Cursor:
        """Placeholders are `?`. Outside a transaction, each statement commits."""


def row_id(key: RunKey) -> str:
    return sha256(json.dumps(key).encode()).hexdigest()[:32]


def lock_number(key: RunKey) -> int:
    """60 bits, which fit a file's offset and an advisory lock's key."""
    return int(row_id(key)[:15], 16)


class SqlBackend(ABC):
    """A `Backend`, given a database's connections and locks."""

    begin: ClassVar[str]
    #: The words that `_SCHEMA` leaves open.
    dialect: ClassVar[dict[str, str]]

    @abstractmethod
    def session(self, key: RunKey | None) -> AbstractContextManager[Session]:
        """A connection for this thread alone. The driver's errors leave as `StoreError`."""

    @abstractmethod
    def lock(self, key: RunKey) -> bool: ...

    @abstractmethod
    def erase_deleted(self) -> None:
        """Called after a commit that deleted data."""

    def load(self, key: RunKey) -> Row | None:
        return next(iter(self._select("id = ?", [row_id(key)], key)), None)

    def find(self, filters: Filters) -> list[Row]:
        values = [value if field == "state" else json.dumps(value) for field, value in filters.items()]
        return self._select(" AND ".join(f"{field} = ?" for field in filters) or "TRUE", values)

    def overdue(self, now: float, limit: int) -> list[Row]:
        return self._select("state IN ('running', 'paused') AND expires <= ? LIMIT ?", [now, limit])

    def segments(self, key: RunKey) -> list[bytes]:
        with self.session(key) as session:
            sql = "SELECT data FROM scripted_tool_segments WHERE run = ? ORDER BY number"
            return [data for (data,) in session.execute(sql, [row_id(key)]).fetchall()]

    def save(self, row: Row, epoch: int | None, segment: bytes | None = None) -> bool:
        run = row_id(row.key)
        deleted = 0
        with self.session(row.key) as session, self.transaction(session):
            if epoch is not None:
                changes = row.state, row.epoch, row.result, row.updated, row.expires, row.result_ttl
                is_saved = session.execute(_UPDATE, [*changes, run, epoch]).rowcount == 1
            else:  # There is no epoch to compare yet, so the lock must still be ours.
                values = row._replace(script=row.script.encode(errors="surrogatepass"))[1:]  # type: ignore[arg-type]
                is_saved = (
                    self.lock(row.key)
                    and session.execute(_INSERT, [run, *map(json.dumps, row.key), *values]).rowcount == 1
                )
            if is_saved and segment is not None:
                session.execute(_APPEND, [run, run, segment])
            elif is_saved and row.state == "ended" and epoch is not None:
                deleted = session.execute("DELETE FROM scripted_tool_segments WHERE run = ?", [run]).rowcount
        if deleted:
            self.erase_deleted()
        return is_saved

    def remove(self, row: Row) -> bool:
        return self._delete("DELETE FROM scripted_tool_runs WHERE id = ? AND epoch = ?", row_id(row.key), row.epoch) > 0

    def purge(self, now: float, limit: int) -> int:
        # Looking first spares every process the write lock.
        is_due = self._select("state = 'ended' AND expires <= ? LIMIT 1", [now])
        return self._delete(_PURGE, now, now, limit) if is_due else 0

    @contextmanager
    def transaction(self, session: Session) -> Iterator[None]:
        try:
            session.execute(self.begin)
            yield
            session.execute("COMMIT")
        except BaseException:
            with suppress(Exception):  # The failure may have ended it already.
                session.execute("ROLLBACK")
            raise

    def create_schema(self, session: Session) -> None:
        for statement in _SCHEMA.format_map(self.dialect).split(";"):
            session.execute(statement)
        session.execute("INSERT INTO scripted_tool_schema VALUES (?)", [SCHEMA_VERSION])

    def check_schema(self, session: Session) -> None:
        [(version,)] = session.execute("SELECT max(version) FROM scripted_tool_schema").fetchall()
        if version != SCHEMA_VERSION:
            raise StoreError(f"this run store has version {version}, not {SCHEMA_VERSION}; upgrade scripted-tool")

    def _select(self, condition: str, values: Sequence[Any], key: RunKey | None = None) -> list[Row]:
        with self.session(key) as session:
            records = session.execute(f"SELECT {_COLUMNS} FROM scripted_tool_runs WHERE {condition}", values).fetchall()
        return [_row_of(record) for record in records]

    def _delete(self, sql: str, *values: Any) -> int:
        with self.session(None) as session, self.transaction(session):
            count = session.execute(sql, values).rowcount
        if count:
            self.erase_deleted()
        return count


def _row_of(record: Sequence[Any]) -> Row:
    state, epoch, script, *rest = record[4:]
    return Row(RunKey(*map(json.loads, record[:4])), state, epoch, script.decode(errors="surrogatepass"), *rest)
