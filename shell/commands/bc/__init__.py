"""bc, as GNU bc 1.07. Like it, this reports an error in the program on stderr, reads on, and exits with 0."""

from shell.commands.bc import formulas
from shell.commands.bc.lexer import Lexer
from shell.commands.bc.machine import Halt, Machine
from shell.commands.bc.numbers import Failure
from shell.commands.bc.parser import BadSyntax, Parser
from shell.context import Context
from shell.errors import CommandError
from shell.failures import failed_at_last
from shell.options import Options
from shell.streams import Stream
from shell.text.formats import parse_count

_OPTIONS = Options("l|mathlib q|quiet")
_LINE_LENGTH = 70


def run_bc(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    machine = Machine(context, _line_length(context.getenv("BC_LINE_LENGTH")), has_library="l" in options)
    errors: list[int] = []
    try:
        for name in options.operands:
            try:
                stream = context.open(name)
            except OSError as error:
                raise CommandError(f"File {name} is unavailable: {error.strerror}") from None
            with stream:
                _run(machine, name, stream, errors)
        _run(machine, "(standard_in)", context.stdin, errors)
    except Halt:
        pass
    return failed_at_last(errors[0], 0, 1) if errors else 0


def _line_length(setting: str | None) -> int:
    """0 means that lines are never broken."""
    if setting is None:
        return _LINE_LENGTH
    length = parse_count(setting) if setting.isascii() and setting.isdigit() else 0
    return _LINE_LENGTH if length in (1, 2) else length


def _run(machine: Machine, name: str, stream: Stream, errors: list[int]) -> None:
    """The failure of the first error is left in `errors`."""
    budget = machine.budget
    lexer = Lexer(stream, budget)
    parser = Parser(lexer, machine)
    with budget.gauge(lambda: machine.memory_size() + lexer.memory_size()):
        while True:
            definitions, code_size = machine.definitions, machine.code_size
            try:
                if (line := formulas.next_line(machine, lexer, parser)) is None:
                    return
                budget.step()
                machine.nested(line.height, line.run)
            except BadSyntax as error:
                _report(machine, errors, f"{name} {lexer.line}: syntax error: {error}\n")
                parser.recover()
            except Failure as error:
                _report(machine, errors, f"Runtime error ({name} {lexer.line}): {error}\n")
            if machine.definitions == definitions:  # Only functions outlive their line.
                machine.code_size = code_size


def _report(machine: Machine, errors: list[int], message: str) -> None:
    machine.context.inform(message)
    if not errors:
        errors.append(machine.context.fail_midway(f"bc: {message}"))
