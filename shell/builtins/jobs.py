"""`wait`, `jobs` and `disown`."""

from collections.abc import Iterable, Iterator
from itertools import islice

from shell.builtins.arguments import builtin_options, integer
from shell.errors import CommandError
from shell.expand import references
from shell.failures import hold
from shell.interp import traps
from shell.interp.processes import Process
from shell.state.shell import Job
from shell.text.signals import SIGNALS, signal_number

_WAIT = builtin_options("n f p=")
_JOBS = builtin_options("l p r s")
_DISOWN = builtin_options("a h r")
_ENDINGS = {"ABRT": "Aborted", "HUP": "Hangup", "INT": "Interrupt", "KILL": "Killed", "TERM": "Terminated"}
#: The signals whose victims `wait` passes over in silence.
_UNREMARKABLE = ("INT", "PIPE", "TERM")
_UNKNOWN = 127


class _Interrupted(Exception):
    """A signal that has a trap arrived during `wait`."""


def _command_text(job: Job) -> str:
    from shell.syntax.printer import unparse

    return unparse(job.command)


def _listed(jobs: dict[int, Job], *, newest_first: bool = False) -> Iterator[int]:
    return (pid for pid in (reversed(jobs) if newest_first else jobs) if jobs[pid].number)


def job_pid(jobs: dict[int, Job], spec: str) -> int:
    """The process that a number or a job spec names."""
    if not spec.startswith("%"):
        if (pid := integer(spec)) is None:
            raise CommandError(f"`{spec}': not a pid or valid job spec")
        return pid
    key = spec[1:]
    if key in ("", "%", "+", "-"):
        matches = list(islice(_listed(jobs, newest_first=True), 2 if key == "-" else 1))[-1:]
    elif (number := integer(key)) is not None:
        matches = [pid for pid in _listed(jobs) if jobs[pid].number == number]
    elif key[0] == "?":
        matches = [pid for pid in _listed(jobs) if key[1:] in _command_text(jobs[pid])]
    else:
        matches = [pid for pid in _listed(jobs) if _command_text(jobs[pid]).startswith(key)]
    if len(matches) != 1:
        raise CommandError(f"{spec}: {'ambiguous job spec' if matches else 'no such job'}", _UNKNOWN)
    return matches[0]


def _known_pids(process: Process, jobs: dict[int, Job], specs: Iterable[str]) -> list[int]:
    """The jobs that `specs` name, after a complaint about each that names none."""
    pids = []
    for spec in specs:
        process.budget.step()
        try:
            if (pid := job_pid(jobs, spec)) not in jobs:
                raise CommandError(f"{spec}: no such job")
            pids.append(pid)
        except CommandError as error:
            process.report(f"{process.argv[0]}: {error.message}")
    return pids


def _await_any(process: Process, pids: Iterable[int]) -> int | None:
    """The first of these jobs to have ended, or None if there are none."""
    scheduler, running = process.scheduler, {}
    for pid in pids:
        task = running[pid] = process.jobs[pid].task
        if task.done:
            return pid
        if scheduler.current not in task.waiters:
            task.waiters.append(scheduler.current)
    while running:
        if process.pending_signals:
            raise _Interrupted
        scheduler.suspend()
        if ended := [pid for pid, task in running.items() if task.done]:
            return min(ended, key=lambda pid: running[pid].end_order)
    return None


def _collect(process: Process, pid: int) -> int:
    """Take an ended job off the list. Its status can still be asked for by pid."""
    status = process.collected[pid] = process.jobs.pop(pid).task.result
    hold(status, None)
    return status


def run_wait(process: Process, args: list[str]) -> int:
    options = _WAIT.parse(args)
    if (variable := options.get("p")) is not None:
        _clear(process, variable)
    try:
        if "n" in options:
            pid, status = _wait_for_next(process, options.operands)
        elif options.operands:
            pid, status = [_wait_for(process, spec) for spec in options.operands][-1]
        else:
            _wait_for_all(process)
            return 0
    except _Interrupted:
        number = signal_number(process.pending_signals[0]) or 0
        traps.run_pending(process)
        return 128 + number
    if variable and pid is not None:
        references.assign_reference(process, variable, str(pid))
    return status


