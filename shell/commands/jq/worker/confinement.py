"""What a worker does to itself before it runs anything."""

import os

from shell.platform.limits import limit_self
from shell.platform.zones import tz_variable

from . import libjq
from .output import LARGEST_BUFFER
from .protocol import MEMORY_CAP, STACK_CAP


def confine() -> None:
    limit_self(address_space=MEMORY_CAP + LARGEST_BUFFER, stack=STACK_CAP)
    # Without a HOME, libjq would look up the user's home directory, and load `.jq` from it into every program.
    os.putenv("HOME", os.devnull)
    set_zone(None)


def set_zone(zone: str | None) -> None:
    os.putenv("TZ", tz_variable(zone))
    libjq.tzset()
