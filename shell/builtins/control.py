"""`:`, `break`, `continue`, `return`, `exit`, `shift` and `let`."""

from shell.builtins.arguments import integer, operands
from shell.errors import ArithmeticFailure, CommandError
from shell.expand.arithmetic import evaluate
from shell.interp import failing, traps
from shell.interp.control import Abandon, Break, Continue, Exit, Jump, Return
from shell.interp.processes import Process
from shell.survey.statuses import passes_status_on


def run_colon(process: Process, args: list[str]) -> int:
    return 0


def _only_number(process: Process, args: list[str], default: int) -> int | None:
    """The one numeric argument; None, after a complaint, if it is not a number."""
    if args and args[0] == "--":
        args = args[1:]
    if not args:
        return default
    number = integer(args[0])
    if number is None:
        process.report(f"{process.argv[0]}: {args[0]}: numeric argument required")
    elif len(args) > 1:
        process.report(f"{process.argv[0]}: too many arguments")
        raise Abandon(1)
    return number


def _leave_loops(process: Process, args: list[str], jump: type[Jump]) -> int:
    if not process.loop_depth:
        raise CommandError("only meaningful in a `for', `while', or `until' loop", 0)
    loops = _only_number(process, args, 1) if args else 1
    if loops is None:
        raise Exit(128 | process.status)
    if loops < 1:
        process.report(f"{process.argv[0]}: {loops}: loop count out of range")
        raise Break(process.loop_depth, 1)
    process.status = process.pipe_status = 0
    raise jump(min(loops, process.loop_depth), 0)


def run_break(process: Process, args: list[str]) -> int:
    return _leave_loops(process, args, Break)


def run_continue(process: Process, args: list[str]) -> int:
    return _leave_loops(process, args, Continue)


def _status(process: Process, args: list[str], default: int) -> int:
    status = _only_number(process, args, default)
    if status is None or (status and process.complaint is not None):
        return failing.concluded(process, 2 if status is None else status & 255)
    process.complaint = None
    is_passed_on = status == default and passes_status_on(process.command)
    return failing.given_up(process, default if is_passed_on else status & 255)


def run_return(process: Process, args: list[str]) -> int:
    status = _status(process, args, process.status)
    if process.frame is None:
        raise CommandError("can only `return' from a function or sourced script", 2)
    raise Return(status)


def run_exit(process: Process, args: list[str]) -> int:
    exiting = process.extras.exiting
    status = _status(process, args, exiting.status if exiting.pid == process.pid else process.status)
    # The EXIT trap runs from here, so it sees the function's locals and the redirections in force.
    raise Exit(traps.on_exit(process, status) if process.traps else status)


def run_shift(process: Process, args: list[str]) -> int:
    places = _only_number(process, args, 1) if args else 1
    if places is None:
        return 1
    if 0 <= places <= len(process.positional):
        del process.positional[:places]
        return 0
    if places < 0 or "shift_verbose" in process.options:
        raise CommandError(f"{places}: shift count out of range")
    return 1


def run_let(process: Process, args: list[str]) -> int:
    if not operands(args):
        raise CommandError("expression expected")
    try:
        values = [evaluate(process, expression) for expression in operands(args)]
    except ArithmeticFailure as error:
        raise CommandError(error.message) from None
    return 0 if values[-1] else 1
