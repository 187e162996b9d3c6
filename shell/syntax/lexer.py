"""Turns a script into the grammar's tokens. As in bash, what a word is depends on what came before it."""

import re
from collections.abc import Generator, Iterator
from typing import Any, TypeAlias

from shell.lazy_patterns import lazy_pattern
from shell.syntax.conditions import read_condition
from shell.syntax.heredocs import BLANKS, end_line, skip_blank_lines
from shell.syntax.mistakes import unexpected
from shell.syntax.nodes import ArithmeticCommand, Conditional, Word
from shell.syntax.scanner import Scanner
from shell.syntax.simple import EMPTY_PARENTHESES, REDIRECTION, read_redirection, read_simple_command
from shell.syntax.words import NAME, WORD_END, read_arithmetic, read_double_parentheses, read_word

#: The grammar's name for a token, and its value.
Token: TypeAlias = tuple[str, Any]

_OPERATORS = {"|": "BAR", "|&": "BAR_AND", "&&": "AND_AND", "||": "OR_OR", ";": "SEMICOLON", "&": "AMPERSAND"}
_CLAUSE_ENDS = {";;": "SEMI_SEMI", ";&": "SEMI_AND", ";;&": "SEMI_SEMI_AND"}
_CLOSERS = {"fi": "FI", "done": "DONE", "esac": "ESAC", "}": "RIGHT_CURLY", ")": "RIGHT_PAREN"}
_OPENERS = {"if": "IF", "while": "WHILE", "until": "UNTIL", "{": "LEFT_CURLY"}
_KEYWORDS = r"if|then|elif|else|fi|while|until|for|select|do|done|case|in|esac|function|time|coproc|[{}!]|\[\[|\]\]"

_TOKEN = lazy_pattern(
    r"[ \t]*+(?:(?P<operator>\|[|&]?|&&|&(?!>)|;(?![;&]))|(?P<end>\Z)|(?P<newline>(?=[#\n]))"
    rf"|(?P<keyword>(?:{_KEYWORDS}){WORD_END}|[()]|;;&?|;&)"
    rf"""|(?P<function>(?!#|{NAME}\+?=)[^ \t\n\\'"$`;&|()<>]++)[ \t]*+\([ \t]*+\)|(?P<command>))"""
)
_REDIRECTION = lazy_pattern(rf"[ \t]*({REDIRECTION})")
_WORD_START = lazy_pattern(rf"[ \t]*+(?!#|{WORD_END})")
_PIPELINE_END = lazy_pattern(r"[ \t]*(?:[#\n]|;(?![;&])|\Z)")
_TIME_OPTIONS = lazy_pattern(rf"([ \t]+-p{WORD_END})?(?:[ \t]+--{WORD_END})?")
_COPROCESS_NAME = lazy_pattern(
    rf"[ \t]+(?!(?:{_KEYWORDS}){WORD_END}){NAME}(?=[ \t]*\(|[ \t]+(?:{_KEYWORDS}){WORD_END})"
)
_IN = lazy_pattern(f"in{WORD_END}")
_ESAC = lazy_pattern(f"esac{WORD_END}")
_LOOP_BODY = lazy_pattern(rf"(?:do|\{{){WORD_END}")
_SEMICOLON = lazy_pattern(r"[ \t]*;(?![;&])")


def tokens(scanner: Scanner) -> Iterator[Token]:
    """Each turn of the loop starts where a command may start. A whole simple command is one token."""
    text = scanner.text
    piped = False
    while True:
        if scanner.pos > scanner.check_at:
            scanner.checkpoint()
        found = _TOKEN.match(text, scanner.pos)
        assert found is not None
        kind = found.lastgroup
        assert kind is not None
        scanner.token_start, scanner.pos = found.span(kind)
        if kind == "command":
            command = read_simple_command(scanner)
            if text.startswith("(", scanner.pos) and scanner.take(EMPTY_PARENTHESES):
                # `"$name"() { …; }` parses, and fails when it is run.
                yield from _function_head(scanner, command.words[0].source)
            else:
                yield "SIMPLE_COMMAND", command
        elif kind == "operator":
            operator = found[kind]
            yield _OPERATORS[operator], operator
            piped = operator == "|" or operator == "|&"
            continue
        elif kind == "newline":
            end_line(scanner)
            yield "NEWLINE", "\n"
            continue
        elif kind == "end":
            if scanner.documents:
                end_line(scanner)
            yield "EOF", None
        elif kind == "function":
            scanner.pos = found.end()
            yield from _function_head(scanner, found[kind])
        elif piped and found[kind] == "time":
            scanner.pos = scanner.token_start
            yield "SIMPLE_COMMAND", read_simple_command(scanner)
        elif (yield from _keyword(scanner, found[kind])):
            yield from _redirections(scanner)
        piped = False


