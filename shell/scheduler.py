"""How a task waits: for another, for time, and for work on a thread or a loop. `shell.hub` has the overview."""

from __future__ import annotations

import heapq
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from shell.clock import monotonic
from shell.drivers import Driver
from shell.hub import Task
from shell.sharing.loop import LoopTask
from shell.sharing.promise import Promise
from shell.sharing.shares import Claim, Shares
from shell.timeline import Event, off_course

if TYPE_CHECKING:
    import asyncio

__all__ = ["Pending", "Scheduler", "Task"]

T = TypeVar("T")
#: Work on a thread or an event loop, which a task can wait for.
Pending: TypeAlias = "Promise[T] | asyncio.Future[T]"
_MOST_SKIPPED_SLEEPS = 1000
_LONGEST_BACKLOG = 64
_SPARE_TIMERS = 64


class Scheduler(Driver):
    """A task runs until it waits or has had its turn. Wake-ups may be spurious, so every wait is a loop."""

    def wait_on(self, waiters: list[Task[Any]]) -> None:
        """Suspend the current task in a list that someone will pass to `wake_all`."""
        waiters.append(self.current)
        self.suspend()

    def wait_among(self, waiters: list[Task[Any]]) -> None:
        """`wait_on`, for a detached task. It leaves the list, so as not to be woken by chance once it has rejoined."""
        task = self.current
        try:
            self.wait_on(waiters)
        finally:
            if task in waiters:
                waiters.remove(task)

    def pause(self) -> None:
        """Let the tasks that are ready run first."""
        if self._ready and not self.current.is_detached:
            self.wake(self.current)
            self.suspend()

    def make_room(self) -> None:
        """Before starting yet another job: let a backlog of them run, since many will end at once."""
        if len(self._ready) >= min(_LONGEST_BACKLOG, self.budget.limits.max_jobs // 2):
            self.pause()

    def join(self, task: Task[T], timeout: float | None = None) -> bool:
        """Wait for a task, and say whether it ended in time."""
        if not task.done:
            task.waiters.append(self.current)
        return self.wait_until(lambda: task.done, timeout)

    def join_unless_stalled(self, task: Task[Any]) -> bool:
        """Wait for a task, but only while some task is at work: not asleep, and not waiting for input or a pipe."""
        waiter = self.current
        task.waiters.append(waiter)
        self._awaiting_stall.append(waiter)
        try:
            self.wait_until(lambda: task.done or waiter not in self._awaiting_stall, None)
        finally:
            if waiter in self._awaiting_stall:
                self._awaiting_stall.remove(waiter)
        return task.done

    def join_any(self, tasks: list[Task[T]]) -> Task[T]:
        """Wait for the first of these tasks to end."""
        while True:
            for task in tasks:
                if task.done:
                    return task
            for task in tasks:
                if self.current not in task.waiters:
                    task.waiters.append(self.current)
            self.suspend()

    def sleep(self, seconds: float) -> None:
        """A scout does not."""
        budget = self.budget
        if self.wait_until(lambda: budget.scouting is not None, seconds) and budget.scouting is not None:
            budget.scouting.skipped_sleeps += 1
            if budget.scouting.skipped_sleeps > _MOST_SKIPPED_SLEEPS:
                raise budget.timed_out()
            self.pause()

    def wake_everyone(self) -> None:
        """Make every other task ready to run, so that each looks again at what it waits for."""
        self.wake_all([task for task in self._tasks if task is not self.current])

    def await_frontier(self) -> None:
        """In a detached section: wait until a replay has caught up, before doing something that it has no record of."""
        task = self.current
        if task.section is not None and self.timeline.ended_within_its_tick(task.section):
            raise off_course()
        while self.timeline.is_replaying():
            self.wait_among(self._awaiting_frontier)

    @contextmanager
    def awaiting_approval(self) -> Iterator[None]:
        """In a detached section. While this task waits, the clock stops whenever no other is at work."""
        task = self.current
        self._awaiting_approval.add(task)
        try:
            yield
        finally:
            self._awaiting_approval.discard(task)

    def await_idle(self, timeout: float) -> None:
        """In a detached section: wait until all that the other tasks wait for is time, each other, or this."""
        task = self.current
        self._awaiting_idle.add(task)
        try:
            self.wait_until(lambda: task not in self._awaiting_idle, timeout)
        finally:
            self._awaiting_idle.discard(task)

    def in_loop(self, coroutine: Coroutine[Any, Any, T]) -> Pending[T]:
        """Start a coroutine on the caller's loop, or on the background one. Pass the result to `wait`."""
        if self.loop is None:
            self.outstanding.add(background := LoopTask(coroutine))
            return background.start()
        started = self.loop.create_task(coroutine)
        self._loop_tasks.add(started)
        return started

    def wait(self, pending: Pending[Any], timeout: float | None = None) -> bool:
        """Wait for work from `in_thread` or `in_loop`, and say whether it ended in time. If not, it is cancelled."""
        try:
            return self._await(pending, timeout)
        finally:
            if isinstance(pending, Promise):
                self.finished_with(pending)
            else:
                pending.cancel()

    @contextmanager
    def place_in(self, shares: Shares) -> Iterator[None]:
        """In a detached section: wait for this run's turn, and hold a place for the length of the block."""
        self.outstanding.add(claim := Claim[None](shares))
        try:
            shares.request(claim)
            self._await(claim, None)
            yield
        finally:
            self.finished_with(claim)

    def _await(self, pending: Pending[Any], timeout: float | None) -> bool:
        task = self.current
        if pending in self._loop_tasks:
            pending.add_done_callback(lambda done: self._loop_task_done(done, task))
        else:
            pending.add_done_callback(lambda _: self.wake_from_thread(task))
        with self.detached():
            return self.wait_until(pending.done, timeout)

    def wait_until(self, condition: Callable[[], bool], timeout: float | None) -> bool:
        """Say whether `condition` came true in time. Whatever makes it true must wake this task."""
        if timeout is None:
            while not condition():
                self.suspend()
            return True
        if (is_met := condition()) or timeout <= 0:
            return is_met
        task, ends = self.current, monotonic() + timeout
        event = None if task.is_detached else self.timeline.begin(task, is_timer=True)
        self._set_timer(ends, event)
        try:
            while True:
                self.suspend()
                if (is_met := condition()) or (monotonic() >= ends if event is None else event.is_delivered):
                    return is_met
        finally:
            if event is not None:
                self.timeline.open.pop(event.number, None)

    def _set_timer(self, ends: float, event: Event | None) -> None:
        timers = self._timers
        if len(timers) > 2 * len(self._tasks) + _SPARE_TIMERS:  # A wait that ends early leaves its timer behind.
            timers[:] = [(due, n, task, each) for due, n, task, each in timers if due == task.wake_at and not task.done]
            heapq.heapify(timers)
        self.current.wake_at = ends
        heapq.heappush(timers, (ends, next(self._timer_order), self.current, event))

    def _loop_task_done(self, finished: Any, task: Task[Any]) -> None:
        self._loop_tasks.discard(finished)
        self._woken_from_outside.put(task)
        self._wake_loop()
