"""Runs statements for every record of a table, and then carries out what they wrote, in the order of the records."""

import operator
from collections.abc import Callable, Iterable
from functools import reduce
from itertools import chain, compress
from typing import Any

from shell.commands.awk import nodes
from shell.commands.awk.columns.expressions import Evaluator, Write, as_lines, calculated, same, whole_number
from shell.commands.awk.columns.tables import Column, Mask, Table, Unsuited, merged, split_all
from shell.commands.awk.compiler import Kind
from shell.commands.awk.nodes import Expression
from shell.commands.awk.runtime import ELEMENT_COST, SLOTS, Runtime
from shell.commands.awk.scopes import Scopes
from shell.commands.awk.splitting import awk_pattern, line_pattern, splitter_for
from shell.commands.awk.string_functions import fill, replacement_for
from shell.commands.awk.values import OPERATIONS, UNSET, Array, not_a_scalar, to_number

_STDOUT = ""


class BatchRun(Evaluator):
    def __init__(self, rt: Runtime, scopes: Scopes) -> None:
        super().__init__(rt, scopes)
        #: The positions of the records that have met `next`.
        self.finished: set[int] = set()
        self.steps = 0

    def statement(self, node: nodes.Statement, table: Table) -> None:
        if not table.size:
            return
        match node:
            case nodes.Block(statements):
                for statement in statements:
                    table = self._carrying_on(statement, table)
            case nodes.If(branches, otherwise):
                self._if(branches, otherwise, table)
            case nodes.Loop(test, body, advance, True) if test is not None:
                turn = nodes.Block([body] if advance is None else [body, advance])
                while table.size and (table := table.where(self.truths(test, table))).size:
                    self.steps += table.size
                    table = self._carrying_on(turn, table)
            case nodes.Jump("next"):
                self.finished.update(table.positions)
            case nodes.Print(items, None, terminated):
                lines = self.joined(self.rt.ofs, [self.operand(it, table).texts(self.rt, printed=True) for it in items])
                self.spend(len(self.rt.ors) * table.size)
                self._write(_STDOUT, Write("print" if terminated else "printf", table.positions, lines))
            case nodes.PostIncrement(target, amount):
                self._update(target, "+", nodes.Constant(amount), table)
            case nodes.Assignment(target, "", nodes.BuiltinCall("split", arguments)):
                self._assign(target, self._split(arguments, table), table)
            case nodes.Assignment(target, "", value):
                self._assign(target, self.column(value, table), table)
            case nodes.Assignment(target, symbol, value):
                self._update(target, symbol, value, table)
            case nodes.BuiltinCall("split", arguments):
                self._split(arguments, table)
            case nodes.BuiltinCall("sub" | "gsub"):
                self._substitute(node, table)
            case _:
                raise Unsuited

    def _carrying_on(self, node: nodes.Statement, table: Table) -> Table:
        """Run a statement, and give the records that go on to the next one."""
        before = len(self.finished)
        self.statement(node, table)
        if len(self.finished) == before:
            return table
        return table.where([position not in self.finished for position in table.positions])

    def _if(
        self, branches: list[tuple[Expression, nodes.Statement]], otherwise: nodes.Statement | None, table: Table
    ) -> None:
        for count, (test, body) in enumerate(branches, 1):
            mask = self.truths(test, table)
            chosen = table.where(mask)
            if otherwise is not None or count < len(branches):
                table = table.where(list(map(operator.not_, mask)))
            self.statement(body, chosen)
        if otherwise is not None:
            self.statement(otherwise, table)

    def _write(self, name: str, write: Write) -> None:
        cell = UNSET if name == _STDOUT else self.cell(name)
        is_array = write.keys is not None or write.operator == "split"
        if name in SLOTS or (cell is not UNSET and is_array != (type(cell) is dict)):
            raise Unsuited
        self.writes.setdefault(name, []).append(write)

    def _assign(self, target: Expression, column: Column, table: Table, changed: Mask | None = None) -> None:
        """Only the records in `changed` count as assigning, if it is given."""
        match target:
            case nodes.Variable(name):
                table.assign(name, column.bounded())
                last = Column(column.kind, column.items[-1:]).values()
                self._write(name, Write("", table.positions[-1:], last))
            case nodes.Element(nodes.Variable(name), subscripts) if changed is None:
                self._write(name, Write("", table.positions, column.values(), self.keys(subscripts, table)))
            case nodes.Field(position) if number := whole_number(same(self.numbers(position, table))):
                table.set_field(number, column.bounded(), changed or [True] * table.size)
            case nodes.Field() if column.kind in (Kind.TEXT, Kind.FIELD) and all(changed or ()):
                table.set_lines(column.bounded().items)
            case _:
                raise Unsuited

    def _update(self, target: nodes.Target, symbol: str, value: Expression, table: Table) -> None:
        amounts = self.numbers(value, table)
        match target:
            case nodes.Variable(name) if name not in table.variables and symbol in "+-":
                self._write(name, Write(symbol, table.positions, amounts))
            case nodes.Element(nodes.Variable(name), subscripts) if symbol in "+-":
                self._write(name, Write(symbol, table.positions, amounts, self.keys(subscripts, table)))
            case _:
                results = calculated(symbol, self.numbers(target, table), amounts)
                self._assign(target, Column(Kind.NUMBER, results), table)

    def _split(self, arguments: list[Expression], table: Table) -> Column:
        rt = self.rt
        match arguments:
            case [subject, nodes.Variable(name), nodes.Regex(source)]:
                splitter = splitter_for(awk_pattern(source), False)
            case [subject, nodes.Variable(name), separator]:
                splitter = splitter_for(self.same_text(separator, table), False)
            case _:
                raise Unsuited
        texts = Column(Kind.TEXT, self.texts(subject, table)).bounded().items
        self.spend(20 * sum(map(len, texts)))
        table.fill(name, grid := split_all(rt, splitter, texts))
        self._write(name, Write("split", table.positions[-1:], [splitter.split(rt.budget, texts[-1])]))
        return Column(Kind.NUMBER, grid.counts())

    def _substitute(self, node: nodes.BuiltinCall, table: Table) -> None:
        regex, written, target = (*node.arguments, nodes.RECORD)[:3]
        source, old = self.regex_source(regex, table), self.operand(target, table)
        texts = old.texts(self.rt)
        new = self._replaced(source, self.same_text(written, table), texts, every=node.name == "gsub")
        if target == nodes.RECORD and table.follows_lines():
            table.set_lines(new)
            return
        # A match counts even where it changes nothing: the value becomes a string, and the record is rebuilt.
        kept = list(map(operator.eq, new, texts))
        still = iter(self.matching(source, list(compress(texts, kept))))
        changed = [next(still) if flag else True for flag in kept]
        result = Column(Kind.TEXT, new)
        if not all(changed):
            result = merged(changed, result.where(changed), old.where(list(map(operator.not_, changed))))
        self._assign(target, result, table, changed)

    def _replaced(self, source: str, written: str, texts: list[str], *, every: bool) -> list[str]:
        budget, replacement, pattern = self.rt.budget, replacement_for(written), line_pattern(source)
        if "\n" in written or "\n" in (pattern.literal or ""):
            raise Unsuited
        self.spend((len(written) + 1) * (sum(map(len, texts)) + len(texts)))
        if every or pattern.translation.anchored:
            new = pattern.sub(budget, replacement, as_lines(texts))[0].split("\n")
        else:
            replace = awk_pattern(source).sub
            new = [replace(budget, replacement, text, 1)[0] for text in texts]
        return Column(Kind.TEXT, new).bounded().items

    def check(self) -> None:
        """Whether the records were independent, and each variable was written in one way."""
        for name, writes in self.writes.items():
            ways = {(write.operator, write.keys is None) for write in writes}
            if name in self.read or (len(ways) > 1 and name != _STDOUT):
                raise Unsuited

    def commit(self) -> None:
        rt = self.rt
        rt.budget.step(self.steps)
        for name, writes in self.writes.items():
            if name == _STDOUT:
                rt.write(_output(writes, rt.ors))
                continue
            way, slot, items = writes[0].operator, self.scopes.globals[name], _in_order(writes, lambda it: it.items)
            if writes[0].keys is None and way != "split":
                rt.cells[slot] = reduce(OPERATIONS[way], items, to_number(rt.cells[slot])) if way else items[-1]
                continue
            if rt.cells[slot] is UNSET:
                rt.cells[slot] = {}
            if way == "split":
                fill(rt, rt.cells[slot], items[-1])
            else:
                _store_all(rt, rt.cells[slot], way, _in_order(writes, lambda it: it.keys), items)


