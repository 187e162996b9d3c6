"""How many terminal columns text takes up, as `wcwidth` has it."""

from functools import lru_cache
from unicodedata import category, east_asian_width

_PRINTABLE = bytes(range(32, 127))


def is_plain(text: str) -> bool:
    """Whether it is all printable ASCII. On long texts this is several times quicker than `str.isprintable`."""
    return text.isascii() and not text.encode().translate(None, _PRINTABLE)


def display_width(text: str) -> int:
    return len(text) if text.isascii() and text.isprintable() else sum(map(character_width, text))


@lru_cache(maxsize=4096)
def character_width(character: str) -> int:
    if category(character) in ("Mn", "Me", "Cf", "Cc", "Cs", "Cn", "Zl", "Zp") or "\u1160" <= character <= "\u11ff":
        return int(character == "\xad")
    return 2 if east_asian_width(character) in "WF" else 1
