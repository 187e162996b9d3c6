"""The variables that a builtin or an arithmetic expression sets."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from shell.errors import CommandError, HelpRequested
from shell.options import Options
from shell.survey.arguments import HOLE

DECLARERS = frozenset(["declare", "typeset", "local", "export", "readonly"])
_TARGET = re.compile(r"([A-Za-z_]\w*+)(?:$|\[|\+?=)").match
_READ = Options("r s e a= d= i= n= N= p= t= u=", permute=False)
_MAPFILE = Options("t d= n= O= s= u= C= c=", permute=False)
_WAIT = Options("n f p=", permute=False)
#: A name, in which a NUL is an expansion. The digits of `16#ff` and `0xff` are none.
_OPERAND = re.compile(r"(\+\+|--)?\s?(?<![\w#@\0])([A-Za-z_\0][\w\0]*+)(?!#)")
_ASSIGNS = re.compile(r"\s*+(?:\+\+(?!\s*[\w\0(])|--(?!\s*[\w\0(])|(?:[-+*/%&|^]|<<|>>)?=(?!=))").match
_BRACKET = re.compile(r"[\[\]]")


class ComputedName(Exception):
    """The script sets a variable whose name is not known from its text."""


class Operand(NamedTuple):
    name: str
    is_assigned: bool
    #: Then it may be a key of an associative array instead.
    in_subscript: bool


def names_set_by(command: str, words: list[str]) -> list[str]:
    """`words` are the arguments, with `HOLE` for each expansion."""
    try:
        return [_name(target) for target in SETTERS[command](words)]
    except (CommandError, HelpRequested):
        raise ComputedName from None


def declared(words: list[str]) -> tuple[str, list[str]]:
    """The option letters and the operands of `declare` and its like."""
    options = [word for word in words if word.startswith(("-", "+"))]
    return "".join(options), [word for word in words if not word.startswith(("-", "+"))]


def arithmetic_operands(text: str) -> Iterator[Operand]:
    """The variables in arithmetic text that has `HOLE` for each expansion."""
    text = " ".join(text.replace(HOLE, "\0").split())
    ends = _subscript_ends(text) if "[" in text else {}
    inside_until = 0
    for match in _OPERAND.finditer(text):
        end = ends.get(match.end(), match.end())
        is_assigned = bool(match[1] or _ASSIGNS(text, end))
        if "\0" not in match[2]:
            yield Operand(match[2], is_assigned, match.end() < inside_until)
        elif is_assigned and not match[1]:
            raise ComputedName
        inside_until = max(inside_until, end)


def _subscript_ends(text: str) -> dict[int, int]:
    ends, starts = {}, []
    for bracket in _BRACKET.finditer(text):
        if bracket[0] == "[":
            starts.append(bracket.start())
        elif starts:
            ends[starts.pop()] = bracket.end()
    return ends


def _name(target: str) -> str:
    if match := _TARGET(target):
        return match[1]
    if HOLE in target:
        raise ComputedName
    return ""


def _declare(words: list[str]) -> list[str]:
    letters, operands = declared(words)
    if not set(letters).isdisjoint("fFp"):
        return []
    # Assigning to a nameref sets the variable that it points to.
    return operands + [word.partition("=")[2] or HOLE for word in operands if "n" in letters]


def _export(words: list[str]) -> list[str]:
    letters, operands = declared(words)
    return [] if "f" in letters else [word for word in operands if "=" in word or HOLE in word]


def _read(words: list[str]) -> list[str]:
    options = _READ.parse(words)
    return options.all("a") + options.operands or ["REPLY"]


def _printf(words: list[str]) -> list[str]:
    if not words or not words[0].startswith("-v"):
        return []
    return words[1:2] if words[0] == "-v" else [words[0][2:]]


SETTERS: dict[str, Callable[[list[str]], list[str]]] = {
    **dict.fromkeys(DECLARERS, _declare),
    **dict.fromkeys(("mapfile", "readarray"), lambda words: _MAPFILE.parse(words).operands or ["MAPFILE"]),
    "export": _export,
    "getopts": lambda words: [*words[1:2], "OPTARG"],
    "printf": _printf,
    "read": _read,
    "wait": lambda words: _WAIT.parse(words).all("p"),
}
