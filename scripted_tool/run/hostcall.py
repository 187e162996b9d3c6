"""Runs the host's functions, sync or async, each where it belongs: here, on a pool thread or on an event loop."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import partial
from threading import Lock
from typing import TYPE_CHECKING, Any, Literal, NoReturn, TypeAlias

from greenlet import GreenletExit

from scripted_tool.definition import Effect, NeedsInput, ToolArgs, ToolDef, ToolError
from scripted_tool.run.foreign import is_framework_pause
from shell import (
    APPROVAL_THREADS,
    TOOL_THREADS,
    Abort,
    Context,
    NoThread,
    Pending,
    Promise,
    Scheduler,
    Signalled,
    is_on_background_loop,
    is_outer_timeout,
    monotonic,
)

if TYPE_CHECKING:
    from scripted_tool.run.file_changes import FileChange
    from scripted_tool.workspace.session import WorkspaceSession

#: How a function is called: directly, by awaiting it, or in a task of the script's.
Mode: TypeAlias = Literal["sync", "async", "task"]

_UNWIND_SECONDS = 0.25
#: All else that a function raises is its own failure: `sys.exit` in a tool must not end the host.
_INTERRUPTIONS = (KeyboardInterrupt, GreenletExit, Abort, Signalled)
_FINISHED = frozenset([dict, list, str, type(None)])


class InTask(ABC):
    """A callback that works on the script's files, and so runs in a task of the script's."""

    def __call__(self, args: ToolArgs) -> NoReturn:
        raise TypeError("a code tool works on the script's files, so only builder.around can wrap its callback")

    @abstractmethod
    def call(
        self,
        definition: ToolDef,
        shell: Context,
        session: WorkspaceSession | None,
        changes: list[FileChange],
        args: ToolArgs,
    ) -> Any:
        """It changes no file itself, but adds to `changes`."""

    @abstractmethod
    def unsaved(self, error: OSError) -> ToolError:
        """How the call fails if one of its changes does."""


def is_async(function: Callable[..., Any]) -> bool:
    return inspect.iscoroutinefunction(function) or inspect.iscoroutinefunction(type(function).__call__)


def mode_of(function: Callable[..., Any]) -> Mode:
    return "task" if isinstance(function, InTask) else "async" if is_async(function) else "sync"


def effect_of(error: BaseException | None) -> Effect:
    """Of a write whose callback has ended. An exception that nobody foresaw may have come after the change."""
    if isinstance(error, NeedsInput) or is_framework_pause(error):
        return "none"
    return "done" if error is None else error.effect if isinstance(error, ToolError) else "unknown"


class HostCall:
    """One call of a host's function. Once it has `ended`, it has a `value` or an `error`."""

    __slots__ = ("_argument", "_function", "_running", "claim", "ended", "error", "pending", "value")

    def __init__(self, function: Callable[[Any], Any], argument: Any) -> None:
        self._function = function
        self._argument = argument
        self.ended = False
        self.value: Any = None
        self.error: BaseException | None = None
        #: The work on a thread or a loop, if it went there.
        self.pending: Pending[None] | None = None
        #: Taken by whichever comes first: the function's start, or `abandon`.
        self.claim = Lock()
        #: Held while the coroutine runs.
        self._running: Lock | None = None

    def run(self, scheduler: Scheduler, *, on_loop: bool, on_thread: bool, timeout: float | None = None) -> None:
        """Make the call. If it has not `ended` in time, it is cancelled."""
        if on_loop:
            self._run_on_loop(scheduler, self._start, timeout)
            return
        started = 0.0 if timeout is None else monotonic()
        if on_thread:
            threads = TOOL_THREADS if isinstance(self._argument, ToolArgs) else APPROVAL_THREADS
            self.pending = scheduler.in_thread(self._call, threads, self._argument.name)
            if not scheduler.wait(self.pending, timeout):
                return
            self._collect(self.pending)
        else:
            self._call()
        if not self.ended:  # A plain function, such as a lambda, has returned something to await.
            time_left = None if timeout is None else timeout - (monotonic() - started)
            self._run_on_loop(scheduler, partial(getattr, self, "value"), time_left)

    def effect(self) -> Effect:
        """What it changed, if it is a write and has ended."""
        return effect_of(self.error)

    def abandon(self) -> bool:
        """Whether the function had started. If it had not, it never will."""
        return not self.claim.acquire(blocking=False)

    def done(self) -> bool:
        """Whether nothing of it is running any more."""
        return self.pending is None or self.pending.done()

    def is_running(self) -> bool:
        """Whether it is at work on a thread or a live loop, if only to unwind."""
        if isinstance(self.pending, Promise | None):
            return not self.done() or (self._running is not None and self._running.locked())
        return not self.pending.done() and self.pending.get_loop().is_running()

    def await_unwinding(self, since: float) -> None:
        """Block for a moment while a cancelled coroutine on another thread's loop runs its `finally` blocks."""
        if self._running is not None and self._running.acquire(timeout=max(0, since + _UNWIND_SECONDS - monotonic())):
            self._running.release()

    def _collect(self, pending: Pending[None]) -> None:
        try:
            pending.result()
        except NoThread as refusal:
            self.error, self.ended = ToolError(f"{refusal.strerror}; the call was not made"), True

    def _start(self) -> Any:
        if not self.claim.acquire(blocking=False):
            raise ToolError("the call was abandoned before it started")
        return self._function(self._argument)

    def _call(self) -> None:
        try:
            value = self._start()
            if type(value) in _FINISHED:
                self.value, self.ended = value, True
            else:
                self.value = collected(value)
                self.ended = not inspect.isawaitable(self.value)
        except _INTERRUPTIONS:
            raise
        except BaseException as error:
            if is_outer_timeout(error):
                raise
            self.error, self.ended = error, True

    def _run_on_loop(self, scheduler: Scheduler, start: Callable[[], Awaitable[Any]], timeout: float | None) -> None:
        from asyncio import CancelledError

        if scheduler.loop is None and is_on_background_loop():
            self.error, self.ended = RuntimeError("inside an async callback, run a script with aexecute"), True
            return
        running = self._running = Lock()
        self.pending = scheduler.in_loop(self._await(start, running))
        if not scheduler.wait(self.pending, timeout):
            return
        if self.pending.cancelled():
            # Not by us: it awaited something that another part of the host cancelled.
            self.error, self.ended = CancelledError(), True
        else:
            self._collect(self.pending)
        if isinstance(self.error, KeyboardInterrupt):
            raise self.error

    async def _await(self, start: Callable[[], Awaitable[Any]], running: Lock) -> None:
        from asyncio import CancelledError

        with running:
            try:
                self.value = await start()
            except (CancelledError, GeneratorExit):
                raise
            except BaseException as error:
                self.error = error
            # Ctrl-C is raised to the run's caller. Here it would stop the loop that all runs share.
            self.ended = not isinstance(self.error, KeyboardInterrupt)


def collected(value: Any) -> Any:
    """A generator's body is the function's own work, and must run where and when the function does."""
    if isinstance(value, AsyncIterator):
        return _all_items(value)
    return list(value) if isinstance(value, Iterator) and not inspect.isawaitable(value) else value


async def _all_items(items: AsyncIterator[Any]) -> list[Any]:
    return [item async for item in items]
