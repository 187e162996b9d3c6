"""How code that has no scheduler at hand keeps from holding up the host.

None of this counts as a checkpoint, or lets another of the run's tasks go first. So a replay cannot tell whether it was
called, and it may be used where a cache or another process decides that. Outside a run's own tasks it does nothing.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from shell.sharing.shares import current_tenant

T = TypeVar("T")
_FEW = 256


def keep_pace() -> None:
    """Apply the deadline, and give the event loop its turn if that is due. Call it every millisecond or so."""
    if (tenant := current_tenant.get()) is not None and tenant.pacer is not None:
        tenant.pacer.keep_pace()


def paced(items: Sequence[T]) -> Iterable[T]:
    """For a loop that does little with each. A few cost nothing."""
    return items if len(items) <= _FEW else _paced(items)


def _paced(items: Sequence[T]) -> Iterator[T]:
    for start in range(0, len(items), _FEW):
        keep_pace()
        yield from items[start : start + _FEW]


def off_loop(function: Callable[[], T]) -> T:
    """Call a function that may take long. Under an event loop it goes to a thread, and may be abandoned there."""
    tenant = current_tenant.get()
    return function() if tenant is None or tenant.pacer is None else tenant.pacer.blocking(function)
