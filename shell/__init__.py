"""A sandboxed bash in pure Python. `Shell().run(script)` gives `.stdout`, `.stderr` and `.exit_code`."""

from typing import TYPE_CHECKING

from shell.background import event_loop
from shell.budget import Budget, Limits
from shell.builtins import BUILTIN_NAMES
from shell.clock import Clock, ClockKind, RunClock, monotonic, system_time
from shell.commands import check_jq
from shell.context import Command, Context
from shell.costs import JSON_CHARACTER_COST, RECORD_COST, STRING_COST
from shell.errors import Abort, CommandError, ErrorKind, LimitExceeded, Signalled
from shell.fs import HOME, Directory, File, FileSystem, Node, Symlink
from shell.interp.names import advice_for
from shell.interp.programs import PROGRAM_NAMES
from shell.interp.written import Expansion, WrittenArgument, is_spelled_out, written_arguments
from shell.options import Options, Parsed
from shell.randomness import Randomness, Seed, random_id
from shell.runner import Result, RunError, RunOptions, Shell
from shell.scheduler import Pending, Scheduler
from shell.survey import Argument, CommandUse, Survey, Unknown, script_may_run, survey_script
from shell.syntax.nodes import Script
from shell.text.patterns import Dialect, PatternError, compile_pattern

if TYPE_CHECKING:
    from shell.fs.lasting import MOST_ENTRIES, DiskStore, MemoryStore, Store, StoredFile, Volume, root_of
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'shell' has no attribute {name!r}")
        from shell.fs import lasting

        return getattr(lasting, name)


__all__ = [
    "BUILTIN_NAMES",
    "HOME",
    "JSON_CHARACTER_COST",
    "MOST_ENTRIES",
    "PROGRAM_NAMES",
    "RECORD_COST",
    "STRING_COST",
    "Abort",
    "Argument",
    "Budget",
    "Clock",
    "ClockKind",
    "Command",
    "CommandError",
    "CommandUse",
    "Context",
    "Dialect",
    "Directory",
    "DiskStore",
    "ErrorKind",
    "Expansion",
    "File",
    "FileSystem",
    "LimitExceeded",
    "Limits",
    "MemoryStore",
    "Node",
    "Options",
    "Parsed",
    "PatternError",
    "Pending",
    "Randomness",
    "Result",
    "RunClock",
    "RunError",
    "RunOptions",
    "Scheduler",
    "Script",
    "Seed",
    "Shell",
    "Signalled",
    "Store",
    "StoredFile",
    "Survey",
    "Symlink",
    "Unknown",
    "Volume",
    "WrittenArgument",
    "advice_for",
    "check_jq",
    "compile_pattern",
    "event_loop",
    "is_spelled_out",
    "monotonic",
    "random_id",
    "root_of",
    "script_may_run",
    "survey_script",
    "system_time",
    "written_arguments",
]
