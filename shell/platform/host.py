"""The host's own process."""

import os
import sys

if sys.platform == "win32":
    from shell.platform.windows.host import after_fork, around_fork, processor_count, yield_processor
else:
    from shell.platform.posix.host import after_fork, around_fork, processor_count, yield_processor

#: Whether the C functions within an extension module can be called from outside it.
EXTENSIONS_EXPORT_SYMBOLS = sys.platform != "win32"
#: Whether files can be reached one name at a time, so that no name or link leads out of a folder.
CAN_CONFINE_PATHS = sys.platform != "win32"

__all__ = [
    "CAN_CONFINE_PATHS",
    "EXTENSIONS_EXPORT_SYMBOLS",
    "after_fork",
    "around_fork",
    "has_glibc",
    "processor_count",
    "yield_processor",
]


def has_glibc() -> bool:
    try:
        return sys.platform == "linux" and bool(os.confstr("CS_GNU_LIBC_VERSION"))
    except (OSError, ValueError):
        return False
