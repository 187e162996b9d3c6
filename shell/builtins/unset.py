"""`unset`."""

from shell.builtins.arguments import builtin_options
from shell.errors import CommandError
from shell.expand import references, subscripts
from shell.expand.declarations import is_declared
from shell.expand.references import AssignmentError
from shell.interp.processes import Process
from shell.state.arrays import Array, AssociativeArray, IndexedArray
from shell.state.variables import NAMEREF, READONLY

_OPTIONS = builtin_options("f v n")


def run_unset(process: Process, args: list[str]) -> int:
    options, status = _OPTIONS.parse(args), 0
    if "f" in options and "v" in options:
        raise CommandError("cannot simultaneously unset a function and a variable")
    variables = process.variables
    for operand in options.operands:
        reference = None if "f" in options else references.split_reference(operand)
        try:
            if reference is None and "v" in options:
                raise AssignmentError(f"`{operand}': not a valid identifier")
            is_variable = operand in variables.values or operand in variables.attributes
            if reference is None or (operand in process.functions and not is_variable and "v" not in options):
                _unset_function(process, operand)
            elif "n" not in options or variables.attributes.get(reference[0], 0) & NAMEREF:
                _unset_variable(process, *reference, follow="n" not in options)
        except AssignmentError as error:
            process.report(f"unset: {error.message}")
            status = 1
    return status


def _unset_function(process: Process, name: str) -> None:
    if (function := process.functions.get(name)) and function.readonly:
        raise AssignmentError(f"{name}: cannot unset: readonly function")
    process.functions.pop(name, None)


def _unset_variable(process: Process, name: str, subscript: str | None, *, follow: bool) -> None:
    variables = process.variables
    if follow:
        name, inner = references.follow(process, name)
        subscript = subscript or inner
    if variables.attributes.get(name, 0) & READONLY:
        raise AssignmentError(f"{name}: cannot unset: readonly variable")
    value = variables.values.get(name)
    if subscript is None:
        variables.unset(name)
    elif isinstance(value, IndexedArray) and subscript in ("@", "*"):
        variables.put_array(name, IndexedArray([]))
    elif isinstance(value, Array):
        key = _key(process, value, subscript)
        variables.writable(name, value, process.budget).remove(references.checked_key(name, value, key))
    elif is_declared(process, name):
        if subscript in ("@", "*") or subscripts.from_text(subscript)(process, False):
            raise AssignmentError(f"{name}: not an array variable")
        variables.unset(name)


def _key(process: Process, array: Array, subscript: str) -> str | int:
    # In unset "m[$key]" the key has been expanded already, and may hold quotes or dollars of its own.
    if subscript in array.items:
        return subscript
    return subscripts.from_text(subscript)(process, isinstance(array, AssociativeArray))
