"""SQL functions: those that must use the run's clock, chance and files, and those that an older SQLite lacks."""

import re
import sqlite3
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from typing import Any

from shell.text.zones import at_time

from .values import Value, as_text
from .world import Mistake, World

#: Each function of time, with the place of its time among its arguments.
_OF_TIME = {"date": 0, "time": 0, "datetime": 0, "julianday": 0, "unixepoch": 0, "strftime": 1}
_CURRENT = {"current_date": "date", "current_time": "time", "current_timestamp": "datetime"}
_NOW = ("now", "subsec", "subsecond")
#: The fields of `strftime` for which SQLite before 3.46 may give NULL. C's have the same meanings.
_NEWER_FIELDS = "eFgGIpRTuUV"
_HAS_OFFSET = re.compile(r":\d\d(?:\.\d+)?\s*(?:[Zz]|[+-]\d\d:\d\d)\s*$")
_JULIAN_EPOCH = 2440587.5
_YEAR = 365.2425 * 86400
#: It has SQLite's own functions, which ours hide.
plain = sqlite3.connect(":memory:")


def install(connection: sqlite3.Connection, world: World) -> None:
    define = connection.create_function
    for name, place in _OF_TIME.items():
        define(name, -1, lru_cache(4096, typed=True)(partial(_of_time, world, name, place)), deterministic=True)
    for name, function in _CURRENT.items():
        define(name, 0, partial(_of_time, world, function, 0))
    define("random", 0, lambda: world.random().getrandbits(64) - 2**63)
    define("randomblob", 1, lambda size: world.random().randbytes(max(1, int(size or 0))))
    define("readfile", 1, partial(_read_file, world))
    define("regexp", 2, _matches, deterministic=True)
    if sqlite3.sqlite_version_info >= (3, 44):
        define("timediff", 2, lambda *times: _call("timediff", [_fixed(world, each) for each in times]))
    else:
        define("concat", -1, partial(_joined, ""), deterministic=True)
        define("concat_ws", -1, _joined, deterministic=True)
        connection.create_aggregate("string_agg", 2, _StringAggregate)  # type: ignore[arg-type]


def _of_time(world: World, name: str, place: int, *given: Value) -> Any:
    arguments = [*given, "now"] if len(given) == place else list(given)
    if place < len(arguments) and (moment := _fixed(world, arguments[place])) is not arguments[place]:
        modifiers = [] if as_text(arguments[place]).lower() == "now" else ["subsec"]
        arguments[place : place + 1] = [moment, *modifiers]
    arguments[place:] = _without_zones(world, arguments[place:])
    answer = _call(name, arguments)
    if answer is None and name == "strftime" and arguments and isinstance(arguments[0], str):
        return _with_newer_fields(arguments[0], arguments[1:])
    return answer


def _without_zones(world: World, moment: list[Value]) -> list[Value]:
    """`localtime` and `utc` as so many seconds. SQLite would ask the C library, which on Windows knows no zone."""
    plain_moment = moment[:1]
    kind = "utc" if moment and _HAS_OFFSET.search(as_text(moment[0] or "")) else None
    for modifier in moment[1:]:
        word = as_text(modifier or "").lower()
        if word in ("localtime", "utc") and (days := _call("julianday", plain_moment)) is not None:
            seconds = round((days - _JULIAN_EPOCH) * 86400, 3)
            shift = _offset(world, seconds) if word == "localtime" else -_offset_at_local(world, seconds)
            modifier, kind = f"{0 if word == kind else shift:+} seconds", word
        plain_moment.append(modifier)
    return plain_moment


def _offset(world: World, seconds: float) -> float:
    """As in SQLite, a year before 1970 or after 2037 goes by one just after 2000."""
    if not 0 <= seconds < _YEAR * 68:
        seconds = 30 * _YEAR + (seconds - 30 * _YEAR) % _YEAR + (seconds // _YEAR + 2) % 4 * _YEAR
    return (at_time(seconds, world.zone).utcoffset() or timedelta()).total_seconds()


def _offset_at_local(world: World, seconds: float) -> float:
    """SQLite guesses four times, which settles an hour that is skipped or repeated."""
    offset = 0.0
    for _ in range(4):
        offset = _offset(world, seconds - offset)
    return offset


def _with_newer_fields(form: str, moment: list[Value]) -> Any:
    if (text := _call("datetime", moment)) is None:
        return None
    parts = datetime.fromisoformat(text)
    fields = {letter: parts.strftime(f"%{letter}") for letter in _NEWER_FIELDS}
    # Not every C library has these three.
    fields |= {"k": f"{parts.hour:2}", "l": f"{int(fields['I']):2}", "P": fields["p"].lower()}
    form = re.sub("%(.)", lambda field: fields.get(field[1], field[0]), form)
    return _call("strftime", [form, *moment])


def _fixed(world: World, moment: Value) -> Value:
    """The run's time in place of a word for the present."""
    if not isinstance(moment, str | bytes) or as_text(moment).lower() not in _NOW:
        return moment
    seconds, milliseconds = divmod(int(world.now() * 1000), 1000)
    return f"{at_time(seconds, UTC):%Y-%m-%d %H:%M:%S}.{milliseconds:03}Z"


def _call(name: str, arguments: list[Value]) -> Any:
    return plain.execute(f"select {name}({','.join('?' * len(arguments))})", arguments).fetchone()[0]


def _read_file(world: World, name: Value) -> bytes | str | None:
    try:
        return world.read(as_text(name))
    except Mistake:
        return None


def _matches(pattern: Value, text: Value) -> bool | None:
    return None if pattern is None or text is None else re.search(as_text(pattern), as_text(text), re.ASCII) is not None


def _joined(separator: Value, *values: Value) -> str | None:
    return None if separator is None else as_text(separator).join(as_text(each) for each in values if each is not None)


class _StringAggregate:
    def __init__(self) -> None:
        self.parts: list[str] = []

    def step(self, value: Value, separator: Value) -> None:
        if value is not None:
            self.parts += [as_text(separator), as_text(value)]

    def finalize(self) -> str | None:
        return "".join(self.parts[1:]) if self.parts else None
