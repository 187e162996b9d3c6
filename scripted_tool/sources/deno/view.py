"""The files that a code tool sees: a private copy of the script's, whose changes are carried back afterwards.

Deno follows links below a folder that it is granted, and writes in place. A copy has no links, and what the tool
changes goes back through the script's file system, so it is whole or absent, and within the quota.
"""

from __future__ import annotations

import errno
import os
import stat
import zlib
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, NamedTuple
from weakref import finalize

from scripted_tool.run.file_changes import FileChange
from scripted_tool.sources.deno.scratch import Scratch, delete, walk
from shell import Directory, File, FileSystem, Node, StoredFile, Symlink

_BLOCK_SIZE = 1024**2


class _Copy(NamedTuple):
    """A file or a folder of the view."""

    #: Changes whenever the copy does. None for a folder.
    stamp: Hashable
    size: int
    mode: int
    #: The version of the file that it was made from.
    origin: Hashable = None
    #: The checksum of a file that ends in a newline, so that lines added to it can be told from a new text.
    lines_sum: int | None = None

    @classmethod
    def of(cls, status: os.stat_result) -> _Copy:
        if stat.S_ISDIR(status.st_mode):
            return cls(None, 0, 0)
        return cls((status.st_ino, status.st_size, status.st_ctime_ns), status.st_size, status.st_mode & 0o777)


class NoRoom(OSError):
    """The tool's changes would pass the quota, so none is made."""


class _Spool:
    """Holds what a tool wrote until that is saved, since the view may serve another call first."""

    def __init__(self) -> None:
        self.file = SpooledTemporaryFile(_BLOCK_SIZE)  # noqa: SIM115
        finalize(self, self.file.close)

    def add(self, fs: FileSystem, source: BinaryIO) -> _Spooled:
        start = self.file.tell()
        while block := source.read(_BLOCK_SIZE):
            fs.budget.checkpoint()
            self.file.write(block)
        return _Spooled(self, start, self.file.tell())


class _Spooled(Iterable[str]):
    def __init__(self, spool: _Spool, start: int, end: int) -> None:
        self._spool, self._start, self._end = spool, start, end
        self.size = end - start

    def __iter__(self) -> Iterator[str]:
        for offset in range(self._start, self._end, _BLOCK_SIZE):
            self._spool.file.seek(offset)
            yield self._spool.file.read(min(_BLOCK_SIZE, self._end - offset)).decode("utf-8", "surrogateescape")


