"""A store in this process's memory."""

from __future__ import annotations

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from threading import RLock

from shell.clock import system_time
from shell.fs.store import Content, Info, Kind, MemoryContent, Names, Store, Usage
from shell.streams import os_error


@dataclass(slots=True)
class _Entry:
    kind: Kind
    mode: int
    content: Content = field(default_factory=MemoryContent)
    target: str = ""
    children: dict[str, _Entry] = field(default_factory=dict)
    mtime: float = field(default_factory=system_time)
    identity: object = field(default_factory=object)


class MemoryStore(Store):
    """A store that lasts as long as this object."""

    in_memory = True

    def __init__(self) -> None:
        self._root = _Entry("directory", 0o755)
        self._lock = RLock()
        self._usage = Usage()

    @contextmanager
    def locked(self) -> Iterator[Usage]:
        with self._lock:
            yield self._usage

    def measure(self) -> Usage:
        return replace(self._usage)

    def info(self, path: Names) -> Info | None:
        try:
            entry = self._entry(path)
        except FileNotFoundError:
            return None
        size = entry.content.size()
        return Info(entry.kind, entry.mode, entry.mtime, size, (entry.identity, size), entry.target)

    def names(self, path: Names) -> list[str]:
        with self._lock:
            return list(self._entry(path).children)

    def open(self, path: Names) -> Content:
        return self._entry(path).content

    def check_writable(self, path: Names, *, in_place: bool) -> None:
        self._parent(path)

    def draft(self) -> Content:
        return MemoryContent()

    def publish(self, path: Names, draft: Content, mode: int) -> None:
        self._put(path, _Entry("file", mode, draft))

    def append(self, path: Names, tail: Content) -> None:
        entry = self._entry(path)
        entry.content.write(entry.content.size(), tail.read(0, tail.size()))
        entry.mtime = system_time()

    def make_directory(self, path: Names, mode: int) -> None:
        self._put(path, _Entry("directory", mode))

    def make_link(self, path: Names, target: str) -> None:
        self._put(path, _Entry("link", 0o777, target=target))

    def remove(self, path: Names) -> None:
        if self._entry(path).children:
            raise os_error(errno.ENOTEMPTY)
        self._drop(path)

    def rename(self, source: Names, target: Names) -> None:
        self._put(target, self._entry(source))
        self._drop(source)

    def set_mode(self, path: Names, mode: int) -> None:
        self._entry(path).mode = mode

    def set_mtime(self, path: Names, mtime: float) -> None:
        self._entry(path).mtime = mtime

    def close(self) -> None:
        pass

    def _entry(self, path: Names) -> _Entry:
        entry = self._root
        for name in path:
            if (child := entry.children.get(name)) is None:
                raise os_error(errno.ENOENT)
            entry = child
        return entry

    def _parent(self, path: Names) -> _Entry:
        if (parent := self._entry(path[:-1])).kind != "directory":
            raise os_error(errno.ENOTDIR)
        return parent

    def _put(self, path: Names, entry: _Entry) -> None:
        parent = self._parent(path)
        if (old := parent.children.get(path[-1])) is not None and old.children:
            raise os_error(errno.ENOTEMPTY)
        parent.children[path[-1]] = entry
        parent.mtime = system_time()

    def _drop(self, path: Names) -> None:
        parent = self._parent(path)
        del parent.children[path[-1]]
        parent.mtime = system_time()
