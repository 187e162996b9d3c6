"""Indexed and associative arrays. Processes share one until either side writes: see `Variables.writable`."""

from __future__ import annotations

from typing import Any, Self

from shell.costs import ENTRY_COST, texts_size


class Array:
    """An array of either kind: `items` is keyed by `int` or by `str`."""

    __slots__ = ("assigned", "items", "owner")
    #: The key that a plain `$name` stands for.
    first_key: int | str

    def __init__(self) -> None:
        self.items: dict[Any, str] = {}
        #: The `Variables` epoch that may change this array in place.
        self.owner: tuple[object, int] = (None, 0)
        #: False after a bare `declare -a name`.
        self.assigned = False

    def set(self, key: Any, value: str) -> None:
        self.items[key] = value
        self.assigned = True

    def remove(self, key: Any) -> None:
        self.items.pop(key, None)

    def in_order(self) -> dict[Any, str]:
        return self.items

    def copy(self) -> Self:
        twin = type(self)()
        twin.items = self.items.copy()
        twin.assigned = self.assigned
        return twin

    def memory_size(self) -> int:
        return ENTRY_COST * len(self.items) + texts_size(self.items.values())


class IndexedArray(Array):
    """Sparse, as in bash."""

    __slots__ = ("_sorted", "end")
    first_key = 0

    def __init__(self, values: list[str] | None = None) -> None:
        super().__init__()
        #: One past the highest index.
        self.end = 0
        self._sorted = True
        if values is not None:
            self.extend(values)

    def set(self, key: int, value: str) -> None:
        if key >= self.end:
            self.end = key + 1
        elif key not in self.items:
            self._sorted = False
        self.items[key] = value
        self.assigned = True

    def extend(self, values: list[str]) -> None:
        self.items.update(enumerate(values, self.end))
        self.end += len(values)
        self.assigned = True

    def remove(self, key: int) -> None:
        if key == self.end - 1 >= 0:
            self.in_order().popitem()
            self.end = next(reversed(self.items), -1) + 1
        else:
            self.items.pop(key, None)

    def in_order(self) -> dict[int, str]:
        if not self._sorted:
            self.items = dict(sorted(self.items.items()))
            self._sorted = True
        return self.items

    def copy(self) -> Self:
        twin = super().copy()
        twin.end, twin._sorted = self.end, self._sorted
        return twin


class AssociativeArray(Array):
    __slots__ = ()
    first_key = "0"

    def memory_size(self) -> int:
        return super().memory_size() + texts_size(self.items)
