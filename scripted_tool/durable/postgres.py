"""Runs in PostgreSQL. A live run is an advisory lock, which the server drops when the session that has it ends.

A store has a few connections, and each run uses the one that its key picks. The server ends a session that has been
silent too long, so a frozen or unreachable owner loses its locks; a thread keeps a healthy one's sessions alive.
"""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, ClassVar

from scripted_tool.durable.backend import RunKey, StoreError
from scripted_tool.durable.sql import Cursor, Session, SqlBackend, lock_number
from scripted_tool.support.extras import requires_extra
from shell import NoThread, block_thread, start_thread

with requires_extra("postgres"):
    import psycopg
    from psycopg.conninfo import conninfo_to_dict

_CONNECTIONS = 4
_SILENCE_SECONDS = 30.0
#: The server takes a moment to notice that a process has died.
_LOCK_RETRY_SECONDS = (0.01, 0.03, 0.06)
_DEFAULTS = {
    "connect_timeout": 10,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
    "fallback_application_name": "scripted-tool",
}
_SETTINGS = """
SELECT set_config('idle_session_timeout', %(limit)s, false),
    set_config('idle_in_transaction_session_timeout', %(limit)s, false),
    CASE current_setting('synchronous_commit') WHEN 'off' THEN set_config('synchronous_commit', 'on', false) END
"""
# Advisory locks are shared by a whole database. The table's number keeps the stores in its schemas apart.
_TABLE = "'scripted_tool_runs'::regclass::oid::bigint"
_LOCK = f"SELECT number FROM unnest(%s::bigint[]) number WHERE pg_try_advisory_lock(number # {_TABLE})"
_UNLOCK = f"SELECT pg_advisory_unlock(?::bigint # {_TABLE})"
_LOCKED = f"""
SELECT ((classid::bigint << 32) | objid::bigint) # {_TABLE} FROM pg_locks
WHERE locktype = 'advisory' AND objsubid = 1 AND granted
AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""
_SCHEMA_LOCK = 0x7363_7269_7074_6564  # "scripted"


class PostgresBackend(SqlBackend):
    begin = "BEGIN ISOLATION LEVEL READ COMMITTED"
    dialect: ClassVar = {"blob": "BYTEA", "equality_index": "USING hash"}

    def __init__(self, url: str) -> None:
        self._options = options = _DEFAULTS | _parse(url)
        #: The URL without its user, password or options.
        self.label = "postgresql://{}{}/{}".format(
            options.get("host", ""), f":{options['port']}" if "port" in options else "", options.get("dbname", "")
        )
        self._links = [_Link(options) for _ in range(_CONNECTIONS)]
        try:
            with self.session(None) as session, self.transaction(session):
                session.execute("SELECT pg_advisory_xact_lock(?)", [_SCHEMA_LOCK])
                # Unlike to_regclass, a query sees a table that was made while we waited.
                sql = "SELECT 1 FROM pg_tables WHERE tablename = ? AND schemaname = ANY (current_schemas(false))"
                if not session.execute(sql, ["scripted_tool_schema"]).fetchall():
                    self.create_schema(session)
                self.check_schema(session)
        except BaseException:
            self.close()
            raise

    def session(self, key: RunKey | None) -> AbstractContextManager[Session]:
        return self._link(key).use()

    def lock(self, key: RunKey) -> bool:
        link, number = self._link(key), lock_number(key)
        for delay in _LOCK_RETRY_SECONDS:
            if link.lock(number):
                return True
            block_thread(delay)
        return link.lock(number)

    def unlock(self, key: RunKey) -> None:
        self._link(key).unlock(lock_number(key))

    def locked(self, keys: list[RunKey]) -> set[RunKey]:
        with self.session(None) as session:
            numbers = {number for (number,) in session.execute(_LOCKED).fetchall()}
        return {key for key in keys if lock_number(key) in numbers}

    def erase_deleted(self) -> None:
        """That is up to the server's vacuum."""

    def reset_after_fork(self) -> None:
        for link in self._links:
            link.abandon()
        self._links = [_Link(self._options) for _ in self._links]

    def close(self) -> None:
        for link in self._links:
            link.close()

    def _link(self, key: RunKey | None) -> _Link:
        return self._links[0 if key is None else lock_number(key) % len(self._links)]


