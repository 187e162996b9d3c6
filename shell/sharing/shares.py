"""The rule by which runs share anything that is scarce: threads, workers, connections and processes."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Protocol, TypeVar
from weakref import WeakSet

from shell.platform.host import after_fork
from shell.sharing.promise import Promise

T = TypeVar("T")


class Pacer(Protocol):
    """A run's driver, as `pacing` uses it."""

    def keep_pace(self) -> None: ...

    def blocking(self, function: Callable[[], T]) -> T: ...


class Tenant:
    """A run, to whatever it shares with others."""

    #: How often its work has been stopped or demoted for being long. Among equals, a run with fewer goes first.
    overruns = 0
    #: The turns that it has worked through to their end.
    turns = 0
    #: The processor time of its thread, at the end of its last whole turn.
    thread_time = 0.0
    #: Only while it runs, since a task that one of its callbacks starts may keep the tenant for ever.
    pacer: Pacer | None = None


#: Set in a run's tasks, and so in the work that they send to a thread or a loop.
current_tenant: ContextVar[Tenant | None] = ContextVar("current_tenant", default=None)


class Claim(Promise[T]):
    """A run's wish for one place. It is done when it has that, and `cancel` gives it back."""

    __slots__ = ("shares", "tenant")

    def __init__(self, shares: Shares) -> None:
        super().__init__()
        self.shares = shares
        #: The run that it counts against.
        self.tenant = current_tenant.get() or Tenant()

    def grant(self: Claim[Any]) -> None:
        """Called under the lock, on any thread, and after Ctrl-C perhaps twice. It must not block."""
        self.set_result(None)

    def cancel(self) -> None:
        super().cancel()
        self.shares.release(self)


class Shares:
    """`size` places. Any run may take one while fewer than `common` are taken; the rest are for runs that have none.

    A place that comes free goes to the waiting run that holds fewest. `set_bound` finds it by its `setting`.
    """

    def __init__(self, size: int, common: int | None = None, *, setting: str | None = None) -> None:
        self.size = size
        #: The places that any run may take: two thirds, unless given.
        self.common = self._common_of(size) if common is None else common
        self.setting = setting
        self.reset()
        with _registry_lock:
            _everything_shared.add(self)
            if setting in _bounds:
                self.resize(_bounds[setting])

    def resize(self, size: int) -> None:
        """Places that are held stay so."""
        with self.lock:
            self.size, self.common = size, self._common_of(size)
            self.release(Claim(self))

    def _common_of(self, size: int) -> int:
        """A third is kept for runs that have none."""
        return max(1, 2 * size // 3)

    def disown(self) -> None:
        """In a forked copy of the host, where nobody holds anything."""
        self.reset()

    def reset(self) -> None:
        """Forget every claim."""
        self.lock = threading.RLock()
        self.held: dict[Claim[Any], Tenant] = {}
        self.waiting: dict[Claim[Any], None] = {}
        #: The claim that is half-way from waiting to being granted.
        self._granting: Claim[Any] | None = None

    def take(self, claim: Claim[Any]) -> bool:
        """Take a place if there is one for it now. Its `grant` is not called."""
        with self.lock:
            if is_admitted := self._admits(claim):
                self.held[claim] = claim.tenant
            return is_admitted

    def request(self, claim: Claim[Any]) -> None:
        """Grant it now, or in its turn."""
        with self.lock:
            if self.take(claim):
                claim.grant()
            else:
                self._enqueue(claim)

    def release(self, claim: Claim[Any]) -> None:
        """Give up its place, or its turn, if it has either."""
        with self.lock:
            try:
                self._pass_on(claim)
            except BaseException:  # After Ctrl-C, other runs must still get the place.
                self._pass_on(claim)
                raise

    def _pass_on(self, leaving: Claim[Any]) -> None:
        self.held.pop(leaving, None)
        self.waiting.pop(leaving, None)
        while claim := self._granting or (self.waiting and self._next()):
            self._granting = claim
            self.held[claim] = claim.tenant
            self.waiting.pop(claim, None)
            claim.grant()
            self._granting = None

    def _enqueue(self, claim: Claim[Any]) -> None:
        self.waiting[claim] = None

    def _admits(self, claim: Claim[Any]) -> bool:
        taken = len(self.held)
        return taken < self.common or (taken < self.size and claim.tenant not in self.held.values())

    def _next(self) -> Claim[Any] | None:
        if len(self.held) >= self.size:
            return None
        holdings = Counter(self.held.values())
        best, best_rank = None, (self.size if len(self.held) < self.common else 1, 0)
        for claim in self.waiting:
            rank = holdings.get(claim.tenant, 0), claim.tenant.overruns
            if rank < best_rank and self._admits(claim):
                best, best_rank = claim, rank
                if rank == (0, 0):
                    break
        return best


def set_bound(setting: str, size: int) -> None:
    """Give this many places to all `Shares` with that `setting`, now and in future."""
    with _registry_lock:
        _bounds[setting] = size
        for shares in _everything_shared:
            if shares.setting == setting:
                shares.resize(size)


def _disown_everything() -> None:
    global _registry_lock
    _registry_lock = threading.RLock()
    for shares in _everything_shared:
        shares.disown()


_everything_shared: WeakSet[Shares] = WeakSet()
_bounds: dict[str, int] = {}
_registry_lock = threading.RLock()
after_fork(_disown_everything)
