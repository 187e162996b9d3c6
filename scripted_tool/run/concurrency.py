"""Decides which of a run's calls may be in flight together."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass
from typing import Any

from scripted_tool.run.call import Call, Executor, Outcome, Work
from shell import Context, Scheduler

#: Nothing tells of an abandoned callback's end.
POLL_SECONDS = 0.005


@dataclass(frozen=True, eq=False, slots=True)
class Lane:
    """The rule for one tool's calls."""

    #: How many may be in flight.
    width: float
    #: Whether they are sync writes. Those of a tool whose width is 1 overlap no other sync write.
    writes: bool = False


class Gate:
    """Lets each lane's calls in, first come, first served. Only the run's own thread uses it."""

    __slots__ = ("_abandoned", "_in_flight", "_queues", "_scheduler", "_width")

    def __init__(self, scheduler: Scheduler, width: int) -> None:
        self._scheduler = scheduler
        self._width = width
        self._in_flight: list[Lane] = []
        self._queues: dict[Lane, deque[Any]] = {}
        self._abandoned: dict[Work, Lane] = {}

    def wrap(self, lane: Lane, send: Executor) -> Executor:
        def send_in_turn(call: Call, context: Context) -> Outcome:
            abandoned = None
            self.enter(lane)
            try:
                context.budget.checkpoint()
                outcome = send(call, context)
                abandoned = outcome.abandoned
                return outcome
            finally:
                self.leave(lane, abandoned)

        return send_in_turn

    def enter(self, lane: Lane) -> None:
        if self._queues or (self._in_flight and not self._fits(lane)):
            self._wait_for_turn(lane)
        self._in_flight.append(lane)

    def leave(self, lane: Lane, work: Work | None = None) -> None:
        """A thread cannot be stopped, so `work` that is still running keeps its place until it ends."""
        if work is None or work.done():
            self._in_flight.remove(lane)
        else:
            self._abandoned[work] = lane
        if self._queues:
            self._wake_first_in_line()

    def room(self, lane: Lane, beside: list[Lane]) -> float:
        """How many more reads would fit, if these were in flight too."""
        in_flight = self._in_flight + beside
        return min(self._width - len(in_flight), lane.width - in_flight.count(lane))

    def _fits(self, lane: Lane) -> bool:
        for work in [work for work in self._abandoned if work.done()]:
            self._in_flight.remove(self._abandoned.pop(work))
        if len(self._in_flight) >= self._width or self._in_flight.count(lane) >= lane.width:
            return False
        return not lane.writes or not any(other.writes and 1 in (other.width, lane.width) for other in self._in_flight)

    def _wait_for_turn(self, lane: Lane) -> None:
        task = self._scheduler.current
        queue = self._queues.setdefault(lane, deque())
        queue.append(task)
        try:
            while queue[0] is not task or not self._fits(lane):
                if self._abandoned and queue[0] is task:
                    self._scheduler.sleep(POLL_SECONDS)
                else:
                    self._scheduler.suspend()
        finally:
            queue.remove(task)
            if not queue:
                del self._queues[lane]
            self._wake_first_in_line()

    def _wake_first_in_line(self) -> None:
        for queue in self._queues.values():
            self._scheduler.wake(queue[0])
