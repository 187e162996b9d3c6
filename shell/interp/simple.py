"""Simple commands: assignments, words and redirections."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from shell.expand import words
from shell.interp import assignments, invocation, redirections, substitutions, tracing, traps
from shell.state.variables import CommandScope
from shell.syntax import nodes
from shell.text.quoting import quoted_if_needed

if TYPE_CHECKING:
    from shell.interp.processes import Process, Run

#: Runs a command whose words have been expanded.
Launch = Callable[["Process", list[str]], int]
_NO_WORDS = [""]


def compile_simple(node: nodes.Simple) -> Run:
    run = _command(node) if node.words or node.redirects else _assignments(node)
    sources = [word.source for word in (*node.words, *node.assignments)]
    if node.redirects:
        sources += [redirect.target.source for redirect in node.redirects]
    return substitutions.closing_substitutions(run, sources)


def _assignments(node: nodes.Simple) -> Run:
    steps = [(assignment, assignments.compile_assignment(assignment)) for assignment in node.assignments]
    line = node.line

    def run(process: Process) -> int:
        process.line = line
        process.command = node
        process.substitution_status = 0
        if process.watched:
            traps.before_command(process)
        for assignment, assign in steps:
            value = assign(process)
            if process.watched:
                tracing.trace(process, assignments.traced(assignment, value))
        budget = process.budget
        budget.fuel -= 1
        if budget.fuel < 0:
            budget.refuel()
        process.argv = _NO_WORDS
        status = process.status = process.pipe_status = process.substitution_status
        if status:
            traps.failed(process)
        return status

    return run


def _command(node: nodes.Simple) -> Run:
    expand = words.compile_list(
        [word if type(word) is nodes.Word else assignments.compile_argument(word) for word in node.words]  # type: ignore[arg-type]
    )
    launch: Launch = _redirecting(node, invocation.invoke) if node.redirects else invocation.invoke
    if node.assignments:
        launch = _with_environment(node, launch)
    line = node.line

    def run(process: Process) -> int:
        budget = process.budget
        budget.fuel -= 1
        if budget.fuel < 0:
            budget.refuel()
        process.line = line
        process.command = node
        process.substitution_status = 0
        if process.watched:
            traps.before_command(process)
        argv = expand(process)
        if not argv:
            status = _without_name(process, node)
        else:
            if process.watched and not node.assignments:
                _trace(process, argv)
            status = launch(process, argv)
        process.status = process.pipe_status = status
        if status:
            process.line = line
            traps.failed(process)
        return status

    return run


def _trace(process: Process, argv: list[str]) -> None:
    tracing.trace(process, " ".join(quoted_if_needed(word, trace=True) for word in argv))


def _without_name(process: Process, node: nodes.Simple) -> int:
    """`x=1 >file`, or words that came to nothing: the assignments last, and files are still opened."""
    for assignment in node.assignments:
        tracing.trace(process, assignments.traced(assignment, assignments.compile_assignment(assignment)(process)))
    return _redirecting(node, lambda process, _: process.substitution_status)(process, _NO_WORDS)


def _with_environment(node: nodes.Simple, launch: Launch) -> Launch:
    steps = [(assignment, assignments.compile_temporary(assignment)) for assignment in node.assignments]

    def run(process: Process, argv: list[str]) -> int:
        variables = process.variables
        variables.scopes.append(CommandScope())
        try:
            for assignment, assign in steps:
                value = assign(process)
                if process.watched:
                    tracing.trace(process, assignments.traced(assignment, value))
            if process.watched:
                _trace(process, argv)
            return launch(process, argv)
        finally:
            variables.leave_scope()

    return run


def _redirecting(node: nodes.Simple, launch: Launch) -> Launch:
    redirects = [redirections.compile_redirect(redirect) for redirect in node.redirects]
    feeds_stdin = redirections.reads_stdin(node.redirects)

    def run(process: Process, argv: list[str]) -> int:
        undo: redirections.Undo = []
        try:
            if not redirections.apply(process, redirects, undo):
                return 1
            if argv[-1] == "exec" and argv[0] in ("exec", "command", "builtin"):
                redirections.keep(undo)
            process.direct_stdin |= feeds_stdin
            return launch(process, argv)
        finally:
            process.direct_stdin = False
            redirections.restore(process, undo)

    return run
