"""Storage for variables. Names are taken as they are: following namerefs and applying attributes is `expand`'s job.

Only the visible binding of each name is in `values`; a scope keeps the bindings that it hides. So a read is one
dictionary look-up, however deep the calls go.
"""

from __future__ import annotations

from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, takewhile
from typing import Final, TypeAlias

from shell.budget import Budget
from shell.costs import ENTRY_COST
from shell.state.arrays import Array

# Attribute bits. They are plain integers because `enum.Flag` is too slow for every assignment.
EXPORT: Final = 1
READONLY: Final = 2
INTEGER: Final = 4
LOWER: Final = 8
UPPER: Final = 16
NAMEREF: Final = 32
#: Assigning has a side effect, as with RANDOM.
MAGIC: Final = 64
TRACE: Final = 128
CAPITAL: Final = 256
CASES: Final = LOWER | UPPER | CAPITAL
#: The attributes that change what is stored.
CONVERTING: Final = INTEGER | CASES


@dataclass(frozen=True, slots=True)
class NameRef:
    target: str


#: An `int` is a result of arithmetic, kept as it is until someone wants its digits.
Value: TypeAlias = str | int | Array | NameRef
Binding: TypeAlias = tuple[Value | None, int | None]


class Scope(dict[str, Binding]):
    """The bindings that a function's locals hide."""

    #: The shell options to go back to, after `local -`.
    options: frozenset[str] | None = None


class CommandScope(Scope):
    """The bindings that `name=value command` hides."""


class _Everything:
    def __contains__(self, name: object) -> bool:
        return True


class Variables:
    __slots__ = ("_epoch", "_parent", "_users", "attributes", "guarded", "scopes", "values")

    def __init__(self, values: dict[str, Value], attributes: dict[str, int], parent: Variables | None = None) -> None:
        self.values = values
        #: A name that is here and not in `values` is declared but unset.
        self.attributes = attributes
        #: Names that cannot be assigned by simply storing into `values`. Every array is one.
        self.guarded: Container[str] = attributes
        self.scopes: list[Scope] = []
        self._parent = parent
        self._users = 1
        self._epoch = (object(), 0)

    def fork(self) -> Variables:
        child = Variables(self.values.copy(), self.attributes.copy(), self)
        if self.scopes:
            child.scopes = [type(scope)(scope) for scope in self.scopes]
        if self.guarded is not self.attributes:
            child.guarded = self.guarded
        self._users += 1
        self._epoch = (self._epoch[0], self._epoch[1] + 1)
        return child

    def release(self) -> None:
        """The process has ended. Once its own children have too, its parent has its arrays to itself again."""
        variables: Variables | None = self
        while variables is not None:
            variables._users -= 1
            variables = None if variables._users else variables._parent

    def guard_all(self, on: bool) -> None:
        """For `set -a`."""
        self.guarded = _Everything() if on else self.attributes

    def put_array(self, name: str, array: Array) -> Array:
        array.owner = self._epoch
        self.values[name] = array
        self.attributes.setdefault(name, 0)
        return array

    def writable(self, name: str, array: Array, budget: Budget) -> Array:
        """`array`, or a copy in its place if another live process can see it."""
        owner, epoch = array.owner, self._epoch
        if owner is epoch or (self._users == 1 and owner[0] is epoch[0]):
            return array
        budget.charge(ENTRY_COST * len(array.items))
        return self.put_array(name, array.copy())

    def take(self, name: str) -> Binding:
        return self.values.pop(name, None), self.attributes.pop(name, None)

    def bind(self, name: str, binding: Binding) -> None:
        value, attributes = binding
        if value is None:
            self.values.pop(name, None)
        else:
            self.values[name] = value
        if attributes is None:
            self.attributes.pop(name, None)
        else:
            self.attributes[name] = attributes

    def leave_scope(self) -> None:
        for name, binding in self.scopes.pop().items():
            if binding == (None, None) and name not in self.attributes:
                self.values.pop(name, None)
            else:
                self.bind(name, binding)

    def function_scope(self) -> Scope | None:
        for scope in reversed(self.scopes):
            if type(scope) is Scope:
                return scope
        return None

    def owner(self, name: str) -> Scope | None:
        """The scope that the visible `name` belongs to; None for a global."""
        for scope in reversed(self.scopes):
            if name in scope:
                return scope
        return None

    def make_local(self, scope: Scope, name: str) -> None:
        """Give the function its own `name`, unset at first. It is exported if the one it hides is."""
        if scope is not self.scopes[-1]:
            for above in takewhile(lambda other: other is not scope, reversed(self.scopes)):
                if name in above:  # x=1 local x
                    scope.setdefault(name, above.pop(name))
        if name in scope:
            return
        value, attributes = hidden = self.values.pop(name, None), self.attributes.pop(name, None)
        if attributes and attributes & (EXPORT | MAGIC):
            self.attributes[name] = attributes & (EXPORT | MAGIC)
            if value is not None and type(owner := self.owner(name)) is CommandScope:
                self.values[name] = value  # After x=1 f, the function's `local x` starts as 1,
                if self.scopes[-2] is owner:  # and is that same variable if the function is f itself.
                    hidden = owner.pop(name)
        scope[name] = hidden

    def unset(self, name: str) -> None:
        """A function's own local stays local. Unsetting any other binding uncovers the one below."""
        self.take(name)
        if (scope := self.owner(name)) is not None and scope is not self.function_scope():
            self.bind(name, scope.pop(name))

    @contextmanager
    def global_binding(self, name: str) -> Iterator[None]:
        """Make the global `name` the visible one for this block, for `declare -g`."""
        outermost = next((scope for scope in self.scopes if name in scope), None)
        if outermost is None:
            yield
            return
        visible = self.take(name)
        self.bind(name, outermost[name])
        try:
            yield
        finally:
            outermost[name] = self.take(name)
            self.bind(name, visible)

    def exported(self, name: str) -> str | None:
        if not self.attributes.get(name, 0) & EXPORT:
            return None
        value = self.values.get(name)
        if value is None:  # Until a local has a value, commands get the one that it hides.
            hidden = (scope[name] for scope in reversed(self.scopes) if name in scope)
            value = next((value for value, flags in hidden if value is not None and (flags or 0) & EXPORT), None)
        if isinstance(value, NameRef):
            return value.target
        return str(value) if isinstance(value, str | int) else None

    def names(self) -> list[str]:
        """Every declared name, sorted."""
        return sorted({*self.values, *self.attributes, *(self.function_scope() or ())})

    def memory_size(self, seen: set[int]) -> int:
        """What these variables take up, leaving out the values in `seen`, which other processes share."""
        hidden = [value for scope in self.scopes for value, _ in scope.values()]
        total = ENTRY_COST * len(self.attributes) + sum(map(len, chain(self.values, self.attributes, *self.scopes)))
        for value in (*self.values.values(), *hidden):
            total += ENTRY_COST
            if type(value) is NameRef:
                total += len(value.target)
            elif isinstance(value, str | Array) and id(value) not in seen:
                seen.add(id(value))
                total += value.__sizeof__() if isinstance(value, str) else value.memory_size()
        return total
