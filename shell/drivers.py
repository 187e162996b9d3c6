"""The two ways to drive a hub, which differ only in how they pass the time between its turns.

- `run` blocks its thread. The script runs on the caller's stack and the hub is a new greenlet, which a script that
  never waits never starts.
- `arun` awaits, so the event loop runs between turns. The caller's stack is the hub, and the script is a greenlet.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextlib import suppress
from contextvars import copy_context
from itertools import count
from queue import Empty
from typing import TYPE_CHECKING, Any, TypeVar

from greenlet import getcurrent, greenlet

from shell.budget import Budget
from shell.clock import monotonic
from shell.hub import TURN_SECONDS, Hub, Task
from shell.sharing.errands import OWN_THREADS, Errand, Threads
from shell.sharing.processor import note_awake, note_end, note_waiting, rest_on_loop, rest_thread
from shell.sharing.promise import Promise
from shell.sharing.shares import Tenant, current_tenant
from shell.sharing.shielding import result_or_call_here
from shell.timeline import Timeline

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")

_CANCEL_GRACE_SECONDS = 0.25


def running_budget() -> Budget | None:
    """That of the run whose task this is, for code that is handed none."""
    tenant = current_tenant.get()
    driver = tenant and tenant.pacer
    return driver.budget if isinstance(driver, Driver) and driver._is_in_task() else None


class Driver(Hub):
    """A hub, with all that joins it to the host's threads and event loop."""

    def __init__(self, budget: Budget, timeline: Timeline | None = None) -> None:
        super().__init__(budget, timeline)
        #: What it has asked of things that runs share. Whatever is left when it ends is cancelled.
        self.outstanding: set[Promise[Any]] = set()
        self._tenant = Tenant()
        self._loop_waiter: asyncio.Future[None] | None = None
        self._loop_tasks: set[asyncio.Task[Any]] = set()

    def run(self, main: Callable[[], T]) -> T:
        """Run `main` and every task that it starts, blocking this thread.

        `main` runs on the caller's own stack, so a script that never waits starts no greenlet.
        """
        main_task = self._begin(main, greenlet(self._drive_blocking))
        self.current = main_task
        context = copy_context()
        context.run(current_tenant.set, self._tenant)
        self._greenlet.gr_context = context.copy()
        self._start_turn(monotonic())
        self._start_tick()
        self._ready.clear()
        main_task.queued, main_task.greenlet = False, getcurrent()
        try:
            self._tenant.pacer = self
            note_awake(self._tenant)
            context.run(self._run_task, main_task)
            if self._tasks:
                self._greenlet.switch()
            self._end()
            return main_task.result
        except BaseException:  # Not `finally`, which Ctrl-C could cut short.
            self._end()
            raise

    def _drive_blocking(self) -> None:
        """The hub under `run`. What ends the run is thrown into the script, since that is on the caller's stack."""
        main_task = self._main_task
        try:
            while (delay := self._run_turn()) is not None:
                if delay <= 0:
                    rest_thread(TURN_SECONDS)
                    continue
                note_waiting(self._tenant)
                try:
                    self._wake_from_outside(self._woken_from_outside.get(timeout=delay))
                except Empty:
                    pass
                note_awake(self._tenant)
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
            self._tenant.pacer = self
            note_awake(self._tenant)
            context = copy_context()
            context.run(current_tenant.set, self._tenant)
            for turn in count():
                if (delay := context.run(self._run_turn)) is None:
                    break
                if delay <= 0:
                    # A loop that never rests lets go of the GIL too briefly for a callback's thread ever to get it.
                    for_own_calls = TURN_SECONDS / 2 if self.timeline.open and turn % 8 == 7 else 0
                    await asyncio.sleep(rest_on_loop(self._tenant, TURN_SECONDS) or for_own_calls)
                    continue
                note_waiting(self._tenant)
                self._loop_waiter = loop.create_future()
                timer = loop.call_later(delay, self._wake_loop)
                try:
                    await self._loop_waiter
                finally:
                    timer.cancel()
                note_awake(self._tenant)
            return main_task.result
        finally:
            self._end()
            if self._loop_tasks:
                await asyncio.wait(self._loop_tasks, timeout=_CANCEL_GRACE_SECONDS)

    def _end(self) -> None:
        """It may be called again, if Ctrl-C cuts it short."""
        self._tenant.pacer = None
        try:
            if self.loop is None:
                self._main_task.greenlet = None  # It is this one.
                if self._greenlet:
                    self._greenlet.throw()
        finally:
            try:
                self._shut_down()
            finally:
                note_end(self._tenant)
                for promise in self.outstanding:
                    promise.cancel()

    def keep_pace(self) -> None:
        """See `shell.sharing.pacing`."""
        if monotonic() > self._turn_ends and self._is_in_task() and not self.current.is_detached:
            task = self._blocked = self.current
            was_queued, task.queued = task.queued, True
            try:
                self._greenlet.switch()
            finally:
                self._blocked, task.queued = None, was_queued

    def blocking(self, function: Callable[[], T]) -> T:
        """Call a function that blocks. No other task runs meanwhile, but an event loop does."""
        if self.loop is None or not self._is_in_task():
            return function()
        task = self._blocked = self.current
        try:
            errand = self.in_thread(function)
            errand.add_done_callback(lambda _: self.wake_from_thread(task))
            while not errand.done():
                self._greenlet.switch()
        finally:
            self._blocked = None
        self.outstanding.discard(errand)
        return result_or_call_here(errand, function)

    def _is_in_task(self) -> bool:
        """A callback's thread has the run's context variables too."""
        return not self._ending and self.current.greenlet is getcurrent()

    def in_thread(self, function: Callable[[], T], threads: Threads = OWN_THREADS, kind: Hashable = None) -> Errand[T]:
        """Start blocking work on a thread, in its turn. Pass the result to `wait`. It may fail with `NoThread`."""
        errand = Errand(function, threads, kind)
        self.outstanding.add(errand)
        return errand.start()

    def finished_with(self, promise: Promise[Any]) -> None:
        """Cancel it if it is not done, and give back whatever it holds."""
        promise.cancel()
        self.outstanding.discard(promise)

    def wake_from_thread(self, task: Task[Any]) -> None:
        """The one method that another thread, or a coroutine, may call."""
        self._woken_from_outside.put(task)
        if self.loop is not None and not self._ending:
            with suppress(RuntimeError):  # The host has closed its loop, with the run still on it.
                self.loop.call_soon_threadsafe(self._wake_loop)

    def _wake_loop(self) -> None:
        if self._loop_waiter is not None and not self._loop_waiter.done():
            self._loop_waiter.set_result(None)
