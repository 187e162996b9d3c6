"""Threads that outlast a run: a pool for blocking work, and one event loop for `run`'s coroutines.

They are daemons, unlike those of `ThreadPoolExecutor`, so a callback that never returns cannot stop the host
from exiting; and the pool grows on demand, so such a callback cannot starve other runs.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextvars import copy_context
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING, TypeVar

from shell.platform.host import after_fork

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")
_IDLE_SECONDS = 30


class _Threads:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.work: SimpleQueue[Callable[[], None]] = SimpleQueue()
        self.idle = threading.Semaphore(0)
        self.lock = threading.Lock()
        self.loop: asyncio.AbstractEventLoop | None = None

    def serve(self) -> None:
        while True:
            try:
                self.work.get(timeout=_IDLE_SECONDS)()
            except Empty:
                if self.idle.acquire(blocking=False):
                    return
            else:
                self.idle.release()


_threads = _Threads()
after_fork(_threads.reset)


def in_thread(function: Callable[[], T]) -> Future[T]:
    """Run `function` on a pool thread, with the caller's context variables."""
    future: Future[T] = Future()
    context = copy_context()

    def work() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(context.run(function))
            except BaseException as error:
                future.set_exception(error)

    if not _threads.idle.acquire(blocking=False):
        threading.Thread(target=_threads.serve, name="shell-pool", daemon=True).start()
    _threads.work.put(work)
    return future


def event_loop() -> asyncio.AbstractEventLoop:
    """The lasting background loop, started on first use."""
    import asyncio

    with _threads.lock:
        if _threads.loop is None:
            _threads.loop = asyncio.new_event_loop()
            threading.Thread(target=_threads.loop.run_forever, name="shell-loop", daemon=True).start()
        return _threads.loop
