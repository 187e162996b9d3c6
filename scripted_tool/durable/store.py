"""Where runs are kept between attempts, and who may run each. The rules are here; a `Backend` holds the data."""

from __future__ import annotations

import os
import re
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property
from types import EllipsisType
from typing import Any, Literal, Self, TypeAlias, get_args
from weakref import WeakSet

from scripted_tool.durable.backend import Backend, Row, RunBusy, RunKey, RunNotFound, RunState, StoreError
from scripted_tool.durable.expiry import ANY_SCRIPT, expired_result, script_stub
from scripted_tool.durable.journal import Journal
from scripted_tool.durable.memory import MemoryBackend
from scripted_tool.durable.snapshot import pack_result, unpack_result
from scripted_tool.result import PendingCall, ScriptResult
from scripted_tool.support.log import log
from shell import after_fork, random_id, system_time

__all__ = ["Lease", "RunBusy", "RunKey", "RunNotFound", "RunStore", "StoreError", "StoredRun"]

#: `...` is any. None is a value: the runs that have no owner, or no workspace.
Filter: TypeAlias = str | EllipsisType | None

_WEEK = timedelta(days=7)
_LONGEST_TTL = timedelta(days=365_000).total_seconds()  # Beyond that, `expires` might not fit a datetime.
#: Stored by a later release, or damaged.
_UNREADABLE = (LookupError, TypeError, ValueError, zlib.error)
_SWEEP_SECONDS = 60
#: How much one claim may do for other runs: results deleted in one commit, and runs expired in one commit each.
_PURGE_BATCH, _EXPIRY_BATCH = 500, 20


@dataclass(frozen=True)
class StoredRun:
    """A run as the store had it when asked. Times are in UTC."""

    #: What to pass to `resume`.
    run_id: str
    #: The name of the `ScriptedTool` that ran it.
    name: str
    #: The `owner` that was passed to `execute`, as text.
    owner: str | None
    #: The id of its workspace, if it had one.
    workspace: str | None
    #: "running", "paused" or "ended".
    state: RunState
    #: Whether a process is running it now. One that is `running` and not live has crashed, and can be taken up.
    is_live: bool
    #: The script's text.
    script: str = field(repr=False)
    #: When it was first stored.
    created: datetime
    #: When it was last stored.
    updated: datetime
    #: When it will be given up or, if it has ended, deleted.
    expires: datetime
    _snapshot: bytes | None = field(repr=False)

    @cached_property
    def result(self) -> ScriptResult | None:
        """The result of a run that has paused or ended, and None while it is `running`."""
        return _result_of(self._snapshot)

    @property
    def pending(self) -> list[PendingCall]:
        """What a paused run waits for."""
        return self.result.pending if self.result else []


