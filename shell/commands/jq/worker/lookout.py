"""Watches a pipe for a moment without sleeping, since waking an idle core takes longer than a small jq job does."""

import os
from time import monotonic
from typing import Final

from shell.platform.pipes import poll_for_input

_WATCH_SECONDS: Final = 0.0004
_LOST_TURN_SECONDS: Final = 0.001
_SHORTEST_REST_SECONDS: Final = 0.005
_LONGEST_REST_SECONDS: Final = 1.0
#: Losing a turn again this soon after a rest shows that the machine is busy, and not that it hiccuped.
_RELAPSE_SECONDS: Final = 0.02


class Lookout:
    def __init__(self, descriptor: int) -> None:
        self._poll = poll_for_input(descriptor)
        self._rest = self._rests_until = 0.0

    def sees_input(self) -> bool:
        now = monotonic()
        ends = now + _WATCH_SECONDS
        while self._rests_until < now < ends:
            if self._poll(0):
                return True
            os.sched_yield()  # The other side may need this core.
            before, now = now, monotonic()
            # On a busy machine, yielding gives a whole turn away, and it is the sleeper that is served first.
            if now - before > _LOST_TURN_SECONDS:
                relapsed = before < self._rests_until + _RELAPSE_SECONDS
                self._rest = min(4 * self._rest, _LONGEST_REST_SECONDS) if relapsed else _SHORTEST_REST_SECONDS
                self._rests_until = now + self._rest
        return False
