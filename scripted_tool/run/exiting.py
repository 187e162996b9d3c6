"""Lets the writes that are in flight when the interpreter exits come to their end.

Their threads are daemons, and would be stopped wherever they had got to.
"""

from __future__ import annotations

import atexit
import threading
from contextlib import suppress
from contextvars import ContextVar
from functools import cache

from scripted_tool.definition import ToolError
from scripted_tool.run.hostcall import HostCall
from scripted_tool.support.log import log
from shell import Scheduler, after_fork, block_thread, monotonic

_LONGEST_WAIT_SECONDS = 10.0
_POLL_SECONDS = 0.005

#: Each with the run that waits for it, or None once it is abandoned.
_in_flight: dict[HostCall, Scheduler | None] = {}
after_fork(_in_flight.clear)
#: Set within a write, whose own scripts are a part of it; and for the host's exit handlers.
_may_write_at_exit = ContextVar("may_write_at_exit", default=False)
_is_exiting = False


def make_write(work: HostCall, scheduler: Scheduler, *, on_loop: bool, on_thread: bool, timeout: float | None) -> None:
    """Run it, unless it is too late to see it through."""
    _watch_for_exit()
    try:
        _in_flight[work] = scheduler  # Before the test, or the exit could pass between the two.
        if _is_exiting and not _may_write_at_exit.get():
            work.error, work.ended = ToolError("the host is exiting; the call was not made"), True
        else:
            outer = _may_write_at_exit.set(True)
            try:
                work.run(scheduler, on_loop=on_loop, on_thread=on_thread, timeout=timeout)
            finally:
                _may_write_at_exit.reset(outer)
    finally:
        _in_flight[work] = None
        if work.ended and work.done():
            _in_flight.pop(work, None)
        else:
            _forget_ended()


def _forget_ended() -> None:
    for work, scheduler in _in_flight.copy().items():
        is_awaited = scheduler is not None and (scheduler.loop is None or scheduler.loop.is_running())
        if not is_awaited and not work.is_running():
            _in_flight.pop(work, None)


@cache
def _watch_for_exit() -> None:
    """At the first write, so as to come before the handlers that close what it uses."""
    with suppress(RuntimeError):  # From either line, if the main thread has ended already.
        # Its handler breaks `asyncio.to_thread`, and runs before `atexit`'s.
        import concurrent.futures.thread  # noqa: F401

        threading._register_atexit(_await_writes)  # type: ignore[attr-defined]
    atexit.register(_end_writing)


def _end_writing() -> None:
    """Only now, since a host whose main thread has ended may go on serving on others."""
    global _is_exiting
    _is_exiting = True
    _may_write_at_exit.set(True)
    _await_writes()


def _await_writes() -> None:
    awaited, give_up = set(_in_flight.copy()), monotonic() + _LONGEST_WAIT_SECONDS
    try:
        while awaited and monotonic() < give_up:
            block_thread(_POLL_SECONDS)
            _forget_ended()
            awaited &= _in_flight.copy().keys()
    except KeyboardInterrupt:
        pass
    for work in awaited:
        _in_flight.pop(work, None)
    if awaited:
        log.warning("exiting with %d write(s) still in flight; they may be left half done", len(awaited))
