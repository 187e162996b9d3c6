"""Behaving as a Unix tool does: streams, signals, messages and exit statuses."""

from __future__ import annotations

import atexit
import errno
import gc
import json
import logging
import os
import signal
import sys
from functools import cached_property
from io import RawIOBase
from types import FrameType
from typing import Literal, NoReturn, TextIO

import click

from shell import SIGPIPE, die_of, ending_signals, is_broken_pipe, use_plain_streams

PROGRAM = "scripted-tool"
BAD_INPUT = 2


class OutputLost(BaseException):
    """A write failed. Being no `Exception`, it passes through `on_event` and ends the script."""

    def __init__(self, error: OSError) -> None:
        self.error = error


def raw_file(descriptor: int, mode: Literal["rb", "wb"]) -> RawIOBase:
    """Unlike `os.read` and `os.write`, it speaks UTF-8 to a console of Windows, and translates no newline."""
    return open(descriptor, mode, buffering=0, closefd=False)


class Output:
    """An unbuffered descriptor."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    @cached_property
    def _file(self) -> RawIOBase:
        return raw_file(self.descriptor, "wb")

    def write(self, content: str | bytes) -> None:
        data = memoryview(content.encode("utf-8", "replace") if isinstance(content, str) else content)
        try:
            while data:
                if (written := self._file.write(data)) is None:
                    raise BlockingIOError(errno.EAGAIN, os.strerror(errno.EAGAIN))
                data = data[written:]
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
    with open(os.devnull, "rb") as empty:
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
    signal: int | None = None

    def watch(self) -> None:
        # Registered before any tool is loaded, so it runs after their handlers.
        atexit.register(self._die)
        for number in ending_signals():
            signal.signal(number, self._terminate)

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
            die_of(self.signal)


_ending = _Ending()


def is_terminated() -> bool:
    """Whether a `KeyboardInterrupt` stands for another signal than Ctrl-C."""
    return _ending.signal is not None


def run_to_the_end(command: click.Command) -> NoReturn:
    gc.freeze()  # Looking through what our imports made, mostly at exit, is a seventh of a short run.
    gc.set_threshold(10_000)  # Otherwise the collector takes a quarter of the time of a long script or a large API.
    _fill_closed_streams()
    use_plain_streams()
    _ending.watch()
    try:
        # On Windows click would put the host's variables into a script, and files' names in place of a pattern.
        status = command.main(prog_name=PROGRAM, standalone_mode=False, windows_expand_args=False)
    except click.ClickException as error:
        error.show()
        status = error.exit_code
    except (click.Abort, KeyboardInterrupt):
        status = _ending.by(signal.SIGINT)
    except OutputLost as lost:
        error_text = f"{PROGRAM}: write error: {lost.error.strerror}"
        status = _ending.by(SIGPIPE) if is_broken_pipe(lost.error) else error_text
    sys.exit(status)


def _fill_closed_streams() -> None:
    """After `>&-`, the next file opened would become stdout. A read-only stand-in fails each write, as it should."""
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
