"""Locks on files, and ways to open them that follow no link. A lock is exclusive, and ends when its file closes."""

import fcntl
import os
import struct

#: Opening a pipe or a terminal that was put in a file's place must neither wait nor take it over.
CAUTIOUS = os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY
#: struct flock: type, whence, start, length, pid.
_BYTE_LOCK = struct.Struct("hhqqi0q")


def open_for_listing(path: str, parent: int | None = None) -> int:
    """A directory's descriptor, with which it can be listed or locked."""
    return os.open(path, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)


def open_for_lookup(path: str, parent: int | None = None) -> int:
    """A directory's descriptor that is good only as a `dir_fd`, and needs no permission to read it."""
    return os.open(path, os.O_PATH | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)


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


def try_lock_byte(descriptor: int, offset: int) -> bool:
    """Like `try_lock_file`, for one byte, which need not exist. So one descriptor can hold any number of locks."""
    try:
        fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, _BYTE_LOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, offset, 1, 0))
    except BlockingIOError:
        return False
    return True


def unlock_byte(descriptor: int, offset: int) -> None:
    fcntl.fcntl(descriptor, fcntl.F_OFD_SETLK, _BYTE_LOCK.pack(fcntl.F_UNLCK, os.SEEK_SET, offset, 1, 0))


def is_byte_locked(descriptor: int, offset: int) -> bool:
    """Whether another opening of the file has it."""
    found = fcntl.fcntl(descriptor, fcntl.F_OFD_GETLK, _BYTE_LOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, offset, 1, 0))
    return bool(_BYTE_LOCK.unpack(found)[0] != fcntl.F_UNLCK)
