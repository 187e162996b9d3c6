"""Runs a program over its input, a cycle for each line."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

from shell.commands.sed import bulk
from shell.commands.sed.escapes import listing
from shell.commands.sed.expressions import Expression
from shell.commands.sed.lines import Input, Output, SideFiles
from shell.commands.sed.program import Command, Program, Range
from shell.context import Context
from shell.costs import STRING_COST, appended_size, text_size
from shell.errors import CommandError
from shell.streams import CHUNK_SIZE, Capture
from shell.text.patterns import Pattern

# A command gives None to go on, or the index to go to. These are past the end of any program.
_END, _DELETE, _RESTART, _QUIT, _QUIT_SILENTLY = range(sys.maxsize - 5, sys.maxsize)
_COMMANDS_BETWEEN_CHECKS = 500
#: Below this, editing a block at once does not repay compiling its patterns again.
_BULK_SIZE = 1024
_PIECE_SIZE = 4096


class Settings(NamedTuple):
    quiet: bool
    end: str
    posix: bool
    unbuffered: bool
    line_width: int


class Machine:
    """`terminated` says whether a space is written with a terminator. It travels with the text."""

    __slots__ = (
        "appended",
        "appended_size",
        "budget",
        "context",
        "files",
        "hold",
        "hold_terminated",
        "input",
        "last_expression",
        "open_ranges",
        "output",
        "program",
        "quiet",
        "replaced",
        "settings",
        "space",
        "spent_ranges",
        "status",
        "terminated",
    )

    def __init__(
        self, context: Context, program: Program, settings: Settings, files: SideFiles, names: list[str], output: Output
    ) -> None:
        self.context = context
        self.budget = context.budget
        self.program = program
        self.settings = settings
        self.quiet = settings.quiet or program.quiet
        self.files = files
        self.output = output
        self.input = Input(context, names, settings.end, settings.unbuffered, program.single_bytes, output.flush)
        self.space = self.hold = ""
        self.terminated = self.hold_terminated = True
        self.replaced = False
        self.last_expression: Expression | None = None
        #: The line on which each open range started, and the ranges whose numbered first line has come.
        self.open_ranges: dict[Range, int] = {}
        self.spent_ranges: set[Range] = set()
        #: Texts, and `r` commands, for the end of the cycle.
        self.appended: list[str | Command] = []
        self.appended_size = 0
        #: Set by `q` and `Q`.
        self.status: int | None = None

    def memory_size(self) -> int:
        return text_size(self.space) + text_size(self.hold) + self.appended_size

    def run(self) -> None:
        try:
            with self.budget.gauge(self.memory_size):
                for name in self.program.leading_files:
                    if self.input.has_more():
                        self.files.copy(self.budget, name, self.output)
                self._run_cycles()
        except CommandError:
            self.output.flush()
            raise
        finally:
            self.input.close()
        self.output.flush()

    def _run_cycles(self) -> None:
        commands, source, quiet = self.program.commands, self.input, self.quiet
        count = len(commands)
        index = work = 0
        while index < _QUIT:
            if index != _RESTART:
                if not source.lines:
                    if not source.has_more():
                        return
                    if len(source.block) > _BULK_SIZE:
                        self._edit_block()
                self.space, self.terminated, self.replaced = source.read(), source.terminated, False
            index = 0
            while index < count:
                command = commands[index]
                address = command.address
                if (address is None or address.selects(self)) == command.negated:
                    index = command.target if command.name == "{" else index + 1
                else:
                    target = _ACTIONS[command.name](self, command)
                    index = index + 1 if target is None else target
                work += 1 + len(self.space) // 1024
                if work > _COMMANDS_BETWEEN_CHECKS:
                    work = 0
                    self.budget.checkpoint()
            if not quiet and (index <= _END or index == _QUIT):
                self.output.write_line(self.space, self.terminated)
            if index == _QUIT:
                self.output.write("")
            if self.appended and index != _RESTART and index != _QUIT_SILENTLY:
                self._write_appended()

    def _edit_block(self) -> None:
        """The block's last line is left to a cycle, since it may be the last of all."""
        source = self.input
        stop = source.block.rfind("\n", 0, -1)
        if not 0 <= stop < 4 * CHUNK_SIZE or self.settings.end != "\n":
            return
        text, first = source.block[:stop], source.line_number + 1
        last = first + text.count("\n")
        result = bulk.edit(self.budget, self.program.commands, self.quiet, text, first, last)
        if result is not None:
            source.block, source.line_number = source.block[stop + 1 :], last
            if result:
                self.output.write(result)

    def use(self, expression: Expression | None) -> Pattern:
        self.last_expression = expression = expression or self.last_expression
        if expression is None:
            raise CommandError("no previous regular expression")
        return expression.pattern

    def _write_appended(self) -> None:
        for item in self.appended:
            if isinstance(item, str):
                self.output.write(item)
            else:
                self.files.copy(self.budget, item.text, self.output)
        self.appended.clear()
        self.appended_size = 0

    def _queue(self, item: str | Command, size: int) -> None:
        self.budget.charge(size)
        self.appended_size += size
        self.appended.append(item)

    def _next_line(self) -> str:
        if self.appended:
            self._write_appended()
        line = self.input.read()
        self.terminated, self.replaced = self.input.terminated, False
        return line

    def _extend_space(self, text: str) -> None:
        self.budget.charge(appended_size(self.space, text) if len(self.space) > CHUNK_SIZE else text_size(text))
        # With the only reference in a local, CPython grows the string in place, so `N` in a loop is linear.
        space, self.space = self.space, ""
        space += self.settings.end + text
        self.space = space

    def _shell_output(self, script: str) -> str:
        self.output.flush()
        capture = Capture(self.context.scheduler)
        with capture:
            self.context.finish(self.context.start(["sh", "-c", script], stdout=capture))
        return capture.result()

    def _evaluate_space(self) -> None:
        self.space = self._shell_output(self.space).removesuffix(self.settings.end)

    def _write_to(self, name: str, line: str, terminated: bool) -> None:
        if name.startswith("/dev/"):
            self.output.flush()
        self.files.write_line(name, line, terminated)

    def _pieces_of_space(self) -> Iterator[str]:
        for start in range(0, len(self.space), _PIECE_SIZE):
            self.budget.checkpoint()
            yield self.space[start : start + _PIECE_SIZE]

    def _first_line(self) -> tuple[str, bool]:
        stop = self.space.find(self.settings.end)
        return (self.space, self.terminated) if stop < 0 else (self.space[:stop], True)

    def append(self, command: Command) -> None:
        self._queue(command.text, 8)

    def append_file(self, command: Command) -> None:
        self._queue(command, 8)

    def append_line(self, command: Command) -> None:
        if line := self.files.next_line(self.budget, command.text):
            self._queue(line, len(line) + STRING_COST)

    def insert(self, command: Command) -> None:
        if command.text:
            self.output.write_line(command.text[:-1])

    def change(self, command: Command) -> int:
        if not (isinstance(command.address, Range) and command.address in self.open_ranges):
            self.insert(command)
        return _DELETE

    def branch(self, command: Command) -> int:
        if command.loops:
            self.budget.step()
        return command.target

    def branch_on_result(self, command: Command) -> int | None:
        replaced, self.replaced = self.replaced, False
        return self.branch(command) if replaced == (command.name == "t") else None

    def delete_first_line(self, command: Command) -> int:
        _, found, rest = self.space.partition(self.settings.end)
        if not found:
            return _DELETE
        self.budget.step()
        self.space = rest
        return _RESTART

    def execute(self, command: Command) -> None:
        if command.text:
            self.output.write(self._shell_output(command.text))
        else:
            self._evaluate_space()

    def copy_from_hold(self, command: Command) -> None:
        self.space, self.terminated = self.hold, self.hold_terminated

    def append_from_hold(self, command: Command) -> None:
        self._extend_space(self.hold)
        self.terminated = self.hold_terminated

    def copy_to_hold(self, command: Command) -> None:
        self.hold, self.hold_terminated = self.space, self.terminated

    def append_to_hold(self, command: Command) -> None:
        self.exchange(command)
        self.append_from_hold(command)
        self.exchange(command)

    def exchange(self, command: Command) -> None:
        self.space, self.hold = self.hold, self.space
        self.terminated, self.hold_terminated = self.hold_terminated, self.terminated

    def show(self, command: Command) -> None:
        width = self.settings.line_width if command.number is None else command.number
        column = 0
        for piece in self._pieces_of_space():
            shown, column = listing(piece, width, column)
            self.output.write(shown)
        self.output.write_line("$")

    def replace_with_next(self, command: Command) -> int | None:
        if not self.input.has_more():
            return _END
        if not self.quiet:
            self.print(command)
        self.space = self._next_line()
        return None

    def append_next(self, command: Command) -> int | None:
        if not self.input.has_more():
            return _DELETE if self.settings.posix else _END
        self._extend_space(self._next_line())
        return None

    def print(self, command: Command) -> None:
        self.output.write_line(self.space, self.terminated)

    def print_first_line(self, command: Command) -> None:
        self.output.write_line(*self._first_line())

    def write(self, command: Command) -> None:
        self._write_to(command.text, self.space, self.terminated)

    def write_first_line(self, command: Command) -> None:
        self._write_to(command.text, *self._first_line())

    def quit(self, command: Command) -> int:
        self.status = (command.number or 0) % 256
        return _QUIT if command.name == "q" else _QUIT_SILENTLY

    def substitute(self, command: Command) -> None:
        substitution = command.substitution
        assert substitution is not None
        pattern = self.use(substitution.expression)
        if substitution.expression is None and substitution.highest_group > pattern.groups:
            raise CommandError(f"invalid reference \\{substitution.highest_group} on `s' command's RHS")
        self.space, count = substitution.apply(self.budget, pattern, self.space)
        if not count:
            return
        self.replaced = True
        if substitution.evaluates:
            if substitution.prints_command:
                self.print(command)
            self._evaluate_space()
        if substitution.prints:
            self.print(command)
        if substitution.file is not None:
            self._write_to(substitution.file, self.space, self.terminated)

    def transliterate(self, command: Command) -> None:
        self.space = "".join([piece.translate(command.table) for piece in self._pieces_of_space()])

    def clear(self, command: Command) -> None:
        self.space = ""


_ACTIONS: dict[str, Callable[[Machine, Command], int | None]] = {
    "{": lambda machine, command: None,
    "=": lambda machine, command: machine.output.write_line(str(machine.input.line_number)),
    "a": Machine.append,
    "b": Machine.branch,
    "c": Machine.change,
    "d": lambda machine, command: _DELETE,
    "D": Machine.delete_first_line,
    "e": Machine.execute,
    "F": lambda machine, command: machine.output.write_line(machine.input.name),
    "g": Machine.copy_from_hold,
    "G": Machine.append_from_hold,
    "h": Machine.copy_to_hold,
    "H": Machine.append_to_hold,
    "i": Machine.insert,
    "l": Machine.show,
    "n": Machine.replace_with_next,
    "N": Machine.append_next,
    "p": Machine.print,
    "P": Machine.print_first_line,
    "q": Machine.quit,
    "Q": Machine.quit,
    "r": Machine.append_file,
    "R": Machine.append_line,
    "s": Machine.substitute,
    "t": Machine.branch_on_result,
    "T": Machine.branch_on_result,
    "w": Machine.write,
    "W": Machine.write_first_line,
    "x": Machine.exchange,
    "y": Machine.transliterate,
    "z": Machine.clear,
}
