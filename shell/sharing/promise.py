"""The outcome of work that goes on elsewhere. It is a `Future` without a lock."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_CANCELLED = object(), None


class Promise(Generic[T]):
    """Any thread may settle it, and the first to do so decides."""

    __slots__ = ("_callbacks", "_outcomes")

    def __init__(self) -> None:
        self._outcomes: list[tuple[Any, BaseException | None]] = []
        self._callbacks: list[Callable[[Any], object]] = []

    def done(self) -> bool:
        """Whether it has a result or an error, or was cancelled."""
        return bool(self._outcomes)

    def cancelled(self) -> bool:
        """Whether `cancel` came before any outcome."""
        return self.done() and self._outcomes[0] is _CANCELLED

    def result(self) -> T:
        """Only once it is done."""
        value: T
        value, error = outcome = self._outcomes[0]
        if outcome is _CANCELLED:
            from asyncio import CancelledError

            raise CancelledError
        if error is not None:
            raise error
        return value

    def add_done_callback(self, callback: Callable[[Any], object]) -> None:
        """It may be called twice, and on any thread."""
        self._callbacks.append(callback)
        if self._outcomes:
            callback(self)

    def set_result(self, value: T) -> None:
        """Settle it with a value."""
        self._settle((value, None))

    def set_exception(self, error: BaseException) -> None:
        """Settle it with an error, which `result` raises."""
        self._settle((None, error))

    def cancel(self) -> None:
        """Nobody waits for it any more. This may be called at any time, and more than once."""
        self._settle(_CANCELLED)

    def waited(self) -> T:
        """Block until there is a result."""
        try:
            self.block()
        finally:
            self.cancel()
        return self.result()

    def block(self) -> None:
        """Until it is done. Ctrl-C leaves the work alone."""
        bell = threading.Lock()
        bell.acquire()

        def ring(_: object) -> None:
            with suppress(RuntimeError):
                bell.release()

        self.add_done_callback(ring)
        bell.acquire()

    async def awaited(self) -> T:
        """Await its result. Cancelling the wait cancels the work."""
        try:
            await self.settled()
        finally:
            self.cancel()
        return self.result()

    async def settled(self) -> None:
        """Wait until it is done. Cancelling the wait leaves the work alone."""
        import asyncio

        loop, is_done = asyncio.get_running_loop(), asyncio.Event()

        def ring(_: object) -> None:
            with suppress(RuntimeError):  # The loop has been closed.
                loop.call_soon_threadsafe(is_done.set)

        if not self._outcomes:
            self.add_done_callback(ring)
            await is_done.wait()

    def _settle(self, outcome: tuple[Any, BaseException | None]) -> None:
        if not self._outcomes:
            self._outcomes.append(outcome)
        for callback in self._callbacks:
            callback(self)
        self._callbacks.clear()
