"""Sends the calls of a run that keeps a journal, so that each is made once however often the run is attempted.

The channel "calls" has these events, each with the call's id, status and effect:

| event | means |
|---|---|
| `start` | A write is about to be sent. A lasting store has this before it is. |
| `end` | The outcome, with enough of the call to tell that a replay asks for the same. |
| `input` | The callback asked a question. It changed nothing, unless the event `has_begun`. |
| `unsent` | The callback changed nothing, and is to be called again. |

The `end` of a read that was started early also has the id that it was `sent_as`.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import Any
from zlib import crc32

from scripted_tool.definition import Effect, Input, NeedsApproval, NeedsInput
from scripted_tool.durable.attempt import Attempt
from scripted_tool.durable.journal import Journal, diverged
from scripted_tool.result import CUT_OUTPUT_LENGTH, ToolCall
from scripted_tool.run.call import DENIED, Call, Executor, Outcome, Work, as_tool_call
from scripted_tool.run.catalog import Entry
from scripted_tool.run.foreign import is_framework_pause
from scripted_tool.run.pausing import Pauses, Question, refusal
from scripted_tool.run.record import Record
from scripted_tool.run.sending import Sender
from scripted_tool.support.json_data import compact_json
from scripted_tool.support.text import clipped
from shell import Context, Signalled, text_size

_IN_DOUBT = "it was in flight when the run's process ended, and may have taken effect"
_LOST = Outcome("unknown", _IN_DOUBT, 1, "unknown")
_BEGUN = Outcome("unknown", "its server had begun it and asked a question, so it may have taken effect", 1, "unknown")


@dataclass(slots=True)
class _History:
    """What the earlier attempts did about one call."""

    start: dict[str, Any] | None = None
    end: dict[str, Any] | None = None
    #: How often it was sent and never heard of again.
    losses: int = 0
    is_in_flight: bool = False
    questions: list[dict[str, Any]] = field(default_factory=list)

    def known(self) -> Outcome | None:
        """What the record says of a write that has not ended, if it may have taken effect."""
        if self.losses:
            return _LOST
        return _BEGUN if any(each.get("has_begun") for each in self.questions) else None


class Replay(Sender):
    def __init__(self, record: Record, attempt: Attempt, pauses: Pauses) -> None:
        super().__init__(record)
        self._journal = attempt.journal
        self._salt = attempt.salt
        self._pauses = pauses
        self._occurrences: Counter[str] = Counter()
        self._histories = _histories(attempt.journal)
        #: Those of the earlier attempts, for a run that can no longer be replayed.
        self._writes = {id: history for id, history in self._histories.items() if history.start}
        self._is_checked = attempt.is_first
        record.unused_reads += [(place, ToolCall(**call)) for place, call in attempt.journal.recall_all("unused")]
        record.early_count = len(record.unused_reads)
        record.on_unused = lambda place, call: attempt.journal.note("unused", [place, call.to_dict()], len(call.output))

    def lasting_id(self, call: Call) -> str:
        """An id that depends on all that is sent, so that a person's answer fits no other call.

        A scout so gives a write the id that it will have.
        """
        text = compact_json([self._salt, call.name, call.recorded_params, call.stdin])
        digest = sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:32]
        self._occurrences[digest] += 1
        return f"{digest}-{self._occurrences[digest]}"

    def earlier_writes(self) -> list[ToolCall]:
        calls = []
        for id, history in self._writes.items():
            assert history.start is not None
            call = Call(id, history.start["name"], history.start["params"], None, history.start["line"], False)
            if history.end is not None:
                ended = as_tool_call(call, Outcome.from_data(history.end["outcome"]))
                calls.append(replace(ended, is_output_cut="is_output_cut" in history.end))
            elif (known := history.known()) is not None:
                calls.append(as_tool_call(call, known))
        return calls

    def is_behind(self) -> bool:
        """Whether an earlier attempt made calls that this one has not come to."""
        return bool(self._histories)

    def _obtain(self, entry: Entry, leaf: Executor, call: Call, context: Context) -> Outcome:
        history = self._histories.pop(call.id, None) if self._histories else None
        if history is not None and history.end is not None:
            if history.end["call"] != _fingerprint(call):
                raise diverged(f"line {call.line} now calls {call.name} in another way")
            if "sent_as" in history.end:
                self._record.early_ids[call.id] = history.end["sent_as"]
            abandoned = _Watched(self._journal, None) if history.end["abandoned"] else None
            outcome = Outcome.from_data(history.end["outcome"])
            return outcome if abandoned is None else outcome._replace(abandoned=abandoned)
        self._pauses.await_turn()
        if not self._is_checked:
            self._check_nothing_is_left()
        if history is not None and (known := history.known()) is not None:
            self._record.held(call, known)
        outcome = self._settle(entry, leaf, call, context, history or _History())
        if outcome.interruption is None or isinstance(outcome.interruption, Signalled) or outcome.status == "ok":
            return self._note_end(call, outcome)
        return outcome

    def _check_nothing_is_left(self) -> None:
        self._is_checked = True
        if self._histories or self._journal.unread_channels():
            raise diverged("the script no longer does all that it did before")

    def _settle(self, entry: Entry, leaf: Executor, call: Call, context: Context, history: _History) -> Outcome:
        """Send the call, with a person's word wherever that is needed first."""
        pauses = self._pauses
        if pauses.is_scouting:
            return pauses.scout(entry, leaf, call, context)
        if history.is_in_flight and not entry.definition.idempotent:
            answer = pauses.ask(entry, call, Question("doubt", f"doubt{history.losses}", _IN_DOUBT))
            if answer is not True:
                done = _as_dict(answer).get("done")
                return refusal(answer, "error", 1) if done is None else Outcome("ok", done, 0, "done")
        if (warning := pauses.lost_session(entry, call)) is not None:
            answer = pauses.ask(entry, call, Question("approval", "session", warning))
            if answer is not True:
                return refusal(answer, "denied", DENIED)
        if isinstance(answer := pauses.answer(call, "framework"), dict):
            effect: Effect = "none" if call.read_only else "done"
            return Outcome("ok", answer["done"], 0, effect) if "done" in answer else refusal(answer, "denied", DENIED)
        while True:
            inputs, is_approved = [], pauses.was_shown(call) and pauses.answer(call, "approval") is True
            for number, asked in enumerate(history.questions, 1):
                if asked.get("is_approval"):
                    answer = pauses.ask(entry, call, Question("approval", "own", asked["message"]))
                    if not (is_approved := answer is True):
                        return refusal(answer, "denied", DENIED)
                    continue
                question = Question("input", f"input{number}", asked["message"], asked["schema"])
                if (answer := pauses.ask(entry, call, question)) is None or "unstored" in _as_dict(answer):
                    refused = refusal(answer, "error", 1)
                    return (
                        refused._replace(status="unknown", effect="unknown") if answer and history.known() else refused
                    )
                inputs.append(Input(_as_dict(answer).get("content"), asked["state"]))
            if inputs or is_approved:
                call = call._replace(inputs=tuple(inputs), is_approved=is_approved)
            outcome = self._send(entry, leaf, call, context)
            if isinstance(need := outcome.exception, NeedsApproval) and outcome.effect == "none":
                if is_approved:  # To ask a second time would never end.
                    return outcome
                history.questions.append({"message": need.message, "is_approval": True})
                self._note_unsent(call, {"event": "input", **history.questions[-1]})
            elif isinstance(need, NeedsInput) and outcome.effect == "none":
                schema = need.schema and dict(need.schema)
                asked = {"message": need.message, "schema": schema, "state": need.state}
                history.questions.append(asked | {"has_begun": need.has_begun and not call.read_only})
                self._note_unsent(call, {"event": "input", **history.questions[-1]}, history.known())
            elif is_framework_pause(outcome.exception) and outcome.effect == "none":
                self._note_unsent(call, {"event": "unsent"})
                answer = pauses.ask(entry, call, Question.of_framework(outcome.exception, "framework"))
                # Only the framework can answer its own question, so a yes from elsewhere is of no use.
                return outcome if answer is True else refusal(answer, "denied", DENIED)
            else:
                return outcome

    def _send(self, entry: Entry, leaf: Executor, call: Call, context: Context) -> Outcome:
        journal = self._journal
        if not call.read_only:
            start = {"event": "start", "id": call.id, "name": call.name, "params": call.recorded_params}
            journal.note("calls", start | {"line": call.line, "status": "unknown", "effect": "unknown"}, essential=True)
            journal.commit()
        self._record.sent(call)
        with self._pauses.turn(call, "framework"):
            outcome = leaf(call, context)
        if entry.tool.session is not None:
            self._pauses.note_session(entry)
        if outcome.status == "stopped" and outcome.interruption is not None:
            self._note_unsent(call, {"event": "unsent"})
        return outcome

    def _note_unsent(self, call: Call, event: dict[str, Any], known: Outcome | None = None) -> None:
        status, effect = ("stopped", "none") if known is None else (known.status, known.effect)
        event |= {"id": call.id, "status": status, "effect": effect}
        self._journal.note("calls", event, essential=not call.read_only)
        self._record.held(call, known)

    def _note_end(self, call: Call, outcome: Outcome) -> Outcome:
        journal, kept = self._journal, outcome
        if journal.is_frozen:
            return outcome
        size = text_size(outcome.output) + (text_size(call.stdin) if call.stdin else 0)
        size += sum(each.size + len(each.path) for each in outcome.files)
        if not (fits := size <= journal.room()):
            kept = Outcome(outcome.status, clipped(outcome.output, CUT_OUTPUT_LENGTH), 1, outcome.effect)

        sent_as = self._record.early_ids.get(call.id)

        def event() -> dict[str, Any]:
            facts = {"call": _fingerprint(call), "outcome": kept.as_data(), "abandoned": outcome.abandoned is not None}
            facts |= {"is_output_cut": True} if len(kept.output) < len(outcome.output) else {}
            if sent_as is not None:
                facts["sent_as"] = sent_as
            return {"event": "end", "id": call.id, "status": kept.status, "effect": kept.effect, **facts}

        # The function would keep all that does not fit.
        journal.note("calls", event if fits else event(), size, essential=not call.read_only)
        if not call.read_only and (outcome.interruption is None or isinstance(outcome.interruption, Signalled)):
            try:
                journal.commit()
            except BaseException as interruption:
                return outcome._replace(interruption=interruption)
        return (
            outcome if outcome.abandoned is None else outcome._replace(abandoned=_Watched(journal, outcome.abandoned))
        )


class _Watched:
    """An abandoned callback keeps other calls waiting until it ends, so when it was seen to end is journalled."""

    def __init__(self, journal: Journal, work: Work | None) -> None:
        self._journal = journal
        self._work = work

    def done(self) -> bool:
        return self._journal.observe("abandoned", lambda: self._work is None or self._work.done())


def _as_dict(answer: object) -> dict[str, Any]:
    return answer if isinstance(answer, dict) else {}


def _fingerprint(call: Call) -> list[Any]:
    stdin = None if call.stdin is None else crc32(call.stdin.encode("utf-8", "surrogatepass"))
    return [call.name, call.recorded_params, stdin]


def _histories(journal: Journal) -> dict[str, _History]:
    histories: dict[str, _History] = defaultdict(_History)
    for event in journal.recall_all("calls"):
        history, kind = histories[event["id"]], event["event"]
        if kind == "start":
            history.start = event
            history.losses += 1
        elif kind == "end":
            history.end = event
        else:
            history.losses -= history.is_in_flight
            if kind == "input":
                history.questions.append(event)
        history.is_in_flight = kind == "start"
    return dict(histories)
