"""Under `LC_ALL=C` each byte is a character, for lengths, slices and patterns."""

from shell.state.shell import State
from shell.text.single_bytes import BYTE_LOCALES, join_characters, split_characters

_LONGEST_CHARACTER = 4


def counts_bytes(state: State) -> bool:
    values = state.variables.values
    return (values.get("LC_ALL") or values.get("LC_CTYPE") or values.get("LANG") or "C") in BYTE_LOCALES


def characters(state: State, text: str) -> str:
    """`text` with one code point for each of the locale's characters."""
    if text.isascii() or not counts_bytes(state):
        return text
    state.budget.charge(3 * text.__sizeof__())
    return split_characters(text)


def starts_within_character(text: str) -> bool:
    """Whether the text before it may hold the first bytes of its first character."""
    return "\udc80" <= text[:1] <= "\udcbf"


def rejoin_characters(text: str, seam: int) -> str:
    """`text` with the stray bytes from just before `seam` onwards made into characters."""
    start = max(0, seam - _LONGEST_CHARACTER)
    return text[:start] + join_characters(text[start:])
