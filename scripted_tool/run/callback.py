"""The innermost executor: it runs a tool's callback, and says truly what came of that."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import inf
from typing import TYPE_CHECKING, Any

from scripted_tool.definition import Around, Callback, Effect, NeedsInput, ToolArgs, ToolError
from scripted_tool.params.values import copied
from scripted_tool.result import CallStatus, ToolCall
from scripted_tool.run.call import TIMED_OUT, Call, Executor, Outcome, as_tool_call
from scripted_tool.run.catalog import Entry
from scripted_tool.run.exiting import make_write
from scripted_tool.run.file_changes import FileChange, saving
from scripted_tool.run.foreign import is_framework_pause
from scripted_tool.run.hostcall import HostCall, InTask, Mode
from scripted_tool.run.output import as_output
from scripted_tool.support.log import log
from scripted_tool.support.text import as_shell_text
from shell import Context, Signalled, monotonic

if TYPE_CHECKING:
    from scripted_tool.workspace.session import WorkspaceSession


class CallbackExecutor:
    """Sends one tool's calls in one run."""

    __slots__ = ("_abandoned", "_approved", "_arounds", "_entry", "_host_context", "_may_overlap", "_session")

    def __init__(
        self,
        entry: Entry,
        arounds: Sequence[Around],
        host_context: Any,
        session: WorkspaceSession | None,
        abandoned: list[HostCall],
        *,
        approved: bool,
        may_overlap: bool,
    ) -> None:
        self._entry = entry
        self._arounds = arounds
        self._host_context = host_context
        self._session = session
        self._abandoned = abandoned
        self._approved = approved
        self._may_overlap = may_overlap

    def __call__(self, call: Call, context: Context) -> Outcome:
        entry, scheduler = self._entry, context.scheduler
        definition, mode = entry.definition, entry.mode
        callback: Callback = entry.tool.callback
        changes: list[FileChange] = []
        if mode == "task":
            assert isinstance(callback, InTask)
            callback = partial(callback.call, definition, context, self._session, changes)
        timeout = None if mode == "task" else definition.timeout  # A code tool keeps its own time limit.
        on_thread = timeout is not None or scheduler.loop is not None or (context.parallel and self._may_overlap)
        args = ToolArgs(copied(call.params), call.stdin, self._host_context, call.id, definition)
        args.inputs, args.is_approved = call.inputs, call.is_approved
        args.deadline = monotonic() + min(context.budget.time_left(), timeout or inf)
        if self._arounds:
            from scripted_tool.run.around import WrappedCall

            approved = call if self._approved or call.is_approved else None
            work: HostCall = WrappedCall(self._arounds, callback, mode, args, approved)
        else:
            work = HostCall(callback, args)
            args._claim = work.claim
        outcome = self._send(call, work, context, mode, on_thread, timeout)
        if args._files and work.ended:
            changes += saving(args._files)
        return outcome._replace(files=tuple(changes), notes=tuple(args._notes)) if changes or args._notes else outcome

    def _send(
        self, call: Call, work: HostCall, context: Context, mode: Mode, on_thread: bool, timeout: float | None
    ) -> Outcome:
        interruption, started = None, monotonic()
        scheduler, on_loop, on_thread = context.scheduler, mode == "async", on_thread and mode != "task"
        try:
            if call.read_only:
                work.run(scheduler, on_loop=on_loop, on_thread=on_thread, timeout=timeout)
            else:
                make_write(work, scheduler, on_loop=on_loop, on_thread=on_thread, timeout=timeout)
        except BaseException as error:
            interruption = error
        duration = (monotonic() - started) // 1e-6 / 1e6  # Further digits would only slow a journal down.
        if work.ended:
            outcome = _ended(call, work, duration)
        else:
            self._abandoned.append(work)
            outcome = _abandoned(call, work, duration, timeout if interruption is None else None)
        return outcome if interruption is None else outcome._replace(interruption=interruption)


def _ended(call: Call, work: HostCall, duration: float) -> Outcome:
    error = work.error
    effect: Effect = "none" if call.read_only else work.effect()
    if error is None:
        try:
            return Outcome("ok", as_output(work.value), 0, effect, duration)
        except Exception as failure:
            error, reason = failure, "the call ran, but its result cannot be written as JSON"
    elif isinstance(error, ToolError):
        return _failed(error, effect, duration)
    elif isinstance(error, NeedsInput) or is_framework_pause(error):
        asked = error.message if isinstance(error, NeedsInput) else type(error).__name__
        return Outcome(
            "error", f"it needs an answer that this run cannot get: {asked}", 1, effect, duration, exception=error
        )
    else:
        reason = f"failed with {type(error).__name__}"
    log.error("%s: %s", call.name, reason, exc_info=error)
    return Outcome("error", reason, 1, effect, duration, exception=error)


def _abandoned(call: Call, work: HostCall, duration: float, timeout: float | None) -> Outcome:
    reason = "abandoned" if timeout is None else f"no answer within {timeout:g} s"
    if not work.abandon():
        return Outcome("stopped", f"{reason}; the call was not made", TIMED_OUT, duration=duration)
    if call.read_only:
        return Outcome("unknown", reason, TIMED_OUT, duration=duration, abandoned=work)
    return Outcome(
        "unknown", f"{reason}; the call may have taken effect", TIMED_OUT, "unknown", duration, abandoned=work
    )


def saving_files(callback: Callback, send: Executor) -> Executor:
    """Makes a call's changes to files, once its task is back on the timeline."""

    def send_and_save(call: Call, context: Context) -> Outcome:
        outcome = send(call, context)
        if not outcome.files:
            return outcome
        ending = None if isinstance(outcome.interruption, Signalled) else outcome.interruption
        try:
            for change in outcome.files if ending is None else ():
                change.make(context.fs)
        except OSError as error:
            reason = f"the call ran, but {change.path} could not be saved: {error.strerror}"
            unsaved = ToolError(reason, effect=outcome.effect)
            if isinstance(callback, InTask):
                unsaved = callback.unsaved(OSError(error.errno, error.strerror, change.path))
            return _failed(unsaved, unsaved.effect, outcome.duration)._replace(interruption=outcome.interruption)
        except BaseException as interruption:
            ending = interruption
        if ending is None:
            return outcome
        reason = "the tool ran, but was cut short before all its files were saved"
        effect = "unknown" if isinstance(callback, InTask) else outcome.effect
        return Outcome("unknown", reason, TIMED_OUT, effect, outcome.duration, interruption=ending)

    return send_and_save


def _failed(error: ToolError, effect: Effect, duration: float) -> Outcome:
    status: CallStatus = "unknown" if effect == error.effect == "unknown" else "error"
    return Outcome(status, as_shell_text(error.message), error.exit_code, effect, duration, exception=error)


def judged(tests: Sequence[Callable[[ToolCall], object]], send: Executor) -> Executor:
    """Applies `failed_if`, for tools that return their errors."""

    def send_and_judge(call: Call, context: Context) -> Outcome:
        outcome = send(call, context)
        if outcome.status != "ok":
            return outcome
        shown = as_tool_call(call._replace(params=copied(call.params)), outcome)
        try:
            if not any(test(shown) for test in tests):
                return outcome
        except Exception as error:
            log.error("failed_if raised for %s", call.name, exc_info=error)
            reason = f"the call ran, but failed_if raised {type(error).__name__} on its result"
            return outcome._replace(status="error", output=reason, exit_code=1, exception=error)
        reason = outcome.output.rstrip() or "failed, with no result"
        return outcome._replace(status="error", output=reason, exit_code=1, effect="none")

    return send_and_judge
