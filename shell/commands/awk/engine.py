"""Compiles a program, and runs it. Compiled programs hold no state of a run, so they are cached and shared."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from shell.caches import make_room, register_cache
from shell.commands.awk import nodes
from shell.commands.awk.compiler import Compiler
from shell.commands.awk.functions import DATE_FORMAT
from shell.commands.awk.inputs import MainInput
from shell.commands.awk.match_cache import MatchCache, prefetch_matches
from shell.commands.awk.parser import parse
from shell.commands.awk.runtime import Runtime
from shell.commands.awk.scopes import Scopes
from shell.commands.awk.statements import Exit, NextRecord
from shell.commands.awk.translation import translate
from shell.commands.awk.trees import mistake
from shell.commands.awk.values import UNSET, Input, fatal
from shell.context import Context
from shell.costs import AWK_CHARACTER_COST
from shell.errors import CommandError, LimitExceeded
from shell.scheduler import Scheduler
from shell.text.patterns import PatternError

#: A tree no taller than this is translated on whatever stack the shell has left.
_SHALLOW = 24
#: Records in a batch, times characters of program.
_BATCH_WORK = 400_000
_LONGEST_CACHED, _MOST_CACHED = 10_000, 128
#: Programs are compiled on the assumption that these keep their first values, unless they are named somewhere.
_ASSUMED = ("IGNORECASE", "FMT")
_PROCESS_FACTS = {"version": "5.2.1", "platform": "posix", "FS": "FS", "strftime": DATE_FORMAT}
_PROCESS_IDS = dict.fromkeys(("uid", "euid", "gid", "egid"), 1000.0)

_cache: dict[tuple[str, int, bool], Program] = {}
register_cache(_cache.clear)


def load(text: str, scheduler: Scheduler, command_line: str) -> Program:
    """The compiled program. `command_line` is searched for assignments that it must allow for."""
    limits = scheduler.budget.limits
    assumed = _ASSUMED[0] not in command_line and _ASSUMED[1] not in command_line
    key = text, limits.max_depth, assumed
    program = _cache.get(key)
    if program is None:
        if len(text) > limits.max_script_size:
            raise LimitExceeded("max_script_size", limits.max_script_size, "the awk program is too long")
        scheduler.budget.charge(len(text) * AWK_CHARACTER_COST)
        program = Program(text, scheduler, assumed)
        if len(text) < _LONGEST_CACHED:
            make_room(len(text) * AWK_CHARACTER_COST)
            if len(_cache) >= _MOST_CACHED:
                _cache.clear()
            _cache[key] = program
    return program


class Program:
    def __init__(self, text: str, scheduler: Scheduler, assumed: bool) -> None:
        source = parse(text, scheduler)
        height = len(nodes.levels([*source.sections.values(), *source.functions.values()]))
        folds_case, sets_formats = (name in text or not assumed for name in _ASSUMED)
        compiler = Compiler(Scopes(source), scheduler.budget, folds_case, sets_formats)
        work = partial(translate, compiler, source)
        try:
            self.factory = scheduler.on_fresh_stack(work) if height > _SHALLOW else work()
        except RecursionError:
            raise mistake("the program nests too deeply") from None
        self.size = len(text) * AWK_CHARACTER_COST
        self.batch_limit = max(2, _BATCH_WORK // (len(text) + 50))
        self.field_limit = -1 if compiler.needs_all_fields else compiler.last_field
        self.reads_input = not source.sections.keys() <= {"BEGIN"}
        self.identifiers, self.specials = compiler.scopes.globals, compiler.specials
        self.patterns, self.remembered = compiler.patterns, compiler.remembered

    def run(
        self,
        context: Context,
        assignments: Sequence[tuple[str, str]],
        operands: Sequence[str],
        *,
        in_place: bool,
        is_csv: bool,
    ) -> int:
        rt = Runtime(context, self.field_limit, self.batch_limit, is_csv)
        rt.input = MainInput(rt, self.identifiers, in_place)
        rt.sections, rt.functions, rt.variables = self.factory(rt, self.patterns)
        try:
            with context.budget.gauge(lambda: self.size + rt.memory_size()):
                self._prepare(rt, operands)
                for name, text in assignments:
                    rt.input.assign(name, text)
                if rt.functions:
                    return rt.call_deeper(self._run_and_finish, rt)
                return self._run_and_finish(rt)
        except BaseException as failure:
            rt.input.end_edit(failure)
            rt.channels.abort(failure)
            raise
        finally:
            rt.input.close()
            rt.channels.release()
            # With its cycles broken, the program's memory is freed at once.
            for cell in rt.variables.__closure__ or ():
                cell.cell_contents = UNSET
            del rt.input, rt.sections, rt.functions

    def _prepare(self, rt: Runtime, operands: Sequence[str]) -> None:
        context, specials = rt.context, rt.specials
        size = sum(map(len, context.argv))
        if operands or "ARGV" in self.specials:
            specials["ARGC"] = len(operands) + 1.0
            specials["ARGV"] = {str(place): Input(text) for place, text in enumerate((context.argv[0], *operands))}
        if "ENVIRON" in self.specials:
            specials["ENVIRON"] = {name: Input(text) for name, text in context.environment().items()}
            size += sum(map(len, specials["ENVIRON"].values()))
        if "PROCINFO" in self.specials:
            specials["PROCINFO"] = {**_PROCESS_FACTS, **_PROCESS_IDS, **({"CSV": 1.0} if rt.is_csv else {})}
        if self.remembered:
            rt.match_caches = [MatchCache(rt.budget, source, position) for source, position in self.remembered]
        rt.reserve(size)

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
            rt.input.end_edit()
            rt.channels.finish()
            return status
        rt.channels.stdout.flush()
        rt.channels.finish()
        if number := rt.fnr_after_batch - rt.unread():
            place = f"FILENAME={rt.text(rt.specials['FILENAME'])} FNR={number}"
            raise CommandError(f"({place}) {failure.message}", failure.status)
        raise failure

    def _run_sections(self, rt: Runtime) -> int:
        status = 0
        try:
            if "BEGIN" in rt.sections:
                rt.sections["BEGIN"]()
            if self.reads_input:
                _run_rules(rt)
        except Exit as leaving:
            status = leaving.status or 0
            rt.input.end_edit()
        try:
            if "END" in rt.sections:
                rt.sections["END"]()
        except Exit as leaving:
            status = status if leaving.status is None else leaving.status
        return status


def _run_rules(rt: Runtime) -> None:
    rules, batch = rt.sections["main"], None
    while True:
        try:
            reader = rt.input.ready()
        except NextRecord:
            if not rt.input.skipping:
                raise
            continue
        if reader is None:
            return
        if rt.match_caches and reader.batch is not batch:
            batch = reader.batch
            prefetch_matches(rt, reader)
        try:
            rules(reader.pending)
        except NextRecord:
            pass
        rt.channels.stdout.settle()
