"""Large values that stay parsed, since scripts ask about one again and again: `echo "$orders" | jq ...`.

A value is found only by the run that sent it, so no run can tell, even by timing, what another has sent.
"""

from typing import Final, NamedTuple

from .libjq import Jv, jv_copy, jv_free

#: Bytes of text. Anything shorter is parsed in about the time of a request.
SHORTEST: Final = 2048
_MOST_VALUES: Final = 8
_MOST_MEMORY: Final = 128 * 1024 * 1024
#: About how many bytes libjq allocates for what each of these characters starts.
_COSTS: Final = {b"{": 400, b"[": 300, b",": 120, b"\n": 60}


class Key(NamedTuple):
    run: int
    #: How the task uses it. No two of a task's values are one in memory, which `path` could tell.
    role: tuple[int, ...]
    text: bytes


class Kept(NamedTuple):
    key: Key
    value: Jv
    #: Where in the text the value ends.
    end: int
    memory: int


#: The least recently used comes first. Comparing the texts is quicker than hashing them.
_kept: list[Kept] = []


def find(key: Key) -> tuple[Jv, int] | None:
    """A copy of the value, and its end."""
    for place, kept in enumerate(_kept):
        if kept.key == key:
            _kept.append(_kept.pop(place))
            return jv_copy(kept.value), kept.end
    return None


def keep(key: Key, value: Jv, end: int = 0) -> None:
    """Does not consume."""
    memory = 2 * len(key.text) + sum(cost * key.text.count(mark) for mark, cost in _COSTS.items())
    if memory <= _MOST_MEMORY:
        _kept.append(Kept(key, jv_copy(value), end, memory))


def trim(run: int) -> None:
    """Free the values of all other runs, and those that are past the bounds."""
    while _kept and (
        any(kept.key.run != run for kept in _kept)
        or len(_kept) > _MOST_VALUES
        or sum(kept.memory for kept in _kept) > _MOST_MEMORY
    ):
        jv_free(_kept.pop(0).value)
