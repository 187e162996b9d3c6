"""`declare`, `typeset`, `local`, `export` and `readonly`."""

import re
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from shell.builtins.arguments import signed_options
from shell.builtins.listing import function_text, list_variables
from shell.errors import CommandError
from shell.expand import arrays, references, subscripts, words
from shell.expand.declarations import ATTRIBUTES, attribute_letters, declaration
from shell.expand.references import AssignmentError, is_name
from shell.interp.assignments import ArrayArgument
from shell.interp.processes import Process
from shell.state.arrays import ELEMENT_COST, Array, AssociativeArray, IndexedArray
from shell.state.special import COMPUTED
from shell.state.variables import LOWER, NAMEREF, READONLY, UPPER, CommandScope, NameRef, Scope
from shell.syntax import parse_array

_ARGUMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)(?:\[(.+?)\])?(?:(\+?=)(.*))?", re.S)


class _Request(NamedTuple):
    """What the options ask of each variable."""

    add: int
    remove: int
    kind: type[Array] | None
    #: `+a` or `+A`.
    drops_array: bool


@lru_cache(maxsize=128)
def _request(on: str, off: str) -> _Request:
    add, remove = (sum(flag for letter, flag in ATTRIBUTES.items() if letter in given) for given in (on, off))
    remove |= (UPPER if add & LOWER else 0) | (LOWER if add & UPPER else 0)
    kind = AssociativeArray if "A" in on else IndexedArray if "a" in on else None
    return _Request(add & ~remove, remove, kind, "a" in off or "A" in off)


def run_declare(process: Process, args: list[str]) -> int:
    on, off, names = signed_options(args, "aAfFgilnprtux")
    if "f" in on or "F" in on or "f" in off:
        return _functions(process, on, off, names)
    if "p" in on or not names:
        return _show(process, names, on) if on or names else list_variables(process)
    if "g" not in on:
        return _declare_each(process, names, _request(on, off), process.variables.function_scope())
    status = 0
    for arg in names:
        with process.variables.global_binding(re.split(r"[\[+=]", arg, maxsplit=1)[0]):
            status |= _declare_each(process, [arg], _request(on, off), None)
    return status


def run_local(process: Process, args: list[str]) -> int:
    scope = process.variables.function_scope()
    if scope is None:
        # bash has assigned array literals by the time it finds that out.
        _declare_each(process, [arg for arg in args if isinstance(arg, ArrayArgument)], _PLAIN, None)
        raise CommandError("can only be used in a function")
    if args and args[0][:1] not in "-+":
        return _declare_each(process, args, _PLAIN, scope)
    if args == ["-"]:
        scope.options = scope.options or process.options
        return 0
    if args[:1] in ([], ["-p"]):
        names = [name for name in args[1:] or sorted(scope) if name in scope]
        return (_show(process, names, "") if names else 0) or int(len(names) < len(args[1:]))
    return run_declare(process, args)


def run_export(process: Process, args: list[str]) -> int:
    on, _, names = signed_options(args, "aAfnp")
    return _mark(process, names, on.replace("n", ""), "x") if "n" in on else _mark(process, names, f"{on}x", "")


def run_readonly(process: Process, args: list[str]) -> int:
    on, _, names = signed_options(args, "aAfp")
    return _mark(process, names, f"{on}r", "")


def _mark(process: Process, names: list[str], on: str, off: str) -> int:
    if "f" in on:
        return _functions(process, on, off, names)
    if not names:
        return _show(process, [], on + off)
    if invalid := [name for name in names if "[" in name.partition("=")[0]]:
        raise CommandError(f"`{invalid[0].partition('=')[0]}': not a valid identifier")
    status = _declare_each(process, names, _request(on, off), None)
    # x=1 export x makes the temporary value last.
    if process.variables.scopes and type(scope := process.variables.scopes[-1]) is CommandScope:
        for name in names:
            scope.pop(name.partition("=")[0].rstrip("+"), None)
    return status


def _declare_each(process: Process, args: list[str], request: _Request, scope: Scope | None) -> int:
    """With a `scope`, the variables become local to it."""
    status, variables = 0, process.variables
    for arg in args:
        name, equals, value = arg.partition("=")
        try:
            if request is _PLAIN and type(arg) is str and name not in variables.guarded and is_name(name) and equals:
                if scope is not None:
                    variables.make_local(scope, name)
                references.assign(process, name, value)
            else:
                _declare(process, arg, request, scope)
        except AssignmentError as error:
            process.report(f"{process.argv[0]}: {error.message}")
            status = 1
    return status


