"""The shell commands within awk and sed programs, found without parsing those languages."""

import re
from collections.abc import Iterator

from shell.lazy_patterns import lazy_pattern
from shell.survey.arguments import HOLE

_AWK_TOKEN = lazy_pattern(
    r"""
    (?:^|(?<=[~(,!{};&|=\n])) [ \t]*+ / (?>[^/\\\n]|\\.)*+ /  # A regular expression, where no division can stand.
    | "(?>[^"\\\n]|\\.)*+" | \#[^\n]*+ | \|\| | && | \w++ | [^ \t]
    """,
    re.VERBOSE | re.DOTALL,
)
_AWK_MAY_RUN = re.compile(r"\bsystem\b|\|").search
_AWK_BOUNDARIES = frozenset(["{", "}", ";", "\n", "&&", "||", "="])
_AWK_ESCAPE = lazy_pattern(r"\\(.)", re.DOTALL)
#: `e` as a command, which follows an address, or as a flag of `s`, which follows a delimiter.
_SED_EXECUTE = lazy_pattern(r"(?:^|[^a-zA-Z\s\\])\s*+[gpiImM\d]{0,8}e(?:[gpiImM\d]*+(?:$|[\s;}w]))")


def awk_commands(program: str) -> Iterator[str | None]:
    """The text that is given to each `system()` and pipe, or None where it is not known."""
    if not _AWK_MAY_RUN(program):
        return
    tokens = _AWK_TOKEN.findall(program)
    for index, token in enumerate(tokens):
        if token == "system":
            yield _concatenation(_operand(tokens, index + 2, 1))
        elif token == "|" and tokens[index + 1 : index + 2] == ["getline"]:
            yield _concatenation(_operand(tokens, index - 1, -1))
        elif token == "|":
            yield _concatenation(_operand(tokens, index + 1, 1))


def sed_may_execute(script: str) -> bool:
    return _SED_EXECUTE.search(script) is not None


def _operand(tokens: list[str], index: int, step: int) -> list[str]:
    """The tokens of the expression that starts, or ends, at `index`."""
    found: list[str] = []
    depth = 0
    while 0 <= index < len(tokens) and tokens[index] not in _AWK_BOUNDARIES and tokens[index] not in ("|", "system"):
        depth += step * ((tokens[index] == "(") - (tokens[index] == ")"))
        if depth < 0:
            break
        found.append(tokens[index])
        index += step
    return found[::step]


def _concatenation(tokens: list[str]) -> str | None:
    if not tokens or "?" in tokens:
        return None
    return "".join(_AWK_ESCAPE.sub(_unescaped, token[1:-1]) if token[0] == '"' else HOLE for token in tokens)


def _unescaped(escape: re.Match[str]) -> str:
    return {"n": "\n", "t": "\t"}.get(escape[1], escape[1])
