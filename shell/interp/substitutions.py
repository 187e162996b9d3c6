"""`$(…)`, `<(…)` and `>(…)`."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from shell.failures import FailedStatus, obstruct
from shell.interp import compiler, failing
from shell.interp.control import Exit, Return
from shell.state.shell import Job
from shell.streams import Capture, pipe
from shell.syntax import nodes
from shell.text.single_bytes import join_characters

if TYPE_CHECKING:
    from shell.interp.processes import Process, Run

_FIRST_DESCRIPTOR = 63


def compile_command_substitution(node: nodes.CommandSubstitution) -> Callable[[Process], str]:
    body = _file_reader(node.body) or compiler.compile_command(node.body)

    def run(process: Process) -> str:
        capture = Capture(process.scheduler)
        child = process.fork()
        child.set_descriptor(1, capture)
        child.trace_level += 1
        if "errexit" in child.options:
            child.options = _inherited(child.options)
        status = child.run_to_exit(body)
        if type(status) is FailedStatus:
            failing.output_ended(child, status)
            if type(process.command) is not nodes.Simple or process.command.words:
                obstruct(status, "substitution")
                status = int(status)
        process.status = process.substitution_status = status
        text = capture.result().rstrip("\n")
        if "\0" in text:
            process.warn("command substitution: ignored null byte in input")
            text = text.replace("\0", "").rstrip("\n")
        # Bytes that were written one at a time may make up characters.
        return join_characters(text)

    return run


@lru_cache(maxsize=32)
def _inherited(options: frozenset[str]) -> frozenset[str]:
    return options if "inherit_errexit" in options else options - {"errexit"}


def _file_reader(body: nodes.Command) -> Run | None:
    """`$(< file)`."""
    if not isinstance(body, nodes.Simple) or body.words or body.assignments or len(body.redirects) != 1:
        return None
    if body.redirects[0].operator != "<" or body.redirects[0].descriptor:
        return None
    name = body.redirects[0].target.source

    def copy(process: Process) -> int:
        try:
            for chunk in process.stdin.chunks(process.budget):
                process.stdout.write(chunk)
        except OSError as error:
            process.report(f"{name}: {error.strerror}")
            return 1
        return 0

    return compiler.redirected(copy, body.redirects, body)


def compile_process_substitution(node: nodes.ProcessSubstitution) -> Callable[[Process], str]:
    body = compiler.compile_command(node.body)

    def run(process: Process) -> str:
        reader, writer = pipe(process.scheduler)
        child = process.fork()
        child.stage = node.body
        if node.direction == "<":
            child.set_descriptor(1, writer)
        else:
            child.set_descriptor(0, reader)
        number = _FIRST_DESCRIPTOR
        while number in process.descriptors:
            number = number - 1 if 10 < number <= _FIRST_DESCRIPTOR else max(number, _FIRST_DESCRIPTOR) + 1
        process.set_descriptor(number, reader if node.direction == "<" else writer)
        process.substitutions += (number,)
        _forget_last_substitution(process)
        process.jobs[child.pid] = Job(0, child.spawn(partial(_losing_status, body)), node.body)
        process.extras = process.extras._replace(last_job_pid=child.pid)
        process.scheduler.pause()
        return f"/dev/fd/{number}"

    return run


def _losing_status(body: Run, process: Process) -> int:
    try:
        status = body(process)
    except (Exit, Return) as jump:
        status = jump.args[0]
    failing.output_ended(process, status)
    obstruct(status, "process substitution")
    return int(status)


def _forget_last_substitution(process: Process) -> None:
    """Only the latest stays among the jobs. One that has ended leaves its status for `wait`."""
    pid = process.extras.last_job_pid or 0
    if pid in process.jobs and not process.jobs[pid].number and (task := process.jobs.pop(pid).task).done:
        process.collected[pid] = task.result


def closing_substitutions(run: Run, sources: list[str]) -> Run:
    """Close the process substitutions that a command's words open, once it ends."""
    text = " ".join(sources)
    if "<(" not in text and ">(" not in text:
        return run

    def run_and_close(process: Process) -> int:
        outer = process.substitutions
        try:
            status = run(process)
        finally:
            for number in process.substitutions[len(outer) :]:
                process.set_descriptor(number, None)
            process.substitutions = outer
        process.scheduler.pause()
        return status

    return run_and_close
