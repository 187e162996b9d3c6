"""Compiles a program, and runs it. Compiled programs hold no state of a run, so they are cached and shared."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar

# Importing these registers their rules and functions with the compiler.
from shell.commands.awk import functions, nodes, string_functions  # noqa: F401
from shell.commands.awk.calls import STACK_LEVELS, compile_function
from shell.commands.awk.compiler import Compiler, mistake
from shell.commands.awk.inputs import MainInput
from shell.commands.awk.parser import parse
from shell.commands.awk.records import Reader
from shell.commands.awk.runtime import SLOTS, SPECIAL_CELLS, Runtime
from shell.commands.awk.scopes import Scopes
from shell.commands.awk.statements import Exit, NextRecord, compile_statement
from shell.commands.awk.values import UNSET, Input, fatal
from shell.context import Context
from shell.errors import CommandError, LimitExceeded
from shell.scheduler import Scheduler
from shell.text.patterns import PatternError

T = TypeVar("T")

#: Smaller batches are quicker a record at a time.
FEWEST_FOR_COLUMNS = 100
_TALLEST = 260
#: A program with no functions and a tree no taller than this fits on whatever stack the shell has left.
_SHALLOW = 48
#: Records in a batch, times characters of program.
_BATCH_WORK = 400_000
_COST_PER_CHARACTER = 200
_LONGEST_CACHED, _MOST_CACHED = 10_000, 128
#: Programs are compiled on the assumption that these keep their first values, unless they are named somewhere.
_ASSUMED = ("IGNORECASE", "FMT")
_PROCESS_FACTS = {"version": "5.2.1", "platform": "posix", "FS": "FS", "strftime": functions.DATE_FORMAT}
_PROCESS_IDS = dict.fromkeys(("uid", "euid", "gid", "egid"), 1000.0)

_cache: dict[tuple[str, int, bool], Program] = {}


def load(text: str, scheduler: Scheduler, command_line: str) -> Program:
    """The compiled program. `command_line` is searched for assignments that it must allow for."""
    limits = scheduler.budget.limits
    assumed = not any(map(command_line.__contains__, _ASSUMED))
    key = text, limits.max_depth, assumed
    program = _cache.get(key)
    if program is None:
        if len(text) > limits.max_script_size:
            raise LimitExceeded("max_script_size", limits.max_script_size, "the awk program is too long")
        scheduler.budget.charge(len(text) * _COST_PER_CHARACTER)
        program = Program(text, scheduler, assumed)
        if len(text) < _LONGEST_CACHED:
            if len(_cache) >= _MOST_CACHED:
                _cache.clear()
            _cache[key] = program
    return program


class Program:
    def __init__(self, text: str, scheduler: Scheduler, assumed: bool) -> None:
        source = self.source = parse(text, scheduler)
        self.height = len(nodes.levels([*source.sections.values(), *source.functions.values()]))
        if self.height > _TALLEST:
            raise mistake("the program nests too deeply")
        self.deep = self.height > _SHALLOW or bool(source.functions)
        self.size = len(text) * _COST_PER_CHARACTER
        self.batch_limit = max(2, _BATCH_WORK // (len(text) + 50))
        folds_case, sets_formats = (name in text or not assumed for name in _ASSUMED)
        self.scopes = Scopes(source)
        compiler = Compiler(self.scopes, scheduler.budget, folds_case, sets_formats)
        self._with_room(scheduler, partial(self._compile, compiler, source))

    def _with_room(self, scheduler: Scheduler, work: Callable[[], T]) -> T:
        return scheduler.on_fresh_stack(work) if self.deep else work()

    def _compile(self, compiler: Compiler, source: nodes.Source) -> None:
        self.sections: dict[str, Callable[[Runtime], Any]] = {}
        for section, statements in source.sections.items():
            compiler.section = section
            self.sections[section] = compile_statement(compiler, nodes.Block(statements)).run
        self.functions = compiler.functions
        self.functions.update({name: compile_function(compiler, name) for name in source.functions})
        self.reads_input = not self.sections.keys() <= {"BEGIN"}
        self.field_limit = compiler.field_limit
        self.slots, self.specials = compiler.scopes.globals, compiler.scopes.specials
        self.cells: list[Any] = [*SPECIAL_CELLS.values(), *[UNSET] * (compiler.scopes.size - len(SPECIAL_CELLS))]

    def run(self, context: Context, assignments: Sequence[tuple[str, str]], operands: Sequence[str]) -> int:
        rt = Runtime(context, self._first_cells(context, operands), self.field_limit, self.batch_limit)
        rt.input = MainInput(rt, self.slots, self.sections)
        rt.functions, rt.stack_room = self.functions, STACK_LEVELS - self.height
        context.budget.gauges.add(gauge := lambda: self.size + rt.memory_size())
        try:
            environment = rt.cells[SLOTS["ENVIRON"]] or {}
            rt.reserve(sum(map(len, (*context.argv, *environment.values()))))
            for name, text in assignments:
                rt.input.assign(name, text)
            return self._with_room(context.scheduler, partial(self._run_and_finish, rt))
        finally:
            context.budget.gauges.discard(gauge)
            rt.input.close()
            rt.channels.release()
            del rt.input  # The one cycle: without it, the program's memory is freed at once.

    def _first_cells(self, context: Context, operands: Sequence[str]) -> list[Any]:
        cells = self.cells.copy()
        cells[SLOTS["ARGC"]] = len(operands) + 1.0
        cells[SLOTS["ARGV"]] = {str(place): Input(text) for place, text in enumerate((context.argv[0], *operands))}
        if "ENVIRON" in self.specials:
            cells[SLOTS["ENVIRON"]] = {name: Input(text) for name, text in context.environment().items()}
        if "PROCINFO" in self.specials:
            cells[SLOTS["PROCINFO"]] = {**_PROCESS_FACTS, **_PROCESS_IDS}
        return cells

    def _run_and_finish(self, rt: Runtime) -> int:
        try:
            status = self._run_sections(rt)
        except ZeroDivisionError:
            failure = fatal("division by zero attempted")
        except PatternError as error:
            failure = fatal(f"invalid regexp: {error}")
        except NextRecord:
            failure = fatal("`next' cannot be called from a BEGIN or END rule")
        except CommandError as error:
            failure = error
        else:
            rt.channels.finish()
            return status
        rt.channels.stdout.flush()
        rt.channels.finish()
        if number := rt.fnr_after_batch - rt.unread():
            place = f"FILENAME={rt.text(rt.cells[SLOTS['FILENAME']])} FNR={number:.0f}"
            raise CommandError(f"({place}) {failure.message}", failure.status)
        raise failure

    def _run_sections(self, rt: Runtime) -> int:
        status = 0
        try:
            if "BEGIN" in self.sections:
                self.sections["BEGIN"](rt)
            if self.reads_input:
                self._run_rules(rt)
        except Exit as leaving:
            status = leaving.status or 0
        try:
            if "END" in self.sections:
                self.sections["END"](rt)
        except Exit as leaving:
            status = status if leaving.status is None else leaving.status
        return status

    def _run_rules(self, rt: Runtime) -> None:
        shortcut = None
        while (reader := self._next_batch(rt)) is not None:
            if reader.unread() >= FEWEST_FOR_COLUMNS and self.height <= _SHALLOW:
                from shell.commands.awk.columns import Shortcut

                shortcut = shortcut or Shortcut(rt, self.source, self.scopes)
                shortcut.run(reader, self._run_records)
            if reader is rt.input.reader:
                self._run_records(rt, reader.pending)

    def _next_batch(self, rt: Runtime) -> Reader | None:
        while True:
            try:
                return rt.input.ready()
            except NextRecord:
                if not rt.input.skipping:
                    raise

    def _run_records(self, rt: Runtime, records: Iterator[str]) -> None:
        rules = self.sections.get("main", id)
        while True:
            try:
                for rt.line in records:
                    rt.fields = None
                    rules(rt)
                return
            except NextRecord:
                pass
