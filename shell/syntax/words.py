"""Reads words: quotes, escapes and every kind of `$`."""

from __future__ import annotations

import re
from enum import Enum
from itertools import groupby

from shell.errors import ParseError
from shell.lazy_patterns import lazy_pattern
from shell.syntax.nodes import (
    ArithmeticExpansion,
    BadSubstitution,
    Command,
    CommandSubstitution,
    DoubleQuoted,
    Literal,
    Parameter,
    Part,
    ProcessSubstitution,
    Quoted,
    Simple,
    Subscript,
    Word,
)
from shell.syntax.scanner import Scanner

NAME = r"[A-Za-z_][A-Za-z0-9_]*+"
#: Holds where a word has ended.
WORD_END = r"(?![^ \t\n;&|()<>]|[<>]\()"


class Quoting(Enum):
    NONE = 0
    DOUBLE = 1
    DOCUMENT = 2


_NONE, _DOUBLE, _DOCUMENT = Quoting


def _plain(stops: str) -> re.Pattern[str]:
    """Matches text up to a quote, an expansion or one of `stops`."""
    return lazy_pattern(rf"""[^\\'"$`{stops}]+""")


_IN_WORD = _plain(r" \t\n;&|()<>")
_IN_TEXT = _plain("")
_IN_PARENTHESES = _plain("()")
_IN_BRACKETS = _plain(r"\[\]")
_IN_WORD_BRACKETS = _plain(r"\[\] \t\n;&|()<>")
_IN_BRACED_BRACKETS = _plain(r"\[\]}")
_IN_OPERAND = _plain("}<>")
_IN_SEARCH = _plain("}/")
_IN_ARITHMETIC = _plain(r"()\[\]};?:")
_IN_DOUBLE_QUOTES = lazy_pattern(r'[^\\"$`]+')
_IN_DOCUMENT = lazy_pattern(r"[^\\$`]+")
_ANSI_C = lazy_pattern(r"(?>[^\\']++|\\.)*+'", re.DOTALL)
_BACKTICKS = lazy_pattern(r"(?>[^\\`]++|\\.)*+`", re.DOTALL)
_BACKTICK_ESCAPE = lazy_pattern(r"\\([$`\\])")
_QUOTED_BACKTICK_ESCAPE = lazy_pattern(r'\\([$`\\"])')
_BARE_PARAMETER = lazy_pattern(rf"{NAME}|[0-9@*#?$!-]")
_PARAMETER = rf"{NAME}|[0-9]++|[@*#?!-]|\$(?![({{])"
# `${#}`, `${#:-1}` and `${!}` have no prefix.
_BRACED_HEAD = lazy_pattern(rf"(?!#[%/=+^,]\}})(#(?=\w|[@*#?$!-]\}})|!(?=[\w@*#?])|)({_PARAMETER})", re.ASCII)
_OPERATOR = lazy_pattern(r":?[-=+?]|##?|%%?|\^\^?|,,?|~~?|/[/#%]?|:(?!\})|(?:@\w*|\*|)(?=\})")
_DEFAULTING = frozenset(["-", ":-", "=", ":=", "+", ":+"])


def merged(parts: list[Part]) -> list[Part]:
    """Join neighbouring pieces of text of one kind."""
    previous = None
    for part in parts:
        kind = type(part)
        if kind is previous and (kind is Literal or kind is Quoted):
            break
        previous = kind
    else:
        return parts
    result: list[Part] = []
    for kind, run in groupby(parts, type):
        if kind is Literal or kind is Quoted:
            text = "".join([piece.text for piece in run if isinstance(piece, Literal | Quoted)])
            result.append(Literal(text) if kind is Literal else Quoted(text))
        else:
            result.extend(run)
    return result


def _word_from(scanner: Scanner, start: int, parts: list[Part]) -> Word:
    return Word(merged(parts) if len(parts) > 1 else parts, scanner.text[start : scanner.pos])


def read_word(scanner: Scanner) -> Word:
    """A word of a command. It has no parts if an operator or a blank comes next."""
    return finish_word(scanner, scanner.pos, [])


def finish_word(scanner: Scanner, start: int, parts: list[Part], *, is_regex: bool = False) -> Word:
    """The word that begins at `start`, of which `parts` have been read."""
    while True:
        stop = _read_unquoted(scanner, parts, _IN_WORD)
        if stop == "(" and (is_regex or _ends_in_extglob_mark(parts)):
            _read_group(scanner, parts)
        elif stop == "|" and is_regex:
            _keep(scanner, parts)
        elif not ((stop == "<" or stop == ">") and _read_process_substitution(scanner, parts)):
            return _word_from(scanner, start, parts)


