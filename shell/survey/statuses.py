"""Where a script looks at an exit status."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias

from shell.survey.tree import children_of
from shell.syntax import nodes

#: What becomes of a command's status. `returned` leaves that to whoever called its function.
Fate: TypeAlias = Literal["tested", "returned", "lost"]

_TESTERS = frozenset(["[", "test", "let", "declare", "typeset", "local", "export", "readonly"])
_STATUS = re.compile(r'"?\$(?:\?|\{\?\})"?').fullmatch
_SUBSTITUTIONS = (nodes.CommandSubstitution, nodes.ProcessSubstitution)
_WRAPPERS = (nodes.Group, nodes.Subshell, nodes.Redirected, nodes.CommandSubstitution, nodes.DoubleQuoted)


def statuses_examined(node: nodes.Command) -> set[str]:
    """Which of `?` and `PIPESTATUS` a command tests or stores. Printing one is neither."""
    pending: list[Any]
    if isinstance(node, nodes.Simple):
        if node.words and node.words[0].source not in _TESTERS:
            return set()
        pending = [each for each in node.words or node.assignments if _may_show_status(each.source)]
    elif isinstance(node, nodes.Case | nodes.ArithmeticCommand):
        word = node.subject if isinstance(node, nodes.Case) else node.text
        pending = [word] if _may_show_status(word.source) else []
    else:
        pending = [node] if isinstance(node, nodes.Conditional) else []
    names = set()
    while pending:
        each = pending.pop()
        if isinstance(each, nodes.Parameter) and each.name in ("?", "PIPESTATUS"):
            names.add(each.name)
        elif isinstance(each, nodes.Word) and each.source.lstrip("( !").startswith("PIPESTATUS"):
            names.add("PIPESTATUS")  # (( PIPESTATUS[0] ))
        if not isinstance(each, _SUBSTITUTIONS):
            pending += children_of(each)
    return names


def _may_show_status(source: str) -> bool:
    return "?" in source or "PIPESTATUS" in source


def passes_status_on(node: nodes.Command | None) -> bool:
    """`return $?`, and the like."""
    if not isinstance(node, nodes.Simple) or not node.words or node.words[0].source not in ("return", "exit"):
        return False
    return len(node.words) == 1 or _STATUS(node.words[1].source) is not None


def fate_of(target: nodes.Command | None, roots: Iterable[nodes.Command | nodes.Script]) -> Fate:
    """What will become of the status of a command that stands within one of `roots`."""
    pending: list[tuple[Any, Fate]] = [(root, "lost") for root in roots]
    while pending:
        node, fate = pending.pop()
        if node is target:
            return fate
        fates = {id(child): each for child, each in _deciding(node, fate)}
        pending += [(child, fates.get(id(child), "lost")) for child in children_of(node)]
    return "lost"


def _deciding(node: Any, fate: Fate) -> Sequence[tuple[Any, Fate]]:
    """The nodes directly within `node` whose status is not lost, given the fate of its own."""
    match node:
        case nodes.Script() | nodes.Sequence() if node.commands:
            fates = [_fate_before(following) for following in node.commands[1:]]
            return list(zip(node.commands, [*fates, fate], strict=True))
        case nodes.AndOr():
            *tested, last = node.first, *(command for _, command in node.rest)
            return [*((command, "tested") for command in tested), (last, fate)]
        case nodes.If():
            conditions, bodies = zip(*node.branches, strict=True)
            return [*((each, "tested") for each in conditions), *((each, fate) for each in (*bodies, node.otherwise))]
        case nodes.While():
            return [(node.condition, "tested")]
        case nodes.Pipeline():
            return [(stage, "tested" if node.negated else fate) for stage in node.stages]
        case nodes.FunctionDefinition():
            return [(node.body, "returned")]
        case nodes.Case():
            return [(clause, fate) for clause in node.clauses]
        case nodes.CaseClause():
            return [(node.body, fate)]
        case nodes.Simple() if not node.words:
            return [(assignment, fate) for assignment in node.assignments]
    return [(child, fate) for child in children_of(node)] if isinstance(node, (nodes.Assignment, *_WRAPPERS)) else []


def _fate_before(node: nodes.Command) -> Fate:
    """Of the status that a command finds when it begins."""
    match node:
        case nodes.If():
            return _fate_before(node.branches[0][0])
        case nodes.While():
            return _fate_before(node.condition)
        case nodes.AndOr():
            return _fate_before(node.first)
        case nodes.Group():
            return _fate_before(node.body)
        case nodes.Sequence([first, *_]) | nodes.Pipeline([first]):
            return _fate_before(first)
    return "returned" if passes_status_on(node) else "tested" if statuses_examined(node) else "lost"
