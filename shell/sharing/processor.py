"""Busy runs rest between their turns while a light one is under way.

Python lets one thread run at a time, and one that comes back from the system waits 5 ms for each that is busy. A call
does that dozens of times, so it would take seconds unless the busy runs left gaps.
"""

import sys

from shell.clock import block_thread, monotonic
from shell.platform.host import after_fork
from shell.sharing.hosts import has_green_threads
from shell.sharing.shares import Tenant, current_tenant

#: A run is light until it has worked through this many whole turns.
_LIGHT_TURNS = 25
#: A light run that has waited this long is not under way. Nor is a run busy that has had no whole turn for this long.
_LIGHT_SECONDS, _BUSY_SECONDS = 1.0, 0.1
_HAS_GIL = getattr(sys, "_is_gil_enabled", lambda: True)

#: With when each last stirred.
_light: dict[Tenant, float] = {}
_busy: dict[Tenant, float] = {}
after_fork(_light.clear)
after_fork(_busy.clear)


def note_stirring(tenant: Tenant) -> None:
    """It has begun, or come back from a wait."""
    if tenant.turns < _LIGHT_TURNS:
        _light[tenant] = monotonic()


def note_end(tenant: Tenant) -> None:
    _light.pop(tenant, None)
    _busy.pop(tenant, None)


def rest_after(tenant: Tenant, turn: float) -> float:
    """How long to rest after a whole turn, so that the busy runs together take half of the time."""
    tenant.turns += 1
    if tenant.turns < _LIGHT_TURNS:
        return 0
    _light.pop(tenant, None)
    now = _busy[tenant] = monotonic()
    if not _light or now - max(_light.copy().values(), default=0) > _LIGHT_SECONDS or not _HAS_GIL():
        return 0
    busy = sum(now - stirred < _BUSY_SECONDS for stirred in _busy.copy().values())
    return (2 * busy - 1) * turn


def rest_thread(turn: float) -> None:
    """The same for a run that has its thread to itself. Under gevent nothing else runs unless it sleeps."""
    tenant = current_tenant.get()
    assert tenant is not None
    if (seconds := rest_after(tenant, turn)) or has_green_threads():
        block_thread(seconds)
