"""How a built-in function is declared."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from shell.commands.awk import nodes
from shell.commands.awk.compiler import BUILTINS, Builtin, Code, Compiler, Kind, Run
from shell.commands.awk.values import LARGE

F = TypeVar("F", bound=Callable[..., Any])
Compile = Callable[[Compiler, list[nodes.Expression]], Code]
MANY = 10**9


class Signature(NamedTuple):
    parameters: list[str]
    kind: Kind
    function: Callable[..., Any]


SIGNATURES: dict[str, Signature] = {}


def special_form(name: str, fewest: int, most: int) -> Callable[[Compile], Compile]:
    """Declares a function that compiles its own arguments."""
    return lambda compile: BUILTINS.setdefault(name, Builtin(fewest, most, compile)).compile


def builtin(name: str, parameters: str, kind: Kind) -> Callable[[F], F]:
    """Declares a function of the runtime and its arguments, as in `"text number number?"`, where `?` marks optional."""

    def declare(function: F) -> F:
        types = parameters.replace("?", "").split()
        signature = SIGNATURES[name] = Signature(types, kind, function)
        special_form(name, len(types) - parameters.count("?"), len(types))(
            lambda compiler, arguments: _call(compiler, signature, arguments)
        )
        return function

    return declare


def _separator(compiler: Compiler, node: nodes.Expression) -> Run[Any]:
    """To `split`, `/./` and `"."` differ."""
    return compiler.pattern(node) if isinstance(node, nodes.Regex) else compiler.text(node)


_ARGUMENT_TYPES: dict[str, Callable[[Compiler, nodes.Expression], Run[Any]]] = {
    "number": Compiler.number,
    "text": Compiler.text,
    "value": Compiler.value,
    "truth": Compiler.truth,
    "pattern": Compiler.pattern,
    "array": Compiler.array,
    "anything": Compiler.scalar_or_array,
    "separator": _separator,
}


def _call(compiler: Compiler, signature: Signature, arguments: list[nodes.Expression]) -> Code:
    function = signature.function
    runs = [_ARGUMENT_TYPES[type](compiler, node) for type, node in zip(signature.parameters, arguments, strict=False)]
    call: Run[Any]
    match runs:
        case [first]:
            call = lambda rt: function(rt, first(rt))  # noqa: E731
        case [first, second]:
            call = lambda rt: function(rt, first(rt), second(rt))  # noqa: E731
        case [first, second, third]:
            call = lambda rt: function(rt, first(rt), second(rt), third(rt))  # noqa: E731
        case _:
            call = lambda rt: function(rt, *[run(rt) for run in runs])  # noqa: E731
    if signature.kind is Kind.TEXT:
        return Code(Kind.TEXT, lambda rt: text if len(text := call(rt)) < LARGE else rt.keep(text))
    return Code(signature.kind, call)
