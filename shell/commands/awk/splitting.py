"""The ways to cut a record into fields: FS in its several meanings, FPAT and FIELDWIDTHS."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from shell.budget import Budget
from shell.commands.awk.values import LARGE, fatal
from shell.costs import STRING_COST, text_size
from shell.text.patterns import Dialect, Pattern, PatternError, compile_pattern, escape

Span = tuple[int, int]

#: What `str.split` takes for blanks, and awk does not.
_OTHER_ASCII_BLANKS = "\r\v\f\x1c\x1d\x1e\x1f"
_OTHER_BLANKS = _OTHER_ASCII_BLANKS + "\x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000"
_OTHER_BLANKS += "".join(map(chr, range(0x2000, 0x200B)))
_WORD = re.compile(r"[^ \t\n]+")
_PLAIN_SET = re.compile(r"\[(?!\^|\]\+?$)(\]?+[^\]\[\\\n-]{0,12}\[?)\](\+?)")
_WIDTH = re.compile(r"(?:([0-9]{1,10}):)?([0-9]{1,10}|\*)")
#: No text holds this: it is a surrogate, but not one that stands for a byte.
MARK = "\ud800"


def awk_pattern(source: str, ignore_case: bool = False) -> Pattern:
    try:
        pattern = compile_pattern(source, Dialect.AWK, ignore_case=ignore_case)
        _ = pattern.groups  # Patterns compile on first use, and that can fail too.
    except PatternError as error:
        raise fatal(f"invalid regexp: {error}: /{source[:200]}/") from None
    return pattern


class Splitter:
    """Subclasses say where the fields are, and may know a quicker way to their texts."""

    #: The argument for `str.split`, wherever that `is_simple`.
    separator: str | None = None

    def is_simple(self, text: str) -> bool:
        """Whether `str.split` does the job for each record in `text`."""
        return False

    def spans(self, budget: Budget, text: str) -> Iterable[Span]:
        raise NotImplementedError

    def split(self, budget: Budget, text: str) -> list[str]:
        if len(text) < LARGE and self.is_simple(text):
            return text.split(self.separator) if text else []
        return [text[start:end] for start, end in self.held_spans(budget, text)]

    def held_spans(self, budget: Budget, text: str) -> list[Span]:
        spans: list[Span] = []
        with budget.gauge(lambda: text_size(text) + 2 * STRING_COST * len(spans)):
            for span in self.spans(budget, text) if text else ():
                spans.append(span)
                if not len(spans) % 1024:
                    budget.charge(2048 * STRING_COST)
        return spans


class Blanks(Splitter):
    def is_simple(self, text: str) -> bool:
        if len(text) < 200 and text.replace("\n", "").replace("\t", "").isprintable():
            return True
        return not any(map(text.__contains__, _OTHER_ASCII_BLANKS if text.isascii() else _OTHER_BLANKS))

    def spans(self, budget: Budget, text: str) -> Iterable[Span]:
        return (word.span() for word in _WORD.finditer(text))


class Characters(Splitter):
    def spans(self, budget: Budget, text: str) -> Iterable[Span]:
        return enumerate(range(1, len(text) + 1))


class Literal(Splitter):
    separator: str

    def __init__(self, separator: str) -> None:
        self.separator = separator

    def is_simple(self, text: str) -> bool:
        return True

    def spans(self, budget: Budget, text: str) -> Iterator[Span]:
        start = 0
        while (end := text.find(self.separator, start)) >= 0:
            yield start, end
            start = end + len(self.separator)
        yield start, len(text)


class Separators(Splitter):
    def __init__(self, pattern: Pattern) -> None:
        self.pattern = pattern

    def split(self, budget: Budget, text: str) -> list[str]:
        if self.pattern.translation.nullable or not 0 < len(text) < LARGE:
            return super().split(budget, text)
        return self.pattern.sub(budget, MARK, text)[0].split(MARK)

    def spans(self, budget: Budget, text: str) -> Iterator[Span]:
        start = 0
        for match in self.pattern.matches(budget, text):
            if match[0]:
                yield start, match.start()
                start = match.end()
        yield start, len(text)


class AnyOf(Separators):
    """`[,;]` or `[ :]+`. Putting one character for the others is many times quicker than matching."""

    def __init__(self, pattern: Pattern, characters: str, repeated: bool) -> None:
        super().__init__(pattern)
        self.characters = characters
        self.repeated = repeated

    def _unified(self, text: str) -> str:
        first = self.characters[0]
        for other in self.characters[1:]:
            text = text.replace(other, first)
        while self.repeated and first * 2 in text:
            text = text.replace(first * 2, first)
        return text

    def split(self, budget: Budget, text: str) -> list[str]:
        return self._unified(text).split(self.characters[0]) if 0 < len(text) < LARGE else super().split(budget, text)


class Contents(Splitter):
    """FPAT says what fields look like, rather than what lies between them."""

    def __init__(self, pattern: Pattern) -> None:
        self.pattern = pattern

    def spans(self, budget: Budget, text: str) -> Iterable[Span]:
        return (match.span() for match in self.pattern.matches(budget, text))


class Widths(Splitter):
    """FIELDWIDTHS: each item is `width` or `skip:width`, and the last width may be `*`."""

    def __init__(self, description: str) -> None:
        self.columns: list[Span] = []
        items, end = description.split(maxsplit=LARGE), 0
        for number, item in enumerate(items, 1):
            parsed = _WIDTH.fullmatch(item)
            if parsed is None or not parsed[2].strip("0") or (parsed[2] == "*" and number < len(items)):
                raise fatal(f"invalid FIELDWIDTHS value, for field {number}, near `{item[:40]}'")
            start = end + int(parsed[1] or 0)
            end = 2**62 if parsed[2] == "*" else start + int(parsed[2])
            self.columns.append((start, end))

    def spans(self, budget: Budget, text: str) -> Iterator[Span]:
        previous_end = 0
        for start, end in self.columns:
            if previous_end >= len(text):
                return
            yield start, end
            previous_end = end


BLANKS = Blanks()
_one_character = lru_cache(64)(Literal)


def splitter_for(separator: str | Pattern, ignore_case: bool, *, paragraphs: bool = False) -> Splitter:
    """What a value of FS, or the third argument of `split`, stands for."""
    if isinstance(separator, str):
        if separator == " ":
            return BLANKS
        if len(separator) == 1 and not paragraphs:
            return _one_character(separator)
        if len(separator) == 1:
            return Separators(awk_pattern(escape(separator, Dialect.AWK) + "|\n"))
        if (plain := _PLAIN_SET.fullmatch(separator)) and not ignore_case:
            return AnyOf(awk_pattern(separator), plain[1], bool(plain[2]))
        separator = awk_pattern(separator, ignore_case)
    if not separator.translation.source:
        return Characters()
    return Literal(separator.literal) if separator.literal else Separators(separator)
