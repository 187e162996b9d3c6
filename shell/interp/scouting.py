"""The interpreter's part in `shell.unknown`: standing in for commands, and skipping branches."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from shell.errors import Signalled
from shell.interp import failing, invocation
from shell.streams import is_unknown
from shell.survey.statuses import is_predicate
from shell.survey.tree import children_of
from shell.syntax import nodes
from shell.unknown import UNKNOWN, UnknownBranch, UnknownStatus

if TYPE_CHECKING:
    from shell.interp.processes import Process

#: Builtins that would fail on `UNKNOWN`, or act on it. The others only pass it on.
_INTERPRETING = frozenset(["[", "test", "let", "printf", "eval", "source", ".", "cd"])
_LEAVING = frozenset(["exit", "return", "exec"])
_LEAVING_LOOP = frozenset(["break", "continue"])
_LOOPS = (nodes.For, nodes.While, nodes.ArithmeticFor)


def is_given_unknown(process: Process, argv: list[str]) -> bool:
    if process.budget.scouting is None or not any(UNKNOWN in word for word in argv):
        return False
    return argv[0] in _INTERPRETING or not invocation.is_builtin(process, argv[0])


def stand_in(process: Process, argv: list[str]) -> int:
    """In place of a command whose arguments or input are unknown."""
    if argv[:2] == ["printf", "-v"] and argv[2:]:
        process.variables.values[argv[2]] = UNKNOWN
        return 0
    if process.command is not None:
        _note_skipped(process, process.command)
    process.complaint = None
    _give_unknown(process, drains=process.direct_stdin, prints=argv[0] not in ("[", "test", "let"))
    return UnknownStatus() if is_predicate(argv) else 0


def skip(process: Process, node: nodes.Command) -> int:
    """Pass over the rest of a compound command, unless it might have kept the script from going on after it."""
    within = list(_descendants(node))
    names = {each.words[0].source for each in within if type(each) is nodes.Simple and each.words}
    if names & _LEAVING or (names & _LEAVING_LOOP and not isinstance(node, _LOOPS)):
        raise UnknownBranch from None
    _note_skipped(process, node)
    for each in within:
        if type(each) is nodes.Assignment and each.name not in process.variables.guarded:
            process.variables.values[each.name] = UNKNOWN
    process.status = 0
    return 0


def end_process(process: Process) -> int:
    """The status of a shell that cannot tell how it would go on."""
    assert process.budget.scouting is not None
    process.budget.scouting.has_skipped_work = True
    if len(process.ancestry) > 1:
        _give_unknown(process, drains=bool(process.upstream), prints=True)
    return UnknownStatus()


def check(process: Process, text: str) -> None:
    """Call with text that decides a branch."""
    if is_unknown(process.budget, text):
        raise UnknownBranch


def _give_unknown(process: Process, *, drains: bool, prints: bool) -> None:
    with suppress(OSError):
        while drains and process.stdin.read():  # Or an earlier stage would die of a closed pipe.
            process.budget.checkpoint()
    if prints:
        with suppress(OSError, Signalled):
            process.stdout.write(f"{UNKNOWN}\n")


def _note_skipped(process: Process, node: nodes.Command) -> None:
    scouting = process.budget.scouting
    if scouting is not None and not scouting.has_skipped_work and process.failures is not None:
        scouting.has_skipped_work = failing.may_run_in(process, node, process.failures.is_essential)


def _descendants(node: Any) -> Iterator[Any]:
    pending = [node]
    while pending:
        yield (each := pending.pop())
        pending += children_of(each)
