"""`declare`, `typeset`, `local`, `export` and `readonly`."""

import re
from functools import lru_cache
from typing import NamedTuple

from shell.builtins.arguments import signed_options
from shell.builtins.listing import declare_functions, list_variables, show_declarations
from shell.costs import ENTRY_COST
from shell.errors import CommandError, ExpansionError
from shell.expand import arrays, references, subscripts, words
from shell.expand.declarations import ATTRIBUTES, is_declared
from shell.expand.references import AssignmentError, is_name
from shell.interp.assignments import ArrayArgument
from shell.interp.processes import Process
from shell.state.arrays import Array, AssociativeArray, IndexedArray
from shell.state.variables import CASES, EXPORT, NAMEREF, READONLY, CommandScope, NameRef, Scope
from shell.syntax import parse_array

_LETTERS = "aAcfFgiIlnprtux"
#: A subscript ends at the first `]` before an `=`, unless that closes a subscript of its own.
_ARGUMENT = re.compile(r"([A-Za-z_][A-Za-z0-9_]*+)(?:\[((?>[^\[\]]|\[[^\[\]]*+\])++|.+?)\])?(?:(\+?=)(.*))?", re.S)


class _Request(NamedTuple):
    """What the options ask of each variable."""

    add: int
    remove: int
    kind: type[Array] | None
    #: `+a` or `+A`.
    drops_array: bool
    #: `-I`: a new local starts as a copy of what it hides.
    inherits: bool
    #: For `export` and `readonly`, which take no subscripts, and make an array only when they assign one.
    only_marks: bool


class _Argument(NamedTuple):
    name: str
    subscript: str | None
    append: bool
    value: str | arrays.Items | None


@lru_cache(maxsize=128)
def _request(on: str, off: str, only_marks: bool = False) -> _Request:
    add, remove = (sum(flag for letter, flag in ATTRIBUTES.items() if letter in given) for given in (on, off))
    if cases := add & CASES:  # One replaces the others; two cancel out.
        remove |= CASES & ~cases if cases.bit_count() == 1 else CASES
    kind = AssociativeArray if "A" in on else IndexedArray if "a" in on else None
    return _Request(add & ~remove, remove, kind, "a" in off or "A" in off, "I" in on, only_marks)


def run_declare(process: Process, args: list[str]) -> int:
    on, off, names = signed_options(args, _LETTERS)
    if "f" in on or "F" in on or "f" in off:
        return declare_functions(process, on, off, names)
    if "p" in on or not names:
        return show_declarations(process, names, on) if on.strip("g") or names else list_variables(process)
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
    on, _, names = signed_options(args, _LETTERS)
    if names and "p" not in on:
        return run_declare(process, args)
    if not names and scope.options is not None:
        process.stdout.write("local -\n")
    found = [name for name in names or sorted(scope) if name in scope]
    return (show_declarations(process, found, "") if found else 0) or int(len(found) < len(names))


def run_export(process: Process, args: list[str]) -> int:
    on, _, names = signed_options(args, "aAfnp")
    return _mark(process, names, on, "x")


def run_readonly(process: Process, args: list[str]) -> int:
    on, _, names = signed_options(args, "aAfnp")
    return _mark(process, names, on, "r")


def _mark(process: Process, names: list[str], options: str, letter: str) -> int:
    on, off = (options.replace("n", ""), letter.strip("r")) if "n" in options else (options + letter, "")
    if "f" in on:
        return declare_functions(process, on, off, names)
    if not names:
        return show_declarations(process, [], on + off)
    return _declare_each(process, names, _request(on, off, True), None)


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
            elif arg == "-" and scope is not None:
                scope.options = scope.options or process.options
            else:
                process.budget.expect(ENTRY_COST + len(arg))
                _declare(process, _parsed(arg, request), request, scope)
        except AssignmentError as error:
            if isinstance(arg, ArrayArgument) and scope is None:  # This fails as a plain assignment would.
                raise ExpansionError(error.message) from None
            process.report(f"{process.argv[0]}: {error.message}")
            status = 1
    return status


