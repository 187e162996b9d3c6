"""Reads find's expression: operators, parentheses and options."""

import re

from shell.commands.find.actions import ACTIONS, default_action
from shell.commands.find.criteria import REGEX_TYPES, TESTS, newer
from shell.commands.find.search import DAY, Predicate, Search, invalid
from shell.commands.helpers.filters import natural
from shell.commands.helpers.metadata import parse_moment
from shell.commands.helpers.trees import Entry, Follow
from shell.errors import CommandError
from shell.sharing.pacing import keep_pace

_AND, _OR, _NOT = ("-a", "-and"), ("-o", "-or"), ("!", "-not")
_ENDS_CONJUNCTION = (*_OR, ",", ")")
_NEWER = re.compile(r"-newer[aBcm][aBcmt]")
_WITHOUT_EFFECT = ("-xdev", "-mount", "-noleaf", "-warn", "-nowarn", "-ignore_readdir_race", "-noignore_readdir_race")


def parse_expression(search: Search) -> Predicate:
    """The whole expression, with `-print` added if it has no action."""
    if not search.words:
        return default_action(search)
    reader = _Reader(search)
    predicate = reader.sequence(0)
    if search.words:
        raise CommandError("invalid expression; you have too many ')'")
    if {"-delete", "-prune"} <= reader.used and not reader.used & {"-depth", "-d"}:
        raise CommandError("-delete turns on -depth, under which -prune does nothing; give -depth to carry on anyway")
    return (
        predicate if reader.used & (ACTIONS.keys() - {"-prune", "-quit"}) else _all([predicate, default_action(search)])
    )


def _all(predicates: list[Predicate]) -> Predicate:
    def evaluate(entry: Entry) -> bool:
        for predicate in predicates:  # noqa: SIM110 (a generator would double the time of a search)
            if not predicate(entry):
                return False
        return True

    return predicates[0] if len(predicates) == 1 else evaluate


class _Reader:
    def __init__(self, search: Search) -> None:
        self.search = search
        self.words = search.words
        self.used: set[str] = set()

    def _skip(self, spellings: tuple[str, ...]) -> bool:
        if found := bool(self.words) and self.words[0] in spellings:
            self.words.popleft()
        return found

    def sequence(self, depth: int) -> Predicate:
        budget = self.search.context.budget
        if depth > budget.limits.max_depth:
            raise budget.too_deep()
        steps = [self._alternatives(depth)]
        while self._skip((",",)):
            steps.append(self._alternatives(depth))
        return steps[0] if len(steps) == 1 else lambda entry: [step(entry) for step in steps][-1]

    def _alternatives(self, depth: int) -> Predicate:
        choices = [self._conjunction(depth)]
        while self._skip(_OR):
            choices.append(self._conjunction(depth))
        return choices[0] if len(choices) == 1 else lambda entry: any(choice(entry) for choice in choices)

    def _conjunction(self, depth: int) -> Predicate:
        terms = [self._term(depth)]
        while self.words and self.words[0] not in _ENDS_CONJUNCTION:
            self._skip(_AND)
            terms.append(self._term(depth))
        return _all(terms)

    def _term(self, depth: int) -> Predicate:
        keep_pace()
        self.search.context.budget.checkpoint()
        negated = False
        while self._skip(_NOT):
            negated = not negated
        if not self.words or self.words[0] in (*_AND, *_ENDS_CONJUNCTION):
            place = f"before '{self.words[0]}'" if self.words else "at the end"
            raise CommandError(f"invalid expression; expected a test or an action {place}")
        if self._skip(("(",)):
            predicate = self.sequence(depth + 1)
            if not self._skip((")",)):
                raise CommandError("invalid expression; a ')' is missing")
        else:
            predicate = self._primary(self.words.popleft())
        return (lambda entry: not predicate(entry)) if negated else predicate

    def _primary(self, name: str) -> Predicate:
        self.used.add(name)
        if make := TESTS.get(name) or ACTIONS.get(name) or (newer if _NEWER.fullmatch(name) else None):
            return make(self.search, name)
        _set_option(self.search, name)
        return lambda _: True


def _set_option(search: Search, name: str) -> None:
    if name == "-maxdepth":
        search.max_depth = natural(search.argument(name), "-maxdepth needs a number of 0 or more")
    elif name == "-mindepth":
        search.min_depth = natural(search.argument(name), "-mindepth needs a number of 0 or more")
    elif name in ("-depth", "-d"):
        search.contents_first = True
    elif name == "-follow":
        search.follow = Follow.ALWAYS
    elif name == "-daystart":
        search.day_end = parse_moment(search.context, "00:00", search.now) + DAY
    elif name == "-regextype":
        search.regex_type = search.argument(name)
        if search.regex_type not in REGEX_TYPES:
            raise invalid(search.regex_type, name)
    elif not name.startswith("-"):
        raise CommandError(f"paths must precede expression: `{name}' (is a pattern missing its quotes?)")
    elif name not in _WITHOUT_EFFECT:
        raise CommandError(f"unknown or unsupported predicate `{name}'")
