"""The only module that asks the system for the time. There are two kinds of reading.

What a script can see (`date`, `$SECONDS`, a file's time) comes from the run's `RunClock`, and passes through the
host's `Clock`, which may record it or replace it.

The host's own timing (the deadline, turns, timers, durations) uses the plain functions here. No `Clock` sees it, so a
clock that stands still cannot hold up a timeout.
"""

import time
from time import monotonic, process_time, thread_time, thread_time_ns, time_ns
from time import time as system_time
from typing import Literal, Protocol, TypeAlias

__all__ = [
    "BILLION",
    "Clock",
    "ClockKind",
    "Moment",
    "RunClock",
    "block_thread",
    "monotonic",
    "process_time",
    "system_time",
    "thread_time",
]

BILLION = 10**9

#: "wall" is the time since 1970, now or at an event of this run. "stored" is the same for a file that outlasts the run.
#: "cpu" is processor time since any fixed point, which only `time` reads.
ClockKind: TypeAlias = Literal["wall", "stored", "cpu"]


class Clock(Protocol):
    """Decides each time that a script sees. Pass one to `Shell.run` as `clock`."""

    def read(self, kind: ClockKind, system_ns: int, /) -> int:
        """The nanoseconds to show a script where the system's clock gave `system_ns`.

        Return `system_ns` for the real time, a constant to stop time, or recorded readings in order to replay a run.
        It is called only when a script looks, so `system_ns` may be in the past: when a file was written, say.
        """


class Moment:
    """When something happened that a script may ask about later. It costs a reading only then, and only one."""

    __slots__ = ("shown_ns", "system_ns")

    def __init__(self) -> None:
        self.system_ns = time_ns()
        self.shown_ns: int | None = None


class RunClock:
    """The time as one run's script sees it. Commands have it as `context.clock`."""

    __slots__ = ("_clock", "started")

    def __init__(self, clock: Clock | None = None) -> None:
        self._clock = clock
        #: When the run began.
        self.started = Moment()

    def now(self) -> float:
        """Seconds since 1970."""
        return self.now_ns() / BILLION

    def now_ns(self) -> int:
        """Nanoseconds since 1970."""
        return self._read("wall", time_ns())

    def cpu_ns(self) -> int:
        """Nanoseconds of processor time that this thread has used."""
        return self._read("cpu", thread_time_ns())

    def ns_at(self, moment: Moment) -> int:
        """What the script sees for an earlier moment, in nanoseconds since 1970. It is the same each time."""
        if moment.shown_ns is None:
            moment.shown_ns = self._read("wall", moment.system_ns)
        return moment.shown_ns

    def from_system(self, seconds: float, kind: ClockKind = "wall") -> float:
        """What the script sees for an earlier `system_time()`."""
        numerator, denominator = seconds.as_integer_ratio()  # Exact, so that the same float comes back.
        return self._read(kind, numerator * BILLION // denominator) / BILLION

    def _read(self, kind: ClockKind, system_ns: int) -> int:
        return system_ns if self._clock is None else self._clock.read(kind, system_ns)


def block_thread(seconds: float) -> None:
    """`time.sleep` as it is now, since gevent may patch it after our import."""
    time.sleep(seconds)
