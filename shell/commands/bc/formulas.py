"""Lines such as `scale=2; 17 / 3` come again and again with new numbers. Their code is compiled once, and shared."""

import re

from shell.commands.bc.lexer import FEWEST_TERMS, Lexer
from shell.commands.bc.machine import Line, Machine
from shell.commands.bc.parser import Parser

_NUMBER = re.compile(r"([0-9](?<![a-z0-9_].)[0-9]*+\.?+[0-9]*+|\.[0-9]++)")
#: What stands between the numbers of a line that ends at its newline, defines nothing and has no other numbers.
_PLAIN = re.compile(r"(?!.*(?:if|while|for|define|/\*))[-+*/%^<>=!&|()\[\],; \ta-z0-9_]*\n")
_LONGEST_LINE, _MOST_CACHED = 400, 256

#: By the texts between the numbers.
_compiled: dict[tuple[str, ...], Line] = {}


def next_line(machine: Machine, lexer: Lexer, parser: Parser) -> Line | None:
    """Gives what `parser.next_line` does, but parses no line whose shape is known."""
    if lexer.has_more_lines:
        return parser.next_line()
    if not (text := lexer.stream.read_line(machine.budget)):
        return None
    pieces = _NUMBER.split(text) if len(text) < _LONGEST_LINE else []
    shape, machine.operands = tuple(pieces[::2]), pieces[1::2]
    line = _compiled.get(shape)
    if line is not None and line.height <= machine.budget.limits.max_depth:
        lexer.line += 1
        return line
    lexer.stream.unread(text)
    if len(shape) > FEWEST_TERMS or not _PLAIN.fullmatch(" ".join(shape)):
        return parser.next_line()
    if (line := parser.next_line(with_operands=True)) is not None:
        if len(_compiled) >= _MOST_CACHED:
            _compiled.clear()
        _compiled[shape] = line
    return line
