"""Host files, reached one name at a time from an open directory, so that no link is followed even if it is new."""

from __future__ import annotations

import errno
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from shell.clock import block_thread, monotonic
from shell.fs.store import Content, Info, Usage
from shell.platform import files
from shell.platform.errors import reword
from shell.randomness import random_id
from shell.sharing.pacing import keep_pace, off_loop
from shell.streams import os_error, to_bytes, to_text

#: Names that begin like this are a store's own. Scripts can neither see nor make them.
RESERVED = ".scripted-tool-"
_LOCK_SECONDS = 10
#: Nothing is below /dev/null, so a program on the host cannot follow a link that begins like this.
_ESCAPED_LINK = "/dev/null/to:"


@contextmanager
def closing(descriptor: int) -> Iterator[int]:
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def open_directory(start: int, names: Iterable[str]) -> int:
    current = os.dup(start)
    for name in names:
        with closing(current) as parent:
            current = files.open_for_listing(checked_name(name), parent)
    return current


def open_real_directory(path: str) -> int:
    """A folder above it may let us through but not be opened, as /home often does. Such steps join the next one."""
    with ExitStack() as opened:
        parent, above, way, depth = None, os.stat("/"), "/", 0
        for name in filter(None, path.split("/")):
            way, depth = os.path.join(way, checked_name(name)), depth + 1
            try:
                parent = opened.enter_context(closing(files.open_for_listing(way, parent)))
            except PermissionError:
                continue
            # It would lie elsewhere if one of those had just become a link.
            if depth > 1 and not os.path.samestat(os.stat("../" * depth, dir_fd=parent), above):
                raise os_error(errno.ENOTDIR, path)
            above, way, depth = os.fstat(parent), "", 0
        if depth:
            raise os_error(errno.EACCES, path)
        return files.open_for_listing("/") if parent is None else os.dup(parent)


def is_reserved(name: str) -> bool:
    """A disk may fold case, and pass over invisible characters."""
    return name.casefold().encode("ascii", "ignore").startswith(RESERVED.encode())


def checked_name(name: str) -> str:
    if name == ".." or "/" in name or is_reserved(name):
        raise os_error(errno.EACCES)
    return name


def host_name(name: str) -> str:
    """Names on disk are UTF-8, whatever the host's locale."""
    return os.fsdecode(to_bytes(name))


def script_name(name: str) -> str:
    return to_text(os.fsencode(name))


@contextmanager
def lock(descriptor: int) -> Iterator[None]:
    give_up = monotonic() + _LOCK_SECONDS
    while not files.try_lock_file(descriptor):
        if monotonic() > give_up:
            raise OSError(errno.EBUSY, "locked by another process")
        off_loop(partial(block_thread, 0.001))
        keep_pace()
    try:
        yield
    finally:
        files.unlock_file(descriptor)


def describe(directory: int, name: str) -> Info:
    status = os.stat(name, dir_fd=directory, follow_symlinks=False)
    mode, mtime = status.st_mode & 0o777, status.st_mtime
    if stat.S_ISREG(status.st_mode):
        version = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return Info("file", mode, mtime, status.st_size, version)
    if stat.S_ISLNK(status.st_mode):
        target = script_name(os.readlink(name, dir_fd=directory))
        return Info("link", 0o777, mtime, target=_unescape_link_target(target))  # On macOS a link has a mode.
    return Info("directory" if stat.S_ISDIR(status.st_mode) else "special", mode, mtime)


def escape_link_target(target: str) -> str:
    """A script's link as it is kept on disk. One that leads only downwards stays as it is."""
    if not target.startswith("/") and ".." not in target.split("/"):
        return target
    return _ESCAPED_LINK + target.replace("%", "%25").replace("/", "%2F")


def _unescape_link_target(target: str) -> str:
    if not target.startswith(_ESCAPED_LINK):
        return target
    return target.removeprefix(_ESCAPED_LINK).replace("%2F", "/").replace("%25", "%")


def measure(root: int) -> Usage:
    usage = Usage()
    pending: list[tuple[str, ...]] = [()]
    while pending:
        path = pending.pop()
        with closing(open_directory(root, path)) as directory:
            for entry in list(os.scandir(directory)):
                keep_pace()
                usage.entries += 1
                if entry.is_file(follow_symlinks=False):
                    usage.size += entry.stat(follow_symlinks=False).st_size
                elif entry.is_dir(follow_symlinks=False) and not is_reserved(entry.name):
                    pending.append((*path, entry.name))
    return usage


class DiskContent(Content):
    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def size(self) -> int:
        return os.fstat(self.descriptor).st_size

    def read(self, offset: int, most: int) -> bytes:
        return files.pread(self.descriptor, most, offset)

    def write(self, offset: int, data: bytes) -> None:
        written = 0
        try:
            while written < len(data):
                written += files.pwrite(self.descriptor, data[written:], offset + written)
        except OSError as error:
            reword(error)
            raise

    def clear(self) -> None:
        os.ftruncate(self.descriptor, 0)

    def share(self) -> Content:
        return DiskContent(os.dup(self.descriptor))

    def close(self) -> None:
        os.close(self.descriptor)


class DiskDraft(DiskContent):
    """A file under a reserved name. It is locked while in use, so one that is not was left by a killed process."""

    PREFIX = RESERVED + "draft-"

    def __init__(self, staging: int) -> None:
        self.name = self.PREFIX + random_id(8)
        super().__init__(os.open(self.name, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=staging))
        self._staging = staging
        files.try_lock_file(self.descriptor)

    def flush(self) -> None:
        with open(os.dup(self.descriptor), "wb", buffering=0) as own:  # Unlike a number, it cannot be used once closed.
            off_loop(lambda: os.fsync(own))

    def close(self) -> None:
        with closing(self.descriptor):
            discard(self._staging, self.name)


def discard(directory: int, name: str) -> None:
    try:
        os.unlink(name, dir_fd=directory)
    except FileNotFoundError:
        pass


def sweep_drafts(staging: int) -> None:
    for name in os.listdir(staging):
        if name.startswith(DiskDraft.PREFIX):
            try:
                with closing(os.open(name, os.O_RDONLY | files.CAUTIOUS, dir_fd=staging)) as draft:
                    if files.try_lock_file(draft):
                        discard(staging, name)
            except OSError:
                continue  # It has just been published, or is another user's.
