"""Behaving as a Unix tool does: streams, signals, messages and exit statuses."""

from __future__ import annotations

import atexit
import gc
import json
import logging
import os
import signal
import sys
from types import FrameType
from typing import NoReturn, TextIO

import click

PROGRAM = "scripted-tool"
BAD_INPUT = 2


class OutputLost(BaseException):
    """A write failed. Being no `Exception`, it passes through `on_event` and ends the script."""

    def __init__(self, error: OSError) -> None:
        self.error = error


class Output:
    """An unbuffered descriptor."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    def write(self, content: str | bytes) -> None:
        data = memoryview(content.encode("utf-8", "replace") if isinstance(content, str) else content)
        try:
            while data:
                data = data[os.write(self.descriptor, data) :]
        except OSError as error:
            raise OutputLost(error) from None

    def write_json(self, value: object) -> None:
        self.write(json.dumps(value, ensure_ascii=False) + "\n")


stderr = Output(2)


def claim_stdout() -> Output:
    """Keep stdout for our own output. From now on whatever tools and their children print goes to stderr."""
    private = os.dup(1)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    return Output(private)


def claim_stdin() -> TextIO:
    """Keep stdin for our own input. From now on tools and their children find it empty."""
    private = os.dup(0)
    with open(os.devnull) as empty:
        os.dup2(empty.fileno(), 0)
    return open(private, encoding="utf-8", errors="replace")


class _OneLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        error = record.exc_info and record.exc_info[1]
        return f"{PROGRAM}: {record.getMessage().strip()}" + (f": {error}" if error else "")


def report_logs(*, with_tracebacks: bool) -> None:
    """Only the last resort is set, so a module that configures logging has its way."""
    assert logging.lastResort is not None
    logging.lastResort.setFormatter(None if with_tracebacks else _OneLine())


class _Ending:
    """Dying of the signal, and not only with its status, is what stops a shell loop at Ctrl-C."""

    signal: int | None = None

    def watch(self) -> None:
        # Registered before any tool is loaded, so it runs after their handlers.
        atexit.register(self._die)
        signal.signal(signal.SIGTERM, self._terminate)
        if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # As under nohup.
            signal.signal(signal.SIGHUP, self._terminate)

    def by(self, number: int) -> int:
        self.signal = self.signal or number
        return 128 + self.signal

    def _terminate(self, number: int, frame: FrameType | None) -> None:
        """Unwind as for Ctrl-C, which an event loop handles by cancelling its task."""
        self.signal = number
        interrupt = signal.getsignal(signal.SIGINT)
        (interrupt if callable(interrupt) else signal.default_int_handler)(signal.SIGINT, frame)

    def _die(self) -> None:
        if self.signal is not None:
            signal.signal(self.signal, signal.SIG_DFL)
            signal.raise_signal(self.signal)


_ending = _Ending()


def is_terminated() -> bool:
    """Whether a `KeyboardInterrupt` stands for another signal than Ctrl-C."""
    return _ending.signal is not None


def run_to_the_end(command: click.Command) -> NoReturn:
    gc.freeze()  # Looking through what our imports made, mostly at exit, is a seventh of a short run.
    _fill_closed_streams()
    _ending.watch()
    try:
        status = command.main(prog_name=PROGRAM, standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = error.exit_code
    except (click.Abort, KeyboardInterrupt):
        status = _ending.by(signal.SIGINT)
    except OutputLost as lost:
        if isinstance(lost.error, BrokenPipeError):
            status = _ending.by(signal.SIGPIPE)
        else:
            status = f"{PROGRAM}: write error: {lost.error.strerror}"
    sys.exit(status)


def _fill_closed_streams() -> None:
    """After `>&-`, the next file opened would become stdout. A read-only stand-in fails each write, as it should."""
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