def read_text(scanner: Scanner) -> Word:
    """All that is left, with blanks and operators as ordinary characters."""
    start = scanner.pos
    parts: list[Part] = []
    _read_unquoted(scanner, parts, _IN_TEXT)
    return _word_from(scanner, start, parts)


def read_document(scanner: Scanner) -> Word:
    """All that is left, as the body of a here-document."""
    return Word([_read_quoted(scanner, _DOCUMENT)], scanner.text)


def read_subscript(scanner: Scanner, *, blanks: bool) -> tuple[Subscript, bool]:
    """From just after a `[`, and whether its `]` was found. Without `blanks`, the end of the word ends the search."""
    start = scanner.pos
    subscript, closed = _read_brackets(scanner, _IN_BRACKETS if blanks else _IN_WORD_BRACKETS)
    if blanks and not closed:
        raise scanner.unclosed("[", "]", start - 1)
    return subscript, closed


def _read_brackets(scanner: Scanner, plain: re.Pattern[str]) -> tuple[Subscript, bool]:
    start, depth = scanner.pos, 0
    parts: list[Part] = []
    while (stop := _read_unquoted(scanner, parts, plain)) == "[" or (stop == "]" and depth):
        depth += 1 if stop == "[" else -1
        _keep(scanner, parts)
    word = _word_from(scanner, start, parts)
    return Subscript(word.source, word), scanner.skip("]")


def _ends_in_extglob_mark(parts: list[Part]) -> bool:
    return bool(parts) and isinstance(last := parts[-1], Literal) and last.text[-1] in "?*+@!"


def _keep(scanner: Scanner, parts: list[Part]) -> None:
    """Take the next character as ordinary text."""
    parts.append(Literal(scanner.text[scanner.pos]))
    scanner.pos += 1


def _read_group(scanner: Scanner, parts: list[Part]) -> None:
    """The parentheses of `@(a|b c)`, or of a regular expression."""
    start, depth = scanner.pos, 0
    while stop := _read_unquoted(scanner, parts, _IN_PARENTHESES):
        _keep(scanner, parts)
        depth += 1 if stop == "(" else -1
        if not depth:
            return
    raise scanner.unclosed("(", ")", start)


def _read_unquoted(scanner: Scanner, parts: list[Part], plain: re.Pattern[str]) -> str:
    """Read plain text, quotes and expansions. Gives the character that is none of those, or "" at the end."""
    text = scanner.text
    while True:
        pos = scanner.pos
        if pos > scanner.check_at:
            scanner.checkpoint()
        if found := plain.match(text, pos):
            parts.append(Literal(found[0]))
            pos = scanner.pos = found.end()
        character = text[pos : pos + 1]
        if character == '"':
            scanner.pos = pos + 1
            parts.append(_read_quoted(scanner, _DOUBLE))
        elif character == "$":
            parts.append(_read_dollar_quotes(scanner) or _read_dollar(scanner, _NONE) or Literal("$"))
        elif character == "'":
            end = _single_quotes_end(scanner)
            parts.append(Quoted(scanner.as_written(pos + 1, end)))
            scanner.mark_quoted(pos, end)
            scanner.pos = end + 1
        elif character == "\\":
            parts.append(Quoted(text[pos + 1 : pos + 2] or "\\"))
            scanner.pos = min(pos + 2, len(text))
        elif character == "`":
            parts.append(_read_backticks(scanner, _BACKTICK_ESCAPE))
        else:
            return character


def _single_quotes_end(scanner: Scanner) -> int:
    end = scanner.text.find("'", scanner.pos + 1)
    if end < 0:
        raise scanner.unclosed("'", "'", scanner.pos)
    return end


def _read_quoted(scanner: Scanner, quoting: Quoting, escapes_all: bool = False) -> Quoted | DoubleQuoted:
    """From just after a `"` to just after the next, or the whole of a here-document.

    `escapes_all` is for the inner quotes of `"${x:-"\\a"}"`, where a backslash works as it does outside quotes.
    """
    text, start = scanner.text, scanner.pos
    plain = _IN_DOUBLE_QUOTES if quoting is _DOUBLE else _IN_DOCUMENT
    parts: list[Part] = []
    while True:
        if found := scanner.take(plain):
            parts.append(Quoted(found[0]))
            scanner.mark_quoted(*found.span())
        character = text[scanner.pos : scanner.pos + 1]
        if character == '"':
            scanner.pos += 1
            break
        if not character:
            if quoting is _DOUBLE:
                raise scanner.unclosed('"', '"', start - 1)
            break
        escapable = None if escapes_all else '$`\\"' if quoting is _DOUBLE else "$`\\"
        parts.append(_read_live(scanner, character, quoting, escapable))
    if len(parts) > 1:
        parts = merged(parts)
    if not parts:
        return Quoted("")
    return parts[0] if len(parts) == 1 and isinstance(parts[0], Quoted) else DoubleQuoted(parts)


