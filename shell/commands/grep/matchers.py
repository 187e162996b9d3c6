"""Finds grep's patterns in lines."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from shell.budget import Budget
from shell.caches import parse_cache
from shell.commands.helpers.filters import batches, map_batches
from shell.streams import to_text
from shell.text.dialects.native import Translation
from shell.text.patterns import Dialect, Pattern, PatternError, translate

#: Past this many plain texts, looking them up in a set beats trying them in turn.
_MANY_TEXTS = 50
_LOOKUPS_BETWEEN_CHECKS = 4096
_CODES_AS_BYTES = {code: to_text(bytes([code])) for code in range(0x80, 0x100)}


class Rules(NamedTuple):
    dialect: Dialect
    ignore_case: bool
    whole_words: bool
    whole_lines: bool
    end: str
    single_bytes: bool = False


class Matcher(Protocol):
    def matching_lines(self, budget: Budget, text: str, end: str) -> list[str]: ...

    def spans(self, budget: Budget, line: str) -> Iterator[tuple[int, int]]:
        """Where the matches that are not empty start and end."""

    def parts(self, budget: Budget, text: str, end: str) -> list[str]:
        """The matches that are not empty."""


class _Expression(Pattern):
    def spans(self, budget: Budget, line: str) -> Iterator[tuple[int, int]]:
        return (match.span() for match in self.matches(budget, line) if match.start() < match.end())

    def parts(self, budget: Budget, text: str, end: str) -> list[str]:
        if self.translation.by_line:
            return self.matched_texts(budget, text)
        return [part for line in text.split(end) for part in self.matched_texts(budget, line)]


class _TextSet:
    """Any number of plain texts, as from `grep -Ff ids`."""

    def __init__(self, budget: Budget, texts: list[str], rules: Rules) -> None:
        self.rules = rules
        self.lengths = sorted(set(map_batches(budget, lambda batch: set(map(len, batch)), texts)), reverse=True)
        self.texts: set[str] = set()
        self.prefixes: set[str] = set()
        for batch in batches(budget, texts):
            self.texts.update(folded := list(map(self._folded, batch)))
            self.prefixes.update([text[: self.lengths[-1]] for text in folded])

    def _folded(self, text: str) -> str:
        # The one letter whose lower case is longer would shift the spans.
        return text.replace("İ", "i").lower() if self.rules.ignore_case else text

    def matching_lines(self, budget: Budget, text: str, end: str) -> list[str]:
        if self.rules.whole_lines:
            return [line for line in text.split(end) if self._folded(line) in self.texts]
        return [line for line in text.split(end) if any(self.spans(budget, line))]

    def parts(self, budget: Budget, text: str, end: str) -> list[str]:
        return [line[start:stop] for line in text.split(end) for start, stop in self.spans(budget, line)]

    def spans(self, budget: Budget, line: str) -> Iterator[tuple[int, int]]:
        line = self._folded(line)
        end = 0
        for start in self._candidates(budget, line):
            if start >= end and (length := self._longest_at(line, start)):
                end = start + length
                yield start, end

    def _candidates(self, budget: Budget, line: str) -> Iterator[int]:
        width, prefixes = self.lengths[-1], self.prefixes
        stride = 1 + _LOOKUPS_BETWEEN_CHECKS // (len(self.lengths) + self.lengths[0] // 64)
        for first in range(0, len(line), stride):
            budget.checkpoint()
            starts = range(first, min(first + stride, len(line) - width + 1))
            yield from [start for start in starts if line[start : start + width] in prefixes]

    def _longest_at(self, line: str, start: int) -> int:
        for length in self.lengths:
            end = start + length
            if end <= len(line) and line[start:end] in self.texts and self._stands_apart(line, start, end):
                return length
        return 0

    def _stands_apart(self, line: str, start: int, end: int) -> bool:
        neighbours = line[max(start - 1, 0) : start] + line[end : end + 1]
        if self.rules.whole_lines:
            return not neighbours
        return not self.rules.whole_words or not any(char.isalnum() or char == "_" for char in neighbours)


def build_matcher(budget: Budget, sources: list[str], rules: Rules) -> Matcher:
    if len(sources) == 1 and len(sources[0]) < 1000:
        return _single(sources[0], rules)
    if rules.dialect is Dialect.PCRE and len(set(sources)) > 1:
        raise PatternError("the -P option only supports a single pattern")
    if len(sources) > _MANY_TEXTS and (texts := _literals(budget, sources, rules)):
        return _TextSet(budget, texts, rules)
    translations = []
    for source in dict.fromkeys(sources):
        budget.checkpoint()
        translations.append(_translate(source, rules))
    return _combine(translations, rules)


def _literals(budget: Budget, sources: list[str], rules: Rules) -> list[str] | None:
    """The plain text that each pattern stands for, if they all do."""
    texts = []
    for source in sources:
        budget.checkpoint()
        if not (text := _translate(source, rules).literal):
            return None
        texts.append(text)
    return texts


@parse_cache(128)
def _single(source: str, rules: Rules) -> Matcher:
    return _combine([_translate(source, rules)], rules)


def _translate(source: str, rules: Rules) -> Translation:
    translation = translate(source, rules.dialect, by_line=rules.end == "\n")
    if rules.single_bytes and rules.dialect is Dialect.PCRE:
        # There, `\xE9` is a byte and not é.
        return translation._replace(source=translation.source.translate(_CODES_AS_BYTES))
    return translation


def _combine(translations: list[Translation], rules: Rules) -> Matcher:
    if len(translations) == 1:
        (whole,) = translations
    else:
        # `(?|` numbers the groups of each pattern from 1, as its back-references expect.
        source = "|".join(translation.source for translation in translations) if translations else "(?!)"
        whole = Translation(f"(?|{source})", ambiguous=True, by_line=rules.end == "\n")
    if rules.whole_lines:
        source = f"(?m:^)(?:{whole.source})(?m:$)" if whole.by_line else rf"\A(?:{whole.source})\Z"
        whole = whole._replace(source=source, literal=None, core=None, ambiguous=False)
    elif rules.whole_words:
        whole = whole._replace(source=rf"(?<!\w)(?:{whole.source})(?!\w)", literal=None, core=None)
    if rules.dialect is Dialect.PCRE and whole.by_line:
        # After an empty match grep moves on, where `regex` would try for a longer one at the same place.
        whole = whole._replace(source=f"(?>{whole.source})")
    # Empty matches are never shown, so it does not matter which of them count.
    expression = _Expression(whole._replace(nullable=False), ignore_case=rules.ignore_case)
    if rules.dialect is Dialect.PCRE:
        _ = expression.groups  # Only compiling finds the mistakes in this dialect.
    return expression
