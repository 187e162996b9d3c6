"""Starts the reads that a loop's scouts ask for, and hands each result to the script when it makes that very call.

An early read belongs to one call: the same tool, arguments and input, in the same turn of the same loops. To the
journal and the guard, that call is made in its turn like any other, and is merely quick. So a replay needs no scout.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NoReturn

from scripted_tool.limits import Limits
from scripted_tool.run.call import Call, Executor, Outcome, Work
from scripted_tool.run.catalog import Catalog, Entry
from scripted_tool.run.command import ToolCommand
from scripted_tool.run.concurrency import POLL_SECONDS, Gate, Lane
from scripted_tool.run.guard import Guard
from scripted_tool.run.record import Record
from scripted_tool.run.tracing import Trace
from scripted_tool.support.json_data import compact_json
from shell import SLOW_SECONDS, Abort, Command, Context, Lookout, Signalled, Unforeseeable, random_id

if TYPE_CHECKING:
    from shell import OpenLoop, Place, Role, Scout

_SIGKILL = 9
#: How many turns the scouts may be ahead, for each call that may be in flight, and in all.
_TURNS_PER_CALL, _MOST_TURNS = 4, 256
#: Once this many early reads have failed, and more than have not, the run starts no more.
_MOST_FAILURES = 16
#: Nor once their failures have taken this much of `max_tool_calls` from the script.
_FAILURES_SHARE = 0.05


@dataclass(eq=False, slots=True)
class _Early:
    entry: Entry
    call: Call
    key: tuple[Place, str]
    owner: OpenLoop
    #: None until it is sent.
    task: Any = None
    outcome: Outcome | None = None
    is_dropped: bool = False
    waiters: list[Any] = field(default_factory=list)


class ReadAhead:
    """One run's early reads. It is the `Reader` of the run's `lookout`."""

    _first_process: Context
    _gate: Gate

    def __init__(
        self, catalog: Catalog, limits: Limits, record: Record, trace: Trace, leaf: Callable[[Entry], Executor]
    ) -> None:
        self.lookout = Lookout(self)
        self._catalog = catalog
        self._limits = limits
        self._record = record
        self._trace = trace
        self._leaf = leaf
        #: Those that the script has not come to, and of these the ones that are not sent yet.
        self._unclaimed: dict[tuple[Place, str], _Early] = {}
        self._queue: deque[_Early] = deque()
        #: By the id of the script's call.
        self._claimed: dict[str, _Early] = {}
        #: Those in flight that hold no place at the gate, with any callback that outlives its call.
        self._in_flight: dict[_Early, Work | None] = {}
        #: The script's calls that wait for one of those to end.
        self._waiters: list[Any] = []
        self._writes = 0
        self._abandoned_writes: list[Work] = []
        self._slow: set[Entry] = set()
        self._size = self._failures = self._successes = 0

    def open(self, context: Context, gate: Gate) -> None:
        self._first_process, self._gate = context, gate
        self._trace.is_traced_apart = self._is_sent_early

    @cached_property
    def _context(self) -> Context:
        """All that a callback's executor needs of a process: the scheduler, the deadline, and leave to use a thread."""
        context = copy(self._first_process)
        context.parallel = True
        return context

    def claiming(self, send: Executor) -> Executor:
        """Outside the sender, which must not tell of a call's start twice."""

        def claim_and_send(call: Call, context: Context) -> Outcome:
            if not (self._unclaimed or self._record.early_count):
                return send(call, context)
            self._claim(call, context)
            try:
                return send(call, context)
            finally:
                if (early := self._claimed.pop(call.id, None)) is not None:
                    del self._record.early_ids[call.id]
                    self._drop(early)

        return claim_and_send

    def wrap(self, entry: Entry, leaf: Executor) -> Executor:
        """In the sender's detached section."""

        def write(call: Call, context: Context) -> Outcome:
            self.recall()
            self._writes += 1
            try:
                outcome = self._in_turn(entry, leaf, call, context)
            finally:
                self._writes -= 1
            self._abandoned_writes += filter(None, [outcome.abandoned])
            return outcome

        def read(call: Call, context: Context) -> Outcome:
            if self._claimed and (early := self._claimed.pop(call.id, None)) is not None:
                return self._collect(early, leaf, call, context)
            return self._read(entry, leaf, call, context)

        return write if self.role(entry.definition.name) == "write" else read

    def recall(self) -> None:
        """Give up all that the script has not come to."""
        self.lookout.recall()
        for early in [*self._unclaimed.values()]:
            self._drop(early)

    def role(self, name: str) -> Role | None:
        if (entry := self._catalog.tool(name)) is None:
            return "write" if name in self._catalog else None
        if entry.needs_lasting_id or entry.mode == "task":  # It may pause the run, or change its files.
            return "write"
        return "filter" if entry.definition.reads_stdin else "read"

    def command(self, name: str, scout: Scout) -> Command | None:
        if (role := self.role(name)) is None:
            return None
        if role == "write" or (entry := self._catalog.tool(name)) is None:
            return _unforeseeable

        def send(call: Call, context: Context) -> Outcome:
            return self._for_scout(scout, entry, call, context)

        record = _NoRecord(self._limits, None)
        return ToolCommand(entry, send, Guard(self._catalog, record), record, Trace(""))

    def turns_allowed(self, calls: int) -> int:
        """No more than `max_tool_calls` has room for, with the rest of the script's own turn."""
        asked = len(self._unclaimed) - len(self._queue)
        fitting = (self._record.room() + asked + 1) // calls - 1
        return int(min(fitting, _TURNS_PER_CALL * self._limits.max_concurrency, _MOST_TURNS))

    def loop_ended(self, loop: OpenLoop) -> None:
        for early in [each for each in self._unclaimed.values() if each.owner is loop]:
            self._drop(early)

    def _read(self, entry: Entry, leaf: Executor, call: Call, context: Context) -> Outcome:
        """A read that the script makes itself."""
        lookout = self.lookout
        if not (lookout.loops and entry.reads_ahead) or context.budget.scouting is not None:
            outcome = self._in_turn(entry, leaf, call, context)
            if entry.reads_ahead and outcome.duration >= SLOW_SECONDS:
                lookout.note_slow(context)
        else:
            # A sync callback leaves the script's thread only once that is worth it.
            sender = self._context if entry in self._slow else context
            outcome = lookout.while_waiting(context, lambda: self._in_turn(entry, leaf, call, sender))
            (lookout.note_slow if outcome.duration >= SLOW_SECONDS else lookout.note_quick)(context)
        (self._slow.add if outcome.duration >= SLOW_SECONDS else self._slow.discard)(entry)
        return outcome

    def _in_turn(self, entry: Entry, leaf: Executor, call: Call, context: Context) -> Outcome:
        """The gate keeps the script's order, and so must not know of early reads. Their places are waited for here."""
        while self._in_flight and (lanes := self._lanes()) and self._gate.room(entry.lane, lanes) < 0:
            self._waiters.append(context.scheduler.current)
            try:
                context.scheduler.wait_until(lambda: self._gate.room(entry.lane, self._lanes()) >= 0, POLL_SECONDS)
            finally:
                self._waiters.remove(context.scheduler.current)
        if self._queue:
            self._send_queued()
        return leaf(call, context)

    def _is_sent_early(self, call: Call, context: Context) -> bool:
        early = self._unclaimed.get((self.lookout.place(context), _as_text(call))) if self._unclaimed else None
        return early is not None and early.task is not None

    def _claim(self, call: Call, context: Context) -> None:
        early = self._unclaimed.pop((self.lookout.place(context), _as_text(call)), None)
        if early is not None and early.task is not None:
            self._claimed[call.id], self._record.early_ids[call.id] = early, early.call.id
            self._record.early_count -= 1
            self._in_flight.pop(early, None)
            self._size -= 0 if early.outcome is None else len(early.outcome.output)
            return
        if early is not None:
            self._drop(early)
        self._record.require_room()

    def _collect(self, early: _Early, leaf: Executor, call: Call, context: Context) -> Outcome:
        self.lookout.note_slow(context)
        try:
            if early.outcome is None:
                self._send_queued()
                self.lookout.while_waiting(context, lambda: self._await(early))
        except BaseException:
            self._context.scheduler.interrupt(early.task, Signalled(_SIGKILL))
            raise
        assert early.outcome is not None
        if early.outcome.status == "ok" or self._record.room() <= len(self._queue):
            return early.outcome
        # It may have failed only because it was early.
        self._record.early_count += 1
        if early.outcome.abandoned is not None:
            self._in_flight[early] = early.outcome.abandoned
        del self._record.early_ids[call.id]
        self._record.unused(early.call, early.outcome, before=call)
        self._record.sent(call)
        return self._traced(lambda call, context: self._read(early.entry, leaf, call, context), call, context)

    def _for_scout(self, scout: Scout, entry: Entry, call: Call, context: Context) -> Outcome:
        text = _as_text(call)
        key = scout.come_to(text, context), text
        if (early := self._unclaimed.get(key)) is None:
            if not entry.reads_ahead or not self._may_ask():
                raise Unforeseeable
            early = self._unclaimed[key] = _Early(entry, call._replace(id=random_id(12)), key, scout.owner)
            self._queue.append(early)
            self._send_queued()
        scout.await_result(context, lambda: self._await(early))
        if early.outcome is None or early.outcome.status != "ok" or early.outcome.files:
            raise Unforeseeable
        return early.outcome

    def _may_ask(self) -> bool:
        return not (
            self._writes
            or not all(work.done() for work in self._abandoned_writes)
            or self._record.room() <= len(self._queue)
        )

    def _await(self, early: _Early) -> None:
        while early.outcome is None and not early.is_dropped:
            self._context.scheduler.wait_among(early.waiters)

    def _send_queued(self) -> None:
        """In a detached task. The script's own calls go first."""
        most_failures = min(max(_MOST_FAILURES, self._successes), _FAILURES_SHARE * self._limits.max_tool_calls)
        if self._size > self._limits.max_memory / 8 or self._failures >= most_failures:
            return
        lanes, full = self._lanes(), set[Lane]()
        for early in [] if self._waiters else [*self._queue][: max(self._record.room(), 0)]:
            if (lane := early.entry.lane) in full or self._gate.room(lane, lanes) < 1:
                full.add(lane)
                continue
            self._queue.remove(early)
            self._record.early_count += 1
            lanes.append(lane)
            self._in_flight[early] = None
            early.task = self._context.scheduler.spawn(partial(self._send, early))

    def _send(self, early: _Early) -> None:
        scheduler, call = self._context.scheduler, early.call
        if scheduler.current.error is not None:  # It was given up before it was sent.
            self._record.early_count -= early.is_dropped
            self._in_flight.pop(early, None)
            return
        self._record.sent(call)
        outcome = early.outcome = self._traced(self._leaf(early.entry), call, self._context)
        self._record.landed(call)
        if outcome.abandoned is None:
            self._in_flight.pop(early, None)
        elif early in self._in_flight:
            self._in_flight[early] = outcome.abandoned
        self._successes += outcome.status == "ok"
        self._failures += outcome.status != "ok" and outcome.interruption is None
        if early.is_dropped:
            self._record.unused(call, outcome)
        elif self._unclaimed.get(early.key) is early:
            self._size += len(outcome.output)
        scheduler.wake_all(early.waiters)
        scheduler.wake_all(self._waiters.copy())
        if outcome.interruption is None or isinstance(outcome.interruption, Signalled):
            self._send_queued()
        elif not isinstance(outcome.interruption, Abort):
            raise outcome.interruption

    def _drop(self, early: _Early) -> None:
        was_unclaimed, early.is_dropped = self._unclaimed.pop(early.key, None) is early, True
        self._context.scheduler.wake_all(early.waiters)
        if early.task is None:
            self._queue.remove(early)
        elif early.outcome is None:
            self._context.scheduler.interrupt(early.task, Signalled(_SIGKILL))
        else:
            self._size -= len(early.outcome.output) * was_unclaimed
            self._record.unused(early.call, early.outcome)

    def _lanes(self) -> list[Lane]:
        self._in_flight = {early: work for early, work in self._in_flight.items() if work is None or not work.done()}
        return [early.entry.lane for early in self._in_flight]

    def _traced(self, send: Executor, call: Call, context: Context) -> Outcome:
        return self._trace.in_span(send, call, context) if self._trace.is_observed else send(call, context)


class _NoRecord(Record):
    """A scout's calls are no part of the run's record, and each early read is noted once, where it is sent."""

    def admit(self, size: int, *, writes: bool) -> str:
        return ""

    def finished(self, call: Call, outcome: Outcome) -> None:
        pass

    def interrupted(self, call: Call) -> None:
        pass


def _as_text(call: Call) -> str:
    return compact_json([call.name, call.recorded_params, call.stdin])


def _unforeseeable(context: Context, args: list[str]) -> NoReturn:
    raise Unforeseeable
