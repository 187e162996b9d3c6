"""A time zone as the table that `time.jq` reads."""

import json
from bisect import bisect_left
from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache
from typing import Final

from shell.text.zones import at_time, zone

_FIRST, _LAST = (int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) for year in (1800, 2201))
#: No zone has changed and changed back within this many seconds.
_STEP: Final = 3 * 86400
_LONG_AGO: Final = -1e18


@lru_cache(maxsize=8)
def zone_table(name: str | None) -> bytes:
    found = zone(name)

    def period(seconds: int) -> tuple[float, str | None]:
        moment = at_time(seconds, found)
        return (moment.utcoffset() or timedelta()).total_seconds(), moment.tzname()

    current = period(_FIRST)
    if isinstance(found, timezone):
        return json.dumps([(_LONG_AGO, *current)]).encode()
    table: list[tuple[object, ...]] = [(_LONG_AGO,), (_FIRST, *current)]
    for end in range(_FIRST, _LAST, _STEP):
        if period(end) != current:
            start = end - _STEP + bisect_left(range(end - _STEP, end), True, key=lambda at: period(at) != current)
            current = period(start)
            table.append((start, *current))
    return json.dumps([*table, (_LAST,)]).encode()
