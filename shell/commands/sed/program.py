"""A parsed script: a flat list of commands with their addresses. It holds no state of a run."""

from __future__ import annotations

import sys
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from shell.commands.sed.expressions import Expression, Substitution

if TYPE_CHECKING:
    from shell.commands.sed.machine import Machine


class Address:
    def selects(self, machine: Machine) -> bool:
        raise NotImplementedError

    def covers(self, first: int, last: int) -> bool | None:
        """Whether it selects all of these lines or none; None if that takes a look at each. None is the last line."""
        return None


@dataclass(frozen=True)
class Line(Address):
    number: int

    def selects(self, machine: Machine) -> bool:
        return machine.input.line_number == self.number

    def covers(self, first: int, last: int) -> bool | None:
        return None if first <= self.number <= last else False


class LastLine(Address):
    def selects(self, machine: Machine) -> bool:
        return not machine.input.has_more()

    def covers(self, first: int, last: int) -> bool | None:
        return False


@dataclass(frozen=True)
class Every(Address):
    """`first~step`."""

    first: int
    step: int

    def selects(self, machine: Machine) -> bool:
        past = machine.input.line_number - self.first
        return past >= 0 and not past % self.step


@dataclass(frozen=True)
class Matching(Address):
    #: None stands for the last one used.
    expression: Expression | None

    def selects(self, machine: Machine) -> bool:
        return machine.use(self.expression).contains(machine.budget, machine.space)


class Offset(NamedTuple):
    """`+N` or `~N`, as the end of a range."""

    to_multiple: bool
    amount: int

    def after(self, start: int) -> int:
        return start + self.amount - (start % self.amount if self.to_multiple and self.amount else 0)


@dataclass(frozen=True, eq=False)
class Range(Address):
    start: Address
    end: Address | Offset

    def selects(self, machine: Machine) -> bool:
        line, start, end = machine.input.line_number, self.start, self.end
        opened_at = machine.open_ranges.get(self)
        if opened_at is not None:
            return self._continues(machine, opened_at)
        if isinstance(start, Line):
            # The first line may have been passed while a branch skipped this command.
            if line < start.number or self in machine.spent_ranges:
                return False
            machine.spent_ranges.add(self)
        elif not start.selects(machine):
            return False
        machine.open_ranges[self] = line
        if isinstance(end, Matching) and start != Line(0):
            return True
        return self._continues(machine, line) or start.selects(machine)

    def _continues(self, machine: Machine, opened_at: int) -> bool:
        line, end = machine.input.line_number, self.end
        if isinstance(end, Offset):
            closes = line >= end.after(opened_at)
        else:
            closes = line >= end.number if isinstance(end, Line) else end.selects(machine)
        if closes:
            del machine.open_ranges[self]
        return not (closes and isinstance(end, Line) and line > end.number)

    def covers(self, first: int, last: int) -> bool | None:
        if not isinstance(self.start, Line):
            return None
        if last < self.start.number:
            return False
        if not isinstance(self.end, Line | LastLine):
            return None
        end = self.end.number if isinstance(self.end, Line) else sys.maxsize
        if first > max(self.start.number, end):
            return False
        return True if self.start.number <= first and last < end else None


@dataclass(slots=True)
class Command:
    name: str
    address: Address | None = None
    negated: bool = False
    #: The text of `a`, `i`, `c` or `e`, a label, or a file name.
    text: str = ""
    #: An exit status, or the width for `l`.
    number: int | None = None
    #: The index of the command after a block's end, or after a branch's label.
    target: int = 0
    #: Whether it branches backwards.
    loops: bool = False
    substitution: Substitution | None = None
    table: dict[int, str] = field(default_factory=dict)


@dataclass
class Program:
    commands: list[Command]
    #: Whether it starts with `#n`.
    quiet: bool
    #: The files of `w`, which are emptied before any input is read.
    written_files: list[str]
    #: The files of `0r`, which are copied before the first line.
    leading_files: list[str]
    #: Whether its patterns match bytes rather than characters.
    single_bytes: bool
