"""Splits the text of `date -d` into numbers, words and punctuation."""

import re
from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import NamedTuple

from shell.text.times import MONTHS, WEEKDAYS

BILLION = 10**9


class Kind(Enum):
    NUMBER = auto()
    SIGNED = auto()
    #: These two hold nanoseconds.
    DECIMAL = auto()
    SIGNED_DECIMAL = auto()
    MONTH = auto()
    WEEKDAY = auto()
    MERIDIAN = auto()
    ORDINAL = auto()
    DAY_SHIFT = auto()
    AGO = auto()
    #: Units hold their size in months, days or seconds.
    MONTHS = auto()
    DAYS = auto()
    SECONDS = auto()
    #: Zones hold their offset in seconds. A local one is a name that the current zone uses.
    ZONE = auto()
    SUMMER_ZONE = auto()
    LOCAL_ZONE = auto()
    LOCAL_SUMMER_ZONE = auto()
    DST = auto()
    #: Joins a date to a time, or is a military zone.
    T = auto()
    AT = auto()
    COLON = auto()
    COMMA = auto()
    SLASH = auto()
    END = auto()


class Token(NamedTuple):
    kind: Kind
    value: int = 0
    digits: int = 0
    #: Tells `-00:30` from `+00:30`.
    negative: bool = False


def _table(kind: Kind, entries: str, scale: int = 1) -> dict[str, Token]:
    pairs = (entry.split("=") for entry in entries.split())
    return {name: Token(kind, int(float(value) * scale)) for name, value in pairs}


def _calendar_names(kind: Kind, names: tuple[str, ...], first: int) -> dict[str, Token]:
    return {
        spelling.upper(): Token(kind, number)
        for number, name in enumerate(names, first)
        for spelling in (name, name[:3], f"{name[:3]}.")
    }


_UNITS = (
    _table(Kind.MONTHS, "YEAR=12 MONTH=1")
    | _table(Kind.DAYS, "FORTNIGHT=14 WEEK=7 DAY=1")
    | _table(Kind.SECONDS, "HOUR=3600 MINUTE=60 MIN=60 SECOND=1 SEC=1")
)
_UNIVERSAL_ZONES = _table(Kind.ZONE, "GMT=0 UT=0 UTC=0")
_ZONES = _table(
    Kind.ZONE,
    "WET=0 ART=-3 BRT=-3 NST=-3.5 AST=-4 CLT=-4 EST=-5 CST=-6 MST=-7 PST=-8 AKST=-9 HST=-10 HAST=-10 SST=-12 WAT=1 "
    "CET=1 MET=1 MEZ=1 EET=2 CAT=2 SAST=2 EAT=3 MSK=3 IST=5.5 SGT=8 KST=9 JST=9 GST=10 NZST=12",
    3600,
) | _table(
    Kind.SUMMER_ZONE,
    "WEST=1 BST=1 BRST=-2 NDT=-2.5 ADT=-3 CLST=-3 EDT=-4 CDT=-5 MDT=-6 PDT=-7 AKDT=-8 HADT=-9 CEST=2 MEST=2 MESZ=2 "
    "EEST=3 MSD=4 NZDT=13",
    3600,
)
_WORDS = {
    **_calendar_names(Kind.MONTH, MONTHS, 1),
    **_calendar_names(Kind.WEEKDAY, WEEKDAYS, 0),
    **_table(Kind.MONTH, "SEPT=9"),
    **_table(Kind.WEEKDAY, "TUES=2 WEDNES=3 THUR=4 THURS=4"),
    **_table(Kind.MERIDIAN, "AM=0 A.M.=0 PM=12 P.M.=12"),
    **_table(Kind.DAY_SHIFT, "TOMORROW=1 YESTERDAY=-1 TODAY=0 NOW=0"),
    **_table(Kind.AGO, "AGO=-1 HENCE=1"),
    # There is no "second": that is a unit.
    **_table(Kind.ORDINAL, "LAST=-1 THIS=0 NEXT=1 FIRST=1 THIRD=3 FOURTH=4 FIFTH=5 SIXTH=6 SEVENTH=7 EIGHTH=8"),
    **_table(Kind.ORDINAL, "NINTH=9 TENTH=10 ELEVENTH=11 TWELFTH=12"),
    **_UNITS,
    **{f"{name}S": unit for name, unit in _UNITS.items()},
    **_UNIVERSAL_ZONES,
    **{letter: Token(Kind.ZONE, hours * 3600) for hours, letter in enumerate("YXWVUTSRQPONZABCDEFGHIKLM", -12)},
    "T": Token(Kind.T, -7 * 3600),
    "DST": Token(Kind.DST),
    "@": Token(Kind.AT),
    ":": Token(Kind.COLON),
    ",": Token(Kind.COMMA),
    "/": Token(Kind.SLASH),
}
# A sign that no number follows is ignored.
_TOKEN = re.compile(r"(?:([-+])\s*+)?(\d+)(?:[.,](\d+))?|([A-Za-z][A-Za-z.]*|[^-+\s])", re.ASCII)
_PARENTHESES = re.compile(r"([()])")


def tokenize(text: str, local_zone: Callable[[str], Token | None]) -> Iterator[Token]:
    """Raises ValueError for what is no part of a date. `local_zone` looks up the current zone's own names."""
    for sign, whole, fraction, word in _TOKEN.findall(_without_comments(text) if "(" in text else text):
        if word:
            yield _WORDS.get(word.upper()) or _zone(word.upper().replace(".", ""), local_zone)
            continue
        value = int(whole)
        if value >= 2**63:
            raise ValueError("number too large")
        if not fraction:
            yield Token(Kind.SIGNED if sign else Kind.NUMBER, -value if sign == "-" else value, len(whole), sign == "-")
            continue
        value = value * BILLION + int(fraction[:9].ljust(9, "0"))
        if sign == "-":  # Excess digits are cut towards minus infinity.
            value = -value - bool(fraction[9:].strip("0"))
        yield Token(Kind.SIGNED_DECIMAL if sign else Kind.DECIMAL, value)


def _zone(name: str, local_zone: Callable[[str], Token | None]) -> Token:
    if (token := _UNIVERSAL_ZONES.get(name) or local_zone(name) or _ZONES.get(name)) is None:
        raise ValueError(f"unknown word {name}")
    return token


def _without_comments(text: str) -> str:
    kept = []
    depth = 0
    for piece in _PARENTHESES.split(text):
        if piece == "(":
            depth += 1
        elif not depth:
            kept.append(piece)
        elif piece == ")":
            depth -= 1
    return " ".join(kept)
