"""Tilde expansion, done by rewriting the word so that `~` is a quoted `$HOME`."""

import re

from shell.fs import HOME
from shell.syntax import nodes

_AT_START = re.compile(r"^~([-+]|user|root|)(?=/|:|$)")
_IN_ASSIGNMENT = re.compile(r"(?:^|(?<=:))~([-+]|user|root|)(?=/|:|$)")
_LOOKS_ASSIGNED = re.compile(r"[A-Za-z_][A-Za-z0-9_]*\+?=")
_MEANINGS = {"": ("HOME", HOME), "+": ("PWD", "~+"), "-": ("OLDPWD", "~-")}
_HOMES = {"user": HOME, "root": "/root"}


def with_tildes(parts: list[nodes.Part], *, assignment: bool = False) -> list[nodes.Part]:
    """In an assignment, a tilde also counts after each `:`."""
    rewritten: list[nodes.Part] = []
    for index, part in enumerate(parts):
        if not isinstance(part, nodes.Literal) or (index and not assignment):
            rewritten.append(part)
            continue
        text, done = part.text, 0
        for match in (_IN_ASSIGNMENT if assignment else _AT_START).finditer(text):
            # The name must be all literal: not ~"x", and not the tilde of $x~.
            if (match.end() == len(text) and index + 1 < len(parts)) or (index and not match.start()):
                continue
            rewritten += [nodes.Literal(text[done : match.start()]), _directory(match[1])]
            done = match.end()
        rewritten.append(nodes.Literal(text[done:]))
    return [part for part in rewritten if not isinstance(part, nodes.Literal) or part.text]


def argument_with_tildes(parts: list[nodes.Part]) -> list[nodes.Part]:
    """bash treats an argument that looks like an assignment as one: `make prefix=~/x`."""
    first = parts[0] if parts else None
    if isinstance(first, nodes.Literal) and (name := _LOOKS_ASSIGNED.match(first.text)):
        value = [nodes.Literal(first.text[name.end() :]), *parts[1:]]
        return [nodes.Literal(name[0]), *with_tildes(value, assignment=True)]
    return with_tildes(parts)


def _directory(name: str) -> nodes.Part:
    if name in _HOMES:
        return nodes.Quoted(_HOMES[name])
    variable, fallback = _MEANINGS[name]
    default = nodes.Word([nodes.Quoted(fallback)], fallback)
    return nodes.DoubleQuoted([nodes.Parameter(variable, operator="-", operands=(default,))])
