"""Locks on files, and ways to open them that follow no link. A lock is exclusive, and ends when its file closes."""

import sys

if sys.platform == "win32":
    from shell.platform.windows.files import (
        CAUTIOUS,
        fchmod,
        fchown,
        is_own_file,
        lock_file,
        open_for_listing,
        pread,
        pwrite,
        try_lock_byte,
        try_lock_file,
        unlock_byte,
        unlock_file,
    )
else:
    from shell.platform.posix.files import (
        CAUTIOUS,
        fchmod,
        fchown,
        is_own_file,
        lock_file,
        open_for_listing,
        pread,
        pwrite,
        try_lock_byte,
        try_lock_file,
        unlock_byte,
        unlock_file,
    )

__all__ = [
    "CAUTIOUS",
    "fchmod",
    "fchown",
    "is_own_file",
    "lock_file",
    "open_for_listing",
    "pread",
    "pwrite",
    "try_lock_byte",
    "try_lock_file",
    "unlock_byte",
    "unlock_file",
]
