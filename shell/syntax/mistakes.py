"""Words the syntax errors, with advice for the commonest ones."""

import re

from shell.errors import ParseError
from shell.syntax.scanner import Scanner

#: The word that closes each construct.
CLOSERS = {
    "if": "fi",
    "case": "esac",
    "{": "}",
    "[[": "]]",
    **dict.fromkeys(["for", "select", "while", "until"], "done"),
    **dict.fromkeys(["(", "$(", "<(", ">("], ")"),
}
_TOKEN = r";;&|;[;&]|&&|\|[|&]|[<>]+|[;&|()]|[^\s;&|()<>]{1,40}|."
_CALL = r"([\w.-]{1,80})[ \t]*\(([^()]{0,400})\)"
_FUNCTION_HEAD = r"([\w.-]+)[ \t]*\(\)\Z"
_KEYWORD_ARGUMENT = r"""(\w+)\s*[=:]\s*("[^"]*"|'[^']*'|[^,\s}]+)"""
_PYTHON_ASSIGNMENT = r"(\w+)[ \t]*=[ \t]*(?=[\w(])"


class MalformedCondition(ParseError):
    """A mistake between `[[` and `]]`. A shell that meets one stops, but keeps the status that it had."""


class EmptyCondition(MalformedCondition):
    """`[[ ]]`."""


class MalformedArray(ParseError):
    """An operator within `a=(…)`, for which bash's status is 1."""


def unexpected(scanner: Scanner, pos: int, advice: str = "", kind: type[ParseError] = ParseError) -> ParseError:
    """The error for the token at `pos`."""
    found = re.compile(_TOKEN).match(scanner.text, pos)
    if found and found[0][0] != "#":
        token = f"`{found[0]}`"
    else:
        token = "end of file" if pos == len(scanner.text) else "end of line"
    return scanner.error(f"unexpected {token}{advice and '; '}{advice}", pos, kind)


def refused_token(scanner: Scanner, expected: list[str]) -> ParseError:
    """The error for a token that the grammar has no place for. `expected` has the keywords that could come next."""
    pos = scanner.token_start
    opener, start = scanner.open[-1] if scanner.open else ("", 0)
    before = scanner.text[:pos].rstrip()
    if head := re.compile(_FUNCTION_HEAD).search(before[-100:]):
        return unexpected(
            scanner, pos, f"`{head[0]}` starts a function and needs `{{ …; }}`; to call it, write `{head[1]}`"
        )
    if opener not in CLOSERS:
        if pos == len(scanner.text) and before.endswith(("|", "&&", "|&")):
            return unexpected(scanner, pos, "a command must follow the last operator")
        return unexpected(scanner, pos)
    if pos == len(scanner.text):
        error = scanner.unclosed(opener, CLOSERS[opener], start)
        if opener == "{" and "}" in scanner.text[start:]:
            error.message += "; a `}` closes it only after a `;` or a newline"
        return error
    place = f"the `{opener}` at line {scanner.line_at(start)}"
    if not expected:
        return unexpected(scanner, pos, f"a command or word is missing before it, in {place}")
    return unexpected(scanner, pos, f"{place} needs {' or '.join(f'`{word}`' for word in expected)} first")


def misplaced_parenthesis(scanner: Scanner, command_start: int, word_count: int) -> ParseError:
    """The error for a `(` among the words of a command, which is mostly a call written as in Python."""
    text, pos = scanner.text, scanner.pos
    assignment = re.compile(_PYTHON_ASSIGNMENT).match(text, command_start)
    call = re.compile(_CALL).match(text, assignment.end() if assignment else command_start)
    if call and (assignment or word_count == 1):
        flags = [f"--{name} {value}" for name, value in re.findall(_KEYWORD_ARGUMENT, call[2])]
        command = " ".join([call[1], *(flags or call[2].replace(",", " ").split())])
        meant = f"{assignment[1]}=$({command})" if assignment else command
        return unexpected(scanner, pos, f"commands take no parentheses: write `{meant}`")
    if assignment and assignment.end() == pos:
        return unexpected(scanner, pos, f"an assignment has no blanks around `=`: write `{assignment[1]}=(…)`")
    return unexpected(scanner, pos, "quote a parenthesis that is part of an argument")
