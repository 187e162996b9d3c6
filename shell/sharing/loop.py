"""The one event loop that outlasts a run: for `run`'s coroutines, and for connections."""

from __future__ import annotations

import threading
from collections.abc import Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Any, TypeVar

from greenlet import getcurrent, gettrace, greenlet, settrace

from shell.clock import block_thread
from shell.platform.host import after_fork
from shell.sharing.hosts import forget_async_library, has_green_threads
from shell.sharing.promise import Promise
from shell.sharing.threads import start_thread

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")


class _Background:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.lock = threading.RLock()
        self.loop: asyncio.AbstractEventLoop | None = None
        self.is_started = False
        #: Held by the loop's thread. After Ctrl-C, a second may be started.
        self.running = threading.Lock()


_background = _Background()
after_fork(_background.reset)


def event_loop() -> asyncio.AbstractEventLoop:
    """The lasting background loop, started on first use. Raises `NoThread`."""
    import asyncio

    with _background.lock:
        loop = _background.loop = _background.loop or (
            _green_loop() if has_green_threads() else asyncio.new_event_loop()
        )
        if not _background.is_started:
            start_thread(lambda: _run_for_ever(loop), "shell-loop")
            _background.is_started = True
        return loop


def _green_loop() -> asyncio.AbstractEventLoop:
    """Unlike uvloop, it waits through gevent. Its greenlet outlives a fork, but must not take the parent's replies."""
    import asyncio
    import selectors

    class Selector(selectors.DefaultSelector):
        def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
            ready = super().select(timeout)
            while _background.loop is not loop:  # To unwind its tasks would end the parent's connections.
                block_thread(3600)
            return ready

    loop = asyncio.SelectorEventLoop(Selector())
    return loop


def is_on_background_loop() -> bool:
    """Whether the caller is running on the loop that `event_loop` gives."""
    from asyncio import _get_running_loop

    return _background.loop is not None and _get_running_loop() is _background.loop


def _run_for_ever(loop: asyncio.AbstractEventLoop) -> None:
    if not _background.running.acquire(blocking=False):
        return
    if getcurrent().parent is not None:
        _hide_from_other_greenlets(getcurrent())
    while True:
        with suppress(KeyboardInterrupt, SystemExit):  # From a task that some callback has started.
            loop.run_forever()


def _hide_from_other_greenlets(own: greenlet) -> None:
    """Under gevent a thread is a greenlet, and asyncio, which knows only real ones, would show all of them our loop."""
    from asyncio import _get_running_loop, _set_running_loop

    hidden, earlier = _get_running_loop(), gettrace()
    _set_running_loop(None)

    def swap(event: Any, greenlets: tuple[greenlet, greenlet]) -> None:
        nonlocal hidden
        if own in greenlets and greenlets[0] is not greenlets[1]:
            shown, hidden = hidden, _get_running_loop()
            _set_running_loop(shown)
        if earlier is not None:
            earlier(event, greenlets)

    settrace(swap)


class LoopTask(Promise[T]):
    """A coroutine on `loop`, or the background one. Cancelled, it is done at once, and unwinds later."""

    __slots__ = ("_coroutine", "_loop", "_task")

    def __init__(self, coroutine: Coroutine[Any, Any, T], loop: asyncio.AbstractEventLoop | None = None) -> None:
        super().__init__()
        self._coroutine = coroutine
        self._loop = loop
        self._task: asyncio.Task[T] | None = None

    def start(self) -> LoopTask[T]:
        """Hand the coroutine to its loop, from any thread."""
        try:
            self._loop = self._loop or event_loop()
        except (OSError, RuntimeError) as error:
            self._coroutine.close()
            self.set_exception(error)
        else:
            self._loop.call_soon_threadsafe(self._begin, self._loop)
        return self

    def cancel(self) -> None:
        super().cancel()
        if self._loop is not None and self.cancelled():
            self._loop.call_soon_threadsafe(self._stop)

    def _begin(self, loop: asyncio.AbstractEventLoop) -> None:
        if self.done():
            self._coroutine.close()
        else:
            forget_async_library()
            self._task = loop.create_task(self._coroutine)
            self._task.add_done_callback(self._end)

    def _stop(self) -> None:
        task, self._task = self._task, None
        if task is not None:
            task.cancel()

    def _end(self, task: asyncio.Task[T]) -> None:
        self._task = None
        if task.cancelled():
            super().cancel()
        elif (error := task.exception()) is not None:
            self.set_exception(error)
        else:
            self.set_result(task.result())
