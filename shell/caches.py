"""What runs share so as not to parse a text twice. It outlasts them, so no run's budget can count it.

Instead all such caches have one bound, and are emptied together when they reach it.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, ParamSpec, TypeVar, cast

from shell.costs import PARSED_CHARACTER_COST

P = ParamSpec("P")
T = TypeVar("T")

_MOST_MEMORY = 12 * 1024**2
_clearers: set[Callable[[], object]] = set()
_added = 0


def register_cache(clear: Callable[[], object]) -> None:
    _clearers.add(clear)


def make_room(size: int) -> None:
    """Call before a cache takes so many bytes more. What it drops by itself is not taken off."""
    global _added
    _added += size
    if _added > _MOST_MEMORY:
        _added = min(size, _MOST_MEMORY // 2)  # So that one huge entry outlasts the next few small ones.
        for clear in list(_clearers):
            clear()


def parse_cache(most: int, character_cost: int = PARSED_CHARACTER_COST) -> Callable[[Callable[P, T]], Callable[P, T]]:
    """`lru_cache`, for a function whose first argument is a text or some words. A hit costs no more."""

    def decorate(parse: Callable[P, T]) -> Callable[P, T]:
        def on_miss(source: Any, *rest: Any) -> T:
            length = len(source) if isinstance(source, str) else sum(len(word or "") for word in source)
            make_room(character_cost * length)
            return cast("Callable[..., T]", parse)(source, *rest)

        cached = lru_cache(most)(on_miss)
        register_cache(cached.cache_clear)
        return cast("Callable[P, T]", cached)

    return decorate
