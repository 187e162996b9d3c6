"""From a command's name to running it: a function, a builtin, one of the host's commands, or a program."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shell.errors import SIGPIPE, CommandError, HelpRequested, Signalled, describe
from shell.expand.references import AssignmentError
from shell.interp import programs, scripts, traps
from shell.interp.control import Return
from shell.interp.names import advice_for
from shell.state.shell import NO_TRAPS, Function, words_size
from shell.state.variables import Scope

if TYPE_CHECKING:
    from shell.interp.processes import Builtin, Process

_FUNCTION_TRAPS = ("DEBUG", "ERR", "RETURN")
_NOT_FOUND_HANDLER = "command_not_found_handle"


def invoke(process: Process, argv: list[str], use_functions: bool = True) -> int:
    name = argv[0]
    if name in process.functions and use_functions:
        return call_function(process, process.functions[name], argv)
    command = process.session.resolved.get(name) or resolve(process, name) or _run_program
    process.argv = argv
    try:
        return command(process, argv[1:])
    except (CommandError, OSError, AssignmentError, HelpRequested) as error:
        return _report(process, name, error)
    except Signalled as signal:
        # A builtin that writes to a closed pipe takes its shell with it. Any other command dies alone.
        if (
            signal.number != SIGPIPE
            or signal.target
            or process.session.load_builtin(name)
            or is_looping_in_vain(process)
        ):
            raise
        return signal.status


def resolve(process: Process, name: str) -> Builtin | None:
    """The builtin or host command of this name."""
    session = process.session
    command = session.load_builtin(name) or session.commands.get(name)
    if command is not None:
        session.resolved[name] = command
    return command


def run_as_program(process: Process, argv: list[str]) -> int:
    """As `xargs`, `env` or `exec` would: the shell's functions and its own builtins are out of reach."""
    process.scheduler.raise_if_interrupted()
    process.traps = NO_TRAPS
    if argv[0] in programs.BUILTIN_PROGRAMS or process.session.load_builtin(argv[0]) is None:
        return scripts.nested(process, lambda process: invoke(process, argv, use_functions=False))
    return _not_found(process, argv)


def _report(process: Process, name: str, error: Exception) -> int:
    if isinstance(error, HelpRequested):
        process.stdout.write(f"{name}: {error}\n")
        return 0
    message = describe(error) if isinstance(error, OSError) else str(error)
    if process.session.load_builtin(name) is None:
        process.complain(f"{name}: {message}\n")
    else:
        process.report(f"{name}: {message}")
    return error.status if isinstance(error, CommandError) else 1


def _run_program(process: Process, args: list[str]) -> int:
    argv = process.argv
    program = programs.load(process, argv[0])
    return _not_found(process, argv) if program is None else program(process, args)


def is_looping_in_vain(process: Process) -> bool:
    """Whether to end a loop whose output nobody reads, where bash would go on. So `head` can stop a paging loop."""
    may_stop = process.session.hooks.get("may_stop_loops")
    return process.loop_depth > 0 and process.stdout.is_broken() and may_stop is not None and may_stop()


def _not_found(process: Process, argv: list[str]) -> int:
    name = argv[0]
    if handler := process.functions.get(_NOT_FOUND_HANDLER):
        child = process.fork()
        del child.functions[_NOT_FOUND_HANDLER]
        return child.live(lambda child: call_function(child, handler, [_NOT_FOUND_HANDLER, *argv]))
    if name in process.functions:
        advice = f"only bash can run a function: export -f {name}, then use bash -c '{name} \"$@\"' _"
    else:
        advice = (process.session.not_found or advice_for)(name)
    process.report(f"{name[:200]}: command not found{advice and '; '}{advice}")
    return 127


def call_function(process: Process, function: Function, argv: list[str]) -> int:
    variables, caller = process.variables, process.call
    positional, loop_depth, outer_traps = process.positional, process.loop_depth, process.traps
    process.budget.charge(words_size(argv))
    process.call = (argv[0], function.file, process.line, positional, caller)
    process.positional = argv[1:]
    process.loop_depth = 0
    process.direct_stdin = False
    variables.scopes.append(scope := Scope())
    if outer_traps:
        hidden = [name for name in _FUNCTION_TRAPS if name in outer_traps and not process.inherits_trap(name)]
        process.traps = {name: code for name, code in outer_traps.items() if name not in hidden}
    try:
        try:
            status = scripts.nested(process, function.run)
        except Return as jump:
            status = jump.args[0]
        if process.traps:
            traps.run_trap(process, "RETURN")
        return status
    finally:
        variables.leave_scope()
        process.call, process.positional, process.loop_depth, process.argv = caller, positional, loop_depth, argv
        if scope.options is not None:
            process.set_options(scope.options)
        if outer_traps:
            process.traps = {**{name: outer_traps[name] for name in hidden}, **process.traps}
            process.update_watch()
