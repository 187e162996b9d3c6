"""The terminal that the host was started from."""

import os
import sys

assert sys.platform != "win32"


def open_terminal() -> tuple[int, int] | None:
    """Descriptors to read it and to write it, whatever became of the standard streams. None if there is none."""
    try:
        descriptor = os.open(os.ctermid(), os.O_RDWR)
    except OSError:
        return None
    return descriptor, descriptor


def discard_typed_input(descriptor: int) -> None:
    """Drop what was typed ahead, so that it cannot answer a question that has not been shown yet."""
    import termios

    termios.tcflush(descriptor, termios.TCIFLUSH)


def is_terminal(descriptor: int) -> bool:
    """Whether the descriptor is a terminal."""
    return os.isatty(descriptor)


def is_broken_pipe(error: OSError) -> bool:
    """Whether a write failed because its reader has gone."""
    return isinstance(error, BrokenPipeError)


def use_plain_streams() -> None:
    """Have `sys.stdout` and `sys.stderr` write UTF-8, and leave newlines alone, as they do here already."""
