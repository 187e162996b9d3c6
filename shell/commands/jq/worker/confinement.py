"""What a worker does to itself before it runs anything."""

import os
from typing import Final

from shell.platform.limits import limit_self

from . import libjq

_MEMORY_CAP: Final = 1024**3
_STACK_CAP: Final = 64 * 1024**2
_UTC: Final = "UTC0"


def confine() -> None:
    limit_self(address_space=_MEMORY_CAP, stack=_STACK_CAP)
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
