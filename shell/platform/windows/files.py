"""Locks on a file's bytes. The rest serves only disk workspaces and code tools, which are refused here."""

import ctypes
import errno
import msvcrt
import struct
import sys
from collections.abc import Callable
from typing import NoReturn

assert sys.platform == "win32"

from shell.platform.windows import kernel

#: OVERLAPPED, with only its offset.
_PLACE = struct.Struct("16xQ8x")
_AT_ONCE, _EXCLUSIVE = 1, 2
_LOCK_VIOLATION = 33


def try_lock_byte(descriptor: int, offset: int, *, is_shared: bool) -> bool:
    flags = _AT_ONCE if is_shared else _AT_ONCE | _EXCLUSIVE
    try:
        kernel.lock_range(msvcrt.get_osfhandle(descriptor), flags, 0, 1, 0, _place(offset))
    except OSError as error:
        if error.winerror != _LOCK_VIOLATION:
            raise
        return False
    return True


def unlock_byte(descriptor: int, offset: int) -> None:
    kernel.unlock_range(msvcrt.get_osfhandle(descriptor), 0, 1, 0, _place(offset))


def _place(offset: int) -> object:
    return ctypes.create_string_buffer(_PLACE.pack(offset))


def _unsupported(*_: object) -> NoReturn:
    raise OSError(errno.ENOTSUP, "not supported on Windows")


CAUTIOUS = 0
pread: Callable[..., bytes] = _unsupported
pwrite: Callable[..., int] = _unsupported
open_for_listing = open_for_lookup = pwrite
is_own_file: Callable[[int], bool] = _unsupported
try_lock_file = is_own_file
fchmod: Callable[..., None] = _unsupported
fchown = lock_file = unlock_file = fchmod
