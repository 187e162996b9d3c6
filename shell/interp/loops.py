"""`while`, `until` and both kinds of `for`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from copy import copy
from functools import partial
from typing import TYPE_CHECKING, TypeAlias

from shell.errors import ArithmeticFailure
from shell.expand import arithmetic, references, words
from shell.expand.references import AssignmentError
from shell.interp import compiler, failing, scouting, substitutions, tracing, traps
from shell.interp.control import Break, Continue
from shell.state.shell import words_size
from shell.state.variables import NAMEREF
from shell.syntax import nodes
from shell.unknown import UnknownBranch

if TYPE_CHECKING:
    from shell.interp.processes import Process, Run

Loop: TypeAlias = nodes.For | nodes.While | nodes.ArithmeticFor
#: Runs a loop's header, and yields before each turn.
Turns: TypeAlias = Callable[["Process"], Iterator["LaterTurns"]]
#: Gives the turns after this one, for a copy of the shell to take.
LaterTurns: TypeAlias = Callable[[], Turns]

_ALWAYS = nodes.Word([nodes.Literal("1")], "1")


def _loop(node: Loop, turns: Turns, body: Run) -> Run:
    """Run `body` each time that `turns` yields."""

    def run(process: Process) -> int:
        budget, status = process.budget, 0
        process.loop_depth += 1
        watch = None if (lookout := process.session.lookout) is None else lookout.open(process, node)
        try:
            for later in turns(process):
                if watch is not None and watch.is_counting:
                    watch.begin_turn(later)
                budget.fuel -= 1
                if budget.fuel < 0:
                    budget.refuel()
                try:
                    status = body(process)
                except Continue as jump:
                    status = _continued(jump)
        except Break as jump:
            if jump.args[0] > 1:
                raise Break(jump.args[0] - 1, jump.args[1]) from None
            status = jump.args[1]
        except UnknownBranch:
            status = scouting.skip(process, node)
        except HeaderFailure as failure:
            process.report(str(failure))
            status = failing.concluded(process, 1)
        finally:
            process.loop_depth -= 1
            if watch is not None:
                watch.close()
        process.status = status
        return status

    return run


class HeaderFailure(Exception):
    """The loop's own header failed, which ends just the loop."""


def _continued(jump: Continue) -> int:
    if jump.args[0] > 1:
        raise Continue(jump.args[0] - 1) from None
    return 0


def compile_while(node: nodes.While) -> Run:
    condition, until = compiler.compile_tested(node.condition), node.until

    def later() -> Turns:
        return turns

    def turns(process: Process) -> Iterator[LaterTurns]:
        while True:
            try:
                if (not condition(process)) is until:
                    return
            except Continue as jump:
                _continued(jump)
                if until:  # The condition has succeeded.
                    return
            else:
                yield later

    return _loop(node, turns, compiler.compile_command(node.body))


def compile_for(node: nodes.For) -> Run:
    name = node.name
    expand = None if node.words is None else words.compile_list(node.words)

    def turns(process: Process) -> Iterator[LaterTurns]:
        process.line, process.command = node.line, node
        if not references.is_name(name):
            raise HeaderFailure(f"`{name}': not a valid identifier")
        values = process.positional.copy() if expand is None else expand(process)
        return assign_each(iter(values), words_size(values), process)

    def assign_each(values: Iterator[str], size: int, process: Process) -> Iterator[LaterTurns]:
        def later() -> Turns:
            return partial(assign_each, copy(values), 0)

        variables = process.variables
        with process.budget.holding() as hold:
            hold(size)
            for value in values:
                if process.watched:
                    scouting.check(process, value)
                    _announce(process, node)
                if name in variables.guarded:
                    _assign_guarded(process, name, value)
                else:
                    variables.values[name] = value
                yield later

    run = _loop(node, turns, compiler.compile_command(node.body))
    return substitutions.closing_substitutions(run, [word.source for word in node.words or ()])


def _announce(process: Process, node: nodes.For) -> None:
    process.line, process.command = node.line, node
    traps.before_command(process)
    shown = '"$@"' if node.words is None else " ".join(word.source for word in node.words)
    tracing.trace(process, f"for {node.name} in {shown}")


def _assign_guarded(process: Process, name: str, value: str) -> None:
    try:
        if process.variables.attributes.get(name, 0) & NAMEREF:
            references.point_nameref(process, name, value)
        else:
            references.assign(process, name, value)
    except AssignmentError as error:
        raise HeaderFailure(error.message) from None


def compile_arithmetic_for(node: nodes.ArithmeticFor) -> Run:
    written = node.start, node.condition if node.condition.source.strip() else _ALWAYS, node.update
    compiled = [arithmetic.compile_arithmetic(word) for word in written]

    def later() -> Turns:
        return partial(turns, is_under_way=True)

    def turns(process: Process, *, is_under_way: bool = False) -> Iterator[LaterTurns]:
        process.line = node.line
        traced = "xtrace" in process.options
        start, condition, update = (
            [tracing.traced_arithmetic(word, trimmed=True) for word in written] if traced else compiled
        )
        try:
            (update if is_under_way else start)(process)
            while condition(process):
                yield later
                update(process)
        except (ArithmeticFailure, AssignmentError) as error:
            raise HeaderFailure(f"((: {error.message}") from None

    return _loop(node, turns, compiler.compile_command(node.body))
