"""Reads dates as GNU `date -d` does, quirks included: in `10:00 +1 day`, the `+1` is a time zone."""

import re
from collections.abc import Iterable
from datetime import UTC, tzinfo

from shell.text import zones
from shell.text.date_words import BILLION, Kind, Token, tokenize
from shell.text.times import DAY, LocalTime, days_since_epoch, local_time

_OWN_ZONE = re.compile(r'\s*TZ="([^"\\]*)"')
_LONGEST_TEXT = 2000
#: C keeps the year in an int.
_LATEST = days_since_epoch(2**31 + 1900, 1, 1) * DAY - 1
_EARLIEST = days_since_epoch(1900 - 2**31, 1, 1) * DAY
_UNITS = (Kind.MONTHS, Kind.DAYS, Kind.SECONDS)
_END = Token(Kind.END)


def parse_date(text: str, now: float, zone: tzinfo) -> tuple[int, int]:
    """Seconds since the epoch, and nanoseconds. Raises ValueError for anything that is not understood."""
    if len(text) > _LONGEST_TEXT:
        raise ValueError("too long")
    if match := _OWN_ZONE.match(text):
        text, zone = text[match.end() :], zones.zone(match[1])
    today = local_time(int(now // 1), zone)
    items = _Items(tokenize(text, lambda name: _local_zone(name, today, zone)))
    total = items.read_timestamp()
    if total is None:
        items.read_all()
        total = _instant(items, today, int(now % 1 * BILLION), zone)
    seconds, nanoseconds = divmod(total, BILLION)
    _require(_EARLIEST <= seconds <= _LATEST, "out of range")
    return seconds, nanoseconds


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def _local_zone(name: str, today: LocalTime, zone: tzinfo) -> Token | None:
    for quarter in range(4):
        probe = local_time(today.epoch + quarter * 90 * DAY, zone)
        if probe.abbreviation == name:
            return Token(Kind.LOCAL_SUMMER_ZONE if probe.is_summer else Kind.LOCAL_ZONE, probe.offset)
    return None


class _Items:
    """What a text says: at most one date, time, weekday and zone, in any order, and any number of relative parts."""

    def __init__(self, tokens: Iterable[Token]) -> None:
        self._ahead = [*tokens, _END, _END][::-1]
        self.year: int | None = None
        self.month_and_day: tuple[int, int] | None = None
        #: Nanoseconds since midnight.
        self.time: int | None = None
        #: The weekday, and which of its occurrences.
        self.weekday: tuple[int, int] | None = None
        self.zone: Token | None = None
        self.is_relative = False
        #: How far to move in months, days and nanoseconds.
        self.shift = dict.fromkeys(_UNITS, 0)

    def read_timestamp(self) -> int | None:
        """`@seconds`, in nanoseconds. Nothing may stand beside it."""
        if not self._accept(Kind.AT):
            return None
        value = _nanoseconds(self._expect(Kind.NUMBER, Kind.SIGNED, Kind.DECIMAL, Kind.SIGNED_DECIMAL))
        self._expect(Kind.END)
        return value

    def read_all(self) -> None:
        while (token := self._ahead.pop()) is not _END:
            match token.kind:
                case Kind.NUMBER:
                    self._after_number(token)
                case Kind.ORDINAL if weekday := self._accept(Kind.WEEKDAY):
                    self._set_weekday(weekday, token.value)
                case Kind.ORDINAL | Kind.SIGNED:
                    self._move(token.value * self._direction(unit := self._expect(*_UNITS)), unit.kind)
                case Kind.DECIMAL | Kind.SIGNED_DECIMAL:
                    _require((unit := self._expect(Kind.SECONDS)).value == 1, "only seconds may have a fraction")
                    self._move(0, unit.kind)
                    self.shift[unit.kind] += token.value * self._direction(unit)
                case Kind.MONTHS | Kind.DAYS | Kind.SECONDS:
                    self._move(self._direction(token), token.kind)
                case Kind.DAY_SHIFT:
                    self._move(token.value, Kind.DAYS)
                case Kind.MONTH:
                    self._after_month(token.value)
                case Kind.WEEKDAY:
                    self._accept(Kind.COMMA)
                    self._set_weekday(token, 0)
                case Kind.ZONE | Kind.T | Kind.SUMMER_ZONE | Kind.LOCAL_ZONE | Kind.LOCAL_SUMMER_ZONE:
                    self._after_zone(token)
                case _:
                    raise ValueError("out of place")

    def _accept(self, *kinds: Kind) -> Token | None:
        return self._ahead.pop() if self._ahead[-1].kind in kinds else None

    def _expect(self, *kinds: Kind) -> Token:
        if (token := self._accept(*kinds)) is None:
            raise ValueError("incomplete")
        return token

    def _after_number(self, number: Token) -> None:
        following = self._ahead[-1].kind
        if following is Kind.SIGNED and self._ahead[-2].kind is Kind.SIGNED:  # 2024-03-05
            self._set_date(number, -self._ahead.pop().value, -self._ahead.pop().value)
            if self._accept(Kind.T):
                hour = self._expect(Kind.NUMBER)
                _require(self._ahead[-1].kind in (Kind.COLON, Kind.SIGNED), "incomplete")
                self._after_hour(hour.value, meridian_allowed=False)
        elif self._at_signed_move():  # 20240305 -7 days
            self._bare_number(number)
            self._signed_move()
        elif following in (Kind.COLON, Kind.MERIDIAN, Kind.SIGNED):
            self._after_hour(number.value)
        elif self._accept(Kind.SLASH):
            self._after_slash(number)
        elif month := self._accept(Kind.MONTH):  # 5 Mar 2024, 5-Mar-2024
            year = self._accept(Kind.NUMBER, Kind.SIGNED)
            self._set_date(year and _undashed(year), month.value, number.value)
        elif weekday := self._accept(Kind.WEEKDAY):
            self._set_weekday(weekday, number.value)
        elif unit := self._accept(*_UNITS):
            self._move(number.value * self._direction(unit), unit.kind)
        else:
            self._bare_number(number)

    def _bare_number(self, number: Token) -> None:
        value, digits = number.value, number.digits
        lacks_year = self.month_and_day and self.year is None and not self.is_relative
        if lacks_year and (self.time is not None or digits > 2):
            self.year = _full_year(number)
        elif digits > 4:
            self._set_date(Token(Kind.NUMBER, value // 10000, digits - 4), value // 100 % 100, value % 100)
        else:
            self._set_time(*(divmod(value, 100) if digits > 2 else (value, 0)), 0)

    def _after_hour(self, hour: int, *, meridian_allowed: bool = True) -> None:
        minute = nanoseconds = 0
        if self._accept(Kind.COLON):
            minute = self._expect(Kind.NUMBER).value
            if self._accept(Kind.COLON):
                nanoseconds = _nanoseconds(self._expect(Kind.NUMBER, Kind.DECIMAL))
        if meridian_allowed and (meridian := self._accept(Kind.MERIDIAN)):
            _require(1 <= hour <= 12, "no such hour")
            hour = hour % 12 + meridian.value
        elif offset := self._accept(Kind.SIGNED):
            self._set_zone(Token(Kind.ZONE, self._offset(offset)))
        self._set_time(hour, minute, nanoseconds)

    def _after_slash(self, first: Token) -> None:
        second = self._expect(Kind.NUMBER)
        third = self._accept(Kind.SLASH) and self._expect(Kind.NUMBER)
        if third and first.digits >= 4:
            self._set_date(first, second.value, third.value)
        else:
            self._set_date(third, first.value, second.value)

    def _after_month(self, month: int) -> None:
        if day := self._accept(Kind.SIGNED):  # Mar-5-2024
            self._set_date(_undashed(self._expect(Kind.SIGNED)), month, -day.value)
        else:
            day = self._expect(Kind.NUMBER)
            self._set_date(self._accept(Kind.COMMA) and self._expect(Kind.NUMBER), month, day.value)

    def _after_zone(self, zone: Token) -> None:
        if zone.kind in (Kind.LOCAL_ZONE, Kind.LOCAL_SUMMER_ZONE):
            if self._accept(Kind.DST):
                zone = zone._replace(kind=Kind.LOCAL_SUMMER_ZONE)
            self._set_zone(zone)
            return
        offset = zone.value
        if zone.kind is not Kind.SUMMER_ZONE and self._at_signed_move():
            self._signed_move()
        elif zone.kind is Kind.ZONE:
            if correction := self._accept(Kind.SIGNED):
                offset += self._offset(correction)
            elif self._accept(Kind.DST):
                offset += 3600
        self._set_zone(Token(Kind.ZONE, offset))

    def _offset(self, number: Token) -> int:
        """`+5`, `+0530` or `+05:30`, in seconds."""
        hours, minutes = abs(number.value), 0
        if self._accept(Kind.COLON):
            minutes = self._expect(Kind.NUMBER).value
        elif number.digits > 2:
            hours, minutes = divmod(hours, 100)
        seconds = hours * 3600 + minutes * 60
        _require(seconds <= DAY, "no such zone")
        return -seconds if number.negative else seconds

    def _at_signed_move(self) -> bool:
        return self._ahead[-1].kind is Kind.SIGNED and self._ahead[-2].kind in _UNITS

    def _signed_move(self) -> None:
        """Read the likes of `-7 days` after a number or a zone, where no `ago` may follow."""
        count, unit = self._ahead.pop(), self._ahead.pop()
        self._move(count.value * unit.value, unit.kind)

    def _direction(self, unit: Token) -> int:
        """The size of a unit, negated by an `ago` after it."""
        ago = self._accept(Kind.AGO)
        return unit.value * ago.value if ago else unit.value

    def _move(self, amount: int, unit: Kind) -> None:
        self.is_relative = True
        self.shift[unit] += amount * BILLION if unit is Kind.SECONDS else amount

    def _set_date(self, year: Token | None, month: int, day: int) -> None:
        _require(self.month_and_day is None, "two dates")
        self.year, self.month_and_day = _full_year(year) if year else None, (month, day)

    def _set_time(self, hour: int, minute: int, nanoseconds: int) -> None:
        _require(self.time is None, "two times")
        _require(hour < 24 and minute < 60 and nanoseconds < 60 * BILLION, "no such time")
        self.time = (hour * 3600 + minute * 60) * BILLION + nanoseconds

    def _set_weekday(self, weekday: Token, ordinal: int) -> None:
        _require(self.weekday is None, "two weekdays")
        self.weekday = weekday.value, ordinal

    def _set_zone(self, zone: Token) -> None:
        _require(self.zone is None, "two zones")
        self.zone = zone


def _nanoseconds(seconds: Token) -> int:
    return seconds.value * BILLION if seconds.kind in (Kind.NUMBER, Kind.SIGNED) else seconds.value


def _undashed(year: Token) -> Token:
    return year._replace(value=-year.value) if year.kind is Kind.SIGNED else year


def _full_year(year: Token) -> int:
    if year.digits == 2 and year.value >= 0:
        return year.value + (2000 if year.value < 69 else 1900)
    return abs(year.value)


def _instant(items: _Items, today: LocalTime, nanoseconds: int, zone: tzinfo) -> int:
    """Nanoseconds since the epoch. Months and days move on the calendar, and smaller units in real time."""
    is_absolute = bool(items.month_and_day or items.weekday or items.time is not None)
    if is_absolute or not items.is_relative:
        clock, nanoseconds = divmod(items.time or 0, BILLION)
    else:
        clock = today.hour * 3600 + today.minute * 60 + today.second
    year = today.year if items.year is None else items.year
    month, day = items.month_and_day or (today.month, today.day)
    days = days_since_epoch(year, month, day)
    _require(
        1 <= month <= 12 and day >= 1 and (day <= 28 or days < days_since_epoch(year, month + 1, 1)), "no such day"
    )

    # Summer or standard time may be settled already, by a local zone's name or by being relative to now.
    is_summer, offset = (None, 0) if is_absolute or not items.is_relative else (today.is_summer, today.offset)
    if items.zone is not None and items.zone.kind is not Kind.ZONE:
        is_summer, offset = items.zone.kind is Kind.LOCAL_SUMMER_ZONE, items.zone.value
    elif items.zone is not None:
        is_summer, offset, zone = None, items.zone.value, UTC
        clock -= offset
    moment = _at_wall_time(days * DAY + clock, zone, offset)
    _require(moment.epoch + moment.offset == days * DAY + clock, "the clocks skip that time")
    _require(is_summer in (None, moment.is_summer), "that zone is not in use then")

    moved = days
    if items.weekday and not items.month_and_day:
        weekday, ordinal = items.weekday
        ahead = (weekday - 4 - days) % 7  # The epoch was a Thursday.
        moved += ahead + 7 * (ordinal - (ordinal > 0 and ahead > 0))
    if months := items.shift[Kind.MONTHS]:
        start = local_time(moved * DAY, UTC)
        moved = days_since_epoch(start.year, start.month + months, start.day)
    moved += items.shift[Kind.DAYS]
    seconds = moment.epoch
    if moved != days:
        later = _at_wall_time(moved * DAY + clock, zone, moment.offset)
        seconds = later.epoch if is_summer in (None, later.is_summer) else seconds + (moved - days) * DAY
    return seconds * BILLION + nanoseconds + items.shift[Kind.SECONDS]


def _at_wall_time(wall: int, zone: tzinfo, offset: int) -> LocalTime:
    """When the zone's clocks show `wall`. As in `mktime`, a first guess at the offset settles a repeated hour."""
    tried = []
    for _ in range(3):
        moment = local_time(wall - offset, zone)
        if moment.offset == offset:
            return moment
        offset = moment.offset
        tried.append(offset)
    return local_time(wall - min(tried[1:]), zone)  # A skipped time moves forward.
