"""Runs a script's processes cooperatively, as greenlets on one thread, so that shell state needs no locks.

**Tasks.** A `Task` is the script itself, a pipeline stage, a job, or a child of `xargs` or `timeout`. It is ready (in
the `_ready` queue, first in and first out), running (`current`), waiting, or done. It gets a greenlet when it first
runs, and the greenlets of finished tasks are used again.

**The hub.** Tasks never switch to each other. One that must wait calls `suspend`, which switches to the hub: the
greenlet that picks the next ready task, in `_run_turn`.

**The timeline.** A run can be repeated exactly, so the order of ready tasks must not depend on chance. A task that
waits for the world (a call, jq's worker) does so in a section that is `detached`. There it touches nothing that a
script can see, and runs whenever it is woken, from the `_detached` queue. At the end it waits to be let back among the
ready tasks. That, and a timer running out, is an event of the run's `Timeline`, which notes or dictates when each is
delivered.

**Turns and slices.** A turn is 2 ms of running tasks, after which the hub fires timers, takes wake-ups from other
threads and applies the deadline. A busy task notices that its turn is over in `Budget.checkpoint`, which calls
`_preempt`. It stays *pinned*, so that no ready task runs before it does again, until it has used a slice of 50 ms and
goes to the back of the queue. So short work is never interleaved, and its output has the same order in every run.

**Drivers.** `shell.drivers` calls `_run_turn` until no task is left, and passes the time between turns.

**Waking.** `wake` queues a task. It may be spurious, so every wait is a loop around its condition, as in `wait_until`.
A task is woken by another task (through a list of waiters, such as a pipe's), by a timer, or from outside: work that
would block goes to `in_thread` or `in_loop`, and its end calls `wake_from_thread`, which only a detached task heeds.
`interrupt` wakes a task with an exception, which is how a signal kills.

**Ending.** A run ends when its last task does, or when an exception escapes a task or the driver: a limit, the
deadline, a cancellation. `_shut_down` then throws `Abort` into each suspended task, newest first, so that its
`finally` blocks run. From then on, a task that tries to wait is killed instead.

All times here are the host's own, and none passes through the run's `Clock`.
"""

from __future__ import annotations

import heapq
import queue
import sys
from collections import deque
from collections.abc import Callable
from contextvars import copy_context
from itertools import count
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from greenlet import getcurrent, greenlet

from shell.budget import Budget
from shell.clock import monotonic
from shell.costs import FRAME_COST, stack_size
from shell.errors import SIGKILL, Abort, LimitExceeded, Signalled
from shell.sharing.processor import rest_thread
from shell.timeline import Event, Timeline, off_course

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")

TURN_SECONDS = 0.002
#: How long a busy task keeps others waiting. Short work is never interleaved, so its order is the same in every run.
_SLICE_SECONDS = 0.05
#: A stall or two, as for an import, does not use up a slice.
_LEAST_TURNS_PER_SLICE = 4
_MOST_IDLE_GREENLETS = 16
#: At Python's usual recursion limit.
_LARGEST_STACK = 1000 * FRAME_COST
_LONGEST_WAIT_SECONDS = 3600.0
_NO_GREENLET = greenlet()


class Task(Generic[T]):
    """One line of execution: the script itself, a pipeline stage or a job."""

    __slots__ = (
        "done",
        "end_order",
        "error",
        "function",
        "greenlet",
        "is_detached",
        "queued",
        "result",
        "section",
        "waiters",
        "wake_at",
    )
    result: T
    #: When its latest timed wait is to end.
    wake_at: float

    def __init__(self, function: Callable[[], T]) -> None:
        self.function: Callable[[], T] | None = function
        self.greenlet: greenlet | None = None
        self.done = False
        #: Once it is done: how many of the run's tasks ended before it.
        self.end_order = 0
        self.queued = False
        self.is_detached = False
        #: The event that will end its detached section. A task that was spawned in one has none, and stays detached.
        self.section: Event | None = None
        #: From `interrupt`: what to raise in it when it next runs.
        self.error: BaseException | None = None
        self.waiters: list[Task[Any]] = []


class Section:
    """`with scheduler.detached()`. An interruption within it is raised when it ends, even if it was caught."""

    __slots__ = ("_checkpoints", "_event", "_hub", "_may_take_forever")

    def __init__(self, hub: Hub, may_take_forever: bool) -> None:
        self._hub = hub
        self._may_take_forever = may_take_forever

    def __enter__(self) -> None:
        self._checkpoints = self._hub.budget.checkpoints
        self._event = self._hub._detach(self._may_take_forever)

    def __exit__(self, kind: object, error: BaseException | None, _: object) -> None:
        if self._event is not None:
            self._hub._rejoin(self._event, self._checkpoints, error)