def _declare(process: Process, arg: str, request: _Request, scope: Scope | None) -> None:
    match = _ARGUMENT.fullmatch(arg)
    if match is None:
        raise AssignmentError(f"`{arg}': not a valid identifier")
    name, subscript, operator, value = match.groups()
    variables = process.variables
    if request.add & NAMEREF and value == name:
        if scope is None:
            raise AssignmentError(f"{name}: nameref variable self references not allowed")
        return  # With `local -n list=list`, the name already means the caller's variable.
    if scope is not None:
        references.writable_flags(process, name)
        variables.make_local(scope, name)
        if request is _PLAIN and arg == name:
            return
    if not (request.add | request.remove) & NAMEREF and type(variables.values.get(name)) is NameRef:
        name, inner = references.follow(process, name)
        subscript = subscript or inner
    process.budget.charge(ELEMENT_COST + len(name))
    _apply_attributes(process, name, request, changes_value=bool(operator), subscripted=subscript is not None)
    if request.add & NAMEREF:
        _make_nameref(process, name, value)
    elif operator:
        _assign(process, name, subscript, arg, value, operator == "+=")
    if request.add & READONLY:
        variables.attributes[name] |= READONLY


def _apply_attributes(
    process: Process, name: str, request: _Request, *, changes_value: bool, subscripted: bool
) -> None:
    variables = process.variables
    flags, value = variables.attributes.get(name, 0), variables.values.get(name)
    if changes_value or request.remove & READONLY:
        references.writable_flags(process, name)
    if isinstance(value, Array):
        if request.drops_array:
            raise AssignmentError(f"{name}: cannot destroy array variables in this way")
        if request.kind is not None and type(value) is not request.kind:
            kinds = ("associative", "indexed") if request.kind is IndexedArray else ("indexed", "associative")
            raise AssignmentError("{}: cannot convert {} to {} array".format(name, *kinds))
    elif request.kind is not None or subscripted:
        array = variables.put_array(name, (request.kind or IndexedArray)())
        if value is not None:
            array.set(array.first_key, str(value))
    elif isinstance(value, NameRef) and request.remove & NAMEREF:
        variables.values[name] = value.target
    variables.attributes[name] = (flags | request.add & ~(READONLY | NAMEREF)) & ~request.remove


def _make_nameref(process: Process, name: str, target: str | None) -> None:
    current = process.variables.values.get(name)
    if isinstance(current, Array):
        raise AssignmentError(f"{name}: reference variable cannot be an array")
    if target is None and isinstance(current, str | int):
        target = str(current)
    if target is not None:
        references.point_nameref(process, name, target)
    process.variables.attributes[name] |= NAMEREF


def _assign(process: Process, name: str, subscript: str | None, arg: str, value: str, append: bool) -> None:
    current = process.variables.values.get(name)
    if isinstance(arg, ArrayArgument):
        arrays.assign_array(process, name, arg.items, append)
    elif subscript is not None:
        references.assign_element(process, name, subscripts.from_text(subscript), value, append)
    elif isinstance(current, Array) and value.startswith("(") and value.endswith(")"):
        items = arrays.compile_items(words.parse_at_run_time(process, parse_array, value))
        arrays.assign_array(process, name, items(process, isinstance(current, AssociativeArray)), append)
    else:
        references.assign(process, name, value, append)


_PLAIN = _request("", "")


def _show(process: Process, names: list[str], letters: str) -> int:
    variables, status = process.variables, 0
    if not names:
        wanted = set(letters) - {"p", "g"}
        declared = [name for name in variables.names() if name not in COMPUTED]
        names = [name for name in declared if not wanted or wanted & set(attribute_letters(process, name))]
    for name in names:
        if (
            name in variables.values
            or name in variables.attributes
            or name in COMPUTED
            or name in (variables.function_scope() or ())
        ):
            process.stdout.write(f"{declaration(process, name)}\n")
        else:
            process.report(f"{process.argv[0]}: {name}: not found")
            status = 1
    return status


def _functions(process: Process, on: str, off: str, names: list[str]) -> int:
    functions, status = process.functions, 0
    changes = {field: letter in on for letter, field in (("x", "exported"), ("r", "readonly")) if letter in on + off}
    for name in names or sorted(functions):
        function = functions.get(name)
        if function is None:
            if changes or "p" in on:
                process.report(f"{process.argv[0]}: {name}: not a function")
            status = 1
        elif names and changes:
            exported, readonly = changes.get("exported", function.exported), changes.get("readonly", False)
            functions[name] = replace(function, exported=exported, readonly=readonly or function.readonly)
        elif all(getattr(function, field) for field in changes):
            heading = f"declare -f{'r' * function.readonly}{'x' * function.exported} {name}\n"
            if "F" in on:
                process.stdout.write(f"{name}\n" if names and "p" not in on else heading)
            else:
                marked = not names and (function.exported or function.readonly)
                process.stdout.write(function_text(function) + heading * marked)
    return status