def _in_order(writes: list[Write], part: Callable[[Write], Any]) -> list[Any]:
    """The items of several writes, by record, and within a record as they were written."""
    columns: list[list[Any]] = [part(write) for write in writes]
    if len(writes) == 1:
        return columns[0]
    if all(write.positions is writes[0].positions for write in writes):
        return list(chain.from_iterable(zip(*columns, strict=True)))
    items = list(chain.from_iterable(columns))
    positions = list(chain.from_iterable(write.positions for write in writes))
    return list(map(items.__getitem__, sorted(range(len(items)), key=positions.__getitem__)))


def _output(writes: list[Write], terminator: str) -> str:
    if all(write.operator == "print" for write in writes):
        return terminator.join(_in_order(writes, lambda write: write.items)) + terminator

    def finished(write: Write) -> Iterable[str]:
        return [line + terminator for line in write.items] if write.operator == "print" else write.items

    return "".join(_in_order(writes, finished))


def _store_all(rt: Runtime, array: Array, way: str, keys: list[str], items: list[Any]) -> None:
    if way in ("+", "-"):
        for key, amount in zip(keys, items if way == "+" else map(operator.neg, items), strict=True):
            try:
                array[key] += amount
            except (KeyError, TypeError):
                rt.store(array, key, to_number(array.get(key, 0.0)) + amount)
        return
    stored = dict(zip(keys, items, strict=True))
    if dict in map(type, map(array.get, stored)):
        raise not_a_scalar()
    rt.budget.charge(ELEMENT_COST * len(stored) + sum(map(operator.length_hint, chain(stored, stored.values()))))
    array.update(stored)
