"""Tilde expansion, done by rewriting the word so that `~` is a quoted `$HOME`."""

from dataclasses import replace

from shell.fs import HOME
from shell.lazy_patterns import lazy_pattern
from shell.syntax import nodes

_TILDE = r"~([-+]?[0-9]{1,9}|[-+]|user|root|)(?=/|:|$)"
_AT_START = lazy_pattern(f"^{_TILDE}")
_IN_ASSIGNMENT = lazy_pattern(f"(?:^|(?<=:)){_TILDE}")
_LOOKS_ASSIGNED = lazy_pattern(r"[A-Za-z_][A-Za-z0-9_]*(?:\[[^\]]*\])?\+?=")
_VARIABLES = {"": "HOME", "+": "PWD", "-": "OLDPWD"}
_HOMES = {"user": HOME, "root": "/root"}


def with_tildes(parts: list[nodes.Part], *, assignment: bool = False) -> list[nodes.Part]:
    """In an assignment, a tilde also counts after each `:`."""
    rewritten: list[nodes.Part] = []
    for index, part in enumerate(parts):
        if assignment and isinstance(part, nodes.Parameter) and part.operator in ("-", ":-", "+", ":+"):
            (word,) = part.operands
            part = replace(part, operands=(nodes.Word(with_tildes(word.parts, assignment=True), ""),))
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
    default = (nodes.Word([nodes.Quoted(HOME if not name else f"~{name}")], ""),)
    if name in _VARIABLES:
        return nodes.DoubleQuoted([nodes.Parameter(_VARIABLES[name], operator="-", operands=default)])
    index = str(int(name) - 1 if name[0] == "-" else int(name))
    entry = nodes.Subscript(index, nodes.Word([nodes.Literal(index)], index))
    return nodes.DoubleQuoted([nodes.Parameter("DIRSTACK", entry, operator="-", operands=default)])
