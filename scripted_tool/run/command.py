"""A tool as a shell command: read the flags, ask for approval, call, record, and write the result."""

from __future__ import annotations

import json
from functools import cached_property, partial
from time import perf_counter
from typing import TYPE_CHECKING

from scripted_tool.definition import Tool, ToolArgs, ToolError
from scripted_tool.params.values import copied
from scripted_tool.result import ToolCall
from scripted_tool.run.approval import ApprovalRequest, Approver, denial
from scripted_tool.run.concurrency import Lane
from scripted_tool.run.hostcall import HostCall, is_async
from scripted_tool.run.output import as_output
from scripted_tool.run.state import Ledger, log
from scripted_tool.support.text import as_shell_text, shown
from shell import Context

if TYPE_CHECKING:
    from scripted_tool.params.flags import Flags, Request

REFUSED, TIMED_OUT, DENIED = 2, 124, 126
_WORD_SIZE = 60


class ToolCommand:
    """One tool's command. It holds nothing of a run, so runs and threads share it."""

    writes_once = True

    def __init__(self, tool: Tool, approver: Approver | None) -> None:
        self.definition = definition = tool.definition
        #: A code tool works on the script's files, so it runs in the script's task and keeps its own time limit.
        self._in_shell = getattr(type(tool.callback), "in_shell", None)
        self._callback = partial(self._in_shell, tool.callback, definition) if self._in_shell else tool.callback
        self._approver = None if definition.read_only else approver
        self._is_async = is_async(tool.callback)
        sync_write = not definition.read_only and not self._is_async
        self._lane = Lane(definition.max_concurrency or (1 if sync_write else float("inf")), sync_write)

    @cached_property
    def flags(self) -> Flags:
        from scripted_tool.params.flags import Flags

        return Flags(self.definition.input_schema)

    @cached_property
    def usage(self) -> str:
        from scripted_tool import prompt

        return f"usage: {prompt.usage(self.definition)}"

    def __call__(self, context: Context, args: list[str]) -> int:
        # Let the next stage see earlier output first, so that `head` can end a paging loop.
        context.scheduler.pause()
        definition = self.definition
        ledger: Ledger = context.host
        request = ledger.checked.pop(tuple(context.argv), None) if ledger.checked else None
        if request is None:
            request = self.flags.parse(args, context.budget, partial(_all_input, context))
        if request.wants_help:
            return self._show_help(context)
        stdin = None
        if (context.direct_stdin or definition.reads_stdin) and not request.took_stdin:
            stdin = self._read_stdin(context, request)
        if request.dry_run and not request.problems:
            context.stdout.write(json.dumps(request.params, ensure_ascii=False, separators=(",", ":")) + "\n")
            return 0

        call = ToolCall(definition.name, request.params, context.line, definition.read_only)
        writes = not definition.read_only and not request.problems
        stdin_size = len(stdin or "")
        ledger.admit(request.size + sum(map(len, args)) + _WORD_SIZE * len(args) + stdin_size, writes=writes)
        try:
            attempt = self._traced_attempt if ledger.trace.is_observed else self._attempt
            status = attempt(context, ledger, request, call, stdin)
        finally:
            ledger.settle(stdin_size, unused_write=writes and call.status == "denied")
        ledger.keep_output(call)
        if call.status != "ok":
            self._report_failure(context, call)
        elif call.output:
            context.descriptors[1].write(call.output)
        context.budget.checkpoint()
        return status

    def _show_help(self, context: Context) -> int:
        from scripted_tool import prompt

        context.stdout.write(prompt.tool_help(self.definition).removesuffix("\n") + "\n")
        return 0

    def _read_stdin(self, context: Context, request: Request) -> str | None:
        text = _all_input(context)
        if not self.definition.reads_stdin and (key := self.flags.piped_parameter(text, context.budget)):
            request.problems.insert(
                0,
                f"stdin is a JSON object with the key {shown(key)}, but stdin is not read as parameters;"
                " add --json - to use it, or pass the values as flags",
            )
        return text if text or context.direct_stdin else None

    def _traced_attempt(
        self, context: Context, ledger: Ledger, request: Request, call: ToolCall, stdin: str | None
    ) -> int:
        with ledger.trace.call(call.name) as span:
            try:
                return self._attempt(context, ledger, request, call, stdin)
            finally:
                span.finish(call)

    def _attempt(self, context: Context, ledger: Ledger, request: Request, call: ToolCall, stdin: str | None) -> int:
        if request.problems:
            call.status, call.output = "rejected", "\n".join(request.problems)
            ledger.finished(call)
            return REFUSED
        if self._approver is not None and (reason := self._ask(self._approver, context, call, stdin)) is not None:
            call.status, call.output = "denied", reason
            ledger.finished(call)
            return DENIED
        work = HostCall(self._callback, ToolArgs(copied(call.params), stdin, ledger.context, context))
        ledger.gate.enter(self._lane)
        try:
            context.budget.checkpoint()
            return self._run(context, ledger, call, work)
        finally:
            ledger.gate.leave(self._lane, work.pending)

    def _ask(self, approver: Approver, context: Context, call: ToolCall, stdin: str | None) -> str | None:
        """The reason why the host denies the call, if it does."""
        ledger: Ledger = context.host
        request = ApprovalRequest(call.name, copied(call.params), call.line, stdin, ledger.context, self.definition)
        asked = HostCall(approver.hook, request)
        context.budget.checkpoint()
        with context.budget.clock_stopped():
            ledger.approvals.enter(approver.lane)
            try:
                asked.run(context.scheduler, on_loop=approver.is_async, on_thread=context.scheduler.loop is not None)
            finally:
                ledger.approvals.leave(approver.lane, asked.pending)
                if not asked.ended:
                    ledger.abandoned.append(asked)
        call.exception = asked.error
        if asked.error is not None and not isinstance(asked.error, ToolError):
            log.error("the approval hook raised for %s", call.name, exc_info=asked.error)
        return denial(asked)

    def _run(self, context: Context, ledger: Ledger, call: ToolCall, work: HostCall) -> int:
        """Make the call. However it ends, the record says what is known of it."""
        scheduler, timeout = context.scheduler, self.definition.timeout
        overlaps = context.parallel and self._lane.width > 1 and ledger.limits.max_concurrency > 1
        on_thread = (overlaps or timeout is not None or scheduler.loop is not None) and not self._in_shell
        status = TIMED_OUT
        ledger.started(call)
        started = perf_counter()
        try:
            if not work.run(scheduler, on_loop=self._is_async, on_thread=on_thread, timeout=timeout):
                call.output = f"no answer within {timeout:g} s; the call may have taken effect"
        finally:
            call.duration = perf_counter() - started
            if work.ended:
                status = _record_outcome(call, work)
            else:
                call.output = call.output or "abandoned; the call may have taken effect"
                ledger.abandoned.append(work)
            ledger.finished(call)
        return status

    def _report_failure(self, context: Context, call: ToolCall) -> None:
        if call.status == "rejected":
            problems = "".join(f"{call.name}: {problem}\n" for problem in call.output.split("\n"))
            context.complain(f"{problems}{self.usage}\n")
        else:
            verdict = "denied: " if call.status == "denied" else ""
            context.complain(f"{call.name}: {verdict}{call.output.rstrip()}\n")


def _all_input(context: Context) -> str:
    return as_shell_text(context.stdin.read_all(context.budget))


def _record_outcome(call: ToolCall, work: HostCall) -> int:
    """Fill in the record of a call that has ended, and give its exit status."""
    if work.error is None:
        call.effect = "none" if call.read_only else "done"
        try:
            call.status, call.output = "ok", as_output(work.value)
            return 0
        except Exception as error:
            call.exception = error
            call.output = "the call ran, but its result cannot be written as JSON"
    elif isinstance(work.error, ToolError):
        call.status, call.output, call.exception = "error", as_shell_text(work.error.message), work.error
        return work.error.exit_code
    else:
        call.exception = work.error
        call.output = f"failed with {type(work.error).__name__}"
    call.status = "error"
    log.error("%s: %s", call.name, call.output, exc_info=call.exception)
    return 1