class RunStore:
    """Keeps paused runs, and the results of runs that have a `run_id`. Give it to `builder.store`.

    Args:
        location: None for memory, a path such as "runs.db" for SQLite, or "postgresql://…" for PostgreSQL.
        pause_ttl: How long a pause waits before it expires, in seconds or as a `timedelta`.
        result_ttl: How long an ended run's result is kept, likewise.
        max_journal: The most bytes in one run's journal, before compression.
        max_memory: The most bytes in all, for a store in memory.
    """

    def __init__(
        self,
        location: str | os.PathLike[str] | None = None,
        *,
        pause_ttl: float | timedelta = _WEEK,
        result_ttl: float | timedelta = _WEEK,
        max_journal: int = 64_000_000,
        max_memory: int = 128_000_000,
    ) -> None:
        #: Seconds until a pause expires.
        self.pause_ttl = _seconds("pause_ttl", pause_ttl)
        #: Seconds for which an ended run's result is kept.
        self.result_ttl = _seconds("result_ttl", result_ttl)
        #: The most bytes in one run's journal.
        self.max_journal = _bytes("max_journal", max_journal)
        #: Whether runs outlast this process.
        self.is_lasting = location is not None
        self._backend, self._label = _open(location, _bytes("max_memory", max_memory))
        self._mutex = threading.Lock()
        self._claimed: set[RunKey] = set()
        self._next_sweep = 0.0
        self._is_closed = False
        _stores.add(self)

    def __repr__(self) -> str:
        return f"RunStore({self._label})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def claim(self, key: RunKey, script: str | None) -> Lease:
        """Become the run's one owner. With a script, a missing run is new; with None, it is `RunNotFound`."""
        self._check_open()
        key = RunKey._make(map(_text, key))
        if system_time() >= self._next_sweep:
            self._sweep()
        while (row := self._load(key, script)) is None or row.state != "ended":
            self._lock(key)
            lease = None
            try:
                if lease := self._take_over(key, script, row):
                    return lease
            finally:
                if lease is None:
                    self._unlock(key)
        return Lease(self, key, row.script if script is None else script, row, is_held=False)

    def runs(
        self, state: RunState | None = None, *, name: Filter = ..., owner: Filter = ..., workspace: Filter = ...
    ) -> list[StoredRun]:
        """The runs that match, oldest first. A filter that is left out matches any; `owner=None` matches no owner."""
        if state not in (None, *get_args(RunState)):
            raise ValueError(f"state must be running, paused or ended, not {state!r}")
        self._check_open()
        while self._sweep():
            pass
        rows = self._find(state=state or ..., name=name, owner=owner, workspace=workspace)
        return self._describe(sorted(rows, key=lambda row: row.created))

    def get(self, run_id: str, *, name: Filter = ..., owner: Filter = ..., workspace: Filter = ...) -> StoredRun | None:
        """The run with this id. If several match, it raises `ValueError`."""
        row = self._find_one(run_id, name, owner, workspace)
        return row and self._describe([row])[0]

    def labels(self, run: StoredRun) -> dict[str, Any]:
        """What `builder.label` gave the tool that began this run. They are deleted when it ends."""
        self._check_open()
        segments = self._backend.segments(RunKey(run.name, run.workspace, run.owner, run.run_id))
        with _reading():
            header = Journal(segments[:1], self.max_journal).recall("header") or {}
        return dict(header.get("labels", {}))

    def delete(self, run_id: str, *, name: Filter = ..., owner: Filter = ..., workspace: Filter = ...) -> bool:
        """Forget a run, so that its id can run again, and say whether there was one. A live run raises `RunBusy`."""
        while row := self._find_one(run_id, name, owner, workspace):
            if self._live([row]):
                raise _busy(row.key)
            if self._backend.remove(row):
                return True
        return False

    def close(self) -> None:
        """Close its files and connections. A run that is still live can no longer write."""
        self._is_closed = True
        self._backend.close()

    def _check_open(self) -> None:
        if self._is_closed:
            raise StoreError("the run store is closed")

    def _load(self, key: RunKey, script: str | None) -> Row | None:
        row = self._settled(self._backend.load(key))
        if row is None and script is None:
            if key in self._claimed or self._backend.locked([key]):
                raise _busy(key)
            raise RunNotFound(f"there is no run {key.run_id!r} for this tool, workspace and owner")
        if row is not None and script is not None and row.script not in (script, ANY_SCRIPT, script_stub(script)):
            raise ValueError(f"run {key.run_id!r} has another script; give each script a run id of its own")
        return row

    def _take_over(self, key: RunKey, script: str | None, row: Row | None) -> Lease | None:
        """With the lock held. None if the run has changed since `row` was read."""
        if row is None:
            assert script is not None
            return None if self._backend.load(key) else Lease(self, key, script, None)
        taken = row._replace(epoch=_new_epoch())  # It shuts out any earlier owner before the journal is read.
        if not self._backend.save(taken, row.epoch):
            return None
        return Lease(self, key, row.script, taken, self._backend.segments(key))

    def _lock(self, key: RunKey) -> None:
        with self._mutex:
            if key in self._claimed:
                raise _busy(key)
            self._claimed.add(key)
        try:
            if not self._backend.lock(key):
                raise _busy(key)
        except BaseException:
            self._claimed.discard(key)
            raise

    def _unlock(self, key: RunKey) -> None:
        try:
            if not self._is_closed:
                self._backend.unlock(key)
        except StoreError as error:
            log.warning("run %r could not be released: %s", key.run_id, error)
        finally:
            self._claimed.discard(key)

    def _live(self, rows: list[Row]) -> set[RunKey]:
        keys = [row.key for row in rows if row.state != "ended"]
        return self._claimed.intersection(keys) | self._backend.locked(keys) if keys else set()

    def _find(self, **filters: Filter) -> list[Row]:
        return self._backend.find({name: _text(value) for name, value in filters.items() if value is not ...})

    def _find_one(self, run_id: str, name: Filter, owner: Filter, workspace: Filter) -> Row | None:
        self._check_open()
        found = self._find(run_id=run_id, name=name, owner=owner, workspace=workspace)
        rows = [row for row in map(self._settled, found) if row]
        if len(rows) > 1:
            raise ValueError(f"{len(rows)} runs have the id {run_id!r}; say which by its name, owner or workspace")
        return rows[0] if rows else None

    def _describe(self, rows: list[Row]) -> list[StoredRun]:
        from shell import at_time  # It loads the time zones, which start-up can do without.

        live = self._live(rows)
        return [
            StoredRun(
                **row.key._asdict(),
                state=row.state,
                is_live=row.key in live,
                script=row.script,
                created=at_time(row.created, UTC),
                updated=at_time(row.updated, UTC),
                expires=at_time(row.expires, UTC),
                _snapshot=row.result,
            )
            for row in rows
        ]

    def _settled(self, row: Row | None) -> Row | None:
        """The row once its expiry has had its effect, which is dated as if it had come on time."""
        now = system_time()
        while row is not None and row.expires <= now and not self._live([row]):
            if row.state == "ended" or row.expires + row.result_ttl <= now:
                self._backend.remove(row)
            else:
                try:
                    result = expired_result(row, [] if row.result else self._backend.segments(row.key))
                except _UNREADABLE as error:
                    log.warning("run %r has expired, and cannot be read: %s", row.key.run_id, error)
                    return row
                ended = row._replace(state="ended", epoch=_new_epoch(), result=pack_result(result))
                self._backend.save(ended._replace(updated=row.expires, expires=row.expires + row.result_ttl), row.epoch)
            row = self._backend.load(row.key)
        return row

    def _sweep(self) -> bool:
        """Expire a batch of the runs that nobody asks for, and say whether there may be more."""
        now = system_time()
        self._next_sweep = now + _SWEEP_SECONDS
        has_more = False
        try:
            has_more = self._backend.purge(now, _PURGE_BATCH) == _PURGE_BATCH
            overdue = self._backend.overdue(now, _EXPIRY_BATCH)
            changed = [row for row in overdue if self._settled(row) != row]
            has_more |= len(overdue) == _EXPIRY_BATCH and bool(changed)
        except StoreError as error:  # It is no reason to fail the caller's own run.
            log.warning("old runs could not be expired: %s", error)
        if has_more:
            self._next_sweep = now
        return has_more


