"""Sort keys: which part of a line counts, and the value that stands for it. Lines here are narrowed to bytes."""

import re
import string
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any, NamedTuple

from shell.budget import Budget
from shell.commands.helpers.filters import batches, map_batches, natural, repeated
from shell.costs import STRING_COST
from shell.errors import CommandError
from shell.streams import to_bytes

#: The letters that may be given for the whole line or for one key.
MODIFIERS = "bdfghiMnRrV"

_POSITION = rf"([0-9]+)(?:\.([0-9]+))?([{MODIFIERS}]*)"
_KEY = re.compile(rf"{_POSITION}(?:,{_POSITION})?")
_FAR = 1 << 30
_NUMBER = r"[ \t]*+(-?+[0-9]++\.?+[0-9]*+|-?\.[0-9]+|)"
_NUMBERS = re.compile(rf"{_NUMBER}.*+\n")
_SIZE_UNITS = re.compile(r"[ \t]*-?[0-9]*\.?[0-9]*([kKMGTPEZY]?).*\n")
_FLOAT = re.compile(
    r"\s*([-+]?(?:(0x(?:[0-9a-f]+\.?[0-9a-f]*|\.[0-9a-f]+)(?:p[-+]?[0-9]{1,9})?)"
    r"|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]{1,9})?|inf|(nan)))",
    re.ASCII | re.IGNORECASE,
)
#: Floats tell apart all numbers of this many digits.
_EXACT_DIGITS = 15
_UNITS = {"": 0, "k": 1} | {unit: power for power, unit in enumerate("KMGTPEZY", 1)}
_MONTHS = {name: number for number, name in enumerate(re.findall("...", "JANFEBMARAPRMAYJUNJULAUGSEPOCTNOVDEC"), 1)}
_UPPER = str.maketrans(string.ascii_lowercase, string.ascii_uppercase)
_UNPRINTABLE = dict.fromkeys([*range(32), *range(127, 256)])
_NOT_DICTIONARY = {byte: None for byte in range(256) if chr(byte) not in f"{string.ascii_letters}{string.digits} \t\n"}


class Position(NamedTuple):
    """A number of fields, then of characters, to pass over."""

    fields: int
    characters: int = 0
    skip_blanks: bool = False


class Key(NamedTuple):
    start: Position = Position(0)
    #: With no characters, the end of that field. None is the end of the line.
    stop: Position | None = None
    modifiers: str = ""
    #: What decides the order under `R`.
    salt: bytes = b""

    def is_plain(self) -> bool:
        """Whether each line is its own value."""
        return not (self.stop or any(self.start) or self.modifiers.strip("r"))

    def values(self, budget: Budget, lines: Sequence[str], separator: str | None, end: str) -> Sequence[Any]:
        """For each line, something that compares as its key does."""
        modifiers, texts = self.modifiers, lines
        if self.stop or any(self.start):
            texts = map_batches(budget, _extractor(self.start, self.stop, separator, end), texts)
        if "d" in modifiers or "i" in modifiers:
            ignored = _NOT_DICTIONARY if "d" in modifiers else _UNPRINTABLE
            texts = map_batches(budget, lambda batch: [text.translate(ignored) for text in batch], texts)
        if "f" in modifiers:
            texts = map_batches(budget, _folded, texts)
        if "R" in modifiers:
            return _shuffled(budget, texts, self.salt)
        for letter, convert in _ORDERS.items():
            if letter in modifiers:
                return convert(budget, texts)
        return texts


def parse_key(text: str, inherited: str) -> Key:
    """Read `F[.C][OPTS][,F[.C][OPTS]]`. A key with no modifiers of its own has the inherited ones."""
    found = _KEY.fullmatch(text)
    if not found:
        raise CommandError(f"invalid field specification ‘{text}’", 2)
    field, character, first, last_field, last_character, last = found.groups("")
    if not first and not last:
        first = last = inherited
    start = Position(_offset(field, 1) - 1, _offset(character or "1", 1) - 1, "b" in first)
    stop = Position(_offset(last_field, 1) - 1, _offset(last_character or "0", 0), "b" in last) if last_field else None
    return Key(start, stop, _compatible(first + last))


def whole_line(modifiers: str) -> Key:
    return Key(Position(0, 0, "b" in modifiers), None, _compatible(modifiers))


