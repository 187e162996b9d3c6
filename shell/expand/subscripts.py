"""Subscripts, which are keys or sums depending on the array that they meet."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import TYPE_CHECKING

from shell.errors import ExpansionError
from shell.expand import arithmetic, words
from shell.state.shell import State
from shell.syntax import nodes, parse_word

if TYPE_CHECKING:
    from shell.expand.references import Subscript

_ELEMENT = re.compile(r'"?[A-Za-z_]\w*\[.*\]"?', re.A | re.S)
_CLOSED_QUOTES = re.compile(r"""(?>[^'"`\\]++|\\.|'[^']*+'|`[^`]*+`|"(?>[^"\\]++|\\.)*+")*+""", re.S)


def compile_subscript(node: nodes.Subscript) -> Subscript:
    key = words.compile_parts(node.word.parts)
    index: arithmetic.Number | None = None

    def evaluate(state: State, associative: bool) -> str | int:
        nonlocal index
        if associative:
            return key(state)
        if index is None:
            as_written = _is_quoted_key(node.source)
            index = arithmetic.compile_arithmetic(
                nodes.Word([nodes.Quoted(node.source)], "") if as_written else node.word
            )
        return index(state)

    return evaluate


def _is_quoted_key(text: str) -> bool:
    """In an index these quotes stay, and are a mistake: `m['key']=1` has most likely lost its `declare -A`."""
    return text.lstrip()[:1] in ("'", "\\")


def written_element(word: nodes.Word) -> Callable[[State], tuple[str, str]] | None:
    """For the `m[$key]` of `[[ -v m[$key] ]]`: its name and its subscript, which is not to be expanded again."""
    if not _ELEMENT.fullmatch(word.source) or word.parts == [nodes.Quoted(words.constant_text(word.parts) or "")]:
        return None
    text = words.compile_parts(word.parts)
    return lambda state: text(state).removesuffix("]").partition("[")[::2]


def from_expanded(text: str) -> Subscript:
    """A subscript whose expansions have been done."""
    return lambda state, associative: text if associative else arithmetic.evaluate(state, text)


def from_text(text: str) -> Subscript:
    """A subscript that arrives at run time, as in `unset 'a[$i]'`."""
    if not any(char in text for char in "$`'\"\\"):
        return from_expanded(text)

    def evaluate(state: State, associative: bool) -> str | int:
        # In `unset "m[$name]"`, the lone quote of O'Brien is part of the key.
        if associative and ("assoc_expand_once" in state.options or not _CLOSED_QUOTES.fullmatch(text)):
            return text
        if not associative and _is_quoted_key(text):
            return arithmetic.evaluate(state, text)
        return from_expanded(words.expand_deeper(state, parse_subscript(state, text).word))(state, associative)

    return evaluate


def parse_subscript(state: State, text: str) -> nodes.Subscript:
    word = words.parse_at_run_time(state, parse_word, text)
    # bash would run them, so that a tool's result in `(( n > 0 ))` could call other tools.
    if _runs_commands(word):
        raise ExpansionError(f"[{text[:80]}]: a subscript that comes from data may not run commands")
    return nodes.Subscript(text, word)


def _runs_commands(word: nodes.Word) -> bool:
    pending = word.parts.copy()
    while pending:
        match pending.pop():
            case nodes.CommandSubstitution() | nodes.ProcessSubstitution() | nodes.Parameter(operator="@P"):
                return True
            case nodes.Parameter(subscript=subscript, operands=operands):
                pending += [part for operand in operands for part in operand.parts]
                pending += subscript.word.parts if subscript else ()
            case nodes.DoubleQuoted(parts) | nodes.ArithmeticExpansion(nodes.Word(parts)):
                pending += parts
    return False
