"""The state of a running bc: variables, settings, functions and the output column."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple, TypeAlias, TypeVar

from shell.commands.bc.bases import write_number
from shell.commands.bc.library import LIBRARY
from shell.commands.bc.numbers import ZERO, Arithmetic, Failure, Number, integer
from shell.context import Context
from shell.costs import BC_CELL_COST

T = TypeVar("T")
Array: TypeAlias = dict[int, Number]

#: Levels of nested code that one Python stack takes.
_STACK_HEIGHT = 64
_SETTING_RANGES = {"scale": (0, 2**31 - 1), "ibase": (2, 36), "obase": (2, 2**31 - 1)}


class Halt(Exception):
    """Ends bc, with success."""


class Jump(Enum):
    BREAK = auto()
    CONTINUE = auto()


Expression: TypeAlias = Callable[["Machine"], Number]
#: Gives None to go on, a `Jump`, or the number to return.
Statement: TypeAlias = Callable[["Machine"], Jump | Number | None]


class Line(NamedTuple):
    run: Statement
    #: How deeply it nests.
    height: int


class Local(NamedTuple):
    """A parameter or an `auto` variable."""

    name: str
    is_array: bool
    by_reference: bool


class Function(NamedTuple):
    parameters: list[Local]
    autos: list[Local]
    body: Statement
    is_void: bool
    #: How deeply the body nests, and how many steps a call counts as.
    height: int
    steps: int


class Machine:
    def __init__(self, context: Context, line_length: int, *, has_library: bool) -> None:
        self.context = context
        self.budget = context.budget
        self.arithmetic = Arithmetic(context.budget, 20 if has_library else 0)
        self.variables: dict[str, Number] = {}
        self.arrays: dict[str, Array] = {}
        self.functions: dict[str, Function] = {}
        self.ibase = self.obase = 10
        #: The base of literals: `ibase`, except that inside a function it stays what it was at the call.
        self.literal_base = 10
        #: The numbers in the current line, for code that lines of one shape share.
        self.operands: Sequence[str] = ()
        #: Bytes of compiled code.
        self.code_size = 0
        self.definitions = 0
        self._library = LIBRARY if has_library else {}
        #: For each call in progress, what its locals hide. Scope is dynamic.
        self._hidden: list[tuple[dict[str, Number], dict[str, Array]]] = []
        self._height = 0
        self._width = line_length - 2
        self._column = 0

    def memory_size(self) -> int:
        scopes = [(self.variables, self.arrays), *self._hidden]
        cells = sum(len(variables) + len(arrays) + sum(map(len, arrays.values())) for variables, arrays in scopes)
        return BC_CELL_COST * cells + self.code_size + self.arithmetic.memory_size()

    def array(self, name: str) -> Array:
        return self.arrays.setdefault(name, {})

    def setting(self, name: str) -> Number:
        return integer(self.arithmetic.scale if name == "scale" else self.ibase if name == "ibase" else self.obase)

    def change_setting(self, name: str, number: Number) -> None:
        (least, most), wanted = _SETTING_RANGES[name], number.clamped()
        value = least if wanted < least else most if wanted > most else wanted
        if value != wanted:
            self.warn(f"{name} too {'small' if wanted < least else 'large'}, set to {value}")
        if name == "scale":
            self.arithmetic.scale = value
        elif name == "obase":
            self.obase = value
        else:
            self.ibase = value
            if not self._hidden:
                self.literal_base = value

    def warn(self, message: str) -> None:
        self.context.inform(f"Runtime warning: {message}\n")

    def show(self, number: Number, end: str = "") -> None:
        self.variables["last"] = number
        self.write(write_number(self.arithmetic, number, self.obase) + end)

    def write(self, text: str) -> None:
        """Print, breaking long lines with a backslash."""
        if 0 < self._width < self._column + len(text):
            text = "\n".join([self._wrapped(line, index > 0) for index, line in enumerate(text.split("\n"))])
        _, newline, rest = text.rpartition("\n")
        self._column = len(rest) if newline else self._column + len(rest)
        self.context.stdout.write(text)

    def _wrapped(self, line: str, starts_line: bool) -> str:
        width = self._width
        room = width if starts_line else width - self._column
        return "\\\n".join([line[:room], *[line[start : start + width] for start in range(room, len(line), width)]])

    def nested(self, height: int, code: Callable[[Machine], T]) -> T:
        """Run code that nests `height` levels deep, on a new stack if this one is filling up."""
        below = self._height
        try:
            if below + height <= _STACK_HEIGHT:
                self._height += height
                return code(self)
            self._height = height
            return self.context.scheduler.on_fresh_stack(lambda: code(self))
        finally:
            self._height = below

    def call(self, name: str, arguments: Sequence[Number | Array]) -> Number | None:
        """The function's value, or None from a void one."""
        if (function := self.functions.get(name)) is None:
            return self._call_library(name, arguments)
        if len(self._hidden) >= self.budget.limits.max_depth:
            raise self.budget.too_deep()
        self.budget.step(function.steps)
        variables, arrays = self._locals(name, function, arguments)
        hidden = (
            {name: self.variables.get(name, ZERO) for name in variables},
            {name: self.array(name) for name in arrays},
        )
        self._hidden.append(hidden)
        self.variables.update(variables)
        self.arrays.update(arrays)
        outer_base, self.literal_base = self.literal_base, self.ibase
        try:
            result = self.nested(function.height + 1, function.body)
        finally:
            self._hidden.pop()
            self.variables.update(hidden[0])
            self.arrays.update(hidden[1])
            self.literal_base = outer_base if self._hidden else self.ibase
        return None if function.is_void else result if isinstance(result, Number) else ZERO

    def _locals(
        self, name: str, function: Function, arguments: Sequence[Number | Array]
    ) -> tuple[dict[str, Number], dict[str, Array]]:
        if len(arguments) != len(function.parameters):
            raise Failure(f"Parameter number mismatch in the call of {name}")
        variables = {auto.name: ZERO for auto in function.autos if not auto.is_array}
        arrays: dict[str, Array] = {auto.name: {} for auto in function.autos if auto.is_array}
        copied = len(function.autos)
        for parameter, argument in zip(function.parameters, arguments, strict=True):
            if parameter.is_array == isinstance(argument, Number):
                raise Failure(f"Parameter type mismatch, parameter {parameter.name}")
            if isinstance(argument, Number):
                variables[parameter.name] = argument
            else:
                arrays[parameter.name] = argument
                copied += 0 if parameter.by_reference else len(argument)
        self.budget.charge(BC_CELL_COST * (copied + len(arguments)))
        for parameter in function.parameters:
            if parameter.is_array and not parameter.by_reference:
                arrays[parameter.name] = arrays[parameter.name].copy()
        return variables, arrays

    def _call_library(self, name: str, arguments: Sequence[Number | Array]) -> Number:
        if name not in self._library:
            raise Failure(f"Function {name} not defined." + " It comes with bc -l." * (name in LIBRARY))
        function, arity = self._library[name]
        if len(arguments) != arity or not all(isinstance(argument, Number) for argument in arguments):
            raise Failure(f"Parameter mismatch in the call of {name}")
        scale = self.arithmetic.scale
        try:
            return function(self.arithmetic, *arguments)
        finally:
            self.arithmetic.scale = scale
