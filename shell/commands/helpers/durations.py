"""Durations such as `1.5m`, for sleep and timeout."""

import re

from shell.errors import CommandError

_DURATION = re.compile(r"\s*\+?((?:\d++\.?\d*+|\.\d++)(?:[eE][-+]?\d+)?|(?i:inf(?:inity)?))([smhd]?)", re.ASCII)
_UNIT_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}


def parse_duration(text: str, status: int = 1) -> float:
    match = _DURATION.fullmatch(text)
    if match is None:
        raise CommandError(f"invalid time interval ‘{text}’", status)
    return float(match[1]) * _UNIT_SECONDS[match[2]]
