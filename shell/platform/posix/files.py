"""Locks on files, and ways to open them that follow no link. A lock is exclusive, and ends when its file closes."""

import errno
import fcntl
import os
import sys

assert sys.platform != "win32"

#: Opening a pipe or a terminal that was put in a file's place must neither wait nor take it over.
CAUTIOUS = os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
fchmod, fchown, pread, pwrite = os.fchmod, os.fchown, os.pread, os.pwrite


def open_for_listing(path: str, parent: int | None = None) -> int:
    """A directory's descriptor, with which it can be listed or locked. A link to one is not a directory."""
    try:
        return os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    except OSError as error:
        if error.errno == errno.ELOOP:  # As macOS may say.
            raise NotADirectoryError(errno.ENOTDIR, os.strerror(errno.ENOTDIR), path) from None
        raise


def is_own_file(descriptor: int) -> bool:
    """Whether it belongs to the user that the host runs as."""
    return os.fstat(descriptor).st_uid == os.geteuid()


def lock_file(descriptor: int) -> None:
    """Wait for the lock, for as long as it takes."""
    fcntl.flock(descriptor, fcntl.LOCK_EX)


def try_lock_file(descriptor: int) -> bool:
    """Take the lock if it is free, and say whether it was."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def unlock_file(descriptor: int) -> None:
    fcntl.flock(descriptor, fcntl.LOCK_UN)


def try_lock_byte(descriptor: int, offset: int, *, is_shared: bool) -> bool:
    """Like `try_lock_file`, for one byte, which need not exist. The lock is the process's: see `byte_locks`."""
    try:
        fcntl.lockf(descriptor, (fcntl.LOCK_SH if is_shared else fcntl.LOCK_EX) | fcntl.LOCK_NB, 1, offset)
    except OSError as error:
        if error.errno not in (errno.EAGAIN, errno.EACCES):
            raise
        return False
    return True


def unlock_byte(descriptor: int, offset: int) -> None:
    fcntl.lockf(descriptor, fcntl.LOCK_UN, 1, offset)
