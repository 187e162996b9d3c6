"""Busy runs take their turns one after another, and leave gaps while a light run is under way.

Python lets one thread run at a time, and one that comes back from the system waits 5 ms for each that is busy. A call
does that dozens of times, so it would take seconds. On an event loop it likewise waits a turn of each busy run at every
step. So after a turn a busy run rests for as long as the other busy ones work, which cuts either wait to one turn.
"""

import sys
from math import inf
from typing import NamedTuple

from shell.clock import block_thread, monotonic, process_time, thread_time
from shell.platform.host import after_fork
from shell.sharing.hosts import has_green_threads
from shell.sharing.shares import Tenant, current_tenant

#: A run is light until it has worked through this many whole turns.
_LIGHT_TURNS = 10
#: A light run that has waited this long is not under way.
_LIGHT_SECONDS = 1.0
#: Nor is a run busy that is this late with its next turn.
_LATE_SECONDS = 0.02
#: As parts of the busy runs' work. Between these, gaps are twice what other work has just used.
_LEAST_GAP, _WIDEST_GAP = 0.1, 1.0
#: An event loop cannot time a shorter wait, and may overshoot by as much.
_TIMER_SECONDS = 0.001
_HAS_GIL = getattr(sys, "_is_gil_enabled", lambda: True)


class _Turn(NamedTuple):
    seconds: float
    next_is_due: float
    #: The processor time that the host had spent on all but busy runs' turns. Not read unless there were gaps.
    other_work: float


#: With when each last began, or came back from a wait.
_light: dict[Tenant, float] = {}
_busy: dict[Tenant, _Turn] = {}
after_fork(_light.clear)
after_fork(_busy.clear)
_busy_work = 0.0


def note_awake(tenant: Tenant) -> None:
    """It has begun, or come back from a wait."""
    if tenant.turns < _LIGHT_TURNS:
        _light[tenant] = monotonic()


def note_waiting(tenant: Tenant) -> None:
    _busy.pop(tenant, None)


def note_end(tenant: Tenant) -> None:
    _light.pop(tenant, None)
    _busy.pop(tenant, None)


def rest_thread(turn: float) -> None:
    """After a whole turn of a run that has its thread to itself."""
    if has_green_threads():  # Nothing else runs unless it sleeps.
        block_thread(0)
        return
    tenant, cpu = current_tenant.get(), thread_time()
    assert tenant is not None
    worked, tenant.thread_time = cpu - tenant.thread_time, cpu
    if worked < turn / 4:  # The turn went on a wait, as within a callback.
        note_awake(tenant)
    elif _HAS_GIL() and (seconds := rest_after(tenant, min(worked, turn))):
        block_thread(seconds)


def rest_on_loop(tenant: Tenant, turn: float) -> float:
    """After a whole turn on an event loop. Gives the seconds that the run is to await."""
    if 0 < (seconds := rest_after(tenant, turn)) < _TIMER_SECONDS:
        block_thread(seconds)
    return max(0, seconds - _TIMER_SECONDS)


def rest_after(tenant: Tenant, worked: float) -> float:
    """The seconds to rest after a turn of this much work."""
    global _busy_work
    tenant.turns += 1
    if tenant.turns < _LIGHT_TURNS:
        return 0
    _light.pop(tenant, None)
    _busy_work += worked
    now, last, other_work = monotonic(), _busy.pop(tenant, None), inf
    seconds = sum(turn.seconds for turn in _busy.copy().values() if now < turn.next_is_due + _LATE_SECONDS)
    if _light and now - max(_light.copy().values(), default=0) < _LIGHT_SECONDS:
        other_work, whole_round = process_time() - _busy_work, seconds + worked
        wanted = 0 if last is None else 2 * (other_work - last.other_work)
        seconds += min(max(wanted, _LEAST_GAP * whole_round), _WIDEST_GAP * whole_round)
    _busy[tenant] = _Turn(worked, now + seconds, other_work)
    return seconds
