"""The rules for operands and operators."""

from collections.abc import Callable
from typing import Any

from shell.commands.awk import nodes
from shell.commands.awk.compiler import (
    BUILTINS,
    Code,
    Compiler,
    Kind,
    Run,
    as_number,
    as_text,
    as_value,
    element,
    gathering,
    literal_pattern,
    mistake,
    rule,
    ungrouped,
)
from shell.commands.awk.runtime import COMPUTED, Runtime
from shell.commands.awk.values import (
    OPERATIONS,
    RELATIONS,
    Relation,
    compared_number,
    fatal,
    field_value,
    input_number,
    not_a_scalar,
    to_number,
)

#: Longer chains of operators run as a loop, rather than as closures within closures.
_LONGEST_NESTED = 3


@rule(nodes.Constant)
def _constant(compiler: Compiler, node: nodes.Constant) -> Code:
    value = node.value
    return Code(Kind.NUMBER if isinstance(value, float) else Kind.TEXT, lambda rt: value)


@rule(nodes.Group)
def _group(compiler: Compiler, node: nodes.Group) -> Code:
    if len(node.items) > 1:
        raise mistake("syntax error: a list in parentheses needs `in' after it")
    return compiler.code(node.items[0])


@rule(nodes.Variable)
def _variable(compiler: Compiler, node: nodes.Variable) -> Code:
    name, slot = node.name, compiler.scopes.slot(node.name)
    if name == "NF":
        compiler.field_limit = -1
    if name in COMPUTED:
        return Code(Kind.TEXT if name == "RT" else Kind.NUMBER, COMPUTED[name])
    if not compiler.scopes.function and compiler.plain_slot(node) is not None:
        return Code(Kind.ANY, lambda rt: rt.cells[slot])

    def scalar(rt: Runtime) -> Any:
        value = rt.cells[slot]
        if type(value) is dict:
            raise fatal(f"attempt to use array `{name}' in a scalar context")
        return value

    return Code(Kind.ANY, scalar)


def fixed_position(node: nodes.Field) -> int | None:
    position = ungrouped(node.position)
    if isinstance(position, nodes.Constant) and isinstance(position.value, float) and 0 <= position.value < 2**31:
        return int(position.value)
    return None


@rule(nodes.Field)
def _field(compiler: Compiler, node: nodes.Field) -> Code:
    number = fixed_position(node)
    if number is None:
        compiler.field_limit = -1
        position = compiler.number(node.position)
        return Code(Kind.FIELD, lambda rt: rt.field(position(rt)))
    if number == 0:
        return Code(Kind.FIELD, lambda rt: rt.line or rt.record())
    if compiler.field_limit >= 0:
        compiler.field_limit = max(compiler.field_limit, number)
    place = number - 1
    return Code(Kind.FIELD, lambda rt: fields[place] if len(fields := rt.fields or rt.split_record()) > place else "")


@rule(nodes.Element)
def _element(compiler: Compiler, node: nodes.Element) -> Code:
    array_of, key_of = compiler.array(node.array), compiler.key(node.subscripts)

    def read(rt: Runtime) -> Any:
        key, array = key_of(rt), array_of(rt)
        value = array.get(key)
        if type(value) is dict:
            raise not_a_scalar()
        return element(rt, array, key) if value is None else value

    return Code(Kind.ANY, read)


@rule(nodes.Membership)
def _membership(compiler: Compiler, node: nodes.Membership) -> Code:
    key, array = compiler.key(node.subscripts), compiler.array(node.array)
    return Code(Kind.TRUTH, lambda rt: key(rt) in array(rt))


@rule(nodes.Unary)
def _unary(compiler: Compiler, node: nodes.Unary) -> Code:
    if node.operator == "!":
        test = compiler.truth(node.operand)
        return Code(Kind.TRUTH, lambda rt: not test(rt))
    operand = compiler.number(node.operand)
    return Code(Kind.NUMBER, operand if node.operator == "+" else lambda rt: -operand(rt))


@rule(nodes.Arithmetic)
def _arithmetic(compiler: Compiler, node: nodes.Arithmetic) -> Code:
    if len(node.operations) <= _LONGEST_NESTED:
        left = node.first
        run = compiler.number(left)
        for operator, right in node.operations:
            run = _binary(OPERATIONS[operator], run, compiler.plain_slot(left), right, compiler.number(right))
            left = node
        return Code(Kind.NUMBER, run)
    first = compiler.number(node.first)
    steps = [(OPERATIONS[operator], compiler.number(operand)) for operator, operand in node.operations]

    def chain(rt: Runtime) -> float:
        result = first(rt)
        for operation, operand in steps:
            result = operation(result, operand(rt))
        return result

    return Code(Kind.NUMBER, chain)


def _binary(
    apply: Callable[[float, float], Any],
    left: Run[float],
    slot: int | None,
    right_node: nodes.Expression,
    right: Run[float],
) -> Run[Any]:
    """Saves a call for a constant on the right, and then another for a variable, in `slot`, on the left."""
    if not isinstance(right_node, nodes.Constant):
        return lambda rt: apply(left(rt), right(rt))
    constant = to_number(right_node.value)
    if slot is None:
        return lambda rt: apply(left(rt), constant)
    return lambda rt: apply(value if type(value := rt.cells[slot]) is float else to_number(value), constant)


