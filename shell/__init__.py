"""A sandboxed bash in pure Python. `Shell().run(script)` gives `.stdout`, `.stderr` and `.exit_code`."""

from shell.background import event_loop
from shell.budget import Budget, Limits
from shell.builtins import BUILTIN_NAMES
from shell.context import Command, Context
from shell.errors import Abort, CommandError, ErrorKind, LimitExceeded, Signalled
from shell.interp.names import advice_for
from shell.interp.programs import PROGRAM_NAMES
from shell.options import Options, Parsed
from shell.runner import Result, RunError, RunOptions, Shell
from shell.scheduler import Pending, Scheduler
from shell.survey import Argument, CommandUse, Survey, Unknown, check_jq, survey_script
from shell.syntax.nodes import Script
from shell.text.patterns import Dialect, PatternError, compile_pattern

__all__ = [
    "BUILTIN_NAMES",
    "PROGRAM_NAMES",
    "Abort",
    "Argument",
    "Budget",
    "Command",
    "CommandError",
    "CommandUse",
    "Context",
    "Dialect",
    "ErrorKind",
    "LimitExceeded",
    "Limits",
    "Options",
    "Parsed",
    "PatternError",
    "Pending",
    "Result",
    "RunError",
    "RunOptions",
    "Scheduler",
    "Script",
    "Shell",
    "Signalled",
    "Survey",
    "Unknown",
    "advice_for",
    "check_jq",
    "compile_pattern",
    "event_loop",
    "survey_script",
]
