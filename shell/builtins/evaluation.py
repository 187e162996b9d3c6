"""Builtins that run other commands: `eval`, `source`, `exec`, `command` and `builtin`."""

from shell.builtins import lookup
from shell.builtins.arguments import builtin_options, operands
from shell.errors import CommandError
from shell.interp import invocation, programs, scripts, traps
from shell.interp.control import Exit, Return
from shell.interp.processes import Process
from shell.state.shell import NO_TRAPS

_NO_OPTIONS = builtin_options("")
_EXEC = builtin_options("c l a=")
_COMMAND = builtin_options("p v V")


def run_eval(process: Process, args: list[str]) -> int:
    process.direct_stdin = False
    return scripts.run_text(process, " ".join(_NO_OPTIONS.parse(args).operands), process.line)


def run_source(process: Process, args: list[str]) -> int:
    args = operands(args)
    if not args:
        raise CommandError("filename argument required", 2)
    text = scripts.read_script(process, args[0])
    caller, positional = process.call, process.positional
    process.call = ("source", args[0], process.line, positional, caller)
    given = process.positional = args[1:] or positional
    process.direct_stdin = False
    try:
        status = scripts.run_text(process, text)
    except Return as jump:
        status = jump.args[0]
    finally:
        process.call = caller
        if process.positional is given:
            process.positional = positional
    traps.run_trap(process, "RETURN")
    return status


def run_exec(process: Process, args: list[str]) -> int:
    """Without a command, its redirections last: `simple` sees to that."""
    options = _EXEC.parse(args)
    if not options.operands:
        return 0
    if "a" in options or "l" in options:
        raise CommandError(f"-{options.last_of('a', 'l')}: this option is not supported", 2)
    if "c" in options:
        programs.replace_environment(process, {})
    if process.which(options.operands[0]) is not None:
        process.traps = NO_TRAPS
    raise Exit(process.fork().live(lambda child: invocation.run_as_program(child, options.operands)))


def run_command(process: Process, args: list[str]) -> int:
    options = _COMMAND.parse(args)
    if not options.operands:
        return 0
    if "v" in options or "V" in options:
        return lookup.describe_commands(process, options.operands, verbose=options.last_of("v", "V") == "V")
    return scripts.nested(process, lambda process: invocation.invoke(process, options.operands, use_functions=False))


def run_builtin(process: Process, args: list[str]) -> int:
    args = operands(args)
    if args and not lookup.is_builtin(process, args[0]):
        raise CommandError(f"{args[0]}: not a shell builtin")
    return run_command(process, ["--", *args])
