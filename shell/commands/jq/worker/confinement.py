"""What a worker does to itself before it runs anything."""

import os
from typing import Final

from shell.platform.limits import limit_self
from shell.platform.zones import tz_variable

from . import libjq
from .output import LARGEST_BUFFER

_MEMORY_CAP: Final = 1024**3 + LARGEST_BUFFER
_STACK_CAP: Final = 64 * 1024**2


def confine() -> None:
    limit_self(address_space=_MEMORY_CAP, stack=_STACK_CAP)
    # Without a HOME, libjq would look up the user's home directory, and load `.jq` from it into every program.
    os.putenv("HOME", os.devnull)
    set_zone(None)


def set_zone(zone: str | None) -> None:
    os.putenv("TZ", tz_variable(zone))
    libjq.tzset()
