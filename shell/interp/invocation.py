"""From a command's name to running it: a function, a builtin, one of the host's commands, or a program."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shell.errors import SIGPIPE, CommandError, ExpansionError, HelpRequested, Signalled, describe
from shell.expand.arithmetic import plain_number
from shell.expand.references import AssignmentError, scalar
from shell.interp import failing, programs, scouting, scripts, signals, traps
from shell.interp.control import Return
from shell.interp.names import advice_for
from shell.state.shell import Frame, Function, words_size
from shell.state.variables import Scope
from shell.unknown import UnknownInput

if TYPE_CHECKING:
    from shell.interp.processes import Builtin, Process

_NOT_FOUND_HANDLER = "command_not_found_handle"


def invoke(process: Process, argv: list[str], use_functions: bool = True) -> int:
    name = argv[0]
    if name in process.functions and use_functions:
        return call_function(process, process.functions[name], argv)
    command = process.session.resolved.get(name) or _find(process, name)
    process.argv = argv
    try:
        if process.watched and scouting.is_given_unknown(process, argv):
            raise UnknownInput
        status = command(process, argv[1:])
    except UnknownInput:
        return scouting.stand_in(process, argv)
    except (CommandError, OSError, AssignmentError, HelpRequested) as error:
        status = _report(process, name, error)
    except Signalled as signal:
        if signal.target == signals.PROGRAM:
            return failing.killed(process, signal)
        if signal.number != SIGPIPE or signal.target:
            raise
        return _met_closed_pipe(process, name)
    return status if process.complaint is None else failing.concluded(process, status, argv)


def _met_closed_pipe(process: Process, name: str) -> int:
    """A builtin takes its shell with it, unless there is a trap. Any other command dies alone."""
    trap, builtin = process.traps.get("SIGPIPE"), is_builtin(process, name)
    if trap == "" or (trap and builtin):
        if trap:
            signals.make_pending(process, "SIGPIPE")
        status = _report(process, name, CommandError("write error: Broken pipe"))
        process.complaint = None
        return status
    process.complaint = None
    # In `{ look || create; } | head` the closed pipe would pass for an answer.
    is_misleading = (process.tested or "errexit" in process.options) and process.stage is not process.command
    if builtin or failing.should_end_loop(process) or (is_misleading and failing.has_essential_work(process)):
        raise Signalled(SIGPIPE) from None
    return 128 + SIGPIPE


def is_builtin(process: Process, name: str) -> bool:
    return name not in programs.SHELLS and process.session.load_builtin(name) is not None


def is_program(process: Process, name: str) -> bool:
    """Whether bash would run this command in a process of its own."""
    return name not in process.functions and not is_builtin(process, name)


def resolve(process: Process, name: str) -> Builtin | None:
    """The builtin or host command of this name."""
    command = process.session.resolved.get(name) or _find(process, name)
    return None if command is _run_program else command


def _find(process: Process, name: str) -> Builtin:
    session = process.session
    command = session.load_builtin(name) or session.commands.get(name)
    if command is not None or name in programs.PROGRAM_NAMES:
        session.resolved[name] = command or _run_program
    return command or _run_program


def run_as_leader(process: Process, argv: list[str]) -> int:
    """Run a program that another has started, which can signal it together with its descendants."""
    process.scheduler.raise_if_interrupted()
    process.extras = process.extras._replace(leaders=(*process.extras.leaders, process.task))
    return run_as_program(process, argv)


def run_as_program(process: Process, argv: list[str]) -> int:
    """As `xargs`, `env` or `exec` would: the shell's functions and its own builtins are out of reach."""
    process.traps = signals.ignored(process)
    process.functions.pop(_NOT_FOUND_HANDLER, None)
    if argv[0] in programs.BUILTIN_PROGRAMS or process.session.load_builtin(argv[0]) is None:
        return scripts.nested(process, lambda process: invoke(process, argv, use_functions=False))
    return failing.concluded(process, _not_found(process, argv))


def _report(process: Process, name: str, error: Exception) -> int:
    builtin = is_builtin(process, name)
    if isinstance(error, HelpRequested):
        process.stdout.write(f"{name}: {error}\n")
        return 2 if builtin else 0
    message = describe(error) if isinstance(error, OSError) else str(error)
    if builtin:
        process.report(f"{name}: {message}")
    else:
        process.complain(f"{name}: {message}\n")
    return error.status if isinstance(error, CommandError) else 1


def _run_program(process: Process, args: list[str]) -> int:
    argv = process.argv
    program = programs.load(process, argv[0])
    if program is None:
        return _not_found(process, argv)
    process.in_program = True
    try:
        return program(process, args)
    finally:
        process.in_program = False


def _not_found(process: Process, argv: list[str]) -> int:
    name = argv[0]
    if handler := process.functions.get(_NOT_FOUND_HANDLER):
        child = process.fork()
        del child.functions[_NOT_FOUND_HANDLER]
        return child.run_to_exit(lambda child: call_function(child, handler, [_NOT_FOUND_HANDLER, *argv]))
    if name in process.functions:
        advice = f"only bash can run a function: export -f {name}, then use bash -c '{name} \"$@\"' _"
    else:
        advice = (process.session.not_found or advice_for)(name)
    process.report(f"{name[:200]}: command not found{advice and '; '}{advice}")
    return 127


def call_function(process: Process, function: Function, argv: list[str]) -> int:
    variables, caller = process.variables, process.frame
    positional, loop_depth = process.positional, process.loop_depth
    if "FUNCNEST" in variables.values:
        _check_nesting(process, argv[0])
    process.budget.charge(words_size(argv))
    process.frame = Frame(argv[0], function.file, process.line, positional, caller, process.command)
    process.positional = argv[1:]
    process.loop_depth = 0
    process.direct_stdin = False
    variables.scopes.append(scope := Scope())
    hidden = traps.hide(process, ["ERR"] if function.traced else ["DEBUG", "ERR", "RETURN"]) if process.traps else None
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
        process.frame, process.positional, process.loop_depth, process.argv = caller, positional, loop_depth, argv
        if scope.options is not None:
            process.set_options(scope.options)
        if hidden:
            traps.restore(process, hidden)


def _check_nesting(process: Process, name: str) -> None:
    most = plain_number(scalar(process, "FUNCNEST") or "") or 0
    if 0 < most <= sum(frame.name != "source" for frame in process.frames()):
        raise ExpansionError(f"{name}: maximum function nesting level exceeded ({most})")
