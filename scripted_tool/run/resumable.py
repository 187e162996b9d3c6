"""A run that keeps a journal, and so can pause, be resumed, and be taken up after a crash."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from scripted_tool.definition import Answer
from scripted_tool.durable.attempt import Attempt
from scripted_tool.durable.backend import StoreError
from scripted_tool.durable.journal import diverged
from scripted_tool.result import ScriptResult
from scripted_tool.run.approval import Approver
from scripted_tool.run.call import Call, Executor, Outcome
from scripted_tool.run.catalog import Catalog, Entry
from scripted_tool.run.concurrency import Gate
from scripted_tool.run.pausing import PAUSED, Pauses
from scripted_tool.run.replay import Replay
from scripted_tool.run.settings import Settings
from scripted_tool.run.state import Request, Run
from shell import UNKNOWN, Context, Result, RunError, RunOptions, Script, monotonic

#: Of a replay that ends early, these may pass. So may a limit that was given for this attempt.
_PASSING_ERRORS = ("internal", "timeout")
_MORE_MAY_FOLLOW = "further writes may follow, which depend on the results of these"


class ResumableRun(Run):
    def __init__(
        self,
        settings: Settings,
        catalog: Catalog,
        attempt: Attempt,
        request: Request,
        answers: Mapping[str, Answer] | None = None,
        *,
        is_preview: bool = False,
    ) -> None:
        self._attempt = attempt
        self._is_preview = attempt.journal.is_frozen = is_preview
        self._passing_errors = _PASSING_ERRORS if request.limits is None else (*_PASSING_ERRORS, "limit")
        attempt.label(settings.labels)
        limits, stdin = attempt.limits(request.limits, settings.limits), attempt.stdin(request.stdin)
        super().__init__(settings, catalog, attempt.script, replace(request, limits=limits, stdin=stdin))
        lists_every_write = is_preview or settings.approve is not None
        self._pauses = Pauses(attempt, self._record, request.context, lists_every_write=lists_every_write)
        self._pauses.caller = request.caller
        if self._ahead is not None:
            self._pauses.recall_early_reads = self._ahead.recall
        self._sender = self._replay = Replay(self._record, attempt, self._pauses)
        self._guard.is_excused = self._pauses.was_shown
        self._record.resume(attempt.salt, attempt.earlier.get("events", 0), self._replay.lasting_id)
        self._started -= attempt.earlier.get("duration", 0)
        self._journal, attempt.progress = attempt.journal, self._progress
        if (lease := attempt.lease) is not None:
            pending = lease.result.pending if lease.result else []
            # Without its end, a journal would pass for that of a run that has made fewer writes.
            if any(call.id not in self._pauses.answers.shown for call in pending):
                raise StoreError("a stored run cannot be read: the end of its journal is missing")
            if answers is not None:
                self._pauses.answers.accept(answers, pending)

    def options(self) -> RunOptions:
        attempt = self._attempt
        return super().options() | {"clock": attempt, "seed": attempt.seed, "timeline": attempt.timeline}

    def result(self, ending: Result) -> ScriptResult:
        result, caller = super().result(ending), self._request.caller
        if caller is None:
            return result
        return caller.concluded(self._attempt.key.run_id, result, self._sender.framework_pause)

    def _before(self, context: Context, script: Script) -> None:
        attempt = self._attempt
        if attempt.journal.has_gaps:
            raise diverged("its journal had passed the store's max_journal")
        attempt.open(context.scheduler)
        self._pauses.open(context)
        gate = Gate(context.scheduler, self._limits.max_concurrency)
        self._approver = Approver(self._request.context, gate, self._abandoned, attempt.journal, self._pauses)
        super()._before(context, script)

    def _early_leaf(self, entry: Entry) -> Executor:
        def send(call: Call, context: Context) -> Outcome:
            with self._pauses.turn(call, "framework"):  # Or it could take an answer that is for another call.
                return self._leaf(entry)(call, context)

        return send

    def _approving(self, entry: Entry, send: Executor) -> Executor:
        return self._approver.wrap(entry, self._hooks(entry), self._guard.follows_denial, send)

    def _concluded(self, ending: Result) -> ScriptResult:
        attempt, pauses = self._attempt, self._pauses
        if self._is_preview:
            stdout, stderr, exact = map(_readable, (ending.stdout, ending.stderr, ending.exact_stdout))
            ending = replace(ending, stdout=stdout, stderr=stderr, exact_stdout=exact)
            result = super()._concluded(ending)
            return replace(result, pending=pauses.pending(), notes=[*result.notes, *self._scouts_notes()])
        if attempt.journal.is_frozen:
            self._sender.framework_pause = pauses.framework_pause
            result = self._result(replace(ending, error=None), PAUSED, [*pauses.notes, *self._scouts_notes()])
            return replace(result, pending=pauses.pending(), run_id=attempt.key.run_id)
        has_diverged = ending.error is not None and ending.error.kind == "diverged"
        if has_diverged or attempt.timeline.is_replaying() or self._replay.is_behind():
            return self._not_resumed(ending)
        result = super()._concluded(ending)
        result.notes.extend(pauses.notes)
        return result

    def _not_resumed(self, ending: Result) -> ScriptResult:
        """The replay has not come to where the run was. The host and the model still learn of every write."""
        error, stderr = ending.error, ending.stderr
        notes = []
        if error is not None and error.kind in self._passing_errors:
            self._attempt.leave_as_it_was()
            notes.append("the run has made no further write, and can still be resumed")
        else:
            reason = "the script no longer does all that it did before" if error is None else error.message
            stderr = stderr.removesuffix(f"{reason}\n")
            reason = reason.removesuffix("\nnothing was run")
            error = RunError("diverged", f"the run cannot be resumed, and made no further write: {reason}")
            stderr += f"{error.message}\n"
        result = self._result(self._explained(Result(ending.stdout, stderr, 70, error)), 70, notes)
        earlier = self._replay.earlier_writes()
        ids = {call.id for call in earlier}
        made = [call for call in result.calls if call.id not in ids and call.status != "stopped"]
        return replace(result, calls=[*made, *earlier], run_id=self._attempt.key.run_id)

    def _scouts_notes(self) -> list[str]:
        return [_MORE_MAY_FOLLOW] * self._pauses.scouting.has_skipped_work

    def _progress(self) -> dict[str, Any]:
        is_frameworks = self._pauses.framework_pause is not None
        return {
            "events": self._record.finished_count,
            "duration": monotonic() - self._started,
            "framework": is_frameworks,
        }


def _readable(text: str) -> str:
    return text.replace(UNKNOWN, "…")
