"""Runs a script's processes cooperatively, as greenlets on one thread, so that shell state needs no locks.

**Tasks.** A `Task` is the script itself, a pipeline stage, a job, or a child of `xargs` or `timeout`. It is ready (in
the `_ready` queue, first in and first out), running (`current`), waiting, or done. It gets a greenlet when it first
runs, and the greenlets of finished tasks are used again.

**The hub.** Tasks never switch to each other. One that must wait calls `suspend`, which switches to the hub: the
greenlet that picks the next ready task, in `_run_turn`.

**Turns and slices.** A turn is 2 ms of running tasks, after which the hub fires timers, takes wake-ups from other
threads and applies the deadline. A busy task notices that its turn is over in `Budget.checkpoint`, which calls
`_preempt`. It then resumes ahead of the tasks that were already ready, until it has used a slice of 25 turns and goes
to the back of the queue. So short work is never interleaved, and its output has the same order in every run.

**Two drivers** call `_run_turn` until no task is left, and differ only in how they pass the time between turns.

- `run` blocks its thread. The script runs on the caller's stack and the hub is a new greenlet, which a script that
  never waits never starts.
- `arun` awaits, so the event loop runs between turns. The caller's stack is the hub, and the script is a greenlet.

**Waking.** `wake` queues a task. It may be spurious, so every wait is a loop around its condition, as in `wait_until`.
A task is woken by another task (through a list of waiters, such as a pipe's), by a timer, or from outside: work that
would block goes to `in_thread` or `in_loop`, and its end calls `wake_from_thread`. `interrupt` wakes a task with an
exception, which is how a signal kills.

**Ending.** A run ends when its last task does, or when an exception escapes a task or the driver: a limit, the
deadline, a cancellation. `_shut_down` then throws `Abort` into each suspended task, newest first, so that its
`finally` blocks run. From then on, a task that tries to wait is killed instead.

All times here are the host's own, and none passes through the run's `Clock`.
"""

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
_MOST_IDLE_GREENLETS = 16
_SPARE_TIMERS = 64
_CANCEL_GRACE_SECONDS = 0.25
_LONGEST_WAIT_SECONDS = 3600.0


