"""Ranks tools for a few plain words.

A tool scores for each word that it has, more for a rare one and most in its name or title. The best are then ranked
again by how little else they say: for "list commits", `repos_list-commits` beats `repos_list-commit-statuses-for-ref`.
"""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from scripted_tool.definition import ToolDef
from scripted_tool.prompt.notation import summary
from scripted_tool.support.spelling import nearest

_QUERY_LENGTH = 2000
_FINALISTS = 150
_HUMP = re.compile(r"[A-Z](?:(?<=[a-z0-9][A-Z])|(?<=[A-Z]{2})(?=[a-z]{2}))")
_ENDING = re.compile(rb"(?<=...)(?:ies|ing|ed|es|(?<!s)s|y|e)$")
_PUNCTUATION = bytes(code for code in range(1, 128) if not chr(code).isalnum())
_TO_SPACES = bytes.maketrans(_PUNCTUATION, b" " * len(_PUNCTUATION))
_FILLERS = frozenset(b"a an and by for from in of on or the to with this that its your".split())
#: What a tool does, in the words that APIs use for it.
ACTIONS = {
    "list": b"list all",
    "get": b"get fetch retrieve read show view describe info",
    "create": b"create add new make open post send",
    "search": b"search find query lookup",
    "update": b"update edit modify change patch set",
    "delete": b"delete remove destroy",
}
#: What a word counts for in another's place.
_SYNONYM, _NEAR_FORM = 0.92, 0.8


class _Field(NamedTuple):
    """One searchable part of every tool."""

    weight: float
    texts: list[bytes]


class _Word(NamedTuple):
    """Of a query."""

    stem: bytes
    others: frozenset[bytes]
    rarity: float

    def likeness(self, stem: bytes, *, is_verb: bool = True) -> float:
        if stem == self.stem:
            return 1
        if is_verb and stem in self.others:
            return _SYNONYM
        is_abbreviation = len(stem) > 2 and stem not in _ACTION_OF and self.stem.startswith(stem)
        is_longer_form = len(self.stem) > 2 and stem.startswith(self.stem) and len(stem) < len(self.stem) + 5
        return _NEAR_FORM if is_abbreviation or is_longer_form else 0


class Index:
    def __init__(self, tools: Sequence[ToolDef]) -> None:
        self._tools = tools

    def ranked(self, query: str, checkpoint: Callable[[], None]) -> list[ToolDef]:
        """The tools that have any of the words, best first."""
        texts = dict.fromkeys(_searchable([query[:_QUERY_LENGTH]], identifiers=True)[0].split())
        words, scores = [], dict[int, float]()
        for text in [text for text in texts if text not in _FILLERS] or texts:
            stem = _stem(text)
            others = _SYNONYMS.get(stem, frozenset())
            weights = self._matches(text)
            rarity = math.log(2 + len(self._tools) / (len(weights) or 1))
            for needle in (*(b" " + other for other in others), *_abbreviations(text)):
                for place in _containing(self._fields[0].texts, needle):
                    weights[place] = max(weights.get(place, 0), _NEAR_FORM)
            words.append(_Word(stem, others, min(rarity, 1.5) if others else rarity))
            for place, weight in weights.items():
                scores[place] = scores.get(place, 0) + weight * words[-1].rarity
            checkpoint()
        names = self._fields[0].texts
        order = sorted(scores, key=lambda place: (-scores[place], len(names[place]), place))
        total = sum(word.rarity for word in words)
        is_imperative = [*texts][1:2] in ([b"a"], [b"an"], [b"the"], [b"on"])
        closeness = {at: self._closeness(at, words, scores[at] / total, is_imperative) for at in order[:_FINALISTS]}
        order[:_FINALISTS] = sorted(closeness, key=lambda place: -closeness[place])
        return [self._tools[place] for place in order]

    def guess(self, name: str, others: Iterable[str] = ()) -> str | None:
        """The tool, or one of the `others`, that a name which is not known may stand for.

        It never does something else: `get_order` is not a slip for `delete_order`.
        """
        terms = stems(name[:_QUERY_LENGTH])
        wanted = _kind_of_action(terms)
        names = [*(tool.name for tool in self._tools), *others]
        if typo := nearest(name, names, cutoff=0.85):
            return typo
        for tool in self.ranked(name, lambda: None)[:1] if len(terms) > 1 else ():
            said = (*stems(tool.name), *stems(summary(tool)))
            words = [_Word(term, _SYNONYMS.get(term, frozenset()), 1) for term in terms]
            if all(any(map(word.likeness, said)) for word in words):
                return tool.name
        near = nearest(name, names)
        return near if near and (wanted is None or _kind_of_action(stems(near)) in (None, wanted)) else None

    @cached_property
    def _fields(self) -> list[_Field]:
        """Heaviest first. The first holds the names."""
        tools = self._tools
        labels = (" ".join((tool.category or "", *tool.tags)) for tool in tools)
        flags = (" ".join(tool.input_schema.get("properties", ())) for tool in tools)
        return [
            _Field(1, _searchable((tool.name for tool in tools), identifiers=True)),
            _Field(0.6, _searchable((tool.description for tool in tools), identifiers=False)),
            _Field(0.5, _searchable(labels, identifiers=False)),
            _Field(0.2, _searchable(flags, identifiers=True)),
        ]

    def _matches(self, word: bytes) -> dict[int, float]:
        """From the place of each tool that has the word, in any of its forms, to the weight of its best match."""
        # A script other than Latin may not put spaces between words.
        needle = word if not word.isascii() else b" %b " % word if len(word) < 3 else b" " + _stem(word)
        weights: dict[int, float] = {}
        for weight, texts in reversed(self._fields):
            weights.update(dict.fromkeys(_containing(texts, needle), weight))
        return weights

    def _closeness(self, place: int, words: list[_Word], share_found: float, is_imperative: bool) -> float:
        """How much of the query the tool's name and title say, and how little else."""
        tool = self._tools[place]
        name, title = stems(tool.name), stems(summary(tool))
        flags = self._fields[-1].texts[place]  # What a tool works on is often one of them.
        covered = sum(
            word.rarity * max(*map(word.likeness, (*name, *title)), 0, 0.6 * (b" " + word.stem in flags))
            for word in words
        )
        category = stems(tool.category or "")

        def share_asked_for(terms: Sequence[bytes]) -> float:
            # `pulls_` in front of a name says little.
            subject = _without_action(terms)
            weights = {term: 1 if term in subject and term not in category else 0.4 for term in terms}
            asked = {term: max(word.likeness(term, is_verb=term not in subject) for word in words) for term in weights}
            return sum(asked.values()) / (sum(1 if asked[term] else weights[term] for term in weights) or 1)

        in_name, in_title = share_asked_for(name), share_asked_for(title)
        score = 2 * covered / sum(word.rarity for word in words) + share_found / 2 + 1.5 * in_name + in_title / 3
        wanted, action = _ACTION_OF.get(words[0].stem), action_of(tool)
        if wanted is not None and action is not None:
            score += 0.4 if wanted == action else -0.4
        elif is_imperative and action == "create":  # "Comment on an issue."
            score += 0.2
        return score - 0.3 * is_deprecated(tool)