@rule(nodes.Concatenation)
def _concatenation(compiler: Compiler, node: nodes.Concatenation) -> Code:
    parts = gathering([compiler.text(part) for part in node.parts])
    return Code(Kind.TEXT, lambda rt: rt.join("", parts(rt)))


@rule(nodes.Comparison)
def _comparison(compiler: Compiler, node: nodes.Comparison) -> Code:
    relation = RELATIONS[node.operator]
    left, right = compiler.code(node.left), compiler.code(node.right)
    kinds = {left.kind, right.kind}
    if kinds <= {Kind.NUMBER, Kind.TRUTH}:
        return Code(Kind.TRUTH, _binary(relation, as_number(left), None, node.right, as_number(right)))
    if Kind.TEXT in kinds and not compiler.folds_case:
        first, second = as_text(left), as_text(right)
        return Code(Kind.TRUTH, lambda rt: relation(first(rt), second(rt)))
    if left.kind is Kind.FIELD:
        return Code(Kind.TRUTH, _field_comparison(relation, left.run, as_value(right)))
    if (slot := compiler.plain_slot(node.left)) is not None:
        return Code(Kind.TRUTH, _variable_comparison(relation, slot, as_value(right)))
    return Code(Kind.TRUTH, _value_comparison(relation, as_value(left), as_value(right)))


def _field_comparison(relation: Relation, field: Run[str], right: Run[Any]) -> Run[bool]:
    def compare(rt: Runtime) -> bool:
        text, other = field(rt), right(rt)
        if type(text) is str and (own := input_number(text)) is not None:
            number = other if type(other) is float else compared_number(other)
            if number is not None:
                return relation(own, number)
        return rt.compare(relation, field_value(text), other)

    return compare


def _variable_comparison(relation: Relation, slot: int, right: Run[Any]) -> Run[bool]:
    def compare(rt: Runtime) -> bool:
        first, second = rt.cells[slot], right(rt)
        return relation(first, second) if type(first) is float is type(second) else rt.compare(relation, first, second)

    return compare


def _value_comparison(relation: Relation, left: Run[Any], right: Run[Any]) -> Run[bool]:
    def compare(rt: Runtime) -> bool:
        first, second = left(rt), right(rt)
        return relation(first, second) if type(first) is float is type(second) else rt.compare(relation, first, second)

    return compare


@rule(nodes.Regex)
def _regex(compiler: Compiler, node: nodes.Regex) -> Code:
    return compiler.code(nodes.Match(nodes.RECORD, node))


@rule(nodes.Match)
def _match(compiler: Compiler, node: nodes.Match) -> Code:
    subject, pattern, regex = compiler.text(node.subject), compiler.pattern(node.regex), ungrouped(node.regex)
    if isinstance(regex, nodes.Regex) and not compiler.folds_case and (literal := literal_pattern(regex).literal):
        return Code(Kind.TRUTH, lambda rt: literal in subject(rt))

    def matches(rt: Runtime) -> bool:
        text = subject(rt)
        return pattern(rt).contains(rt.budget, text)

    return Code(Kind.TRUTH, matches)


@rule(nodes.Logical)
def _logical(compiler: Compiler, node: nodes.Logical) -> Code:
    tests = [compiler.truth(operand) for operand in node.operands]
    if len(tests) > 2:
        combine = all if node.operator == "&&" else any
        return Code(Kind.TRUTH, lambda rt: combine(test(rt) for test in tests))
    first, second = tests
    if node.operator == "&&":
        return Code(Kind.TRUTH, lambda rt: first(rt) and second(rt))
    return Code(Kind.TRUTH, lambda rt: first(rt) or second(rt))


@rule(nodes.Conditional)
def _conditional(compiler: Compiler, node: nodes.Conditional) -> Code:
    test, first, second = compiler.truth(node.test), compiler.code(node.if_true), compiler.code(node.if_false)
    alike = first.kind is second.kind
    if_true, if_false = (first.run, second.run) if alike else (as_value(first), as_value(second))
    return Code(first.kind if alike else Kind.ANY, lambda rt: if_true(rt) if test(rt) else if_false(rt))


@rule(nodes.Range)
def _range(compiler: Compiler, node: nodes.Range) -> Code:
    first, last = compiler.truth(node.first), compiler.truth(node.last)
    inside = compiler.scopes.slot(f"range {id(node)}")

    def test(rt: Runtime) -> bool:
        if not rt.cells[inside] and not first(rt):
            return False
        rt.cells[inside] = 0.0 if last(rt) else 1.0
        return True

    return Code(Kind.TRUTH, test)


@rule(nodes.BuiltinCall)
def _builtin_call(compiler: Compiler, node: nodes.BuiltinCall) -> Code:
    return BUILTINS[node.name].compile(compiler, node.arguments)
