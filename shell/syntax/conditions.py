"""Reads the inside of `[[ ]]`."""

from collections.abc import Callable

from shell.errors import ParseError
from shell.lazy_patterns import lazy_pattern
from shell.syntax.heredocs import BLANKS, skip_blank_lines
from shell.syntax.mistakes import EmptyCondition, MalformedCondition, unexpected
from shell.syntax.nodes import BinaryTest, LogicalTest, NotTest, Test, UnaryTest, Word
from shell.syntax.scanner import Scanner
from shell.syntax.words import WORD_END, finish_word

_UNARY = frozenset(f"-{letter}" for letter in "abcdefghknoprstuvwxzGLNORS")
_BINARY = lazy_pattern(rf"(?:[=!]=|=~?|-(?:eq|ne|lt|le|gt|ge|nt|ot|ef)){WORD_END}|[<>](?![<>&|(])")
#: `!(…)` is a word, not a negation, where it holds a lone `|` or is compared with something.
_NOT = lazy_pattern(rf"!{WORD_END}(?!\([^()|]*+\|[^|]|\([^()]*+\)[ \t]++(?:{_BINARY.pattern}))")
_CLOSE = lazy_pattern(rf"\]\]{WORD_END}")
_TERM_END = lazy_pattern(rf"&&|\|\||\)|{_CLOSE.pattern}")
_NOT_AN_OPERAND = lazy_pattern(rf"#|{_CLOSE.pattern}")


def read_condition(scanner: Scanner) -> Test:
    """From just after `[[` to just after `]]`."""
    scanner.take(BLANKS)
    if _CLOSE.match(scanner.text, scanner.pos):
        raise unexpected(scanner, scanner.pos, "`[[` needs an operand", EmptyCondition)
    test = _read_alternatives(scanner)
    if not scanner.take(_CLOSE):
        raise _error(scanner, "`[[` needs `&&`, `||` or `]]` here")
    return test


def _read_alternatives(scanner: Scanner) -> Test:
    return _read_joined(scanner, "||", lambda: _read_joined(scanner, "&&", lambda: _read_negation(scanner)))


def _read_joined(scanner: Scanner, operator: str, read: Callable[[], Test]) -> Test:
    operands = [read()]
    while scanner.skip(operator):
        operands.append(read())
    return operands[0] if len(operands) == 1 else LogicalTest(operator, operands)


def _read_negation(scanner: Scanner) -> Test:
    negated = touches_group = False
    skip_blank_lines(scanner)
    while scanner.take(_NOT):
        negated, touches_group = not negated, scanner.text.startswith("(", scanner.pos)
        skip_blank_lines(scanner)
    test = _read_term(scanner)
    skip_blank_lines(scanner)
    return NotTest(test, touches_group) if negated else test


def _read_term(scanner: Scanner) -> Test:
    if scanner.skip("("):
        test = scanner.nested("[[", scanner.open[-1][1], lambda: _read_alternatives(scanner))
        if not scanner.skip(")"):
            raise _error(scanner, "a `(` inside `[[ ]]` needs its `)` first")
        return test
    first = _read_operand(scanner, "[[")
    if first.source in _UNARY:
        return UnaryTest(first.source, _read_operand(scanner, first.source))
    scanner.take(BLANKS)
    if operator := scanner.take(_BINARY):
        return BinaryTest(operator[0], first, _read_operand(scanner, operator[0]))
    if not _TERM_END.match(scanner.text, scanner.pos):
        raise _error(scanner, "`[[` needs an operator such as `==`, `=~` or `-lt` here, with blanks around it")
    return UnaryTest("-n", first)


def _read_operand(scanner: Scanner, after: str) -> Word:
    scanner.take(BLANKS)
    if not _NOT_AN_OPERAND.match(scanner.text, scanner.pos):
        word = finish_word(scanner, scanner.pos, [], is_regex=after == "=~")
        if word.parts:
            return word
    raise _error(scanner, f"`{after}` needs an operand")


def _error(scanner: Scanner, advice: str) -> ParseError:
    if scanner.pos == len(scanner.text):
        return scanner.unclosed("[[", "]]", scanner.open[-1][1])
    return unexpected(scanner, scanner.pos, advice, MalformedCondition)
