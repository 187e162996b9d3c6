"""A script's regular expressions, and the replacements of its `s` commands."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import cached_property, partial
from itertools import islice

from shell.budget import Budget
from shell.commands.sed.escapes import decode
from shell.text.dialects.native import Translation
from shell.text.patterns import Dialect, Match, Pattern, Replacement, Template, substitute, translate

_REPLACEMENT_TOKEN = re.compile(r"\\(.)|(&)|([^\\&]+|\\)", re.DOTALL)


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

    @cached_property
    def with_rest_of_line(self) -> Pattern:
        """Takes what follows the match on its line as a last group, so that it matches once in each."""
        inner = self.by_line.translation
        whole = Translation(f"(?:{inner.source})(.*)", nullable=inner.nullable, by_line=True)
        return Pattern(whole, ignore_case=self.pattern.ignore_case)


class Case(Enum):
    UPPER = "U"
    LOWER = "L"
    END = "E"
    UPPER_NEXT = "u"
    LOWER_NEXT = "l"


Part = str | int | Case


def read_replacement(text: str, *, converts_case: bool) -> tuple[Part, ...]:
    parts: list[Part] = []
    literal: list[str] = []
    protected = decode(text, decoded=lambda char: f"\\{char}" if char in "\\&" else char)
    for escaped, ampersand, plain in _REPLACEMENT_TOKEN.findall(protected):
        if ampersand or "0" <= escaped <= "9":
            parts += ["".join(literal), int(escaped or "0")]
        elif escaped and escaped in "ULEul" and converts_case:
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

    def for_lines(self) -> Callable[[Budget, str], str] | None:
        """A function that does to each line of a text what `apply` does to one, if that can be had."""
        expression = self.expression
        if expression is None or self.occurrence > 1 or self.evaluates or self.file is not None:
            return None
        pattern, parts = expression.by_line, self.parts
        if not (self.every or pattern.translation.anchored):
            if pattern.translation.ambiguous:
                return None
            pattern = expression.with_rest_of_line
            parts = (*parts, Case.END, pattern.groups) if self._plain is None else (*parts, pattern.groups)
        on_all_lines = Substitution(expression, parts, every=True)
        return lambda budget, text: on_all_lines.apply(budget, pattern, text)[0]

    def _replacement(self, budget: Budget) -> Replacement:
        return partial(_convert, budget, self.parts) if self._plain is None else self._plain


def _convert(budget: Budget, parts: tuple[Part, ...], match: Match) -> str:
    """The replacement for one match, with its changes of case."""
    result = ""
    lasting = once = Case.END
    for part in parts:
        if part is Case.UPPER_NEXT or part is Case.LOWER_NEXT:
            once = part
        elif isinstance(part, Case):
            lasting, once = part, Case.END
        elif text := part if isinstance(part, str) else match[part]:
            if len(result) > 4096:
                budget.charge(len(result) + len(text))
            text = _in_case(text, lasting)
            result += text if once is Case.END else _in_case(text[0], once) + text[1:]
            once = Case.END
    return result


def _in_case(text: str, case: Case) -> str:
    if case is Case.END:
        return text
    change = str.upper if case is Case.UPPER or case is Case.UPPER_NEXT else str.lower
    changed = change(text)
    if len(changed) == len(text):
        return changed
    # The C library maps one character to one, so ß stays as it is.
    return text.translate({ord(char): change(char) for char in set(text) if len(change(char)) == 1})
