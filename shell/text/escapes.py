"""Backslash escapes, in bash's four flavours: `$'…'`, `echo -e`, `%b` and a printf format."""

import re

from shell.costs import ESCAPE_COST
from shell.lazy_patterns import lazy_pattern
from shell.streams import to_bytes, to_text
from shell.text.single_bytes import join_characters

_LETTERS = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))
_COMMON = r"[abeEfnrtv\\]|x[0-9a-fA-F]{1,2}|u[0-9a-fA-F]{1,4}|U[0-9a-fA-F]{1,8}"
_ANSI_C = lazy_pattern(rf"""\\({_COMMON}|['"?]|[0-7]{{1,3}}|x\{{[0-9a-fA-F]*\}}?|c\\\\|c.)""", re.DOTALL)
_FORMAT = lazy_pattern(rf"""\\({_COMMON}|['"?]|[0-7]{{1,3}})""")
# In these two, `\c` swallows the rest of the text.
_ECHO = lazy_pattern(rf"\\({_COMMON}|0[0-7]{{0,3}}|c.*)", re.DOTALL)
_ARGUMENT = lazy_pattern(rf"\\({_COMMON}|0?[0-7]{{1,3}}|c.*)", re.DOTALL)


def decoding_cost(text: str) -> int:
    """The bytes to charge before decoding a text whose size a script controls."""
    return len(text) + ESCAPE_COST * text.count("\\")


def decode_ansi_c(text: str) -> str:
    """The value of `$'text'`, which a NUL ends."""
    return _decoded(_ANSI_C.split(text)).partition("\0")[0]


def decode_format(text: str) -> str:
    """The literal text of a printf format."""
    return _decoded(_FORMAT.split(text))


def decode_echo(text: str) -> tuple[str, bool]:
    r"""What `echo -e` prints, and whether `\c` ended all output."""
    return _decoded_until_stop(_ECHO.split(text))


def decode_argument(text: str) -> tuple[str, bool]:
    r"""What `%b` prints, and whether `\c` ended all output."""
    return _decoded_until_stop(_ARGUMENT.split(text))


def byte_character(value: int) -> str:
    """The low byte of a number, as text."""
    value &= 0xFF
    return chr(value if value < 0x80 else 0xDC00 + value)


def _decoded_until_stop(pieces: list[str]) -> tuple[str, bool]:
    stopped = len(pieces) > 1 and pieces[-2][0] == "c"
    return _decoded(pieces[:-2] if stopped else pieces), stopped


def _decoded(pieces: list[str]) -> str:
    """Join text and escapes, which alternate."""
    if len(pieces) == 1:
        return pieces[0]
    pieces[1::2] = [_LETTERS.get(escape) or _numeric(escape) for escape in pieces[1::2]]
    return join_characters("".join(pieces))


def _numeric(escape: str) -> str:
    kind, rest = escape[0], escape[1:]
    if kind == "x":
        return byte_character(int(rest.strip("{}")[-2:] or "0", 16))
    if kind in "uU":
        return _code_point(int(rest, 16))
    if kind == "c":
        data = to_bytes(rest[0])
        return "\x7f" if rest == "?" else chr(data[0] & 0x1F) + to_text(data[1:])
    return byte_character(int(escape, 8))


def _code_point(value: int) -> str:
    """bash encodes surrogates and values past Unicode too, by the original UTF-8 scheme of up to six bytes."""
    if value < 0xD800 or 0xE000 <= value <= 0x10FFFF:
        return chr(value)
    if value >> 31:
        return ""
    trailing = (value.bit_length() - 2) // 5
    lead = 0xFF80 >> trailing | value >> 6 * trailing
    tail = (0x80 | value >> 6 * place & 0x3F for place in reversed(range(trailing)))
    return "".join(map(byte_character, (lead, *tail)))
