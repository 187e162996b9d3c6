"""Any number of locks, between threads as between processes, for one descriptor.

POSIX gives a lock on a file's byte to the whole process, which loses all of them on closing any descriptor for that
file. So a process opens each file once, for as long as it holds any byte, and keeps its own record of which.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from shell.platform.files import try_lock_byte, unlock_byte
from shell.platform.host import after_fork, yield_processor


@dataclass
class _File:
    identity: tuple[int, int]
    descriptor: int
    owners: dict[int, ByteLocks] = field(default_factory=dict)


_files: dict[tuple[int, int], _File] = {}
_mutex = threading.Lock()


class ByteLocks:
    """One owner's locks on the bytes of a file, made if need be. They end with the process, and no fork has them."""

    def __init__(self, path: str) -> None:
        self._path = path

    def try_lock(self, offset: int) -> bool:
        """Take the lock if it is free, and say whether it was."""
        with self._opened() as file:
            if offset not in file.owners and _try_lock(file.descriptor, offset):
                file.owners[offset] = self
            return file.owners.get(offset) is self

    def locked(self, offsets: Iterable[int]) -> set[int]:
        """Those that any owner has."""
        with self._opened() as file:
            return {offset for offset in offsets if offset in file.owners or _is_locked(file.descriptor, offset)}

    def unlock(self, offset: int) -> None:
        """Give up one lock, if this owner has it."""
        with _mutex:
            for file in list(_files.values()):
                self._release(file, [offset])

    def unlock_all(self) -> None:
        """Give up all of this owner's locks."""
        with _mutex:
            for file in list(_files.values()):
                self._release(file, list(file.owners))

    def _release(self, file: _File, offsets: list[int]) -> None:
        for offset in offsets:
            if file.owners.get(offset) is self:
                unlock_byte(file.descriptor, offset)
                del file.owners[offset]
        if not file.owners:
            os.close(_files.pop(file.identity).descriptor)

    @contextmanager
    def _opened(self) -> Iterator[_File]:
        with _mutex:
            file = None
            with suppress(FileNotFoundError):
                file = _files.get(_identity(os.stat(self._path)))
            if file is None:
                descriptor = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
                file = _File(_identity(os.fstat(descriptor)), descriptor)
                _files[file.identity] = file
            try:
                yield file
            finally:
                self._release(file, [])


def _try_lock(descriptor: int, offset: int) -> bool:
    while not try_lock_byte(descriptor, offset, is_shared=False):
        if _is_locked(descriptor, offset):
            return False
        yield_processor()  # Another process was only looking.
    return True


def _is_locked(descriptor: int, offset: int) -> bool:
    """Whether another process has it. No way to ask is the same on each system, so this tries a shared lock."""
    if not try_lock_byte(descriptor, offset, is_shared=True):
        return True
    unlock_byte(descriptor, offset)
    return False


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _forget_after_fork() -> None:
    global _mutex
    _mutex = threading.Lock()
    while _files:
        os.close(_files.popitem()[1].descriptor)


after_fork(_forget_after_fork)