class _Link:
    """One connection, made when it is needed and made again when it is lost, and the locks that it should hold."""

    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        self._mutex = threading.RLock()
        self._connection: psycopg.Connection[Any] | None = None
        self._wanted: set[int] = set()
        self._held: set[int] = set()
        self._depth = 0
        self._may_reconnect = False
        self._was_used = False
        self._has_heartbeat = False

    @contextmanager
    def use(self) -> Iterator[Session]:
        with self._mutex:
            # Only before the first statement, which changes no row: a transaction must not go on in another session.
            self._may_reconnect = self._depth == 0
            self._was_used = True
            self._depth += 1
            try:
                yield self
            except psycopg.Error as error:
                # The driver's exception holds the connection's parameters.
                raise StoreError(f"the PostgreSQL run store failed: {error}") from None
            finally:
                self._depth -= 1

    def execute(self, sql: str, values: Sequence[Any] = (), /) -> Cursor:
        return self._execute(sql.replace("?", "%s"), values)

    def lock(self, number: int) -> bool:
        with self.use():
            if number not in self._held and self._execute(_LOCK, [[number]]).fetchall():
                self._wanted.add(number)
                self._held.add(number)
            return number in self._held

    def unlock(self, number: int) -> None:
        with self.use():
            self._wanted.discard(number)
            if number in self._held:
                self._held.remove(number)
                self._may_reconnect = False
                try:
                    self.execute(_UNLOCK, [number])
                except psycopg.Error:
                    self._disconnect()  # That releases it too. The other locks are taken again.

    def close(self) -> None:
        with self._mutex:
            self._wanted.clear()
            self._disconnect()

    def abandon(self) -> None:
        """In a forked child, which must neither end the parent's session nor keep it open."""
        if self._connection is not None and not self._connection.closed:
            with open(os.devnull, "wb") as nothing:
                os.dup2(nothing.fileno(), self._connection.fileno(), inheritable=False)
            self._disconnect()

    def _execute(self, sql: str, values: Sequence[Any]) -> Cursor:
        may_reconnect, self._may_reconnect = self._may_reconnect, False
        if self._connection is not None:
            try:
                return self._connection.execute(sql, values or None, binary=True)
            except psycopg.Error:
                if not self._connection.closed:
                    raise
                self._disconnect()
                if not may_reconnect:
                    raise
        elif not may_reconnect:
            raise psycopg.OperationalError("the connection is lost")
        return self._connect().execute(sql, values or None, binary=True)

    def _connect(self) -> psycopg.Connection[Any]:
        self._connection = connection = psycopg.connect(**self._options, autocommit=True)
        try:
            connection.execute(_SETTINGS, {"limit": str(int(_SILENCE_SECONDS * 1000))})
            if self._wanted:
                self._restore_locks()
            if not self._has_heartbeat:
                start_thread(self._beat, "scripted-tool run store")
                self._has_heartbeat = True
        except NoThread as refusal:
            self._disconnect()
            raise StoreError(f"the PostgreSQL run store failed: {refusal.strerror}") from None
        except BaseException:
            self._disconnect()
            raise
        return connection

    def _disconnect(self) -> None:
        self._held.clear()
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _restore_locks(self) -> None:
        """If another process has had one of these runs meanwhile, its epoch has changed, and our commits fail."""
        missing = self._wanted - self._held
        # Connecting restores them too, and the server counts each taking of a lock, so this statement is not retried.
        self._may_reconnect = False
        self._held.update(number for (number,) in self._execute(_LOCK, [list(missing)]).fetchall())

    def _beat(self) -> None:
        """Keep the session alive while it holds runs, and close it once it is idle."""
        while True:
            block_thread(_SILENCE_SECONDS / 4)
            with self._mutex:
                if not self._wanted and (self._connection is None or not self._was_used):
                    self._disconnect()
                    self._has_heartbeat = False
                    return
                with suppress(StoreError), self.use():
                    self.execute("SELECT 1")
                    self._restore_locks()
                self._was_used = False


def _parse(url: str) -> dict[str, Any]:
    # libpq quotes what it cannot parse, and takes the rest of a password that has a bare @ or / for the host.
    if re.fullmatch(r"\w+://([^@/]*@)?[^@]*", url):
        with suppress(psycopg.Error):
            return conninfo_to_dict(url)
    raise ValueError("the PostgreSQL URL is not valid; check its options, and write @ / % in a value as %40 %2F %25")
