"""The patterns that choose members, for tar, zip and unzip."""

from collections.abc import Mapping, Sequence

from shell.budget import Budget
from shell.text.wildcards import Wildcard, has_wildcards, unescape, wildcard


def spread_lists(args: list[str], options: Mapping[str, str]) -> list[str]:
    """`-x a b` as `-x a -x b`: a list runs to the next option. `options` gives each spelling's short form."""
    spread: list[str] = []
    current = None
    for arg in args:
        if arg.startswith("-"):
            current = options.get(arg)
            spread += [] if current else [arg]
        else:
            spread += [current, arg] if current else [arg]
    return spread


class Patterns:
    """Wildcards, whose `*` also matches `/`. It remembers which have matched."""

    def __init__(self, budget: Budget, texts: Sequence[str], *, ignore_case: bool = False) -> None:
        self._budget = budget
        self._patterns: dict[str, Wildcard] = {}
        #: Those that stand for one name, so that a long list costs no more for each member.
        self._plain: dict[str, list[str]] = {}
        for text in texts:
            budget.checkpoint()
            if ignore_case or has_wildcards(text):
                self._patterns[text] = wildcard(text, ignore_case=ignore_case, extended=False)
            else:
                self._plain.setdefault(unescape(text), []).append(text)
        self.unmatched = dict.fromkeys(texts)

    def __bool__(self) -> bool:
        return bool(self._patterns or self._plain)

    def matching(self, name: str) -> list[str]:
        self._budget.checkpoint()
        matching = [text for text, pattern in self._patterns.items() if pattern.matches(self._budget, name)]
        matching += self._plain.get(name, ())
        for text in matching:
            self.unmatched.pop(text, None)
        return matching
