"""Compiles each kind of command, once, into a closure that runs it in a process."""

from __future__ import annotations

from typing import TYPE_CHECKING

from shell.costs import text_size
from shell.errors import Abort
from shell.expand import locales, operators, words
from shell.failures import FailedStatus
from shell.interp import (
    conditions,
    failing,
    loops,
    pipelines,
    redirections,
    scouting,
    simple,
    substitutions,
    tracing,
    traps,
)
from shell.state.shell import Function
from shell.streams import CHUNK_SIZE, is_unknown
from shell.syntax import nodes
from shell.unknown import Unforeseeable, UnknownBranch, UnknownStatus

if TYPE_CHECKING:
    from shell.interp.processes import Process, Run


def compile_command(node: nodes.Command) -> Run:
    match node:
        case nodes.Simple():
            return simple.compile_simple(node)
        case nodes.Pipeline():
            return pipelines.compile_pipeline(node)
        case nodes.Sequence():
            return _sequence(node)
        case nodes.AndOr():
            return _and_or(node)
        case nodes.If():
            return _if(node)
        case nodes.For():
            return loops.compile_for(node)
        case nodes.While():
            return loops.compile_while(node)
        case nodes.ArithmeticFor():
            return loops.compile_arithmetic_for(node)
        case nodes.Conditional() | nodes.ArithmeticCommand():
            return conditions.compile_condition(node)
        case nodes.Case():
            return failing.examining(_case(node), node)
        case nodes.Group():
            return compile_command(node.body)
        case nodes.Subshell():
            return _subshell(node)
        case nodes.Redirected():
            return redirected(compile_command(node.command), node.redirects, node)
        case nodes.Background():
            return pipelines.compile_background(node)
        case nodes.FunctionDefinition():
            return _function_definition(node)
        case nodes.Unsupported():
            return _unsupported(node)


def compile_forked(node: nodes.Command) -> Run:
    """For a command that has a process to itself already, so that `( … ) &` is the process that `$!` names."""
    only = node.body if isinstance(node, nodes.Subshell) else node
    return compile_unchecked(only) if only is node else compile_command(only)


def compile_unchecked(node: nodes.Command) -> Run:
    """For a command whose own failure is left to its caller, although failures within it count."""
    match node:
        case nodes.Simple():
            return simple.compile_simple(node, checked=False)
        case nodes.Conditional() | nodes.ArithmeticCommand():
            return conditions.compile_condition(node, tested=True)
        case nodes.Subshell():
            return _subshell(node, checked=False)
    return compile_command(node)


def compile_tested(node: nodes.Command) -> Run:
    """For a command whose status the script looks at, so that `set -e` and the ERR trap leave it alone."""
    run = compile_unchecked(node)
    return run if isinstance(node, nodes.Conditional | nodes.ArithmeticCommand) else tested(run)


def tested(inner: Run) -> Run:
    def run(process: Process) -> int:
        process.tested += 1
        try:
            status = inner(process)
        finally:
            process.tested -= 1
        if type(status) is FailedStatus:
            failing.test(process, status)
            return int(status)
        if type(status) is UnknownStatus:
            raise UnknownBranch
        return status

    return run


def _sequence(node: nodes.Sequence) -> Run:
    commands = [compile_command(command) for command in node.commands]

    def run(process: Process) -> int:
        status = 0
        for command in commands:
            try:
                status = command(process)
            except Unforeseeable:
                if command is commands[-1]:
                    raise
                process.session.pass_over(process, node.commands[commands.index(command)])
        process.status = status
        return status

    return run


def _and_or(node: nodes.AndOr) -> Run:
    first = compile_tested(node.first)
    rest = [
        (operator == "&&", compile_tested(command) if position < len(node.rest) else compile_command(command))
        for position, (operator, command) in enumerate(node.rest, 1)
    ]

    def run(process: Process) -> int:
        try:
            status = first(process)
            for on_success, command in rest:
                if (not status) is on_success:
                    status = command(process)
        except UnknownBranch:
            return scouting.skip(process, node)
        return status

    return run


