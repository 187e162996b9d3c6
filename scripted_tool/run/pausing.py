"""Holds the calls that need a person, pauses the run, and foresees the writes that would follow.

A held call waits in its detached section while the script's other jobs go on. Once they are idle, or have had a moment,
no more calls start, and those in flight end. The attempt is then frozen, with its journal, output and record.

The same shell now goes on as a scout. Each write that it comes to is listed, not made, and prints `UNKNOWN`.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Self

from scripted_tool.durable.attempt import Attempt
from scripted_tool.result import CallStatus, PendingCall, PendingKind
from scripted_tool.run.answers import Answers, Noted
from scripted_tool.run.call import Call, Executor, Outcome
from scripted_tool.run.catalog import Entry
from scripted_tool.run.foreign import Caller, FrameworkPause
from scripted_tool.run.record import Record
from scripted_tool.support.json_data import compact_json
from shell import UNKNOWN, Abort, Context, Scouting, monotonic, system_time, text_size

PAUSED = 75
_GRACE_SECONDS = 2.0
_NO_TURN = nullcontext()
_FORESEEN = Outcome("ok", f"{UNKNOWN}\n", is_foreseen=True)


@dataclass(frozen=True, slots=True)
class Question:
    kind: PendingKind
    #: Tells it from the other questions about the same call.
    name: str
    reason: str
    schema: dict[str, Any] | None = None
    #: The exception with which a framework is asking it.
    framework_pause: BaseException | None = None

    @classmethod
    def of_framework(cls, pause: BaseException | None, name: str) -> Self:
        return cls("approval", name, f"paused by {type(pause).__name__}", framework_pause=pause)


@dataclass(frozen=True, slots=True)
class _Listed:
    entry: Entry
    call: Call
    question: Question
    is_foreseen: bool


class Pauses:
    _context: Context
    caller: Caller | None = None

    def __init__(self, attempt: Attempt, record: Record, host_context: Any, *, lists_every_write: bool) -> None:
        self.answers = Answers(attempt.journal)
        self.scouting = Scouting()
        self.notes: list[str] = []
        self.recall_early_reads: Callable[[], None] = lambda: None
        self._attempt = attempt
        self._journal = attempt.journal
        self._record = record
        self._host_context = host_context
        self._lists_every_write = lists_every_write
        #: By pending id.
        self._listed: dict[str, _Listed] = {}
        self._grace_ends = 0.0
        self._is_draining = False
        self._waiters: list[Any] = []
        self._scouts_reads: dict[str, Outcome] = {}
        self._scouts_size = 0
        #: The upstream session that each source's last call used.
        self._sessions: dict[str, str | None] = dict(attempt.journal.recall_all("sessions"))

    @property
    def is_scouting(self) -> bool:
        return self._journal.is_frozen

    @property
    def framework_pause(self) -> FrameworkPause | None:
        for each in self._listed.values():
            if each.question.framework_pause is not None:
                return FrameworkPause(each.question.framework_pause, each.call.id, each.question.name)
        return None

    def turn(self, call: Call, question: str) -> AbstractContextManager[None]:
        """Around a call's hooks or its callback, which see only the framework's answers to their own questions."""
        return _NO_TURN if self.caller is None else self.caller.turn(call.id, question)

    def open(self, context: Context) -> None:
        self._context = context

    def await_turn(self) -> None:
        """In a detached section, before asking a hook or sending a call."""
        scheduler = self._context.scheduler
        scheduler.await_frontier()
        while self._is_draining and not self.is_scouting:
            scheduler.wait_among(self._waiters)

    def answer(self, call: Call, question: str) -> Noted | None:
        return self.answers.given.get(self.answers.id_for(call.id, question))

    def was_shown(self, call: Call) -> bool:
        return call.id in self.answers.shown

    def ask(self, entry: Entry, call: Call, question: Question) -> Noted | None:
        """In a detached section: a person's answer. If there is none yet the run pauses, and the scout gets None."""
        if (answer := self.answer(call, question.name)) is not None:
            return answer
        self._context.scheduler.await_frontier()
        id = self.answers.id_for(call.id, question.name)
        self._listed.setdefault(id, _Listed(entry, call, question, self.is_scouting))
        try:
            self._pause()
        finally:
            if not self.is_scouting:
                del self._listed[id]
                self._stop_draining()
        if self.is_scouting:
            return None
        size = self._journal.bound
        return {"unstored": f"{question.reason}; but the run cannot pause, since its journal has passed {size:,} bytes"}

    def scout(self, entry: Entry, leaf: Executor, call: Call, context: Context) -> Outcome:
        """What a call gives a scout. A read is made, but only once, so that a loop which polls costs nothing."""
        if entry.needs_lasting_id:
            if (self._lists_every_write or entry.tool.approve) and self.answer(call, "approval") is None:
                listed = _Listed(entry, call, Question("approval", "approval", ""), is_foreseen=True)
                self._listed.setdefault(self.answers.id_for(call.id, "approval"), listed)
            if context.budget.scouting is None:
                context.begin_scouting(self.scouting)
            return _FORESEEN
        key = compact_json([call.name, call.recorded_params, call.stdin])
        if (outcome := self._scouts_reads.get(key)) is None:
            self._record.sent(call)
            outcome = leaf(call, context)
            if context.budget.scouting is not None and outcome.interruption is None:
                self._scouts_size += text_size(key) + text_size(outcome.output)
                if self._scouts_size <= context.budget.limits.max_memory / 4:
                    self._scouts_reads[key] = outcome._replace(abandoned=None)
        return outcome

    def note_session(self, entry: Entry) -> None:
        source, session = str(entry.tool.source), self._session_of(entry)
        if self._sessions.get(source) != session:
            self._sessions[source] = session
            self._journal.note("sessions", [source, session])

    def lost_session(self, entry: Entry, call: Call) -> str | None:
        """What to ask again, if a person allowed this call without knowing that its upstream session is lost."""
        if self._attempt.is_first or (warning := self._session_warning(entry)) is None:
            return None
        if self.answer(call, "approval") is True and not self.answers.shown[call.id]["warned"]:
            return warning
        self.notes.append(warning)
        return None

    def pending(self) -> list[PendingCall]:
        """Those that the run has really reached come first."""
        calls, now = [], datetime.fromtimestamp(system_time(), UTC)
        for id, listed in sorted(self._listed.items(), key=lambda item: item[1].is_foreseen):
            call, question, shown = listed.call, listed.question, self.answers.shown.get(id)
            warning = None if self._attempt.is_first else self._session_warning(listed.entry)
            reason = "; ".join(dict.fromkeys(filter(None, [question.reason, warning])))
            since = now if shown is None else datetime.fromisoformat(shown["since"])
            facts = call.name, call.recorded_params, call.stdin, call.line
            calls.append(PendingCall(id, question.kind, *facts, reason, since, listed.is_foreseen, question.schema))
            self.answers.note_shown(calls[-1], question.name, has_warned=warning is not None)
        return calls

    def _pause(self) -> None:
        """Returns once the attempt is frozen, or the journal is too full for that."""
        context, scheduler = self._context, self._context.scheduler
        if self.is_scouting or self._journal.is_full:
            return
        self._grace_ends = self._grace_ends or monotonic() + min(_GRACE_SECONDS, context.budget.time_left() / 2)
        scheduler.await_idle(self._grace_ends - monotonic())
        self._is_draining = True
        self.recall_early_reads()
        self._record.await_sent_calls()
        if self.is_scouting or self._journal.is_full:
            return
        self._attempt.freeze()
        self._record.freeze()
        questions = [each.question for each in self._listed.values()]
        if self.framework_pause is not None or all(question.kind != "approval" for question in questions):
            raise Abort("cancelled", "the run has paused", PAUSED)
        context.begin_scouting(self.scouting)

    def _stop_draining(self) -> None:
        if not self._listed:
            self._is_draining, self._grace_ends = False, 0.0
            self._context.scheduler.wake_all(self._waiters)

    def _session_of(self, entry: Entry) -> str | None:
        return None if entry.tool.session is None else entry.tool.session(self._host_context)

    def _session_warning(self, entry: Entry) -> str | None:
        used = self._sessions.get(str(entry.tool.source))
        if used is None or used == self._session_of(entry):
            return None
        return f"the run's session with {entry.tool.source} was lost while it waited, and with it any state held there"


def refusal(answer: Noted | None, status: CallStatus, exit_code: int) -> Outcome:
    """The outcome of a call that `Pauses.ask` did not allow."""
    if not isinstance(answer, dict):
        return _FORESEEN
    if "unstored" in answer:
        return Outcome(status, answer["unstored"], exit_code)
    return Outcome(status, answer["denied"], exit_code, is_persons_denial=status == "denied")