def _offset(digits: str, minimum: int) -> int:
    return min(natural(digits, "fields and characters are numbered from 1", minimum, 2), _FAR)


def _compatible(modifiers: str) -> str:
    kinds = {"V" if letter in "Rdi" else letter for letter in modifiers if letter not in "bfr"}
    if len(kinds) > 1:
        raise CommandError(f"options '-{''.join(sorted(set(modifiers) - set('br')))}' are incompatible", 2)
    return modifiers


@lru_cache(maxsize=64)
def _extractor(
    start: Position, stop: Position | None, separator: str | None, end: str
) -> Callable[[Sequence[str]], list[str]]:
    """Cuts the key out of each line of a batch, with one pass of a pattern over them all."""
    anything = f"[^{end}]"
    blanks = " \t" if end == "\n" else " \t\n"
    if separator is None:
        field = passed_field = f"[{blanks}]*+[^{blanks}{end}]++"
    else:
        field = f"[^{re.escape(separator)}{end}]*+"
        passed_field = field + ("(?!)" if separator == end else re.escape(separator))

    def over(fields: int, then: str = "") -> str:
        """Passes that many fields, or the rest of a line that has fewer."""
        passed = passed_field * fields if fields < 8 else repeated(passed_field, fields)
        return f"(?:{passed}{then}|{anything}*)" if fields or then else ""

    def into(position: Position) -> str:
        skipped = f"[{blanks}]*" if position.skip_blanks else ""
        return skipped + (f"{anything}{{0,{position.characters}}}" if position.characters else "")

    if stop is None or (not start.characters and not stop.characters and stop.fields >= start.fields):
        blank_separator = start.skip_blanks and separator is not None and separator in blanks
        if stop is None or not blank_separator:
            body = f"{anything}*" if stop is None else over(stop.fields - start.fields, field)
            find_keys = re.compile(f"{over(start.fields)}{into(start)}({body}){anything}*{end}").findall
            return lambda lines: find_keys(end.join(lines) + end)
    # The key's end does not follow from its start, so measure both from the start of the line.
    to_stop = over(stop.fields) + into(stop) if stop.characters else over(stop.fields, field)
    find_bounds = re.compile(f"(?=({to_stop}))({over(start.fields)}{into(start)}){anything}*{end}").findall
    return lambda lines: [through[len(before) :] for through, before in find_bounds(end.join(lines) + end)]


def _folded(texts: Sequence[str]) -> list[str]:
    return [text.upper() if text.isascii() else text.translate(_UPPER) for text in texts]


def _leading(pattern: re.Pattern[str], texts: Sequence[str]) -> list[Any]:
    joined = "\n".join(texts) + "\n"
    if joined.count("\n") > len(texts):  # Under -z a newline is a blank.
        joined = "".join([text.replace("\n", " ") + "\n" for text in texts])
    return pattern.findall(joined)


def _numbers(budget: Budget, texts: Sequence[str]) -> list[Any]:
    with suppress(ValueError):
        return map_batches(budget, _plain_numbers, texts)
    numerals = map_batches(budget, _numerals, texts)
    longest = max(map_batches(budget, lambda batch: [max(map(len, batch))], numerals), default=0)
    return map_batches(budget, partial(map, float if longest <= _EXACT_DIGITS else Decimal), numerals)


def _plain_numbers(texts: Sequence[str]) -> Iterable[float]:
    """Raises ValueError unless each text is a short number and nothing else, which spares looking for where it ends."""
    if "".join(texts).encode().translate(None, b"0123456789.- \t") or max(map(len, texts)) > _EXACT_DIGITS:
        raise ValueError
    return map(float, texts)


def _numerals(texts: Sequence[str]) -> Sequence[str]:
    numerals = _leading(_NUMBERS, texts)
    return numerals if all(numerals) else [numeral or "0" for numeral in numerals]


def _sizes(budget: Budget, texts: Sequence[str]) -> list[Any]:
    """By sign, then unit, then number: 2000K comes before 1M."""
    powers = iter(map_batches(budget, lambda batch: map(_UNITS.__getitem__, _leading(_SIZE_UNITS, batch)), texts))

    def signed(numbers: Sequence[Any]) -> list[tuple[int, Any]]:
        pairs = zip(numbers, powers, strict=False)
        return [(power if number > 0 else -power if number else 0, number) for number, power in pairs]

    return map_batches(budget, signed, _numbers(budget, texts))


