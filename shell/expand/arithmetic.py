"""Arithmetic, compiled to closures over 64-bit integers."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from typing import TypeAlias, TypeVar

from shell.budget import Budget, Limits
from shell.caches import make_room, register_cache
from shell.costs import OBJECT_COST, PARSED_CHARACTER_COST, joined_size
from shell.errors import ArithmeticFailure, ExpansionError, LimitExceeded
from shell.expand import references, subscripts, words
from shell.sharing.pacing import keep_pace
from shell.state.arrays import Array
from shell.state.shell import State
from shell.syntax import arithmetic as tree
from shell.syntax import nodes
from shell.syntax.arithmetic import OPERAND, parse_arithmetic, wrap

T = TypeVar("T")
Number: TypeAlias = Callable[[State], int]

_MIN, _MAX = -(1 << 63), (1 << 63) - 1
_LONGEST_NESTED_CHAIN = 12
_DEEPEST_VARIABLE = 32
_LONGEST_KEPT = 300
_NO_RUN = Budget(Limits())
_compiled: dict[str, tuple[Number, list[int]]] = {}
register_cache(_compiled.clear)


def _divide(left: int, right: int) -> int:
    if not right:
        raise ArithmeticFailure("division by 0")
    return left // right if (left < 0) == (right < 0) else -(-left // right)


def _remainder(left: int, right: int) -> int:
    return left % right if left >= 0 and right > 0 else left - _divide(left, right) * right


def _power(base: int, exponent: int) -> int:
    if exponent < 0:
        raise ArithmeticFailure("exponent less than 0")
    return pow(base, exponent, 1 << 64)


_OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": _divide,
    "%": _remainder,
    "**": _power,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<<": lambda left, right: left << (right & 63),
    ">>": lambda left, right: left >> (right & 63),
    ",": lambda _, right: right,
}
_COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}


def plain_number(text: str) -> int | None:
    """The value of an ordinary decimal integer, which needs no parser."""
    if text.isdigit():
        return int(text) if text.isascii() and len(text) < 19 and (text >= "1" or text == "0") else None
    number = plain_number(text[1:]) if text[:1] == "-" and text[1:2] != "-" else None
    return number and -number


def evaluate(state: State, text: str) -> int:
    """The value of arithmetic text that has already been expanded."""
    number = plain_number(text)
    if number is not None:
        return number
    state.budget.step()
    return _compile_text(text, state.budget, with_operands=False)[0](state)


def compile_arithmetic(word: nodes.Word, show: Callable[[State, str], object] | None = None) -> Number:
    """`show` is given the expanded text before it is evaluated."""
    template, operands = "", []
    for part in _unquoted(word.parts):
        if isinstance(part, nodes.Literal | nodes.Quoted):
            template += part.text.replace(OPERAND, "")
        else:
            template += OPERAND
            operands.append(words.compile_part(part, quoted=True))
    pieces = template.split(OPERAND)
    may_wait = len(operands) > 1 and words.may_run_commands(word)

    def reparse(state: State) -> int:
        texts = words.texts_in_turn(state, operands) if may_wait else [operand(state) for operand in operands]
        if show is not None:
            show(state, _interleave(pieces, texts))
        return _evaluate_joined(state, pieces, texts)

    if show is not None or len(template) >= _LONGEST_KEPT:  # A long one is parsed within a run's budget.
        return reparse
    try:
        compiled, numeric = _compile_text(template, _NO_RUN, with_operands=bool(operands))
    except (ArithmeticFailure, LimitExceeded):
        # `10#$n` and `1 $op 2` make sense only once expanded, and a real mistake is reported only if it is reached.
        return reparse
    if not operands:
        return compiled

    def run(state: State) -> int:
        texts = words.texts_in_turn(state, operands) if may_wait else [operand(state) for operand in operands]
        values: list[object] = [*texts]
        for position in numeric:
            number = values[position] = plain_number(texts[position])
            if number is None:
                return _evaluate_joined(state, pieces, texts)
        return _run_with(state, compiled, values)

    return run


def _run_with(state: State, compiled: Number, operands: Sequence[object]) -> int:
    outer, state.arithmetic_operands = state.arithmetic_operands, operands
    try:
        return compiled(state)
    finally:
        state.arithmetic_operands = outer


def _evaluate_joined(state: State, pieces: list[str], texts: list[str]) -> int:
    """The texts become part of the expression, except within a subscript: the `$k` of `m[$k]` may hold `]` or `'`."""
    state.budget.charge(joined_size(texts))
    depth, keys, joined = 0, [], []
    for piece, text in zip(pieces, texts, strict=False):
        depth += piece.count("[") - piece.count("]")
        joined.append(OPERAND if depth else text)
        if depth:
            keys.append(text)
    if keys and (source := _interleave(pieces, joined)).count(OPERAND) == len(keys):
        state.budget.step()
        compiled, numeric = _compile_text(source, state.budget, with_operands=True)
        if not numeric:
            return _run_with(state, compiled, keys)
    return evaluate(state, _interleave(pieces, texts))


def _unquoted(parts: list[nodes.Part]) -> Iterator[nodes.Part]:
    for part in parts:
        yield from part.parts if isinstance(part, nodes.DoubleQuoted) else (part,)


def _interleave(pieces: list[str], texts: list[str]) -> str:
    return "".join(map(operator.add, pieces, [*texts, ""]))


def _compile_text(text: str, budget: Budget, *, with_operands: bool) -> tuple[Number, list[int]]:
    if not with_operands and OPERAND in text:
        raise ArithmeticFailure("syntax error: NUL character in expression")
    entry = _compiled.get(text)
    if entry is None:
        expression, numeric = parse_arithmetic(text, budget, with_operands=with_operands)
        entry = _compile(expression), numeric
        if len(text) < _LONGEST_KEPT:
            make_room(OBJECT_COST + 2 * PARSED_CHARACTER_COST * len(text))  # Each name and sign is a closure.
            _compiled[text] = entry
    return entry


def _compile(node: tree.Expression) -> Number:
    keep_pace()
    match node:
        case int(constant):
            return lambda _: constant
        case tree.Variable():
            return _variable(node)
        case tree.Chain():
            return _chain(node)
        case tree.Operand(position):
            return lambda state: state.arithmetic_operands[position]
        case tree.Assign():
            value = _compile(node.value)
            return _update(node.target, _OPERATIONS.get(node.operator), value, gives_old_value=False)
        case tree.Increment(target, amount, gives_old_value):
            return _update(target, operator.add, lambda _: amount, gives_old_value=gives_old_value)
        case tree.Unary():
            return _unary(node.operator, _compile(node.operand))
        case tree.Choice():
            condition, then, otherwise = _compile(node.condition), _compile(node.then), _compile(node.otherwise)
            return lambda state: then(state) if condition(state) else otherwise(state)


def _unary(sign: str, operand: Number) -> Number:
    if sign == "-":
        return lambda state: wrap(-operand(state))
    if sign == "!":
        return lambda state: 0 if operand(state) else 1
    return (lambda state: ~operand(state)) if sign == "~" else operand


def _chain(node: tree.Chain) -> Number:
    result = _compile(node.first)
    if len(node.rest) <= _LONGEST_NESTED_CHAIN:
        for sign, right in node.rest:
            result = _binary(sign, result, right)
        return result
    first = result
    links = [(sign, _OPERATIONS.get(sign) or _COMPARISONS.get(sign), _compile(right)) for sign, right in node.rest]

    def run(state: State) -> int:
        state.budget.step(len(links) // 32)
        value = first(state)
        for sign, operation, right in links:
            if operation is not None:
                value = wrap(operation(value, right(state)))
            else:
                value = int(bool((value and right(state)) if sign == "&&" else (value or right(state))))
        return value

    return run


def _binary(sign: str, left: Number, right_node: tree.Expression) -> Number:
    right = _compile(right_node)
    if sign == "&&":
        return lambda state: 1 if left(state) and right(state) else 0
    if sign == "||":
        return lambda state: 1 if left(state) or right(state) else 0
    constant = right_node if isinstance(right_node, int) else None
    if compare := _COMPARISONS.get(sign):
        return lambda state: 1 if compare(left(state), right(state) if constant is None else constant) else 0
    operation = _OPERATIONS[sign]

    def run(state: State) -> int:
        value = operation(left(state), right(state) if constant is None else constant)
        return value if _MIN <= value <= _MAX else wrap(value)

    return run


def _value_of(state: State, name: str, text: str | None) -> int:
    """A variable's text is itself an expression."""
    if not text:
        if text is None and "nounset" in state.options:
            _require_value(state, name)
        return 0
    number = plain_number(text)
    if number is not None:
        return number
    return one_variable_deeper(state, lambda state: evaluate(state, text), name)


