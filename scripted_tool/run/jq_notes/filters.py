"""The keys that a jq filter looks for in its input. It is read as tokens, and in doubt a key is left out."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

_MOST_KEYS = 50
_TOKEN = re.compile(r'#[^\n]*|"|[.$@]?[A-Za-z_]\w*|\d[\w.]*|//=?|[-+*/%|=!<>]=|\S')
_STRING_PART = re.compile(r'((?>[^"\\]|\\[^(])*+)("|\\\(|.?)', re.DOTALL)
_GROUP_NAME = re.compile(r"\(\?P?<(\w+)>")
_PLAIN_PATH = re.compile(r"\s*+\.([A-Za-z_]\w*+)[\w.?]*+\s*+(?://\s*+(?:empty|null|\"\")\s*)?")
#: After these, a key may come from anywhere.
_MAKES_ANY_KEY = {"fromjson", "from_entries", "with_entries", "INDEX", "setpath", "fromstream", "$ENV", "env", "$ARGS"}
_MADE_BY = {"to_entries": ("key", "value"), "match": ("offset", "length", "string", "captures", "name")}
_ASSIGNMENTS = {"=", "|=", "+=", "-=", "*=", "/=", "%=", "//="}
_ENDS_A_TEST = {"then", "and", "or"}
_ENDS_A_TERM = {"|", ",", ";", ":", "then", "else", "elif", "end", "as"}


class Key(NamedTuple):
    name: str
    #: The filter allows for its absence: `.next // empty`, `.tags[]?`, `if .error then`.
    is_optional: bool
    #: It comes after a `select` or an `if`, and so may never have been looked for.
    is_conditional: bool


class Filter(NamedTuple):
    #: In the order of their first use.
    keys: tuple[Key, ...]
    #: If the whole filter is a path, such as `.page.next`: its first key.
    top_key: str | None


@lru_cache(maxsize=256)
def read_filter(program: str, is_test: bool) -> Filter:
    """`is_test` is for `jq -e`, under which a path asks whether it is there."""
    path = _PLAIN_PATH.fullmatch(program)
    tokens = ["", "", *_tokens(program), "", "", ""]
    if not _MAKES_ANY_KEY.isdisjoint(tokens):
        return Filter((), None)
    made = {*_GROUP_NAME.findall(program), *(key for name in _MADE_BY if name in tokens for key in _MADE_BY[name])}
    optional: set[str] = set()
    conditional: dict[str, bool] = {}
    # For each open bracket: what opened it, and the keys of the term that it interrupts.
    brackets: list[tuple[str, list[str]]] = []
    term: list[str] = []
    is_after_test = has_computed_index = has_made_any_key = False
    allows_absence = "try" in tokens or (is_test and path is not None)
    for index in range(2, len(tokens) - 3):
        before, token, after = tokens[index - 1 : index + 2]
        starts_member = before in ("{", ",") and bool(brackets) and brackets[-1][0] == "{"
        name = None
        if starts_member and token == "(":
            return Filter((), None)  # `{(.name): 1}`
        if token == "|" and has_made_any_key:
            break  # `reduce … (.[$row.status] += 1) | .open`
        has_computed_index |= token == "[" and _is_path(before) and after.startswith((".", "$", "("))
        has_made_any_key |= has_computed_index and token in _ASSIGNMENTS
        if starts_member and (after == ":" or token[0] == "$"):
            made.add(token.lstrip('"$'))
        elif starts_member and after in (",", "}"):
            name = token.removeprefix('"')
        elif _is_look_up(*tokens[index - 2 : index + 2]):
            name = token[1:]
        elif token[0] == '"' and tokens[index - 2] == "has":
            optional.add(token[1:])
        if name:
            term.append(name)
            conditional[name] = conditional.get(name, True) and is_after_test
            if allows_absence:
                optional.add(name)
        elif token in ("(", "[", "{"):
            brackets.append((before if token == "(" else token, term))
            term = []
        elif token in (")", "]", "}") and brackets:
            opener, outer = brackets.pop()
            if opener == "del" or (opener == "select" and _is_path(before) and len(term) == 1):
                optional.update(term)
            is_after_test |= opener == "select"
            outer += term
            term = outer
        elif token in _ASSIGNMENTS:
            made.update(term)
        elif (
            token in ("//", "?")
            or (token in _ENDS_A_TEST and _is_path(before))
            or (token in ("==", "!=") and after in ("null", "true", "false"))
            or (token == "|" and after in ("not", "values", "type"))
        ):
            optional.update(term)
        if token in _ENDS_A_TERM and not (brackets and brackets[-1][0] == "del"):
            term = []
            is_after_test |= token == "then"
    keys = tuple(Key(name, name in optional, after) for name, after in conditional.items() if name not in made)
    return Filter(keys[:_MOST_KEYS], path[1] if path else None)


def _is_look_up(earlier: str, before: str, token: str, after: str) -> bool:
    """`.name`, `."name"` or `.["name"]`."""
    if token[0] == '"':
        return before == "." or (before == "[" and after == "]" and _is_path(earlier))
    return token[0] == "." and len(token) > 1


def _is_path(token: str) -> bool:
    return token.startswith((".", "$")) or token == "]"


def _tokens(program: str) -> Iterator[str]:
    """A string is a quote and its text. What it interpolates is in parentheses."""
    position, depth = 0, 0
    interpolations: list[int] = []
    while found := _TOKEN.search(program, position):
        token, position = found[0], found.end()
        depth += (token == "(") - (token == ")")
        resumes = token == ")" and interpolations[-1:] == [depth]
        if token[0] not in '#"':
            yield token
        if (token == '"' or resumes) and (part := _STRING_PART.match(program, position)):
            position = part.end()
            if resumes:
                interpolations.pop()
            if part[2] == "\\(":
                interpolations.append(depth)
                depth += 1
                yield "("
            elif not resumes:
                yield f'"{part[1]}'
