"""The bash parser: our lexer over bashlex's grammar."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from shell.errors import ParseError
from shell.syntax import grammar
from shell.syntax.heredocs import skip_blank_lines
from shell.syntax.lexer import tokens
from shell.syntax.mistakes import EmptyCondition, unexpected
from shell.syntax.nodes import ArrayItem, Command, Script, Sequence, Word
from shell.syntax.scanner import Scanner
from shell.syntax.simple import read_array_items
from shell.syntax.words import read_document, read_text

if TYPE_CHECKING:
    from shell.scheduler import Scheduler

__all__ = ["as_saved", "command_texts", "parse", "parse_array", "parse_commands", "parse_quoted", "parse_word"]


def as_saved(source: str, scheduler: Scheduler) -> str:
    """Undo what editors add to a script: a byte order mark, and the CR of each line end.

    A CR within quotes or a here-document is data, unless the whole script has CRLF line ends.
    """
    source = source.removeprefix("\ufeff")
    if "\r" in source and "\n" not in source:
        # Lines that end in CR alone would be one line, and after `#!` one comment.
        converted = as_saved(source.replace("\r", "\r\n"), scheduler)
        return source if "\r" in converted else converted
    if "\r\n" not in source:
        return source
    scanner = Scanner(source.replace("\r\n", "\n"), scheduler, 1, _read_substitution)
    scanner.lenient = True
    scanner.quoted_lines = quoted = set[int]()
    with suppress(ParseError):  # It is reported when the script itself is parsed.
        for _ in _lines(scanner):
            pass
    ends = source.count("\n")
    if source.count("\r\n") == ends and not quoted.issuperset(range(1, ends + 1)):
        return scanner.source.removesuffix("\r")
    lines = enumerate(source.split("\n"), 1)
    return "\n".join(line if number in quoted else line.removesuffix("\r") for number, line in lines)


def parse(source: str, scheduler: Scheduler, first_line: int = 1, hold: Callable[[int], None] | None = None) -> Script:
    """The whole script, or a `ParseError`. `hold` is told of the memory that it takes."""
    scanner = Scanner(source, scheduler, first_line, _read_substitution)
    scanner.hold = hold
    script = Script([], source)
    try:
        script.commands += _lines(scanner)
    except EmptyCondition as error:
        script.final_complaint = str(error)
    script.warnings = tuple(scanner.warnings)
    return script


def parse_commands(
    source: str, scheduler: Scheduler, first_line: int = 1, hold: Callable[[int], None] | None = None
) -> Iterator[Command]:
    """One top-level line at a time, so that those before a syntax error can run."""
    scanner = Scanner(source, scheduler, first_line, _read_substitution)
    scanner.lenient, scanner.hold = True, hold
    return _lines(scanner)


def command_texts(source: str, scheduler: Scheduler) -> Iterator[str]:
    """The text of each command that `parse_commands` gives, with the comments and blank lines before it."""
    scanner, start = Scanner(source, scheduler, 1, _read_substitution), 0
    scanner.lenient = True
    for _ in _lines(scanner):
        yield scanner.text[start : scanner.pos]
        start = scanner.pos


def parse_word(text: str, scheduler: Scheduler) -> Word:
    """All of `text` as one word: quotes and expansions are live, blanks and operators are not."""
    return read_text(Scanner(text, scheduler, 1, _read_substitution))


def parse_quoted(text: str, scheduler: Scheduler) -> Word:
    """`text` read like the body of a here-document."""
    return read_document(Scanner(text, scheduler, 1, _read_substitution))


def parse_array(text: str, scheduler: Scheduler) -> list[ArrayItem]:
    """An array literal with its parentheses: `(a b [3]=c)`."""
    scanner = Scanner(text, scheduler, 1, _read_substitution)
    if not scanner.skip("("):
        raise unexpected(scanner, 0, "an array starts with `(`")
    items = read_array_items(scanner)
    skip_blank_lines(scanner)
    if scanner.pos < len(scanner.text):
        raise unexpected(scanner, scanner.pos, "the array has ended")
    return items


def _lines(scanner: Scanner) -> Iterator[Command]:
    stream, ending = tokens(scanner), ""
    while ending != "EOF":
        command, ending = grammar.run(grammar.LINE, stream, scanner)
        if command is not None:
            yield command


def _read_substitution(scanner: Scanner, parenthesised: bool) -> Command:
    if not parenthesised:
        commands = list(_lines(scanner))
        return commands[0] if len(commands) == 1 else Sequence(commands)
    # A newline in here does not start the here-documents of the command outside.
    documents, scanner.documents = scanner.documents, []
    token_start = scanner.token_start
    skip_blank_lines(scanner)
    body: Command = (
        Sequence([]) if scanner.skip(")") else grammar.run(grammar.PARENTHESISED, tokens(scanner), scanner)[0]
    )
    documents += scanner.documents
    scanner.documents, scanner.token_start = documents, token_start
    return body
