"""Runs kept in this process, within a bound."""

from __future__ import annotations

import threading
from collections import OrderedDict
from itertools import islice, takewhile

from scripted_tool.durable.backend import Filters, Row, RunKey, StoreError
from scripted_tool.durable.expiry import ANY_SCRIPT, expired_result, forgotten_result, script_stub, stub_of
from scripted_tool.durable.snapshot import pack_result
from scripted_tool.durable.spent import SpentIds

#: Bytes for a row's tuples, numbers and place in a shelf.
_ROW_SIZE = 700
_ADVICE = "use a lasting store, or raise max_memory"


class _Shelf:
    """Rows, the least lately changed first, and the bytes that they take."""

    def __init__(self) -> None:
        self.rows: OrderedDict[RunKey, Row] = OrderedDict()
        self.size = 0

    def add(self, row: Row) -> None:
        self.rows[row.key] = row
        self.size += _size_of(row)

    def pop(self, key: RunKey) -> Row:
        row = self.rows.pop(key)
        self.size -= _size_of(row)
        return row

    def pop_oldest(self) -> Row:
        return self.pop(next(iter(self.rows)))


def _size_of(row: Row) -> int:
    return _ROW_SIZE + len(row.script) + len(row.result or b"") + sum(map(len, filter(None, row.key)))


class MemoryBackend:
    """Half of `bound` is for runs that have not ended, a quarter for results, and the rest for traces of older ones."""

    def __init__(self, bound: int) -> None:
        self._bound = bound
        self._mutex = threading.Lock()
        self._shelves = self._unended, self._results, self._read_stubs, self._write_stubs = [_Shelf() for _ in range(4)]
        self._journals: dict[RunKey, list[bytes]] = {}
        self._journal_size = 0
        self._spent = SpentIds()

    def lock(self, key: RunKey) -> bool:
        """No other store can see these runs. A new one is refused if its id could not be remembered."""
        if self._spent.size >= self._bound // 4 and self.load(key) is None:
            raise StoreError(f"too many run ids are kept in memory; {_ADVICE}")
        return True

    def unlock(self, key: RunKey) -> None:
        pass

    def locked(self, keys: list[RunKey]) -> set[RunKey]:
        return set()

    def load(self, key: RunKey) -> Row | None:
        with self._mutex:
            row = self._row(key)
            if row is None and (expires := self._spent.expiry(key)) is not None:
                return Row(key, "ended", 0, ANY_SCRIPT, pack_result(forgotten_result(key.run_id)), 0, 0, expires, 0)
            return row

    def find(self, filters: Filters) -> list[Row]:
        shelves = self._shelves if filters.get("state", "ended") == "ended" else [self._unended]
        with self._mutex:
            rows = [row for shelf in shelves for row in shelf.rows.values()]
        for field, value in filters.items():
            rows = [row for row in rows if getattr(row if field == "state" else row.key, field) == value]
        return rows

    def segments(self, key: RunKey) -> list[bytes]:
        with self._mutex:
            return list(self._journals.get(key, ()))

    def save(self, row: Row, epoch: int | None, segment: bytes | None = None) -> bool:
        with self._mutex:
            old = self._row(row.key)
            if (old and old.epoch) != epoch:
                return False
            if row.state == "ended":
                self._end(row)
                return True
            if segment is not None:
                growth = len(segment) + _size_of(row) - (_size_of(old) if old else 0)
                room = self._bound // 2 if old else self._bound * 3 // 8  # Those that wait can so go on.
                if self._unended.size + self._journal_size + growth > room:
                    raise self._give_up(row, segment)
                self._journals.setdefault(row.key, []).append(segment)
                self._journal_size += len(segment)
            if old:
                self._unended.pop(row.key)
            self._unended.add(row)
            return True

    def remove(self, row: Row) -> bool:
        with self._mutex:
            current = self._row(row.key)
            if is_same := current is not None and current.epoch == row.epoch:
                self._drop(row.key)
            elif row.script == ANY_SCRIPT:
                self._spent.discard(row.key)
            return is_same

    def purge(self, now: float, limit: int) -> int:
        with self._mutex:
            self._spent.purge(now)
            due = [row for shelf in self._shelves[1:] for row in _due(shelf, now, limit)][:limit]
            for row in due:
                self._drop(row.key)
            return len(due)

    def overdue(self, now: float, limit: int) -> list[Row]:
        with self._mutex:
            return _due(self._unended, now, limit)

    def reset_after_fork(self) -> None:
        self._mutex = threading.Lock()

    def close(self) -> None:
        pass

    def _row(self, key: RunKey) -> Row | None:
        for shelf in self._shelves:
            if row := shelf.rows.get(key):
                return row
        return None

    def _drop(self, key: RunKey) -> None:
        self._journal_size -= sum(map(len, self._journals.pop(key, ())))
        for shelf in self._shelves:
            if key in shelf.rows:
                shelf.pop(key)

    def _give_up(self, row: Row, segment: bytes) -> StoreError:
        """Only this segment knows of the latest writes, so a run that went on without it would repeat them."""
        why = f"too many runs are waiting in memory, so this one has ended; {_ADVICE}"
        result = pack_result(expired_result(row, [*self._journals.get(row.key, ()), segment], why))
        self._end(row._replace(state="ended", result=result, expires=row.updated + row.result_ttl))
        return StoreError(why)

    def _end(self, row: Row) -> None:
        self._drop(row.key)
        self._results.add(row)
        self._make_room()

    def _make_room(self) -> None:
        while self._results.size > self._bound // 4:
            row = self._results.pop_oldest()
            assert row.result is not None
            stub = stub_of(row.result)
            shelf = self._write_stubs if stub.calls or row.key.workspace is not None else self._read_stubs
            shelf.add(row._replace(script=script_stub(row.script), result=pack_result(stub)))
        while self._read_stubs.size + self._write_stubs.size > max(0, self._bound // 4 - self._spent.size):
            if self._read_stubs.rows:
                self._read_stubs.pop_oldest()
            else:
                row = self._write_stubs.pop_oldest()
                self._spent.add(row.key, row.expires)


def _due(shelf: _Shelf, now: float, limit: int) -> list[Row]:
    return list(islice(takewhile(lambda row: row.expires <= now, shelf.rows.values()), limit))
