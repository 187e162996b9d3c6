"""Other packages' classes, known by name, which takes no import."""

from functools import lru_cache


@lru_cache(1024)
def lineage(kind: type) -> tuple[str, ...]:
    """`package.Class` for a class and its bases. Those of a `TypedDict` are not in its MRO."""
    names = [f"{each.__module__.partition('.')[0]}.{each.__name__}" for each in kind.__mro__]
    bases = [base for base in vars(kind).get("__orig_bases__", ()) if isinstance(base, type)]
    return (*names, *(name for base in bases for name in lineage(base)))


def is_a(value: object, *names: str) -> bool:
    """`isinstance`, for classes named as `package.Class`."""
    kind: type = type(value)
    return any(name in names for name in lineage(kind))
