"""Builds Python syntax trees from templates, and makes a function of them.

Nothing from a script is ever Python source or a Python name. Templates are literals of this package, identifiers are
numbered, and a script's strings and numbers enter a tree only as `ast.Constant`. The code has no builtins: it reaches
`HELPERS` and its own arguments.
"""

import ast
import operator
from collections import Counter
from collections.abc import Callable
from functools import cache
from types import CodeType, FunctionType
from typing import Any, LiteralString, TypeAlias, TypeVar

from shell.budget import Budget
from shell.costs import OBJECT_COST
from shell.errors import CommandError

F = TypeVar("F", bound=Callable[..., Any])
N = TypeVar("N", bound=ast.AST)
Tree: TypeAlias = ast.expr
Statements: TypeAlias = list[ast.stmt]
_Build: TypeAlias = Callable[[dict[str, Any]], Any]

#: The globals of all generated code.
HELPERS: dict[str, Any] = {"__builtins__": {}}
#: `compile` cannot be interrupted, and takes about 0.5 µs a node.
_MOST_NODES = 200_000
#: Past this size, a program gets no more shortcuts.
_MOST_WITH_SHORTCUTS = 40_000
_ATOMS = (ast.Name, ast.Constant)
_LOAD, _STORE = ast.Load(), ast.Store()


def helper(function: F) -> F:
    """Lets templates call `function` by its name."""
    HELPERS[function.__name__.lstrip("_")] = function
    return function


HELPERS.update({it.__name__: it for it in (dict, float, isinstance, len, str, type, operator.setitem)})


def make(kind: Callable[..., N], *fields: Any) -> N:
    return kind(*fields, lineno=1, col_offset=0)


def name(identifier: str) -> ast.Name:
    return make(ast.Name, identifier, _LOAD)


def constant(value: float | str) -> ast.Constant:
    return make(ast.Constant, value)


def fixed_number(tree: Tree) -> float | None:
    return float(tree.value) if isinstance(tree, ast.Constant) and isinstance(tree.value, (int, float)) else None


def stored(variable: ast.Name) -> ast.Name:
    return make(ast.Name, variable.id, _STORE)


def bind(variable: ast.Name, value: Tree) -> Tree:
    return make(ast.NamedExpr, stored(variable), value)


def mistake(message: str) -> CommandError:
    """Something wrong with the program, found before it runs."""
    return CommandError(f"error: {message}", 1)


class _Template:
    """Python source in which each name in capitals is a hole. `build` copies only the nodes that lead to a hole."""

    def __init__(self, root: ast.AST) -> None:
        #: How often each hole is read.
        self.reads: Counter[str] = Counter()
        self.size = sum(isinstance(node, (ast.expr, ast.stmt)) for node in ast.walk(root))
        self.build = self._builder(root) or (lambda holes: root)

    def _builder(self, node: Any) -> _Build | None:
        match node:
            case ast.Name(hole, ast.Store()) if hole.isupper():
                self.reads[hole] += 0
                return lambda holes: stored(holes[hole])
            case ast.Name(hole) | ast.Expr(ast.Name(hole)) if hole.isupper():
                self.reads[hole] += 1
                return operator.itemgetter(hole if self.reads[hole] == 1 else f"{hole} again")
            case list():
                return self._list_builder(node)
            case ast.AST():
                return self._node_builder(node)
        return None

    def _list_builder(self, items: list[Any]) -> _Build | None:
        parts = [(item, self._builder(item)) for item in items]

        def build(holes: dict[str, Any]) -> list[Any]:
            built = []
            for item, builder in parts:
                part = item if builder is None else builder(holes)
                built += part if type(part) is list else [part]
            return built

        return build if any(builder for _, builder in parts) else None

    def _node_builder(self, node: ast.AST) -> _Build | None:
        kind, fixed = type(node), vars(node)
        builders = [(field, builder) for field, child in ast.iter_fields(node) if (builder := self._builder(child))]

        def build(holes: dict[str, Any]) -> ast.AST:
            copy = kind.__new__(kind)
            copy.__dict__ = fields = fixed.copy()
            for field, builder in builders:
                fields[field] = builder(holes)
            return copy

        return build if builders else None


@cache
def _template(source: LiteralString, mode: str, shortcuts: bool = True) -> _Template:
    root: Any = ast.parse(source, mode=mode)
    while not shortcuts and isinstance(root.body, ast.IfExp):
        root.body = root.body.orelse
    return _Template(root.body if mode == "eval" else root)


_TEMPORARIES = [stored(name(f"t{number}")) for number in range(1, 21)]


class _Sequence(ast.BoolOp):
    """`a is ... or b is ... or c`: nothing is ever `...`, so this evaluates each of its `steps`, and gives the last."""

    steps: list[Tree]


