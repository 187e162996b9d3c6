"""The two ways to drive a hub, which differ only in how they pass the time between its turns.

- `run` blocks its thread. The script runs on the caller's stack and the hub is a new greenlet, which a script that
  never waits never starts.
- `arun` awaits, so the event loop runs between turns. The caller's stack is the hub, and the script is a greenlet.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import copy_context
from itertools import count
from queue import Empty
from typing import TYPE_CHECKING, Any, TypeVar

from greenlet import getcurrent, greenlet

from shell.budget import Budget
from shell.clock import monotonic
from shell.hub import TURN_SECONDS, Hub, Task
from shell.timeline import Timeline

if TYPE_CHECKING:
    import asyncio
    from concurrent.futures import Future

T = TypeVar("T")

_CANCEL_GRACE_SECONDS = 0.25


class Driver(Hub):
    """A hub, with all that joins it to the host's threads and event loop."""

    def __init__(self, budget: Budget, timeline: Timeline | None = None) -> None:
        super().__init__(budget, timeline)
        self._loop_waiter: asyncio.Future[None] | None = None
        self._loop_tasks: set[asyncio.Task[Any]] = set()

    def run(self, main: Callable[[], T]) -> T:
        """Run `main` and every task that it starts, blocking this thread.

        `main` runs on the caller's own stack, so a script that never waits starts no greenlet.
        """
        main_task = self._begin(main, greenlet(self._drive_blocking))
        self.current = main_task
        self._greenlet.gr_context = copy_context()
        self._start_turn(monotonic())
        self._start_tick()
        self._ready.clear()
        main_task.queued, main_task.greenlet = False, getcurrent()
        try:
            copy_context().run(self._run_task, main_task)
            if self._tasks:
                self._greenlet.switch()
            return main_task.result
        finally:
            if self._greenlet:
                self._greenlet.throw()
            self._shut_down()

    def _drive_blocking(self) -> None:
        """The hub under `run`. What ends the run is thrown into the script, since that is on the caller's stack."""
        main_task = self._main_task
        try:
            while (delay := self._run_turn()) is not None:
                if delay > 0:
                    try:
                        self._wake_from_outside(self._woken_from_outside.get(timeout=delay))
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

        loop = self.loop = asyncio.get_running_loop()
        self.budget.offload = self.blocking
        main_task = self._begin(main, getcurrent())
        try:
            for turn in count():
                if (delay := self._run_turn()) is None:
                    break
                if delay <= 0:
                    # A loop that never rests lets go of the GIL too briefly for a callback's thread ever to get it.
                    await asyncio.sleep(TURN_SECONDS / 2 if self.timeline.open and turn % 8 == 7 else 0)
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

    def blocking(self, function: Callable[[], T]) -> T:
        """Call a function that blocks. No other task runs meanwhile, but an event loop does."""
        if self.loop is None or self._ending:
            return function()
        task = self._blocked = self.current
        pending = self.in_thread(function)
        pending.add_done_callback(lambda _: self.wake_from_thread(task))
        try:
            while not pending.done():
                self._greenlet.switch()
        finally:
            self._blocked = None
        return pending.result()

    def in_thread(self, function: Callable[[], T]) -> Future[T]:
        """Start blocking work on a pool thread. Pass the result to `wait`."""
        from shell import background

        return background.in_thread(function)

    def wake_from_thread(self, task: Task[Any]) -> None:
        """The one method that another thread, or a coroutine, may call."""
        self._woken_from_outside.put(task)
        if self.loop is not None and not self._ending:
            self.loop.call_soon_threadsafe(self._wake_loop)

    def _wake_loop(self) -> None:
        if self._loop_waiter is not None and not self._loop_waiter.done():
            self._loop_waiter.set_result(None)
