"""Runs in a SQLite file. A live run is a locked byte of the file `PATH-locks`, which stays empty."""

from __future__ import annotations

import atexit
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import ClassVar
from weakref import WeakSet

from scripted_tool.durable.backend import RunKey, StoreError
from scripted_tool.durable.sql import Session, SqlBackend, lock_number
from shell import ByteLocks, around_fork, block_thread, monotonic

_BUSY_SECONDS = 30
_ERASE_SECONDS = 0.5
#: A byte beyond those of runs.
_SETTING_UP = 2**60

# Without `fullfsync`, a Mac's commit can be lost with the power.
_SETTINGS = ("synchronous = FULL", "fullfsync = ON", "secure_delete = ON", "foreign_keys = ON")


class SqliteBackend(SqlBackend):
    begin = "BEGIN IMMEDIATE"
    dialect: ClassVar = {"blob": "BLOB", "equality_index": ""}

    def __init__(self, path: str) -> None:
        self.path = os.path.realpath(os.path.expanduser(path))  # Every name for it must lead to the same locks.
        self._mutex = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._locks = ByteLocks(f"{self.path}-locks")
        self._eraser: threading.Timer | None = None
        with _opening, self._errors():
            _backends.add(self)
            Path(self.path).parent.mkdir(0o700, parents=True, exist_ok=True)
            with suppress(FileExistsError):  # Closing a file that SQLite has open would drop its locks.
                Path(self.path).touch(0o600, exist_ok=False)
        try:
            with self.session(None) as session:
                if not self._has_schema(session):
                    self._set_up(session)
        except BaseException:
            self.close()
            raise

    @contextmanager
    def session(self, key: RunKey | None) -> Iterator[Session]:
        with self._mutex, self._errors():
            if self._connection is None:
                uri = f"{Path(self.path).as_uri()}?mode=rw"
                connection = sqlite3.connect(
                    uri, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True
                )
                for setting in _SETTINGS:
                    connection.execute(f"PRAGMA {setting}")
                self._connection = connection
            yield self._connection

    def lock(self, key: RunKey) -> bool:
        with self._errors():
            return self._locks.try_lock(lock_number(key))

    def unlock(self, key: RunKey) -> None:
        with self._errors():
            self._locks.unlock(lock_number(key))

    def locked(self, keys: list[RunKey]) -> set[RunKey]:
        with self._errors():
            by_number = {lock_number(key): key for key in keys}
            return {by_number[number] for number in self._locks.locked(by_number)}

    def erase_deleted(self) -> None:
        """The WAL still has the old pages. Emptying it costs several commits' time, so no run waits for that."""
        with self._mutex:
            if self._eraser is None:
                self._eraser = threading.Timer(_ERASE_SECONDS, self._erase)
                self._eraser.daemon = True
                try:
                    self._eraser.start()
                except RuntimeError:  # The host has no thread to spare.
                    self._erase(may_retry=False)

    def reset_after_fork(self) -> None:
        self._mutex = threading.RLock()
        self._eraser = None

    def close(self) -> None:
        with self._mutex:
            self._erase(may_retry=False)
            self._disconnect()
            self._locks.unlock_all()

    def _erase(self, may_retry: bool = True) -> None:
        with self._mutex:
            if self._eraser is None:
                return
            self._eraser.cancel()
            self._eraser = None
            with suppress(StoreError), self.session(None) as session:
                session.execute("PRAGMA busy_timeout = 0")
                try:
                    [(is_busy, *_)] = session.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
                finally:
                    session.execute(f"PRAGMA busy_timeout = {_BUSY_SECONDS * 1000}")
                if is_busy and may_retry:
                    self.erase_deleted()

    def _disconnect(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def _has_schema(self, session: Session) -> bool:
        names = session.execute("SELECT name FROM sqlite_master").fetchall()
        if names:
            if ("scripted_tool_schema",) not in names:
                raise StoreError(f"{self.path} is another program's database; give the run store a file of its own")
            self.check_schema(session)
        return bool(names)

    def _set_up(self, session: Session) -> None:
        os.chmod(self.path, 0o600)  # Its WAL gets the same.
        give_up = monotonic() + _BUSY_SECONDS
        while not self._locks.try_lock(_SETTING_UP):  # SQLite does not wait for its turn to change the journal mode.
            if monotonic() > give_up:
                raise sqlite3.OperationalError("database is locked")
            block_thread(0.002)
        try:
            if not self._has_schema(session):
                session.execute("PRAGMA journal_mode = WAL").fetchall()
                with self.transaction(session):
                    self.create_schema(session)
        finally:
            self._locks.unlock(_SETTING_UP)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise StoreError(f"the run store {self.path} failed: {error}") from error


# SQLite's record of its own locks is false in a child, even for new connections. So none is open during a fork.
_backends: WeakSet[SqliteBackend] = WeakSet()
_opening = threading.Lock()
_held_for_fork: list[threading.RLock] = []


def _before_fork() -> None:
    _opening.acquire()
    for backend in _backends:
        backend._mutex.acquire()
        _held_for_fork.append(backend._mutex)
        backend._disconnect()


def _after_fork() -> None:
    while _held_for_fork:
        _held_for_fork.pop().release()
    _opening.release()


around_fork(_before_fork, _after_fork)


@atexit.register
def _erase_at_exit() -> None:
    for backend in list(_backends):
        backend._erase(may_retry=False)
