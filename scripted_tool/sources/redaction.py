"""Hides the host's secrets in text, and leaves alone what only happens to contain one.

Not every value that a host passes is a credential: a project's name goes in a header too. So the less a value looks
like one, the more it must stand alone to be hidden.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from scripted_tool.support.text import HALF_CHARACTER

_CREDENTIAL_NAME = re.compile(
    r"(?:auth|authorization|credentials?|pass(?:word|wd|phrase)?|pwd|secret|token|pin|sid|session.?(?:id)?"
    r"|(?:^|^x|api|access|auth|private|secret|subscription).?key)$",
    re.IGNORECASE,
)
#: A value this long does not turn up by chance, and nor does one of half the length that mixes letters and digits.
_UNMISTAKABLE_LENGTH = 16
_ESCAPABLE = re.compile("[^A-Za-z0-9]")
_LONGEST_ESCAPE = "%F0%9F%98%80"
#: In a query, and by the URL parser.
_ALSO_SPELT = {" ": ["+"], "\t": [""], "\n": [""], "\r": [""]}
#: These end in a letter or a digit, and are no part of the word that follows.
_ENDS_IN_ESCAPE = re.compile(r"(?:%[0-9A-Fa-f]{2}|\\[bfnrt]|\\u[0-9A-Fa-f]{4}|\x1b\[[0-9;]*m)\Z")
_LOOK_BEHIND = 12
_JSON_START = re.compile(r'[\s\ufeff]*+[\[{"]')
_JSON_TOKEN = re.compile(r'("(?>[^"\\]++|\\.)*+")(\s*+:)?|[-0-9][-+.0-9eE]*+')


class Secret:
    """One value, and the places where it counts as itself."""

    def __init__(self, value: str, is_credential: bool) -> None:
        self.value = value
        is_mixed = len(value) >= _UNMISTAKABLE_LENGTH // 2 and bool(re.search("[0-9]", value)) and not value.isdigit()
        is_random = is_mixed and bool(is_credential or re.search("[0-9][A-Za-z]", value))
        #: It is hidden even within a word, and in a JSON key.
        self.is_unmistakable = is_random or len(value) >= _UNMISTAKABLE_LENGTH
        self.is_credential = is_credential or self.is_unmistakable
        #: The most characters that it can take up, when escaped.
        self.longest = len(_ESCAPABLE.sub(_LONGEST_ESCAPE, value))
        #: No escaping changes this part, so text without it needs no closer look.
        self.core = max(_ESCAPABLE.split(value), key=len)
        # Strings and URLs each escape their own choice of characters, so any character may be escaped or not.
        self._pattern = re.compile(f"{re.escape(value)}|{_ESCAPABLE.sub(lambda found: _spellings(found[0]), value)}")
        if not is_credential:
            before, after = "[A-Za-z0-9][-_.]?|/", "[-_.]?[A-Za-z0-9]|/"
        elif value.isdigit():
            before, after = r"[A-Za-z0-9]|[0-9]\.", r"[A-Za-z0-9]|\.[0-9]"
        else:
            before = after = "[A-Za-z0-9]"
        self._joined_before, self._joined_after = re.compile(rf"(?:{before})\Z"), re.compile(after)

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        for found in self._pattern.finditer(text):
            if self.is_unmistakable or self._stands_alone(text, *found.span()):
                yield found.span()

    def _stands_alone(self, text: str, start: int, end: int) -> bool:
        before = text[max(0, start - _LOOK_BEHIND) : start]
        is_joined = self._joined_before.search(before) and not _ENDS_IN_ESCAPE.search(before)
        return not is_joined and not self._joined_after.match(text, end)


@lru_cache(256)
def secret(value: str, name: str) -> Secret:
    """`name` is that of the header, parameter, cookie or setting that holds it."""
    return Secret(value, bool(_CREDENTIAL_NAME.search(name)))


def redact(text: str, secrets: Iterable[Secret], mark: str) -> str:
    """`text` with `mark` for each secret. JSON and JSON Lines stay valid, and the rest of them stays as written."""
    present = [each for each in secrets if each.core in text]
    if not present:
        return text
    if _is_json(text) or all(_is_json(line) for line in text.split("\n") if line.strip()):
        has_core = re.compile("|".join(each.core for each in present)).search
        return _JSON_TOKEN.sub(lambda at: _redact_token(at, present, mark) if has_core(at[0]) else at[0], text)
    return _redact_text(text, present, mark)


def _is_json(text: str) -> bool:
    if not _JSON_START.match(text):
        return False
    try:
        json.loads(text.lstrip("\ufeff"), strict=False, parse_int=len, parse_float=len, object_pairs_hook=len)
    except (ValueError, RecursionError):
        return False
    return True


def _redact_token(token: re.Match[str], secrets: list[Secret], mark: str) -> str:
    string, colon = token.groups("")
    if not string:
        return f'"{mark}"' if any(each.is_credential and each.value == token[0] for each in secrets) else token[0]
    secrets = [each for each in secrets if (each.is_unmistakable or not colon) and each.core in string]
    if not secrets or (hidden := _redact_text(value := json.loads(string, strict=False), secrets, mark)) == value:
        return token[0]
    string = json.dumps(hidden, ensure_ascii=string.isascii())
    return HALF_CHARACTER.sub(lambda half: json.dumps(half[0])[1:-1], string) + colon


def _redact_text(text: str, secrets: list[Secret], mark: str) -> str:
    pieces: list[str] = []
    done = 0
    for start, end in sorted(span for each in secrets for span in each.spans(text)):
        if start >= done:
            pieces += (text[done:start], mark)
        done = max(done, end)
    return "".join([*pieces, text[done:]])


def _spellings(character: str) -> str:
    in_url = "".join(f"%{byte:02X}" for byte in character.encode("utf-8", "replace"))
    code = f"{ord(character):04x}"
    in_strings = (
        json.dumps(character)[1:-1],
        repr(character)[1:-1],
        f"\\{character}",
        rf"\u{code}",
        rf"\u{code.upper()}",
    )
    forms = {character, in_url, in_url.lower(), *in_strings, *_ALSO_SPELT.get(character, ())}
    choice = "|".join(map(re.escape, sorted(forms, key=len, reverse=True)))
    # Backtracking would take too long in a row of backslashes, but "%25" may be one character or three.
    return f"(?:{choice})" if character == "%" else f"(?>{choice})"
