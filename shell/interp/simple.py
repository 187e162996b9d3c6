"""Simple commands: assignments, words and redirections."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from shell.costs import texts_size
from shell.errors import SIGPIPE, ExpansionError, Signalled
from shell.expand import words
from shell.interp import assignments, failing, invocation, programs, redirections, substitutions, tracing, traps
from shell.sharing.pacing import keep_pace, paced
from shell.state.variables import CommandScope, Variables
from shell.streams import is_unknown
from shell.syntax import nodes
from shell.text.quoting import quoted_if_needed, quoting_cost
from shell.unknown import UNKNOWN

if TYPE_CHECKING:
    from shell.interp.processes import Process, Run

#: Runs a command whose words have been expanded.
Launch = Callable[["Process", list[str]], int]
_NO_WORDS = [""]
_BARE_EXEC = (["exec"], ["exec", "--"], ["command", "exec"])


def compile_simple(node: nodes.Simple, *, checked: bool = True) -> Run:
    """Unless `checked`, its own failure triggers neither `set -e` nor the ERR trap."""
    keep_pace()
    run = _command(node, checked) if node.words or node.redirects else _assignments(node, checked)
    sources = [word.source for word in (*node.words, *node.assignments)]
    if node.redirects:
        sources += [redirect.target.source for redirect in node.redirects]
    return failing.watching(substitutions.closing_substitutions(run, sources), node, " ".join(sources))


def _assignments(node: nodes.Simple, checked: bool) -> Run:
    steps = [(assignment, assignments.compile_assignment(assignment)) for assignment in paced(node.assignments)]
    line = node.line

    def run(process: Process) -> int:
        process.line = line
        process.command = node
        process.substitution_status = 0
        if process.watched:
            traps.before_command(process)
        for assignment, assign in steps:
            try:
                value = assign(process)
            except ExpansionError as error:
                if not is_unknown(process.budget, error.message):
                    raise
                value = process.variables.values[assignment.name] = UNKNOWN  # A sum of results is unknown too.
            if process.watched:
                tracing.trace(process, assignments.traced(assignment, value))
        budget = process.budget
        budget.fuel -= 1
        if budget.fuel < 0:
            budget.refuel()
        process.argv = _NO_WORDS
        status = process.status = process.pipe_status = process.substitution_status
        if status and checked:
            traps.failed(process)
        return status

    return run


def _command(node: nodes.Simple, checked: bool) -> Run:
    expand = words.compile_list(
        [word if type(word) is nodes.Word else assignments.compile_argument(word) for word in node.words]  # type: ignore[arg-type]
    )
    launch: Launch = invocation.invoke
    if node.redirects:
        launch = _redirecting(node, launch, in_environment=bool(node.assignments))
        if any(map(redirections.may_change_shell, node.redirects)):
            launch = _programs_in_child(launch)
    if node.assignments:
        launch = _with_environment(node, launch)
    if (node.assignments or node.redirects) and _may_wait_after_words(node):
        launch = _holding_words(launch)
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
        try:
            argv = expand(process)
        except ExpansionError as error:
            if not is_unknown(budget, error.message):
                raise
            argv = [UNKNOWN]
        armed = process.traps
        if not argv:
            status = _without_name(process, node)
        else:
            if process.watched and not node.assignments:
                _trace(process, argv)
            status = launch(process, argv)
        process.status = process.pipe_status = status
        if process.pending_signals:
            traps.run_pending(process)
        if status and checked:
            process.line = line
            traps.failed(process, armed)
        return status

    return run


def _trace(process: Process, argv: list[str]) -> None:
    if "xtrace" in process.options:
        process.budget.charge(sum(map(quoting_cost, argv)))
        tracing.trace(process, " ".join(quoted_if_needed(word, trace=True) for word in argv))


def _may_wait_after_words(node: nodes.Simple) -> bool:
    targets = [redirect.target for redirect in node.redirects]
    return any(map(words.may_run_commands, node.assignments)) or any(map(words.may_run_commands, targets))


def _holding_words(launch: Launch) -> Launch:
    """`echo "$a$b" > $(f)` keeps its words for as long as `f` runs."""

    def run(process: Process, argv: list[str]) -> int:
        with process.budget.holding() as hold:
            hold(texts_size(argv))
            return launch(process, argv)

    return run


def _without_name(process: Process, node: nodes.Simple) -> int:
    """`x=1 >file`, or words that came to nothing: the assignments last, and files are still opened."""
    for assignment in node.assignments:
        tracing.trace(process, assignments.traced(assignment, assignments.compile_assignment(assignment)(process)))
    launch = _redirecting(node, lambda process, _: process.substitution_status, in_environment=False)
    if any(isinstance(redirect.descriptor, str) for redirect in node.redirects):
        launch = _programs_in_child(launch)
    return launch(process, _NO_WORDS)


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


def _redirecting(node: nodes.Simple, launch: Launch, *, in_environment: bool) -> Launch:
    redirects = [redirections.compile_redirect(redirect) for redirect in node.redirects]
    feeds_stdin = redirections.reads_stdin(node.redirects)
    hides = in_environment and not all(words.constant_field(redirect.target) for redirect in node.redirects)
    apply = _apply_outside_environment if hides else redirections.apply

    def run(process: Process, argv: list[str]) -> int:
        undo: redirections.Undo = []
        try:
            try:
                if not apply(process, redirects, undo):
                    return redirections.ended(process, undo, failing.concluded(process, 1, argv))
            except ExpansionError as error:
                # bash has forked by now, so only the program is lost.
                if argv is _NO_WORDS or not invocation.is_program(process, argv[0]):
                    raise
                process.report(error.message)
                return redirections.ended(process, undo, failing.concluded(process, 1, argv))
            if argv in _BARE_EXEC and argv[0] not in process.functions:
                redirections.keep(process, undo)
            process.direct_stdin |= feeds_stdin
            status = launch(process, argv)
            return redirections.ended(process, undo, status) if status else status
        except BaseException as error:
            redirections.abort(process, undo, error)
            raise
        finally:
            process.direct_stdin = False
            redirections.restore(process, undo)

    return run


def _apply_outside_environment(
    process: Process, redirects: list[redirections.Redirect], undo: redirections.Undo
) -> bool:
    """In `x=new cat <<< $x`, the redirection sees the old `x`."""
    _exchange_innermost(process.variables)
    try:
        return redirections.apply(process, redirects, undo)
    finally:
        _exchange_innermost(process.variables)


def _exchange_innermost(variables: Variables) -> None:
    scope = variables.scopes[-1]
    for name, hidden in scope.items():
        scope[name] = variables.take(name)
        variables.bind(name, hidden)


def _programs_in_child(launch: Launch) -> Launch:
    """A program's redirections are made in its own process, so `cat <<< $((n++))` leaves `n` alone."""

    def run(process: Process, argv: list[str]) -> int:
        if not invocation.is_program(process, argv[0]):
            return launch(process, argv)
        process.argv = argv
        status = programs.child_for_program(process).run_to_exit(lambda child: launch(child, argv))
        if status == 128 + SIGPIPE and failing.should_end_loop(process):
            raise Signalled(SIGPIPE)
        return status

    return run
