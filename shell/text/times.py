"""The calendar for any year, and `strftime` with GNU's flags."""

import re
from collections.abc import Callable
from datetime import date, tzinfo
from typing import NamedTuple

from shell.budget import Budget
from shell.caches import parse_cache
from shell.costs import CONVERSION_COST, character_size
from shell.text.formats import parse_count
from shell.text.zones import at_time

MONTHS = tuple(
    "January February March April May June July August September October November December".split()  # noqa: SIM905
)
WEEKDAYS = ("Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday")
DAY = 86400

_EPOCH_ORDINAL = date(1970, 1, 1).toordinal()
# The calendar repeats every 400 years, which takes `datetime` past its years 1 to 9999.
_CYCLE_DAYS = 146097
_CYCLE = _CYCLE_DAYS * DAY
_EARLIEST, _LATEST = -4 * _CYCLE, 19 * _CYCLE


class LocalTime(NamedTuple):
    """An instant as a clock in some zone shows it. `weekday` counts from Sunday, 0, and `yearday` from 1."""

    year: int
    month: int
    day: int
    hour: int
    minute: int
    second: int
    weekday: int
    yearday: int
    offset: int
    abbreviation: str
    is_summer: bool
    epoch: int


def local_time(seconds: int, zone: tzinfo) -> LocalTime:
    cycles = 0
    if seconds < _EARLIEST:
        cycles = (seconds - _EARLIEST) // _CYCLE
    elif seconds > _LATEST:
        cycles = (seconds - _LATEST) // _CYCLE + 1
    moment = at_time(seconds - cycles * _CYCLE, zone)
    year, month, day, offset = moment.year, moment.month, moment.day, moment.utcoffset()
    return LocalTime(
        year + 400 * cycles,
        month,
        day,
        moment.hour,
        moment.minute,
        moment.second,
        moment.isoweekday() % 7,
        moment.toordinal() - date(year, 1, 1).toordinal() + 1,
        int(offset.total_seconds()) if offset else 0,
        moment.tzname() or "",
        bool(moment.dst()),
        seconds,
    )


def days_since_epoch(year: int, month: int, day: int) -> int:
    """The month and the day may be out of range, and carry over."""
    years, month = divmod(month - 1, 12)
    cycles, year = divmod(year + years - 1, 400)
    return date(year + 1, month + 1, 1).toordinal() + cycles * _CYCLE_DAYS + day - 1 - _EPOCH_ORDINAL


def _iso_week(time: LocalTime) -> tuple[int, int]:
    cycles, year = divmod(time.year - 400, 400)
    iso_year, week, _ = date(year + 400, time.month, time.day).isocalendar()
    return iso_year + 400 * cycles, week


