"""The order of an array's keys: gawk's own for `for (k in a)`, and those that a program can ask for."""

from collections.abc import Callable
from functools import cmp_to_key, lru_cache
from typing import Any

from shell.commands.awk.runtime import Runtime
from shell.commands.awk.values import UNSET, Array, Input, IntegerKey, compared_number, fatal, to_number
from shell.costs import STRING_COST
from shell.streams import to_bytes

#: gawk's hash tables grow through these sizes, when their chains get longer than `_LONGEST_CHAIN` on average.
_TABLE_SIZES = (13, 127, 1021, 8191, 131071)
_LONGEST_CHAIN = 2
#: Hashing more than this would be slow, and nobody relies on the order of so many keys.
_MOST_HASHED_CHARACTERS = 100_000
_MASK = 0xFFFFFFFF


def traversal(rt: Runtime, array: Array) -> list[str]:
    """The keys, as `for (k in array)` visits them."""
    settings = rt.specials["PROCINFO"]
    keys = sorted_keys(rt, array, "" if settings is UNSET else rt.text(settings.get("sorted_in", "")))
    # gawk remembers which keys came from input. Most that look like numbers did.
    keys = list(map(IntegerKey if _is_integer(next(iter(array), "")) else Input, keys))
    return rt.keep(keys, STRING_COST * len(keys) + sum(map(len, keys)))


def sorted_keys(rt: Runtime, array: Array, order: str) -> list[str]:
    rt.budget.charge(STRING_COST * len(array))
    keys = list(map(str, array))
    if order in ("", "@unsorted"):
        return _stored_order(keys) if len(keys) > 1 else keys
    name, _, direction = order.rpartition("_")
    if name in _SORT_KEYS and direction in ("asc", "desc"):
        rank = _SORT_KEYS[name]

        def ranked(key: str) -> tuple[Any, ...]:
            rt.budget.checkpoint()
            return rank(rt, key, array[key]), key

        return sorted(keys, key=ranked, reverse=direction == "desc")
    if order not in rt.functions:
        raise fatal(f"sort comparison function `{order}' is not defined")
    compare, values = rt.functions[order], dict(array)

    def relation(first: str, second: str) -> int:
        result = to_number(compare(*(first, values[first], second, values[second])[: compare.__code__.co_argcount]))
        return (result > 0) - (result < 0)

    return sorted(_stored_order(keys), key=cmp_to_key(relation))


def _by_type(rt: Runtime, key: str, value: Any) -> tuple[Any, ...]:
    if type(value) is dict or value is UNSET:
        return (0 if value is UNSET else 3,)
    number = compared_number(value)
    return (2, rt.folded(value)) if number is None else (1, number)


def _by_text(rt: Runtime, key: str, value: Any) -> tuple[Any, ...]:
    return (1,) if type(value) is dict else (0, rt.folded(rt.text(value)))


def _by_number(rt: Runtime, key: str, value: Any) -> tuple[Any, ...]:
    return (1,) if type(value) is dict else (0, to_number(value), rt.text(value))


_SORT_KEYS: dict[str, Callable[[Runtime, str, Any], Any]] = {
    "@ind_str": lambda rt, key, value: rt.folded(key),
    "@ind_num": lambda rt, key, value: to_number(key),
    "@val_type": _by_type,
    "@val_str": _by_text,
    "@val_num": _by_number,
}


def _is_integer(key: str) -> bool:
    digits = key.removeprefix("-")
    plain = len(digits) < 11 and digits.isdecimal() and digits.isascii() and (digits[0] != "0" or key == "0")
    return plain and -(2**31) <= int(key) < 2**31


def _stored_order(keys: list[str]) -> list[str]:
    """The first key decides how gawk keeps an array. Keys that do not suit that way come first."""
    if not keys or not _is_integer(keys[0]):
        return _string_table(keys)
    counting = keys[0][0] != "-"
    fitting: list[str] = []
    others: list[str] = []
    for key in keys:
        (fitting if _is_integer(key) and not (counting and key[0] == "-") else others).append(key)
    return _stored_order(others) + (sorted(fitting, key=int) if counting else _integer_table(fitting))


def _string_table(keys: list[str]) -> list[str]:
    if sum(map(len, keys)) > _MOST_HASHED_CHARACTERS:
        return keys
    return _hash_table(keys, lambda key: _string_hash(key) if len(key) > 100 else _cached_string_hash(key), 1)


def _integer_table(keys: list[str]) -> list[str]:
    return _hash_table(keys, _integer_hash, 2) if len(keys) < _MOST_HASHED_CHARACTERS // 8 else sorted(keys, key=int)


def _hash_table(keys: list[str], hash_of: Callable[[str], int], per_link: int) -> list[str]:
    """Fill a chained table and read it out. A chain grows at its front, by links of `per_link` keys."""
    ordered: list[str] = []
    for size in _TABLE_SIZES:
        capacity = size * (_LONGEST_CHAIN + 1) - 1
        chains: dict[int, list[list[str]]] = {}
        for key in ordered + keys[len(ordered) : capacity]:
            chain = chains.setdefault(hash_of(key) % size, [[]])
            if len(chain[0]) == per_link:
                chain.insert(0, [])
            chain[0].append(key)
        ordered = [key for place in sorted(chains) for link in chains[place] for key in link]
        if len(keys) <= capacity:
            break
    return ordered


def _string_hash(key: str) -> int:
    """The sdbm hash, over signed bytes."""
    code = 0
    for byte in memoryview(to_bytes(key)).cast("b"):
        code = (code * 65599 + byte) & _MASK
    return code


_cached_string_hash = lru_cache(4096)(_string_hash)


def _integer_hash(key: str) -> int:
    """The final mixing of Paul Hsieh's hash."""
    code = int(key) & _MASK
    for left, right in ((3, 5), (4, 17), (25, 6)):
        code = (code ^ code << left) & _MASK
        code = (code + (code >> right)) & _MASK
    return code
