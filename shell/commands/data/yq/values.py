"""Data as JSON has it, with numbers that keep their spelling on the way through jq."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from typing import Any

from shell.budget import Budget
from shell.costs import STRING_COST, text_size
from shell.errors import CommandError

_WORDS = {"": None, "~": None} | {
    spelling: value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}").fullmatch
_NUMBER = re.compile(
    r"[-+]?(?:0x[0-9a-fA-F]{1,99}|0o[0-7]{1,99}|(?:\.[0-9]{1,999}|[0-9][0-9_]{0,999}(?:\.[0-9]{0,999})?)(?:[eE][-+]?[0-9]{1,3})?)"
).fullmatch
DATE = re.compile(r"\d{4}-\d\d?-\d\d?(?:[Tt ]\d\d?:\d\d:\d\d[\d.]*(?:Z|[-+]\d\d:\d\d)?)?").fullmatch
#: No text holds this: it is a surrogate, but not one that stands for a byte.
_MARK = "\ud800"
_PADDING = 24


@dataclass(frozen=True, slots=True)
class Number:
    """Any but a plain integer: `1.10`, `007`, `0x1F`."""

    spelling: str

    def decimal(self) -> Decimal:
        text = self.spelling.replace("_", "")
        return Decimal(int(text, 0) if "x" in text or "o" in text else text)

    def as_json(self) -> str:
        """Exact, and without trailing zeros."""
        number = self.decimal()
        if not -7 < number.adjusted() < 100:
            return repr(float(number)) if abs(number.adjusted()) < 300 else str(number)
        text = f"{number:f}"
        return text.rstrip("0").removesuffix(".") if "." in text else text


def resolve(text: str) -> Any:
    """What a scalar without quotes means in YAML 1.2."""
    if text in _WORDS:
        return _WORDS[text]
    return text if not _NUMBER(text) else int(text) if _INTEGER(text) else Number(text)


def scalar_text(value: Any) -> str:
    return value if isinstance(value, str) else value.spelling if isinstance(value, Number) else json.dumps(value)


def to_json(value: Any, budget: Budget, literal: Callable[[Number], str] = Number.as_json, indent: int = 0) -> str:
    marks = 0

    def marked(number: Number) -> str:
        nonlocal marks
        marks += 2
        budget.checkpoint()
        return f"{_MARK}{literal(number)}{_MARK}"

    separators = (",", ": " if indent else ":")
    encoder = json.JSONEncoder(ensure_ascii=False, default=marked, indent=indent or None, separators=separators)
    if indent:
        pieces, batches = encoder.iterencode(value), []
        with budget.holding() as hold:
            while batch := "".join(islice(pieces, 2000)):
                hold(text_size(batch) + STRING_COST)
                budget.checkpoint()
                batches.append(batch)
        text = "".join(batches)
    else:
        text = encoder.encode(value)
    if text.count(_MARK) != marks:
        raise CommandError("a string has half of a surrogate pair")
    return text.replace(f'"{_MARK}', "").replace(f'{_MARK}"', "")


class Spellings:
    """jq keeps a literal's trailing zeros. So `007` goes in as `7.000…0`, with a count of zeros that is its own."""

    def __init__(self) -> None:
        self.by_literal: dict[str, str] = {}
        self._literals: dict[Number, str] = {}

    def literal(self, number: Number) -> str:
        if number not in self._literals:
            literal = str(decimal := number.decimal())
            zeros = _PADDING
            while literal != number.spelling and (zeros == _PADDING or literal in self.by_literal):
                sign, digits, exponent = decimal.as_tuple()
                literal = str(Decimal((sign, digits + (0,) * zeros, int(exponent) - zeros)))
                zeros += 1
            if literal != number.spelling:
                self.by_literal[literal] = number.spelling
            self._literals[number] = literal
        return self._literals[number]

    def number(self, literal: str) -> Number:
        return Number(self.by_literal.get(literal, literal))
