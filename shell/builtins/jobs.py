"""`wait`, `jobs`, `kill` and `disown`."""

from shell.builtins.arguments import builtin_options, integer, operands
from shell.builtins.trap import signal_table
from shell.errors import SIGKILL, SIGTERM, CommandError, Signalled
from shell.expand import references
from shell.interp import traps
from shell.interp.processes import Process
from shell.state.shell import Job
from shell.text.signals import SIGNALS, signal_number

_WAIT = builtin_options("n f p=")
_JOBS = builtin_options("l p r s")
_DISOWN = builtin_options("a h r")
_IGNORED_BY_DEFAULT = ("CHLD", "CONT", "URG", "WINCH")
_STOPPING = ("STOP", "TSTP", "TTIN", "TTOU")
_ENDINGS = {128 + SIGKILL: "Killed", 128 + SIGTERM: "Terminated"}


def _command_text(job: Job) -> str:
    from shell.syntax.printer import unparse

    return unparse(job.command)


def _listed(jobs: dict[int, Job]) -> dict[int, Job]:
    return {pid: job for pid, job in jobs.items() if job.number}


def _pid(process: Process, spec: str) -> int | None:
    """The process that a number or a job spec names; None for a job that does not exist."""
    if not spec.startswith("%"):
        if (pid := integer(spec)) is None:
            raise CommandError(f"`{spec}': not a pid or valid job spec")
        return pid
    jobs, key = _listed(process.jobs), spec[1:]
    if key in ("", "%", "+", "-"):
        matches = list(jobs)[-2 if key == "-" else -1 :]
    elif key.isdigit():
        matches = [pid for pid, job in jobs.items() if job.number == integer(key)]
    elif key[0] == "?":
        matches = [pid for pid, job in jobs.items() if key[1:] in _command_text(job)]
    else:
        matches = [pid for pid, job in jobs.items() if _command_text(job).startswith(key)]
    return matches[0] if matches else None


def _await_any(process: Process, pids: list[int]) -> int | None:
    """The first of these jobs to end, or None if a signal with a trap comes first."""
    scheduler, jobs = process.scheduler, process.jobs
    waiting = False
    while not process.pending_signals:
        if ended := [pid for pid in pids if jobs[pid].task.done]:
            return min(ended, key=lambda pid: jobs[pid].task.ended_at)
        if not waiting:
            waiting = True
            for pid in pids:
                if scheduler.current not in jobs[pid].task.waiters:
                    jobs[pid].task.waiters.append(scheduler.current)
        scheduler.suspend()
    return None


def _interrupted(process: Process) -> int:
    number = signal_number(process.pending_signals[0]) or 0
    traps.run_pending(process)
    return 128 + number


def _collect(process: Process, pid: int) -> int:
    """Take an ended job off the list. Its status can still be asked for by pid."""
    status = process.collected[pid] = process.jobs.pop(pid).task.result
    return status


def run_wait(process: Process, args: list[str]) -> int:
    options, status = _WAIT.parse(args), 0
    try:
        pids = [_pid(process, spec) for spec in options.operands]
    except CommandError as error:
        raise CommandError(error.message, 127 if "n" in options else 1) from None
    if "n" in options:
        candidates = [pid for pid in pids if pid in process.jobs] if pids else list(_listed(process.jobs))
        pids = [_await_any(process, [pid for pid in candidates if pid is not None])] if candidates else []
        if pids == [None]:
            return _interrupted(process)
        status = 127
    elif not pids:
        for each in list(process.jobs):
            if process.jobs[each].number or each == process.extras.last_job_pid:
                if _await_any(process, [each]) is None:
                    return _interrupted(process)
                del process.jobs[each]
        process.collected.clear()
    for index, pid in enumerate(pids):
        if pid in process.jobs:
            if _await_any(process, [pid]) is None:
                return _interrupted(process)
            _collect(process, pid)
        if pid in process.collected:
            status = process.collected[pid]
            if variable := options.get("p"):
                references.assign_reference(process, variable, str(pid))
        else:
            process.report(
                f"wait: {options.operands[index]}: {'no such job' if pid is None else 'not a child of this shell'}"
            )
            status = 127
    return status


