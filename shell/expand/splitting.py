"""From the pieces of an expanded word to its fields: splitting at IFS, then globbing."""

import re
from enum import Enum, auto
from typing import TypeAlias

from shell.caches import parse_cache
from shell.costs import STRING_COST, text_size
from shell.expand.globs import expand_glob
from shell.lazy_patterns import lazy_pattern
from shell.state.arrays import Array
from shell.state.shell import State
from shell.state.special import DEFAULT_IFS
from shell.text import wildcards


class Kind(Enum):
    #: Written unquoted in the script: globbed, but not split.
    LITERAL = auto()
    QUOTED = auto()
    #: The result of an unquoted expansion: split and globbed.
    SPLIT = auto()
    #: The boundary between two elements of `$@`.
    BREAK = auto()


Piece: TypeAlias = tuple[Kind, str]

MAY_GLOB = lazy_pattern(r"[*?\[(]")
#: What makes `str.split` differ from splitting at the default IFS and globbing.
_UNUSUAL = lazy_pattern(r"[*?\[(\x0b\x0c\r\x1c-\x1f\x85\xa0\u1680\u2000-\u205f\u3000]")
_LARGE_TEXT = 16 * 1024


class Splitter:
    """One value of IFS."""

    def __init__(self, ifs: str) -> None:
        self.ifs = ifs
        distinct = dict.fromkeys(ifs)
        self.blanks = "".join(char for char in distinct if char in " \t\n\r\v\f")
        others = "".join(char for char in distinct if char not in self.blanks)
        blank = f"[{re.escape(self.blanks)}]" if self.blanks else "(?!)"
        other = f"[{re.escape(others)}]" if others else "(?!)"
        self.delimiter = re.compile(f"({blank}*+{other}{blank}*+|{blank}++)")


splitter_for = parse_cache(64)(Splitter)


def current_ifs(state: State) -> str:
    ifs = state.variables.values.get("IFS", DEFAULT_IFS)
    if type(ifs) is str:
        return ifs
    return ifs.items.get(ifs.first_key, DEFAULT_IFS) if isinstance(ifs, Array) else str(ifs)


def charge_for_splitting(state: State, text: str, ifs: str) -> None:
    if len(text) > _LARGE_TEXT:
        state.budget.charge(text_size(text) + STRING_COST * sum(map(text.count, set(ifs))))


def add_split(state: State, text: str, fields: list[str]) -> None:
    """The fields of a word that is one unquoted expansion."""
    if state.variables.values.get("IFS") != DEFAULT_IFS or _UNUSUAL.search(text):
        add_fields(state, [(Kind.SPLIT, text)], fields)
    else:
        charge_for_splitting(state, text, DEFAULT_IFS)
        fields += text.split()


def add_fields(state: State, pieces: list[Piece], fields: list[str]) -> None:
    field: list[Piece] = []
    #: Blanks have just ended a field, so a `,` that follows them is part of the same delimiter.
    after_blanks = False
    for piece in pieces:
        kind, text = piece
        if kind is Kind.BREAK:
            _finish(state, field, fields)
        elif kind is not Kind.SPLIT:
            field.append(piece)
        elif text:
            splitter = splitter_for(current_ifs(state))
            charge_for_splitting(state, text, splitter.ifs * 2)
            for position, chunk in enumerate(splitter.delimiter.split(text)):
                if not position % 2:
                    if chunk:
                        field.append((kind, chunk))
                    continue
                only_blanks = not chunk.strip(splitter.blanks)
                if field:
                    _finish(state, field, fields)
                    after_blanks = only_blanks
                elif not only_blanks:
                    if not after_blanks:
                        fields.append("")
                    after_blanks = False
    _finish(state, field, fields)


def _finish(state: State, field: list[Piece], fields: list[str]) -> None:
    if not field:
        return
    if state.budget.has_large_data:
        state.budget.charge_join([text for _, text in field])
    text = field[0][1] if len(field) == 1 else "".join([text for _, text in field])
    if MAY_GLOB.search(text) and any(kind is not Kind.QUOTED and MAY_GLOB.search(text) for kind, text in field):
        pattern = "".join(wildcards.escape(text) if kind is Kind.QUOTED else text for kind, text in field)
        written_with_groups = any(kind is Kind.LITERAL and "(" in text for kind, text in field)
        fields += expand_glob(state, pattern, text, written_with_groups)
    else:
        fields.append(text)
    field.clear()
    if not len(fields) % 1024:
        state.budget.checkpoint()