class Builder:
    """Fills templates, and counts what it builds.

    A hole takes a tree, a list of trees to splice in, or a constant. One that is left out gets a temporary. One that is
    read twice is still evaluated once, where Python first comes to it.
    """

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.size = self._charged = 0
        #: Whether the code at hand may run many times.
        self.hot = False
        #: How many temporaries the statement at hand has used. The next one uses them again.
        self.temporaries = 0

    def count(self, nodes: int) -> None:
        self.size += nodes
        if self.size > self._charged + 1000:
            if self.size > _MOST_NODES:
                raise mistake("the program is too large")
            # No gauge knows of the tree, so each charge is for all of it.
            self._charged = self.size
            self.budget.charge(self.size * OBJECT_COST)

    def temporary(self) -> ast.Name:
        self.temporaries += 1
        return name(f"t{self.temporaries}")

    def forget_temporaries(self) -> ast.stmt:
        """Lets go of what they refer to. Few statements use more than these."""
        self.count(len(_TEMPORARIES))
        return make(ast.Assign, _TEMPORARIES, constant(0))

    def expression(self, source: LiteralString, **holes: Any) -> Tree:
        tree: Tree = self._fill(_template(source, "eval"), holes)
        return tree

    def shortcut(self, source: LiteralString, **holes: Any) -> Tree:
        """For `quick if usual else general`. Code that runs once gets only the general way, which compiles sooner."""
        tree: Tree = self._fill(_template(source, "eval", self.takes_shortcuts()), holes)
        return tree

    def takes_shortcuts(self) -> bool:
        return self.hot and self.size < _MOST_WITH_SHORTCUTS

    def statements(self, source: LiteralString, **holes: Any) -> Statements:
        return list(self._fill(_template(source, "exec"), holes).body)

    def _fill(self, template: _Template, holes: dict[str, Any]) -> Any:
        self.count(template.size)
        for hole, reads in template.reads.items():
            tree = holes[hole] if hole in holes else self.temporary()
            if not isinstance(tree, (ast.AST, list)):
                tree = constant(tree)
            holes[hole] = tree
            if reads > 1:
                again = holes[f"{hole} again"] = tree if isinstance(tree, (*_ATOMS, list)) else self.temporary()
                if again is not tree:
                    holes[hole] = bind(again, tree)  # type: ignore[arg-type]
        return template.build(holes)

    def pinned(self, tree: Tree, steps: list[Tree]) -> Tree:
        """Evaluate `tree` as the next of `steps`, and give what stands for its value from then on."""
        if isinstance(tree, ast.Constant):
            return tree
        self.count(4)
        steps.append(bind(variable := self.temporary(), tree))
        return variable

    def sequence(self, steps: list[Tree], result: Tree) -> Tree:
        if not steps:
            return result
        tests = [make(ast.Compare, step, [ast.Is()], [make(ast.Constant, ...)]) for step in steps]
        tree = make(_Sequence, ast.Or(), [*tests, result])
        tree.steps = [*steps, result]
        return tree

    def discarding(self, tree: Tree) -> Statements:
        """Statements with the effects of `tree`."""
        match tree:
            case _Sequence():
                return [statement for step in tree.steps for statement in self.discarding(step)]
            case ast.NamedExpr(target, value):
                return [make(ast.Assign, [target], value)]
            case ast.Call(ast.Name("setitem"), [array, key, value]):
                return [make(ast.Assign, [make(ast.Subscript, array, key, _STORE)], value)]
        return [] if isinstance(tree, _ATOMS) else [make(ast.Expr, tree)]

    def definition(self, identifier: str, parameters: list[str], body: Statements) -> ast.FunctionDef:
        """Each parameter is unset unless it is given."""
        (definition,) = self.statements("def function(): BODY", BODY=body or [make(ast.Pass)])
        assert isinstance(definition, ast.FunctionDef)
        self.count(3 * len(parameters))
        definition.name = identifier
        arguments = [make(ast.arg, parameter) for parameter in parameters]
        definition.args = ast.arguments([], arguments, None, [], [], None, [name("unset")] * len(parameters))
        return definition


def function_from(definition: ast.FunctionDef) -> Callable[..., Any]:
    """The module around it never runs. Raises `RecursionError` for a tree that is too tall for Python."""
    try:
        module = compile(ast.Module([definition], []), "<awk>", "exec", dont_inherit=True)
    except SyntaxError as error:
        if "nested" not in error.msg:
            raise
        raise mistake("loops and switches nest too deeply") from None
    return FunctionType(next(code for code in module.co_consts if isinstance(code, CodeType)), HELPERS)
