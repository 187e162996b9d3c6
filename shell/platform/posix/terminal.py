"""The terminal that the host was started from."""

import os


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