class View:
    """Mirrors paths below `root`. One call uses it at a time, and the next copies only what has changed."""

    def __init__(self) -> None:
        self.scratch = Scratch()
        self.root = f"{self.scratch.path}/files"
        self.reply = f"{self.scratch.path}/reply"
        self._copies: dict[str, _Copy] = {}

    def __len__(self) -> int:
        return len(self._copies)

    def refresh(self, fs: FileSystem, tops: Sequence[str]) -> None:
        delete(self.reply)
        previous, self._copies = self._copies, {}
        for top in tops:
            os.makedirs(os.path.dirname(self.root + top), exist_ok=True)
            present = self._scan(fs, top)
            for path, node in _originals(fs, top):
                self._update(fs, path, node, previous.get(path), present.pop(path, None))
            for path in present:
                delete(self.root + path)

    def empty(self, top: str) -> None:
        """Leave nothing of this call for the next. The folders stay, since making them is a good part of a call."""
        self._copies = {}
        delete(self.reply)
        for path, _ in reversed(list(walk(self.root + top))[1:]):
            delete(path)

    def size(self, top: str) -> int:
        """What was copied below `top`."""
        return sum(copy.size for copy in self._below(top).values())

    def changes(self, fs: FileSystem, rooms: dict[str, int]) -> list[FileChange]:
        """The tool's changes below each of these paths, unless they need more than its room."""
        found = {top: self._scan(fs, top) for top in rooms}
        changed: dict[str, _Copy] = {}
        for top, present in found.items():
            changes = {path: now for path, now in present.items() if self._differs(path, now)}
            if sum(now.size - self._old_size(path) for path, now in changes.items()) > max(0, rooms[top]):
                raise NoRoom(errno.EDQUOT, os.strerror(errno.EDQUOT), top)
            changed |= changes
        gone = [path for top, present in found.items() for path in self._below(top) if path not in present]
        steps: list[FileChange] = []
        spool = _Spool()
        # What shrinks makes room first. Removals come last, so that a file that was renamed is never in neither place.
        for path in sorted(changed, key=lambda path: (changed[path].size > self._old_size(path), path)):
            try:
                steps += self._carrying(fs, path, changed[path], spool)
            except OSError as error:
                raise OSError(error.errno, error.strerror, path) from None
        return [*steps, *self._removing(fs, reversed(gone))]

    def _scan(self, fs: FileSystem, top: str) -> dict[str, _Copy]:
        found = {}
        for path, status in walk(self.root + top):
            fs.budget.checkpoint()
            if stat.S_ISDIR(status.st_mode) or stat.S_ISREG(status.st_mode):
                found[path[len(self.root) :]] = _Copy.of(status)
        return found

    def _below(self, top: str) -> dict[str, _Copy]:
        return {path: copy for path, copy in self._copies.items() if path == top or path.startswith(f"{top}/")}

    def _differs(self, path: str, now: _Copy) -> bool:
        return path not in self._copies or self._copies[path].stamp != now.stamp

    def _old_size(self, path: str) -> int:
        return self._copies[path].size if path in self._copies else 0

    def _update(self, fs: FileSystem, path: str, node: Node, made: _Copy | None, found: _Copy | None) -> None:
        target = self.root + path
        is_intact = made is not None and found is not None and made.stamp == found.stamp
        if isinstance(node, Directory) and found is not None and found.stamp is None:
            self._copies[path] = found
            return
        if made is not None and is_intact and made.origin == _version(node):
            self._copies[path] = made
            return
        if found is not None:
            delete(target)
        if isinstance(node, File):
            try:
                self._copies[path] = _copy_out(fs, path, node, target)
            except (PermissionError, FileNotFoundError):
                delete(target)  # What a script could not read, a tool does not see.
        else:
            os.mkdir(target)
            self._copies[path] = _Copy(None, 0, 0)

    def _carrying(self, fs: FileSystem, path: str, now: _Copy, spool: _Spool) -> Iterator[FileChange]:
        old = self._copies.get(path)
        if old is not None and (old.stamp is None) != (now.stamp is None):
            yield from self._removing(fs, reversed(self._below(path)))
            old = None
        if now.stamp is None:
            yield FileChange("make_directory", path)
            return
        os.chmod(self.root + path, now.mode | stat.S_IRUSR)
        with open(self.root + path, "rb") as source:
            appended = old is not None and now.size > old.size and _begins_with(fs, source, old)
            appended = appended and fs.find(path) is not None
            source.seek(old.size if old and appended else 0)
            text = spool.add(fs, source)
        yield FileChange("append" if appended else "write", path, text, text.size)
        if now.mode != old.mode if old else now.mode & stat.S_IXUSR:
            yield FileChange("set_mode", path, mode=now.mode)

    def _removing(self, fs: FileSystem, paths: Iterable[str]) -> Iterator[FileChange]:
        """A file that has changed since the tool saw it stays."""
        for path in paths:
            copy, node = self._copies.pop(path, None), fs.find(path)
            if copy is None or node is None or node.is_mount_point:
                continue
            if isinstance(node, Directory) or copy.origin == _version(node):
                yield FileChange("remove", path)


def _version(node: Node) -> Hashable:
    if isinstance(node, StoredFile):
        if node.is_mount_point:  # No look-up renews it.
            node.refresh()
        return node.version
    return (node, node.system_mtime, node.length) if isinstance(node, File) else None


def _originals(fs: FileSystem, top: str) -> Iterator[tuple[str, Node]]:
    """Files and folders, each folder first. A link to a file that the script can reach counts as that file."""
    pending = [(top, fs.find(top, follow=False))]
    # Links cost a script nothing, and each is a copy here.
    room_for_linked = fs.budget.limits.max_memory
    while pending:
        fs.budget.checkpoint()
        path, node = pending.pop()
        if isinstance(node, Directory):
            yield path, node
            with suppress(PermissionError, FileNotFoundError):
                for name in fs.names(path):
                    fs.budget.checkpoint()
                    pending.append((f"{path}/{name}", node.get(name)))
        elif isinstance(node, File):
            yield path, node
        elif isinstance(node, Symlink) and isinstance(file := fs.find(path), File) and file.length <= room_for_linked:
            room_for_linked -= file.length
            yield path, file


def _copy_out(fs: FileSystem, path: str, node: File, target: str) -> _Copy:
    if not node.mode & stat.S_IRUSR:
        raise PermissionError(path)
    origin, checksum, block = _version(node), 0, b""
    with open(target, "xb") as copy:
        for block in node.blocks():
            fs.budget.checkpoint()
            checksum = zlib.crc32(block, checksum)
            copy.write(block)
    os.chmod(target, node.mode & 0o777)
    os.utime(target, (node.system_mtime, node.system_mtime))
    return _Copy.of(os.stat(target))._replace(origin=origin, lines_sum=checksum if block.endswith(b"\n") else None)


def _begins_with(fs: FileSystem, source: BinaryIO, old: _Copy) -> bool:
    if old.lines_sum is None:
        return False
    checksum = 0
    for offset in range(0, old.size, _BLOCK_SIZE):
        fs.budget.checkpoint()
        checksum = zlib.crc32(source.read(min(_BLOCK_SIZE, old.size - offset)), checksum)
    return checksum == old.lines_sum
