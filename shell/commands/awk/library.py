"""How a built-in function is declared."""

from collections.abc import Callable
from typing import Any, TypeVar

from shell.commands.awk import nodes
from shell.commands.awk.compiler import BUILTINS, Builtin, Code, Compiler, Kind
from shell.commands.awk.trees import HELPERS, Tree, name

F = TypeVar("F", bound=Callable[..., Any])
Compile = Callable[[Compiler, list[nodes.Expression]], Code]
MANY = 10**9


def special_form(awk_name: str, fewest: int, most: int) -> Callable[[Compile], Compile]:
    """Declares a function that compiles its own arguments."""
    return lambda compile: BUILTINS.setdefault(awk_name, Builtin(fewest, most, compile)).compile


def builtin(awk_name: str, parameters: str, kind: Kind) -> Callable[[F], F]:
    """Declares a function of the runtime and its arguments, as in `"text number number?"`.

    `?` marks one as optional, and `*` stands for any more like the last.
    """
    types, identifier = parameters.replace("?", "").removesuffix("*").split(), f"builtin_{awk_name}"

    def call(compiler: Compiler, arguments: list[nodes.Expression]) -> Code:
        trees = [_ARGUMENT_TYPES[types[min(at, len(types) - 1)]](compiler, node) for at, node in enumerate(arguments)]
        tree = compiler.expression("FUNCTION(rt, ARGUMENTS)", FUNCTION=name(identifier), ARGUMENTS=trees)
        return compiler.kept(tree) if kind is Kind.TEXT else Code(kind, tree)

    def declare(function: F) -> F:
        HELPERS[identifier] = function
        special_form(awk_name, len(types) - parameters.count("?"), MANY if "*" in parameters else len(types))(call)
        return function

    return declare


def _separator(compiler: Compiler, node: nodes.Expression) -> Tree:
    """To `split`, `/./` and `"."` differ."""
    return compiler.pattern(node) if isinstance(node, nodes.Regex) else compiler.text(node)


_ARGUMENT_TYPES: dict[str, Callable[[Compiler, nodes.Expression], Tree]] = {
    "number": Compiler.number,
    "text": Compiler.text,
    "value": Compiler.value,
    "truth": Compiler.truth,
    "pattern": Compiler.pattern,
    "array": Compiler.array,
    "anything": Compiler.scalar_or_array,
    "separator": _separator,
}
