"""The order in which a run's tasks take their turns, which a host can record so as to repeat it.

Tasks hand over to each other at fixed places, such as a full pipe, so their order depends on chance in only two ways:

- When an *event* arrives: a timer runs out, or a task comes back from a detached section, such as a call.
- When a busy task is made to give way.

Time here is counted in *ticks*, one for each time that a task is given the thread. An event is noted with the tick
after which it was delivered, and a preemption with the checkpoints that the task had passed in its tick. A section that
ends within the tick in which it began leaves no trace, so a script that does one thing at a time notes nothing.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from shell.errors import Abort

if TYPE_CHECKING:
    from shell.hub import Task


class Event:
    """What a task waits for from outside. Events are numbered as they begin, which is the same on every replay."""

    __slots__ = ("interruption", "is_delivered", "is_due", "is_timer", "may_take_forever", "number", "task", "tick")

    def __init__(self, number: int, tick: int, task: Task[Any], is_timer: bool) -> None:
        self.number = number
        self.tick = tick
        self.task = task
        self.is_timer = is_timer
        #: It is not work that will end, such as a call, but a sleep or a wait for input.
        self.may_take_forever = is_timer
        self.is_due = self.is_delivered = False
        #: What the task was interrupted with meanwhile.
        self.interruption: BaseException | None = None


class Timeline:
    """Pass one to `Shell.run`. Made from the parts that an earlier run's `take_part` gave, it repeats that run's order.

    The end of the last part is the *frontier*. Past it the run is live.
    """

    def __init__(self, parts: Iterable[dict[str, Any]] = (), *, is_recorded: bool = True) -> None:
        self.is_recorded = is_recorded
        self.tick = self.count = 0
        #: The events that have begun, and are neither delivered nor cancelled.
        self.open: dict[int, Event] = {}
        #: Those that are due, in the order in which they came.
        self.arrivals: deque[Event] = deque()
        #: The characters that the run has printed, and how many of them an earlier run did.
        self.printed = self.printed_before = 0
        #: Once it is, what the run goes on to print is dropped.
        self.is_closed = False
        #: Still to be repeated: the tick at which each event was delivered, and its number.
        self.deliveries: deque[list[int]] = deque()
        #: Still to be repeated: the tick at which a task was preempted, and after how many checkpoints.
        self.preemptions: deque[list[int]] = deque()
        self._new_deliveries: list[tuple[int, int]] = []
        self._new_preemptions: list[tuple[int, int]] = []
        self._last_tick = self._last_count = 0
        left_open: list[int] = []
        for part in parts:
            self.deliveries += part["deliveries"]
            self.preemptions += part["preemptions"]
            self._last_tick, self._last_count, self.printed_before = part["tick"], part["count"], part["printed"]
            left_open = part["open"]
        self._outlasting = {*left_open, *(number for _, number in self.deliveries)}
        #: False once `is_replaying` has been, which spares a live run the question.
        self.may_be_replaying = self._last_tick > 0

    def take_part(self) -> dict[str, Any]:
        """What has happened since the last call, as JSON data. It must not be called before the frontier."""
        part = {"deliveries": self._new_deliveries, "preemptions": self._new_preemptions, "open": [*self.open]}
        self._new_deliveries, self._new_preemptions = [], []
        return part | {"tick": self.tick, "count": self.count, "printed": self.printed}

    def is_replaying(self) -> bool:
        """Whether the run is still short of the frontier."""
        if self.may_be_replaying:
            is_behind = self.tick < self._last_tick or self.count < self._last_count
            self.may_be_replaying = is_behind or bool(self.deliveries or self.preemptions)
        return self.may_be_replaying

    def begin(self, task: Task[Any], *, is_timer: bool) -> Event:
        """Open an event, for a task that starts to wait for the world."""
        self.count += 1
        event = self.open[self.count] = Event(self.count, self.tick, task, is_timer)
        return event

    def ended_within_its_tick(self, event: Event) -> bool:
        """Whether it did in the run that is being repeated."""
        return event.number <= self._last_count and event.number not in self._outlasting

    def take_arrivals(self) -> list[Event]:
        """Deliver the events that are due, and record their order."""
        events = [event for event in self.arrivals if self.open.pop(event.number, None)]
        self.arrivals.clear()
        if self.is_recorded:
            self._new_deliveries += [(self.tick, event.number) for event in events]
        return events

    def next_recorded(self) -> Event | None:
        """The event that is to be delivered before the next tick, if any. `take_recorded` takes it, once it is due."""
        if self.preemptions and self.preemptions[0][0] <= self.tick:
            # The task stopped of itself a little earlier than it was preempted, as when it found a cache filled.
            self.preemptions.popleft()
            self.tick += 1
        if not self.deliveries or self.deliveries[0][0] > self.tick:
            return None
        if (event := self.open.get(self.deliveries[0][1])) is None:
            raise off_course()
        return event

    def take_recorded(self) -> None:
        """Deliver the event that `next_recorded` gave."""
        del self.open[self.deliveries.popleft()[1]]

    def note_preemption(self, checkpoints: int) -> None:
        """Record that the running task gave way after this many checkpoints."""
        if self.is_recorded:
            self._new_preemptions.append((self.tick, checkpoints))

    def take_preemption(self, checkpoints: int) -> bool:
        """Whether the running task was preempted here."""
        if self.preemptions and self.preemptions[0][0] == self.tick and self.preemptions[0][1] <= checkpoints:
            self.preemptions.popleft()
            return True
        return False


def off_course() -> Abort:
    return Abort("diverged", "the script does not do what it did before", 70)
