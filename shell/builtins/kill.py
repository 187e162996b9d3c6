"""`kill`, which reaches only the processes of this run."""

from shell.builtins.arguments import integer, operands
from shell.builtins.jobs import job_pid
from shell.builtins.trap import signal_table
from shell.errors import CommandError
from shell.interp import signals
from shell.interp.processes import Process
from shell.text.signals import SIGNALS, signal_number

_STOPPING = ("STOP", "TSTP", "TTIN", "TTOU")
_USAGE = "usage: kill [-s sigspec | -n signum | -sigspec] pid | jobspec ... or kill -l [sigspec]"


def run_kill(process: Process, args: list[str]) -> int:
    if args[:1] in (["-l"], ["-L"]):
        return _list_signals(process, operands(args[1:]))
    number, args = _signal(args)
    if not args:
        raise CommandError(_USAGE, 2)
    if not number:
        process.scheduler.pause()  # A loop that polls with `kill -0` is waiting for the job.
    targets: list[Process] = []
    for spec in args:
        process.budget.step()
        try:
            targets += _targets(process, spec)
        except CommandError as error:
            process.report(f"kill: {error.message}")
    if number:
        for target in targets:
            if target.pid in process.jobs:
                process.jobs[target.pid].signal = number
        signals.send(process, [target for target in targets if not _ignores_by_default(target, number)], number)
    return 0 if targets else 1


def _signal(args: list[str]) -> tuple[int, list[str]]:
    """The signal to send, and the arguments after it."""
    spec = "TERM"
    if args[:1] in (["-s"], ["-n"]) and len(args) > 1:
        spec, args = args[1], args[2:]
    elif args and args[0][:1] == "-" and args[0] != "--":
        spec, args = args[0][1:], args[1:]
        if spec[:1] in ("s", "n") and _number(spec) is None:
            spec = spec[1:]
    number = _number(spec)
    if number is None:
        raise CommandError(f"{spec}: invalid signal specification")
    if SIGNALS.get(number) in _STOPPING:
        raise CommandError(f"{spec}: stopping a job is not supported")
    return number, operands(args)


def _number(spec: str) -> int | None:
    return 0 if spec.upper() == "EXIT" else signal_number(spec)


def _targets(process: Process, spec: str) -> list[Process]:
    processes, pid = process.session.processes, job_pid(process.jobs or process.parent_jobs, spec)
    if pid in (0, -process.extras.shell_pid):  # The whole run is one process group.
        return [processes[pid] for pid in sorted(processes)]
    if abs(pid) not in processes:
        raise CommandError(f"({spec}) - No such process")
    return [processes[abs(pid)]]


def _ignores_by_default(target: Process, number: int) -> bool:
    """Without a trap, bash ignores QUIT, and its background jobs ignore INT too."""
    name = signals.trap_name(number)
    return name not in target.traps and (name == "SIGQUIT" or (name == "SIGINT" and target.parallel))


def _list_signals(process: Process, specs: list[str]) -> int:
    if not specs:
        process.stdout.write(signal_table())
    status = 0
    for spec in specs:
        given = integer(spec)
        answer = _number(spec) if given is None else SIGNALS.get(given - 128 * (given > 128)) if given else "EXIT"
        if answer is None:
            process.report(f"kill: {spec}: invalid signal specification")
            status = 1
        else:
            process.stdout.write(f"{answer}\n")
    return status
