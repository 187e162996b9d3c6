"""Runs the host's functions, sync or async, each where it belongs: here, on a pool thread or on an event loop."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from threading import Lock
from time import monotonic
from typing import Any

from shell import Pending, Scheduler

_UNWIND_SECONDS = 0.25
#: What counts as a function failing. `sys.exit` in a tool made from a command line must not end the host.
_FAILURES = (Exception, SystemExit)


def is_async(function: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


class HostCall:
    """One call of a host's function. Once it has `ended`, it has a `value` or an `error`."""

    __slots__ = ("_argument", "_function", "_running", "ended", "error", "pending", "value")

    def __init__(self, function: Callable[[Any], Any], argument: Any) -> None:
        self._function = function
        self._argument = argument
        self.ended = False
        self.value: Any = None
        self.error: BaseException | None = None
        #: The work on a thread or a loop, if it went there.
        self.pending: Pending[None] | None = None
        #: Held while the coroutine runs.
        self._running: Lock | None = None

    def run(self, scheduler: Scheduler, *, on_loop: bool, on_thread: bool, timeout: float | None = None) -> bool:
        """Make the call, and say whether it ended in time. If it did not, it is cancelled."""
        if on_loop:
            return self._run_on_loop(scheduler, partial(self._function, self._argument), timeout)
        started = 0.0 if timeout is None else monotonic()
        if on_thread:
            self.pending = scheduler.in_thread(self._call)
            if not scheduler.wait(self.pending, timeout):
                return False
            self.pending.result()
        else:
            self._call()
        if self.ended:
            return True
        # A plain function, such as a lambda, has returned something to await.
        time_left = None if timeout is None else timeout - (monotonic() - started)
        return self._run_on_loop(scheduler, lambda: self.value, time_left)

    def await_unwinding(self, since: float) -> None:
        """Block for a moment while a cancelled coroutine on another thread's loop runs its `finally` blocks."""
        if self._running is not None and self._running.acquire(timeout=max(0, since + _UNWIND_SECONDS - monotonic())):
            self._running.release()

    def _call(self) -> None:
        try:
            self.value = self._function(self._argument)
        except _FAILURES as error:
            self.error = error
        self.ended = not hasattr(type(self.value), "__await__")

    def _run_on_loop(self, scheduler: Scheduler, start: Callable[[], Awaitable[Any]], timeout: float | None) -> bool:
        running = self._running = Lock()
        self.pending = scheduler.in_loop(self._await(start, running))
        if not scheduler.wait(self.pending, timeout):
            return False
        if self.pending.cancelled():
            from asyncio import CancelledError

            # Not by us: it awaited something that another part of the host cancelled.
            self.error, self.ended = CancelledError(), True
        else:
            self.pending.result()
        return True

    async def _await(self, start: Callable[[], Awaitable[Any]], running: Lock) -> None:
        with running:
            try:
                self.value = await start()
            except _FAILURES as error:
                self.error = error
            self.ended = True
