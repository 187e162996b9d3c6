"""Running whole texts: the script itself, and what `eval`, `source`, traps and `bash -c` are given."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING

from shell.errors import ExpansionError, ParseError
from shell.expand.words import PARSE_COST
from shell.interp import compiler, programs
from shell.interp.control import Exit
from shell.syntax import nodes, parse_commands

if TYPE_CHECKING:
    from shell.interp.processes import Process, Run

_CALLS_PER_STACK = 8


def run_main(process: Process, script: nodes.Script) -> int:
    return process.live_as_task(lambda process: run_commands(process, script.commands))


def run_commands(process: Process, commands: Iterable[nodes.Command]) -> int:
    status = 0
    for command in commands:
        if "noexec" in process.options:
            continue
        try:
            status = compiler.compile_command(command)(process)
        except ExpansionError as error:
            process.report(error.message)
            if error.fatal or "errexit" in process.options:
                only_command = error.fatal and not process.extras.script_file and not process.subshell_level
                raise Exit(127 if only_command and "errexit" not in process.options else 1) from None
            status = process.status = 1
    return status


def run_text(process: Process, text: str, first_line: int = 1) -> int:
    """Run text that arrives at run time, one command at a time, as far as a syntax error."""
    process.budget.charge(PARSE_COST * len(text))
    commands = parse_commands(text, process.scheduler, first_line)
    try:
        return nested(process, lambda process: run_commands(process, commands))
    except ParseError as error:
        process.complain(f"{process.current_file() or process.extras.script_name}: {error}\n")
        return 2


def read_script(process: Process, name: str) -> str:
    """The text of a script file, looked for in the working directory and then along PATH."""
    if "/" not in name and process.fs.find(process.path(name)) is None:
        name = next((path for path, _ in programs.search_path(process, name)), name)
    try:
        with process.open(name) as stream:
            return stream.read_all(process.budget)
    except OSError as error:
        raise OSError(error.errno, error.strerror, name) from None


def nested(process: Process, body: Run) -> int:
    """Run `body` one level deeper, against `max_depth` and without exhausting Python's stack."""
    depth = process.depth = process.depth + 1
    try:
        if depth > process.budget.limits.max_depth:
            raise process.budget.too_deep()
        if depth % _CALLS_PER_STACK:
            return body(process)
        return process.scheduler.on_fresh_stack(partial(body, process))
    finally:
        process.depth = depth - 1
