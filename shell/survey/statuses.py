"""Where a script looks at an exit status."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypeAlias

from shell.survey.tree import children_of
from shell.syntax import nodes

#: What becomes of a command's status. `returned` leaves that to whoever called its function.
#: `tested by stage` is through PIPESTATUS.
Fate: TypeAlias = Literal["tested", "tested by stage", "returned", "lost"]

GREPS = frozenset(["grep", "egrep", "fgrep"])
_PREDICATES = GREPS | {"[", "[[", "test", "let", "cmp", "diff"}
_JQ_EXIT_STATUS = re.compile(r"-[A-Za-z0-9]*e[A-Za-z0-9]*|--exit-status").fullmatch
_AWK_EXIT_STATUS = re.compile(r"\bexit\b *+(?!0 *[;}\n])[^;}\n]").search
_TESTERS = frozenset(["[", "test", "let", "declare", "typeset", "local", "export", "readonly"])
_STATUS = re.compile(r'"?\$(?:\?|\{\?\})"?').fullmatch
_SUBSTITUTIONS = (nodes.CommandSubstitution, nodes.ProcessSubstitution)
_WRAPPERS = (nodes.Group, nodes.Subshell, nodes.Redirected, nodes.CommandSubstitution, nodes.DoubleQuoted)


def is_predicate(argv: Sequence[str]) -> bool:
    """Whether a command's status is an answer, so that its errors would pass for one."""
    name = argv[0].rpartition("/")[2] if argv else ""
    if name in ("awk", "gawk", "mawk"):  # awk "BEGIN { exit !($price > 5) }"
        return any(map(_AWK_EXIT_STATUS, argv))
    return name in _PREDICATES or (name in ("jq", "yq") and any(map(_JQ_EXIT_STATUS, argv)))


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


def fate_of(target: nodes.Command | None, roots: Iterable[nodes.Command | nodes.Script], *, pipefail: bool) -> Fate:
    """What will become of the status of a command that stands within one of `roots`."""
    pending: list[tuple[Any, Fate]] = [(root, "lost") for root in roots]
    while pending:
        node, fate = pending.pop()
        if node is target:
            return fate
        fates = {id(child): each for child, each in _deciding(node, fate, pipefail)}
        pending += [(child, fates.get(id(child), "lost")) for child in children_of(node)]
    return "lost"


def _deciding(node: Any, fate: Fate, pipefail: bool) -> Sequence[tuple[Any, Fate]]:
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
            return _stage_fates(node.stages, "tested" if node.negated else fate, pipefail)
        case nodes.FunctionDefinition():
            return [(node.body, "returned")]
        case nodes.Case():
            return [(clause, fate) for clause in node.clauses]
        case nodes.CaseClause():
            return [(node.body, fate)]
        case nodes.Simple() if not node.words:
            return [(assignment, fate) for assignment in node.assignments]
    return [(child, fate) for child in children_of(node)] if isinstance(node, (nodes.Assignment, *_WRAPPERS)) else []


def _stage_fates(stages: list[nodes.Command], fate: Fate, pipefail: bool) -> list[tuple[Any, Fate]]:
    """`failing.pipeline_status` decides the same once the stages have ended."""
    argvs = [[word.source for word in stage.words] if isinstance(stage, nodes.Simple) else [] for stage in stages]
    fates: list[tuple[Any, Fate]] = [(stage, fate) for stage in stages[-1:]]
    is_asked = False
    for place in reversed(range(len(stages) - 1)):
        is_asked = is_asked or is_predicate(argvs[place + 1])
        if not _pipes_stderr(stages[place]):
            is_kept = not is_asked
        else:
            is_searched = not GREPS.isdisjoint(argvs[-1][:1])
            is_kept = is_searched or fate == "tested by stage" or (pipefail and not is_asked)
        if is_kept:
            fates.append((stages[place], fate))
    return fates


def _pipes_stderr(stage: nodes.Command) -> bool:
    redirects = stage.redirects if isinstance(stage, nodes.Simple | nodes.Redirected) else []
    return any((each.descriptor, each.operator, each.target.source) == (2, ">&", "1") for each in redirects)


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
    if passes_status_on(node):
        return "returned"
    names = statuses_examined(node)
    return "tested by stage" if "PIPESTATUS" in names else "tested" if names else "lost"
