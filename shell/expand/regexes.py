"""The right side of `=~`, in which quoted text stands for itself."""

import re

from shell.expand import words
from shell.syntax.nodes import Word
from shell.text.patterns import Dialect, escape

#: Stands on both sides of quoted text until it is known whether that is within a bracket expression.
_QUOTE = "\0"
_PIECE = re.compile(r"\0([^\0]*)\0|\\[^\0]|\[\^?\]?(?>\[:\w*:\]|\0[^\0]*\0|[^\]])*+\]?")


def compile_source(word: Word) -> str | words.Text:
    """The extended regular expression. A constant comes as text."""
    marked = words.compile_escaped(word, lambda text: f"{_QUOTE}{text.replace(_QUOTE, '')}{_QUOTE}")
    return _resolved(marked) if isinstance(marked, str) else lambda state: _resolved(marked(state))


def _resolved(marked: str) -> str:
    return _PIECE.sub(_resolved_piece, marked) if _QUOTE in marked else marked


def _resolved_piece(piece: re.Match[str]) -> str:
    """A backslash escapes nothing within brackets, so `["."]` is `[.]`."""
    return piece[0].replace(_QUOTE, "") if piece[1] is None else escape(piece[1], Dialect.ERE)
