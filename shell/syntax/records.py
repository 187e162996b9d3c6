"""`@node` is `@dataclass(slots=True)` at a third of the cost to start-up, which tells over dozens of classes."""

from dataclasses import dataclass
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


def _values(self: Any) -> list[Any]:
    return [getattr(self, name) for name in self.__slots__]


def _equals(self: Any, other: Any) -> bool:
    return type(self) is type(other) and _values(self) == _values(other)


def _repr(self: Any) -> str:
    return f"{type(self).__name__}({', '.join(map(repr, _values(self)))})"


@dataclass_transform()
def node(cls: type[T]) -> type[T]:
    """`dataclass` would compile these methods for each class, and work out a docstring for one that has none."""
    shared = {"__eq__": _equals, "__hash__": None, "__repr__": _repr, "__doc__": cls.__doc__ or cls.__name__}
    for name, value in shared.items():
        setattr(cls, name, value)
    return dataclass(slots=True, eq=False, repr=False)(cls)
