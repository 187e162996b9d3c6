"""A store that shows another, and keeps its own changes in one run's memory. The other is never written."""

from __future__ import annotations

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from shell.budget import Budget
from shell.clock import system_time
from shell.costs import ENTRY_COST, OBJECT_COST
from shell.fs.store import Content, Info, MemoryContent, Names, Readable, Store, Usage
from shell.streams import os_error


@dataclass(slots=True)
class _Entry:
    info: Info
    #: Where the rest of it is in the base: a file's first bytes, or a directory's other entries.
    origin: Names | None = None
    added: Content = field(default_factory=MemoryContent)
    #: None hides an entry of the base.
    children: dict[str, _Entry | None] = field(default_factory=dict)

    def mark_changed(self, growth: int = 0) -> None:
        self.info = self.info._replace(mtime=system_time(), size=self.info.size + growth, version=object())


class OverlayStore(Store):
    """It copies no file: one that is renamed or appended to is still read from `base`, which it does not close."""

    def __init__(self, base: Store, budget: Budget) -> None:
        self._base = base
        self._budget = budget
        self._usage: Usage | None = None
        #: Its one child is the root, which may be a file.
        self._top = _Entry(Info("directory", 0, 0), children={"": self._from_base(())})
        budget.gauges.add(self._memory_size)

    @contextmanager
    def locked(self) -> Iterator[Usage]:
        self._usage = self.measure()
        yield self._usage

    def measure(self) -> Usage:
        return self._base.measure() if self._usage is None else Usage(self._usage.size, self._usage.entries)

    def info(self, path: Names) -> Info | None:
        try:
            return self._entry(path, keep=False).info
        except FileNotFoundError:
            return None

    def names(self, path: Names) -> list[str]:
        entry = self._entry(path, keep=False)
        below = [] if entry.origin is None else self._base.names(entry.origin)
        own = [name for name, child in entry.children.items() if child is not None]
        return own + [name for name in below if name not in entry.children]

    def open(self, path: Names) -> Readable:
        entry = self._entry(path)
        if entry.origin is None:
            return entry.added
        return _Joined(self._base.open(entry.origin), entry.info.size - entry.added.size(), entry.added)

    def check_writable(self, path: Names, *, in_place: bool) -> None:
        if self.info(path) is not None:
            origin = self._entry(path, keep=False).origin
        else:
            parent = self._entry(path[:-1], keep=False)
            origin = None if parent.origin is None or path[-1] in parent.children else (*parent.origin, path[-1])
        if origin is not None:
            self._base.check_writable(origin, in_place=in_place)

    def draft(self) -> Content:
        return MemoryContent()

    def publish(self, path: Names, draft: Content, mode: int) -> None:
        entry = _Entry(Info("file", mode, 0))
        self._extend(entry, draft)
        self._put(path, entry)

    def append(self, path: Names, tail: Content) -> None:
        self._extend(self._entry(path), tail)

    def make_directory(self, path: Names, mode: int) -> None:
        self._put(path, _Entry(Info("directory", mode, system_time())))

    def make_link(self, path: Names, target: str) -> None:
        self._put(path, _Entry(Info("link", 0o777, system_time(), target=target)))

    def remove(self, path: Names) -> None:
        self._put(path, None)

    def rename(self, source: Names, target: Names) -> None:
        self._put(target, self._entry(source))
        self._put(source, None)

    def set_mode(self, path: Names, mode: int) -> None:
        entry = self._entry(path)
        entry.info = entry.info._replace(mode=mode, version=object())

    def set_mtime(self, path: Names, mtime: float) -> None:
        entry = self._entry(path)
        entry.info = entry.info._replace(mtime=mtime, version=object())

    def close(self) -> None:
        self._budget.gauges.discard(self._memory_size)

    def _from_base(self, path: Names) -> _Entry | None:
        info = self._base.info(path)
        return None if info is None else _Entry(info, path)

    def _entry(self, path: Names, *, keep: bool = True) -> _Entry:
        """With `keep`, it and the directories above it become the overlay's own."""
        entry = self._top
        for name in ("", *path):
            child = entry.children.get(name)
            if name not in entry.children and entry.origin is not None:
                child = self._from_base((*entry.origin, name))
                if keep and child is not None:
                    entry.children[name] = child
            if child is None:
                raise os_error(errno.ENOENT)
            entry = child
        return entry

    def _put(self, path: Names, entry: _Entry | None) -> None:
        self._budget.charge(OBJECT_COST)
        parent, name = (self._entry(path[:-1]), path[-1]) if path else (self._top, "")
        parent.children[name] = entry
        parent.mark_changed()

    def _extend(self, entry: _Entry, content: Content) -> None:
        self._budget.charge(content.size())
        for block in content.blocks():
            entry.added.write(entry.added.size(), block)
        entry.mark_changed(content.size())

    def _memory_size(self) -> int:
        total, entries = 0, [self._top]
        while entries:
            entry = entries.pop()
            total += OBJECT_COST + entry.added.size() + ENTRY_COST * len(entry.children)
            entries.extend(filter(None, entry.children.values()))
        return total


class _Joined(Readable):
    """The first `length` bytes of a file of the base, and then what the overlay adds."""

    def __init__(self, start: Readable, length: int, added: Readable) -> None:
        self._start, self._length, self._added = start, length, added
        self.in_memory = start.in_memory

    def size(self) -> int:
        return self._length + self._added.size()

    def read(self, offset: int, most: int) -> bytes:
        if offset < self._length:
            return self._start.read(offset, min(most, self._length - offset))
        return self._added.read(offset - self._length, most)

    def close(self) -> None:
        self._start.close()
