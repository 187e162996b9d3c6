"""Walking a syntax tree."""

from dataclasses import fields, is_dataclass
from typing import Any

from shell.syntax import nodes
from shell.syntax.nodes import Literal, Quoted, Word

#: For each kind of node, the fields that may lead to a command.
_BRANCHES = {
    kind: [each.name for each in reversed(fields(kind)) if each.type not in ("str", "int", "bool", "int | str | None")]
    for kind in vars(nodes).values()
    if isinstance(kind, type) and is_dataclass(kind)
}


def children_of(node: Any) -> list[Any]:
    """The nodes directly within a node, last first, less the words that are plain text."""
    children = []
    pending = [getattr(node, name) for name in reversed(_BRANCHES[type(node)])]
    while pending:
        value = pending.pop()
        kind = type(value)
        if kind is list or kind is tuple:
            pending += value
        elif kind is Word:
            pending += value.parts
        elif kind in _BRANCHES and kind is not Literal and kind is not Quoted:
            children.append(value)
    return children
