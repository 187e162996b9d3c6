"""Asks the host before a call that may change something."""

from __future__ import annotations

from typing import Any

from scripted_tool.definition import ApprovalHook, ApprovalRequest, ToolDef, ToolError
from scripted_tool.params.values import copied
from scripted_tool.run.call import DENIED, Call, Executor, Outcome
from scripted_tool.run.concurrency import Gate, Lane
from scripted_tool.run.hostcall import HostCall, is_async
from scripted_tool.support.log import log
from shell import Context


class Approver:
    """One run's use of the hook."""

    def __init__(self, hook: ApprovalHook, host_context: Any, gate: Gate, abandoned: list[HostCall]) -> None:
        self._hook = hook
        self._host_context = host_context
        self._gate = gate
        self._abandoned = abandoned
        self._is_async = is_async(hook)
        # A sync hook may well be a prompt on a terminal, so it is asked one thing at a time.
        self._lane = Lane(float("inf") if self._is_async else 1)

    def wrap(self, definition: ToolDef, send: Executor) -> Executor:
        def send_if_approved(call: Call, context: Context) -> Outcome:
            params = copied(call.params)
            request = ApprovalRequest(call.name, params, call.line, call.stdin, self._host_context, definition, call.id)
            asked = HostCall(self._hook, request)
            self._ask(asked, context)
            if asked.error is not None and not isinstance(asked.error, ToolError):
                log.error("the approval hook raised for %s", call.name, exc_info=asked.error)
            if (reason := _denial(asked)) is not None:
                return Outcome("denied", reason, DENIED, exception=asked.error)
            return send(call, context)

        return send_if_approved

    def _ask(self, asked: HostCall, context: Context) -> None:
        context.budget.checkpoint()
        with context.budget.deadline_paused():
            self._gate.enter(self._lane)
            try:
                asked.run(context.scheduler, on_loop=self._is_async, on_thread=context.scheduler.loop is not None)
            finally:
                self._gate.leave(self._lane, asked.pending)
                if not asked.ended:
                    self._abandoned.append(asked)


def _denial(asked: HostCall) -> str | None:
    """Why a hook's answer denies the call, or None if it allows it."""
    if isinstance(asked.error, ToolError):
        return asked.error.message
    if asked.error is not None:
        return f"the approval hook raised {type(asked.error).__name__}"
    if asked.value is True:
        return None
    if isinstance(asked.value, str) and asked.value:
        return asked.value
    if asked.value is False:
        return "the host did not approve this call"
    return f"the approval hook returned {type(asked.value).__name__}, and only True allows a call"
