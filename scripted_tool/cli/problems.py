"""Bad input, as one line."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import click

from scripted_tool.cli.process import BAD_INPUT, PROGRAM
from scripted_tool.durable.store import RunBusy, RunNotFound, StoreError

_OF_STORES = (RunBusy, RunNotFound, StoreError)


class Problem(click.ClickException):
    exit_code = BAD_INPUT

    def show(self, file: IO[Any] | None = None) -> None:
        click.echo(f"{PROGRAM}: {self.message}", err=True)


@contextmanager
def explained(place: str = "") -> Iterator[None]:
    """The library raises these for what its caller got wrong, with a message that says how."""
    try:
        yield
    except (ValueError, TypeError, OSError, ModuleNotFoundError, RecursionError, *_OF_STORES) as error:
        reason = str(error)
        if isinstance(error, OSError) and error.strerror:
            reason = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
        raise Problem(f"{place}: {reason}" if place else reason) from error


@contextmanager
def hosts_code(place: str) -> Iterator[None]:
    """The host's own code may raise anything. The message says what, and on which of its lines."""
    try:
        yield
    except (Exception, SystemExit) as error:
        ours = (__file__.rpartition("/cli/")[0], "<", traceback.__file__.rpartition("/")[0] + "/importlib")
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(ours)]
        line = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
        raise Problem(f"{place}: {type(error).__name__}: {error}{line}") from error
