"""The threads that do blocking work.

They are daemons, unlike those of `ThreadPoolExecutor`, so work that never returns cannot stop the host from exiting.
"""

from __future__ import annotations

import _thread
import errno
import queue
import threading
from collections import deque
from collections.abc import Callable
from typing import Protocol

from shell.platform.host import after_fork
from shell.sharing.hosts import require_working_threads

_IDLE_SECONDS = 30


class NoThread(OSError):
    """The system has refused the host another thread."""

    def __init__(self) -> None:
        super().__init__(errno.EAGAIN, "the host cannot start a thread")


class Work(Protocol):
    """Ctrl-C can have it submitted twice, so it sees to it that only one `perform` does anything."""

    def perform(self) -> Callable[[], object] | None:
        """Gives what tells of its end, which is called once the thread can be used again."""

    def set_exception(self, error: BaseException) -> None: ...


def start_thread(function: Callable[[], object], name: str) -> None:
    """Raises `NoThread`. A bare thread starts the real one, so that Ctrl-C cannot land within `Thread.start`."""

    def launch() -> None:
        try:
            threading.Thread(target=function, name=name, daemon=True).start()
        except RuntimeError:
            function()

    require_working_threads()
    try:
        _thread.start_new_thread(launch, ())
    except RuntimeError:
        raise NoThread from None


class _Pool:
    """It has a thread for all the work that it is given. Whoever gives it work bounds that, with `Shares`."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._ready: deque[Work] = deque()
        #: Made on first use, by when gevent has patched `queue`.
        self._bell: queue.SimpleQueue[None] | None = None
        self._serving = self._idle = 0

    def submit(self, work: Work) -> None:
        with self._lock:
            if (bell := self._bell) is None:
                bell = self._bell = queue.SimpleQueue()
            bell.put(None)
            self._ready.append(work)
            if len(self._ready) <= self._idle:
                return
            try:
                start_thread(lambda: self._serve(bell), "shell-pool")
            except NoThread as refusal:
                if not self._serving:  # Otherwise it waits for one of those.
                    self._ready.pop().set_exception(refusal)

    def _serve(self, bell: queue.SimpleQueue[None]) -> None:
        with self._lock:
            self._serving += 1
            self._idle += 1
        while self._serve_one(bell):
            pass

    def _serve_one(self, bell: queue.SimpleQueue[None]) -> bool:
        """Says whether the thread is still wanted."""
        try:
            bell.get(timeout=_IDLE_SECONDS)
            was_rung = True
        except queue.Empty:
            was_rung = False
        if bell is not self._bell:  # Under gevent, threads live on in a forked copy of the host.
            return False
        with self._lock:
            if not self._ready:
                if not was_rung:
                    self._serving -= 1
                    self._idle -= 1
                return was_rung
            work = self._ready.popleft()
            self._idle -= 1
        announce = work.perform()
        if bell is not self._bell:
            return False
        with self._lock:
            self._idle += 1
        if announce is not None:
            announce()
        return True


pool = _Pool()
after_fork(pool.reset)
