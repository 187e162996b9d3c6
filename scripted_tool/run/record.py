"""A run's record of its calls, the counts that its limits apply to, and whoever is listening."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from inspect import CO_ASYNC_GENERATOR, CO_COROUTINE, CO_GENERATOR
from traceback import walk_tb
from typing import Any, Literal

from scripted_tool.definition import Note
from scripted_tool.limits import Limits
from scripted_tool.result import CUT_OUTPUT_LENGTH, Event, Listener, ToolCall
from scripted_tool.run.call import Call, Outcome, as_tool_call
from scripted_tool.support.log import log
from scripted_tool.support.text import clipped
from shell import RECORD_COST, LimitExceeded, Scheduler, Signalled, random_id, text_size

#: To clear such a frame would close its generator.
_RESUMABLE = CO_GENERATOR | CO_COROUTINE | CO_ASYNC_GENERATOR
_ERRORS_WITH_LOCALS = 16


class Record:
    """Each call is `admit`ted, perhaps `started` and `sent`, and at last `finished` or `interrupted`."""

    def __init__(self, limits: Limits, listener: Listener | None) -> None:
        self.listener = listener
        self.finished_count = 0
        self.is_closing = False
        self.notes: list[Note] = []
        #: By the id of a call that was started early: the id with which it was sent.
        self.early_ids: dict[str, str] = {}
        #: The early reads whose results the script did not take, each with the place of the entry that follows it.
        self.unused_reads: list[tuple[int, ToolCall]] = []
        #: The early reads that were started, and that no call of the script's has taken so far.
        self.early_count = 0
        self.on_unused: Callable[[int, ToolCall], None] | None = None
        self._limits = limits
        #: None keeps the place of a call that has started.
        self._entries: list[ToolCall | None] = []
        #: The place of each call that has started and not finished, by its id.
        self._open: dict[str, int] = {}
        self._sent: set[str] = set()
        self._salt = ""
        self._lasting_id: Callable[[Call], str] | None = None
        #: How many calls had finished in the earlier attempts, whose listener was told of them.
        self._finished_before = 0
        self.is_frozen = False
        self._admitted = self._writes = self._unfinished = self._size = 0
        #: The entries whose output is long and still whole, with their places, oldest first.
        self._whole: deque[tuple[int, ToolCall]] = deque()
        self._whole_size = 0
        #: By `id`, since the host's own may compare as they like.
        self._errors: dict[int, BaseException] = {}
        self._waiters: list[Any] = []
        self._awaiting_sent: list[Any] = []

    def resume(self, salt: str, finished_before: int, lasting_id: Callable[[Call], str]) -> None:
        self._salt, self._finished_before, self._lasting_id = salt, finished_before, lasting_id

    def open(self, scheduler: Scheduler) -> None:
        self._scheduler = scheduler
        scheduler.budget.gauges.add(self._memory_size)
        scheduler.budget.shed = self._cut_outputs

    def freeze(self) -> None:
        """Keep the record as it is, whatever a scout goes on to do."""
        self.is_frozen = True

    def is_new(self) -> bool:
        """Whether what happens now is neither a replay nor a scout's doing."""
        return self.finished_count >= self._finished_before and not self.is_frozen

    def with_lasting_id(self, call: Call) -> Call:
        return call if self._lasting_id is None else call._replace(id=self._lasting_id(call))

    def admit(self, size: int, *, writes: bool) -> str:
        """Count a call with the memory that its input takes, and give it an id.

        A call past a limit ends the run, but only after those within it have ended: cutting them short would
        leave their outcome unknown.
        """
        size += RECORD_COST
        self._scheduler.budget.charge(size)
        self._size += size
        limits = self._limits
        most = limits.max_tool_calls - len(self.unused_reads)
        while self._admitted >= most or (writes and self._writes >= limits.max_write_calls):
            if self._unfinished:
                self._scheduler.wait_on(self._waiters)
            elif self._admitted >= most:
                raise self._too_many_calls()
            else:
                raise LimitExceeded("max_write_calls", limits.max_write_calls, "check which writes ran first")
        self._admitted += 1
        self._writes += writes
        self._unfinished += 1
        self._salt = self._salt or random_id(12)
        return f"{self._salt}-{self._admitted}"

    def room(self) -> int:
        """How many more calls `max_tool_calls` allows."""
        return self._limits.max_tool_calls - self._admitted - self.early_count

    def require_room(self) -> None:
        """`admit` cannot count the early reads that are still to be taken, since its call may be one of them."""
        if self.room() < 0:
            raise self._too_many_calls()

    def started(self, call: Call) -> None:
        while self.is_closing:
            self._scheduler.suspend()
        if not self.is_frozen:
            self._open[call.id] = len(self._entries)
            self._entries.append(None)

    def sent(self, call: Call) -> None:
        if not self.is_frozen:
            self._sent.add(call.id)
            if self.listener is not None and call.id not in self.early_ids:
                self._emit(Event("call_started", as_tool_call(call, _unanswered(call, ""))))

    def landed(self, call: Call) -> None:
        """An early read that was `sent` is back. It is on record once it is `unused`, or its own call has finished."""
        self._sent.discard(call.id)
        self._scheduler.wake_all(self._awaiting_sent)

    def unused(self, call: Call, outcome: Outcome, *, before: Call | None = None) -> None:
        if self.is_frozen:
            return
        entry = as_tool_call(call, outcome._replace(output=clipped(outcome.output, CUT_OUTPUT_LENGTH)))
        entry.is_unused, entry.is_output_cut = True, len(outcome.output) > CUT_OUTPUT_LENGTH
        self.unused_reads.append((len(self._entries) if before is None else self._open[before.id], entry))
        if self.on_unused is not None:
            self.on_unused(*self.unused_reads[-1])
        if self.listener is not None:
            self._emit(Event("call_finished", entry))

    def held(self, call: Call, known: Outcome | None = None) -> None:
        """It waits for a person. If it was sent in an earlier attempt, this is what is `known` of that."""
        if not self.is_frozen:
            self._entries[self._open[call.id]] = known and as_tool_call(call, known)
            self._sent.discard(call.id)
            self._scheduler.wake_all(self._awaiting_sent)

    def await_sent_calls(self) -> None:
        """In a detached section."""
        while self._sent:
            self._scheduler.wait_among(self._awaiting_sent)

    def close(self) -> None:
        """Start no more calls, and wait for those that have started, whose outcome would else be unknown."""
        self.is_closing = True
        while self._open:
            with suppress(Signalled):  # Even if this process is killed meanwhile, the run must end.
                self._scheduler.wait_on(self._waiters)

    def finished(self, call: Call, outcome: Outcome) -> None:
        entry, place = as_tool_call(call, outcome), self._release(call, outcome)
        if self.early_ids:
            entry.id = self.early_ids.pop(call.id, call.id)
        if self.is_frozen or outcome.is_foreseen:
            return
        if place is None:
            place = len(self._entries)
            self._entries.append(entry)
        else:
            self._entries[place] = entry
        if len(entry.output) > CUT_OUTPUT_LENGTH:
            self._keep_whole(place, entry)
        else:
            self._size += text_size(entry.output)
        if self.listener is not None and self.is_new():
            self._emit(Event("call_finished", entry))
        self.finished_count += 1
        self.notes += outcome.notes

    def interrupted(self, call: Call) -> None:
        """Its executor raised. A call that was never sent leaves no entry."""
        if call.id in self._sent:
            self.finished(call, _unanswered(call, "abandoned"))
        else:
            self._release(call, Outcome("stopped", ""))

    def entries(self) -> list[ToolCall]:
        """In the order in which they started, or were turned away."""
        return [entry for entry in self._entries if entry is not None]

    def with_unused(self) -> list[ToolCall]:
        """`entries`, and among them the early reads that were of no use."""
        if not self.unused_reads:
            return self.entries()
        placed = sorted([*self.unused_reads, *enumerate(self._entries)], key=lambda each: each[0])
        return [entry for _, entry in placed if entry is not None]

    def entry_count(self) -> int:
        return len(self._entries)

    def output(self, stream: Literal["stdout", "stderr"], data: bytes) -> None:
        self._emit(Event("output", None, stream, data.decode("utf-8", "replace"), data))

    def _keep_whole(self, place: int, entry: ToolCall) -> None:
        size = text_size(entry.output)
        self._cut_outputs(self._limits.max_memory / 4 - size)
        self._whole.append((place, entry))
        self._whole_size += size

    def _cut_outputs(self, room: float = 0) -> None:
        """Keep only the start of the oldest, until the rest fit. A listener's own reference to an entry stays whole."""
        while self._whole and self._whole_size > room:
            place, entry = self._whole.popleft()
            start = clipped(entry.output, CUT_OUTPUT_LENGTH)
            self._entries[place] = replace(entry, output=start, is_output_cut=True, exception=None)
            if (error := self._errors.pop(id(entry.exception), None)) is not None:
                # It has the whole text too, and its frames would keep it until the collector came.
                _clear_locals(error)
                _clear_callers(error)
            self._whole_size -= text_size(entry.output)
            self._size += text_size(start)

    def _release(self, call: Call, outcome: Outcome) -> int | None:
        """Gives its place among the entries, if it had started."""
        if outcome.exception is not None:  # Its traceback keeps the call's input.
            self._errors[id(outcome.exception)] = outcome.exception
            if len(self._errors) > _ERRORS_WITH_LOCALS:
                _clear_locals(outcome.exception)
        else:
            self._size -= (text_size(call.stdin) if call.stdin else 0) + (call.upload_size or 0)
        self._writes -= not call.read_only and outcome.status in ("denied", "stopped")
        self._unfinished -= 1
        self._sent.discard(call.id)
        if self._waiters or self._awaiting_sent:
            self._scheduler.wake_all(self._waiters)
            self._scheduler.wake_all(self._awaiting_sent)
        return self._open.pop(call.id, None)

    def _too_many_calls(self) -> LimitExceeded:
        return LimitExceeded("max_tool_calls", self._limits.max_tool_calls, "do the work in several scripts")

    def _emit(self, event: Event) -> None:
        assert self.listener is not None
        try:
            self.listener(event)
        except Exception:
            # A broken progress display must not stop a script between two writes.
            log.exception("on_event raised")

    def _memory_size(self) -> int:
        for error in self._errors.values():
            _clear_callers(error)
        return self._size + self._whole_size


def _clear_locals(error: BaseException) -> None:
    """A traceback keeps whatever the callback had fetched. Without that it still prints."""
    for frame, _ in walk_tb(error.__traceback__):
        if not frame.f_code.co_flags & _RESUMABLE:
            with suppress(RuntimeError):  # It is still running.
                frame.clear()


def _clear_callers(error: BaseException) -> None:
    """A traceback also keeps the frames that called the host's code, and through them subshells that have ended."""
    frame = error.__traceback__ and error.__traceback__.tb_frame.f_back
    with suppress(RuntimeError):  # That frame is still running, as are all that called it.
        while frame is not None and not frame.f_code.co_flags & _RESUMABLE:
            frame.clear()
            frame = frame.f_back


def _unanswered(call: Call, reason: str) -> Outcome:
    return Outcome("unknown", reason, 1, "none" if call.read_only else "unknown")
