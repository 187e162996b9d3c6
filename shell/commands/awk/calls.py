"""The program's own functions."""

from typing import Any

from shell.commands.awk import nodes
from shell.commands.awk.compiler import Code, Compiler, Kind, rule
from shell.commands.awk.runtime import Runtime
from shell.commands.awk.statements import compile_statement, step
from shell.commands.awk.trees import Statements, Tree, helper, name
from shell.commands.awk.values import UNSET, Array

_FUNCTION = """
STEP
if len(rt.frames) >= rt.stack_end:
    return rt.call_deeper(SELF, PARAMETERS)
rt.frames.append(lambda: (PARAMETERS,))
try:
    BODY
    return unset
finally:
    rt.frames.pop()
"""


def function_body(compiler: Compiler, awk_name: str, parameters: list[str]) -> Statements:
    compiler.count(2 * len(parameters))
    return compiler.statements(
        _FUNCTION,
        STEP=step(compiler),
        SELF=name(compiler.scopes.functions[awk_name]),
        PARAMETERS=list(map(name, parameters)),
        BODY=compile_statement(compiler, compiler.scopes.definitions[awk_name].body),
    )


@rule(nodes.Call)
def _call(compiler: Compiler, node: nodes.Call) -> Code:
    scopes = compiler.scopes
    if node.name not in scopes.definitions:
        return Code(Kind.SCALAR, compiler.failing(f"function `{node.name}' not defined"))
    compiler.calls = True
    function, parameters = name(scopes.functions[node.name]), scopes.definitions[node.name].parameters
    arguments = [
        _argument(compiler, argument, place < len(parameters) and (node.name, parameters[place]) in scopes.arrays)
        for place, argument in enumerate(node.arguments)
    ]
    source = "F(ARGUMENTS)" if len(arguments) <= len(parameters) else "F(*[ARGUMENTS][:COUNT])"
    return Code(Kind.SCALAR, compiler.expression(source, F=function, ARGUMENTS=arguments, COUNT=len(parameters)))


def _argument(compiler: Compiler, node: nodes.Expression, for_array: bool) -> Tree:
    """What is unset becomes an array before the call, if the function uses it as one, so that both see the same."""
    if for_array and isinstance(node, nodes.Element):
        array, key = compiler.array(node.array), compiler.key(node.subscripts)
        return compiler.expression("passed_element(rt, ARRAY, KEY)", ARRAY=array, KEY=key)
    current = compiler.scalar_or_array(node)
    if not for_array or not isinstance(node, nodes.Variable):
        return current
    return compiler.expression("CREATED if X is unset else X", X=current, CREATED=compiler.array(node))


@helper
def _passed_element(rt: Runtime, array: Array, key: str) -> Any:
    return rt.store(array, key, {}) if array.get(key, UNSET) is UNSET else array[key]
