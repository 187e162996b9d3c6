"""Printing the shell's variables and functions, for `set`, `declare` and `type`."""

from shell.expand.declarations import array_literal
from shell.state.arrays import Array
from shell.state.shell import Function, State
from shell.state.variables import NameRef
from shell.text.quoting import quoted_if_needed


def function_text(function: Function) -> str:
    from shell.syntax.printer import unparse_function

    return unparse_function(function.definition).rstrip("\n") + "\n"


def list_variables(state: State) -> int:
    for name, value in sorted(state.variables.values.items()):
        if isinstance(value, Array):
            text = array_literal(value)
        else:
            text = value.target if isinstance(value, NameRef) else str(value)
            text = text and quoted_if_needed(text)
        state.stdout.write(f"{name}={text}\n")
    for _, function in sorted(state.functions.items()):
        state.stdout.write(function_text(function))
    return 0
