"""Builtins that run other commands: `eval`, `source`, `exec`, `command` and `builtin`."""

from shell.builtins import lookup
from shell.builtins.arguments import builtin_options
from shell.errors import CommandError
from shell.interp import invocation, programs, scripts, traps
from shell.interp.control import Exit, Return
from shell.interp.processes import Process
from shell.state.shell import Frame

_NO_OPTIONS = builtin_options("")
_EXEC = builtin_options("c l a=")
_COMMAND = builtin_options("p v V")


def run_eval(process: Process, args: list[str]) -> int:
    process.direct_stdin = False
    return scripts.run_text(process, " ".join(_NO_OPTIONS.parse(args).operands), process.line, indent=True)


def run_source(process: Process, args: list[str]) -> int:
    args = _NO_OPTIONS.parse(args).operands
    if not args:
        raise CommandError("filename argument required", 2)
    on_path = programs.search_path(process, args[0]) if "sourcepath" in process.options else ()
    # Our own programs have no text, and a script may well be called `env` or `test`.
    text = scripts.read_script(process, args[0], (path for path, node in on_path if not programs.is_ours(node)))
    caller, positional = process.frame, process.positional
    process.frame = Frame("source", args[0], process.line, positional, caller)
    given = process.positional = args[1:] or positional
    process.direct_stdin = False
    hidden = traps.hide(process, ["DEBUG"])
    try:
        status = scripts.run_text(process, text, indent=True)
    except Return as jump:
        status = jump.args[0]
    finally:
        process.frame = caller
        traps.restore(process, hidden)
        # The file's own `set --` lasts, except in a function.
        if given is not positional and (process.positional is given or process.variables.function_scope() is not None):
            process.positional = positional
    traps.run_trap(process, "RETURN")
    return status


def run_exec(process: Process, args: list[str]) -> int:
    """Without a command, its redirections last: `simple` sees to that."""
    options = _EXEC.parse(args)
    argv = options.operands
    if not argv:
        return 0
    if "a" in options or "l" in options:
        raise CommandError(f"-{options.last_of('a', 'l')}: this option is not supported", 2)
    found = process.which(argv[0]) is not None
    if found:
        process.sole_command = process.command
    child = programs.child_for_program(process) if found else process.fork()
    if "c" in options:
        programs.replace_environment(child, {})
        child.functions.clear()
    status = child.run_to_exit(lambda child: invocation.run_as_program(child, argv))
    if not found and "execfail" in process.options and not process.subshell_level:
        return status
    raise Exit(status)


def run_command(process: Process, args: list[str]) -> int:
    options = _COMMAND.parse(args)
    argv = options.operands
    if not argv:
        return 0
    if style := options.last_of("v", "V"):
        return lookup.describe_commands(process, argv, verbose=style == "V", standard="p" in options)
    if "p" in options and "/" not in argv[0] and not invocation.is_builtin(process, argv[0]):
        argv[0] = f"{programs.BIN}/{argv[0]}"
    return scripts.nested(process, lambda process: invocation.invoke(process, argv, use_functions=False))


def run_builtin(process: Process, args: list[str]) -> int:
    args = _NO_OPTIONS.parse(args).operands
    if args and not invocation.is_builtin(process, args[0]):
        raise CommandError(f"{args[0]}: not a shell builtin")
    return run_command(process, ["--", *args])
