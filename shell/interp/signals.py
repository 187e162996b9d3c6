"""Signals between the processes of one run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from shell.errors import SIGKILL, Signalled
from shell.text.signals import SIGNALS, signal_number

if TYPE_CHECKING:
    from shell.interp.processes import Process
    from shell.scheduler import Task

#: As the target of `Signalled`: the program that the task is running, and not its shell.
PROGRAM = -1
#: The traps of a process that only waits for the one that took its place.
IGNORE_ALL: Mapping[str, str] = {f"SIG{name}": "" for name in SIGNALS.values()}
_HARMLESS = ("SIGCHLD", "SIGCONT", "SIGURG", "SIGWINCH")


def trap_name(number: int) -> str:
    return f"SIG{SIGNALS[number]}" if number in SIGNALS else str(number) if number else "EXIT"


def ignored(process: Process) -> Mapping[str, str]:
    """The traps that a new program keeps."""
    return {name: code for name, code in process.traps.items() if not code and name in IGNORE_ALL}


def send_to_family(sender: Process, leader: Task[Any], number: int) -> None:
    processes = sender.session.processes.values()
    family = [process for process in processes if process.task is leader or leader in process.extras.leaders]
    send(sender, family, number, with_programs=True)


def send(sender: Process, targets: Iterable[Process], number: int, *, with_programs: bool = False) -> None:
    """Signal each target, parents first. `with_programs` ends what a shell with a trap is running, too."""
    name, scheduler = trap_name(number), sender.scheduler
    #: A task unwinds once, as far as its outermost victim.
    victims: dict[Task[Any], int] = {}
    for target in targets:
        code = None if number == SIGKILL else target.traps.get(name)
        if code:
            make_pending(target, name)
            if with_programs and target.in_program:
                victims.setdefault(target.task, PROGRAM)
        elif code is None and name not in _HARMLESS:
            victims.setdefault(target.task, target.pid)
    own = victims.pop(sender.task, None)
    for task, victim in victims.items():
        scheduler.interrupt(task, Signalled(number, victim))
    if own is not None:
        raise Signalled(number, own)


def make_pending(target: Process, name: str) -> None:
    """Have the trap run once the current command ends. A signal that is already pending counts once."""
    names = sorted({*target.pending_signals, name}, key=lambda name: signal_number(name) or 0)
    target.pending_signals = tuple(names)
    target.update_watch()
    if target.task is not target.scheduler.current:
        target.scheduler.wake(target.task)
