"""What every translation shares: its result, its error, and the `regex` package's own syntax."""

import re
from typing import NamedTuple

#: Compiling has no timeout. It takes about 3 µs for each character, and unrolls `x{1000}` into 1,000 copies.
MAX_LENGTH = 200_000
_MAX_UNROLLED = 400_000
MAX_NESTING = 100
MAX_REPEAT = 32767
TOO_BIG = "Regular expression too big"

_ESCAPES = {ord(char): f"\\{char}" for char in "\\.^$*+?{}[]()|-&~#"}
_TOKENS = r"(?s)\\.|\[\^?\]?(?>\[:\^?\w+:\]|\\.|[^\]\\])*+\]?|\{([0-9]{1,9})(?:,[0-9]*)?\}|."


class PatternError(ValueError):
    """A pattern is malformed, or too large to compile."""


class Translation(NamedTuple):
    source: str
    #: The one text that the pattern matches, if it is that simple.
    literal: str | None = None
    #: Whether the first match that backtracking finds may not be the longest, where the dialect wants the longest.
    ambiguous: bool = False
    #: Whether it may match nothing, in a dialect where that does not count straight after another match.
    nullable: bool = False
    #: A quicker pattern that is found in just the same texts, such as `a` for `.*a+`.
    core: str | None = None
    #: Whether every match starts at `^` or ends at `$`, so that a line has at most one.
    anchored: bool = False
    #: Whether it treats each line of a text as if that were the whole text.
    by_line: bool = False
    #: Whether it calls itself, and so can fill any amount of memory on any text.
    recursive: bool = False
    #: Whether it is one repeated character at the end of each line, as in ` *$`, which is quicker to find backwards.
    trailing: bool = False


def escape_native(text: str) -> str:
    return text.translate(_ESCAPES)


def small_number(digits: str) -> int:
    """The value of ASCII digits, or one that is past every limit."""
    return int(digits) if len(digits) < 10 else 10**9


def check_size(source: str) -> int:
    """Refuse a native pattern that would take too long to compile. Gives its size once repeats are unrolled."""
    if len(source) > MAX_LENGTH:
        raise PatternError(TOO_BIG)
    if "{" not in source and "+" not in source and source.count("(") <= MAX_NESTING:
        return len(source)
    enclosing: list[int] = []
    size = last = 0
    for token in re.finditer(_TOKENS, source):
        if token[0] == "(":
            enclosing.append(size)
            size = last = 0
        elif token[0] == ")" and enclosing:
            size, last = size + 1 + enclosing.pop(), size + 1
        elif token[1] or token[0] == "+":
            # `x+` is compiled as `xx*`, and `x{2,}` as `xxx*`.
            added = last * int(token[1] or 1)
            size, last = size + added, last + added
        elif token[0] not in ("*", "?"):
            last = 1 + len(token[0]) // 8
            size += last
        if size > _MAX_UNROLLED or len(enclosing) > MAX_NESTING:
            raise PatternError(TOO_BIG)
    return size
