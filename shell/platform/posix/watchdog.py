"""A worker's thread, which ends it when its host has gone or its memory passes a bound.

The kernel could do both on Linux, but neither on macOS. libjq and SQLite release the GIL, so the thread gets its turns.
All that POSIX tells of a process's memory is its peak, which on Linux starts at the host's. So growth is what counts.
"""

import _thread
import os
import resource
import sys
from select import select

assert sys.platform != "win32"

#: The variable that names a child's end of a pipe which carries nothing, and closes when the host ends.
LIFELINE = "LIFELINE"
#: Growth that no bound forbids.
ALLOWANCE = 32 * 1024**2
#: Bytes a second, more than a process can fill. The nearer it is to its bound, the more often it is measured.
_FASTEST_GROWTH = 8 * 1024**3
_SHORTEST_SECONDS = 0.002
_LONGEST_SECONDS = 60
_STACK_SIZE = 256 * 1024


def _peak() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


class Watchdog:
    def __init__(self, bound: int) -> None:
        self.bound = bound
        self._first_peak = _peak()
        self._woken, self._wake = os.pipe()
        # `select` takes only low numbers, and `poll` fails in a process that may open no file.
        lifeline = os.dup(int(os.environ[LIFELINE]))
        _thread.stack_size(_STACK_SIZE)
        _thread.start_new_thread(self._watch, (lifeline,))

    def growth(self) -> int:
        return _peak() - self._first_peak

    def tighten(self, bound: int) -> None:
        self.bound = bound
        os.write(self._wake, b".")

    def check(self) -> int:
        """The bytes that are left. Raises MemoryError if there are none."""
        room = max(self.bound, ALLOWANCE) - self.growth()
        if room < 0:
            raise MemoryError
        return room

    def _watch(self, lifeline: int) -> None:
        ready: list[int] = []
        try:
            while lifeline not in ready:
                if ready:
                    os.read(self._woken, 4096)
                seconds = min(max(self.check() / _FASTEST_GROWTH, _SHORTEST_SECONDS), _LONGEST_SECONDS)
                ready, _, _ = select([lifeline, self._woken], [], [], seconds)
        except BaseException as error:
            os.write(2, type(error).__name__.encode())
        finally:
            os._exit(1)
