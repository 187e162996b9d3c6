"""Asks the host before a call that may change something, and a person if the host leaves it to one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from scripted_tool.definition import ApprovalHook, ApprovalRequest, Pause, ToolError
from scripted_tool.durable.journal import Journal
from scripted_tool.params.values import copied
from scripted_tool.run.call import DENIED, Call, Executor, Outcome
from scripted_tool.run.catalog import Entry
from scripted_tool.run.concurrency import Gate, Lane
from scripted_tool.run.foreign import is_framework_pause
from scripted_tool.run.hostcall import HostCall, is_async
from scripted_tool.run.pausing import Pauses, Question, refusal
from scripted_tool.support.log import log
from shell import Budget, Context

_AFTER_DENIAL = Pause("a write before it was denied")


class Approver:
    """One run's use of the hooks. Each is asked once for a call, however often the run is attempted."""

    def __init__(
        self, host_context: Any, gate: Gate, abandoned: list[HostCall], journal: Journal, pauses: Pauses
    ) -> None:
        self._host_context = host_context
        self._gate = gate
        self._abandoned = abandoned
        self._journal = journal
        self._pauses = pauses
        #: By call id: True, or one of {"denied": reason} and {"paused": reason}.
        self._verdicts: dict[str, Any] = dict(journal.recall_all("verdicts"))
        # A sync hook may well be a prompt on a terminal, so it is asked one thing at a time.
        self._lanes = {True: Lane(float("inf")), False: Lane(1)}

    def wrap(
        self, entry: Entry, hooks: Sequence[ApprovalHook], follows_denial: Callable[[Context], bool], send: Executor
    ) -> Executor:
        def send_if_approved(call: Call, context: Context) -> Outcome:
            needs_person = self._pauses.was_shown(call) and follows_denial(context)
            with context.scheduler.detached():
                refused = self._decide(entry, hooks, call, context, needs_person=needs_person)
            return send(call, context) if refused is None else refused

        return send_if_approved

    def _decide(
        self, entry: Entry, hooks: Sequence[ApprovalHook], call: Call, context: Context, *, needs_person: bool
    ) -> Outcome | None:
        """None if the call may be made. A denial by the hook or by the person wins."""
        pauses, error = self._pauses, None
        if (verdict := self._verdicts.pop(call.id, None)) is None:
            pauses.await_turn()
            with pauses.turn(call, "approval"):
                verdict, error = (True, None) if pauses.is_scouting else self._verdict(entry, hooks, call, context)
        if verdict is not True and "denied" in verdict:
            return Outcome("denied", verdict["denied"], DENIED, exception=error)
        answer = pauses.answer(call, "approval")
        if answer is None and is_framework_pause(error):
            answer = pauses.ask(entry, call, Question.of_framework(error, "approval"))
        elif answer is None and (verdict is not True or needs_person):
            reason = _AFTER_DENIAL.reason if verdict is True else verdict["paused"]
            answer = pauses.ask(entry, call, Question("approval", "approval", reason))
        elif answer is None:
            return None
        return None if answer is True else refusal(answer, "denied", DENIED)

    def _verdict(
        self, entry: Entry, hooks: Sequence[ApprovalHook], call: Call, context: Context
    ) -> tuple[Any, BaseException | None]:
        verdict: Any = True
        error = None
        for hook in hooks:
            facts = call.name, copied(call.params), call.line, call.stdin
            asked = self._ask(hook, ApprovalRequest(*facts, self._host_context, entry.definition, call.id), context)
            if is_framework_pause(error := asked.error):
                if self._pauses.answer(call, "approval") is None:
                    return {"paused": ""}, error  # Not noted: the framework answers when the hook is asked again.
            elif isinstance(asked.value, Pause):
                verdict = {"paused": str(asked.value.reason)} if verdict is True else verdict
            elif (reason := _denial(call, asked)) is not None:
                verdict = {"denied": reason}
                break
        self._journal.note("verdicts", [call.id, verdict])
        return verdict, error

    def _ask(self, hook: ApprovalHook, request: ApprovalRequest, context: Context) -> HostCall:
        on_loop, on_thread = is_async(hook), context.scheduler.loop is not None
        asked = HostCall(hook if on_loop or on_thread else partial(_off_the_clock, context.budget, hook), request)
        lane = self._lanes[on_loop]
        context.budget.checkpoint()
        with context.scheduler.awaiting_approval():
            self._gate.enter(lane)
            try:
                asked.run(context.scheduler, on_loop=on_loop, on_thread=on_thread)
            finally:
                self._gate.leave(lane, asked.pending)
                if not asked.ended:
                    self._abandoned.append(asked)
        return asked


def _off_the_clock(budget: Budget, hook: ApprovalHook, request: ApprovalRequest) -> object:
    """A hook that blocks the run's own thread, on which no job can then work."""
    budget.stop_clock()
    try:
        return hook(request)
    finally:
        budget.start_clock()


def _denial(call: Call, asked: HostCall) -> str | None:
    """Why a hook's answer denies the call, or None if it allows it."""
    if isinstance(asked.error, ToolError):
        return asked.error.message
    if asked.error is not None:
        log.error("the approval hook raised for %s", call.name, exc_info=asked.error)
        return f"the approval hook raised {type(asked.error).__name__}"
    if asked.value is True:
        return None
    if isinstance(asked.value, str) and asked.value:
        return asked.value
    if asked.value is False:
        return "the host did not approve this call"
    return f"the approval hook returned {type(asked.value).__name__}, and only True allows a call"
