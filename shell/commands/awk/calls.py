"""The program's own functions."""

from collections.abc import Callable
from typing import Any

from shell.commands.awk import nodes
from shell.commands.awk.compiler import Code, Compiler, Kind, Run, element, failing, gathering, rule
from shell.commands.awk.runtime import Runtime
from shell.commands.awk.statements import compile_statement, signalling
from shell.commands.awk.values import UNSET, Scalar

#: How many levels of the syntax tree fit on one Python stack, at two frames or fewer each.
STACK_LEVELS = 400


def compile_function(compiler: Compiler, name: str) -> Callable[[Runtime, list[Any]], Scalar]:
    definition = compiler.scopes.definitions[name]
    compiler.scopes.function, compiler.section = name, "function"
    count = len(definition.parameters)
    start = compiler.scopes.slot(definition.parameters[0]) if count else 0
    own_cells, unset = slice(start, start + count), [UNSET] * count
    body = signalling(compile_statement(compiler, definition.body))
    levels = len(nodes.levels(definition.body)) + 2
    compiler.scopes.function = ""

    def invoke(rt: Runtime, arguments: list[Any]) -> Scalar:
        budget, cells, frames, room = rt.budget, rt.cells, rt.frames, rt.stack_room
        budget.fuel -= 1
        if budget.fuel < 0:
            budget.refuel()
        if len(frames) >= budget.limits.max_depth:
            raise budget.too_deep()
        frames.append(cells[own_cells])
        cells[own_cells] = arguments if len(arguments) == count else (arguments + unset)[:count]
        try:
            rt.stack_room = (room if room > levels else STACK_LEVELS) - levels
            returned = body(rt) if room > levels else _on_fresh_stack(rt, body)
        finally:
            rt.stack_room = room
            cells[own_cells] = frames.pop()
        return returned[0] if returned else UNSET

    return invoke


def _on_fresh_stack(rt: Runtime, body: Run[Any]) -> Any:
    return rt.context.scheduler.on_fresh_stack(lambda: body(rt))


@rule(nodes.Call)
def _call(compiler: Compiler, node: nodes.Call) -> Code:
    name, scopes, functions = node.name, compiler.scopes, compiler.functions
    if name not in scopes.definitions:
        return Code(Kind.ANY, failing(f"function `{name}' not defined"))
    parameters = scopes.definitions[name].parameters
    arguments = [
        _argument(compiler, argument, place < len(parameters) and (name, parameters[place]) in scopes.arrays)
        for place, argument in enumerate(node.arguments)
    ]
    values = gathering(arguments)
    return Code(Kind.ANY, lambda rt: functions[name](rt, values(rt)))


def _argument(compiler: Compiler, node: nodes.Expression, for_array: bool) -> Run[Any]:
    """What is unset becomes an array before the call, if the function uses it as one, so that both see the same."""
    if for_array and isinstance(node, nodes.Element):
        outer, key_of = compiler.array(node.array), compiler.key(node.subscripts)

        def subarray(rt: Runtime) -> Any:
            array, key = outer(rt), key_of(rt)
            if element(rt, array, key) is UNSET:
                rt.store(array, key, {})
            return array[key]

        return subarray
    current = compiler.scalar_or_array(node)
    if not for_array or not isinstance(node, nodes.Variable):
        return current
    created = compiler.array(node)
    return lambda rt: created(rt) if (value := current(rt)) is UNSET else value
