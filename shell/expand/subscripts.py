"""Subscripts, which are keys or sums depending on the array that they meet."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from shell.errors import ExpansionError
from shell.expand import arithmetic, words
from shell.state.shell import State
from shell.syntax import nodes, parse_word

if TYPE_CHECKING:
    from shell.expand.references import Subscript

_RUNS_COMMANDS = re.compile(r"`|[<>$]\(|@P|\\\n")


def compile_subscript(node: nodes.Subscript) -> Subscript:
    key = words.compile_text(node.word)
    index: arithmetic.Number | None = None

    def evaluate(state: State, associative: bool) -> str | int:
        nonlocal index
        if associative:
            return key(state)
        if index is None:
            index = arithmetic.compile_arithmetic(node.word)
        return index(state)

    return evaluate


def from_expanded(text: str) -> Subscript:
    """A subscript whose expansions have been done."""
    return lambda state, associative: text if associative else arithmetic.evaluate(state, text)


def from_text(text: str) -> Subscript:
    """A subscript that arrives at run time, as in `unset 'a[$i]'`."""
    if not any(char in text for char in "$`'\"\\"):
        return from_expanded(text)

    def evaluate(state: State, associative: bool) -> str | int:
        return from_expanded(words.compile_text(parse_subscript(state, text).word)(state))(state, associative)

    return evaluate


def parse_subscript(state: State, text: str) -> nodes.Subscript:
    # bash would run them, so that a tool's result in `(( n > 0 ))` could call other tools.
    if _RUNS_COMMANDS.search(text):
        raise ExpansionError(f"[{text[:80]}]: a subscript that comes from data may not run commands")
    return nodes.Subscript(text, words.parse_at_run_time(state, parse_word, text))
