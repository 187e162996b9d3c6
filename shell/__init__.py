"""A sandboxed bash in pure Python. `Shell().run(script)` gives `.stdout`, `.stderr` and `.exit_code`.

To run scripts you need only `Shell`, `Limits` and `Result`; to write a command, `Context`, `Options` and
`CommandError`. Most of the other names are what `scripted_tool` is built on.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING

if getattr(sys, "frozen", False):
    raise ImportError(
        "scripted-tool cannot run in a frozen program: it loads its commands by name, and runs jq in a Python of its"
        " own. Ship it with an ordinary Python"
    )

from shell.budget import Budget, Limits
from shell.builtins import BUILTIN_NAMES
from shell.clock import Clock, ClockKind, RunClock, block_thread, monotonic, system_time
from shell.commands import check_jq
from shell.context import Command, Context, JqObserver
from shell.costs import RECORD_COST, STRING_COST, json_size, text_size
from shell.errors import SIGPIPE, Abort, CommandError, ErrorKind, LimitExceeded, Signalled
from shell.failures import Failure, Failures, Obstacle, carried
from shell.fs import HOME, Directory, File, FileSystem, Node, Symlink
from shell.interp.names import advice_for
from shell.interp.programs import PROGRAM_NAMES
from shell.interp.written import Expansion, WrittenArgument, fills_template, written_arguments
from shell.options import Options, Parsed
from shell.platform.host import CAN_CONFINE_PATHS, after_fork, around_fork
from shell.platform.terminal import discard_typed_input, is_broken_pipe, is_terminal, open_terminal, use_plain_streams
from shell.randomness import Randomness, Seed, random_id
from shell.runner import Result, RunError, RunOptions, Shell
from shell.scheduler import Pending, Scheduler
from shell.sharing.errands import APPROVAL_THREADS, TOOL_THREADS, Errand
from shell.sharing.hosts import is_outer_timeout, require_asyncio
from shell.sharing.loop import LoopTask, event_loop, is_on_background_loop
from shell.sharing.promise import Promise
from shell.sharing.shares import Claim, Shares, set_bound
from shell.sharing.shielding import ashielded, shielded
from shell.sharing.threads import NoThread, start_thread
from shell.state.special import SHELL_VARIABLES
from shell.survey import (
    Argument,
    CommandUse,
    Survey,
    Unknown,
    UnsetVariable,
    script_may_run,
    survey_script,
    unset_variables,
)
from shell.syntax.nodes import Script
from shell.text.patterns import Dialect, PatternError, compile_pattern
from shell.timeline import Timeline
from shell.unknown import UNKNOWN, Scouting, Unforeseeable

if TYPE_CHECKING:
    from shell.ahead.lookout import SLOW_SECONDS, Lookout, OpenLoop, Place, Role
    from shell.ahead.scout import Scout
    from shell.fs.lasting import (
        MOST_ENTRIES,
        Change,
        Content,
        DiskStore,
        Info,
        MemoryContent,
        MemoryStore,
        Names,
        OverlayStore,
        Readable,
        Store,
        StoreAccess,
        StoredFile,
        Volume,
        root_of,
    )
    from shell.platform.batch_files import check_batch_arguments
    from shell.platform.byte_locks import ByteLocks
    from shell.platform.children import Exit
    from shell.platform.files import (
        is_own_file,
        lock_file,
        open_for_listing,
        try_lock_file,
    )
    from shell.platform.signals import die_of, ending_signals
    from shell.platform.watching import WatchedChild
    from shell.text.media import describe, media_type
    from shell.text.zones import at_time
else:
    # Most hosts need none of these, so each is imported when it is first used.
    _LAZY = {
        "ahead.lookout": "SLOW_SECONDS Lookout OpenLoop Place Role",
        "ahead.scout": "Scout",
        "fs.lasting": "MOST_ENTRIES Change Content DiskStore Info MemoryContent MemoryStore Names OverlayStore"
        " Readable Store StoreAccess StoredFile Volume root_of",
        "text.media": "describe media_type",
        "text.zones": "at_time",
        "platform.batch_files": "check_batch_arguments",
        "platform.children": "Exit",
        "platform.signals": "die_of ending_signals",
        "platform.watching": "WatchedChild",
        "platform.files": "is_own_file lock_file open_for_listing try_lock_file",
        "platform.byte_locks": "ByteLocks",
    }

    def __getattr__(name):
        for module, names in _LAZY.items():
            if name in names.split():
                return getattr(import_module(f"shell.{module}"), name)
        raise AttributeError(f"module 'shell' has no attribute {name!r}")


__all__ = [
    "APPROVAL_THREADS",
    "BUILTIN_NAMES",
    "CAN_CONFINE_PATHS",
    "HOME",
    "MOST_ENTRIES",
    "PROGRAM_NAMES",
    "RECORD_COST",
    "SHELL_VARIABLES",
    "SIGPIPE",
    "SLOW_SECONDS",
    "STRING_COST",
    "TOOL_THREADS",
    "UNKNOWN",
    "Abort",
    "Argument",
    "Budget",
    "ByteLocks",
    "Change",
    "Claim",
    "Clock",
    "ClockKind",
    "Command",
    "CommandError",
    "CommandUse",
    "Content",
    "Context",
    "Dialect",
    "Directory",
    "DiskStore",
    "Errand",
    "ErrorKind",
    "Exit",
    "Expansion",
    "Failure",
    "Failures",
    "File",
    "FileSystem",
    "Info",
    "JqObserver",
    "LimitExceeded",
    "Limits",
    "Lookout",
    "LoopTask",
    "MemoryContent",
    "MemoryStore",
    "Names",
    "NoThread",
    "Node",
    "Obstacle",
    "OpenLoop",
    "Options",
    "OverlayStore",
    "Parsed",
    "PatternError",
    "Pending",
    "Place",
    "Promise",
    "Randomness",
    "Readable",
    "Result",
    "Role",
    "RunClock",
    "RunError",
    "RunOptions",
    "Scheduler",
    "Scout",
    "Scouting",
    "Script",
    "Seed",
    "Shares",
    "Shell",
    "Signalled",
    "Store",
    "StoreAccess",
    "StoredFile",
    "Survey",
    "Symlink",
    "Timeline",
    "Unforeseeable",
    "Unknown",
    "UnsetVariable",
    "Volume",
    "WatchedChild",
    "WrittenArgument",
    "advice_for",
    "after_fork",
    "around_fork",
    "ashielded",
    "at_time",
    "block_thread",
    "carried",
    "check_batch_arguments",
    "check_jq",
    "compile_pattern",
    "describe",
    "die_of",
    "discard_typed_input",
    "ending_signals",
    "event_loop",
    "fills_template",
    "is_broken_pipe",
    "is_on_background_loop",
    "is_outer_timeout",
    "is_own_file",
    "is_terminal",
    "json_size",
    "lock_file",
    "media_type",
    "monotonic",
    "open_for_listing",
    "open_terminal",
    "random_id",
    "require_asyncio",
    "root_of",
    "script_may_run",
    "set_bound",
    "shielded",
    "start_thread",
    "survey_script",
    "system_time",
    "text_size",
    "try_lock_file",
    "unset_variables",
    "use_plain_streams",
    "written_arguments",
]
