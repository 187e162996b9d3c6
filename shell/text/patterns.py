"""Every regular expression that a script or a schema supplies is compiled and run here, within the budget."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from enum import IntEnum, auto
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from shell.budget import Budget
from shell.caches import make_room, parse_cache, register_cache
from shell.costs import (
    BACKTRACK_COST,
    PATTERN_CHARACTER_COST,
    SLOT_COST,
    STRING_COST,
    character_size,
    joined_size,
    text_size,
)
from shell.drivers import running_budget
from shell.errors import LimitExceeded
from shell.sharing.cached import cached_property
from shell.sharing.pacing import keep_pace, off_loop
from shell.text.dialects import posix
from shell.text.dialects.native import MAX_LENGTH, TOO_BIG, PatternError, Translation, check_size, escape_native

if TYPE_CHECKING:
    import regex

__all__ = [
    "Dialect",
    "Match",
    "Pattern",
    "PatternError",
    "Replacement",
    "Template",
    "compile_pattern",
    "escape",
    "expand",
    "other_lines",
    "substitute",
    "translate",
]

T = TypeVar("T")
Match: TypeAlias = "regex.Match[str]"
#: Literal texts and group numbers.
Template: TypeAlias = tuple[str | int, ...]
Replacement: TypeAlias = "str | Template | Callable[[Match], str]"
#: A call into `regex`, given `concurrent` and `timeout`. Its arguments go by position, which halves its cost.
_Call: TypeAlias = Callable[[bool, float], T]

_SECONDS_ON_EVENT_LOOP = 0.006
_SECONDS_ELSEWHERE = 0.05
#: Characters of pattern that take a few milliseconds.
_QUICKLY_COMPILED = 1000
_MATCH_BATCH = 512
#: A substitution that cannot give more than this is left to one call.
_MODEST_RESULT = 4 * 1024 * 1024
#: Not worth charging: whoever keeps it will.
_SMALL_RESULT = 1024
_MODEST_TEXT = 128 * 1024
#: Bytes a second. Only its timeout bounds the memory of a match.
_FASTEST_BACKTRACKING = 1024**3


class Dialect(IntEnum):
    """The syntax of a regular expression."""

    #: POSIX basic.
    BRE = auto()
    #: POSIX extended, as in `[[ =~ ]]`.
    ERE = auto()
    #: grep and expr forgive more than the C library does, and sed less.
    GREP = auto()
    #: `grep -E`'s.
    EGREP = auto()
    #: Plain sed's.
    SED = auto()
    #: `sed -E`'s.
    SED_EXTENDED = auto()
    #: `expr`'s.
    EXPR = auto()
    #: gawk's.
    AWK = auto()
    #: Perl's, as in `grep -P`.
    PCRE = auto()
    #: Plain text, as in `grep -F`.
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
    Dialect.EXPR: posix.Syntax(lenient=True),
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
        return Translation(escape_native(source), source, nullable=not source, by_line=by_line and "\n" not in source)
    if len(source) > MAX_LENGTH:
        raise PatternError(TOO_BIG)
    if dialect in _POSIX_SYNTAX:
        return posix.translate(source, _POSIX_SYNTAX[dialect], multiline=multiline, by_line=by_line)
    if dialect is Dialect.NATIVE:
        return Translation(f"(?m){source}" if multiline else source)
    from shell.text.dialects import perl

    return perl.translate(source, ecma=dialect is Dialect.ECMA, multiline=multiline, by_line=by_line)


def compile_pattern(source: str, dialect: Dialect, *, ignore_case: bool = False, multiline: bool = False) -> Pattern:
    """Raises `PatternError`. With `multiline`, `^` and `$` match at each line, and `.` stops at a newline."""
    return _compile(source, dialect, ignore_case, multiline)


@parse_cache(512, SLOT_COST)
def _compile(source: str, dialect: Dialect, ignore_case: bool, multiline: bool) -> Pattern:
    pattern = Pattern(translate(source, dialect, multiline=multiline), ignore_case=ignore_case)
    _ = pattern.groups  # Compiles it, so that a mistake is reported here.
    return pattern


class Pattern:
    """A pattern, compiled on first use. It holds no state of a run, so runs and threads share it."""

    def __init__(self, translation: Translation, *, ignore_case: bool = False) -> None:
        self.translation = translation
        self.ignore_case = ignore_case
        #: The text to look for, where `str` methods can do the work.
        self.literal = None if ignore_case else translation.literal or None

    @cached_property
    def groups(self) -> int:
        return 0 if self.literal else self._best.groups

    @cached_property
    def _best(self) -> regex.Pattern[str]:
        return _compile_native(self.translation.source, self.ignore_case, self.translation.ambiguous)

    @cached_property
    def _any(self) -> regex.Pattern[str]:
        """Tells whether there is a match, but not where."""
        source, core = self.translation.source, self.translation.core
        if core in (None, source) and not self.translation.ambiguous:
            return self._best
        return _compile_native(source if core is None else core, self.ignore_case)

    @cached_property
    def _successive(self) -> regex.Pattern[str]:
        """In POSIX tools an empty match does not count where the last one ended: `s/b*/-/g` turns abc into -a-c-."""
        if not self.translation.nullable:
            return self._best
        source = rf"(?:{self.translation.source})(?:(?!\G)|\A)"
        return _compile_native(source, self.ignore_case, self.translation.ambiguous)

    @cached_property
    def _backwards(self) -> regex.Pattern[str]:
        return _compile_native(f"(?r){self.translation.source}", self.ignore_case)

    @cached_property
    def _whole_line(self) -> regex.Pattern[str]:
        """Runs on to the end of the line, then reads it backwards into a last group."""
        source, core = self.translation.source, self.translation.core
        return _compile_native(f"(?:{source if core is None else core}).*(?<=(.*))", self.ignore_case)

    def search(self, budget: Budget, text: str, start: int = 0) -> Match | None:
        search = self._best.search
        return self._run(budget, text, lambda concurrent, limit: search(text, start, None, concurrent, False, limit))

    def match(self, budget: Budget, text: str, start: int = 0) -> Match | None:
        match = self._best.match
        return self._run(budget, text, lambda concurrent, limit: match(text, start, None, concurrent, False, limit))

    def fullmatch(self, budget: Budget, text: str) -> Match | None:
        match = self._best.fullmatch
        return self._run(budget, text, lambda concurrent, limit: match(text, 0, None, concurrent, False, limit))

    def contains(self, budget: Budget, text: str) -> bool:
        if self.literal:
            return self.literal in text
        search = self._any.search
        return bool(self._run(budget, text, lambda concurrent, limit: search(text, 0, None, concurrent, False, limit)))

    def matching_lines(self, budget: Budget, text: str, end: str = "\n") -> list[str]:
        """The lines that hold a match. `end` stands between the lines of `text`, and not after the last."""
        if literal := self.literal:
            return [line for line in text.split(end) if literal in line] if literal in text else []
        if not self.translation.by_line or end not in text:
            return [line for line in text.split(end) if self.contains(budget, line)]
        find, group = self._whole_line.finditer, self._whole_line.groups

        def find_lines(concurrent: bool, limit: float) -> dict[int, str]:
            # Keyed by where they end, since the end of a line can give a second, empty match.
            return {match.end(): match[group] for match in find(text, 0, None, False, concurrent, False, limit)}

        return list(self._run(budget, text, find_lines).values())

    def matches(self, budget: Budget, text: str) -> Iterator[Match]:
        """Every match, from left to right."""
        find = self._successive.finditer

        def find_batch(start: int, concurrent: bool, limit: float) -> list[Match]:
            return list(islice(find(text, start, None, False, concurrent, False, limit), _MATCH_BATCH))

        batch = self._run(budget, text, partial(find_batch, 0))
        yield from batch
        while len(batch) == _MATCH_BATCH:
            last = batch[-1].span()
            batch = self._run(budget, text, partial(find_batch, last[1]))
            yield from batch[1:] if batch and batch[0].span() == last else batch

    def matched_texts(self, budget: Budget, text: str) -> list[str]:
        """What the matches that are not empty hold."""
        if self.groups or len(text) > _MODEST_TEXT:
            with budget.holding() as hold:
                texts = []
                for match in self.matches(budget, text):
                    texts.append(match[0])
                    hold(text_size(texts[-1]))
        else:
            find = self._best.findall
            texts = self._run(budget, text, lambda concurrent, limit: find(text, 0, None, False, concurrent, limit))
        return list(filter(None, texts))

    def sub(self, budget: Budget, replacement: Replacement, text: str, count: int = 0) -> tuple[str, int]:
        """The text with `count` matches replaced, or all of them, and how many were. A `str` is taken literally."""
        if isinstance(replacement, str):
            if self.literal:
                found = text.count(self.literal)
                if 0 < count < found:
                    found = count
                if (size := len(text) + found * len(replacement)) > _SMALL_RESULT:
                    budget.charge(size * character_size(text, replacement))
                return text.replace(self.literal, replacement, found), found
            native = replacement.replace("\\", "\\\\")
        elif isinstance(replacement, tuple):
            native = _native_template(replacement)
        else:
            return substitute(budget, replacement, text, islice(self.matches(budget, text), count or None))
        if (len(text) + 1) * (len(native) + 8) >= _MODEST_RESULT:
            template = (replacement,) if isinstance(replacement, str) else replacement
            return self.sub(budget, partial(expand, budget, template), text, count)
        subn = (self._backwards if not count and self.translation.trailing else self._successive).subn
        result = self._run(
            budget, text, lambda concurrent, limit: subn(native, text, count, None, None, concurrent, limit)
        )
        if len(result[0]) > _SMALL_RESULT:
            budget.charge(text_size(result[0]))
        return result

    def split(self, budget: Budget, text: str) -> list[str]:
        """The texts between matches. Empty matches do not split, and groups are left out."""
        if self.literal:
            budget.charge(text_size(text) + STRING_COST * text.count(self.literal))
            return text.split(self.literal)
        fields = []
        position = 0
        with budget.holding() as hold:
            for match in self.matches(budget, text):
                start, end = match.span()
                if start < end:
                    fields.append(text[position:start])
                    hold(text_size(fields[-1]))
                    position = end
        fields.append(text[position:])
        return fields

    def _run(self, budget: Budget, text: str, call: _Call[T]) -> T:
        """Most calls end long before the first, short timeout."""
        budget.checkpoint()
        seconds = _SECONDS_ELSEWHERE if budget.offload is None else _SECONDS_ON_EVENT_LOOP
        if len(text) > _MODEST_TEXT:
            seconds = min(seconds, budget.limits.max_memory / _FASTEST_BACKTRACKING)
        try:
            return call(False, seconds)
        except (TimeoutError, MemoryError):
            return _run_slowly(budget, call, self._worst_memory(budget, text))

    def _worst_memory(self, budget: Budget, text: str) -> int:
        """What a match may have set aside for backtracking, if it has run for long."""
        if self.translation.recursive:
            return budget.limits.max_memory
        return BACKTRACK_COST * len(text) * any(repeat in self.translation.source for repeat in (")*", ")+", "){"))


def other_lines(text: str, lines: list[str], end: str = "\n") -> list[str]:
    """The lines of `text` that `Pattern.matching_lines` did not give."""
    unwanted = set(lines)
    return [line for line in text.split(end) if line not in unwanted] if lines else text.split(end)


def expand(budget: Budget, template: Template, match: Match) -> str:
    length = sum(len(part) if isinstance(part, str) else match.end(part) - match.start(part) for part in template)
    budget.charge(length if length < _SMALL_RESULT else length * character_size(match.string))
    return "".join([part if isinstance(part, str) else match[part] or "" for part in template])


def substitute(budget: Budget, replace: Callable[[Match], str], text: str, matches: Iterable[Match]) -> tuple[str, int]:
    """The text with these matches replaced, and their number."""
    pieces = []
    position = size = charged = 0
    for match in matches:
        start, end = match.span()
        pieces.append(piece := text[position:start] + replace(match))
        position = end
        size += text_size(piece)
        if size > charged + _MODEST_TEXT:
            # No gauge knows of the pieces, so each charge is for all of them.
            budget.charge(charged := size)
    pieces.append(text[position:])
    budget.charge(size + len(text) - position if size < _SMALL_RESULT else joined_size(pieces))
    return "".join(pieces), len(pieces) - 1


def _native_template(template: Template) -> str:
    native = ""
    for part in template:
        native += part.replace("\\", "\\\\") if isinstance(part, str) else f"\\g<{part}>"
    return native


@parse_cache(512, SLOT_COST)
def _compile_native(source: str, ignore_case: bool, longest: bool = False) -> regex.Pattern[str]:
    import regex  # It takes 15 ms, which a script with only literal patterns need not pay.

    keep_pace()
    size, budget = PATTERN_CHARACTER_COST * check_size(source), running_budget()
    register_cache(regex.purge)  # It keeps a note on every pattern, even one that it does not cache.
    make_room(size)
    flags = regex.VERSION0 | (regex.IGNORECASE if ignore_case else 0) | (regex.POSIX if longest else 0)
    compile = partial(regex.compile, source, flags, cache_pattern=False)
    build = compile if len(source) < _QUICKLY_COMPILED else partial(off_loop, compile)
    try:
        return build() if budget is None else budget.build_overhead(size, build)
    except regex.error as error:
        raise PatternError(str(error).partition(" at position ")[0]) from None
    except (RecursionError, OverflowError):
        raise PatternError(TOO_BIG) from None


def _run_slowly(budget: Budget, call: _Call[T], worst_memory: int) -> T:
    """Start again with twice the time, until it is enough.

    Nothing but its timeout stops a match, so this is what lets a cancelled or killed one end soon. It also leaves
    the deadline to the budget's clock: some versions of `regex` count the CPU time of the whole process.
    """
    seconds = _SECONDS_ELSEWHERE
    if 2 * seconds * _FASTEST_BACKTRACKING > budget.limits.max_memory:
        budget.require(worst_memory)
    while (time_left := budget.time_left()) > 0:
        seconds *= 2
        attempt = partial(call, True, min(seconds, time_left))
        try:
            result: T = attempt() if budget.offload is None else budget.offload(attempt)
        except TimeoutError:
            checkpoints = budget.checkpoints
            budget.charge(worst_memory)
            budget.checkpoints = checkpoints - 1  # A replay may take fewer tries, so they do not count.
            budget.checkpoint()
        except MemoryError:
            raise LimitExceeded("max_memory", budget.limits.max_memory, "a pattern backtracks too much") from None
        else:
            return result
    raise budget.timed_out()
