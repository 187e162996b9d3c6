"""A script's time zone, in the form that every C library reads alike."""

import os

_UTC = "UTC0"
_RULE = r"(?:[A-Za-z]{3,}|<[\w+-]{3,}>)([+-]?\d[\w+,:/.<>-]*)?"


def tz_variable(zone: str | None) -> str:
    """The `TZ` for a worker: a file of the `tzdata` package, or a POSIX rule. Anything else keeps UTC's time.

    A bare name would be looked up among the host's own files, since only glibc can be told of another folder.
    """
    if not zone or zone == _UTC:
        return _UTC
    import re

    import tzdata

    name, package = zone.lstrip(":"), tzdata.__path__[0]
    with open(os.path.join(package, "zones"), encoding="ascii") as names:
        if name in names.read().split():
            return ":" + os.path.join(package, "zoneinfo", name)
    rule = re.match(_RULE, name, re.ASCII)
    if rule is None or ".." in name:
        return _UTC
    return rule[0] if rule[1] else f"{rule[0]}0"
