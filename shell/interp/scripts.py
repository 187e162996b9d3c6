"""Running whole texts: the script itself, and what `eval`, `source`, traps and `bash -c` are given."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING

from shell.costs import SCRIPT_CHARACTER_COST, text_size
from shell.errors import ExpansionError, ParseError
from shell.interp import compiler, failing
from shell.interp.control import Abandon, Exit
from shell.syntax import as_saved, command_texts, nodes, parse_commands
from shell.syntax.mistakes import MalformedArray, MalformedCondition

if TYPE_CHECKING:
    from shell.interp.processes import Process, Run

_CALLS_PER_STACK = 8
#: The parser tells of a text's memory only in steps of this many characters.
_UNCHECKED_LENGTH = 512


def run_main(process: Process, script: nodes.Script) -> int:
    def run(process: Process) -> int:
        status = _run_commands(process, script.commands, script.source, outermost=True)
        if script.final_complaint:
            process.complain(f"{process.extras.script_name}: {script.final_complaint}\n")
        return status

    process.session.script = script
    return process.run_as_task(run)


def run_text(
    process: Process, text: str, first_line: int = 1, *, is_whole_shell: bool = False, indent: bool = False
) -> int:
    """Run text that arrives at run time, one command at a time, as far as a syntax error. `indent` is for `set -x`."""
    text = text.replace("\0", "")
    holding = process.budget.holding()
    holding.hold(text_size(text) + SCRIPT_CHARACTER_COST * min(len(text), _UNCHECKED_LENGTH))
    commands = parse_commands(text, process.scheduler, first_line, holding.hold)
    process.trace_level += indent
    try:
        return nested(process, lambda process: _run_commands(process, commands, text, outermost=is_whole_shell))
    except ParseError as error:
        process.complain(f"{process.current_file() or process.extras.script_name}: {error}\n")
        if is_whole_shell and isinstance(error, MalformedCondition):
            return process.status
        return failing.concluded(process, 1 if isinstance(error, MalformedArray) else 2)
    finally:
        process.trace_level -= indent
        holding.__exit__()


def _run_commands(process: Process, commands: Iterable[nodes.Command], source: str, *, outermost: bool) -> int:
    status = shown = 0
    texts = command_texts(source, process.scheduler)
    for index, command in enumerate(commands):
        if "verbose" in process.options:
            process.inform(next(islice(texts, index - shown, None)).removesuffix("\n") + "\n")
            shown = index + 1
        if "noexec" in process.options:
            continue
        try:
            status = compiler.compile_command(command)(process)
        except ExpansionError as error:
            status = process.status = failing.concluded(process, _recover(process, error))
        except Abandon as jump:
            status = process.status = failing.concluded(process, jump.args[0])
            if not outermost or (status and not process.extras.script_file):
                raise
    return status


def _recover(process: Process, error: ExpansionError) -> int:
    """An expansion has failed, which ends the line or the shell."""
    process.report(error.message)
    if process.subshell_level or "errexit" in process.options:
        raise Exit(1) from None
    if error.fatal:
        raise Exit(1 if process.extras.script_file else 127) from None
    return 1


def read_script(process: Process, name: str, places: Iterable[str] = ()) -> str:
    """The text of a script file: the first of `places`, or else `name` itself."""
    try:
        with process.open(next(iter(places), name)) as stream:
            return as_saved(stream.read_all(process.budget), process.scheduler)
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
