"""Pipelines, `time` and background jobs."""

from __future__ import annotations

import re
from functools import partial
from typing import TYPE_CHECKING

from shell.clock import BILLION
from shell.costs import ENTRY_COST, PROCESS_COST, STRING_COST
from shell.errors import SIGPIPE, Signalled
from shell.expand import references
from shell.failures import Hold, hold, obstruct
from shell.interp import compiler, failing, stages, traps
from shell.interp.control import Break, Continue, Return
from shell.state.shell import Job
from shell.streams import Null
from shell.syntax import nodes
from shell.unknown import UnknownStatus

if TYPE_CHECKING:
    from shell.interp.processes import Process, Run

_TIME_FORMATS = {"time": "\nreal\t%3lR\nuser\t%3lU\nsys\t%3lS", "time -p": "real %2R\nuser %2U\nsys %2S"}
_TIME_FIELD = re.compile(r"%(?:%|P|([0-9]?)(l?)([RUS]))")


def compile_pipeline(node: nodes.Pipeline) -> Run:
    if len(node.stages) > 1:
        run = _connected(node)
    else:
        only = node.stages[0] if node.stages else nodes.Sequence([])
        run = compiler.compile_unchecked(only) if node.negated else compiler.compile_command(only)
    if node.negated:
        run = _negated(run)
    return _timed(run, node.timed) if node.timed else run


def _negated(inner: Run) -> Run:
    tested = compiler.tested(inner)

    def run(process: Process) -> int:
        # `!` shields only from a `set -e` that is already on: in `! f`, one within `f` takes effect.
        status = (tested if "errexit" in process.options else inner)(process)
        failing.test(process, status)
        status = process.status = status if type(status) is UnknownStatus else 0 if status else 1
        return status

    return run


def _connected(node: nodes.Pipeline) -> Run:
    compiled = [stages.Stage(stage, compiler.compile_forked(stage)) for stage in node.stages]
    names, last = stages.names_before_filters(node.stages), node.stages[-1]
    line = max([stage.line if type(stage) is nodes.Simple else 0 for stage in node.stages])

    def run(process: Process) -> int:
        if process.watched:
            _announce(process, node)
        status, statuses = stages.run_stages(process, compiled, names)
        if statuses[-1] == 128 + SIGPIPE and failing.should_end_loop(process):
            raise Signalled(SIGPIPE)
        process.status, process.pipe_status = status, statuses
        if status and not node.negated:
            process.command, process.line = last, line or process.line
            traps.failed(process)
            if type(last) is nodes.Subshell:  # It fails both as a subshell and as a pipeline.
                traps.failed(process)
        return status

    return run


def _announce(process: Process, node: nodes.Pipeline) -> None:
    """The DEBUG trap sees each simple stage before it has a process."""
    for stage in node.stages:
        if type(stage) is nodes.Simple and not process.inherits_trap("DEBUG"):
            process.line, process.command = stage.line, stage
            traps.before_command(process)


def _timed(inner: Run, keyword: str) -> Run:
    def run(process: Process) -> int:
        started = process.clock.now_ns(), process.clock.cpu_ns()
        try:
            status = inner(process)
        except (Break, Continue, Return):
            _report_time(process, keyword, *started)
            raise
        _report_time(process, keyword, *started)
        return status

    return run


def _report_time(process: Process, keyword: str, started_ns: int, cpu_ns: int) -> None:
    real, user = max(0, process.clock.now_ns() - started_ns), max(0, process.clock.cpu_ns() - cpu_ns)
    seconds = {"R": real / BILLION, "U": user / BILLION, "S": 0.0}
    layout = references.scalar(process, "TIMEFORMAT") if keyword == "time" else None
    if layout != "":
        layout = layout or _TIME_FORMATS[keyword]
        process.budget.charge(STRING_COST * layout.count("%"))
        process.inform(_TIME_FIELD.sub(lambda field: _time_field(field, seconds), layout) + "\n")


def _time_field(field: re.Match[str], seconds: dict[str, float]) -> str:
    if not field[3]:
        return "%" if field[0] == "%%" else f"{100 * seconds['U'] / max(seconds['R'], 1e-9):.2f}"
    digits = min(int(field[1] or 3), 3)
    value = int(seconds[field[3]] * 10**digits) / 10**digits
    return f"{int(value // 60)}m{value % 60:.{digits}f}s" if field[2] else f"{value:.{digits}f}"


def compile_background(node: nodes.Background) -> Run:
    body = compiler.compile_forked(node.command)
    sole = node.command.body if isinstance(node.command, nodes.Subshell) else node.command

    def job(child: Process) -> int:
        child.scheduler.raise_if_interrupted()
        return body(child)

    def run(process: Process) -> int:
        process.budget.step()
        process.budget.charge(PROCESS_COST + ENTRY_COST * len(process.variables.values))
        child = process.fork()
        child.parallel, child.loop_depth, child.sole_command = True, 0, sole
        if child.stdin is process.extras.first_stdin:
            child.set_descriptor(0, Null())
        number = next((job.number for job in reversed(process.jobs.values()) if job.number), 0) + 1
        process.scheduler.make_room()
        process.jobs[child.pid] = Job(number, child.spawn(job, partial(_hold_for_wait, process)), node.command)
        process.extras = process.extras._replace(last_job_pid=child.pid)
        process.status = 0
        return 0

    return run


def _hold_for_wait(parent: Process, child: Process, status: int) -> None:
    """`wait ID` may yet test it. Until then it is in the way of the shell, and of the jobs that start later."""
    obstruct(status, "job")
    job = parent.jobs.get(child.ancestry[-1])
    if job is not None and not job.is_status_lost:
        hold(status, Hold(parent.ancestry[-1], parent.session.last_pid))