def _read_live(scanner: Scanner, character: str, quoting: Quoting, escapable: str | None) -> Part:
    """One of the three things that double quotes leave live: `$`, a backtick or a backslash."""
    if character == "$":
        return _read_dollar(scanner, quoting) or Quoted("$")
    if character == "`":
        return _read_backticks(scanner, _QUOTED_BACKTICK_ESCAPE if quoting is _DOUBLE else _BACKTICK_ESCAPE)
    pair = scanner.text[scanner.pos : scanner.pos + 2]
    scanner.pos += len(pair)
    return Quoted(pair[-1] if escapable is None or pair[-1] in escapable else pair)


def _read_dollar_quotes(scanner: Scanner) -> Part | None:
    """`$'…'` or `$"…"`, if one comes next."""
    start = scanner.pos
    quote = scanner.text[start + 1 : start + 2]
    if quote == '"':
        scanner.pos += 2
        return _read_quoted(scanner, _DOUBLE)
    if quote != "'":
        return None
    from shell.text.escapes import decode_ansi_c

    scanner.pos += 2
    if not scanner.take(_ANSI_C):
        raise scanner.unclosed("$'", "'", start)
    scanner.mark_quoted(start, scanner.pos - 1)
    return Quoted(decode_ansi_c(scanner.as_written(start + 2, scanner.pos - 1)))


def _read_dollar(scanner: Scanner, quoting: Quoting) -> Part | None:
    """Step over a `$`, and read the expansion that it starts, if any."""
    start = scanner.pos
    if found := _BARE_PARAMETER.match(scanner.text, start + 1):
        scanner.pos = found.end()
        return Parameter(found[0], None, "", "", (), False)
    bracket = scanner.text[start + 1 : start + 2]
    scanner.pos = start + 2
    if bracket == "{":
        return scanner.nested("${", start, lambda: _read_braced(scanner, start, quoting))
    if bracket == "(":
        return scanner.nested("$(", start, lambda: _read_parenthesised(scanner))
    if bracket == "[":
        text = scanner.nested("$[", start, lambda: read_arithmetic(scanner, "[]"))
        if not scanner.skip("]"):
            raise scanner.unclosed("$[", "]", start)
        return ArithmeticExpansion(text)
    scanner.pos = start + 1
    return None


def _read_parenthesised(scanner: Scanner) -> Part:
    if text := read_double_parentheses(scanner):
        return ArithmeticExpansion(text)
    return CommandSubstitution(scanner.read_commands(scanner, True))


def _read_process_substitution(scanner: Scanner, parts: list[Part]) -> bool:
    start = scanner.pos
    opener = scanner.text[start : start + 2]
    if not opener.endswith("("):
        return False
    scanner.pos += 2
    parts.append(
        ProcessSubstitution(opener[0], scanner.nested(opener, start, lambda: scanner.read_commands(scanner, True)))
    )
    return True


def _read_backticks(scanner: Scanner, escape: re.Pattern[str]) -> Part:
    start = scanner.pos
    scanner.pos += 1
    found = scanner.take(_BACKTICKS)
    if not found:
        raise scanner.error("unexpected end of file: this backtick is never closed", start)
    source, line = escape.sub(r"\1", found[0][:-1]), scanner.line_at(start)

    def read() -> Command:
        try:
            return scanner.read_commands(scanner.inner(source, line), False)
        except ParseError:
            if not scanner.lenient:
                raise
            return Simple([], [Word([Quoted(text)], text) for text in ("builtin", "eval", "--", source)], [], line)

    return CommandSubstitution(scanner.nested("`", start, read))


def read_double_parentheses(scanner: Scanner) -> Word | None:
    """From just after a `(`: the rest of `((…))`. Reads nothing if that is not what follows, as in `((a); b)`."""
    start = scanner.pos
    if not scanner.text.startswith("(", start) or (scanner.text, start) in scanner.not_arithmetic:
        return None
    documents = scanner.documents[:]
    scanner.pos += 1
    text = read_arithmetic(scanner, "()")
    if scanner.skip("))"):
        return text
    if scanner.pos == len(scanner.text):
        raise scanner.unclosed("((", "))", start - 1)
    scanner.not_arithmetic.add((scanner.text, start))
    scanner.pos = scanner.check_at = start
    scanner.documents = documents
    return None


