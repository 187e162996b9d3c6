"""Polls a pipe for a moment without sleeping, since waking an idle core takes longer than a small jq job does."""

from collections.abc import Callable
from time import perf_counter
from typing import Final

from shell.platform.host import yield_processor

_SPIN_SECONDS: Final = 0.0004
_LOST_TURN_SECONDS: Final = 0.001
_SHORTEST_REST_SECONDS: Final = 0.005
_LONGEST_REST_SECONDS: Final = 1.0
#: Losing a turn again this soon after a rest shows that the machine is busy, and not that it hiccuped.
_RECURRENCE_SECONDS: Final = 0.02


class Spinner:
    def __init__(self, poll: Callable[[float], object]) -> None:
        self._poll = poll
        self._rest = self._rests_until = 0.0

    def spin_for_input(self) -> bool:
        """Whether input came. If not, the caller waits for it in the usual way."""
        now = perf_counter()
        ends = now + _SPIN_SECONDS
        while self._rests_until < now < ends:
            if self._poll(0):
                return True
            yield_processor()  # The other side may need this core.
            before, now = now, perf_counter()
            # On a busy machine, yielding gives a whole turn away, and it is the sleeper that is served first.
            if now - before > _LOST_TURN_SECONDS:
                recurred = before < self._rests_until + _RECURRENCE_SECONDS
                self._rest = min(4 * self._rest, _LONGEST_REST_SECONDS) if recurred else _SHORTEST_REST_SECONDS
                self._rests_until = now + self._rest
        return False
