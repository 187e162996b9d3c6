"""Turns awk expressions into Python ones. The rules for nodes, and the built-in functions, register themselves here."""

from __future__ import annotations

import ast
from collections.abc import Callable
from enum import Enum
from typing import Any, Final, NamedTuple, NoReturn, TypeAlias

from shell.budget import Budget
from shell.commands.awk import nodes, values
from shell.commands.awk.nodes import Expression, ungrouped
from shell.commands.awk.runtime import FEW_PARTS, SPECIAL_ARRAYS, SPECIALS, Runtime
from shell.commands.awk.scopes import Scopes
from shell.commands.awk.splitting import awk_pattern
from shell.commands.awk.trees import HELPERS, Builder, Statements, Tree, constant, fixed_number, helper, mistake, name
from shell.commands.awk.values import UNSET, Array, fatal
from shell.errors import CommandError
from shell.text.patterns import Pattern

HELPERS.update(unset=UNSET, large=values.LARGE, Input=values.Input, IntegerKey=values.IntegerKey)
for _function in (values.to_number, values.input_number, values.compared_number, values.field_value, values.is_true):
    helper(_function)
helper(awk_pattern)


class Kind(Enum):
    """What a tree is known to give, which saves looking at run time."""

    NUMBER = "a float"
    COUNT = "an int, which stands for the same float"
    TRUTH = "anything true or false, which stands for 1 or 0"
    TEXT = "a string"
    FIELD = "a field's text, not yet marked as input"
    SCALAR = "any scalar"
    UNKNOWN = "any scalar, or an array"


NUMERIC = (Kind.NUMBER, Kind.COUNT, Kind.TRUTH)
#: The test for text, X, that Python and awk read as the same number.
PLAIN_NUMBER: Final = '(X.isdecimal() or X.replace(".", "", 1).isdecimal()) and X.isascii()'


class Code(NamedTuple):
    kind: Kind
    tree: Tree


class Builtin(NamedTuple):
    fewest: int
    most: int
    compile: Callable[[Compiler, list[Expression]], Code]


class Enclosure(NamedTuple):
    """A loop or a switch. Either is a Python loop."""

    #: Builds what comes before its next turn. A switch has none.
    advance: Callable[[], Statements] | None
    #: For each jump that has to pass through it, the flag that says so.
    passing: dict[str, ast.Name]


Rule: TypeAlias = Callable[["Compiler", Any], Code]
RULES: dict[type, Rule] = {}
BUILTINS: dict[str, Builtin] = {}


def rule(node_type: type) -> Callable[[Rule], Rule]:
    return lambda function: RULES.setdefault(node_type, function)


