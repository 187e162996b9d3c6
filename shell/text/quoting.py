"""The ways bash quotes text so that it can be read back."""

import unicodedata

from shell.costs import character_size
from shell.lazy_patterns import lazy_pattern
from shell.streams import CHUNK_SIZE, to_bytes

_NAMED = dict(zip("\a\b\x1b\f\n\r\t\v\\'", (f"\\{letter}" for letter in "abEfnrtv\\'"), strict=True))
_UNPRINTABLE_CATEGORIES = frozenset({"Cc", "Cs", "Cn", "Zl", "Zp"})
_BACKSLASHED = str.maketrans({special: f"\\{special}" for special in " !\"$&'()*,;<>?[\\]^`{|}"})
_DOUBLE_QUOTED = str.maketrans({special: f"\\{special}" for special in '"$\\`'})
_NEVER_ESCAPED = bytes(range(32, 127)).translate(None, b"'\\")
_TILDE_OR_COMMENT = lazy_pattern(r"^[~#]|(?<=[=:])~")
_NEEDS_QUOTES = lazy_pattern(rf"""[ \t\n!"$&'()*;<>?\[\\\]^`{{|}}]|{_TILDE_OR_COMMENT.pattern}""")


def quoting_cost(text: str) -> int:
    """The bytes to charge before quoting a text whose size a script controls. The result is made twice."""
    if text.isprintable():
        escaped = text.count("'")
    else:
        chunks = (text[start : start + CHUNK_SIZE] for start in range(0, len(text), CHUNK_SIZE))
        escaped = sum(len(to_bytes(chunk).translate(None, _NEVER_ESCAPED)) for chunk in chunks)
    return 2 * (len(text) + 3 * escaped) * character_size(text)


def backslash_quoted(text: str) -> str:
    """As `printf %q`."""
    if not text:
        return "''"
    if has_unprintable(text):
        return ansi_c_quoted(text)
    text = text.translate(_BACKSLASHED)
    return _TILDE_OR_COMMENT.sub(r"\\\g<0>", text) if "~" in text or text[0] == "#" else text


def single_quoted(text: str) -> str:
    """As `${x@Q}`."""
    return ansi_c_quoted(text) if has_unprintable(text) else _in_single_quotes(text)


def quoted_if_needed(text: str, *, trace: bool = False) -> str:
    """As `set` lists a value. With `trace`, as `set -x` shows a word: it leaves a newline in plain quotes."""
    needs_quotes = not text or _NEEDS_QUOTES.search(text)
    if has_unprintable(text) and not (trace and needs_quotes):
        return ansi_c_quoted(text)
    return _in_single_quotes(text) if needs_quotes else text


def double_quoted(text: str) -> str:
    """As `declare -p`."""
    return ansi_c_quoted(text) if has_unprintable(text) else f'"{text.translate(_DOUBLE_QUOTED)}"'


def ansi_c_quoted(text: str) -> str:
    """As `$'…'`."""
    escapes = {ord(character): _escaped(character) for character in set(text)}
    return f"$'{text.translate(escapes)}'"


def has_unprintable(text: str) -> bool:
    return not text.isprintable() and any(map(_is_unprintable, set(text)))


def _is_unprintable(character: str) -> bool:
    return unicodedata.category(character) in _UNPRINTABLE_CATEGORIES


def _escaped(character: str) -> str:
    if character in _NAMED:
        return _NAMED[character]
    return "".join(f"\\{byte:03o}" for byte in to_bytes(character)) if _is_unprintable(character) else character


def _in_single_quotes(text: str) -> str:
    return "\\'" if text == "'" else "'" + text.replace("'", "'\\''") + "'"
