"""What happens around commands: `set -e`, `set -x`, and the traps."""

from __future__ import annotations

from collections.abc import Container, Iterable
from typing import TYPE_CHECKING

from shell.errors import Signalled
from shell.interp import scripts
from shell.interp.control import Exit, Jump
from shell.state.shell import Exiting

if TYPE_CHECKING:
    from shell.interp.processes import Process

_SYNCHRONOUS = ("DEBUG", "ERR", "RETURN")


def failed(process: Process, armed: Container[str] | None = None) -> None:
    """Call when a command's status is not 0. `armed` holds the traps that were set when it began."""
    if process.tested:
        return
    if "ERR" in (process.traps if armed is None else armed):
        run_trap(process, "ERR")
    if "errexit" in process.options:
        raise Exit(process.status)


def hide(process: Process, names: Iterable[str]) -> dict[str, str]:
    """Put aside those of these traps that a function or sourced file does not inherit. Pass the result to `restore`."""
    hidden = {name: process.traps[name] for name in names if name in process.traps and not process.inherits_trap(name)}
    if hidden:
        process.traps = {name: code for name, code in process.traps.items() if name not in hidden}
    return hidden


def restore(process: Process, hidden: dict[str, str]) -> None:
    process.traps = {**hidden, **process.traps}
    process.update_watch()


def before_command(process: Process) -> None:
    """Call before a command when `process.watched`."""
    run_pending(process)
    if "DEBUG" in process.traps and not process.extras.running_traps:
        run_trap(process, "DEBUG")


def run_pending(process: Process) -> None:
    """Run the traps for the signals that other processes have sent."""
    pending, process.pending_signals = process.pending_signals, ()
    process.update_watch()
    for name in pending:
        run_trap(process, name)


def run_trap(process: Process, name: str) -> None:
    code, running = process.traps.get(name), process.extras.running_traps
    if not code or (name in running and name in _SYNCHRONOUS):
        return
    saved, tested = (process.status, process.pipe_status, process.line, process.command), process.tested
    command = process.extras.trapped_command if running else process.command
    process.extras = process.extras._replace(running_traps=running | {name}, trapped_command=command)
    process.tested = 0
    try:
        scripts.run_text(process, code, process.line if name in _SYNCHRONOUS else 1, indent=name != "EXIT")
    finally:
        process.extras = process.extras._replace(running_traps=running)
        process.tested = tested
    process.status, process.pipe_status, process.line, process.command = saved


def on_exit(process: Process, status: int) -> int:
    """Run the EXIT trap, once, and give the status to end with."""
    try:
        process.status = status
        run_pending(process)
    except Jump as jump:
        status = process.status = jump.args[0] if isinstance(jump, Exit) else status
    if process.extras.exiting.pid == process.pid:
        return status
    process.extras = process.extras._replace(exiting=Exiting(process.pid, status))
    try:
        run_trap(process, "EXIT")
    except Jump as jump:
        return jump.args[0] if isinstance(jump, Exit) else status
    except Signalled as signal:
        if not signal.ends(process.pid):
            raise
        return signal.status
    return status