def _parsed(arg: str, request: _Request) -> _Argument:
    if isinstance(arg, ArrayArgument):
        return _Argument(arg.node.name, None, arg.node.append, arg.items)
    match = _ARGUMENT.fullmatch(arg)
    if match is None or (request.only_marks and match[2]):
        raise AssignmentError(f"`{arg[:200]}': not a valid identifier")
    return _Argument(match[1], match[2], match[3] == "+=", match[4])


def _declare(process: Process, argument: _Argument, request: _Request, scope: Scope | None) -> None:
    name, subscript, _, value = argument
    variables = process.variables
    process.budget.charge(ENTRY_COST + len(name))
    if request.add & NAMEREF and request.kind is None:
        _declare_nameref(process, argument, request, scope)
        return
    if scope is not None:
        _make_local(process, name, request, scope)
    elif request.only_marks and value is None and request.remove and not is_declared(process, name):
        return
    written = name
    if type(variables.values.get(name)) is NameRef:
        name, inner = references.follow(process, name)
        subscript = subscript or inner
    if request.only_marks and value is None:
        request = request._replace(kind=None)
    if name:
        _apply_attributes(process, name, request, changes_value=value is not None, subscripted=subscript is not None)
        _assign(process, _Argument(name, subscript, argument.append, value), request)
        variables.attributes[name] = variables.attributes.get(name, 0) | request.add & READONLY
    if request.remove & NAMEREF:
        _drop_nameref(process, written)
    if request.add & (EXPORT | READONLY) and type(owner := variables.owner(name)) is CommandScope:
        del owner[name]  # `x=1 export x` makes the temporary value last.


def _make_local(process: Process, name: str, request: _Request, scope: Scope) -> None:
    variables = process.variables
    if name in scope and scope is variables.scopes[-1]:
        return
    if variables.owner(name) is None:  # A caller's readonly local may be hidden, but not a readonly global.
        references.writable_flags(process, name)
    variables.make_local(scope, name)
    if request.inherits:
        value, flags = scope[name]
        variables.bind(name, (value.copy() if isinstance(value, Array) else value, flags))


def _declare_nameref(process: Process, argument: _Argument, request: _Request, scope: Scope | None) -> None:
    name, subscript, append, target = argument
    variables = process.variables
    if target == name and not append:
        if scope is None:
            raise AssignmentError(f"{name}: nameref variable self references not allowed")
        return  # With `local -n list=list`, the name already means the caller's variable.
    if scope is not None:
        _make_local(process, name, request, scope)
    current = variables.values.get(name)
    if isinstance(current, Array) or isinstance(target, list) or subscript is not None:
        raise AssignmentError(f"{name}: reference variable cannot be an array")
    if target is not None:
        references.writable_flags(process, name)
    if current is not None and (target is None or append):
        target = (current.target if isinstance(current, NameRef) else str(current)) + (target or "")
    if target is not None:
        references.point_nameref(process, name, target)
    variables.attributes[name] = (variables.attributes.get(name, 0) | request.add) & ~request.remove


def _drop_nameref(process: Process, name: str) -> None:
    variables = process.variables
    if variables.attributes.get(name, 0) & NAMEREF:
        variables.attributes[name] = references.writable_flags(process, name) & ~NAMEREF
        if isinstance(value := variables.values.get(name), NameRef):
            variables.values[name] = value.target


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
        flags &= ~NAMEREF
    variables.attributes[name] = (flags | request.add & ~(READONLY | NAMEREF)) & ~request.remove


def _assign(process: Process, argument: _Argument, request: _Request) -> None:
    name, subscript, append, value = argument
    current = process.variables.values.get(name)
    # Text in parentheses is read as an array literal, with its expansions, where an array is asked for or is there.
    takes_literal = request.kind is not None or (subscript is None and not request.only_marks)
    if takes_literal and isinstance(current, Array) and isinstance(value, str) and value[:1] + value[-1:] == "()":
        items = arrays.compile_items(words.parse_at_run_time(process, parse_array, value))
        value = items(process, isinstance(current, AssociativeArray))
    if isinstance(value, list):
        arrays.assign_array(process, name, value, append)
    elif value is not None and subscript is not None:
        references.assign_element(process, name, subscripts.from_text(subscript), value, append)
    elif value is not None:
        references.assign(process, name, value, append)


_PLAIN = _request("", "")