def _require_value(state: State, name: str) -> None:
    """For `set -u`. An array need only have been assigned, whichever elements it has."""
    value = references.lookup(state, name)
    if value is None or (isinstance(value, Array) and not value.assigned):
        raise ExpansionError(f"{name}: unbound variable", fatal=True)


def one_variable_deeper(state: State, read: Callable[[State], T], name: str) -> T:
    """Evaluate what a variable holds, which may name the variable again."""
    nesting = state.arithmetic_nesting = state.arithmetic_nesting + 1
    try:
        if nesting > _DEEPEST_VARIABLE:
            raise ArithmeticFailure(f"{name[:80]}: expression recursion level exceeded")
        return state.scheduler.on_fresh_stack(lambda: read(state)) if nesting % 2 == 0 else read(state)
    finally:
        state.arithmetic_nesting = nesting - 1


def _variable(node: tree.Variable) -> Number:
    name = node.name
    if node.subscript is not None:
        subscript = _subscript(node)
        return lambda state: _value_of(state, name, references.element(state, name, subscript))

    def read(state: State) -> int:
        value = state.variables.values.get(name)
        if type(value) is int:
            return value
        return _value_of(state, name, value if type(value) is str else references.scalar(state, name))

    return read


def _subscript(node: tree.Variable) -> references.Subscript:
    assert node.subscript is not None
    if OPERAND not in node.subscript:
        return subscripts.from_text(node.subscript)
    pieces = node.subscript.split(OPERAND)
    positions = slice(node.first_operand, node.first_operand + len(pieces) - 1)

    def run(state: State, associative: bool) -> str | int:
        text = _interleave(pieces, [*state.arithmetic_operands[positions]])
        return text if associative else evaluate(state, text)

    return run