class Lease:
    """One owner's hold on a run. Its methods block, and may be called from any thread, one at a time."""

    def __init__(
        self,
        store: RunStore,
        key: RunKey,
        script: str,
        row: Row | None,
        segments: list[bytes] | None = None,
        *,
        is_held: bool = True,
    ) -> None:
        self.script = script
        self.state: Literal["new"] | RunState = "new" if row is None else row.state
        #: The journal as it was when claimed.
        self.segments = segments or []
        #: Of a paused or ended run.
        self.result = _result_of(row and row.result)
        self._store = store
        self._key = key
        self._row = row
        self._holder = os.getpid() if is_held else None
        self._has_gap = False

    def journal(self) -> Journal:
        with _reading():
            if self.state in ("running", "paused") and not self.segments:
                raise ValueError("its journal is missing")
            return Journal(self.segments, self._store.max_journal)

    def append(self, segment: bytes) -> None:
        """Add to the journal, in one durable commit."""
        self._commit("running", segment, None)

    def pause(self, segment: bytes, result: ScriptResult) -> None:
        self._commit("paused", segment, result)

    def end(self, result: ScriptResult) -> None:
        """Keep the result, and delete the journal. It may be tried even after a commit has failed."""
        self._commit("ended", None, result)

    def release(self) -> None:
        if self._holder == os.getpid():
            self._holder = None
            self._store._unlock(self._key)

    def _commit(self, state: RunState, segment: bytes | None, result: ScriptResult | None) -> None:
        store, old = self._store, self._row
        store._check_open()
        if self._holder != os.getpid() or self.state == "ended":
            raise StoreError(f"run {self._key.run_id!r} has ended, or this process does not hold it")
        if self._has_gap and segment is not None:
            raise StoreError(f"part of the journal of run {self._key.run_id!r} could not be stored")
        self._has_gap = True
        now = system_time()
        created = old.created if old else now
        expires = now + (store.result_ttl if state == "ended" else store.pause_ttl)
        snapshot = None if result is None else pack_result(result)
        row = Row(self._key, state, _new_epoch(), self.script, snapshot, created, now, expires, store.result_ttl)
        if not store._backend.save(row, old and old.epoch, segment):
            raise StoreError(f"run {self._key.run_id!r} has passed to another process")
        self._row, self.state, self.result, self._has_gap = row, state, result, False


