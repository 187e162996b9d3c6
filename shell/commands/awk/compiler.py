"""Turns expressions into closures. The rules for nodes, and the built-in functions, register themselves here."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from typing import Any, NamedTuple, TypeAlias, TypeVar

from shell.budget import Budget
from shell.commands.awk import nodes
from shell.commands.awk.nodes import Expression
from shell.commands.awk.runtime import Runtime
from shell.commands.awk.scopes import Scopes
from shell.commands.awk.splitting import awk_pattern
from shell.commands.awk.values import UNSET, Array, Scalar, fatal, field_value, is_true, to_number
from shell.errors import CommandError
from shell.text.patterns import Pattern

T = TypeVar("T")
Run: TypeAlias = Callable[[Runtime], T]


class Kind(Enum):
    """What a closure is known to give, which saves looking at run time."""

    NUMBER = "a float"
    TEXT = "a string"
    TRUTH = "a bool, which stands for 1 or 0"
    FIELD = "a field's text, not yet marked as input"
    ANY = "any scalar"


class Code(NamedTuple):
    kind: Kind
    run: Run[Any]


class Builtin(NamedTuple):
    fewest: int
    most: int
    compile: Callable[[Compiler, list[Expression]], Code]


Rule: TypeAlias = Callable[["Compiler", Any], Code]
RULES: dict[type, Rule] = {}
BUILTINS: dict[str, Builtin] = {}


def rule(node_type: type) -> Callable[[Rule], Rule]:
    return lambda function: RULES.setdefault(node_type, function)


def mistake(message: str) -> CommandError:
    """Something wrong with the program, found before it runs."""
    return CommandError(f"error: {message}", 1)


def ungrouped(node: Expression) -> Expression:
    while isinstance(node, nodes.Group) and len(node.items) == 1:
        node = node.items[0]
    return node


class Compiler:
    """Each method gives a closure that evaluates an expression as the type that it names."""

    def __init__(self, scopes: Scopes, budget: Budget, folds_case: bool, sets_formats: bool) -> None:
        self.scopes = scopes
        self.budget = budget
        #: Whether IGNORECASE may be set. Where it cannot, patterns and comparisons need not look.
        self.folds_case = folds_case
        #: Whether OFMT or CONVFMT may be set.
        self.sets_formats = sets_formats
        self.functions: dict[str, Callable[[Runtime, list[Any]], Scalar]] = {}
        #: The highest field that is read; -1 once the program is seen to need them all.
        self.field_limit = 0
        #: What `next` and `return` mean depends on it: "main", "function", "BEGIN" and so on.
        self.section = "main"

    def code(self, node: Expression) -> Code:
        self.budget.checkpoint()
        return RULES[type(node)](self, node)

    def plain_slot(self, node: Expression) -> int | None:
        """The cell of a variable that is no more than its cell."""
        return self.scopes.plain_slot(node.name) if isinstance(node, nodes.Variable) else None

    def value(self, node: Expression) -> Run[Scalar]:
        return as_value(self.code(node))

    def number(self, node: Expression) -> Run[float]:
        if (slot := self.plain_slot(node)) is None:
            return as_number(self.code(node))
        return lambda rt: value if type(value := rt.cells[slot]) is float else to_number(value)

    def text(self, node: Expression) -> Run[str]:
        return as_text(self.code(node))

    def truth(self, node: Expression) -> Run[object]:
        kind, run = self.code(node)
        if kind is Kind.FIELD:
            return lambda rt: is_true(field_value(run(rt)))
        if kind is Kind.ANY:
            return lambda rt: value if type(value := run(rt)) is float else value is not UNSET and is_true(value)
        return run

    def key(self, subscripts: list[Expression]) -> Run[str]:
        parts = [self.text(subscript) for subscript in subscripts]
        texts = gathering(parts)
        return parts[0] if len(parts) == 1 else lambda rt: rt.join(rt.subsep, texts(rt))

    def pattern(self, node: Expression) -> Run[Pattern]:
        node = ungrouped(node)
        if isinstance(node, nodes.Regex):
            fixed, source = literal_pattern(node), node.source
            return lambda rt: awk_pattern(source, True) if rt.ignore_case else fixed
        text = self.text(node)
        return lambda rt: awk_pattern(text(rt), rt.ignore_case)

    def array(self, node: Expression) -> Run[Array]:
        """What is unset becomes an array here."""
        if isinstance(node, nodes.Element):
            outer, key = self.array(node.array), self.key(node.subscripts)
            return lambda rt: _subarray(rt, outer(rt), key(rt))
        if not isinstance(node, nodes.Variable):
            return failing("an argument that must be an array is not one")
        name, slot = node.name, self.scopes.slot(node.name)
        if self.scopes.is_special_scalar(name):
            return failing(f"attempt to use scalar `{name}' as an array")

        def array(rt: Runtime) -> Array:
            found: Array = rt.cells[slot]
            if type(found) is not dict:
                if rt.cells[slot] is not UNSET:
                    raise fatal(f"attempt to use scalar `{name}' as an array")
                found = rt.cells[slot] = {}
            return found

        return array

    def scalar_or_array(self, node: Expression) -> Run[Any]:
        """For `length`, `typeof` and arguments."""
        if isinstance(node, nodes.Element):
            array, key = self.array(node.array), self.key(node.subscripts)
            return lambda rt: element(rt, array(rt), key(rt))
        if isinstance(node, nodes.Variable) and not self.scopes.is_special_scalar(node.name):
            slot = self.scopes.slot(node.name)
            return lambda rt: rt.cells[slot]
        return self.value(node)


def as_value(code: Code) -> Run[Scalar]:
    kind, run = code
    if kind is Kind.FIELD:
        return lambda rt: field_value(run(rt))
    return as_number(code) if kind is Kind.TRUTH else run


def as_number(code: Code) -> Run[float]:
    kind, run = code
    if kind is Kind.TRUTH:
        return lambda rt: 1.0 if run(rt) else 0.0
    if kind is Kind.ANY:
        return lambda rt: value if type(value := run(rt)) is float else to_number(value)
    return run if kind is Kind.NUMBER else lambda rt: to_number(run(rt))


def as_text(code: Code) -> Run[str]:
    if code.kind in (Kind.TEXT, Kind.FIELD):
        return code.run
    run = as_value(code)
    return lambda rt: rt.text(run(rt))


def gathering(runs: list[Run[T]]) -> Run[list[T]]:
    """Evaluates each in turn. Short lists are spelled out, since a comprehension costs a call of its own."""
    match runs:
        case [first]:
            return lambda rt: [first(rt)]
        case [first, second]:
            return lambda rt: [first(rt), second(rt)]
        case [first, second, third]:
            return lambda rt: [first(rt), second(rt), third(rt)]
    return lambda rt: [run(rt) for run in runs]


def literal_pattern(node: nodes.Regex) -> Pattern:
    try:
        return awk_pattern(node.source)
    except CommandError as error:
        raise mistake(error.message.removeprefix("fatal: ")) from None


def failing(message: str) -> Run[Any]:
    """For what gawk refuses only when it gets there."""

    def fail(rt: Runtime) -> None:
        raise fatal(message)

    return fail


def element(rt: Runtime, array: Array, key: str) -> Any:
    """Reading an element creates it."""
    if key not in array:
        rt.store(array, key, UNSET)
    return array[key]


def _subarray(rt: Runtime, array: Array, key: str) -> Array:
    found: Array = array.get(key, UNSET)
    if type(found) is not dict:
        if array.get(key, UNSET) is not UNSET:
            raise fatal(f"attempt to use scalar element `{key[:40]}' as an array")
        rt.store(array, key, found := {})
    return found
