"""bc, as GNU bc 1.07. Like it, this reports an error in the program on stderr, reads on, and exits with 0."""

from shell.commands.bc import formulas
from shell.commands.bc.lexer import Lexer
from shell.commands.bc.machine import Halt, Machine
from shell.commands.bc.numbers import Failure
from shell.commands.bc.parser import BadSyntax, Parser
from shell.context import Context
from shell.errors import CommandError
from shell.options import Options
from shell.streams import Stream
from shell.text.formats import parse_count

_OPTIONS = Options("l|mathlib q|quiet")
_LINE_LENGTH = 70


def run_bc(context: Context, args: list[str]) -> int:
    options = _OPTIONS.parse(args)
    machine = Machine(context, _line_length(context.getenv("BC_LINE_LENGTH")), has_library="l" in options)
    try:
        for name in options.operands:
            try:
                stream = context.open(name)
            except OSError as error:
                raise CommandError(f"File {name} is unavailable: {error.strerror}") from None
            with stream:
                _run(machine, name, stream)
        _run(machine, "(standard_in)", context.stdin)
    except Halt:
        pass
    return 0


def _line_length(setting: str | None) -> int:
    """0 means that lines are never broken."""
    if setting is None:
        return _LINE_LENGTH
    length = parse_count(setting) if setting.isascii() and setting.isdigit() else 0
    return _LINE_LENGTH if length in (1, 2) else length


def _run(machine: Machine, name: str, stream: Stream) -> None:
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
                machine.context.complain(f"{name} {lexer.line}: syntax error: {error}\n")
                parser.recover()
            except Failure as error:
                machine.context.complain(f"Runtime error ({name} {lexer.line}): {error}\n")
            if machine.definitions == definitions:  # Only functions outlive their line.
                machine.code_size = code_size
