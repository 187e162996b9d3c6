"""Turns statements into closures.

A statement that jumps says so by its result: BREAK, CONTINUE, NEXT, or a tuple with the value to return.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from shell.commands.awk import nodes
from shell.commands.awk.assignments import appended_parts, compile_append, setter
from shell.commands.awk.compiler import Compiler, Kind, Run, as_text, as_value, gathering, ungrouped
from shell.commands.awk.ordering import traversal
from shell.commands.awk.runtime import Runtime
from shell.commands.awk.values import ITEM_COST, LARGE, RELATIONS, UNSET, Scalar, to_integer

BREAK, CONTINUE, NEXT = "break", "continue", "next"
_ALWAYS = nodes.Constant(1.0)


class Exit(Exception):
    def __init__(self, status: int | None) -> None:
        super().__init__()
        self.status = status


class NextRecord(Exception):
    """`next` or `nextfile` from inside a function."""


class Action(NamedTuple):
    """Unless it `jumps`, the result of `run` means nothing."""

    run: Run[Any]
    jumps: bool = False


def signalling(action: Action) -> Run[Any]:
    """A closure whose result is a jump, or false."""
    run = action.run

    def discarding(rt: Runtime) -> None:
        run(rt)

    return run if action.jumps else discarding


def compile_statement(compiler: Compiler, node: nodes.Statement) -> Action:
    if isinstance(node, nodes.PostIncrement):
        node = nodes.Assignment(node.target, "+", nodes.Constant(node.amount))
    if type(node) in _RULES:
        return _RULES[type(node)](compiler, node)
    return Action(compiler.code(node).run)  # type: ignore[arg-type]


def _assignment(compiler: Compiler, node: nodes.Assignment) -> Action:
    target, operator, value = node.target, node.operator, ungrouped(node.value)
    if not operator and isinstance(value, nodes.Conditional):
        # `s = s == "" ? x : s "," x` appends too, once it is seen as an `if`.
        first, second = (nodes.Assignment(target, "", branch) for branch in (value.if_true, value.if_false))
        if appended_parts(target, first.value) or appended_parts(target, second.value):
            return _if(compiler, nodes.If([(value.test, first)], second))
    return Action((not operator and compile_append(compiler, node)) or compiler.code(node).run)


def _block(compiler: Compiler, node: nodes.Block) -> Action:
    actions = [compile_statement(compiler, statement) for statement in node.statements]
    if len(actions) == 1:
        return actions[0]
    if any(action.jumps for action in actions):

        def until_jump(rt: Runtime) -> Any:
            for run, jumps in steps:
                if (signal := run(rt)) and jumps:
                    return signal
            return None

        steps = [(action.run, action.jumps) for action in actions]
        return Action(until_jump, True)
    runs = [action.run for action in actions]

    def in_turn(rt: Runtime) -> None:
        for run in runs:
            run(rt)

    return Action(in_turn)


def _if(compiler: Compiler, node: nodes.If) -> Action:
    tests = [compiler.truth(test) for test, _ in node.branches]
    bodies = [body for _, body in node.branches] + ([] if node.otherwise is None else [node.otherwise])
    actions = [compile_statement(compiler, body) for body in bodies]
    jumps = any(action.jumps for action in actions)
    runs = [signalling(action) if jumps else action.run for action in actions]
    test, then, otherwise = tests[0], runs[0], runs[-1] if node.otherwise is not None else lambda rt: None
    if len(runs) == 1:
        return Action(lambda rt: test(rt) and then(rt), jumps)
    if len(tests) == 1:
        return Action(lambda rt: then(rt) if test(rt) else otherwise(rt), jumps)
    branches = list(zip(tests, runs, strict=False))

    def choose(rt: Runtime) -> Any:
        for test, then in branches:
            if test(rt):
                return then(rt)
        return otherwise(rt)

    return Action(choose, jumps)


def _loop(compiler: Compiler, node: nodes.Loop) -> Action:
    test, tests_first = compiler.truth(_ALWAYS if node.test is None else node.test), node.tests_first
    body, jumps = compile_statement(compiler, node.body)
    advance = None if node.advance is None else compile_statement(compiler, node.advance).run

    def loop(rt: Runtime) -> Any:
        budget = rt.budget
        if tests_first and not test(rt):
            return None
        while True:
            budget.fuel -= 1
            if budget.fuel < 0:
                budget.refuel()
            signal = body(rt)
            if jumps and signal and signal is not CONTINUE:
                return None if signal is BREAK else signal
            if advance is not None:
                advance(rt)
            if not test(rt):
                return None

    return Action(loop, jumps)


def _for_in(compiler: Compiler, node: nodes.ForIn) -> Action:
    array, assign = compiler.array(node.array), setter(compiler, node.variable)
    body, jumps = compile_statement(compiler, node.body)

    def loop(rt: Runtime) -> Any:
        keys = traversal(rt, array(rt))
        size, step, gauges = ITEM_COST * len(keys), rt.budget.step, rt.budget.gauges
        gauges.add(held := lambda: size)
        try:
            for key in keys:
                step()
                assign(rt, key)
                signal = body(rt)
                if jumps and signal and signal is not CONTINUE:
                    return None if signal is BREAK else signal
        finally:
            gauges.discard(held)
        return None

    return Action(loop, jumps)


def _switch(compiler: Compiler, node: nodes.Switch) -> Action:
    subject = compiler.value(node.subject)
    labels = [(place, _label(compiler, label)) for place, (label, _) in enumerate(node.cases) if label is not None]
    bodies = [signalling(compile_statement(compiler, body)) for _, body in node.cases]
    default = next((place for place, (label, _) in enumerate(node.cases) if label is None), len(bodies))

    def switch(rt: Runtime) -> Any:
        value = subject(rt)
        for body in bodies[next((place for place, matches in labels if matches(rt, value)), default) :]:
            if signal := body(rt):
                return None if signal is BREAK else signal
        return None

    return Action(switch, True)


def _label(compiler: Compiler, label: nodes.Constant | nodes.Regex) -> Callable[[Runtime, Scalar], bool]:
    if isinstance(label, nodes.Constant):
        return lambda rt, value: rt.compare(RELATIONS["=="], value, label.value)
    pattern = compiler.pattern(label)
    return lambda rt, value: pattern(rt).contains(rt.budget, rt.text(value))


def _jump(compiler: Compiler, node: nodes.Jump) -> Action:
    keyword, in_function = node.keyword, compiler.section == "function"
    if keyword == "return":
        value = None if node.value is None else compiler.value(node.value)
        return Action(lambda rt: (UNSET if value is None else value(rt),), True)
    if keyword == "exit":
        status = None if node.value is None else compiler.number(node.value)

        def leave(rt: Runtime) -> None:
            raise Exit(None if status is None else to_integer(status(rt)) & 0xFF)

        return Action(leave)
    if keyword in (BREAK, CONTINUE):
        signal = BREAK if keyword == BREAK else CONTINUE
        return Action(lambda rt: signal, True)

    def skip(rt: Runtime) -> str:
        if keyword == "nextfile":
            rt.input.skip_file()
        if in_function:
            raise NextRecord
        return NEXT

    return Action(skip, True)


def _delete(compiler: Compiler, node: nodes.Delete) -> Action:
    if isinstance(node.target, nodes.Variable):
        whole = compiler.array(node.target)
        return Action(lambda rt: whole(rt).clear())
    array, key = compiler.array(node.target.array), compiler.key(node.target.subscripts)
    return Action(lambda rt: array(rt).pop(key(rt), None))


def _print(compiler: Compiler, node: nodes.Print) -> Action:
    items = [_printed(compiler, item) for item in node.items]
    first, texts = items[0], gathering(items)

    def one(rt: Runtime) -> str:
        text = first(rt)
        return text + rt.ors if len(text) < LARGE else rt.join("", [text, rt.ors])

    def several(rt: Runtime) -> str:
        return rt.join(rt.ofs, texts(rt)) + rt.ors

    line = several if len(items) > 1 else one if node.terminated else first
    if node.destination is None:
        return Action(lambda rt: rt.write(line(rt)))
    operator, name = node.destination.operator, compiler.text(node.destination.name)

    def redirected(rt: Runtime) -> None:
        destination, text = name(rt), line(rt)
        rt.budget.charge(len(text) + ITEM_COST)
        rt.channels.writer(operator, destination, rt.environment).write(text)

    return Action(redirected)


def _printed(compiler: Compiler, node: nodes.Expression) -> Run[str]:
    code = compiler.code(node)
    # A number that was assigned to a field has its text from CONVFMT, but prints with OFMT.
    if code.kind is Kind.TEXT or (code.kind is Kind.FIELD and not compiler.sets_formats):
        return as_text(code)
    value = as_value(code)
    return lambda rt: rt.printed(value(rt))


_RULES: dict[type, Callable[[Compiler, Any], Action]] = {
    nodes.Assignment: _assignment,
    nodes.Block: _block,
    nodes.If: _if,
    nodes.Loop: _loop,
    nodes.ForIn: _for_in,
    nodes.Switch: _switch,
    nodes.Jump: _jump,
    nodes.Delete: _delete,
    nodes.Print: _print,
}