def _update(
    target: tree.Variable, operation: Callable[[int, int], int] | None, operand: Number, *, gives_old_value: bool
) -> Number:
    """`target = operand`, `target op= operand`, `++target` or `target++`."""
    name = target.name
    if target.subscript is not None:
        return _update_element(name, _subscript(target), operation, operand, gives_old_value)
    read = _variable(target)

    def run(state: State) -> int:
        if operation is None:
            old = new = operand(state)
        else:
            old = read(state)
            new = operation(old, operand(state))
            if not _MIN <= new <= _MAX:
                new = wrap(new)
        variables = state.variables
        if name in variables.guarded:
            references.assign(state, name, new)
        else:
            variables.values[name] = new
        return old if gives_old_value else new

    return run


def _update_element(
    name: str,
    subscript: references.Subscript,
    operation: Callable[[int, int], int] | None,
    operand: Number,
    gives_old_value: bool,
) -> Number:
    def run(state: State) -> int:
        if operation is None:
            value = operand(state)
            references.assign_element(state, name, subscript, value)
            return value
        array, flags, key = references.locate_element(state, name, subscript)
        old = _value_of(state, name, array.items.get(key))
        new = wrap(operation(old, operand(state)))
        references.store(state, array, flags, key, new, append=False)
        return old if gives_old_value else new

    return run
