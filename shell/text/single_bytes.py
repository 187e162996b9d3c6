"""Text as a pattern sees it under `LC_ALL=C`: each byte past ASCII is a character of its own, and in no class."""

from shell.lazy_patterns import lazy_pattern
from shell.streams import to_bytes, to_text

BYTE_LOCALES = ("C", "POSIX")
_LONG_TEXT = 1024 * 1024
_STRAY_BYTE = lazy_pattern("[\udc80-\udcff]")


def split_characters(text: str) -> str:
    return text if text.isascii() else to_bytes(text).decode("ascii", "surrogateescape")


def join_characters(text: str) -> str:
    """Turn runs of stray bytes that are valid UTF-8 into their characters."""
    # Looking is slower than converting, but spares two copies.
    if text.isascii() or (len(text) > _LONG_TEXT and not has_stray_bytes(text)):
        return text
    return to_text(to_bytes(text))


def has_stray_bytes(text: str) -> bool:
    """Whether some bytes are not part of a character."""
    return not text.isascii() and _STRAY_BYTE.search(text) is not None