def _general_number(text: str) -> tuple[int, Decimal | int]:
    found = _FLOAT.match(text)
    if not found or found[3]:
        return (1 if found else 0), 0
    if not found[2]:
        return 2, Decimal(found[1])
    try:
        return 2, Decimal(float.fromhex(found[1]))
    except OverflowError:
        return 2, Decimal("-inf" if found[1].startswith("-") else "inf")


def _month(text: str) -> int:
    return _MONTHS.get(text.lstrip(" \t\n")[:3].upper(), 0)


def _shuffled(budget: Budget, texts: Sequence[str], salt: bytes) -> list[Any]:
    """A random order that keeps equal keys together."""
    from hashlib import blake2s

    def digests(batch: Sequence[str]) -> list[bytes]:
        return [blake2s(salt + to_bytes(text), digest_size=8).digest() for text in batch]

    return map_batches(budget, digests, texts)


def _each(convert: Callable[[str], Any]) -> Callable[[Budget, Sequence[str]], list[Any]]:
    return lambda budget, texts: map_batches(budget, partial(map, convert), texts)


_DIGIT_RUNS = re.compile("([0-9]+)")
_SUFFIX_START = re.compile(r"\.[A-Za-z~]")
_REVERSED_SUFFIXES = re.compile(r"(?:[A-Za-z0-9~]*[A-Za-z~]\.)*")
# A tilde comes before the end of a word (\1), which comes before letters, which come before the rest.
_VERSION_ORDER = [
    "\0" if chr(byte) == "~" else chr(byte) if chr(byte).isalnum() and byte < 128 else chr(256 + byte)
    for byte in range(256)
]
#: Stands between texts. No byte has this value, and it is spelled as the end of a word and a newline.
_BETWEEN = chr(len(_VERSION_ORDER))
_VERSION_ORDER.append("\1\n")
_VERSIONS_IN_A_BATCH = 512
_DOT_RANKS = {"": "0", ".": "1", "..": "2"}


def version_keys(texts: Sequence[str]) -> list[str]:
    """Orders narrowed names as `sort -V` does: dot files first, and suffixes only to break ties."""
    keys = _spelled_versions(texts)
    stems = _spelled_versions(list(map(_stem, texts))) if _SUFFIX_START.search(_BETWEEN.join(texts)) else keys
    return [
        f"4{stem}{key}" if text and text[0] != "." else _DOT_RANKS.get(text) or f"3{stem}{key}"
        for text, stem, key in zip(texts, stems, keys, strict=True)
    ]


def _stem(text: str) -> str:
    suffixes = _REVERSED_SUFFIXES.match(text[::-1])
    return text[: len(text) - suffixes.end()] if suffixes else text


def _spelled_versions(texts: Sequence[str]) -> list[str]:
    """A number is spelled with its length first, so that it compares as text. No spelling is the start of another."""
    parts = _DIGIT_RUNS.split("".join([text + ("" if "0" <= text[-1:] <= "9" else "0") + _BETWEEN for text in texts]))
    spellings = {word: word.translate(_VERSION_ORDER) for word in set(parts[::2])}
    for number in set(parts[1::2]):
        digits = number.lstrip("0")
        spellings[number] = f"\1{chr(32 + len(digits)) if len(digits) < 10**6 else chr(sys.maxunicode)}{digits}"
    return "".join(map(spellings.__getitem__, parts)).split("\n")[:-1]


def _versions(budget: Budget, texts: Sequence[str]) -> list[Any]:
    keys: list[str] = []
    with budget.holding() as hold:
        for batch in batches(budget, texts, _VERSIONS_IN_A_BATCH):
            length = sum(map(len, batch))
            hold(8 * length + 2 * STRING_COST * len(batch))
            budget.charge(STRING_COST * length)
            keys += version_keys(batch)
    return keys


_ORDERS: dict[str, Callable[[Budget, Sequence[str]], list[Any]]] = {
    "n": _numbers,
    "g": _each(_general_number),
    "h": _sizes,
    "M": _each(_month),
    "V": _versions,
}