class Compiler(Builder):
    """A method named for a type gives a tree that evaluates an expression as that type."""

    def __init__(self, scopes: Scopes, budget: Budget, folds_case: bool, sets_formats: bool) -> None:
        super().__init__(budget)
        self.scopes = scopes
        #: Whether IGNORECASE may be set. Where it cannot, patterns and comparisons need not look.
        self.folds_case = folds_case
        #: Whether OFMT or CONVFMT may be set.
        self.sets_formats = sets_formats
        #: The built-in variables that the program mentions.
        self.specials: set[str] = set()
        #: The program's literal patterns, which the code reads as `patterns`.
        self.patterns: list[Pattern] = []
        #: The regex and the field for each of `rt.match_caches`.
        self.remembered: list[tuple[str, int | None]] = []
        #: What `next` and `return` mean depends on it: "main", "function", "BEGIN" and so on.
        self.section = "main"
        self.enclosures: list[Enclosure] = []
        #: The highest field that is read by its number, and whether others may be.
        self.last_field = 0
        self.needs_all_fields = False
        #: Whether the statement at hand reads `fields`, and whether an earlier one has set it for this record.
        self.wants_fields = self.has_fields = False
        #: Whether the statement at hand calls one of the program's functions.
        self.calls = False
        #: How many prints add to stdout's buffer without counting.
        self.quick_prints = 0

    def code(self, node: Expression) -> Code:
        self.count(1)
        return RULES[type(node)](self, node)

    def variable(self, awk_name: str) -> ast.Name:
        return name(self.scopes.identifier(awk_name))

    def hidden_variable(self) -> ast.Name:
        """A global of the compiler's own. No name of the program's is a number."""
        return self.variable(str(len(self.scopes.globals)))

    def special(self, awk_name: str) -> Tree:
        self.specials.add(awk_name)
        return self.expression("rt.specials[NAME]", NAME=awk_name)

    def plain_variable(self, node: Expression) -> ast.Name | None:
        """The Python variable for one of the program's own scalars."""
        if isinstance(node, nodes.Variable) and node.name not in SPECIALS and not self.scopes.is_array(node.name):
            return self.variable(node.name)
        return None

    def value(self, node: Expression) -> Tree:
        return self.as_value(self.code(node))

    def number(self, node: Expression) -> Tree:
        return self.as_number(self.code(node))

    def text(self, node: Expression) -> Tree:
        return self.as_text(self.code(node))

    def truth(self, node: Expression) -> Tree:
        code = self.code(node)
        if code.kind is Kind.FIELD:
            return self.expression("is_true(X)", X=self.as_value(code))
        if code.kind in (Kind.SCALAR, Kind.UNKNOWN):
            return self.shortcut("X if type(X) is float or X is unset else is_true(X)", X=code.tree)
        return code.tree

    def as_value(self, code: Code) -> Tree:
        kind, tree = code
        if kind is Kind.FIELD:
            return self.expression("field_value(X)" if self.scopes.changes_record else "Input(X)", X=tree)
        if kind is Kind.UNKNOWN:
            return self.shortcut("X if type(X) is not dict else scalar(X)", X=tree)
        return self.as_number(code) if kind in NUMERIC else tree

    def as_number(self, code: Code) -> Tree:
        kind, tree = code
        if kind is Kind.COUNT:
            return self.expression("X + 0.0", X=tree) if (fixed := fixed_number(tree)) is None else constant(fixed)
        if kind is Kind.TRUTH:
            return self.expression("1.0 if X else 0.0", X=tree)
        if kind in (Kind.TEXT, Kind.FIELD):
            return self.shortcut(f"float(X) if {PLAIN_NUMBER} else to_number(X)", X=tree)
        return tree if kind is Kind.NUMBER else self.shortcut("X if type(X) is float else to_number(X)", X=tree)

    def as_text(self, code: Code, *, printed: bool = False) -> Tree:
        kind, tree = code
        if kind in (Kind.TEXT, Kind.FIELD):
            return tree
        if kind is Kind.COUNT:
            return constant(str(tree.value)) if type(tree) is ast.Constant else self.expression('f"{X}"', X=tree)
        if kind is Kind.TRUTH:
            return self.expression('"1" if X else "0"', X=tree)
        format = [self.expression("rt.ofmt")] if printed else []
        if kind is Kind.NUMBER:
            return self.shortcut('f"{X.__trunc__()}" if X.is_integer() else rt.text(X, F)', X=tree, F=format)
        return self.shortcut(
            'f"{X.__trunc__()}" if type(X) is float and X.is_integer() else X if isinstance(X, str) else rt.text(X, F)',
            X=tree,
            F=format,
        )

    def joined(self, separator: Tree, texts: list[Tree]) -> Tree:
        parts = self.expression("(TEXTS,)", TEXTS=texts)
        if len(texts) > FEW_PARTS:
            return self.expression("rt.join(SEPARATOR, PARTS)", SEPARATOR=separator, PARTS=parts)
        return self.shortcut(
            "T if PARTS and not rt.has_huge and len(T := QUICK.join(PARTS)) < large else rt.join(SEPARATOR, PARTS)",
            QUICK=separator,
            SEPARATOR=separator,
            PARTS=parts,
        )

    def kept(self, text: Tree) -> Code:
        """A new string, which must be counted if it is large."""
        return Code(Kind.TEXT, self.expression("X if len(X) < large else rt.keep(X)", X=text))

    def key(self, subscripts: list[Expression]) -> Tree:
        texts = [self.text(subscript) for subscript in subscripts]
        return texts[0] if len(texts) == 1 else self.joined(self.expression("rt.subsep"), texts)

    def pattern(self, node: Expression) -> Tree:
        node = ungrouped(node)
        if not isinstance(node, nodes.Regex):
            return self.expression("awk_pattern(SOURCE, rt.ignore_case)", SOURCE=self.text(node))
        self.patterns.append(self.literal_pattern(node))
        fixed = self.expression("patterns[PLACE]", PLACE=len(self.patterns) - 1)
        if not self.folds_case:
            return fixed
        return self.expression(
            "awk_pattern(SOURCE, True) if rt.ignore_case else FIXED", SOURCE=node.source, FIXED=fixed
        )

    def literal_pattern(self, node: nodes.Regex) -> Pattern:
        self.budget.checkpoint()
        try:
            return awk_pattern(node.source)
        except CommandError as error:
            raise mistake(error.message.removeprefix("fatal: ")) from None

    def array(self, node: Expression) -> Tree:
        """What is unset becomes an array here."""
        if isinstance(node, nodes.Element):
            return self.expression(
                "subarray(rt, OUTER, KEY)", OUTER=self.array(node.array), KEY=self.key(node.subscripts)
            )
        if not isinstance(node, nodes.Variable):
            return self.failing("an argument that must be an array is not one")
        if node.name in SPECIAL_ARRAYS:
            return self.special(node.name)
        if node.name in SPECIALS:
            return self.failing(f"attempt to use scalar `{node.name}' as an array")
        return self.shortcut(
            "V if type(V) is dict else (V := array_in(V, NAME))", V=self.variable(node.name), NAME=node.name
        )

    def element(self, array: Tree, key: Tree) -> Code:
        """Reading an element creates it."""
        source = "T if (T := ARRAY.get(KEY)) is not None else rt.store(ARRAY, KEY, unset)"
        return Code(Kind.UNKNOWN, self.expression(source, ARRAY=array, KEY=key))

    def scalar_or_array(self, node: Expression) -> Tree:
        """For `length`, `typeof` and arguments."""
        if isinstance(node, nodes.Variable) and self.scopes.is_array(node.name):
            return self.special(node.name) if node.name in SPECIALS else self.variable(node.name)
        code = self.code(node)
        return code.tree if code.kind is Kind.UNKNOWN else self.as_value(code)

    def failing(self, message: str) -> Tree:
        """For what gawk refuses only when it gets there."""
        return self.expression("fail(MESSAGE)", MESSAGE=message)


@helper
def _fail(message: str) -> NoReturn:
    raise fatal(message)


@helper
def _scalar(value: Any, awk_name: str = "") -> Any:
    if type(value) is dict:
        raise values.not_a_scalar(awk_name)
    return value


@helper
def _array_in(value: Any, awk_name: str) -> Array:
    if type(value) is dict:
        return value
    if value is not UNSET:
        raise fatal(f"attempt to use scalar `{awk_name}' as an array")
    return {}


@helper
def _subarray(rt: Runtime, array: Array, key: str) -> Array:
    found = array.get(key, UNSET)
    if type(found) is dict:
        return found
    if found is not UNSET:
        raise fatal(f"attempt to use scalar element `{key[:40]}' as an array")
    return rt.store(array, key, {})
