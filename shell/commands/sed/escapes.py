"""The backslash escapes that sed decodes itself, before a regular expression or a replacement sees them."""

import re
from collections.abc import Callable

from shell.streams import to_bytes, to_text
from shell.text.single_bytes import join_characters

_CONTROLS = {"a": "\a", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v", "\n": "\n"}
_ESCAPE = re.compile(r"\\(?:d([0-9]{1,3})|o([0-7]{1,3})|x([0-9A-Fa-f]{1,2})|c(\\\\|[ -\[\]-~])|(.))", re.DOTALL)
_LISTED = {ord(char): f"\\{letter}" for char, letter in zip("\\\a\b\f\n\r\t\v", "\\abfnrtv", strict=True)}
_LISTING = [_LISTED.get(code, chr(code) if 32 <= code < 127 else f"\\{code:03o}") for code in range(256)]


def decode(text: str, *, decoded: Callable[[str], str] = str, other: Callable[[str], str] = str) -> str:
    """`decoded` is given each character that an escape stands for, and `other` each escape that is not ours."""
    if "\\" not in text:
        return text

    def convert(escape: re.Match[str]) -> str:
        decimal, octal, hexadecimal, control, letter = escape.groups()
        if letter:
            return decoded(_CONTROLS[letter]) if letter in _CONTROLS else other(escape[0])
        if control:
            return decoded(chr(ord(control[0].upper()) ^ 64))
        code = int(decimal) if decimal else int(octal, 8) if octal else int(hexadecimal, 16)
        return decoded(to_text(bytes([code & 0xFF])))

    # `\xc3\xa9` is one character.
    return join_characters(_ESCAPE.sub(convert, text))


def listing(text: str, width: int, column: int) -> tuple[str, int]:
    """Part of a line as `l` shows it, folded before `width` unless that is 0, and the column where it ends."""
    pieces = []
    for byte in to_bytes(text):
        shown = _LISTING[byte]
        if width and column + len(shown) >= width:
            pieces.append("\\\n")
            column = 0
        pieces.append(shown)
        column += len(shown)
    return "".join(pieces), column
