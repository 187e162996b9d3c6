"""What the parser builds: for each kind of expression and statement, a function of the machine."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TypeAlias

from shell.commands.bc.bases import read_number
from shell.commands.bc.machine import Array, Expression, Halt, Jump, Machine, Statement
from shell.commands.bc.numbers import ONE, ZERO, Arithmetic, Failure, Number
from shell.costs import BC_CELL_COST

Operator: TypeAlias = Callable[[Arithmetic, Number, Number], Number]

_MAX_INDEX = 2**24 - 1
_OPERANDS_BETWEEN_CHECKS = 512
_TYPED_NUMBER = re.compile(r"\s*([-+]?)([0-9A-Z]*\.?[0-9A-Z]*)")


class Literal:
    """Its value depends on `ibase` when it runs."""

    __slots__ = ("base", "number", "text")
    number: Number

    def __init__(self, text: str) -> None:
        self.text = text
        self.base = 0

    def __call__(self, machine: Machine) -> Number:
        if self.base == machine.literal_base:
            return self.number
        number = read_number(machine.arithmetic, self.text, machine.literal_base)
        # Kept only from the second use on, or a sum of a million literals would hold them all.
        if self.base:
            self.number, self.base = number, machine.literal_base
        else:
            self.base = -1
        return number


def operand(index: int) -> Expression:
    return lambda machine: read_number(machine.arithmetic, machine.operands[index], machine.literal_base)


class Place(ABC):
    """Something that can be assigned to. `locate` evaluates its subscript, if it has one."""

    __slots__ = ("name",)

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, machine: Machine) -> Number:
        return self.get(machine, self.locate(machine))

    def locate(self, machine: Machine) -> int:
        return 0

    @abstractmethod
    def get(self, machine: Machine, index: int) -> Number: ...

    @abstractmethod
    def set(self, machine: Machine, index: int, number: Number) -> None: ...


class Variable(Place):
    __slots__ = ()

    def get(self, machine: Machine, index: int = 0) -> Number:
        return machine.variables.get(self.name, ZERO)

    __call__ = get

    def set(self, machine: Machine, index: int, number: Number) -> None:
        machine.variables[self.name] = number


class Setting(Place):
    __slots__ = ()

    def get(self, machine: Machine, index: int) -> Number:
        return machine.setting(self.name)

    def set(self, machine: Machine, index: int, number: Number) -> None:
        machine.change_setting(self.name, number)


class Element(Place):
    __slots__ = ("subscript",)

    def __init__(self, name: str, subscript: Expression) -> None:
        self.name = name
        self.subscript = subscript

    def locate(self, machine: Machine) -> int:
        index = self.subscript(machine).clamped()
        if not 0 <= index <= _MAX_INDEX:
            raise Failure(f"Array {self.name} subscript out of bounds.")
        return index

    def get(self, machine: Machine, index: int) -> Number:
        return machine.array(self.name).get(index, ZERO)

    def set(self, machine: Machine, index: int, number: Number) -> None:
        machine.budget.charge(BC_CELL_COST)
        machine.array(self.name)[index] = number


class Assignment:
    """`x = v`, `x += v` and `++x`, or with `gives_old` `x++`."""

    __slots__ = ("gives_old", "operator", "place", "value")

    def __init__(self, place: Place, operator: Operator | None, value: Expression, *, gives_old: bool = False) -> None:
        self.place = place
        self.operator = operator
        self.value = value
        self.gives_old = gives_old

    def __call__(self, machine: Machine) -> Number:
        place = self.place
        index = place.locate(machine)
        if self.operator is None:
            old = new = self.value(machine)
        else:
            old = place.get(machine, index)
            new = apply(machine, self.operator, old, self.value(machine))
        place.set(machine, index, new)
        return old if self.gives_old else new


class Call:
    """An argument that is a string names an array."""

    __slots__ = ("arguments", "name")

    def __init__(self, name: str, arguments: list[Expression | str]) -> None:
        self.name = name
        self.arguments = arguments

    def run(self, machine: Machine) -> Number | None:
        values: list[Number | Array] = [
            machine.array(argument) if isinstance(argument, str) else argument(machine) for argument in self.arguments
        ]
        return machine.call(self.name, values)

    def __call__(self, machine: Machine) -> Number:
        if (result := self.run(machine)) is None:
            raise Failure(f"Function {self.name} is void, and has no value.")
        return result


def apply(machine: Machine, operator: Operator, left: Number, right: Number) -> Number:
    if right.scale and operator is Arithmetic.power:
        machine.warn("non-zero scale in exponent, so its fraction is ignored; for x^y use e(y*l(x)) with bc -l")
    return operator(machine.arithmetic, left, right)


def one(machine: Machine) -> Number:
    return ONE


def chain(first: Expression, operators: list[Operator], operands: list[Expression]) -> Expression:
    """`a + b - c …`, from left to right. It is a loop, since `paste -sd+` makes very long ones."""
    if not operators:
        return first
    if len(operators) == 1:
        (only,), (second,) = operators, operands
        return lambda machine: apply(machine, only, first(machine), second(machine))

    def evaluate(machine: Machine) -> Number:
        value = first(machine)
        for index, operator in enumerate(operators, 1):
            value = apply(machine, operator, value, operands[index - 1](machine))
            if not index % _OPERANDS_BETWEEN_CHECKS:
                machine.budget.checkpoint()
        return value

    return evaluate


def comparison(test: Callable[..., bool]) -> Operator:
    return lambda _, a, b: ONE if test(a.value, b.value) else ZERO


def all_of(operands: list[Expression]) -> Expression:
    return lambda machine: next((number for operand in operands if not (number := operand(machine)).value), ONE)


def any_of(operands: list[Expression]) -> Expression:
    return lambda machine: next((ONE for operand in operands if operand(machine).value), ZERO)


def logical_not(operand: Expression) -> Expression:
    return lambda machine: ZERO if operand(machine).value else ONE


def unary(function: Callable[[Arithmetic, Number], Number], operand: Expression) -> Expression:
    return lambda machine: function(machine.arithmetic, operand(machine))


def read(machine: Machine) -> Number:
    """`read()`: the number on the next line of stdin."""
    while (line := machine.context.stdin.read_line(machine.budget)).isspace():
        machine.budget.step()
    match = _TYPED_NUMBER.match(line)
    if match is None or not match[2].strip("."):
        raise Failure("read() found no number on stdin")
    number = read_number(machine.arithmetic, match[2], machine.ibase)
    return machine.arithmetic.negate(number) if match[1] == "-" else number


def silent(expression: Expression) -> Statement:
    def run(machine: Machine) -> None:
        expression(machine)

    return run


def shown(expression: Expression, end: str) -> Statement:
    evaluate = expression.run if end and isinstance(expression, Call) else expression

    def run(machine: Machine) -> None:
        if (number := evaluate(machine)) is not None:
            machine.show(number, end)

    return run


def text(string: str) -> Statement:
    return lambda machine: machine.write(string)


def jump(result: Jump | Number | None) -> Statement:
    return lambda machine: result


def halt(machine: Machine) -> None:
    raise Halt


def block(statements: list[Statement]) -> Statement:
    if len(statements) == 1:
        return statements[0]

    def run(machine: Machine) -> Jump | Number | None:
        for statement in statements:
            if (result := statement(machine)) is not None:
                return result
        return None

    return run


def branch(condition: Expression, then: Statement, otherwise: Statement) -> Statement:
    return lambda machine: then(machine) if condition(machine).value else otherwise(machine)


def loop(start: Expression, condition: Expression, advance: Expression, body: Statement, steps: int) -> Statement:
    def run(machine: Machine) -> Number | None:
        start(machine)
        while condition(machine).value:
            machine.budget.step(steps)
            if (result := body(machine)) is Jump.BREAK:
                break
            if isinstance(result, Number):
                return result
            advance(machine)
        return None

    return run
