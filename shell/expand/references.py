"""Reading and assigning variables by name: through namerefs, into arrays, and under attributes."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

from shell.costs import ENTRY_COST, appended_size, text_size
from shell.errors import ExpansionError
from shell.expand import arithmetic, subscripts
from shell.expand.locales import rejoin_characters, starts_within_character
from shell.expand.splitting import current_ifs
from shell.state.arrays import Array, AssociativeArray, IndexedArray
from shell.state.shell import State
from shell.state.special import COMPUTED, assign_magic
from shell.state.variables import (
    CAPITAL,
    CONVERTING,
    EXPORT,
    INTEGER,
    LOWER,
    MAGIC,
    NAMEREF,
    READONLY,
    UPPER,
    NameRef,
    Value,
)
from shell.streams import CHUNK_SIZE
from shell.syntax.arithmetic import wrap
from shell.text.cases import lower_case, upper_case

#: Evaluates a subscript: to a key if the array is associative, else to an index.
Subscript: TypeAlias = Callable[[State, bool], str | int]

_REFERENCE = re.compile(r"([A-Za-z_][A-Za-z0-9_]*)(?:\[(.*)\])?", re.S)
_LONGEST_NAMEREF_CHAIN = 8


class AssignmentError(ExpansionError):
    """A variable refused a value. A builtin that meets this merely fails."""


def is_name(text: str) -> bool:
    return text.isidentifier() and text.isascii()


def split_reference(text: str) -> tuple[str, str | None] | None:
    """The name and subscript text of `name` or `name[subscript]`; None if it is neither."""
    match = _REFERENCE.fullmatch(text)
    return None if match is None or match[2] == "" else (match[1], match[2])


def follow(state: State, name: str) -> tuple[str, str | None]:
    """The variable that `name` leads to through namerefs, and the subscript if it leads to an element."""
    values, subscript, start = state.variables.values, None, name
    for _ in range(_LONGEST_NAMEREF_CHAIN):
        value = values.get(name)
        if type(value) is not NameRef:
            return name, subscript
        name, inner = split_reference(value.target) or (value.target, None)
        subscript = subscript or inner
    state.warn(f"{start}: circular name reference")
    return "", None


def lookup(state: State, name: str) -> str | int | Array | None:
    """A variable's whole value."""
    value: Value | None = state.variables.values.get(name)
    if type(value) is NameRef:
        name, subscript = follow(state, name)
        if subscript is not None:
            return arithmetic.one_variable_deeper(state, partial(_referenced_element, name, subscript), name)
        value = state.variables.values.get(name)
    if value is None and name in COMPUTED:
        value = COMPUTED[name](state)
    assert not isinstance(value, NameRef)
    return value


def _referenced_element(name: str, subscript: str, state: State) -> str | None:
    if subscript not in ("@", "*"):
        return element(state, name, subscripts.from_text(subscript))
    value = lookup(state, name)
    if not isinstance(value, Array):
        return scalar(state, name)
    return (current_ifs(state)[:1] if subscript == "*" else " ").join(value.in_order().values())


def scalar(state: State, name: str) -> str | None:
    """`$name`, or None if it is unset."""
    value = lookup(state, name)
    if isinstance(value, Array):
        return value.items.get(value.first_key)
    return None if value is None else str(value)


def element(state: State, name: str, subscript: Subscript, *, strict: bool = False) -> str | None:
    """An index before the start is reported; with `strict`, it is an error."""
    array = lookup(state, name)
    if type(array) is AssociativeArray:
        return array.items.get(subscript(state, True))
    index = int(subscript(state, False))
    if isinstance(array, IndexedArray):
        if index >= -array.end:
            return array.items.get(index if index >= 0 else index + array.end)
    elif index >= 0:
        return None if index or array is None else str(array)
    if strict and array is not None:
        raise ExpansionError(f"{name}: bad array subscript")
    state.report(f"{name}: bad array subscript")
    return None


def assign(state: State, name: str, value: str | int, append: bool = False) -> None:
    """`name=value` or `name+=value`."""
    variables = state.variables
    if type(value) is str:
        budget = state.budget
        budget.room -= value.__sizeof__() + len(name) + ENTRY_COST
        if budget.room < 0:
            budget.audit(value.__sizeof__())
    if name in variables.guarded:
        _assign_guarded(state, name, value, append)
    elif append:
        _append(state, name, str(value))
    else:
        variables.values[name] = value


def _append(state: State, name: str, text: str) -> None:
    values = state.variables.values
    if type(grown := values.get(name)) is str and len(grown) > CHUNK_SIZE:
        state.budget.charge(appended_size(grown, text))
    # With no other reference to it, CPython grows the string in place, which keeps `x+=…` linear.
    grown = str(values.pop(name, ""))
    grown += text
    if not text.isascii() and starts_within_character(text):
        grown = rejoin_characters(grown, len(grown) - len(text))
    values[name] = grown


