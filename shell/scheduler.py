"""Runs a script's processes as greenlets on one thread, under a blocking driver or an asyncio one."""

from __future__ import annotations

import heapq
from collections import deque
from collections.abc import Callable, Coroutine
from contextvars import copy_context
from itertools import count
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar

from greenlet import getcurrent, greenlet

from shell.budget import Budget
from shell.clock import monotonic
from shell.errors import SIGKILL, Abort, LimitExceeded, Signalled

if TYPE_CHECKING:
    import asyncio
    from concurrent.futures import Future

T = TypeVar("T")
Pending: TypeAlias = "Future[T] | asyncio.Future[T]"

_TURN_SECONDS = 0.002
#: How long a busy task keeps others waiting. Short work is never interleaved, so its order is the same in every run.
_TURNS_PER_SLICE = 25
_LONGEST_BACKLOG = 64
_MOST_IDLE = 16
_SPARE_TIMERS = 64
_CANCEL_GRACE_SECONDS = 0.25
_LONGEST_WAIT_SECONDS = 3600.0


class Task(Generic[T]):
    """One line of execution: the script itself, a pipeline stage or a job."""

    __slots__ = ("alarm", "done", "ended_at", "error", "function", "greenlet", "queued", "result", "turns", "waiters")
    result: T
    #: When its latest timed wait is to end.
    alarm: float

    def __init__(self, function: Callable[[], T]) -> None:
        self.function: Callable[[], T] | None = function
        self.greenlet: greenlet | None = None
        self.done = False
        self.ended_at = 0.0
        self.queued = False
        self.turns = 0
        self.error: BaseException | None = None
        self.waiters: list[Task[Any]] = []