class Hub:
    """Decides which task runs next. `Driver` runs it, and `Scheduler` adds the ways to wait."""

    #: The task that is running.
    current: Task[Any]
    _main_task: Task[Any]
    #: Where a task switches to when it waits.
    _greenlet: greenlet

    def __init__(self, budget: Budget, timeline: Timeline | None = None) -> None:
        self.budget = budget
        #: Notes the order of tasks, or repeats one that was noted.
        self.timeline = timeline or Timeline(is_recorded=False)
        #: The caller's event loop under `arun`; None under `run`.
        self.loop: asyncio.AbstractEventLoop | None = None
        self._tasks: dict[Task[Any], None] = {}
        self._ready: deque[Task[Any]] = deque()
        self._detached: deque[Task[Any]] = deque()
        #: A heap of when each is due, a tie-breaker, whom it wakes, and its event unless that task is detached.
        self._timers: list[tuple[float, int, Task[Any], Event | None]] = []
        self._timer_order = count()
        self._end_order = count()
        self._woken_from_outside: queue.SimpleQueue[Task[Any]] = queue.SimpleQueue()
        self._idle_greenlets: list[greenlet] = []
        #: The task that is away in the middle of its tick.
        self._pinned: Task[Any] | None = None
        #: The task that is in `blocking`.
        self._blocked: Task[Any] | None = None
        self._awaiting_frontier: list[Task[Any]] = []
        self._awaiting_stall: list[Task[Any]] = []
        self._awaiting_idle: set[Task[Any]] = set()
        self._awaiting_approval: set[Task[Any]] = set()
        self._turn_ends = self._slice_ends = 0.0
        self._turns = 0
        self._ending = False

    def spawn(self, function: Callable[[], T]) -> Task[T]:
        """Queue `function` as a new task. An exception that escapes it ends the run."""
        if len(self._tasks) > self.budget.limits.max_jobs and self._has_too_many_jobs():
            raise LimitExceeded("max_jobs", self.budget.limits.max_jobs, "`wait` between batches, or use xargs -P")
        task = Task(function)
        self._tasks[task] = None
        task.is_detached = len(self._tasks) > 1 and self.current.is_detached
        self.wake(task)
        return task

    def _has_too_many_jobs(self) -> bool:
        """A task that was spawned in a detached section works for the host, and is no job of the script's."""
        jobs = sum(task.section is not None or not task.is_detached for task in self._tasks)
        return jobs > self.budget.limits.max_jobs and not self.current.is_detached

    def wake(self, task: Task[Any]) -> None:
        """Queue a task to run. From another thread, use `wake_from_thread`."""
        if not task.queued:
            task.queued = True
            (self._detached if task.is_detached else self._ready).append(task)

    def wake_all(self, waiters: list[Task[Any]]) -> None:
        """Make these tasks ready to run, and empty the list."""
        for task in waiters:
            if not task.queued:
                task.queued = True
                (self._detached if task.is_detached else self._ready).append(task)
        waiters.clear()

    def suspend(self) -> None:
        """Suspend the current task until something wakes it."""
        task = self.current
        if self._ending:
            raise Signalled(SIGKILL)
        if task.error is None:
            self._greenlet.switch()
        if task.error is not None:
            self.raise_if_interrupted()

    def raise_if_interrupted(self) -> None:
        """Raise the error that `interrupt` has left for the current task, if any."""
        task = self.current
        if task.error is not None:
            error, task.error = task.error, None
            raise error

    def interrupt(self, task: Task[Any], error: BaseException) -> None:
        """Raise `error` in another task, at the point where it waits."""
        if not task.done:
            task.error = error
            if task.section is not None:
                task.section.interruption = error
            self.wake(task)

    def detached(self, *, may_take_forever: bool = False) -> Section:
        """For a block that waits for the world, and touches nothing that a script can see."""
        return Section(self, may_take_forever)

    def on_fresh_stack(self, function: Callable[[], T]) -> T:
        """Call `function` with the whole recursion limit to itself, still as the current task."""
        if self._ending:
            raise Signalled(SIGKILL)
        task, caller, pinned = self.current, getcurrent(), self._pinned

        def body() -> T:
            task.greenlet, self._pinned = callee, pinned
            try:
                return function()
            finally:
                task.greenlet = caller

        # A greenlet inherits the depth of whichever one starts it, so the hub must.
        callee = task.greenlet = greenlet(body, parent=caller)
        callee.gr_context = copy_context()
        task.queued, self._pinned = True, task
        self._detached.appendleft(task)
        size = stack_size(sys._getframe())
        self.budget.overhead += size
        self.budget.room -= size
        try:
            result: T = self._greenlet.switch()
        finally:
            self.budget.overhead -= size
        return result

    def _begin(self, main: Callable[[], T], hub: greenlet) -> Task[T]:
        self._greenlet = hub
        self.budget.preempt = self._preempt
        main_task = self._main_task = self.spawn(main)
        return main_task

    def _run_turn(self) -> float | None:
        """Run ready tasks for one turn. Gives the time until there is more to do, or None when all have ended."""
        now, timers = monotonic(), self._timers
        if self._awaiting_approval:
            self.budget.start_clock()
        self._start_turn(now)
        while timers and timers[0][0] <= now:
            _, _, task, event = heapq.heappop(timers)
            if event is None:
                self._wake_from_outside(task)
            else:
                self.timeline.arrivals.append(event)
        while not self._woken_from_outside.empty():
            self._wake_from_outside(self._woken_from_outside.get())
        while now <= self._turn_ends and (next_task := self._next_task()) is not None:
            task = self.current = next_task
            task.queued = False
            if not task.done:
                if task.greenlet is None:
                    task.greenlet = self._idle_greenlets.pop() if self._idle_greenlets else self._new_greenlet()
                    task.greenlet.gr_context = copy_context()
                task.greenlet.switch()
            now = monotonic()
        if not self._tasks:
            return None
        time_left = self.budget.time_left()
        if time_left <= 0:
            raise self.budget.timed_out()
        if now > self._turn_ends:
            return 0
        if self._awaiting_approval and not self._has_work_in_flight():
            self.budget.stop_clock()
            time_left = _LONGEST_WAIT_SECONDS
        return min(time_left, timers[0][0] - now if timers else _LONGEST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS)

    def _has_work_in_flight(self) -> bool:
        """Whether some task waits for more than approval, time, input or another task."""
        events, exempt = self.timeline.open.values(), self._awaiting_approval
        return self._blocked is not None or not all(each.may_take_forever or each.task in exempt for each in events)

    def _start_turn(self, now: float) -> None:
        self._turn_ends = now + TURN_SECONDS
        # A replay must hear of every checkpoint, to find the one at which a task was preempted.
        self.budget.turn_ends = 0.0 if self.timeline.preemptions else self._turn_ends

    def _start_tick(self) -> None:
        self.timeline.tick += 1
        self.budget.checkpoints = self._turns = 0

    def _next_task(self) -> Task[Any] | None:
        """None if all must wait."""
        timeline = self.timeline
        if (blocked := self._blocked) is not None:
            return blocked if blocked.queued else None
        if self._detached:
            return self._detached.popleft()
        if self._pinned is not None or not self._tasks:
            return None
        if timeline.may_be_replaying and not self._deliver_recorded():
            return None
        if not timeline.may_be_replaying:
            if self._awaiting_frontier:
                self.wake_all(self._awaiting_frontier)
                return self._next_task()
            if timeline.arrivals:
                for event in timeline.take_arrivals():
                    self._deliver(event)
        if self._awaiting_stall and not self._ready and all(each.may_take_forever for each in timeline.open.values()):
            self.wake(self._awaiting_stall.pop(0))
        if self._ready:
            self._start_tick()
            return self._ready.popleft()
        if timeline.may_be_replaying:
            raise off_course()
        idle = self._awaiting_idle
        if idle and all(event.may_take_forever or event.task in idle for event in timeline.open.values()):
            self.wake_all([*idle])
            idle.clear()
            return self._next_task()
        return None

    def _deliver_recorded(self) -> bool:
        """Deliver what a replay has for this tick. Says whether all of it had arrived."""
        timeline = self.timeline
        while (event := timeline.next_recorded()) is not None:
            if not event.is_timer and not event.is_due:
                if event.task in self._awaiting_frontier and event.interruption is None:
                    raise off_course()
                return False
            timeline.take_recorded()
            self._deliver(event)
        timeline.is_replaying()
        return True

    def _deliver(self, event: Event) -> None:
        task, event.is_delivered = event.task, True
        if not event.is_timer:
            task.is_detached = task.queued = False
        self.wake(task)

    def _detach(self, may_take_forever: bool) -> Event | None:
        task, timeline = self.current, self.timeline
        if task.is_detached:
            return None
        event = task.section = timeline.begin(task, is_timer=False)
        task.is_detached, event.interruption, event.may_take_forever = True, task.error, may_take_forever
        if timeline.may_be_replaying and timeline.ended_within_its_tick(event):
            self._pinned = task
        return event

    def _rejoin(self, event: Event, checkpoints: int, error: BaseException | None) -> None:
        task, timeline = event.task, self.timeline
        is_ending = self._ending or (error is not None and not isinstance(error, Exception | Signalled))
        is_pinned, is_replaying = self._pinned is task, timeline.may_be_replaying and timeline.is_replaying()
        if is_pinned or is_ending or (event.tick == timeline.tick and not is_replaying):
            if is_pinned:
                self._pinned = None
            task.is_detached, self.budget.checkpoints = False, checkpoints
            if not is_ending:  # Otherwise it stays open, so that a run which is taken up again waits in it.
                del timeline.open[event.number]
        else:
            event.is_due = task.queued = True  # Nothing but its delivery wakes it.
            timeline.arrivals.append(event)
            self._greenlet.switch()
        task.section = None
        if event.interruption is not None and not is_ending:
            task.error = None
            raise event.interruption

    def _wake_from_outside(self, task: Task[Any]) -> None:
        if task is self._blocked:
            task.queued = True
        elif task.is_detached:
            self.wake(task)

    def _run_task(self, task: Task[Any]) -> None:
        function, task.function = task.function, None
        assert function is not None
        try:
            task.result = function()
        finally:
            task.done = True
            task.end_order = next(self._end_order)
            task.greenlet = None
            del self._tasks[task]
            if task.waiters:
                self.wake_all(task.waiters)

    def _new_greenlet(self) -> greenlet:
        if len(self._tasks) > _MOST_IDLE_GREENLETS:
            self.budget.overhead_gauges.add(self._stacks_size)
            self.budget.expect(_LARGEST_STACK)
        return greenlet(self._run_tasks)

    def _stacks_size(self) -> int:
        """Those that `on_fresh_stack` has left behind are counted there."""
        return sum(stack_size(task.greenlet.gr_frame) for task in self._tasks if task.greenlet is not None)

    def _run_tasks(self) -> None:
        """One greenlet runs task after task, since starting one costs as much as a small command."""
        while not self._ending:
            self._run_task(self.current)
            if self._ending or not self._tasks or len(self._idle_greenlets) >= _MOST_IDLE_GREENLETS:
                return
            self._idle_greenlets.append(getcurrent())
            self._greenlet.switch()

    def _shut_down(self) -> None:
        """Unwind whatever is still suspended, so that its `finally` blocks run and no greenlet is left."""
        self._ending = True
        self.budget.preempt = self.budget.offload = None
        for task in reversed(list(self._tasks)):
            self.current = task
            if task.greenlet is not None:
                try:
                    task.greenlet.throw(Abort("cancelled", "the run has ended", 130))
                except (Abort, Signalled, OSError):
                    pass
        while self._idle_greenlets:
            self._idle_greenlets.pop().switch()
        self._tasks.clear()
        self._ready.clear()
        self._detached.clear()
        self._timers.clear()
        self.budget.gauges.clear()
        self.budget.overhead_gauges.clear()
        self.budget.shed = None
        self._greenlet = _NO_GREENLET

    def _preempt(self) -> None:
        """The current task has had its turn. With no event loop and no other task, it just gets another."""
        task, budget, timeline, now = self.current, self.budget, self.timeline, monotonic()
        while not task.is_detached and timeline.take_preemption(budget.checkpoints):
            self._give_way()
        if now <= self._turn_ends:
            return
        if self.loop is None and len(self._tasks) == 1:
            rest_thread(TURN_SECONDS)
            self._start_turn(monotonic())
        elif task.is_detached:
            self._give_way()
        elif self._has_used_slice(now) and (self._ready or timeline.arrivals) and not timeline.is_replaying():
            timeline.note_preemption(budget.checkpoints)
            self._give_way()
        else:
            checkpoints, task.queued, self._pinned = budget.checkpoints, True, task
            self._detached.append(task)
            self._greenlet.switch()
            budget.checkpoints, self._pinned = checkpoints, None

    def _has_used_slice(self, now: float) -> bool:
        if not self._turns:
            self._slice_ends = now + _SLICE_SECONDS
        self._turns += 1
        return self._turns >= _LEAST_TURNS_PER_SLICE and now >= self._slice_ends

    def _give_way(self) -> None:
        self.wake(self.current)
        self.suspend()