def run_jobs(process: Process, args: list[str]) -> int:
    options = _JOBS.parse(args)
    # A loop that polls `jobs` is waiting for them, so let them run.
    process.scheduler.pause()
    jobs = _listed(process.jobs or process.parent_jobs)
    marks = dict(zip(reversed(jobs), "+-", strict=False))
    for pid in [_pid(process, f"%{spec.lstrip('%')}") for spec in options.operands] or list(jobs):
        if pid not in jobs:
            raise CommandError(f"{' '.join(options.operands)}: no such job")
        job, task = jobs[pid], jobs[pid].task
        if "s" in options or (task.done and ("r" in options or not process.jobs)):
            continue
        if "p" in options:
            process.stdout.write(f"{pid}\n")
            continue
        state = (
            "Running" if not task.done else _ENDINGS.get(task.result, f"Exit {task.result}") if task.result else "Done"
        )
        shown_pid = f"{pid:5}" if "l" in options else ""
        process.stdout.write(
            f"[{job.number}]{marks.get(pid, ' ')} {shown_pid} {state:<24}{_command_text(job)}{' &' * (not task.done)}\n"
        )
        if task.done:
            _collect(process, pid)
    return 0


def run_disown(process: Process, args: list[str]) -> int:
    options = _DISOWN.parse(args)
    everything = not options.operands and ("a" in options or "r" in options)
    for pid in list(_listed(process.jobs)) if everything else [_pid(process, spec) for spec in options.operands or "%"]:
        if pid not in process.jobs:
            raise CommandError("no such job")
        if "h" not in options:
            del process.jobs[pid]
    return 0


def run_kill(process: Process, args: list[str]) -> int:
    if args[:1] in (["-l"], ["-L"]):
        return _list_signals(process, args[1:])
    spec = "TERM"
    if args[:1] in (["-s"], ["-n"]) and len(args) > 1:
        spec, args = args[1], args[2:]
    elif args and args[0][:1] == "-" and args[0] != "--":
        spec, args = args[0][1:], args[1:]
    number = 0 if spec == "0" else signal_number(spec)
    if number is None:
        raise CommandError(f"{spec}: invalid signal specification")
    if SIGNALS.get(number) in _STOPPING:
        raise CommandError(f"{spec}: stopping a job is not supported")
    if not operands(args):
        raise CommandError("usage: kill [-s sigspec | -n signum | -sigspec] pid | jobspec ... or kill -l [sigspec]", 2)
    if not number:
        process.scheduler.pause()  # A loop that polls with `kill -0` is waiting for the job.
    status = 0
    for operand in operands(args):
        target = process.session.processes.get(abs(_pid(process, operand) or 0))
        if target is None:
            process.report(f"kill: {operand}: no such {'job' if operand[:1] == '%' else 'process'}")
            status = 1
        elif number:
            _deliver(process, target, number)
    return status


def _deliver(sender: Process, target: Process, number: int) -> None:
    name = f"SIG{SIGNALS[number]}"
    if name in target.traps and number != SIGKILL:
        target.pending_signals += (name,)
        target.update_watch()
        if target is sender:
            traps.run_pending(sender)
        else:
            sender.scheduler.wake(target.task)
    elif SIGNALS[number] not in _IGNORED_BY_DEFAULT:
        if target.task is sender.task:
            raise Signalled(number, target.pid)
        sender.scheduler.interrupt(target.task, Signalled(number, target.pid))


def _list_signals(process: Process, specs: list[str]) -> int:
    if not specs:
        process.stdout.write(signal_table())
    for spec in specs:
        given = integer(spec)
        answer = signal_number(spec) if given is None else SIGNALS.get(given % 128) if given else "EXIT"
        if answer is None:
            raise CommandError(f"{spec}: invalid signal specification")
        process.stdout.write(f"{answer}\n")
    return 0
