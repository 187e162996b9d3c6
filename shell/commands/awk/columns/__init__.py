"""Runs the rules on a whole batch of records at once, where that gives the same result as one at a time.

A Python call costs about as much as splitting a record, so closures cannot go much faster than they do. Here each
expression is evaluated once for the batch, by mapping the same operators and functions over columns. Nothing changes
until the whole batch has been worked out. Whatever is unusual, fails, or depends on an earlier record of the batch
raises `Unsuited`, and the closures run the batch instead: they alone define the language.
"""

from collections import deque
from collections.abc import Callable, Iterator
from itertools import compress, islice

from shell.commands.awk import nodes
from shell.commands.awk.columns.statements import BatchRun
from shell.commands.awk.columns.tables import Table, Unsuited
from shell.commands.awk.records import Reader
from shell.commands.awk.runtime import SETTINGS, Runtime
from shell.commands.awk.scopes import Scopes
from shell.errors import CommandError
from shell.streams import CHUNK_SIZE
from shell.text.patterns import PatternError

_FAILURES = (Unsuited, ZeroDivisionError, CommandError, PatternError)
_LONGEST_PAUSE = 16


class Shortcut:
    """One run's attempts. After each failure in a row, twice as many batches are left to the closures."""

    def __init__(self, rt: Runtime, source: nodes.Source, scopes: Scopes) -> None:
        self.rt = rt
        self.scopes = scopes
        self.rules = nodes.Block(source.sections.get("main", []))
        self.patterns, self.changed = _filter_of(self.rules, source)
        self.failures = self.pause = 0

    def run(self, reader: Reader, run_records: Callable[[Runtime, Iterator[str]], None]) -> None:
        """Take what can be taken of the pending records. The last stays, so that `$0` ends up as it should."""
        rt, pending = self.rt, reader.pending
        if rt.fnr_after_batch == reader.unread():
            run_records(rt, islice(pending, 1))  # It is often a header, and unlike the rest.
        lines = reader.batch[len(reader.batch) - reader.unread() : -1]
        if pending is not reader.pending or not lines or rt.ignore_case or len(reader.block) > 2 * CHUNK_SIZE:
            return
        if self._run_all(lines):
            _skip(pending, len(lines))
        elif (wanted := self._wanted(lines)) is not None:
            run_records(rt, compress(pending, wanted))

    def _run_all(self, lines: list[str]) -> bool:
        self.pause -= 1
        if self.pause > 0:
            return False
        run = BatchRun(self.rt, self.scopes)
        try:
            run.statement(self.rules, Table(self.rt, lines))
            run.check()
            if self.rt.unread() <= len(lines):
                raise Unsuited  # A huge string turned up, and the batch was given back.
        except _FAILURES:
            self.pause, self.failures = min(2**self.failures // 2, _LONGEST_PAUSE), self.failures + 1
            return False
        self.failures = 0
        run.commit()
        return True

    def _wanted(self, lines: list[str]) -> list[object] | None:
        """Which records match a pattern, if the others can be passed over."""
        if self.patterns is None:
            return None
        run = BatchRun(self.rt, self.scopes)
        try:
            wanted = run.truths(self.patterns, Table(self.rt, lines))
            if not run.writes and run.read.isdisjoint(self.changed):
                return [*wanted, True]
        except _FAILURES:
            pass
        self.patterns = None
        return None


def _skip(records: Iterator[str], count: int) -> None:
    deque(islice(records, count), 0)


def _filter_of(rules: nodes.Block, source: nodes.Source) -> tuple[nodes.Expression | None, set[str]]:
    """The test that a record must pass for any rule to run, if there is one, and the variables that may change."""
    tests = [rule.branches[0][0] for rule in rules.statements if isinstance(rule, nodes.If)]
    changed = {"RSTART", "RLENGTH", "ERRNO"}
    for node in nodes.walk([rules, *source.functions.values()]):
        if isinstance(node, nodes.Getline) and node.source is None:
            return None, changed
        changed.update(nodes.name_of(target) for target in nodes.targets_of(node))
    if len(tests) < len(rules.statements) or not changed.isdisjoint((*SETTINGS, "NR", "FNR")):
        return None, changed
    return nodes.Logical("||", tests), changed