def _assign_guarded(state: State, name: str, value: str | int, append: bool) -> None:
    values, attributes = state.variables.values, state.variables.attributes
    if attributes.get(name, 0) & NAMEREF:
        name, subscript = _follow_to_assign(state, name)
        if subscript is not None:
            assign_element(state, name, subscripts.from_text(subscript), value, append)
            return
        if attributes.get(name, 0) & NAMEREF:
            point_nameref(state, name, str(value))
            return
    flags = writable_flags(state, name)
    if isinstance(values.get(name), Array):
        assign_element(state, name, lambda _, associative: "0" if associative else 0, value, append)
    elif flags & MAGIC:
        assign_magic(state, name, int(converted(state, INTEGER, scalar(state, name) if append else None, value)))
    elif flags & CONVERTING:
        values[name] = converted(state, flags, scalar(state, name) if append else None, value)
    elif append:
        _append(state, name, str(value))
    else:
        values[name] = value
    if "allexport" in state.options:
        attributes[name] = flags | EXPORT


def _follow_to_assign(state: State, name: str) -> tuple[str, str | None]:
    target = follow(state, name)
    if not target[0]:
        raise AssignmentError(f"{name}: circular name reference")
    return target


def point_nameref(state: State, name: str, target: str) -> None:
    if split_reference(target) is None:
        raise AssignmentError(f"`{target}': invalid variable name for name reference")
    state.variables.values[name] = NameRef(target)


def writable_flags(state: State, name: str) -> int:
    flags = state.variables.attributes.get(name, 0)
    if flags & READONLY:
        raise AssignmentError(f"{name}: readonly variable")
    return flags


def converted(state: State, flags: int, appended_to: str | None, value: str | int) -> str | int:
    """What a variable with these attributes stores for `value`."""
    if flags & INTEGER:
        number = value if isinstance(value, int) else arithmetic.evaluate(state, value)
        return wrap(arithmetic.evaluate(state, appended_to) + number) if appended_to else number
    text = f"{appended_to}{value}" if appended_to else str(value)
    if flags & CAPITAL:
        return upper_case(text[:1]) + lower_case(text[1:])
    return lower_case(text) if flags & LOWER else upper_case(text) if flags & UPPER else text


def array_to_change(state: State, name: str) -> tuple[Array, int]:
    """The array to assign into, and its attributes. A scalar becomes element 0 of a new one."""
    variables = state.variables
    value = variables.values.get(name)
    if type(value) is NameRef:
        name, subscript = _follow_to_assign(state, name)
        if subscript is not None:
            raise AssignmentError(f"`{name}[{subscript}]': not a valid identifier")
        value = variables.values.get(name)
    flags = writable_flags(state, name)
    if isinstance(value, Array):
        return variables.writable(name, value, state.budget), flags
    variables.attributes[name] = flags = flags & ~NAMEREF
    return variables.put_array(name, IndexedArray(None if value is None else [str(value)])), flags


def checked_key(name: str, array: Array, key: str | int) -> str | int:
    """`key`, with a negative index counted from the end."""
    if isinstance(array, IndexedArray) and isinstance(key, int) and key < 0:
        key += array.end
        if key < 0:
            raise AssignmentError(f"{name}[{key - array.end}]: bad array subscript")
    elif key == "":
        raise AssignmentError(f"{name}[]: bad array subscript")
    return key


def locate_element(state: State, name: str, subscript: Subscript) -> tuple[Array, int, str | int]:
    """The array to assign into, its attributes, and the element's key."""
    value = lookup(state, name)
    if value is None and state.variables.attributes.get(name, 0) & NAMEREF and name not in state.variables.values:
        raise AssignmentError(f"{name}: the name reference has no target")
    key = subscript(state, type(value) is AssociativeArray)
    array, flags = array_to_change(state, name)
    return array, flags, checked_key(name, array, key)


def assign_element(state: State, name: str, subscript: Subscript, value: str | int, append: bool = False) -> None:
    array, flags, key = locate_element(state, name, subscript)
    store(state, array, flags, key, value, append)


def store(state: State, array: Array, flags: int, key: str | int, value: str | int, append: bool) -> None:
    if flags or append:
        value = converted(state, flags, array.items.get(key) if append else None, value)
    text = str(value)
    state.budget.charge(text_size(text) + ENTRY_COST + (text_size(key) if type(key) is str else 0))
    array.set(key, text)


def assign_reference(state: State, reference: str, value: str) -> None:
    """Assign to a name that a builtin was given, as in `read 'a[1]'`."""
    if is_name(reference):
        assign(state, reference, value)
        return
    name, subscript = split_reference(reference) or ("", None)
    if subscript is None:
        raise AssignmentError(f"`{reference}': not a valid identifier")
    assign_element(state, name, subscripts.from_text(subscript), value)


def is_set(state: State, reference: str) -> bool:
    """`[[ -v reference ]]`."""
    if reference.isdecimal() and len(reference) < 10:
        return int(reference) <= len(state.positional)
    name, subscript = split_reference(reference) or ("", None)
    if subscript is None:
        return scalar(state, name) is not None
    return has_element(state, name, subscript, subscripts.from_text)


def has_element(state: State, name: str, subscript: str, reading: Callable[[str], Subscript] | None = None) -> bool:
    value = lookup(state, name)
    if subscript in ("@", "*") and type(value) is not AssociativeArray:
        return bool(value.items) if isinstance(value, Array) else value is not None
    return subscript != "" and element(state, name, (reading or subscripts.from_expanded)(subscript)) is not None
