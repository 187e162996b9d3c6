"""Time zones. Workers use this too, so it imports nothing of the shell."""

import io
import re
import struct
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache, lru_cache

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY = 86400
_ZONE_NAME = r"[A-Za-z]{3,}|<[-+A-Za-z0-9]{3,}>"
_ZONE_OFFSET = r"[-+]?[0-9]{1,2}(?::[0-9]{1,2}){0,2}"
_ZONE_CHANGE = rf",(?:J?[0-9]{{1,3}}|M[0-9]{{1,2}}\.[1-5]\.[0-6])(?:/{_ZONE_OFFSET})?"
_POSIX_ZONE = re.compile(
    rf"({_ZONE_NAME})(?:({_ZONE_OFFSET})(?:({_ZONE_NAME})({_ZONE_OFFSET})?((?:{_ZONE_CHANGE}){{2}})?)?)?"
)
_US_RULES = ",M3.2.0,M11.1.0"
_LONGEST_ZONE = 200


def at_time(seconds: float, zone: tzinfo) -> datetime:
    """`datetime.fromtimestamp` asks the C library, which on Windows knows only the years 1970 to 3000."""
    return (_EPOCH + timedelta(seconds=seconds)).astimezone(zone)


def zone(tz_value: str | None) -> tzinfo:
    """The zone that `TZ` names: an IANA name or a POSIX rule. As in glibc, anything else keeps UTC's time."""
    if not tz_value or tz_value == "UTC":
        return UTC
    return _named_zone(tz_value[:_LONGEST_ZONE].removeprefix(":"))


@lru_cache(maxsize=64)
def _named_zone(name: str) -> tzinfo:
    from importlib.resources import files
    from zoneinfo import ZoneInfo

    name = name.removeprefix("/usr/share/zoneinfo/")
    if name in _iana_names():
        # From the package, not the host's directory, where `localtime` would give the host's own zone away.
        with files("tzdata.zoneinfo").joinpath(name).open("rb") as file:
            return ZoneInfo.from_file(file, name)
    match = _POSIX_ZONE.match(name)
    if match is None:
        return timezone(timedelta(), "")
    standard, offset, summer, summer_offset, rules = match.groups("")
    # `datetime` refuses offsets of a day or more, and summer time may add an hour.
    if summer and max(abs(_seconds_west(offset)), abs(_seconds_west(summer_offset))) < _DAY - 3600:
        try:
            return ZoneInfo.from_file(_zone_file(standard + offset + summer + summer_offset + (rules or _US_RULES)))
        except ValueError:
            pass
    return timezone(timedelta(seconds=-_seconds_west(offset)), standard.strip("<>"))


def _seconds_west(offset: str) -> int:
    hours, minutes, seconds = (int(part or 0) for part in f"{offset.lstrip('+-')}::".split(":")[:3])
    size = min(hours * 3600 + min(minutes, 59) * 60 + min(seconds, 59), _DAY - 1)
    return -size if offset.startswith("-") else size


def is_known_zone(tz_value: str) -> bool:
    """Whether `zone` understands this value, rather than falling back on UTC."""
    found = zone(tz_value)
    if found is UTC or not isinstance(found, timezone):
        return True
    posix = _POSIX_ZONE.fullmatch(tz_value.removeprefix(":"))
    return bool(posix and posix[2])


@cache
def _iana_names() -> frozenset[str]:
    from importlib.resources import files

    return frozenset(files("tzdata").joinpath("zones").read_text("ascii").split())


def _zone_file(rule: str) -> io.BytesIO:
    """A TZif file with no transitions, so that the POSIX rule in its footer decides everything."""
    block = struct.pack(">4sc15x6llbb4s", b"TZif", b"2", 0, 0, 0, 0, 1, 4, 0, 0, 0, b"UTC")
    return io.BytesIO(block * 2 + f"\n{rule}\n".encode("ascii"))
