"""The syntax tree of an awk program."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple, TypeAlias


class Constant(NamedTuple):
    value: float | str


class Regex(NamedTuple):
    """`/source/`. Where no regular expression is expected, it means `$0 ~ /source/`."""

    source: str


class Variable(NamedTuple):
    name: str


class Field(NamedTuple):
    position: Expression


class Element(NamedTuple):
    array: Variable | Element
    subscripts: list[Expression]


class Group(NamedTuple):
    """Parentheses. Only `print`, `printf` and `in` take more than one item."""

    items: list[Expression]


class Unary(NamedTuple):
    operator: str
    operand: Expression


class Arithmetic(NamedTuple):
    """`first`, then each operation in turn. Chains are flat, so that a long one is not a deep one."""

    first: Expression
    operations: list[tuple[str, Expression]]


class Concatenation(NamedTuple):
    parts: list[Expression]


class Comparison(NamedTuple):
    operator: str
    left: Expression
    right: Expression


class Match(NamedTuple):
    subject: Expression
    regex: Expression


class Membership(NamedTuple):
    subscripts: list[Expression]
    array: Variable | Element


class Logical(NamedTuple):
    operator: str
    operands: list[Expression]


class Conditional(NamedTuple):
    test: Expression
    if_true: Expression
    if_false: Expression


class Assignment(NamedTuple):
    """`operator` is "" for `=` and "+" for `+=`. `++x` is `x += 1`."""

    target: Target
    operator: str
    value: Expression


class PostIncrement(NamedTuple):
    target: Target
    amount: float


class BuiltinCall(NamedTuple):
    name: str
    arguments: list[Expression]


class Call(NamedTuple):
    name: str
    arguments: list[Expression]


class Redirection(NamedTuple):
    operator: str
    name: Expression


class Getline(NamedTuple):
    target: Target | None
    source: Redirection | None


class Print(NamedTuple):
    """`printf f, x` is a print of `sprintf(f, x)` that is not `terminated` by ORS."""

    items: list[Expression]
    destination: Redirection | None
    terminated: bool


class Block(NamedTuple):
    statements: list[Statement]


class If(NamedTuple):
    """An `if` with all its `else if`s."""

    branches: list[tuple[Expression, Statement]]
    otherwise: Statement | None


class Loop(NamedTuple):
    test: Expression | None
    body: Statement
    advance: Statement | None = None
    tests_first: bool = True


class ForIn(NamedTuple):
    variable: Variable
    array: Variable | Element
    body: Statement


class Switch(NamedTuple):
    """The label of `default` is None."""

    subject: Expression
    cases: list[tuple[Constant | Regex | None, Block]]


class Jump(NamedTuple):
    """`break`, `continue`, `next`, `nextfile`, `return` or `exit`."""

    keyword: str
    value: Expression | None = None


class Delete(NamedTuple):
    target: Variable | Element


class Range(NamedTuple):
    """The pattern `first, last`."""

    first: Expression
    last: Expression


class Function(NamedTuple):
    parameters: list[str]
    body: Block


class Source(NamedTuple):
    """A whole program. `sections` has the rules under "main", and BEGIN and the like under their names."""

    sections: dict[str, list[Statement]]
    functions: dict[str, Function]


Target: TypeAlias = Variable | Field | Element
Expression: TypeAlias = (
    Constant
    | Regex
    | Variable
    | Field
    | Element
    | Group
    | Unary
    | Arithmetic
    | Concatenation
    | Comparison
    | Match
    | Membership
    | Logical
    | Conditional
    | Assignment
    | PostIncrement
    | BuiltinCall
    | Call
    | Getline
    | Range
)
Statement: TypeAlias = Expression | Print | Block | If | Loop | ForIn | Switch | Jump | Delete

RECORD = Field(Constant(0.0))
_PURE_BUILTINS = frozenset(("length", "substr", "index", "tolower", "toupper", "int", "sprintf"))


def levels(root: Sequence[object]) -> list[list[Any]]:
    """`root` with the nodes and lists under it, a level at a time. Their number is the height of the tree."""
    found = []
    level: list[Any] = [root]
    while level:
        found.append(level)
        level = [child for item in level for child in item if isinstance(child, (tuple, list))]
    return found


def walk(root: Sequence[object]) -> Iterable[object]:
    return chain.from_iterable(levels(root))


def has_effects(root: Expression) -> bool:
    """Whether evaluating `root` twice could differ from evaluating it once."""
    return any(
        isinstance(node, (Assignment, PostIncrement, Call, Getline, Range))
        or (isinstance(node, BuiltinCall) and node.name not in _PURE_BUILTINS)
        for node in walk(root)
    )


def ungrouped(node: Expression) -> Expression:
    while isinstance(node, Group) and len(node.items) == 1:
        node = node.items[0]
    return node


def substituted(arguments: list[Expression]) -> Expression:
    """What `sub` or `gsub` changes."""
    return ungrouped(arguments[2]) if len(arguments) > 2 else RECORD


def appended_parts(target: Target, value: Expression) -> list[Expression]:
    """The `x y` of `s = s x y`, or nothing for any other assignment."""
    value = ungrouped(value)
    if not isinstance(value, Concatenation) or repr(value.parts[0]) != repr(target):
        return []
    return [] if isinstance(target, Element) and has_effects(value) else value.parts[1:]


def may_append(node: Assignment) -> bool:
    """For `s = s x`, and for `s = s == "" ? x : s "," x`."""
    value = ungrouped(node.value)
    choices = (value.if_true, value.if_false) if isinstance(value, Conditional) else (value,)
    return not node.operator and any(appended_parts(node.target, choice) for choice in choices)
