"""A sandboxed bash in pure Python. `Shell().run(script)` gives `.stdout`, `.stderr` and `.exit_code`."""

from shell.budget import Budget, Limits
from shell.builtins import BUILTIN_NAMES
from shell.context import Command, Context
from shell.errors import Abort, CommandError, ErrorKind, LimitExceeded, Signalled
from shell.interp.names import advice_for
from shell.interp.programs import PROGRAM_NAMES
from shell.runner import Result, RunError, RunOptions, Shell

__all__ = [
    "BUILTIN_NAMES",
    "PROGRAM_NAMES",
    "Abort",
    "Budget",
    "Command",
    "CommandError",
    "Context",
    "ErrorKind",
    "LimitExceeded",
    "Limits",
    "Result",
    "RunError",
    "RunOptions",
    "Shell",
    "Signalled",
    "advice_for",
]
