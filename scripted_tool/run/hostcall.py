"""Runs the host's functions, sync or async, each where it belongs: here, on a pool thread or on an event loop."""

from __future__ import annotations

import inspect
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import partial
from threading import Lock
from time import monotonic
from typing import Any

from shell import Pending, Scheduler, event_loop

_UNWIND_SECONDS = 0.25
#: What counts as a function failing. `sys.exit` in a tool made from a command line must not end the host.
_FAILURES = (Exception, SystemExit)
_FINISHED = frozenset([dict, list, str, type(None)])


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
            value = self._function(self._argument)
            if type(value) in _FINISHED:
                self.value, self.ended = value, True
            else:
                self.value = _collected(value)
                self.ended = not inspect.isawaitable(self.value)
        except BaseException as error:
            if not _is_failure(error):
                raise
            self.error, self.ended = error, True

    def _run_on_loop(self, scheduler: Scheduler, start: Callable[[], Awaitable[Any]], timeout: float | None) -> bool:
        from asyncio import CancelledError, _get_running_loop

        if scheduler.loop is None and (blocked := _get_running_loop()) is not None and blocked is event_loop():
            self.error, self.ended = RuntimeError("inside an async callback, run a script with aexecute"), True
            return True
        running = self._running = Lock()
        self.pending = scheduler.in_loop(self._await(start, running))
        if not scheduler.wait(self.pending, timeout):
            return False
        if self.pending.cancelled():
            # Not by us: it awaited something that another part of the host cancelled.
            self.error, self.ended = CancelledError(), True
        else:
            self.pending.result()
        if isinstance(self.error, KeyboardInterrupt):
            raise self.error
        return True

    async def _await(self, start: Callable[[], Awaitable[Any]], running: Lock) -> None:
        with running:
            try:
                self.value = await start()
            except _FAILURES as error:
                self.error = error
            except KeyboardInterrupt as error:
                # It is raised to the run's caller. Here it would stop the loop that all runs share.
                self.error = error
                return
            self.ended = True


def _is_failure(error: BaseException) -> bool:
    """Nothing cancels a sync function, so a `CancelledError` from one is about work of its own."""
    asyncio = sys.modules.get("asyncio")
    return isinstance(error, _FAILURES) or (asyncio is not None and isinstance(error, asyncio.CancelledError))


def _collected(value: Any) -> Any:
    """A generator's body is the function's own work, and must run where and when the function does."""
    if isinstance(value, AsyncIterator):
        return _all_items(value)
    return list(value) if isinstance(value, Iterator) and not inspect.isawaitable(value) else value


async def _all_items(items: AsyncIterator[Any]) -> list[Any]:
    return [item async for item in items]
