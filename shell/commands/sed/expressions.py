"""A script's regular expressions, and the replacements of its `s` commands."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import NamedTuple

from shell.budget import Budget
from shell.commands.sed.escapes import decode
from shell.costs import text_size
from shell.sharing.cached import cached_property
from shell.text.dialects.native import Translation
from shell.text.patterns import Dialect, Match, Pattern, Replacement, Template, substitute, translate

_REPLACEMENT_TOKEN = re.compile(r"\\(.)|(&)|([^\\&]+|\\)", re.DOTALL)
_MAX_UNROLLED_OCCURRENCE = 20


class Expression:
    """Raises `PatternError` if `source` is malformed."""

    def __init__(self, source: str, dialect: Dialect, ignore_case: bool, multiline: bool) -> None:
        self.source = source
        self.dialect = dialect
        self.pattern = Pattern(translate(source, dialect, multiline=multiline), ignore_case=ignore_case)

    @cached_property
    def by_line(self) -> Pattern:
        """The same, for many lines at once."""
        return Pattern(translate(self.source, self.dialect, by_line=True), ignore_case=self.pattern.ignore_case)


class Case(NamedTuple):
    r"""One of `\U`, `\L`, `\E`, `\u` and `\l`."""

    letter: str


#: A literal text, a group's number, or a change of case.
Part = str | int | Case
_CASE_CHANGES = {"U": str.upper, "L": str.lower, "u": str.upper, "l": str.lower, "E": None}


def read_replacement(text: str, *, converts_case: bool) -> tuple[Part, ...]:
    parts: list[Part] = []
    literal: list[str] = []
    protected = decode(text, decoded=lambda char: f"\\{char}" if char in "\\&" else char)
    for escaped, ampersand, plain in _REPLACEMENT_TOKEN.findall(protected):
        if ampersand or "0" <= escaped <= "9":
            parts += ["".join(literal), int(escaped or "0")]
        elif escaped in _CASE_CHANGES and converts_case:
            parts += ["".join(literal), Case(escaped)]
        else:
            literal.append(escaped or plain)
            continue
        literal.clear()
    return tuple(part for part in (*parts, "".join(literal)) if part != "")


@dataclass
class Substitution:
    #: None stands for the last one used.
    expression: Expression | None
    parts: tuple[Part, ...]
    occurrence: int = 1
    every: bool = False
    evaluates: bool = False
    prints: bool = False
    #: Whether `p` came before `e`, and so prints the command.
    prints_command: bool = False
    file: str | None = None

    @cached_property
    def highest_group(self) -> int:
        return max((part for part in self.parts if isinstance(part, int)), default=0)

    @cached_property
    def adds_lines(self) -> bool:
        return any(isinstance(part, str) and "\n" in part for part in self.parts)

    @cached_property
    def _plain(self) -> str | Template | None:
        """The replacement in a form that needs no Python call for each match, if it has one."""
        template = tuple(part for part in self.parts if not isinstance(part, Case))
        if len(template) < len(self.parts):
            return None
        return template if any(isinstance(part, int) for part in template) else "".join(map(str, template))

    def apply(self, budget: Budget, pattern: Pattern, text: str) -> tuple[str, int]:
        if self.occurrence == 1:
            return pattern.sub(budget, self._replacement(budget), text, not self.every)
        chosen = islice(pattern.matches(budget, text), self.occurrence - 1, None if self.every else self.occurrence)
        return substitute(budget, partial(_convert, budget, self.parts), text, chosen)

    @cached_property
    def for_lines(self) -> Callable[[Budget, str], str] | None:
        """A function that does to each line of a text what `apply` does to one, if that can be had."""
        expression = self.expression
        if expression is None or self.evaluates or self.file is not None:
            return None
        pattern, parts = expression.by_line, self.parts
        if self.occurrence > 1 or not (self.every or pattern.translation.anchored):
            if (once := self._once_in_each_line(pattern)) is None:
                return None
            source, parts = once
            whole = Translation(source, nullable=pattern.translation.nullable, by_line=True)
            pattern = Pattern(whole, ignore_case=pattern.ignore_case)
        on_all_lines = Substitution(expression, parts, every=True)
        return lambda budget, text: on_all_lines.apply(budget, pattern, text)[0]

    def _once_in_each_line(self, pattern: Pattern) -> tuple[str, tuple[Part, ...]] | None:
        """A native pattern and a replacement that, applied everywhere, change only the wanted match of each line."""
        source, groups = pattern.translation.source, pattern.groups
        if pattern.translation.ambiguous:
            return None
        if self.occurrence > 1:
            if self.every or self.prints or groups or pattern.translation.nullable:
                return None
            counted = rf"(?m:^)(?>.*?\K(?:{source})){{{self.occurrence}}}"
            return (counted, self.parts) if self.occurrence <= _MAX_UNROLLED_OCCURRENCE else None
        # The match takes the rest of the line with it, and the replacement puts that back.
        end = (Case("E"),) if self._plain is None else ()
        if 0 not in self.parts:
            return f"(?:{source})(.*)", (*self.parts, *end, groups + 1)
        # `&` then needs a group of its own, which would upset the numbers in back-references.
        shifted = (part + 1 if isinstance(part, int) else part for part in self.parts)
        return None if "\\g<" in source else (f"({source})(.*)", (*shifted, *end, groups + 2))

    def _replacement(self, budget: Budget) -> Replacement:
        return partial(_convert, budget, self.parts) if self._plain is None else self._plain


def _convert(budget: Budget, parts: tuple[Part, ...], match: Match) -> str:
    """The replacement for one match, with its changes of case."""
    result = ""
    lasting = once = None
    for part in parts:
        if type(part) is Case:
            change = _CASE_CHANGES[part.letter]
            lasting, once = (lasting, change) if part.letter in "ul" else (change, None)
        elif text := match[part] if type(part) is int else str(part):
            if lasting:
                text = _in_case(text, lasting)
            if once:
                text, once = _in_case(text[0], once) + text[1:], None
            if len(result) > 4096:
                budget.charge(text_size(result) + text_size(text))
            result += text
    return result


def _in_case(text: str, change: Callable[[str], str]) -> str:
    changed = change(text)
    if len(changed) == len(text):
        return changed
    # The C library maps one character to one, so ß stays as it is.
    return text.translate({ord(char): change(char) for char in set(text) if len(change(char)) == 1})
