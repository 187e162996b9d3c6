"""The stages of a pipeline, and where each runs.

Every stage behaves as a subshell. But in `echo "$x" | cut -f2` no script can tell whether either end has one, and
making them would take longer than the commands do.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING

from shell.commands import PROGRAMS
from shell.errors import ExpansionError, Signalled
from shell.interp import compiler, redirections
from shell.streams import PipeReader, PipeWriter, Stream
from shell.syntax import nodes

if TYPE_CHECKING:
    from shell.interp.processes import Process
    from shell.scheduler import Task

_PRINTERS = ("echo", "printf")
_SHOWS_THE_PROCESS = ("BASHPID", "RANDOM")
#: They assign, or evaluate arithmetic, which may.
_ACTIVE_OPERATORS = ("=", ":=", ":", "@P")
#: A word that may expand to printf's -v.
_MAY_BE_OPTION = re.compile(r"""['"]*(?:[-$`\\]|$)|[{?*[@+!~]""")
_HARMLESS_TRAPS = {"EXIT", "ERR"}


class Stage:
    __slots__ = ("name", "node", "run")

    def __init__(self, node: nodes.Command) -> None:
        self.node = node
        self.run = compiler.compile_forked(node)
        #: The name of a simple command whose words and redirections leave the shell as it was; otherwise "".
        self.name = _harmless_name(node) if type(node) is nodes.Simple else ""


def _harmless_name(node: nodes.Simple) -> str:
    if node.assignments or not node.words:
        return ""
    for redirect in node.redirects:
        if redirections.may_change_shell(redirect) or not _only_reads(redirect.target.parts):
            return ""
    name = node.words[0].source
    if name == "printf" and node.words[1:] and _MAY_BE_OPTION.match(node.words[1].source):
        return ""
    for word in node.words:
        if type(word) is not nodes.Word or (("$" in word.source or "(" in word.source) and not _only_reads(word.parts)):
            return ""
    return name


def _only_reads(parts: Sequence[nodes.Part]) -> bool:
    for part in parts:
        if type(part) is nodes.DoubleQuoted:
            if not _only_reads(part.parts):
                return False
        elif type(part) is nodes.Parameter:
            if part.operator in _ACTIVE_OPERATORS or part.prefix == "!" or part.name in _SHOWS_THE_PROCESS:
                return False
            if part.subscript is not None and part.subscript.source not in "@*":
                return False
            if part.operands and not all(_only_reads(word.parts) for word in part.operands):
                return False
        elif type(part) is nodes.ArithmeticExpansion or type(part) is nodes.ProcessSubstitution:  # The latter sets $!.
            return False
    return True


def _can_finish_first(process: Process, name: str) -> bool:
    """Whether a command has all its output at once, so that the next stage loses nothing by starting after it."""
    if name in _PRINTERS:
        return True
    return bool(name) and getattr(process.session.commands.get(name), "writes_once", False)


def run_stages(process: Process, stages: list[Stage]) -> list[int]:
    scheduler, functions, last = process.scheduler, process.functions, stages[-1]
    may_share = not process.watched and (not process.traps or process.traps.keys() <= _HARMLESS_TRAPS)
    statuses: list[int] = []
    tasks: list[Task[int]] = []
    reader: Stream | None = None
    try:
        for stage in stages[:-1]:
            stdin, reader = reader, PipeReader(scheduler)
            if may_share and stdin is None and stage.name not in functions and _can_finish_first(process, stage.name):
                statuses.append(_sharing_shell(process, stage, 1, PipeWriter(reader, waits=False)))
            else:
                child = _child_for(process, stage.node, stdin)
                child.set_descriptor(1, PipeWriter(reader))
                tasks.append(child.spawn(stage.run))
        if tasks:
            scheduler.pause()  # The earlier stages go first, so that `ls | true` never meets a closed pipe.
        options = process.options
        if may_share and last.name in PROGRAMS and last.name != "echo" and last.name not in functions:
            status = _sharing_shell(process, last, 0, reader)
        elif "lastpipe" in options and "monitor" not in options and type(last.node) is not nodes.Subshell:
            status = _in_this_shell(process, last, 0, reader)
        else:
            status = _child_for(process, last.node, reader).run_to_exit(last.run)
        for task in tasks:
            if not task.done:
                scheduler.join(task)
            statuses.append(task.result)
    except Signalled as signal:
        for task in tasks:
            scheduler.interrupt(task, Signalled(signal.number))
        raise
    statuses.append(status)
    return statuses


def _child_for(process: Process, stage: nodes.Command, stdin: Stream | None) -> Process:
    child = process.fork()
    if stdin is not None:
        child.set_descriptor(0, stdin)
    if type(stage) is nodes.Simple:
        child.direct_stdin = stdin is not None
    else:
        child.loop_depth = 0
    return child


def _in_this_shell(process: Process, stage: Stage, descriptor: int, stream: Stream | None) -> int:
    undo: redirections.Undo = [(descriptor, process.replace_descriptor(descriptor, stream))]
    process.direct_stdin = descriptor == 0 and type(stage.node) is nodes.Simple
    try:
        return stage.run(process)
    finally:
        process.direct_stdin = False
        redirections.restore(process, undo)


def _sharing_shell(process: Process, stage: Stage, descriptor: int, stream: Stream | None) -> int:
    """Leave no more trace than a subshell would."""
    seen_by_scripts = process.status, process.pipe_status, process.argv
    try:
        return _in_this_shell(process, stage, descriptor, stream)
    except ExpansionError as error:
        process.report(error.message)
        return 1
    finally:
        process.status, process.pipe_status, process.argv = seen_by_scripts
