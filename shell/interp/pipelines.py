"""Pipelines, `time` and background jobs."""

from __future__ import annotations

import re
from time import monotonic, thread_time
from typing import TYPE_CHECKING

from shell.errors import SIGPIPE, Signalled
from shell.expand import references
from shell.interp import compiler, invocation, traps
from shell.state.shell import Job
from shell.streams import Null, Stream, pipe
from shell.syntax import nodes

if TYPE_CHECKING:
    from shell.interp.processes import Process, Run
    from shell.scheduler import Task

_TIME_FORMATS = {"time": "\nreal\t%3lR\nuser\t%3lU\nsys\t%3lS", "time -p": "real %2R\nuser %2U\nsys %2S"}
_TIME_FIELD = re.compile(r"%(?:%|P|([0-9]?)(l?)([RUS]))")


def compile_pipeline(node: nodes.Pipeline) -> Run:
    if len(node.stages) > 1:
        run = _connected(node)
    else:
        run = compiler.compile_command(node.stages[0] if node.stages else nodes.Sequence([]))
    if node.negated:
        run = _negated(compiler.tested(run))
    return _timed(run, node.timed) if node.timed else run


def _negated(inner: Run) -> Run:
    def run(process: Process) -> int:
        status = process.status = 0 if inner(process) else 1
        return status

    return run


def _connected(node: nodes.Pipeline) -> Run:
    *earlier, last = [(compiler.compile_forked(stage), type(stage) is nodes.Simple) for stage in node.stages]

    def run(process: Process) -> int:
        scheduler = process.scheduler
        tasks: list[Task[int]] = []
        reader: Stream | None = None
        try:
            for body, is_simple in earlier:
                child = _stage(process, reader, is_simple)
                reader, writer = pipe(scheduler)
                child.set_descriptor(1, writer)
                tasks.append(child.live_apart(body))
            # The earlier stages go first, so that `echo a | true` never meets a closed pipe.
            scheduler.pause()
            if "lastpipe" in process.options and type(node.stages[-1]) is not nodes.Subshell:
                status = _in_this_shell(process, reader, last[0])
            else:
                status = _stage(process, reader, last[1]).live(last[0])
            for task in tasks:
                if not task.done:
                    scheduler.join(task)
        except Signalled as signal:
            for task in tasks:
                scheduler.interrupt(task, Signalled(signal.number))
            raise
        if status == 128 + SIGPIPE and invocation.is_looping_in_vain(process):
            raise Signalled(SIGPIPE)
        statuses = process.pipe_status = [*[task.result for task in tasks], status]
        if "pipefail" in process.options:
            status = next(filter(None, reversed(statuses)), 0)
        process.status = status
        if status:
            process.command = node.stages[-1]
            process.line = getattr(process.command, "line", process.line)
            traps.failed(process)
        return status

    return run


def _stage(process: Process, stdin: Stream | None, is_simple: bool) -> Process:
    child = process.fork()
    if stdin is not None:
        child.set_descriptor(0, stdin)
        child.direct_stdin = is_simple
    _drop_err_trap(child, is_simple)
    return child


def _drop_err_trap(child: Process, is_simple: bool) -> None:
    """A simple command that has a process to itself leaves its failure to the pipeline or to `wait`."""
    if is_simple and "ERR" in child.traps:
        child.traps = {name: code for name, code in child.traps.items() if name != "ERR"}


def _in_this_shell(process: Process, stdin: Stream | None, body: Run) -> int:
    previous = process.replace_descriptor(0, stdin)
    try:
        return compiler.tested(body)(process)
    finally:
        process.set_descriptor(0, previous)
        if previous is not None:
            previous.release()


def _timed(inner: Run, keyword: str) -> Run:
    def run(process: Process) -> int:
        started, computed = monotonic(), thread_time()
        status = inner(process)
        seconds = {"R": monotonic() - started, "U": thread_time() - computed, "S": 0.0}
        layout = references.scalar(process, "TIMEFORMAT") if keyword == "time" else None
        if layout != "":
            report = _TIME_FIELD.sub(lambda field: _time_field(field, seconds), layout or _TIME_FORMATS[keyword])
            process.complain(f"{report}\n")
        return status

    return run


def _time_field(field: re.Match[str], seconds: dict[str, float]) -> str:
    if not field[3]:
        return "%" if field[0] == "%%" else f"{100 * seconds['U'] / max(seconds['R'], 1e-9):.2f}"
    digits = min(int(field[1] or 3), 3)
    value = int(seconds[field[3]] * 10**digits) / 10**digits
    return f"{int(value // 60)}m{value % 60:.{digits}f}s" if field[2] else f"{value:.{digits}f}"


def compile_background(node: nodes.Background) -> Run:
    body = compiler.compile_forked(node.command)

    def job(child: Process) -> int:
        child.scheduler.raise_if_interrupted()
        return body(child)

    def run(process: Process) -> int:
        process.budget.step()
        process.budget.charge(4096)
        child = process.fork()
        child.parallel = True
        _drop_err_trap(child, type(node.command) is nodes.Simple)
        child.loop_depth = 0
        child.set_descriptor(0, Null())
        number = next((job.number for job in reversed(process.jobs.values()) if job.number), 0) + 1
        process.scheduler.make_room()
        process.jobs[child.pid] = Job(number, child.live_apart(job), node.command)
        process.extras = process.extras._replace(last_job_pid=child.pid)
        process.status = 0
        return 0

    return run