def _if(node: nodes.If) -> Run:
    branches = [(compile_tested(condition), compile_command(body)) for condition, body in node.branches]
    otherwise = None if node.otherwise is None else compile_command(node.otherwise)

    def run(process: Process) -> int:
        for condition, body in branches:
            try:
                status = condition(process)
            except UnknownBranch:
                return scouting.skip(process, node)
            if not status:
                return body(process)
        if otherwise is not None:
            return otherwise(process)
        process.status = 0
        return 0

    return run


def _case(node: nodes.Case) -> Run:
    subject = words.compile_text(node.subject)
    clauses = [
        (
            [operators.compile_wildcard(word, folds_case=True) for word in clause.patterns],
            compile_command(clause.body),
            clause.terminator,
        )
        for clause in node.clauses
    ]

    def run(process: Process) -> int:
        budget = process.budget
        budget.step()
        process.line, process.command = node.line, node
        if process.watched:
            traps.before_command(process)
            tracing.trace(process, f"case {node.subject.source} in")
        text, status, falling = subject(process), 0, False
        if not text.isascii():
            if is_unknown(budget, text):
                return scouting.skip(process, node)
            text = locales.characters(process, text)
        held = budget.hold_up_to(text_size(text), 0) if len(text) > CHUNK_SIZE else 0
        try:
            for patterns, body, terminator in clauses:
                for pattern in patterns:
                    if falling or pattern(process).matches(budget, text):
                        break
                else:
                    continue
                status = body(process)
                if terminator == ";;":
                    break
                falling = terminator == ";&"
        finally:
            budget.held -= held
        process.status = status
        return status

    return run


def _subshell(node: nodes.Subshell, *, checked: bool = True) -> Run:
    body = compile_command(node.body)

    def run(process: Process) -> int:
        process.budget.step()
        child = process.fork()
        child.loop_depth, child.parent_jobs = 0, child.jobs
        status = process.status = process.pipe_status = child.run_to_exit(body)
        if status and checked:
            process.line, process.command = node.line, node
            traps.failed(process)
        return status

    return run


def redirected(inner: Run, written: list[nodes.Redirect], node: nodes.Simple | nodes.Redirected) -> Run:
    redirects = [redirections.compile_redirect(redirect) for redirect in written]

    def run(process: Process) -> int:
        undo: redirections.Undo = []
        process.line, process.command = node.line, node
        try:
            if redirections.apply(process, redirects, undo):
                return redirections.ended(process, undo, inner(process))
            status = redirections.ended(process, undo, failing.concluded(process, 1))
        except BaseException as error:
            redirections.abort(process, undo, error)
            raise
        finally:
            redirections.restore(process, undo)
        process.status = status
        traps.failed(process)
        return status

    return substitutions.closing_substitutions(run, [redirect.target.source for redirect in written])


def _function_definition(node: nodes.FunctionDefinition) -> Run:
    body = compile_command(node.body)

    def run(process: Process) -> int:
        process.budget.step()
        previous = process.functions.get(node.name)
        if previous is not None and previous.readonly:
            process.report(f"{node.name}: readonly function")
        elif any(char in node.name for char in "$`'\"\\"):
            process.report(f"`{node.name}': not a valid identifier")
        else:
            exported = "allexport" in process.options or (previous is not None and previous.exported)
            process.functions[node.name] = Function(node, body, process.current_file(), exported)
            process.status = 0
            return 0
        status = process.status = failing.concluded(process, 1)
        traps.failed(process)
        return status

    return run


def _unsupported(node: nodes.Unsupported) -> Run:
    def run(_: Process) -> int:
        raise Abort("syntax", f"line {node.line}: `{node.keyword}` is not supported", 2)

    return run
