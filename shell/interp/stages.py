"""The stages of a pipeline. Each is a subshell; all but the last run as tasks of their own."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from shell.errors import Signalled
from shell.interp import redirections
from shell.streams import PipeReader, PipeWriter, Stream
from shell.syntax import nodes

if TYPE_CHECKING:
    from shell.interp.processes import Process, Run
    from shell.scheduler import Task


class Stage(NamedTuple):
    node: nodes.Command
    run: Run


def run_stages(process: Process, stages: list[Stage]) -> list[int]:
    scheduler, last = process.scheduler, stages[-1]
    tasks: list[Task[int]] = []
    reader: Stream | None = None
    try:
        for stage in stages[:-1]:
            child = _child_for(process, stage.node, reader)
            reader = PipeReader(scheduler)
            child.set_descriptor(1, PipeWriter(reader))
            tasks.append(child.spawn(stage.run))
        scheduler.pause()  # The earlier stages go first, so that `ls | true` never meets a closed pipe.
        options = process.options
        if "lastpipe" in options and "monitor" not in options and type(last.node) is not nodes.Subshell:
            status = _in_this_shell(process, last, reader)
        else:
            status = _child_for(process, last.node, reader).run_to_exit(last.run)
        for task in tasks:
            if not task.done:
                scheduler.join(task)
    except Signalled as signal:
        for task in tasks:
            scheduler.interrupt(task, Signalled(signal.number))
        raise
    return [*[task.result for task in tasks], status]


def _child_for(process: Process, stage: nodes.Command, stdin: Stream | None) -> Process:
    child = process.fork()
    if stdin is not None:
        child.set_descriptor(0, stdin)
    if type(stage) is nodes.Simple:
        child.direct_stdin = stdin is not None
    else:
        child.loop_depth = 0
    return child


def _in_this_shell(process: Process, stage: Stage, stdin: Stream | None) -> int:
    undo: redirections.Undo = [(0, process.replace_descriptor(0, stdin))]
    process.direct_stdin = type(stage.node) is nodes.Simple
    try:
        return stage.run(process)
    finally:
        process.direct_stdin = False
        redirections.restore(process, undo)
