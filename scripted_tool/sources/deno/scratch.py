"""Private temporary folders, and what a tool has left in them."""

from __future__ import annotations

import os
import shutil
import stat
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from shell import is_own_file, lock_file, open_for_listing, random_id, try_lock_file

_PREFIX = "scripted-tool-host-"


class _Folder:
    """A folder that goes when this object does."""

    def __init__(self, path: str) -> None:
        self.path = path
        self._owner = os.getpid()
        self.remove = weakref.finalize(self, _remove, path, self._owner)

    def is_usable(self) -> bool:
        """Not after a fork, or once a cleaner of old temporary files has been by."""
        return self._owner == os.getpid() and os.path.isdir(self.path)


class _Root(_Folder):
    """Holds a process's scratch folders. It is locked while in use, so one that is not was left by a killed process."""

    def __init__(self, temporary: str) -> None:
        _sweep(temporary)
        # It takes the name that a sweep looks for only once it is locked.
        unlocked = tempfile.mkdtemp(prefix="scripted-tool-", dir=temporary)
        descriptor = open_for_listing(unlocked)
        weakref.finalize(self, os.close, descriptor)
        lock_file(descriptor)
        super().__init__(f"{temporary}/{_PREFIX}{random_id(8)}")
        os.rename(unlocked, self.path)


_roots: weakref.WeakValueDictionary[str, _Root] = weakref.WeakValueDictionary()


class Scratch(_Folder):
    def __init__(self) -> None:
        temporary = os.path.realpath(tempfile.gettempdir())
        root = _roots.get(temporary)
        if root is None or not root.is_usable():
            root = _roots[temporary] = _Root(temporary)
        self._root = root
        super().__init__(tempfile.mkdtemp(prefix="", dir=root.path))


def _sweep(temporary: str) -> None:
    for path in Path(temporary).glob(f"{_PREFIX}*"):
        with suppress(OSError):  # It has gone, or is another user's.
            descriptor = open_for_listing(str(path))
            try:
                if try_lock_file(descriptor) and is_own_file(descriptor):
                    delete(str(path))
            finally:
                os.close(descriptor)


def _remove(path: str, owner: int) -> None:
    if owner == os.getpid():
        delete(path)


def delete(path: str) -> None:
    """Remove a file or a tree, whatever modes a tool has given it."""
    if not os.path.isdir(path):
        if os.path.lexists(path):
            os.unlink(path)
        return
    try:
        for each, status in reversed(list(walk(path))):
            (os.rmdir if stat.S_ISDIR(status.st_mode) else os.unlink)(each)
    except OSError:
        shutil.rmtree(path, ignore_errors=True)  # It alone copes with paths that are too long to name.


def walk(top: str) -> Iterator[tuple[str, os.stat_result]]:
    """`top` and all below it, each folder before its contents. A tool may be changing them meanwhile."""
    pending = [top]
    while pending:
        path = pending.pop()
        try:
            status = os.lstat(path)
            yield path, status
            if stat.S_ISDIR(status.st_mode):
                if status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
                    os.chmod(path, stat.S_IRWXU)
                pending.extend(f"{path}/{name}" for name in os.listdir(path))
        except (FileNotFoundError, NotADirectoryError):
            continue
