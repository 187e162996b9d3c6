"""Names that are spelled differently, and names that are spelled wrong."""

from collections.abc import Iterable
from heapq import nlargest

_SHORTLIST = 12
_LONGEST_NAME = 100


def command_key(name: str) -> str:
    """The same for `get-user` and `get_user`."""
    return name.replace("-", "_")


def folded(name: str) -> str:
    """The same for `user-id`, `user_id` and `userId`."""
    return name.replace("-", "").replace("_", "").lower()


def nearest(word: str, names: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The name that `word` most likely stands for, if any is close."""
    from difflib import get_close_matches

    word = folded(word[:_LONGEST_NAME])
    by_fold = {folded(name): name for name in names}
    # difflib takes too long over thousands of names, so it sees only those with the most letters and pairs in common.
    pieces = {*word, *(word[start : start + 2] for start in range(len(word) - 1))}
    shortlist = nlargest(_SHORTLIST, by_fold, key=lambda name: sum(map(name.__contains__, pieces)) - len(name) / 4)
    matches = get_close_matches(word, shortlist, 1, cutoff)
    return by_fold[matches[0]] if matches else None


def fits_sourced_pattern(source: str | None, name: str, pattern: str) -> bool:
    """The pattern is for a name, as in `get_*`, or for a source and a name, as in `git/*`."""
    of_source, _, of_name = pattern.rpartition("/")
    return fits_pattern(name, of_name) and fits_pattern(source or "", of_source or "*")


def fits_pattern(name: str, pattern: str) -> bool:
    """Whether a shell-style pattern fits a command's name, in any way that it can be typed."""
    from fnmatch import fnmatchcase

    key = command_key(name)
    return fnmatchcase(key, pattern) or fnmatchcase(name, pattern) or fnmatchcase(key.replace("_", "-"), pattern)
