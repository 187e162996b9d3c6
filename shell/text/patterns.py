"""Every regular expression that a script or a schema supplies is compiled and run here, within the budget."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum, auto
from functools import cached_property, lru_cache, partial
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from shell.budget import Budget
from shell.errors import LimitExceeded
from shell.text.dialects import posix
from shell.text.dialects.native import MAX_LENGTH, TOO_BIG, PatternError, Translation, check_size, escape_native

if TYPE_CHECKING:
    import regex

__all__ = ["Dialect", "Match", "Pattern", "PatternError", "Replacement", "Template", "compile_pattern", "escape"]

T = TypeVar("T")
Match: TypeAlias = "regex.Match[str]"
#: Literal texts and group numbers.
Template: TypeAlias = tuple[str | int, ...]
Replacement: TypeAlias = "str | Template | Callable[[Match], str]"

_SECONDS_ON_EVENT_LOOP = 0.006
_SECONDS_ELSEWHERE = 0.05
_MATCH_BATCH = 512
_ITEM_COST = 60
#: A substitution that cannot give more than this is left to one call.
_MODEST_RESULT = 4 * 1024 * 1024


class Dialect(IntEnum):
    BRE = auto()
    ERE = auto()
    #: grep forgives more than the C library does, and sed less.
    GREP = auto()
    EGREP = auto()
    SED = auto()
    SED_EXTENDED = auto()
    AWK = auto()
    PCRE = auto()
    FIXED = auto()
    #: JSON Schema's.
    ECMA = auto()
    #: The `regex` package's own, for patterns that we generate.
    NATIVE = auto()


_POSIX_SYNTAX = {
    Dialect.BRE: posix.Syntax(),
    Dialect.ERE: posix.Syntax(extended=True),
    Dialect.GREP: posix.Syntax(lenient=True, checks_classes=True),
    Dialect.EGREP: posix.Syntax(extended=True, lenient=True, checks_classes=True),
    Dialect.SED: posix.Syntax(checks_classes=True),
    Dialect.SED_EXTENDED: posix.Syntax(extended=True, balanced=True, checks_classes=True),
    Dialect.AWK: posix.Syntax(extended=True, lenient=True, awk=True),
}


def escape(text: str, dialect: Dialect) -> str:
    """A pattern that matches exactly `text`."""
    if dialect is Dialect.FIXED:
        return text
    if syntax := _POSIX_SYNTAX.get(dialect):
        special = "\\.[*^$+?{}()|" if syntax.extended else "\\.[*^$"
        return text.translate({ord(char): f"\\{char}" for char in special})
    return escape_native(text)


def translate(source: str, dialect: Dialect, *, multiline: bool = False, by_line: bool = False) -> Translation:
    if dialect is Dialect.FIXED:
        return Translation(escape_native(source), source, nullable=not source, required=source)
    if len(source) > MAX_LENGTH:
        raise PatternError(TOO_BIG)
    if dialect in _POSIX_SYNTAX:
        return posix.translate(source, _POSIX_SYNTAX[dialect], multiline=multiline, by_line=by_line)
    if dialect is Dialect.NATIVE:
        return Translation(f"(?m){source}" if multiline else source)
    from shell.text.dialects import perl

    return perl.translate(source, ecma=dialect is Dialect.ECMA, multiline=multiline)


def compile_pattern(source: str, dialect: Dialect, *, ignore_case: bool = False, multiline: bool = False) -> Pattern:
    """Raises `PatternError`. With `multiline`, `^` and `$` match at each line, and `.` stops at a newline."""
    compiler = _compile_short if len(source) < 1000 and "{" not in source else _compile_long
    return compiler(source, dialect, ignore_case, multiline)


def _compile(source: str, dialect: Dialect, ignore_case: bool, multiline: bool) -> Pattern:
    return Pattern(translate(source, dialect, multiline=multiline), ignore_case=ignore_case)


_compile_short = lru_cache(512)(_compile)
_compile_long = lru_cache(32)(_compile)


class Pattern:
    """A compiled pattern. It holds no state of a run, so runs and threads share it."""

    def __init__(self, translation: Translation, *, ignore_case: bool = False) -> None:
        self.translation = translation
        self.ignore_case = ignore_case
        #: The text to look for, where `str` methods can do the work.
        self.literal = None if ignore_case else translation.literal or None
        self.groups = 0 if self.literal else self._first.groups

    @cached_property
    def _first(self) -> regex.Pattern[str]:
        """Finds some match at the leftmost place, which is enough to tell whether there is one."""
        return _compile_native(self.translation.source, self.ignore_case, longest=False)

    @cached_property
    def _best(self) -> regex.Pattern[str]:
        if not self.translation.ambiguous:
            return self._first
        return _compile_native(self.translation.source, self.ignore_case, longest=True)

    @cached_property
    def _successive(self) -> regex.Pattern[str]:
        """In POSIX tools an empty match does not count where the last one ended: `s/b*/-/g` turns abc into -a-c-."""
        if not self.translation.nullable:
            return self._best
        source = rf"(?:{self.translation.source})(?:(?!\G)|\A)"
        return _compile_native(source, self.ignore_case, longest=self.translation.ambiguous)

    def search(self, budget: Budget, text: str, start: int = 0) -> Match | None:
        return _run(budget, self._best.search, text, start)

    def match(self, budget: Budget, text: str, start: int = 0) -> Match | None:
        return _run(budget, self._best.match, text, start)

    def fullmatch(self, budget: Budget, text: str) -> Match | None:
        return _run(budget, self._first.fullmatch, text)

    def contains(self, budget: Budget, text: str) -> bool:
        if self.literal:
            return self.literal in text
        return _run(budget, self._first.search, text) is not None

    def matches(self, budget: Budget, text: str) -> Iterator[Match]:
        """Every match, from left to right."""
        batch = _run(budget, self._next_matches, text, 0)
        yield from batch
        while len(batch) == _MATCH_BATCH:
            last = batch[-1].span()
            batch = _run(budget, self._next_matches, text, last[1])
            yield from batch[1:] if batch and batch[0].span() == last else batch

    def _next_matches(self, text: str, start: int, **limits: Any) -> list[Match]:
        return list(islice(self._successive.finditer(text, start, **limits), _MATCH_BATCH))

    def sub(self, budget: Budget, replacement: Replacement, text: str, count: int = 0) -> tuple[str, int]:
        """The text with `count` matches replaced, or all of them, and how many were. A `str` is taken literally."""
        if isinstance(replacement, str):
            if self.literal:
                found = min(text.count(self.literal), count or len(text))
                budget.charge(len(text) + found * len(replacement))
                return text.replace(self.literal, replacement, found), found
            replacement = (replacement,)
        if isinstance(replacement, tuple):
            native, growth = _native_template(replacement)
            if (len(text) + 1) * growth < _MODEST_RESULT:
                result = _run(budget, self._successive.subn, native, text, count)
                budget.charge(len(result[0]))
                return result
            replacement = partial(expand, budget, replacement)
        return substitute(budget, replacement, text, islice(self.matches(budget, text), count or None))

    def split(self, budget: Budget, text: str) -> list[str]:
        """The texts between matches. Empty matches do not split, and groups are left out."""
        if self.literal:
            budget.charge(len(text) + _ITEM_COST * text.count(self.literal))
            return text.split(self.literal)
        fields = []
        position = 0
        with budget.holding() as hold:
            for match in self.matches(budget, text):
                start, end = match.span()
                if start < end:
                    hold(start - position + _ITEM_COST)
                    fields.append(text[position:start])
                    position = end
        fields.append(text[position:])
        return fields


def expand(budget: Budget, template: Template, match: Match) -> str:
    budget.charge(sum(len(part) if isinstance(part, str) else match.end(part) - match.start(part) for part in template))
    return "".join([part if isinstance(part, str) else match[part] or "" for part in template])


def substitute(budget: Budget, replace: Callable[[Match], str], text: str, matches: Iterable[Match]) -> tuple[str, int]:
    """The text with these matches replaced, and their number."""
    pieces = []
    position = 0
    with budget.holding() as hold:
        for match in matches:
            piece = text[position : match.start()] + replace(match)
            hold(len(piece) + _ITEM_COST)
            pieces.append(piece)
            position = match.end()
    return "".join([*pieces, text[position:]]), len(pieces)


def _native_template(template: Template) -> tuple[str, int]:
    """The template as `regex` writes it, and the most that it can make of each character."""
    native = "".join([part.replace("\\", "\\\\") if isinstance(part, str) else f"\\g<{part}>" for part in template])
    return native, len(native) + 8


def _compile_native(source: str, ignore_case: bool, *, longest: bool) -> regex.Pattern[str]:
    import regex  # It takes 15 ms, which a script with only literal patterns need not pay.

    check_size(source)
    flags = regex.VERSION0 | (regex.IGNORECASE if ignore_case else 0) | (regex.POSIX if longest else 0)
    try:
        return regex.compile(source, flags, cache_pattern=False)
    except regex.error as error:
        raise PatternError(error.msg) from None
    except (RecursionError, OverflowError):
        raise PatternError(TOO_BIG) from None


def _run(budget: Budget, method: Callable[..., T], *args: Any) -> T:
    """Call a method of a `regex` pattern. Most calls end long before the first, short timeout."""
    budget.checkpoint()
    seconds = _SECONDS_ELSEWHERE if budget.offload is None else _SECONDS_ON_EVENT_LOOP
    try:
        return method(*args, concurrent=False, timeout=seconds)
    except (TimeoutError, MemoryError):
        return _run_slowly(budget, partial(method, *args, concurrent=True))


def _run_slowly(budget: Budget, call: Callable[..., T]) -> T:
    """Start again with twice the time, until it is enough.

    Nothing but its timeout stops a match, so this is what lets a cancelled or killed one end soon. It also leaves
    the deadline to the budget's clock: some versions of `regex` count the CPU time of the whole process.
    """
    seconds = _SECONDS_ELSEWHERE
    while (time_left := budget.time_left()) > 0:
        seconds *= 2
        attempt = partial(call, timeout=min(seconds, time_left))
        try:
            return attempt() if budget.offload is None else budget.offload(attempt)  # type: ignore[no-any-return]
        except TimeoutError:
            budget.checkpoint()
        except MemoryError:
            raise LimitExceeded("max_memory", budget.limits.max_memory, "a pattern backtracks too much") from None
    raise budget.timed_out()
