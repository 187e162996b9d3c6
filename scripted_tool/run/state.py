"""The tool side of one run: its record of calls, its counts, and whoever is listening."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import replace
from time import monotonic
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from scripted_tool.limits import Limits
from scripted_tool.result import Event, ToolCall
from scripted_tool.run.concurrency import Gate
from scripted_tool.run.hostcall import HostCall
from scripted_tool.run.tracing import Trace
from scripted_tool.support.text import clipped
from shell import Argument, Budget, LimitExceeded, Scheduler

if TYPE_CHECKING:
    from scripted_tool.params.flags import Request
    from scripted_tool.workspace.session import WorkspaceSession

Listener: TypeAlias = Callable[[Event], object]

log = logging.getLogger("scripted_tool")
_RECORD_SIZE = 500


class Ledger:
    """What a tool's command finds as `context.host`. Only the run's own thread uses it."""

    __slots__ = (
        *("_admitted", "_budget", "_listener", "_scheduler", "_size", "_unsettled", "_waiters", "_writes"),
        *("abandoned", "approvals", "calls", "checked", "context", "gate", "limits", "trace", "session"),
    )

    def __init__(self, limits: Limits, context: Any, listener: Listener | None, trace: Trace) -> None:
        self.limits = limits
        self.context = context
        self.trace = trace
        self.session: WorkspaceSession | None = None
        #: In the order in which they started, or were turned away.
        self.calls: list[ToolCall] = []
        #: The literal commands that the check has read and found right, each for its first call to use.
        self.checked: dict[tuple[Argument, ...], Request] = {}
        self.abandoned: list[HostCall] = []
        self._listener = listener
        self._admitted = self._writes = self._unsettled = self._size = 0
        self._waiters: list[Any] = []

    def open(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        self._budget: Budget = scheduler.budget
        self._budget.gauges.add(self._memory_size)
        self.gate = Gate(scheduler, self.limits.max_concurrency)
        self.approvals = Gate(scheduler, self.limits.max_concurrency)

    def close(self) -> None:
        if self.abandoned and self._scheduler.loop is None:
            now = monotonic()
            for work in self.abandoned:
                work.await_unwinding(now)

    def admit(self, size: int, *, writes: bool) -> None:
        """Count a call with the memory that its input takes. It must then be passed to `settle`.

        A call past a limit ends the run, but only after those within it have ended: cutting them short would
        leave their outcome unknown.
        """
        size += _RECORD_SIZE
        self._budget.charge(size)
        self._size += size
        limits = self.limits
        while self._admitted >= limits.max_tool_calls or (writes and self._writes >= limits.max_write_calls):
            if self._unsettled:
                self._scheduler.wait_on(self._waiters)
            elif self._admitted >= limits.max_tool_calls:
                raise LimitExceeded("max_tool_calls", limits.max_tool_calls, "do the work in several scripts")
            else:
                raise LimitExceeded("max_write_calls", limits.max_write_calls, "check what took effect first")
        self._admitted += 1
        self._writes += writes
        self._unsettled += 1

    def settle(self, freed: int, *, unused_write: bool) -> None:
        self._size -= freed
        self._writes -= unused_write
        self._unsettled -= 1
        if self._waiters and not self._unsettled:
            self._scheduler.wake_all(self._waiters)

    def has_only_read(self) -> bool:
        """Ending a loop early is safe only while it has changed nothing: refunds must not stop halfway unannounced."""
        return self._admitted > 0 and not self._writes

    def keep_output(self, call: ToolCall) -> None:
        """Charge for what the record holds until the run ends. If that does not fit, it keeps only the start."""
        size = len(call.output)
        try:
            self._budget.charge(size)
        except LimitExceeded:
            call.output = clipped(call.output, 1000)
            raise
        self._size += size

    def started(self, call: ToolCall) -> None:
        self.calls.append(call)
        if self._listener is not None:
            self._tell(Event("call_started", replace(call)))

    def finished(self, call: ToolCall) -> None:
        if call.status in ("rejected", "denied"):
            self.calls.append(call)
        if self._listener is not None:
            self._tell(Event("call_finished", call))

    def output(self, stream: Literal["stdout", "stderr"], data: bytes) -> None:
        self._tell(Event("output", None, stream, data.decode("utf-8", "replace"), data))

    def _tell(self, event: Event) -> None:
        assert self._listener is not None
        try:
            self._listener(event)
        except Exception:
            # A broken progress display must not stop a script between two writes.
            log.exception("on_event raised")

    def _memory_size(self) -> int:
        return self._size