def _keyword(scanner: Scanner, word: str) -> Generator[Token, None, bool]:
    """A reserved word and whatever it governs that is not commands. Says whether a compound command has ended."""
    start = scanner.token_start
    if word in _CLOSERS:
        yield _CLOSERS[word], scanner.line_at(start)
        scanner.open.pop()
        return True
    if word in _OPENERS:
        yield _OPENERS[word], word
        scanner.enter(word, start)
    elif word == "[[":
        yield "COND_START", None
        line = scanner.line_at(start)
        yield "COND_CMD", Conditional(scanner.nested(word, start, lambda: read_condition(scanner)), line)
        yield "COND_END", None
        return True
    elif word == "(":
        if arithmetic := read_double_parentheses(scanner):
            scanner.token_start = start
            yield "ARITH_CMD", ArithmeticCommand(arithmetic, scanner.line_at(scanner.pos))
            return True
        scanner.token_start = start
        yield "LEFT_PAREN", None
        scanner.enter(word, start)
    elif word in ("for", "select"):
        yield word.upper(), scanner.line_at(start)
        scanner.enter(word, start)
        yield from _loop_head(scanner, word)
    elif word == "case":
        yield "CASE", scanner.line_at(start)
        scanner.enter(word, start)
        yield "WORD", _required_word(scanner, "`case` needs a word")
        skip_blank_lines(scanner)
        _expect(scanner, _IN, "`case WORD` needs `in`")
        yield "IN", None
        return (yield from _patterns(scanner))
    elif word in _CLAUSE_ENDS:
        yield _CLAUSE_ENDS[word], word
        return (yield from _patterns(scanner))
    elif word in ("!", "time"):
        yield from _pipeline_prefix(scanner, word)
    elif word == "function":
        name = _required_word(scanner, "`function` needs a name")
        scanner.take(EMPTY_PARENTHESES)
        scanner.token_start = start
        yield from _function_head(scanner, name.source)
    elif word == "coproc":
        yield "COPROC", scanner.line_at(start)
        scanner.take(_COPROCESS_NAME)
    else:
        yield word.upper(), None
    return False


def _redirections(scanner: Scanner) -> Iterator[Token]:
    """What follows a compound command."""
    redirected = False
    while found := scanner.take(_REDIRECTION):
        redirected = True
        yield "REDIRECTION", (scanner.line_at(scanner.pos), read_redirection(scanner, found[1]))
    if redirected and scanner.take(_WORD_START):
        raise unexpected(scanner, scanner.pos, "a `;` or a newline must come before it")


def _function_head(scanner: Scanner, name: str) -> Iterator[Token]:
    yield "WORD", (name, scanner.line_at(scanner.token_start))
    yield "LEFT_PAREN", None
    yield "RIGHT_PAREN", None


def _pipeline_prefix(scanner: Scanner, word: str) -> Iterator[Token]:
    if word == "!":
        yield "BANG", word
    else:
        options = scanner.take(_TIME_OPTIONS)
        yield "TIME", "time -p" if options and options[1] else "time"
    # The grammar's own rule for a lone `!` or `time` swallows the `;` after it, so give it an empty command.
    if _PIPELINE_END.match(scanner.text, scanner.pos):
        yield "SIMPLE_COMMAND", None


def _loop_head(scanner: Scanner, keyword: str) -> Iterator[Token]:
    """From just after `for` or `select` to just after its `do` or `{`."""
    scanner.take(BLANKS)
    if keyword == "for" and scanner.skip("(("):
        yield "ARITH_FOR_EXPRS", _three_expressions(scanner)
        scanner.take(_SEMICOLON)
    else:
        yield "WORD", _required_word(scanner, f"`{keyword}` needs a variable's name")
        if not scanner.take(_SEMICOLON):
            skip_blank_lines(scanner)
            if scanner.take(_IN):
                yield "IN", None
                while scanner.take(_WORD_START):
                    yield "WORD", read_word(scanner)
                if not _PIPELINE_END.match(scanner.text, scanner.pos):
                    scanner.take(BLANKS)
                    raise unexpected(scanner, scanner.pos, f"write `{keyword} NAME in WORDS; do …; done`")
                scanner.take(_SEMICOLON)
                yield "SEMICOLON", ";"
    skip_blank_lines(scanner)
    if _expect(scanner, _LOOP_BODY, f"write `{keyword} NAME in WORDS; do …; done`") == "do":
        yield "DO", None
    else:
        scanner.open[-1] = ("{", scanner.pos - 1)
        yield "LEFT_CURLY", None


def _three_expressions(scanner: Scanner) -> list[Word]:
    expressions = []
    for ending in (";", ";", "))"):
        expressions.append(read_arithmetic(scanner, "()", ";"))
        if not scanner.skip(ending):
            raise unexpected(scanner, scanner.pos, "write `for ((start; test; step))`")
    return expressions


def _patterns(scanner: Scanner) -> Generator[Token, None, bool]:
    """The patterns of a `case` clause with their `)`, or else `esac`. Says which."""
    skip_blank_lines(scanner)
    scanner.token_start = scanner.pos
    if scanner.take(_ESAC):
        return (yield from _keyword(scanner, "esac"))
    if scanner.pos == len(scanner.text):
        yield "EOF", None
    scanner.skip("(")
    advice = "a `case` clause is `PATTERN) COMMANDS ;;`, and `esac` follows the last"
    while True:
        yield "WORD", _required_word(scanner, advice)
        scanner.take(BLANKS)
        if scanner.skip(")"):
            yield "RIGHT_PAREN", None
            return False
        if not scanner.skip("|"):
            raise unexpected(scanner, scanner.pos, advice)
        yield "BAR", "|"


def _required_word(scanner: Scanner, advice: str) -> Word:
    scanner.take(BLANKS)
    _expect(scanner, _WORD_START, advice)
    return read_word(scanner)


def _expect(scanner: Scanner, pattern: re.Pattern[str], advice: str) -> str:
    found = scanner.take(pattern)
    if not found:
        raise unexpected(scanner, scanner.pos, advice)
    return found[0]
