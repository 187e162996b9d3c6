"""The console that the host was started from, and its standard streams."""

import errno
import io
import msvcrt
import os
import sys

assert sys.platform == "win32"


def open_terminal() -> tuple[int, int] | None:
    try:
        return os.open("CONIN$", os.O_RDWR), os.open("CONOUT$", os.O_RDWR)
    except OSError:
        return None


def discard_typed_input(descriptor: int) -> None:
    from shell.platform.windows import kernel

    kernel.flush_console_input(msvcrt.get_osfhandle(descriptor))


def is_terminal(descriptor: int) -> bool:
    """`isatty` is true of NUL too."""
    if not os.isatty(descriptor):
        return False
    import ctypes

    from shell.platform.windows import kernel

    try:
        kernel.get_console_mode(msvcrt.get_osfhandle(descriptor), ctypes.byref(ctypes.c_ulong()))
    except OSError:
        return False
    return True


def is_broken_pipe(error: OSError) -> bool:
    return error.errno in (errno.EPIPE, errno.EINVAL)


def use_plain_streams() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