def read_arithmetic(scanner: Scanner, brackets: str, stops: str = "") -> Word:
    """Text read as if in double quotes, up to an unmatched `brackets[1]` or one of `stops`."""
    start, depth = scanner.pos, 0
    parts: list[Part] = []
    while stop := _read_as_if_quoted(scanner, parts, _IN_ARITHMETIC, _DOUBLE, Quoted):
        if stop == brackets[0]:
            depth += 1
        elif stop == brackets[1] and depth:
            depth -= 1
        elif stop == brackets[1] or stop in stops:
            break
        parts.append(Quoted(stop))
        scanner.pos += 1
    return _word_from(scanner, start, parts)


def _read_as_if_quoted(
    scanner: Scanner, parts: list[Part], plain: re.Pattern[str], quoting: Quoting, kind: type[Literal | Quoted]
) -> str:
    """Like `_read_unquoted`, for arithmetic and `"${x:-…}"`: single quotes hide a closing bracket, but stay as text."""
    text, hidden_until = scanner.text, 0
    while True:
        if found := scanner.take(plain):
            parts.append(kind(found[0]))
        pos = scanner.pos
        character = text[pos : pos + 1]
        if not character:
            return ""
        if character == "$" and quoting is _DOUBLE and pos >= hidden_until and (part := _read_dollar_quotes(scanner)):
            # `$'1'` is `'1'`, whose quotes are a mistake in arithmetic.
            parts += [Quoted("'"), part, Quoted("'")] if kind is Quoted and text[pos + 1] == "'" else [part]
        elif character in "$`\\":
            parts.append(_read_live(scanner, character, quoting, '$`\\"}'))
        elif character == '"':
            scanner.pos += 1
            if pos >= hidden_until:
                parts.append(_read_quoted(scanner, _DOUBLE, escapes_all=kind is Literal))
        elif character == "'" and kind is Quoted:  # The key of `(( m['$x'] ))` is not expanded.
            scanner.pos = _single_quotes_end(scanner) + 1
            parts.append(Quoted(text[pos : scanner.pos]))
        elif character == "'" or pos < hidden_until:
            if pos >= hidden_until:
                hidden_until = _single_quotes_end(scanner) + 1
            parts.append(kind(character))
            scanner.pos += 1
        else:
            return character


def _read_braced(scanner: Scanner, start: int, quoting: Quoting) -> Part:
    parameter = _read_parameter(scanner, quoting)
    if parameter is None:
        _read_operand(scanner, _NONE)
    if not scanner.skip("}"):
        raise scanner.unclosed("${", "}", start)
    return parameter or BadSubstitution(scanner.text[start : scanner.pos])


def _read_parameter(scanner: Scanner, quoting: Quoting) -> Parameter | None:
    """The inside of `${…}`. Gives None where it stops making sense."""
    head = scanner.take(_BRACED_HEAD)
    if not head:
        return None
    prefix, name = head.groups()
    subscript = None
    if scanner.skip("["):
        subscript, closed = _read_brackets(scanner, _IN_BRACED_BRACKETS)
        if not (closed and subscript.source and name.isidentifier()):
            return None
    found = scanner.take(_OPERATOR)
    if not found or (prefix == "#" and found[0]):
        return None
    operator = found[0]
    lists_names = operator == "*" or (operator == "@" and prefix == "!")
    if lists_names and not (prefix == "!" and subscript is None and name.isidentifier()):
        return None
    operands = _read_operands(scanner, operator, quoting) if operator and operator[0] not in "*@" else ()
    return Parameter(name, subscript, prefix, operator, operands)


def _read_operands(scanner: Scanner, operator: str, quoting: Quoting) -> tuple[Word, ...]:
    if operator == ":":
        offset = read_arithmetic(scanner, "?:", "}")
        return (offset, read_arithmetic(scanner, "{}")) if scanner.skip(":") else (offset,)
    if operator[0] != "/":
        return (_read_operand(scanner, quoting if operator in _DEFAULTING else _NONE),)
    start = scanner.pos
    # In `${path////_}` the third slash is the pattern.
    parts: list[Part] = [Literal("/")] if operator == "//" and scanner.skip("/") else []
    _read_unquoted(scanner, parts, _IN_SEARCH)
    pattern = _word_from(scanner, start, parts)
    return (pattern, _read_operand(scanner, _NONE)) if scanner.skip("/") else (pattern,)


def _read_operand(scanner: Scanner, quoting: Quoting) -> Word:
    start = scanner.pos
    parts: list[Part] = []
    while True:
        if quoting is _NONE:
            stop = _read_unquoted(scanner, parts, _IN_OPERAND)
        else:
            stop = _read_as_if_quoted(scanner, parts, _IN_OPERAND, quoting, Literal)
        if stop in ("}", ""):
            return _word_from(scanner, start, parts)
        if quoting is not _NONE or not _read_process_substitution(scanner, parts):
            _keep(scanner, parts)
