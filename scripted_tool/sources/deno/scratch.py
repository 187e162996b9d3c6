"""Private temporary folders, and what a tool has left in them."""

from __future__ import annotations

import os
import shutil
import stat
import tempfile
import weakref
from collections.abc import Iterator


class Scratch:
    """A folder that goes when this object does."""

    def __init__(self) -> None:
        self.path = os.path.realpath(tempfile.mkdtemp(prefix="scripted-tool-"))
        self._owner = os.getpid()
        self.remove = weakref.finalize(self, _remove, self.path, self._owner)

    def is_usable(self) -> bool:
        """Not after a fork, or once a cleaner of old temporary files has been by."""
        return self._owner == os.getpid() and os.path.isdir(self.path)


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