class Task(Generic[T]):
    """One line of execution: the script itself, a pipeline stage or a job."""

    __slots__ = (
        "done",
        "end_order",
        "error",
        "function",
        "greenlet",
        "queued",
        "result",
        "turns",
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
        self.turns = 0
        #: From `interrupt`: what to raise in it when it next runs.
        self.error: BaseException | None = None
        self.waiters: list[Task[Any]] = []


class Scheduler:
    """A task runs until it waits or has had its turn. Wake-ups may be spurious, so every wait is a loop."""

    current: Task[Any]
    _main_task: Task[Any]
    #: Where a task switches to when it waits.
    _hub: greenlet

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        #: The caller's event loop under `arun`; None under `run`.
        self.loop: asyncio.AbstractEventLoop | None = None
        self._tasks: dict[Task[Any], None] = {}
        self._ready: deque[Task[Any]] = deque()
        #: A heap of when each is due, a tie-breaker, and whom it wakes.
        self._timers: list[tuple[float, int, Task[Any]]] = []
        self._timer_order = count()
        self._end_order = count()
        self._woken_from_outside: SimpleQueue[Task[Any]] = SimpleQueue()
        self._loop_waiter: asyncio.Future[None] | None = None
        self._loop_tasks: set[asyncio.Task[Any]] = set()
        self._idle_greenlets: list[greenlet] = []
        #: The task that stopped only so that the driver could have a turn.
        self._preempted: Task[Any] | None = None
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
        """Queue a task to run. From another thread, use `wake_from_thread`."""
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
        """Suspend the current task until something wakes it."""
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
        """Suspend the current task in a list that someone will pass to `wake_all`."""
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
        main_task = self._begin(main, greenlet(self._drive_blocking))
        self.current = main_task
        self._hub.gr_context = copy_context()
        self.budget.turn_ends = monotonic() + _TURN_SECONDS
        self._ready.clear()
        main_task.queued, main_task.greenlet = False, getcurrent()
        try:
            copy_context().run(self._run_task, main_task)
            if self._tasks:
                self._hub.switch()
            return main_task.result
        finally:
            if self._hub:
                self._hub.throw()
            self._shut_down()

    def _drive_blocking(self) -> None:
        """The hub under `run`. What ends the run is thrown into the script, since that is on the caller's stack."""
        main_task = self._main_task
        try:
            while (delay := self._run_turn()) is not None:
                if delay > 0:
                    try:
                        self.wake(self._woken_from_outside.get(timeout=delay))
                    except Empty:
                        pass
        except BaseException as error:
            if main_task.greenlet is None:
                raise
            self._ending, self.current, self.budget.preempt = True, main_task, None
            main_task.greenlet.throw(error)

    async def arun(self, main: Callable[[], T]) -> T:
        """Run `main` and every task that it starts, giving the event loop a turn every few milliseconds."""
        import asyncio

        def offload(function: Callable[[], Any]) -> Any:
            pending = self.in_thread(function)
            self.wait(pending)
            return pending.result()

        loop = self.loop = asyncio.get_running_loop()
        self.budget.offload = offload
        main_task = self._begin(main, getcurrent())
        try:
            while (delay := self._run_turn()) is not None:
                if delay <= 0:
                    await asyncio.sleep(0)
                    continue
                self._loop_waiter = loop.create_future()
                timer = loop.call_later(delay, self._wake_loop)
                try:
                    await self._loop_waiter
                finally:
                    timer.cancel()
            return main_task.result
        finally:
            self._shut_down()
            if self._loop_tasks:
                await asyncio.wait(self._loop_tasks, timeout=_CANCEL_GRACE_SECONDS)

    def _begin(self, main: Callable[[], T], hub: greenlet) -> Task[T]:
        self._hub = hub
        self.budget.preempt = self._preempt
        main_task = self._main_task = self.spawn(main)
        return main_task

    def _run_turn(self) -> float | None:
        """Run ready tasks for one turn. Gives the time until there is more to do, or None when all have ended."""
        now = monotonic()
        turn_ends = self.budget.turn_ends = now + _TURN_SECONDS
        timers, ready = self._timers, self._ready
        backlog = len(ready)
        while timers and timers[0][0] <= now:
            self.wake(heapq.heappop(timers)[2])
        while not self._woken_from_outside.empty():
            self.wake(self._woken_from_outside.get())
        if self._preempted is not None:
            self._resume_preempted(len(ready) - backlog)
        while ready and now <= turn_ends:
            task = self.current = ready.popleft()
            task.queued = False
            if not task.done:
                if task.greenlet is None:
                    task.greenlet = self._idle_greenlets.pop() if self._idle_greenlets else greenlet(self._run_tasks)
                    task.greenlet.gr_context = copy_context()
                task.greenlet.switch()
            now = monotonic()
        if not self._tasks:
            return None
        time_left = self.budget.time_left()
        if time_left <= 0:
            raise self.budget.timed_out()
        if ready or self._preempted is not None:
            return 0
        return min(time_left, timers[0][0] - now if timers else _LONGEST_WAIT_SECONDS, _LONGEST_WAIT_SECONDS)

    def _resume_preempted(self, just_woken: int) -> None:
        """The preempted task goes on ahead of the backlog, but after those whose wait has just ended."""
        task, self._preempted = self._preempted, None
        assert task is not None
        woken = [self._ready.pop() for _ in range(just_woken)]
        self._ready.extendleft([task, *woken])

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

    def _run_tasks(self) -> None:
        """One greenlet runs task after task, since starting one costs as much as a small command."""
        while not self._ending:
            self._run_task(self.current)
            if self._ending or not self._tasks or len(self._idle_greenlets) >= _MOST_IDLE_GREENLETS:
                return
            self._idle_greenlets.append(getcurrent())
            self._hub.switch()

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
        self._timers.clear()
        self.budget.gauges.clear()
        del self._hub

    def _preempt(self) -> None:
        """The current task has had its turn. With no event loop and no other task, it just gets another."""
        if self.loop is None and len(self._tasks) == 1:
            self.budget.turn_ends = monotonic() + _TURN_SECONDS
            return
        task = self.current
        task.turns += 1
        if task.turns % _TURNS_PER_SLICE:
            task.queued, self._preempted = True, task
        else:
            self.wake(task)
        self.suspend()

    def wait_until(self, condition: Callable[[], bool], timeout: float | None) -> bool:
        """Say whether `condition` came true in time. Whatever makes it true must wake this task."""
        if timeout is not None:
            ends = monotonic() + timeout
            self._set_timer(ends)
        while not condition():
            if timeout is not None and monotonic() >= ends:
                return False
            self.suspend()
        return True

    def _set_timer(self, ends: float) -> None:
        timers = self._timers
        if len(timers) > 2 * len(self._tasks) + _SPARE_TIMERS:  # A wait that ends early leaves its timer behind.
            timers[:] = [(due, order, task) for due, order, task in timers if due == task.wake_at and not task.done]
            heapq.heapify(timers)
        self.current.wake_at = ends
        heapq.heappush(timers, (ends, next(self._timer_order), self.current))

    def _loop_task_done(self, finished: Any, task: Task[Any]) -> None:
        self._loop_tasks.discard(finished)
        self._woken_from_outside.put(task)
        self._wake_loop()

    def wake_from_thread(self, task: Task[Any]) -> None:
        """The one method that another thread, or a coroutine, may call."""
        self._woken_from_outside.put(task)
        if self.loop is not None and not self._ending:
            self.loop.call_soon_threadsafe(self._wake_loop)

    def _wake_loop(self) -> None:
        if self._loop_waiter is not None and not self._loop_waiter.done():
            self._loop_waiter.set_result(None)
