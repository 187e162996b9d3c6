"""A store that is a directory, or one file, of the host. Each run opens its own."""

from __future__ import annotations

import contextlib
import errno
import os
import stat
import struct
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import cached_property

from shell.fs import disk
from shell.fs.disk import RESERVED, DiskContent, DiskDraft, closing
from shell.fs.spellings import Spellings, is_same_entry
from shell.fs.store import Content, Info, Names, Store, Usage
from shell.platform import files
from shell.platform.errors import reword
from shell.platform.files import CAUTIOUS, open_for_listing
from shell.sharing.pacing import off_loop
from shell.streams import os_error, to_bytes, to_text

#: Exists while an append is under way: the file's inode, its size before and after, and its path.
_UNDO = RESERVED + "undo"
_UNDO_HEAD = struct.Struct("<QQQ")
_USAGE = RESERVED + "usage"
_USAGE_RECORD = struct.Struct("<qq")
_VOID = _USAGE_RECORD.pack(-1, -1)
_OTHERS_WRITE = stat.S_IWGRP | stat.S_IWOTH
_SET_ID = stat.S_ISUID | stat.S_ISGID


class DiskStore(Store):
    """`path` must have no link in it.

    With a `staging` directory, drafts wait there, and the usage is that of the whole tree, shared between processes.
    Without one, drafts wait in the tree itself, and the usage is what this object has added.
    """

    def __init__(self, path: str, staging: str | None = None) -> None:
        self._path, self._staging_path = path, staging
        self._descriptors = ExitStack()
        self._usage = Usage()
        self._usage_invalidated = self._is_locked = False
        self._spellings = Spellings()
        above, self._name = os.path.split(path)
        try:
            root, self._is_file = disk.open_real_directory(path), False
        except NotADirectoryError:
            root, self._is_file = disk.open_real_directory(above), True
        #: The directory, or else the one that holds the file.
        self._root = self._close_later(root)
        # Files that are mounted singly may share a folder.
        self._undo = _UNDO + f"-{zlib.crc32(os.fsencode(self._name)):x}" * self._is_file

    def recover(self) -> None:
        if os.access(self._undo, os.F_OK, dir_fd=self._staging):
            with self._lock():
                self._undo_append()

    def locked(self) -> AbstractContextManager[Usage]:
        if self._staging_path is not None and not self._usage_invalidated:
            off_loop(self._recount)
            self._usage_invalidated = True
        return self._locked()

    def _recount(self) -> None:
        """Through a store of its own: the thread may outlast this one, and must not need the event loop to unlock."""
        with contextlib.closing(DiskStore(self._path, self._staging_path)) as own, own._locked():
            pass

    @contextmanager
    def _locked(self) -> Iterator[Usage]:
        with self._lock():
            self._undo_append()
            if not self._usage_invalidated:
                self._invalidate_usage()
            if self._staging_path is None:
                yield self._usage
                return
            record = files.pread(self._usage_file, _USAGE_RECORD.size, 0)
            # The record is void during a change, so that after a kill the next writer counts again.
            self._write_usage(_VOID)
            is_void = record == _VOID or len(record) < len(_VOID)
            usage = disk.measure(self._root) if is_void else Usage(*_USAGE_RECORD.unpack(record))
            try:
                yield usage
            finally:
                self._write_usage(_USAGE_RECORD.pack(usage.size, usage.entries))

    def measure(self) -> Usage:
        return replace(self._usage) if self._staging_path is None else disk.measure(self._root)

    def count_from(self, used: int) -> None:
        self._usage.size = used

    def info(self, path: Names) -> Info | None:
        try:
            with self._place(path) as (directory, name):
                info = disk.describe(directory, name)
                return None if path and self._spellings.is_alias(directory, name) else info
        except (FileNotFoundError, NotADirectoryError):
            return None

    def names(self, path: Names) -> list[str]:
        with self._place(path) as (parent, name), closing(open_for_listing(name, parent)) as directory:
            return [disk.script_name(name) for name in os.listdir(directory) if not disk.is_reserved(name)]

    def open(self, path: Names) -> Content:
        return DiskContent(self._open(path, os.O_RDONLY))

    def check_writable(self, path: Names, *, in_place: bool) -> None:
        if not os.access(".", os.W_OK, dir_fd=self._staging):
            raise os_error(errno.EACCES)
        with self._place(path) as (directory, name):
            if path:
                self._spellings.refuse_alias(directory, name)
            exists = os.access(name, os.F_OK, dir_fd=directory, follow_symlinks=False)
            if exists and in_place:
                os.close(self._open(path, os.O_WRONLY))
            # A rename would replace a file that the host's own user may not write.
            elif not all(os.access(each, os.W_OK, dir_fd=directory) for each in (".", name)[: 1 + exists]):
                raise os_error(errno.EACCES)

    def draft(self) -> Content:
        with self._lock():  # Or a sweep could find it before it is locked.
            return DiskDraft(self._staging)

    def publish(self, path: Names, draft: Content, mode: int) -> None:
        assert isinstance(draft, DiskDraft)
        with self._new_place(path) as (directory, name):
            old_mode = 0
            with suppress(FileNotFoundError):
                old = os.stat(name, dir_fd=directory, follow_symlinks=False)
                old_mode = old.st_mode
                with suppress(PermissionError):
                    files.fchown(draft.descriptor, old.st_uid, old.st_gid)
                os.fsync(draft.descriptor)
            files.fchmod(draft.descriptor, _safe_mode(mode, old_mode))
            os.rename(draft.name, name, src_dir_fd=self._staging, dst_dir_fd=directory)

    def append(self, path: Names, tail: Content) -> None:
        with closing(self._open(path, os.O_WRONLY | os.O_APPEND)) as descriptor:
            before = os.fstat(descriptor)
            if before.st_mode & _SET_ID:
                files.fchmod(descriptor, before.st_mode & 0o777)
            head = _UNDO_HEAD.pack(before.st_ino, before.st_size, before.st_size + tail.size())
            try:
                with closing(
                    os.open(self._undo, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644, dir_fd=self._staging)
                ) as undo:
                    DiskContent(undo).write(0, head + to_bytes("/".join(path)))
                # Not `pwrite`, which heeds O_APPEND only on Linux.
                with open(descriptor, "ab", closefd=False) as end:
                    end.writelines(tail.blocks())
            except BaseException as error:
                os.ftruncate(descriptor, before.st_size)
                if isinstance(error, OSError):
                    reword(error)
                raise
            finally:
                disk.discard(self._staging, self._undo)

    def make_directory(self, path: Names, mode: int) -> None:
        with self._new_place(path) as (directory, name):
            os.mkdir(name, _safe_mode(mode, stat.S_IFDIR), dir_fd=directory)

    def make_link(self, path: Names, target: str) -> None:
        with self._new_place(path) as (directory, name):
            os.symlink(disk.host_name(disk.escape_link_target(target)), name, dir_fd=directory)

    def remove(self, path: Names) -> None:
        with self._place(path) as (directory, name):
            (os.rmdir if disk.describe(directory, name).kind == "directory" else os.unlink)(name, dir_fd=directory)
            self._spellings.removed(directory, name)

    def rename(self, source: Names, target: Names) -> None:
        with self._place(source) as (old_directory, old), self._place(target) as (new_directory, new):
            if source[:-1] != target[:-1] or not is_same_entry(old_directory, old, new):  # mv notes Notes
                self._spellings.refuse_alias(new_directory, new)
            os.rename(old, new, src_dir_fd=old_directory, dst_dir_fd=new_directory)
            self._spellings.removed(old_directory, old)
            self._spellings.added(new_directory, new)

    def set_mode(self, path: Names, mode: int) -> None:
        with closing(self._open(path, os.O_RDONLY, or_directory=True)) as descriptor:
            files.fchmod(descriptor, _safe_mode(mode, os.fstat(descriptor).st_mode))

    def set_mtime(self, path: Names, mtime: float) -> None:
        with self._place(path) as (directory, name):
            if disk.describe(directory, name).kind != "link":
                os.close(self._open(path, os.O_RDONLY, or_directory=True))
            try:
                os.utime(name, (mtime, mtime), dir_fd=directory, follow_symlinks=False)
            except OverflowError:
                raise os_error(errno.EINVAL) from None

    def close(self) -> None:
        self._descriptors.close()

    @contextmanager
    def _lock(self) -> Iterator[None]:
        if self._is_locked:  # Unlocking an inner block would let others into the outer one.
            yield
            return
        with disk.lock(self._staging):
            self._is_locked = True
            try:
                yield
            finally:
                self._is_locked = False

    def _close_later(self, descriptor: int) -> int:
        self._descriptors.callback(os.close, descriptor)
        return descriptor

    @cached_property
    def _staging(self) -> int:
        if self._staging_path is None:
            return self._root
        return self._close_later(disk.open_real_directory(self._staging_path))

    @cached_property
    def _usage_file(self) -> int:
        return self._close_later(os.open(_USAGE, os.O_RDWR | os.O_CREAT | CAUTIOUS, 0o600, dir_fd=self._staging))

    def _invalidate_usage(self) -> None:
        """Before a run's first change: people may have changed the files since the last one."""
        disk.sweep_drafts(self._staging)
        if self._staging_path is not None:
            self._write_usage(_VOID)
        self._usage_invalidated = True

    def _write_usage(self, record: bytes) -> None:
        try:
            files.pwrite(self._usage_file, record, 0)
        except OSError:
            os.ftruncate(self._usage_file, 0)  # On a full disk, `rm` must still work.

    @contextmanager
    def _place(self, path: Names) -> Iterator[tuple[int, str]]:
        """The open directory that holds an entry, and its name there."""
        try:
            if not path:
                yield self._root, self._name if self._is_file else "."
            elif self._is_file:
                raise os_error(errno.ENOTDIR)
            else:
                *above, name = map(disk.host_name, path)
                opened = closing(disk.open_directory(self._root, above)) if above else nullcontext(self._root)
                with opened as directory:
                    yield directory, disk.checked_name(name)
        except OSError as error:
            reword(error)
            raise

    @contextmanager
    def _new_place(self, path: Names) -> Iterator[tuple[int, str]]:
        """For a block that makes the entry."""
        with self._place(path) as (directory, name):
            if path:
                self._spellings.refuse_alias(directory, name)
            yield directory, name
            self._spellings.added(directory, name)

    def _open(self, path: Names, flags: int, *, or_directory: bool = False) -> int:
        with self._place(path) as (directory, name):
            descriptor = os.open(name, flags | CAUTIOUS, dir_fd=directory)
        status = os.fstat(descriptor)
        is_file = stat.S_ISREG(status.st_mode)
        if (is_file and (status.st_nlink <= 1 or not path)) or (or_directory and stat.S_ISDIR(status.st_mode)):
            return descriptor
        os.close(descriptor)
        reason = "has a hard link, which may be outside the workspace" if is_file else "not a regular file"
        raise OSError(errno.EACCES, reason)

    def _undo_append(self) -> None:
        try:
            with closing(os.open(self._undo, os.O_RDONLY | CAUTIOUS, dir_fd=self._staging)) as undo:
                record = os.read(undo, 8192)
        except FileNotFoundError:
            return
        # A record that is cut short, or whose file has gone, has nothing to undo.
        with suppress(struct.error, OSError):
            inode, before, after = _UNDO_HEAD.unpack_from(record)
            path = tuple(filter(None, to_text(record[_UNDO_HEAD.size :]).split("/")))
            with closing(self._open(path, os.O_WRONLY)) as descriptor:
                status = os.fstat(descriptor)
                if status.st_ino == inode and before < status.st_size < after:
                    os.ftruncate(descriptor, before)
        disk.discard(self._staging, self._undo)


def _safe_mode(wanted: int, old: int) -> int:
    """No set-id bit, no new writers among the host's users, and nothing that locks the host itself out."""
    owner_keeps = stat.S_IRWXU if stat.S_ISDIR(old) else stat.S_IRUSR
    return wanted & 0o777 & ~(_OTHERS_WRITE & ~old) | owner_keeps
