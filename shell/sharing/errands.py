"""Functions that a run has called on a thread, and the bounds on how many may be running."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from contextvars import ContextVar, copy_context
from functools import partial
from operator import countOf
from typing import Any, TypeVar

from shell.sharing.shares import Claim, Shares
from shell.sharing.threads import pool

T = TypeVar("T")

_current_errand: ContextVar[Errand[Any]] = ContextVar("current_errand")


class Errand(Claim[T]):
    """It runs with the context variables of whoever made it, once `start` is called and its turn comes.

    Cancelled before that, it never runs. Cancelled later, it is *abandoned*: it runs on, and is done when it returns.
    """

    __slots__ = ("_context", "_fate", "_function", "kind", "lender")
    #: The threads among which it takes its turn.
    shares: Threads

    def __init__(self, function: Callable[[], T], threads: Threads, kind: Hashable = None) -> None:
        super().__init__(threads)
        self._function = function
        self._context = copy_context()
        #: Its first item decides: a thread's token, or None if it was cancelled in time.
        self._fate: list[object] = []
        self.kind = kind
        #: The errand within which it was made, as when a callback runs a script.
        self.lender = _current_errand.get(None)

    def start(self) -> Errand[T]:
        """Ask for a thread, without waiting for one."""
        self.shares.request(self)
        return self

    def grant(self) -> None:
        pool.submit(self)

    def cancel(self) -> None:
        self._fate.append(None)
        if self._fate[0] is None:
            super().cancel()
        elif not self.done():
            self.shares.abandon(self)

    def perform(self) -> Callable[[], object] | None:
        """On a pool thread: call the function, and give what will publish its outcome. None if it was cancelled."""
        self._fate.append(token := object())
        if self._fate[0] is not token:
            return None
        try:
            return partial(self._end, (self._context.run(self._call), None))
        except BaseException as error:
            return partial(self._end, (None, error))

    def _call(self) -> T:
        lending = _current_errand.set(self)
        try:
            return self._function()
        finally:
            _current_errand.reset(lending)  # Or it would be in a cycle with its context.

    def _end(self, outcome: tuple[Any, BaseException | None]) -> None:
        self.shares.release(self)
        self._settle(outcome)


class Threads(Shares):
    """The threads for one sort of errand.

    An errand lends its place to one at a time of those made within it, so that it cannot wait for them for ever.
    An abandoned one gives up its place, and counts against its `kind` instead: a tool that hangs holds up only itself.
    """

    def reset(self) -> None:
        super().reset()
        self._abandoned: dict[Claim[Any], Hashable] = {}
        self._waiting_borrowers: dict[Claim[Any], None] = {}

    def abandon(self, errand: Errand[Any]) -> None:
        with self.lock:
            if errand in self.held:
                self._abandoned[errand] = errand.kind
                super().release(errand)

    def release(self, claim: Claim[Any]) -> None:
        with self.lock:
            self._abandoned.pop(claim, None)
            self._waiting_borrowers.pop(claim, None)
            super().release(claim)

    def _enqueue(self, claim: Any) -> None:
        super()._enqueue(claim)
        if claim.lender is not None:
            self._waiting_borrowers[claim] = None

    def _admits(self, claim: Any) -> bool:
        is_hanging = claim.kind is not None and countOf(self._abandoned.values(), claim.kind) >= self.size
        return not is_hanging and (super()._admits(claim) or self._may_borrow(claim))

    def _may_borrow(self, errand: Errand[Any]) -> bool:
        lender, running = errand.lender, list[Any](self.held)
        return lender is not None and not lender.done() and all(other.lender is not lender for other in running)

    def _next(self) -> Claim[Any] | None:
        borrowers = (claim for claim in self._waiting_borrowers if claim in self.waiting and self._admits(claim))
        return super()._next() or next(borrowers, None)


#: For sync callbacks. The four are apart, since people and input can keep a thread for hours, and a slow tool must
#: not delay a commit.
TOOL_THREADS = Threads(192, setting="threads")
#: For sync approval hooks.
APPROVAL_THREADS = Threads(192, setting="threads")
#: For reading a script's input.
INPUT_THREADS = Threads(192, setting="threads")
#: For our own blocking work, such as a store's commit.
OWN_THREADS = Threads(64, 48)
