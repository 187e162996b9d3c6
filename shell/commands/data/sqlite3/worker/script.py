"""Cuts input into dot commands and SQL, and those into words and statements."""

import re
import sqlite3
from collections.abc import Iterator

_COMMENT = r"--[^\n]*+|/\*.*?(?:\*/|\Z)"
_SPACE = re.compile(rf"(?>\s++|{_COMMENT}|(?<![^\n])#[^\n]*+)*+", re.DOTALL)
_TO_SEMICOLON = re.compile(rf"""(?>[^;'"`[/-]++|'[^']*+'|"[^"]*+"|`[^`]*+`|\[[^]]*+]|{_COMMENT}|[^;])*+;?""", re.DOTALL)
_WORD = re.compile(r"""'([^']*)'?|"((?:[^"\\]|\\.)*)"?|(\S+)""")
_ESCAPES = {"t": "\t", "n": "\n", "r": "\r"}


def commands(text: str) -> Iterator[tuple[int, str]]:
    """Each dot command or statement, with the line where it begins."""
    line, counted, end = 1, 0, 0
    while (start := _end_of(_SPACE, text, end)) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        if text[start] == ".":
            end = text.find("\n", start) + 1 or len(text)
        else:
            end = _end_of(_TO_SEMICOLON, text, start)
            while end < len(text) and not sqlite3.complete_statement(text[start:end]):  # It is a trigger.
                end = _end_of(_TO_SEMICOLON, text, end)
        yield line, text[start:end]


def _end_of(pattern: re.Pattern[str], text: str, start: int) -> int:
    found = pattern.match(text, start)
    assert found
    return found.end()


def words(command: str) -> list[str]:
    return [
        exact or re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), quoted or bare)
        for exact, quoted, bare in _WORD.findall(command)
    ]
