"""What happens around commands: `set -e`, `set -x`, and the traps."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shell.errors import Signalled
from shell.interp import scripts
from shell.interp.control import Exit, Jump

if TYPE_CHECKING:
    from shell.interp.processes import Process


def failed(process: Process) -> None:
    """Call when a command's status is not 0."""
    if process.tested:
        return
    if process.traps:
        run_trap(process, "ERR")
    if "errexit" in process.options:
        raise Exit(process.status)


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
    if not code or name in running:
        return
    saved = process.status, process.pipe_status, process.line, process.tested, process.command
    command = process.extras.trapped_command if running else process.command
    process.extras = process.extras._replace(running_traps=running | {name}, trapped_command=command)
    process.tested = 0
    try:
        scripts.run_text(process, code, first_line=process.line if name in ("ERR", "DEBUG", "RETURN") else 1)
    finally:
        process.extras = process.extras._replace(running_traps=running)
    process.status, process.pipe_status, process.line, process.tested, process.command = saved


def on_exit(process: Process, status: int) -> int:
    """Run the EXIT trap, and give the status to end with."""
    try:
        process.status = status
        run_pending(process)
    except Jump as jump:
        status = process.status = jump.args[0] if isinstance(jump, Exit) else status
    process.extras = process.extras._replace(exit_status=status)
    try:
        run_trap(process, "EXIT")
    except Jump as jump:
        return jump.args[0] if isinstance(jump, Exit) else status
    except Signalled as signal:
        return signal.status
    return status
