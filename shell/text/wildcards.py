"""Shell patterns: `*`, `?`, `[…]` and the extglob groups. A backslash makes the next character plain."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import count

from shell.budget import Budget
from shell.caches import parse_cache
from shell.costs import character_size
from shell.errors import ExpansionError
from shell.lazy_patterns import lazy_pattern
from shell.sharing.cached import cached_property
from shell.sharing.pacing import keep_pace
from shell.text.patterns import Dialect, Pattern, PatternError, compile_pattern
from shell.text.patterns import escape as escape_regex

#: Fixed text, or a function of the text that matched.
Replacement = str | Callable[[str], str]

_ESCAPES = {ord(special): f"\\{special}" for special in "\\*?[]()|+@!^-"}
_LIVE = lazy_pattern(r"\\.|([*?]|\[(?>\\.|[^/\[\]\\])*+\]|[+@!]\()", re.S)
_ESCAPED = lazy_pattern(r"\\(.)", re.S)
_BRACKET = lazy_pattern(r"\[([!^]?+)(\]?+(?>\[:\w*:\]|\[=.=\]|\[\..\.\]|\\.|[^\]\\])*+)\]", re.S)
_MEMBER = lazy_pattern(r"\[:(\w*):\]|(?:\[[=.](.)[=.]\]|\\?(.))(?:-\\?(.))?", re.S)
_CLASSES = {"alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space", "upper"}
_CLASSES |= {"word", "xdigit"}
_LONGEST_PATTERN = 100_000
#: Literal text comes in runs of a bounded length, since `re` keeps a note on each turn of a group.
_TOKEN = re.compile(
    r"(?P<other>[?*+@!]\(|[?\[])|(?P<star>\*+(?!\())|(?:\\.?|[^\\*?\[+@!]+|[+@!](?!\()){1,1000}", re.DOTALL
)


def escape(text: str) -> str:
    return text if text.isalnum() else text.translate(_ESCAPES)


def unescape(pattern: str) -> str:
    return _ESCAPED.sub(r"\1", pattern) if "\\" in pattern else pattern


def has_wildcards(pattern: str) -> bool:
    if "\\" not in pattern:
        return _LIVE.search(pattern) is not None
    return any(match[1] for match in _LIVE.finditer(pattern))


def wildcard(pattern: str, *, ignore_case: bool = False, extended: bool = True) -> Wildcard:
    return (_cached if len(pattern) < 500 else _build)(pattern, ignore_case, extended)


def _build(pattern: str, ignore_case: bool, extended: bool) -> Wildcard:
    runs: list[list[str]] = [[]]
    for token in _TOKEN.finditer(pattern):
        if ignore_case or token.lastgroup == "other" or len(runs) > 3:
            return Wildcard(pattern, ignore_case, extended)
        if token.lastgroup == "star":
            runs.append([])
        else:
            keep_pace()
            runs[-1].append(unescape(token[0]))
    pieces = list(map("".join, runs))
    if len(pieces) == 1:
        return _Plain(pattern, pieces[0])
    if len(pieces) == 2:
        return _OneStar(pattern, *pieces)
    if len(pieces) == 3 and not pieces[0] and not pieces[2]:
        return _Contains(pattern, pieces[1])
    return Wildcard(pattern, ignore_case, extended)


_cached = parse_cache(512)(_build)


class Wildcard:
    """Any pattern, by way of a regular expression. The subclasses answer for the commonest shapes without one."""

    def __init__(self, pattern: str, ignore_case: bool = False, extended: bool = False) -> None:
        self.pattern = pattern
        self._ignore_case = ignore_case
        self._has_groups = extended and "(" in pattern

    def matches(self, budget: Budget, text: str) -> bool:
        return self._greedy.fullmatch(budget, text) is not None

    def without_prefix(self, budget: Budget, longest: bool, text: str) -> str:
        match = (self._greedy if longest else self._lazy).match(budget, text)
        if match is None:
            return text
        if self._has_groups and not longest:
            return text[next(end for end in range(match.end() + 1) if self.matches(budget, text[:end])) :]
        return text[match.end() :]

    def without_suffix(self, budget: Budget, longest: bool, text: str) -> str:
        match = (self._longest_suffix if longest else self._shortest_suffix).match(budget, text)
        return text if match is None else match[1]

    def replace(self, budget: Budget, replacement: Replacement, everywhere: bool, text: str) -> str:
        # The empty match after the last character is not replaced: ${x//*/a} is one `a`.
        pattern = self._before_end if text else self._greedy
        if isinstance(replacement, str):
            return pattern.sub(budget, replacement, text, 0 if everywhere else 1)[0]
        return pattern.sub(budget, lambda match: replacement(match[0]), text, 0 if everywhere else 1)[0]

    def replace_end(self, budget: Budget, replacement: Replacement, at_start: bool, text: str) -> str:
        kept = self.without_prefix(budget, True, text) if at_start else self.without_suffix(budget, True, text)
        matched = text[: len(text) - len(kept)] if at_start else text[len(kept) :]
        if not matched and not self.matches(budget, ""):
            return text
        new = replacement if isinstance(replacement, str) else replacement(matched)
        return new + kept if at_start else kept + new

    @cached_property
    def _greedy(self) -> Pattern:
        return self._compile("{}")

    @cached_property
    def _lazy(self) -> Pattern:
        return self._compile("{}", star=".*?")

    @cached_property
    def _before_end(self) -> Pattern:
        return self._compile("(?=.){}")

    @cached_property
    def _longest_suffix(self) -> Pattern:
        return self._compile(r"(.*?){}\Z", posix=False)

    @cached_property
    def _shortest_suffix(self) -> Pattern:
        return self._compile(r"(.*){}\Z", posix=False)

    def _compile(self, frame: str, star: str = ".*", posix: bool = True) -> Pattern:
        if len(self.pattern) > _LONGEST_PATTERN:
            raise ExpansionError(f"pattern longer than {_LONGEST_PATTERN:,} characters; quote it to compare as text")
        source = frame.format(_translate(self.pattern, star, self._has_groups))
        flags = "(?sp)" if posix and self._has_groups else "(?s)"
        try:
            return compile_pattern(flags + source, Dialect.NATIVE, ignore_case=self._ignore_case)
        except PatternError as error:
            raise ExpansionError(f"{self.pattern[:80]}: {error}") from None


class _Plain(Wildcard):
    def __init__(self, pattern: str, text: str) -> None:
        super().__init__(pattern)
        self.text = text

    def matches(self, budget: Budget, text: str) -> bool:
        return text == self.text

    def without_prefix(self, budget: Budget, longest: bool, text: str) -> str:
        return text.removeprefix(self.text)

    def without_suffix(self, budget: Budget, longest: bool, text: str) -> str:
        return text.removesuffix(self.text)

    def replace(self, budget: Budget, replacement: Replacement, everywhere: bool, text: str) -> str:
        if not self.text:
            return text
        new = replacement if isinstance(replacement, str) else replacement(self.text)
        if (everywhere and len(new) > len(self.text)) or budget.has_large_data:
            count = text.count(self.text) if everywhere else 1
            budget.charge((len(text) + max(0, len(new) - len(self.text)) * count) * character_size(text, new))
        return text.replace(self.text, new, -1 if everywhere else 1)


class _OneStar(Wildcard):
    def __init__(self, pattern: str, head: str, tail: str) -> None:
        super().__init__(pattern)
        self.head = head
        self.tail = tail

    def matches(self, budget: Budget, text: str) -> bool:
        return text.startswith(self.head) and text.endswith(self.tail, len(self.head))

    def without_prefix(self, budget: Budget, longest: bool, text: str) -> str:
        if not text.startswith(self.head):
            return text
        found = text.rfind(self.tail, len(self.head)) if longest else text.find(self.tail, len(self.head))
        return text if found < 0 else text[found + len(self.tail) :]

    def without_suffix(self, budget: Budget, longest: bool, text: str) -> str:
        if not text.endswith(self.tail):
            return text
        end = len(text) - len(self.tail)
        found = text.find(self.head, 0, end) if longest else text.rfind(self.head, 0, end)
        return text if found < 0 else text[:found]


class _Contains(Wildcard):
    def __init__(self, pattern: str, text: str) -> None:
        super().__init__(pattern)
        self.text = text

    def matches(self, budget: Budget, text: str) -> bool:
        return self.text in text


def _translate(pattern: str, star: str, extended: bool) -> str:
    out: list[str] = []
    #: For each open parenthesis: its operator ("" if it is plain), and where its text starts in both forms.
    groups: list[tuple[str, int, int]] = []
    numbers = count()
    index, brackets_close = 0, True
    while index < len(pattern):
        keep_pace()
        char = pattern[index]
        index += 1
        if char == "\\" and index < len(pattern):
            out.append(escape_regex(pattern[index], Dialect.NATIVE))
            index += 1
        elif extended and char in "?*+@!" and pattern.startswith("(", index):
            groups.append((char, len(out), index - 1))
            index += 1
        elif groups and char == "(":
            groups.append(("", len(out), index - 1))
        elif groups and char == ")":
            operator, start, _ = groups.pop()
            out[start:] = [_group(operator, "".join(out[start:]), next(numbers))]
        elif groups and char == "|" and groups[-1][0]:
            out.append("|")
        elif char == "*":
            if out[-1:] != [star]:
                out.append(star)
        elif char == "?":
            out.append(".")
        elif char == "[" and brackets_close and (bracket := _BRACKET.match(pattern, index - 1)):
            out.append(_bracket(bracket[2], negated=bool(bracket[1])))
            index = bracket.end()
        else:
            brackets_close &= char != "["  # Looking for the `]` of each later `[` would take quadratic time.
            out.append(escape_regex(char, Dialect.NATIVE))
    if groups:
        _, start, unclosed = groups[0]
        out[start:] = [escape_regex(pattern[unclosed:], Dialect.NATIVE)]
    return "".join(out)


def _group(operator: str, body: str, number: int) -> str:
    if not operator:
        return rf"\({body}\)"
    if operator != "!":
        return f"(?:{body}){operator.strip('@')}"
    # Take any text, noting what is left at each end of it; then go back and check that `body` does not span it.
    before, after = f"before{number}", f"after{number}"
    return rf"(?=(?P<{before}>.*)).*(?=(?P<{after}>.*))(?<=(?=(?P={before})\Z)(?!(?:{body})(?P={after})\Z).*)"


def _bracket(members: str, *, negated: bool) -> str:
    if named := re.search(r"\[\.[A-Za-z-]{2,}\.$", members):
        raise ExpansionError(f"{named[0]}]: named characters in a pattern are not supported")
    out = ""
    for match in _MEMBER.finditer(members):
        low = match[2] or match[3]
        if low is None:
            out += f"[:{match[1]}:]" if match[1] in _CLASSES else ""
        elif low <= (high := match[4] or low):
            out += f"\\U{ord(low):08x}-\\U{ord(high):08x}"
    if not out:
        return "." if negated else "(?!)"
    return f"[{'^' * negated}{out}]"
