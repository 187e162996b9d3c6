"""The scheduler as one scout sees it."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import Any, NoReturn, TypeVar

from shell.budget import Budget
from shell.errors import Abort, ExpansionError, Signalled
from shell.interp.control import Jump
from shell.interp.loops import HeaderFailure
from shell.scheduler import Scheduler, Task
from shell.sharing.promise import Promise
from shell.unknown import Unforeseeable

T = TypeVar("T")
#: To cancel a worker's job is to kill the worker, so it first gets this long to finish.
_GRACE_SECONDS = 0.1
#: A scout that leaves its loop, fails as the script would, or passes its own limits, only ends.
_ENDINGS = (Unforeseeable, Abort, Signalled, Jump, ExpansionError, HeaderFailure, OSError, RecursionError, MemoryError)


class ScoutTasks:
    """Its tasks are detached, and none can end the run. All else is the run's own scheduler."""

    _first: Task[None]

    def __init__(self, scheduler: Scheduler, budget: Budget) -> None:
        self.budget = budget
        self._scheduler = scheduler
        self._others: set[Task[Any]] = set()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._scheduler, name)

    def start(self, work: Callable[[], None], on_end: Callable[[], None]) -> Task[None]:
        def run() -> None:
            try:
                self._attempt(work)
            finally:
                self.end_others()
                on_end()

        self._first = self._scheduler.spawn(run)
        return self._first

    def spawn(self, function: Callable[[], int]) -> Task[int]:
        """What a stage cannot foresee, neither can the command that it is part of."""

        def run() -> int:
            result = self._attempt(function)
            if result is None and task in self._others:
                self.end()
            self._others.discard(task)
            return 1 if result is None else result

        self._others.add(task := self._scheduler.spawn(run))
        return task

    def has_others(self) -> bool:
        return bool(self._others)

    def end(self) -> None:
        """Raise `Unforeseeable` in each."""
        self.end_others()
        if self._first is not self._scheduler.current:
            self._scheduler.interrupt(self._first, Unforeseeable())

    def end_others(self) -> None:
        while self._others:
            if (task := self._others.pop()) is not self._scheduler.current:
                self._scheduler.interrupt(task, Unforeseeable())

    def pause(self) -> None:
        self._scheduler.wake(self._scheduler.current)
        self._scheduler.suspend()

    def sleep(self, seconds: float) -> NoReturn:
        raise Unforeseeable

    def wait(self, pending: Promise[Any], timeout: float | None = None) -> bool:
        scheduler, task = self._scheduler, self._scheduler.current
        pending.add_done_callback(lambda _: scheduler.wake_from_thread(task))
        try:
            return scheduler.wait_until(pending.done, timeout)
        except Unforeseeable:
            scheduler.wait_until(pending.done, _GRACE_SECONDS)
            raise
        finally:
            scheduler.finished_with(pending)

    def _attempt(self, work: Callable[[], T]) -> T | None:
        try:
            self._scheduler.raise_if_interrupted()
            return work()
        except _ENDINGS:
            return None
        except Exception:
            logging.getLogger("shell").exception("internal error while reading ahead; the script goes on without")
            return None
