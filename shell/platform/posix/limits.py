"""Bounds that a worker puts on itself. The kernel holds it to those that it can, and the watchdog to its memory."""

import os
import resource
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

assert sys.platform != "win32"

from shell.platform.posix.watchdog import ALLOWANCE, Watchdog

_TURN_SECONDS = 0.01
#: A free-threaded Python maps 32 MB for each thread, and twice that to align a block. The kernel counts it all.
_UNUSED_DATA = 128 * 1024**2 if "t" in sys.abiflags else 0
_watchdog: Watchdog


def limit_self(*, address_space: int, stack: int) -> None:
    """Bound this process for good, and end it with its host. It dumps no core."""
    global _watchdog
    _watchdog = Watchdog(address_space)
    _lower(resource.RLIMIT_CORE, 0)
    _lower(resource.RLIMIT_STACK, stack)
    _lower_memory(resource.RLIMIT_AS, address_space)


@contextmanager
def sealed(*, data: int) -> Iterator[None]:
    """Within the block, this process can open no file, and has so much data at most."""
    before = {kind: resource.getrlimit(kind) for kind in (resource.RLIMIT_DATA, resource.RLIMIT_NOFILE)}
    usual_bound = _watchdog.bound
    with _sharing_the_gil():
        _watchdog.tighten(data)
        _lower_memory(resource.RLIMIT_DATA, data + _UNUSED_DATA)
        _lower(resource.RLIMIT_NOFILE, 0)
        try:
            yield
            _watchdog.check()
        finally:
            _watchdog.bound = usual_bound
            for kind, limits in before.items():
                if resource.getrlimit(kind) != limits:
                    resource.setrlimit(kind, limits)


def restart_if_grown() -> None:
    """Between requests. A peak cannot be forgotten, and a high one would hide from `sealed` what the next one takes."""
    if _watchdog.growth() > ALLOWANCE:
        os.execv(sys.orig_argv[0], sys.orig_argv)


def _lower(kind: int, most: int) -> None:
    """A lower limit that was inherited stays."""
    soft, hard = resource.getrlimit(kind)
    if soft == resource.RLIM_INFINITY or soft > most:
        resource.setrlimit(kind, (most, hard))


def _lower_memory(kind: int, most: int) -> None:
    with suppress(ValueError):  # macOS refuses any limit below the many gigabytes that it maps into each process.
        _lower(kind, most)


@contextmanager
def _sharing_the_gil() -> Iterator[None]:
    """`re` keeps the GIL however long a match takes, but runs signal handlers, and in one the watchdog gets a turn."""
    import signal

    signal.signal(signal.SIGPROF, lambda *_: None)
    signal.setitimer(signal.ITIMER_PROF, _TURN_SECONDS, _TURN_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