# Each number's value, its usual width and its usual padding flag.
_NUMBERS: dict[str, tuple[Callable[[LocalTime], int], int, str]] = {
    "C": (lambda time: int(time.year / 100), 2, "0"),
    "d": (lambda time: time.day, 2, "0"),
    "e": (lambda time: time.day, 2, "_"),
    "g": (lambda time: abs(_iso_week(time)[0]) % 100, 2, "0"),
    "G": (lambda time: _iso_week(time)[0], 4, "0"),
    "H": (lambda time: time.hour, 2, "0"),
    "I": (lambda time: time.hour % 12 or 12, 2, "0"),
    "j": (lambda time: time.yearday, 3, "0"),
    "k": (lambda time: time.hour, 2, "_"),
    "l": (lambda time: time.hour % 12 or 12, 2, "_"),
    "m": (lambda time: time.month, 2, "0"),
    "M": (lambda time: time.minute, 2, "0"),
    "q": (lambda time: (time.month + 2) // 3, 1, "0"),
    "s": (lambda time: time.epoch, 1, "0"),
    "S": (lambda time: time.second, 2, "0"),
    "u": (lambda time: time.weekday or 7, 1, "0"),
    "U": (lambda time: (time.yearday + 6 - time.weekday) // 7, 2, "0"),
    "V": (lambda time: _iso_week(time)[1], 2, "0"),
    "w": (lambda time: time.weekday, 1, "0"),
    "W": (lambda time: (time.yearday + 6 - (time.weekday + 6) % 7) // 7, 2, "0"),
    "y": (lambda time: abs(time.year) % 100, 2, "0"),
    "Y": (lambda time: time.year, 4, "0"),
}
_WORDS: dict[str, Callable[[LocalTime], str]] = {
    "a": lambda time: WEEKDAYS[time.weekday][:3],
    "A": lambda time: WEEKDAYS[time.weekday],
    "b": lambda time: MONTHS[time.month - 1][:3],
    "B": lambda time: MONTHS[time.month - 1],
    "h": lambda time: MONTHS[time.month - 1][:3],
    "n": lambda time: "\n",
    "p": lambda time: "AM" if time.hour < 12 else "PM",
    "P": lambda time: "am" if time.hour < 12 else "pm",
    "t": lambda time: "\t",
    "Z": lambda time: time.abbreviation,
}
_COMPOUNDS = {
    "c": "%a %b %e %H:%M:%S %-Y",
    "D": "%m/%d/%y",
    "r": "%I:%M:%S %p",
    "R": "%H:%M",
    "T": "%H:%M:%S",
    "x": "%m/%d/%y",
    "X": "%H:%M:%S",
}
# The conversions that take each of the locale modifiers, which change nothing here.
_MODIFIABLE = {"E": "cCnpPqrRstTuxXyYzZ", "O": "bBCdeghGHIjklmMnNpPrRsStTuUVwWyzZ"}
_DIRECTIVE = re.compile(r"%%|%([-_0+^#]*)([0-9]*)([EO]?)(:{1,3}(?=z)|)([^%]?)")
_LONGEST_CACHED = 200


class _Directive(NamedTuple):
    text: str
    flags: str
    #: The last of the flags `- _ 0 +`, or "".
    padding: str
    width: int | None
    colons: int
    conversion: str


def strftime(
    budget: Budget,
    format: str,
    seconds: float,
    zone: tzinfo,
    nanoseconds: int | None = None,
    *,
    libc: bool = False,
) -> str:
    """Format a finite time as GNU date does. With `libc`, `%N`, `%q` and `%:z` are plain text, as in bash and gawk."""
    whole = int(seconds // 1)
    if nanoseconds is None:
        nanoseconds = int((seconds - whole) * 1e9)
    return _formatted(budget, format, local_time(whole, zone), nanoseconds, libc)


def _formatted(budget: Budget, format: str, time: LocalTime, nanoseconds: int = 0, libc: bool = False) -> str:
    if len(format) > _LONGEST_CACHED:
        budget.charge(len(format) + CONVERSION_COST * format.count("%"))
        parts, size = _parse(format, libc)
    else:
        parts, size = _parse_cached(format, libc)
    budget.charge(size * character_size(format))
    return "".join([part if isinstance(part, str) else _converted(budget, part, time, nanoseconds) for part in parts])


def _parse(format: str, libc: bool) -> tuple[list[str | _Directive], int]:
    """The parts of a format, and the sum of its widths."""
    parts: list[str | _Directive] = []
    position = size = 0
    for match in _DIRECTIVE.finditer(format):
        if match.start() > position:
            parts.append(format[position : match.start()])
        position = match.end()
        if match[0] == "%%":
            parts.append("%")
            continue
        flags, digits, modifier, colons, conversion = match.groups()
        if (modifier and conversion not in _MODIFIABLE[modifier]) or (libc and (colons or conversion in "Nq")):
            conversion = ""
        width = parse_count(digits) if digits else None
        size += width or 0
        parts.append(_Directive(match[0], flags, flags.rstrip("^#")[-1:], width, len(colons), conversion))
    return [*parts, format[position:]], size


_parse_cached = parse_cache(256)(_parse)


def _converted(budget: Budget, directive: _Directive, time: LocalTime, nanoseconds: int) -> str:
    text, flags, padding, width, _, conversion = directive
    if conversion in _NUMBERS:
        return _number(conversion, time, padding, width)
    if conversion == "F":
        year = _number("Y", time, padding, max(0, (width or 0) - 6)) if padding or width else _number("Y", time, "+", 4)
        return f"{year}-{time.month:02}-{time.day:02}"
    if conversion == "N":
        return _fraction(nanoseconds, directive)
    if conversion == "z":
        return _offset(time, directive)
    if conversion in _COMPOUNDS:
        budget.checkpoint()
        text = _formatted(budget, _COMPOUNDS[conversion].replace("%y", f"%{padding * (conversion == 'D')}y"), time)
    elif conversion in _WORDS:
        text = _WORDS[conversion](time)
    if "#" in flags and conversion in _WORDS:
        text = text.lower() if conversion in "pPZ" else text.upper()
    elif "^" in flags and conversion != "P":
        text = text.upper()
    return text.rjust(width, "0" if padding in ("0", "+") else " ") if width and padding != "-" else text


def _number(conversion: str, time: LocalTime, padding: str, width: int | None) -> str:
    read, usual_width, usual_padding = _NUMBERS[conversion]
    value = read(time)
    digits = str(value)
    if width is None:
        width = usual_width
    if conversion == "C" and time.year < 0:
        digits = f"-{-value}"
    elif padding == "+" and conversion in "CgGyY" and value >= 0 and max(width, len(digits)) > usual_width:
        digits = "+" + digits
    return _padded(digits, padding or usual_padding, width)


def _padded(digits: str, padding: str, width: int) -> str:
    return digits if padding == "-" else digits.rjust(width) if padding == "_" else digits.zfill(width)


def _fraction(nanoseconds: int, directive: _Directive) -> str:
    width = directive.width or 9
    digits = f"{nanoseconds:09}"[:width]
    if directive.padding in ("-", "_") and directive.text != "%-N":
        digits = digits.rstrip("0") or "0"
        return digits if directive.padding == "-" else digits.ljust(width)
    return digits.ljust(width, "0")


def _offset(time: LocalTime, directive: _Directive) -> str:
    minutes, seconds = divmod(abs(time.offset), 60)
    hours, minutes = divmod(minutes, 60)
    colons = directive.colons
    if colons == 3 and (minutes or seconds):
        colons = 2 if seconds else 1
    digits, usual_width = (
        (str(hours * 100 + minutes), 5),
        (f"{hours}:{minutes:02}", 6),
        (f"{hours}:{minutes:02}:{seconds:02}", 9),
        (str(hours), 3),
    )[colons]
    sign = "-" if time.offset < 0 or time.abbreviation == "-00" else "+"
    return _padded(sign + digits, directive.padding, directive.width or usual_width)
