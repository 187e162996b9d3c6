"""A run's record of its calls, the counts that its limits apply to, and whoever is listening."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Literal

from scripted_tool.limits import Limits
from scripted_tool.result import Event, Listener, ToolCall
from scripted_tool.run.call import Call, Outcome, as_tool_call
from scripted_tool.support.log import log
from scripted_tool.support.text import clipped
from shell import RECORD_COST, LimitExceeded, Scheduler, random_id


class Record:
    """Each call is `admit`ted, perhaps `started`, and `finished` or `interrupted`, all on the run's own thread."""

    __slots__ = (
        *("_admitted", "_limits", "_listener", "_places", "_salt", "_scheduler", "_size", "_unfinished"),
        *("_waiters", "_writes", "calls"),
    )

    def __init__(self, limits: Limits, listener: Listener | None) -> None:
        #: In the order in which they started, or were turned away.
        self.calls: list[ToolCall] = []
        self._limits = limits
        self._listener = listener
        #: Where each call in flight is in `calls`, by its id.
        self._places: dict[str, int] = {}
        self._salt = ""
        self._admitted = self._writes = self._unfinished = self._size = 0
        self._waiters: list[Any] = []

    def open(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        scheduler.budget.gauges.add(self._memory_size)

    def admit(self, size: int, *, writes: bool) -> str:
        """Count a call with the memory that its input takes, and give it an id.

        A call past a limit ends the run, but only after those within it have ended: cutting them short would
        leave their outcome unknown.
        """
        size += RECORD_COST
        self._scheduler.budget.charge(size)
        self._size += size
        limits = self._limits
        while self._admitted >= limits.max_tool_calls or (writes and self._writes >= limits.max_write_calls):
            if self._unfinished:
                self._scheduler.wait_on(self._waiters)
            elif self._admitted >= limits.max_tool_calls:
                raise LimitExceeded("max_tool_calls", limits.max_tool_calls, "do the work in several scripts")
            else:
                raise LimitExceeded("max_write_calls", limits.max_write_calls, "check which writes ran first")
        self._admitted += 1
        self._writes += writes
        self._unfinished += 1
        self._salt = self._salt or random_id(12)
        return f"{self._salt}-{self._admitted}"

    def started(self, call: Call) -> None:
        self._places[call.id] = len(self.calls)
        entry = ToolCall(call.name, call.recorded_params, call.line, call.read_only, "unknown", "", 0.0, None, call.id)
        entry.effect = "none" if call.read_only else "unknown"
        self.calls.append(entry)
        if self._listener is not None:
            self._emit(Event("call_started", replace(entry)))

    def finished(self, call: Call, outcome: Outcome) -> ToolCall:
        entry = as_tool_call(call, outcome)
        if (place := self._places.pop(call.id, None)) is None:
            self.calls.append(entry)
        else:
            self.calls[place] = entry
        self._release(call, is_unused=outcome.status in ("denied", "stopped"))
        if self._listener is not None:
            self._emit(Event("call_finished", entry))
        return entry

    def interrupted(self, call: Call) -> None:
        """Its executor raised. A call that was still waiting its turn leaves no entry."""
        if (place := self._places.get(call.id)) is None:
            self._release(call, is_unused=True)
        else:
            self.finished(call, Outcome("unknown", "abandoned", 1, self.calls[place].effect))

    def keep_output(self, entry: ToolCall) -> None:
        """Charge for what the record holds until the run ends. If that does not fit, it keeps only the start."""
        size = len(entry.output)
        try:
            self._scheduler.budget.charge(size)
        except LimitExceeded:
            entry.output = clipped(entry.output, 1000)
            raise
        self._size += size

    def output(self, stream: Literal["stdout", "stderr"], data: bytes) -> None:
        self._emit(Event("output", None, stream, data.decode("utf-8", "replace"), data))

    def _release(self, call: Call, *, is_unused: bool) -> None:
        self._size -= len(call.stdin or "") + (call.upload_size or 0)
        self._writes -= is_unused and not call.read_only
        self._unfinished -= 1
        if self._waiters:
            self._scheduler.wake_all(self._waiters)

    def _emit(self, event: Event) -> None:
        assert self._listener is not None
        try:
            self._listener(event)
        except Exception:
            # A broken progress display must not stop a script between two writes.
            log.exception("on_event raised")

    def _memory_size(self) -> int:
        return self._size