def _open(location: str | os.PathLike[str] | None, max_memory: int) -> tuple[Backend, str]:
    """The backend, and how to show its location. No message quotes a location that may hold a password."""
    if location is None:
        return MemoryBackend(max_memory), ""
    text = os.fsdecode(location)
    if isinstance(location, str) and re.match(r"postgres(ql)?://", text):
        from scripted_tool.durable.postgres import PostgresBackend

        postgres = PostgresBackend(text)
        return postgres, repr(postgres.label)
    if re.match(r"\s*(\Z|:memory:|[\w+]+:/|(host|hostaddr|port|dbname|user|password|service) *=)", text):
        raise ValueError("a run store's location is a file's path, a postgresql:// URL as a string, or None for memory")
    from scripted_tool.durable.sqlite import SqliteBackend

    sqlite = SqliteBackend(text)
    return sqlite, repr(sqlite.path)


def _seconds(name: str, ttl: float | timedelta) -> float:
    seconds = ttl.total_seconds() if isinstance(ttl, timedelta) else ttl
    if not isinstance(seconds, int | float) or not seconds >= 0:
        raise ValueError(f"{name} must be seconds or a timedelta, and not negative; it is {ttl!r}")
    return min(float(seconds), _LONGEST_TTL)


def _bytes(name: str, size: int) -> int:
    if not isinstance(size, int) or size <= 0:
        raise ValueError(f"{name} must be a positive number of bytes, not {size!r}")
    return size


def _text(value: object) -> str | None:
    """An owner is often a number or a UUID."""
    return None if value is None else str(value)


def _new_epoch() -> int:
    """Not a count, which would start again when a run is deleted and its id used anew."""
    return int(random_id(7), 16)


def _busy(key: RunKey) -> RunBusy:
    return RunBusy(f"run {key.run_id!r} is live in another process or thread")


def _result_of(snapshot: bytes | None) -> ScriptResult | None:
    with _reading():
        return None if snapshot is None else unpack_result(snapshot)


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except _UNREADABLE as error:
        raise StoreError(f"a stored run cannot be read: {error}") from error


_stores: WeakSet[RunStore] = WeakSet()


def _reset_after_fork() -> None:
    for store in _stores:
        store._mutex = threading.Lock()
        store._backend.reset_after_fork()
        if store.is_lasting:  # In memory, the parent's live runs stay busy: nothing else would say so.
            store._claimed.clear()


after_fork(_reset_after_fork)
