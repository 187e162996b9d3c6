"""The stages of a pipeline. Each is a subshell; all but the last run as tasks of their own.

The commonest pipeline, `tool | jq` or `echo "$x" | jq`, needs no task for its first stage. That writes once and ends,
and the others do nothing until it has, so it simply runs first.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from shell.errors import Signalled
from shell.failures import FailedStatus, Hold, hold
from shell.interp import failing, invocation, redirections
from shell.streams import Capture, PipeReader, PipeWriter, Stream, Text
from shell.syntax import nodes

if TYPE_CHECKING:
    from shell.interp.processes import Process, Run
    from shell.scheduler import Task


#: Programs that wait for their input. `timeout`, `sleep` or a loop must start at once.
_FILTERS = frozenset(["awk", "cat", "cut", "grep", "head", "jq", "sed", "sort", "tail", "tr", "uniq", "wc"])
_SUBSTITUTES = re.compile(r"`|\$\((?!\()|[<>]\(").search


class Stage(NamedTuple):
    node: nodes.Command
    run: Run


def names_before_filters(stages: list[nodes.Command]) -> list[str]:
    """The name of each command, if all are plain and all but the first are filters."""
    names = []
    for stage in stages:
        if type(stage) is not nodes.Simple or stage.assignments or stage.redirects:
            return []
        if _SUBSTITUTES(" ".join([word.source for word in stage.words])):
            return []
        names.append(stage.words[0].source)
    return names if _FILTERS.issuperset(names[1:]) else []


def _may_run_first(process: Process, names: list[str]) -> bool:
    if process.watched or process.traps or not process.functions.keys().isdisjoint(names):
        return False
    return names[0] == "echo" or getattr(invocation.resolve(process, names[0]), "writes_once", False)


def run_stages(process: Process, stages: list[Stage], names: list[str]) -> tuple[int, list[int]]:
    """The status of the pipeline, and of each stage. `names` is from `names_before_filters`."""
    scheduler, last = process.scheduler, stages[-1]
    children: list[Process] = []
    pipes: list[Stream] = []
    tasks: list[Task[int]] = []
    statuses: list[int] = []
    reader: Stream | None = None
    try:
        if names and _may_run_first(process, names):
            child = _add_child(process, stages[0].node, None, children)
            pipes.append(capture := Capture(scheduler))
            child.set_descriptor(1, capture)
            statuses.append(child.run_to_exit(stages[0].run))
            if type(statuses[0]) is FailedStatus:
                _hold_for_pipeline(child, statuses[0])
            reader = Text(capture.result())
        for stage in stages[len(statuses) : -1]:
            child = _add_child(process, stage.node, reader, children)
            reader = PipeReader(scheduler)
            pipes.append(PipeWriter(reader))
            child.set_descriptor(1, pipes[-1])
            tasks.append(child.spawn(stage.run, _hold_for_pipeline))
        scheduler.pause()  # The earlier stages go first, so that `ls | true` never meets a closed pipe.
        options = process.options
        if "lastpipe" in options and "monitor" not in options and type(last.node) is not nodes.Subshell:
            status = _in_this_shell(process, last, reader, children)
        else:
            status = _add_child(process, last.node, reader, children).run_to_exit(last.run)
        if type(status) is FailedStatus:
            hold(status, Hold(process.ancestry[-1], process.session.last_pid))
        for task in tasks:
            if not task.done:
                scheduler.join(task)
            statuses.append(task.result)
    except Signalled as signal:
        for task in tasks:
            scheduler.interrupt(task, Signalled(signal.number))
        if process.failures is not None:
            scheduler.pause()  # The calls that this cuts short are then part of the status.
        raise
    statuses.append(status)
    if FailedStatus in map(type, statuses):
        return failing.pipeline_status(process, children, pipes, statuses), statuses
    return next(filter(None, reversed(statuses)), 0) if "pipefail" in process.options else status, statuses


def _hold_for_pipeline(stage: Process, status: int) -> None:
    # A loop's status is only that of its last turn, which may well have been skipped.
    if isinstance(stage.stage, nodes.Simple | nodes.Group | nodes.Subshell):
        failing.output_ended(stage, status)
    hold(status, Hold(stage.ancestry[-2], stage.ancestry[-1]))


def _add_child(process: Process, stage: nodes.Command, stdin: Stream | None, children: list[Process]) -> Process:
    child = process.fork()
    child.stage = stage
    if stdin is not None:
        child.set_descriptor(0, stdin)
        child.upstream = (*children[-1].upstream, children[-1].ancestry[-1])
    if type(stage) is nodes.Simple:
        child.direct_stdin = stdin is not None
    else:
        child.loop_depth = 0
    children.append(child)
    return child


def _in_this_shell(process: Process, stage: Stage, stdin: Stream | None, children: list[Process]) -> int:
    undo: redirections.Undo = [(0, process.replace_descriptor(0, stdin))]
    upstream, process.upstream = process.upstream, (*children[-1].upstream, children[-1].ancestry[-1])
    process.direct_stdin = type(stage.node) is nodes.Simple
    children.append(process)
    try:
        return stage.run(process)
    finally:
        process.direct_stdin, process.upstream = False, upstream
        redirections.restore(process, undo)
