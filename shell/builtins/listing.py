"""Printing the shell's variables and functions, for `set`, `declare` and `type`."""

from dataclasses import replace

from shell.errors import CommandError
from shell.expand.declarations import (
    array_literal,
    attribute_letters,
    charge_for_quoting,
    declaration,
    has_value,
    is_declared,
)
from shell.expand.references import is_name
from shell.state.arrays import Array
from shell.state.shell import Function, State
from shell.state.special import COMPUTED
from shell.state.variables import NameRef
from shell.text.quoting import quoted_if_needed


def function_text(function: Function) -> str:
    from shell.syntax.printer import unparse_function

    return unparse_function(function.definition).rstrip("\n") + "\n"


def list_variables(state: State) -> int:
    for name, value in sorted(state.variables.values.items()):
        if not (is_name(name) and has_value(state, name)):  # The environment can hold any name.
            continue
        charge_for_quoting(state, value)
        if isinstance(value, Array):
            text = array_literal(value)
        else:
            text = value.target if isinstance(value, NameRef) else str(value)
            text = text and quoted_if_needed(text)
        state.stdout.write(f"{name}={text}\n")
    for _, function in sorted(state.functions.items()):
        state.stdout.write(function_text(function))
    return 0


def show_declarations(state: State, names: list[str], letters: str) -> int:
    """`declare -p`. Without names: the variables of the kind that `letters` asks for, with any of its attributes."""
    status = 0
    kinds, attributes = set(letters) & set("aA"), set(letters) - set("aAgpI")

    def is_wanted(name: str) -> bool:
        own = attribute_letters(state, name)
        return name not in COMPUTED and all(wanted.intersection(own) for wanted in (kinds, attributes) if wanted)

    for name in names or filter(is_wanted, state.variables.names()):
        if is_declared(state, name):
            state.stdout.write(f"{declaration(state, name)}\n")
        else:
            state.report(f"{state.argv[0]}: {name}: not found")
            status = 1
    return status


def declare_functions(state: State, on: str, off: str, names: list[str]) -> int:
    """`declare -f` and `-F`, which print functions unless there are attributes to give them."""
    if names and (refused := set(on) & set("aAin")):
        raise CommandError(f"-{min(refused)}: invalid option for functions")
    functions, status = state.functions, 0
    changes = {field: letter in on for letter, field in (("x", "exported"), ("r", "readonly")) if letter in on + off}
    for name in names or sorted(functions):
        function = functions.get(name)
        if function is None:
            if changes or "p" in on:
                state.report(f"{state.argv[0]}: {name}: not a function")
            status = 1
        elif names and function.readonly and "r" in off:
            state.report(f"{state.argv[0]}: {name}: readonly function")
            status = 1
        elif names and (changes or "t" in on + off):
            exported, readonly = changes.get("exported", function.exported), changes.get("readonly", function.readonly)
            traced = "t" in on or (function.traced and "t" not in off)
            functions[name] = replace(function, exported=exported, readonly=readonly, traced=traced)
        elif all(getattr(function, field) for field in changes):
            heading = f"declare -f{'r' * function.readonly}{'x' * function.exported} {name}\n"
            if "F" in on:
                state.stdout.write(f"{name}\n" if names and "p" not in on else heading)
            else:
                marked = not names and (function.exported or function.readonly)
                state.stdout.write(function_text(function) + heading * marked)
    return status
