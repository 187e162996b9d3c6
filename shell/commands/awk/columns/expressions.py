"""Evaluates an expression for every record of a table."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate, compress, repeat
from typing import Any, NamedTuple

from shell.commands.awk import nodes
from shell.commands.awk.columns.tables import Column, Mask, Table, Unsuited, merged
from shell.commands.awk.compiler import Kind, ungrouped
from shell.commands.awk.formatting import is_suspect, sprintf, template_for
from shell.commands.awk.library import SIGNATURES
from shell.commands.awk.nodes import Expression
from shell.commands.awk.runtime import Runtime
from shell.commands.awk.scopes import Scopes
from shell.commands.awk.splitting import awk_pattern, line_pattern
from shell.commands.awk.values import (
    OPERATIONS,
    RELATIONS,
    UNSET,
    Array,
    Input,
    input_number,
    to_number,
)
from shell.streams import CHUNK_SIZE

#: Roughly how many bytes the columns of one batch may take in all. It also bounds loops.
_ALLOWANCE = 24 * 1024 * 1024
_MOST_POSITIONS = 40
_INFINITE = (math.inf, -math.inf)
_KINDS = {float: Kind.NUMBER, str: Kind.TEXT}


class Write(NamedTuple):
    """A change that waits for the end of the batch. `operator` is that of an assignment, or says what else it is."""

    operator: str
    positions: Sequence[int]
    items: list[Any]
    keys: list[str] | None = None


class Evaluator:
    def __init__(self, rt: Runtime, scopes: Scopes) -> None:
        self.rt = rt
        self.scopes = scopes
        #: Variables whose value from before the batch was used. The batch must not write them.
        self.read: set[str] = set()
        self.writes: dict[str, list[Write]] = {}
        self.spent = 0

    def spend(self, size: int) -> None:
        self.spent += size
        if self.spent > min(_ALLOWANCE, self.rt.budget.limits.max_memory // 8):
            raise Unsuited
        self.rt.budget.checkpoint()

    def truths(self, node: Expression, table: Table) -> Mask:
        return self.column(node, table).truths()

    def texts(self, node: Expression, table: Table) -> list[str]:
        return self.operand(node, table).texts(self.rt)

    def numbers(self, node: Expression, table: Table) -> list[float]:
        return self.operand(node, table).numbers()

    def operand(self, node: Expression, table: Table) -> Column:
        """For a use that does not care whether `$0` is a numeric string."""
        if node != nodes.RECORD or not table.size:
            return self.column(node, table)
        self.spend(CHUNK_SIZE)
        return Column(Kind.TEXT, table.lines())

    def column(self, node: Expression, table: Table) -> Column:
        if not table.size:
            return Column(Kind.TRUTH, [])
        self.spend(CHUNK_SIZE)
        match node:
            case nodes.Field(position):
                return self._field(position, table)
            case nodes.Constant(value):
                return self._repeated(value, table)
            case nodes.Variable(name):
                return self._variable(name, table)
            case nodes.Group([inner]):
                return self.column(inner, table)
            case nodes.Comparison(symbol, left, right):
                return self._compared(RELATIONS[symbol], self.column(left, table), self.column(right, table))
            case nodes.Arithmetic(first, operations):
                numbers = self.numbers(first, table)
                for symbol, operand in operations:
                    numbers = calculated(symbol, numbers, self.numbers(operand, table))
                return Column(Kind.NUMBER, numbers)
            case nodes.Unary("!", operand):
                return Column(Kind.TRUTH, list(map(operator.not_, self.truths(operand, table))))
            case nodes.Unary(sign, operand):
                numbers = self.numbers(operand, table)
                return Column(Kind.NUMBER, numbers if sign == "+" else list(map(operator.neg, numbers)))
            case nodes.Concatenation(parts):
                return Column(Kind.TEXT, self.joined("", [self.texts(part, table) for part in parts]))
            case nodes.Regex(source):
                return Column(Kind.TRUTH, self.matching(source, table.lines()))
            case nodes.Match(subject, regex):
                texts = self.texts(subject, table)
                return Column(Kind.TRUTH, self.matching(self.regex_source(regex, table), texts))
            case nodes.Logical(symbol, operands):
                return Column(Kind.TRUTH, self._logical(symbol == "&&", operands, table))
            case nodes.Conditional(test, if_true, if_false):
                mask = self.truths(test, table)
                others = table.where(list(map(operator.not_, mask)))
                return merged(mask, self.column(if_true, table.where(mask)), self.column(if_false, others))
            case nodes.Membership(subscripts, nodes.Variable(name)):
                return Column(Kind.TRUTH, list(map(self._array(name).__contains__, self.keys(subscripts, table))))
            case nodes.Element(nodes.Variable(name), subscripts):
                return self._element(name, subscripts, table)
            case nodes.PostIncrement(nodes.Element(nodes.Variable(name), subscripts), amount):
                return self._counted(name, self.keys(subscripts, table), amount, table)
            case nodes.BuiltinCall(name, arguments) if name in nodes.PURE_BUILTINS:
                return self._call(name, arguments, table)
        raise Unsuited

    def joined(self, separator: str, columns: list[list[str]]) -> list[str]:
        self.spend(len(separator) * len(columns) * len(columns[0]))
        return columns[0] if len(columns) == 1 else list(map(separator.join, zip(*columns, strict=True)))

    def keys(self, subscripts: list[Expression], table: Table) -> list[str]:
        return self.joined(self.rt.subsep, [self.texts(subscript, table) for subscript in subscripts])

    def same_text(self, node: Expression, table: Table) -> str:
        return str(same(self.texts(node, table)))

    def regex_source(self, node: Expression, table: Table) -> str:
        node = ungrouped(node)
        return node.source if isinstance(node, nodes.Regex) else self.same_text(node, table)

    def matching(self, source: str, texts: list[str]) -> Mask:
        if literal := awk_pattern(source).literal:
            return [literal in text for text in texts]
        if not texts:
            return []
        found = set(line_pattern(source).matching_lines(self.rt.budget, as_lines(texts)))
        return list(map(found.__contains__, texts)) if found else [False] * len(texts)

    def cell(self, name: str) -> Any:
        return self.rt.cells[self.scopes.globals[name]]

    def _repeated(self, value: Any, table: Table) -> Column:
        if type(value) is dict:
            raise Unsuited
        kind = _KINDS.get(type(value), Kind.ANY)
        if type(value) is Input:
            kind, value = Kind.TEXT if input_number(value) is None else Kind.FIELD, str(value)
        if kind is not Kind.NUMBER:
            self.spend(len(value) * table.size)
        return Column(kind, [value] * table.size)

    def _variable(self, name: str, table: Table) -> Column:
        rt = self.rt
        if name in table.variables:
            return table.variable(name)
        if name == "NF":
            return Column(Kind.NUMBER, table.field_counts())
        if name in ("NR", "FNR"):
            first = (rt.nr_after_batch if name == "NR" else rt.fnr_after_batch) - rt.unread() + 1
            if table.whole is None:
                return Column(Kind.NUMBER, list(accumulate(repeat(1.0, table.size - 1), initial=first)))
            return Column(Kind.NUMBER, [first + position for position in table.positions])
        if name == "RT":
            raise Unsuited
        self.read.add(name)
        return self._repeated(self.cell(name), table)

    def _field(self, position: Expression, table: Table) -> Column:
        if isinstance(position, nodes.Constant):
            return table.field(whole_number(to_number(position.value)))
        return _picked(table.field, self.numbers(position, table))

    def _array(self, name: str) -> Array:
        self.read.add(name)
        array: Array = self.cell(name)
        if type(array) is not dict:
            raise Unsuited
        return array

    def _element(self, name: str, subscripts: list[Expression], table: Table) -> Column:
        """A missing element would have to be created."""
        pieces = table.arrays.get(name)
        if pieces is not None and len(subscripts) == 1:
            kind, numbers = self.column(subscripts[0], table)
            if kind is not Kind.NUMBER or min(numbers) < 1 or any(map(operator.gt, numbers, pieces.counts())):
                raise Unsuited
            return _picked(lambda number: Column(Kind.FIELD, pieces.column(number)), numbers)
        values = list(map(self._array(name).get, self.keys(subscripts, table)))
        types = set(map(type, values))
        if not types.isdisjoint((type(None), dict)):
            raise Unsuited
        return Column(_KINDS.get(types.pop(), Kind.ANY) if len(types) == 1 else Kind.ANY, values).bounded()

    def _counted(self, name: str, keys: list[str], amount: float, table: Table) -> Column:
        """`seen[key]++`, which may be the batch's only use of the array."""
        array = self.cell(name)
        if type(array) is not dict or name in self.writes:
            raise Unsuited
        counts = {key: to_number(array.get(key, UNSET)) for key in dict.fromkeys(keys)}
        before = []
        for key in keys:
            before.append(count := counts[key])
            counts[key] = count + amount
        self.writes[name] = [Write("counted", (), list(counts.values()), list(counts))]
        return Column(Kind.NUMBER, before)

    def _compared(self, relation: Callable[[Any, Any], bool], left: Column, right: Column) -> Column:
        rt = self.rt
        if Kind.TEXT in (left.kind, right.kind):
            results = map(relation, left.texts(rt), right.texts(rt))
        elif (first := left.exact_numbers()) is not None and (second := right.exact_numbers()) is not None:
            results = map(relation, first, second)
        else:
            results = map(rt.compare, repeat(relation), left.values(), right.values())
        return Column(Kind.TRUTH, list(results))

    def _logical(self, needs_all: bool, operands: list[Expression], table: Table) -> Mask:
        """Each operand is evaluated only for the records that those before it left undecided."""
        mask = list(self.truths(operands[0], table)) if operands else [False] * table.size
        for operand in operands[1:]:
            undecided = mask if needs_all else list(map(operator.not_, mask))
            rows = list(compress(range(table.size), undecided))
            for row, truth in zip(rows, self.truths(operand, table.where(undecided)), strict=True):
                mask[row] = truth
        return mask

    def _call(self, name: str, arguments: list[Expression], table: Table) -> Column:
        if name == "length":
            texts = self.texts(arguments[0], table) if arguments else table.lines()
            return Column(Kind.NUMBER, list(map(float, map(len, texts))))
        if name == "sprintf":
            return Column(Kind.TEXT, self._formatted(arguments, table))
        parameters, kind, function = SIGNATURES[name]
        columns = self._converted([type == "text" for type in parameters], arguments, table)
        return Column(kind, list(map(function, repeat(self.rt), *columns)))

    def _converted(self, takes_text: Iterable[bool], arguments: list[Expression], table: Table) -> list[list[Any]]:
        columns = [self.operand(argument, table) for argument in arguments]
        return [it.texts(self.rt) if text else it.numbers() for text, it in zip(takes_text, columns, strict=False)]

    def _formatted(self, arguments: list[Expression], table: Table) -> list[str]:
        format = self.same_text(arguments[0], table) if arguments else "%"
        template = template_for(format)
        if template is None or len(template.takes_text) != len(arguments) - 1:
            raise Unsuited
        if len(arguments) == 1:
            return [sprintf(self.rt, format, ())] * table.size
        self.spend(table.size * 64 * len(arguments))
        rows = list(zip(*self._converted(template.takes_text, arguments[1:], table), strict=True))
        try:
            texts = list(map(template.source.__mod__, rows))
        except (OverflowError, ValueError):
            raise Unsuited from None
        if is_suspect("".join(texts)) and any(item != item or item in _INFINITE for row in rows for item in row):
            raise Unsuited
        return texts


def calculated(symbol: str, left: list[float], right: list[float]) -> list[float]:
    try:
        return list(map(math.fmod if symbol == "%" else OPERATIONS[symbol], left, right))
    except ValueError:
        raise Unsuited from None


def same(items: list[Any]) -> Any:
    if items.count(items[0]) != len(items):
        raise Unsuited
    return items[0]


def as_lines(texts: list[str]) -> str:
    text = "\n".join(texts)
    if text.count("\n") != len(texts) - 1:
        raise Unsuited
    return text


def whole_number(number: float) -> int:
    if number < 0 or not number.is_integer():
        raise Unsuited
    return int(number)


def _picked(column_at: Callable[[int], Column], positions: list[float]) -> Column:
    """For each record, its item in the column that `positions` gives."""
    if positions.count(positions[0]) == len(positions):
        return column_at(whole_number(positions[0]))
    distinct = set(positions)
    if len(distinct) > _MOST_POSITIONS:
        raise Unsuited
    columns = {position: column_at(whole_number(position)) for position in distinct}
    kind = same([column.kind for column in columns.values()])
    return Column(kind, [columns[position].items[row] for row, position in enumerate(positions)])
