"""Changing case as the C library does: a character whose other case is longer, such as `ß`, is kept."""

from collections.abc import Callable


def _one_for_one(convert: Callable[[str], str]) -> Callable[[str], str]:
    def run(text: str) -> str:
        if text.isascii():
            return convert(text)
        return text.translate({ord(char): new for char in set(text) if len(new := convert(char)) == 1})

    return run


upper_case = _one_for_one(str.upper)
lower_case = _one_for_one(str.lower)
swapped_case = _one_for_one(str.swapcase)
