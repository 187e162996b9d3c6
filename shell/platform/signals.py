"""The signals that end a command-line program."""

import signal
import sys


def ending_signals() -> list[int]:
    """Those besides Ctrl-C with which the system asks it to end."""
    if sys.platform == "win32":
        return [signal.SIGTERM, signal.SIGBREAK]
    is_under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    return [signal.SIGTERM] if is_under_nohup else [signal.SIGTERM, signal.SIGHUP]


def die_of(number: int) -> None:
    """Dying of the signal, and not only with its status, is what stops a shell loop. Windows has only the status."""
    if sys.platform != "win32":
        signal.signal(number, signal.SIG_DFL)
        signal.raise_signal(number)