class Scheduler:
    """A task runs until it waits or has had its turn. Wake-ups may be spurious, so every wait is a loop."""

    current: Task[Any]
    _first: Task[Any]
    #: Where a task switches to when it waits.
    _hub: greenlet

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        #: The caller's event loop under `arun`; None under `run`.
        self.loop: asyncio.AbstractEventLoop | None = None
        self._tasks: dict[Task[Any], None] = {}
        self._ready: deque[Task[Any]] = deque()
        self._timers: list[tuple[float, int, Task[Any]]] = []
        self._timer_order = count()
        self._woken: SimpleQueue[Task[Any]] = SimpleQueue()
        self._loop_waiter: asyncio.Future[None] | None = None
        self._loop_tasks: set[asyncio.Task[Any]] = set()
        self._idle: list[greenlet] = []
        #: The task that stopped only so that the driver could have a turn.
        self._held: Task[Any] | None = None
        self._ending = False

    def spawn(self, function: Callable[[], T]) -> Task[T]:
        """Queue `function` as a new task. An exception that escapes it ends the run."""
        if len(self._tasks) > self.budget.limits.max_jobs:
            raise LimitExceeded("max_jobs", self.budget.limits.max_jobs, "`wait` between batches, or use xargs -P")
        task = Task(function)
        self._tasks[task] = None
        self.wake(task)
        return task

    def wake(self, task: Task[Any]) -> None:
        if not task.queued:
            task.queued = True
            self._ready.append(task)

    def wake_all(self, waiters: list[Task[Any]]) -> None:
        for task in waiters:
            if not task.queued:
                task.queued = True
                self._ready.append(task)
        waiters.clear()

    def suspend(self) -> None:
        """Park the current task until something wakes it."""
        task = self.current
        if self._ending:
            raise Signalled(SIGKILL)
        if task.error is None:
            self._hub.switch()
        if task.error is not None:
            self.raise_if_interrupted()

    def raise_if_interrupted(self) -> None:
        task = self.current
        if task.error is not None:
            error, task.error = task.error, None
            raise error

    def wait_on(self, waiters: list[Task[Any]]) -> None:
        """Park the current task in a list that someone will pass to `wake_all`."""
        waiters.append(self.current)
        self.suspend()

    def pause(self) -> None:
        """Let the tasks that are ready run first."""
        if self._ready:
            self.wake(self.current)
            self.suspend()

    def make_room(self) -> None:
        """Before starting yet another job: let a backlog of them run, since many will end at once."""
        if len(self._ready) >= min(_LONGEST_BACKLOG, self.budget.limits.max_jobs // 2):
            self.pause()

    def interrupt(self, task: Task[Any], error: BaseException) -> None:
        """Raise `error` in another task, at the point where it waits."""
        if not task.done:
            task.error = error
            self.wake(task)

    def join(self, task: Task[T], timeout: float | None = None) -> bool:
        """Wait for a task, and say whether it ended in time."""
        if not task.done:
            task.waiters.append(self.current)
        return self.wait_until(lambda: task.done, timeout)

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
        self.wait_until(lambda: False, seconds)

    def in_thread(self, function: Callable[[], T]) -> Future[T]:
        """Start blocking work on a pool thread. Pass the result to `wait`."""
        from shell import background

        return background.in_thread(function)

    def in_loop(self, coroutine: Coroutine[Any, Any, T]) -> Pending[T]:
        """Start a coroutine on the caller's loop, or on the background one. Pass the result to `wait`."""
        if self.loop is None:
            import asyncio

            from shell import background

            return asyncio.run_coroutine_threadsafe(coroutine, background.event_loop())
        started = self.loop.create_task(coroutine)
        self._loop_tasks.add(started)
        return started

    def wait(self, pending: Pending[Any], timeout: float | None = None) -> bool:
        """Wait for work from `in_thread` or `in_loop`, and say whether it ended in time. If not, it is cancelled."""
        task = self.current
        if pending in self._loop_tasks:
            pending.add_done_callback(lambda done: self._loop_task_done(done, task))
        else:
            pending.add_done_callback(lambda _: self.wake_from_thread(task))
        try:
            return self.wait_until(pending.done, timeout)
        finally:
            pending.cancel()

    def on_fresh_stack(self, function: Callable[[], T]) -> T:
        """Call `function` with the whole recursion limit to itself, still as the current task."""
        if self._ending:
            raise Signalled(SIGKILL)
        task, caller = self.current, getcurrent()

        def body() -> T:
            task.greenlet = callee
            try:
                return function()
            finally:
                task.greenlet = caller

        # A greenlet inherits the depth of whichever one starts it, so the hub must.
        callee = task.greenlet = greenlet(body, parent=caller)
        callee.gr_context = copy_context()
        task.queued = True
        self._ready.appendleft(task)
        result: T = self._hub.switch()
        return result

    def run(self, main: Callable[[], T]) -> T:
        """Run `main` and every task that it starts, blocking this thread.

        `main` runs on the caller's own stack, so a script that never waits starts no greenlet.
        """
        first = self._begin(main, greenlet(self._drive))
        self.current = first
        self._hub.gr_context = copy_context()
        self.budget.turn_ends = monotonic() + _TURN_SECONDS
        self._ready.clear()
        first.queued, first.greenlet = False, getcurrent()
        try:
            copy_context().run(self._serve, first)
            if self._tasks:
                self._hub.switch()
            return first.result
        finally:
            if self._hub:
                self._hub.throw()
            self._end()

    def _drive(self) -> None:
        first = self._first
        try:
            while (delay := self._run_turn()) is not None:
                if delay > 0:
                    try:
                        self.wake(self._woken.get(timeout=delay))
                    except Empty:
                        pass
        except BaseException as error:
            if first.greenlet is None:
                raise
            self._ending, self.current, self.budget.share = True, first, None
            first.greenlet.throw(error)

    async def arun(self, main: Callable[[], T]) -> T:
        """Run `main` and every task that it starts, giving the event loop a turn every few milliseconds."""
        import asyncio

        def offload(function: Callable[[], Any]) -> Any:
            pending = self.in_thread(function)
            self.wait(pending)
            return pending.result()

        loop = self.loop = asyncio.get_running_loop()
        self.budget.offload = offload
        first = self._begin(main, getcurrent())
        try:
            while (delay := self._run_turn()) is not None:
                if delay <= 0:
                    await asyncio.sleep(0)
                    continue
                self._loop_waiter = loop.create_future()
                alarm = loop.call_later(delay, self._wake_loop)
                try:
                    await self._loop_waiter
                finally:
                    alarm.cancel()
            return first.result
        finally:
            self._end()
            if self._loop_tasks:
                await asyncio.wait(self._loop_tasks, timeout=_CANCEL_GRACE_SECONDS)

    def _begin(self, main: Callable[[], T], hub: greenlet) -> Task[T]:
        self._hub = hub
        self.budget.share = self._share
        first = self._first = self.spawn(main)
        return first

    def _run_turn(self) -> float | None:
        """Run ready tasks for one turn. Gives the time until there is more to do, or None when all have ended."""
        now = monotonic()
        turn_ends = self.budget.turn_ends = now + _TURN_SECONDS
        timers, ready = self._timers, self._ready
        backlog = len(ready)
        while timers and timers[0][0] <= now:
            self.wake(heapq.heappop(timers)[2])
        while not self._woken.empty():
            self.wake(self._woken.get())
        if self._held is not None:
            self._resume_held(len(ready) - backlog)
        while ready and now <= turn_ends:
            task = self.current = ready.popleft()
            task.queued = False
            if not task.done:
                if task.greenlet is None:
                    task.greenlet = self._idle.pop() if self._idle else greenlet(self._work)
                    task.greenlet.gr_context = copy_context()
                task.greenlet.switch()
            now = monotonic()
        if not self._tasks:
            return None
        time_left = self.budget.time_left()
        if time_left <= 0:
            raise self.budget.timed_out()
        if ready or self._held is not None:
            return 0
        return min(time_left, timers[0][0] - now if timers else _LONGEST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS)

    def _resume_held(self, just_woken: int) -> None:
        """The held task goes on ahead of the backlog, but after those whose wait has just ended."""
        task, self._held = self._held, None
        assert task is not None
        woken = [self._ready.pop() for _ in range(just_woken)]
        self._ready.extendleft([task, *woken])

    def _serve(self, task: Task[Any]) -> None:
        function, task.function = task.function, None
        assert function is not None
        try:
            task.result = function()
        finally:
            task.done = True
            task.ended_at = monotonic()
            task.greenlet = None
            del self._tasks[task]
            if task.waiters:
                self.wake_all(task.waiters)

    def _work(self) -> None:
        """One greenlet serves task after task, since starting one costs as much as a small command."""
        while not self._ending:
            self._serve(self.current)
            if self._ending or not self._tasks or len(self._idle) >= _MOST_IDLE:
                return
            self._idle.append(getcurrent())
            self._hub.switch()

    def _end(self) -> None:
        """Unwind whatever is still parked, so that its `finally` blocks run and no greenlet is left."""
        self._ending = True
        self.budget.share = self.budget.offload = None
        for task in reversed(list(self._tasks)):
            self.current = task
            if task.greenlet is not None:
                try:
                    task.greenlet.throw(Abort("cancelled", "the run has ended", 130))
                except (Abort, Signalled, OSError):
                    pass
        while self._idle:
            self._idle.pop().switch()
        self._tasks.clear()
        self._ready.clear()
        self._timers.clear()
        self.budget.gauges.clear()
        del self._hub

    def _share(self) -> None:
        if self.loop is None and len(self._tasks) == 1:
            self.budget.turn_ends = monotonic() + _TURN_SECONDS
            return
        task = self.current
        task.turns += 1
        if task.turns % _TURNS_PER_SLICE:
            task.queued, self._held = True, task
        else:
            self.wake(task)
        self.suspend()

    def wait_until(self, condition: Callable[[], bool], timeout: float | None) -> bool:
        """Say whether `condition` came true in time. Whatever makes it true must wake this task."""
        if timeout is not None:
            ends = monotonic() + timeout
            self._set_alarm(ends)
        while not condition():
            if timeout is not None and monotonic() >= ends:
                return False
            self.suspend()
        return True

    def _set_alarm(self, ends: float) -> None:
        timers = self._timers
        if len(timers) > 2 * len(self._tasks) + _SPARE_TIMERS:  # A wait that ends early leaves its timer behind.
            timers[:] = [(due, order, task) for due, order, task in timers if due == task.alarm and not task.done]
            heapq.heapify(timers)
        self.current.alarm = ends
        heapq.heappush(timers, (ends, next(self._timer_order), self.current))

    def _loop_task_done(self, finished: Any, task: Task[Any]) -> None:
        self._loop_tasks.discard(finished)
        self._woken.put(task)
        self._wake_loop()

    def wake_from_thread(self, task: Task[Any]) -> None:
        """The one method that another thread, or a coroutine, may call."""
        self._woken.put(task)
        if self.loop is not None and not self._ending:
            self.loop.call_soon_threadsafe(self._wake_loop)

    def _wake_loop(self) -> None:
        if self._loop_waiter is not None and not self._loop_waiter.done():
            self._loop_waiter.set_result(None)
