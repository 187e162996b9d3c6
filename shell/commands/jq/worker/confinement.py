"""What a worker does to itself before it runs anything."""

import fcntl
import os
import resource
import select
import signal
from typing import Final

from . import libjq

MEMORY_CAP: Final = 1024**3
_STACK_CAP: Final = 64 * 1024**2
_UTC: Final = "UTC0"


def confine() -> None:
    _end_with_host()
    _lower(resource.RLIMIT_CORE, 0)
    _lower(resource.RLIMIT_AS, MEMORY_CAP)
    _lower(resource.RLIMIT_STACK, _STACK_CAP)
    # Without a HOME, libjq would look up the user's home directory, and load `.jq` from it into every program.
    os.putenv("HOME", os.devnull)
    os.putenv("TZDIR", os.path.join(os.path.dirname(libjq.installed_at("tzdata")), "zoneinfo"))
    set_zone(None)


def set_zone(zone: str | None) -> None:
    """Apply the script's `TZ`. The C library tries it as a path, which must stay within the `tzdata` package."""
    name = (zone or "").lstrip(":")
    usable = name and name.isascii() and name.isprintable() and not name.startswith("/") and ".." not in name
    os.putenv("TZ", name if usable else _UTC)
    libjq.tzset()


def _lower(kind: int, cap: int) -> None:
    current = resource.getrlimit(kind)[0]
    limit = cap if current == resource.RLIM_INFINITY else min(cap, current)
    resource.setrlimit(kind, (limit, limit))


def _end_with_host() -> None:
    """Have the kernel end this process, whatever it is doing, when the host's end of stderr closes.

    `PR_SET_PDEATHSIG` would not do: it fires when the thread that started the worker ends.
    """
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    fcntl.fcntl(2, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(2, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    already_closed = select.poll()
    already_closed.register(2, select.POLLERR)
    if already_closed.poll(0):
        raise SystemExit
