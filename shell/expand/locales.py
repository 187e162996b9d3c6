"""Under `LC_ALL=C` each byte is a character, for lengths, slices and patterns."""

from shell.state.shell import State
from shell.text.single_bytes import BYTE_LOCALES, split_characters


def counts_bytes(state: State) -> bool:
    values = state.variables.values
    return (values.get("LC_ALL") or values.get("LC_CTYPE") or values.get("LANG") or "C") in BYTE_LOCALES


def characters(state: State, text: str) -> str:
    """`text` with one code point for each of the locale's characters."""
    if text.isascii() or not counts_bytes(state):
        return text
    state.budget.charge(3 * text.__sizeof__())
    return split_characters(text)
