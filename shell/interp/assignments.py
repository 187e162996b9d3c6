"""Assignments: on their own, before a command, and as the arguments of `declare` and its kin."""

from collections.abc import Callable
from itertools import islice, takewhile
from typing import TYPE_CHECKING, Self, TypeAlias, cast

from shell.costs import ENTRY_COST, text_size
from shell.errors import ExpansionError
from shell.expand import arithmetic, arrays, braces, references, subscripts, words
from shell.interp import invocation
from shell.state.arrays import AssociativeArray
from shell.state.shell import State
from shell.state.variables import EXPORT, NAMEREF, READONLY
from shell.syntax import nodes
from shell.syntax.simple import as_word
from shell.text.quoting import quoted_if_needed

if TYPE_CHECKING:
    from shell.interp.processes import Process

_MOST_OPTIONS = 20
#: Gives the value that it assigned, for `set -x`.
Assign: TypeAlias = Callable[[State], object]


class ArrayArgument(str):
    """`name=(…)` as an argument. Its text is the name."""

    items: arrays.Items
    node: nodes.Assignment

    @classmethod
    def of(cls, node: nodes.Assignment, items: arrays.Items) -> Self:
        argument = cls(node.name)
        argument.node, argument.items = node, items
        return argument


def traced(node: nodes.Assignment, value: object) -> str:
    if isinstance(node.value, list):
        return node.source
    return _head(node) + (quoted_if_needed(str(value), trace=True) if value != "" else "")


def _head(node: nodes.Assignment) -> str:
    subscript = "" if node.subscript is None else f"[{node.subscript.source}]"
    return f"{node.name}{subscript}{'+' * node.append}="


def compile_assignment(node: nodes.Assignment) -> Assign:
    name, append = node.name, node.append
    if isinstance(node.value, list):
        return _array_assignment(node, arrays.compile_items(node.value))
    value = _value(node.value)
    if node.subscript is not None and not node.subscript.source:
        return words.failing(f"{name}[]: bad array subscript")
    if node.subscript is not None:
        subscript = subscripts.compile_subscript(node.subscript)

        def assign_element(state: State) -> object:
            references.assign_element(state, name, subscript, result := value(state), append)
            return result

        def hold_and_assign_element(state: State) -> object:
            """`a[$(f)]=$x$y` keeps its value for as long as `f` runs."""
            with state.budget.holding() as hold:
                hold((result := value(state)).__sizeof__())
                references.assign_element(state, name, subscript, result, append)
            return result

        return hold_and_assign_element if words.may_run_commands(node.subscript) else assign_element

    def assign(state: State) -> object:
        result = value(state)
        variables = state.variables
        if append or name in variables.guarded:
            references.assign(state, name, result, append)
            return result
        if type(result) is str:
            budget = state.budget
            budget.room -= result.__sizeof__() + ENTRY_COST
            if budget.room < 0:
                budget.audit(result.__sizeof__())
        variables.values[name] = result
        return result

    return assign


def _value(word: nodes.Word) -> Callable[[State], str | int]:
    if len(word.parts) == 1 and type(word.parts[0]) is nodes.ArithmeticExpansion:
        return arithmetic.compile_arithmetic(word.parts[0].text)
    return words.compile_text(word, assignment=True)


def _array_assignment(node: nodes.Assignment, items: arrays.ItemsExpander) -> Assign:
    name = node.name

    def assign(state: State) -> None:
        if node.subscript is not None:
            raise _list_in_element(node)
        associative = type(references.lookup(state, name)) is AssociativeArray
        arrays.assign_array(state, name, items(state, associative), node.append)

    return assign


def _list_in_element(node: nodes.Assignment) -> ExpansionError:
    return ExpansionError(f"{_head(node)[:-1]}: cannot assign list to array member")


def compile_temporary(node: nodes.Assignment) -> Assign:
    """`name=value command`: binds into the innermost scope, which the caller has opened."""
    word = node.value
    if isinstance(word, list):  # An array cannot be exported, so bash passes its text.
        word = nodes.Word([nodes.Quoted(node.source.partition("=")[2])], "")
    value = words.compile_text(word, assignment=True)

    def assign(state: State) -> object:
        name, text, variables = node.name, value(state), state.variables
        flags = variables.attributes.get(name, 0)
        if flags & NAMEREF:
            name = references.follow(state, name)[0]
            flags = variables.attributes.get(name, 0)
        if flags & READONLY or node.subscript is not None:
            state.report(f"{name}: readonly variable" if flags & READONLY else f"`{name}[…]': not a valid identifier")
            return text
        if node.append:
            text = str(references.converted(state, flags, references.scalar(state, name), text))
        state.budget.charge(text_size(text))
        variables.scopes[-1].setdefault(name, (variables.values.get(name), variables.attributes.get(name)))
        variables.values[name] = text
        variables.attributes[name] = EXPORT
        return text

    return assign


def compile_argument(node: nodes.Assignment) -> words.Fields:
    """An argument of `declare`: neither split nor globbed."""
    head = _head(node)
    if isinstance(node.value, list):
        items = arrays.compile_items(node.value)

        def add_array(state: State, fields: list[str]) -> None:
            if node.subscript is not None:
                raise _list_in_element(node)
            associative = any(field[:1] == "-" and "A" in field for field in fields) or _stays_associative(
                state, fields[0], node.name
            )
            argument = ArrayArgument.of(node, items(state, associative))
            # In `local list=("$@") count=${#list[@]}`, bash has assigned the array before it expands the next word.
            # The command itself then sees only the name, unless it has a failure to repeat.
            fields.append(argument if _declare_now(state, fields, argument) else node.name)

        return add_array
    if "{" in node.source and braces.active_tokens(node.value.parts):
        return words.compile_fields(as_word(node))
    value = words.compile_text(node.value, assignment=True)
    return lambda state, fields: fields.append(head + value(state))


def _declare_now(state: State, fields: list[str], argument: ArrayArgument) -> int:
    options = takewhile(lambda field: field.startswith(("-", "+")), islice(fields, 1, _MOST_OPTIONS))
    return invocation.invoke(cast("Process", state), [fields[0], *options, argument], use_functions=False)


def _stays_associative(state: State, command: str, name: str) -> bool:
    """Whether the argument is for an associative array that exists already, rather than for a new local."""
    variables = state.variables
    is_same = command in ("export", "readonly") or variables.owner(name) is variables.function_scope()
    return is_same and type(references.lookup(state, name)) is AssociativeArray