def _clear(process: Process, variable: str) -> None:
    if references.split_reference(variable) is None:
        raise CommandError(f"`{variable}': not a valid identifier")
    references.writable_flags(process, variable)
    process.variables.values.pop(variable, None)


def _wait_for_next(process: Process, specs: list[str]) -> tuple[int | None, int]:
    pid = _await_any(process, _known_pids(process, process.jobs, specs) if specs else _listed(process.jobs))
    return pid, _UNKNOWN if pid is None else _collect(process, pid)


def _wait_for(process: Process, spec: str) -> tuple[int | None, int]:
    try:
        pid = job_pid(process.jobs, spec)
        if pid in process.jobs:
            _await_any(process, [pid])
            if _was_killed(job := process.jobs[pid]) and SIGNALS.get(job.signal) not in _UNREMARKABLE:
                process.report(f"{pid} {_state(job):<24}{_command_text(job)}")
            _collect(process, pid)
        elif pid not in process.collected:
            raise CommandError(f"pid {pid} is not a child of this shell", 1 if pid < 0 else _UNKNOWN)
    except CommandError as error:
        process.report(f"wait: {error.message}")
        return None, error.status
    return pid, process.collected[pid]


def _wait_for_all(process: Process) -> None:
    for job in process.jobs.values():
        job.is_status_lost = True
        if job.task.done:
            hold(job.task.result, None)
    for pid, job in list(process.jobs.items()):
        if job.number or pid == process.extras.last_job_pid:
            _await_any(process, [pid])
            del process.jobs[pid]
    process.collected.clear()


def run_jobs(process: Process, args: list[str]) -> int:
    options = _JOBS.parse(args)
    # A loop that polls `jobs` is waiting for them, so let them run.
    process.scheduler.pause()
    jobs = process.jobs or process.parent_jobs
    only_running = "r" in options or not process.jobs
    if options.operands:
        pids = _known_pids(process, jobs, [f"%{spec.lstrip('%')}" for spec in options.operands])
    elif only_running:  # Ended jobs can pile up, so look only at the live processes.
        pids = sorted(pid for pid in process.session.processes if pid in jobs and jobs[pid].number)
    else:
        pids = list(_listed(jobs))
    marks = dict(zip(_listed(jobs, newest_first=True), "+-", strict=False))
    shown = {pid: jobs[pid] for pid in pids if "s" not in options and not (only_running and jobs[pid].task.done)}
    lines = [
        f"{pid}\n" if "p" in options else _job_line(job, marks.get(pid, " "), pid if "l" in options else None)
        for pid, job in shown.items()
    ]
    for pid, job in shown.items():
        if job.task.done and "p" not in options:
            _collect(process, pid)
    process.stdout.write("".join(lines))
    return 1 if len(pids) < len(options.operands) else 0


def _job_line(job: Job, mark: str, pid: int | None) -> str:
    shown_pid = "" if pid is None else f"{pid:5}"
    return f"[{job.number}]{mark} {shown_pid} {_state(job):<24}{_command_text(job)}{' &' * (not job.task.done)}\n"


def _was_killed(job: Job) -> bool:
    return job.signal != 0 and job.task.result == 128 + job.signal


def _state(job: Job) -> str:
    if not job.task.done:
        return "Running"
    if _was_killed(job):
        name = SIGNALS.get(job.signal, str(job.signal))
        return _ENDINGS.get(name, f"Killed by {name}")
    return f"Exit {job.task.result}" if job.task.result else "Done"


def run_disown(process: Process, args: list[str]) -> int:
    options, jobs = _DISOWN.parse(args), process.jobs
    if options.operands or not ("a" in options or "r" in options):
        specs = options.operands or ["%+"]
        pids = _known_pids(process, jobs, specs)
        status = 1 if len(pids) < len(specs) else 0
    else:
        pids, status = [pid for pid in _listed(jobs) if not ("r" in options and jobs[pid].task.done)], 0
    if "h" not in options:
        for pid in pids:
            jobs.pop(pid, None)
    return status