def stems(text: str) -> list[bytes]:
    return [_stem(word) for word in _searchable([text], identifiers=True)[0].split() if word not in _FILLERS]


def action_of(tool: ToolDef) -> str | None:
    """One of `ACTIONS`. A name's `get` or `post` may only be its HTTP method, so there the title decides."""
    title, named = stems(summary(tool)), [stem for stem in stems(tool.name) if stem in _ACTION_OF][:1]
    if named and named[0] not in (b"get", b"post"):
        return _ACTION_OF[named[0]]
    if b"list" in title[:3]:  # "Returns a list of…"
        return "list"
    return next((_ACTION_OF[stem] for stem in (*title[:1], *named) if stem in _ACTION_OF), None)


def _without_action(terms: Sequence[bytes]) -> list[bytes]:
    """Only the first such word is the verb: `get-views` gets views."""
    verb = next((term for term in terms if term in _ACTION_OF), None)
    return [term for term in terms if term != verb]


def _kind_of_action(terms: Sequence[bytes]) -> str | None:
    action = next((_ACTION_OF[term] for term in terms if term in _ACTION_OF), None)
    return "read" if action in ("list", "get", "search") else action


def usefulness(tool: ToolDef) -> tuple[float, str]:
    """A key that puts first the plain reads and writes of a category's own subject, such as `repos_get`."""
    category, action = stems(tool.category or ""), action_of(tool)
    rest = {term for term in _without_action(stems(tool.name)) if term not in category}
    place = len(ACTIONS) - 2 if action is None else [*ACTIONS].index(action)
    return len(rest) + place / 4 + 5 * is_deprecated(tool) + len(tool.name) / 100, tool.name


def is_deprecated(tool: ToolDef) -> bool:
    return "deprecated" in tool.description[:200].lower()


def _searchable(texts: Iterable[str], *, identifiers: bool) -> list[bytes]:
    """Each text in lower case, with a space around every word. Joining them makes this a few C calls in all."""
    joined = " \0 ".join([text.replace("\0", " ") for text in texts])
    if identifiers:
        joined = _HUMP.sub(lambda hump: f" {hump[0]}", joined)
    return f" {joined} ".lower().encode(errors="replace").translate(_TO_SPACES).split(b"\0")


def _containing(texts: list[bytes], needle: bytes) -> list[int]:
    return [place for place, text in enumerate(texts) if text.find(needle) >= 0]


@lru_cache(4096)
def _stem(word: bytes) -> bytes:
    """The same for `order`, `orders` and `ordering`."""
    return _ENDING.sub(b"", word)


def _abbreviations(word: bytes) -> list[bytes]:
    """Names say `repos` and `org`, where people say repository and organization."""
    return [b" %b%b " % (word[:length], plural) for length in (3, 4) for plural in (b"", b"s") if len(word) > 7]


_ACTION_OF = {_stem(word): action for action, words in ACTIONS.items() for word in words.split()}
_SYNONYMS = {
    stem: frozenset(each for each in _ACTION_OF if _ACTION_OF[each] == action) for stem, action in _ACTION_OF.items()
}
