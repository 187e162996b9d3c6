"""Reads the ends of lines: comments, and the here-documents that follow."""

import re
from bisect import bisect_right
from typing import NamedTuple

from shell.errors import ParseError
from shell.lazy_patterns import lazy_pattern
from shell.syntax.nodes import BadSubstitution, Quoted, Redirect, Word
from shell.syntax.scanner import Scanner
from shell.syntax.words import read_document

BLANKS = lazy_pattern(r"[ \t]*")
_LINE_END = lazy_pattern(r"[ \t]*(?=[#\n])")
_QUOTES = lazy_pattern(r"""\\(.)|\$?'([^']*)'|\$?"((?>[^\\"]|\\.)*+)\"""", re.DOTALL)
_ESCAPE = lazy_pattern(r'\\([$`"\\])')
_LEADING_TABS = lazy_pattern(r"^\t+", re.MULTILINE)
_CHARACTERS_BETWEEN_CHECKS = 2048
_SUBSTITUTIONS = ("$(", "<(", ">(")


class PendingDocument(NamedTuple):
    #: Its target is filled in once the body has been read.
    redirect: Redirect
    line: int


def skip_blank_lines(scanner: Scanner) -> None:
    """Step over blanks, comments and newlines."""
    while scanner.take(_LINE_END):
        end_line(scanner)
    scanner.take(BLANKS)


def end_line(scanner: Scanner) -> None:
    """From a `#`, a newline or the end of the text, to the start of the next line of commands."""
    start = scanner.pos
    newline = scanner.text.find("\n", start)
    scanner.pos = len(scanner.text) if newline < 0 else newline + 1
    # A backslash does not continue a comment.
    if (cuts := scanner.cuts) and (index := bisect_right(cuts, start)) < len(cuts):
        scanner.pos = min(scanner.pos, cuts[index])
    if scanner.documents:
        documents, scanner.documents = scanner.documents, []
        for document in documents:
            scanner.checkpoint()
            document.redirect.target = _read_body(scanner, document)


def _read_body(scanner: Scanner, document: PendingDocument) -> Word:
    delimiter = unquoted_delimiter(document.redirect.delimiter)
    first_line = scanner.line_at(scanner.pos)
    if delimiter != document.redirect.delimiter:
        body, end = _find_body(scanner, scanner.source, scanner.source_offset(scanner.pos), delimiter, document)
        scanner.pos = scanner.text_offset(end)
        if scanner.quoted_lines is not None:
            scanner.quoted_lines.update(range(first_line, first_line + body.count("\n")))
        return Word([Quoted(body)], body)
    body, scanner.pos = _find_body(scanner, scanner.text, scanner.pos, delimiter, document)
    try:
        return read_document(scanner.inner(body, first_line))
    except ParseError as error:
        if scanner.lenient:
            return Word([BadSubstitution(f"here-document: {error.message}")], body)
        error.message += f" (in a here-document; write <<'{delimiter}' to keep its text as it is)"
        raise


def unquoted_delimiter(written: str) -> str:
    """Quotes are removed from a delimiter, but nothing in it is expanded."""
    return _QUOTES.sub(lambda found: found[1] or found[2] or _ESCAPE.sub(r"\1", found[3] or ""), written)


def _find_body(scanner: Scanner, text: str, start: int, delimiter: str, document: PendingDocument) -> tuple[str, int]:
    """The body that starts at `start`, and where commands go on."""
    in_substitution = any(opener in _SUBSTITUTIONS for opener, _ in scanner.open)
    end = resume = check_at = start
    while end < len(text):
        newline = text.find("\n", end)
        line_end = len(text) if newline < 0 else newline
        line = text[end:line_end]
        if document.redirect.strips_tabs and line != delimiter:
            line = line.lstrip("\t")
        resume = min(line_end + 1, len(text))
        if line == delimiter:
            break
        # `$(cat <<EOF … EOF)`: the delimiter may share its line with the closing parenthesis.
        if in_substitution and line.startswith(delimiter) and ")" in line[len(delimiter) :]:
            resume = line_end - len(line) + len(delimiter)
            break
        end = resume
        if end > check_at:
            check_at = end + _CHARACTERS_BETWEEN_CHECKS
            scanner.checkpoint()
    else:
        scanner.warnings.append(
            f"the here-document at line {document.line} runs to the end of the script: no line is exactly `{delimiter}`"
        )
    if text is scanner.text:
        scanner.mark_quoted(start, end)
    body = text[start:end]
    if body and not body.endswith("\n"):
        body += "\n"
    return _LEADING_TABS.sub("", body) if document.redirect.strips_tabs else body, resume
