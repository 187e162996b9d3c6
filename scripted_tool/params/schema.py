"""What a JSON Schema allows, seen through `$ref`, `allOf`, `anyOf`, `oneOf` and type lists.

This is for reading flags and describing them. Whether a value is valid is for `validation` to say.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Generic, TypeAlias, TypeVar

from scripted_tool.support.numbers import ExactFloat
from scripted_tool.support.upload import Upload

T = TypeVar("T")
Schema: TypeAlias = Mapping[str, Any] | bool

#: Our own keyword, for `Shape.unsent`.
UNSENT_KEYS = "x-unsent-keys"

_KINDS = {type(None): "null", bool: "boolean", int: "integer", float: "number", str: "string", list: "array"}
_KINDS |= {ExactFloat: "number", Upload: "string"}
_IMPLIED_TYPES = {"properties": "object", "items": "array", "prefixItems": "array"}
_DEFINITION = re.compile(r"#/\$defs/([\w.-]+)")


def kind_of(value: Any) -> str:
    """The JSON Schema type of a JSON value."""
    return _KINDS.get(type(value), "object")


def resolve(root: Schema, reference: str) -> Schema | None:
    """What a `$ref` points at, or None if that is not within `root`."""
    # Most references are of this form, and the library takes 40 µs for one.
    if isinstance(root, dict) and (found := _DEFINITION.fullmatch(reference)):
        with suppress(KeyError, TypeError):
            if isinstance(definition := root["$defs"][found[1]], dict):
                return definition
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        target = Registry[Any]().resolver_with_root(DRAFT202012.create_resource(root)).lookup(reference).contents
    except (Unresolvable, ValueError, TypeError):
        return None
    return target if isinstance(target, Mapping | bool) else None


class _lazy(Generic[T]):
    """`cached_property` without Python 3.11's locks, on which properties that use each other can deadlock."""

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: object = None) -> T:
        value: T = vars(instance).setdefault(self._compute.__name__, self._compute(instance))
        return value


class Shape:
    """A merged view of one schema. `Shape(tool.input_schema).properties` lists a tool's parameters.

    Everything is worked out on first use, so a recursive schema is fine; whoever walks one stops at a
    `reference` that has been seen before.
    """

    def __init__(self, schema: Schema, root: Schema | None = None, within: frozenset[int] = frozenset()) -> None:
        self.schema = schema
        self.root = schema if root is None else root
        # Shared with the shapes within, so that a recursive schema has only so many, however deep its values go.
        self._family: dict[tuple[object, ...], Shape] = {}
        # The schemas that this one is an alternative of, which it must not lead back to.
        self._within = within

    @_lazy
    def parts(self) -> list[Mapping[str, Any]]:
        """The schemas that all apply: this one, and what its `$ref` and `allOf` lead to."""
        found: dict[int, Mapping[str, Any]] = {}
        pending: list[Schema | None] = [self.schema]
        for part in pending:
            if isinstance(part, Mapping) and id(part) not in found and id(part) not in self._within:
                found[id(part)] = part
                if "$ref" in part:
                    pending.append(resolve(self.root, part["$ref"]))
                pending.extend(part.get("allOf", ()))
        return list(found.values())

    @_lazy
    def choices(self) -> list[list[Shape]]:
        """The branches of each `anyOf` and `oneOf`."""
        groups = (part[key] for part in self.parts for key in ("anyOf", "oneOf") if key in part)
        return [[self._branch(schema) for schema in group if schema is not False] for group in groups]

    @_lazy
    def types(self) -> tuple[str, ...]:
        """The JSON types allowed. Empty if the schema does not say."""
        limits = [[kinds] if isinstance(kinds, str) else kinds for kinds in self._values("type")]
        for branches in self.choices:
            if branches and all(branch.types for branch in branches):
                limits.append([kind for branch in branches for kind in branch.types])
        if not limits and self.enum is not None:
            limits = [[kind_of(value) for value in self.enum]]
        if not limits:
            limits = [[kind for key, kind in _IMPLIED_TYPES.items() if self._values(key)]]
        named = dict.fromkeys(kind for kinds in limits for kind in kinds)
        return tuple(
            kind
            for kind in named
            if all(kind in kinds or (kind == "integer" and "number" in kinds) for kinds in limits)
        )

    @_lazy
    def sole_type(self) -> str | None:
        """The one type allowed apart from null, if there is just one."""
        kinds = [kind for kind in self.types if kind != "null"]
        return kinds[0] if len(kinds) == 1 else None

    @_lazy
    def enum(self) -> list[Any] | None:
        """Every value allowed, if the schema lists them. Null is among them where a branch allows it."""
        lists = [[value] for value in self._values("const")] + self._values("enum")
        for branches in self.choices:
            listed = [[None] if branch.types == ("null",) else branch.enum for branch in branches]
            if any(branch.enum for branch in branches) and None not in listed:
                lists.append([value for values in listed for value in values or ()])
        return [value for value in lists[0] if all(value in other for other in lists[1:])] if lists else None

    @_lazy
    def properties(self) -> dict[str, Shape]:
        """Each property that the schema names, in any branch."""
        always: dict[str, list[Schema]] = {}
        for declared in self._values("properties"):
            for name, schema in declared.items():
                always.setdefault(name, []).append(schema)
        sometimes: dict[str, list[Schema]] = {}
        for branch in (*self._branches("object"), *self._conditionals):
            for name, shape in branch.properties.items():
                sometimes.setdefault(name, []).append(shape.schema)
        shapes = {name: self._joined("allOf", schemas) for name, schemas in always.items()}
        for name, schemas in sometimes.items():
            if name not in shapes or not shapes[name].types:
                shapes[name] = self._joined("allOf", [*always.get(name, ()), self._joined("anyOf", schemas).schema])
        return shapes | {name: Shape(True) for name in self.required if name not in shapes}

    @_lazy
    def unsent(self) -> frozenset[str]:
        """The keys that a value may hold, as when it was just read, and that the tool leaves out."""
        names = {name for names in self._values(UNSENT_KEYS) for name in names}
        return frozenset(names.union(*(each.unsent for each in self._branches("object"))) - self.properties.keys())

    @_lazy
    def required(self) -> tuple[str, ...]:
        """The properties that every branch requires."""
        names = [name for names in self._values("required") for name in names]
        for group in self.choices:
            branches = [branch for branch in group if branch.allows("object")]
            if branches:
                names += [name for name in branches[0].required if all(name in other.required for other in branches)]
        return tuple(dict.fromkeys(names))

    @_lazy
    def extra(self) -> Shape | None:
        """The shape of properties that are not named, if the schema allows those in so many words."""
        schemas = [*self._values("additionalProperties"), *self._values("unevaluatedProperties")]
        schemas += [schema for patterns in self._values("patternProperties") for schema in patterns.values()]
        schemas += [branch.extra.schema for branch in self._branches("object") if branch.extra is not None]
        allowed = [schema for schema in schemas if schema is not False]
        return self._joined("anyOf", allowed) if allowed else None

    @_lazy
    def free_form(self) -> bool:
        """Whether the schema, or one of its branches, describes an object without naming any property."""
        if self._values("properties") and self.properties:
            return False
        return not self.properties or any(branch.free_form for branch in self._branches("object"))

    @_lazy
    def items(self) -> Shape:
        """The shape of an array's items, past those of `prefix_items`."""
        if own := [schema for schema in self._values("items") if not isinstance(schema, list)]:
            return self._joined("allOf", own)
        return self._joined("anyOf", [branch.items.schema for branch in self._branches("array")] or [True])

    @_lazy
    def prefix_items(self) -> list[Shape]:
        """The shapes of a tuple's places."""
        for schemas in (*self._values("prefixItems"), *self._values("items")):
            if isinstance(schemas, list):
                return [self._joined("allOf", [schema]) for schema in schemas]
        branches = self._branches("array")
        return branches[0].prefix_items if len(branches) == 1 else []

    @_lazy
    def is_binary(self) -> bool:
        """Whether a string here is a file's bytes. With an encoding such as base64, it is text like any other."""
        if not self.allows("string") or self.keyword("contentEncoding"):
            return False
        branches = self._branches("string")
        return "binary" in self._values("format") or (bool(branches) and all(each.is_binary for each in branches))

    @property
    def description(self) -> str:
        return str(self.keyword("description", ""))

    @property
    def reference(self) -> str | None:
        """The `$ref` that this shape came through."""
        reference: str | None = self.keyword("$ref")
        return reference

    def item(self, index: int) -> Shape:
        return self.prefix_items[index] if index < len(self.prefix_items) else self.items

    def allows(self, kind: str) -> bool:
        return not self.types or kind in self.types

    def keyword(self, name: str, default: Any = None) -> Any:
        """A keyword such as `default`, `format` or `minimum`, also where it is in the one branch that is not null."""
        if values := self._values(name):
            return values[0]
        branches = [branch for group in self.choices for branch in group if branch.types != ("null",)]
        return branches[0].keyword(name, default) if len(branches) == 1 else default

    @property
    def _conditionals(self) -> list[Shape]:
        dependents = [schema for schemas in self._values("dependentSchemas") for schema in schemas.values()]
        return [self._branch(schema) for schema in (*self._values("then"), *self._values("else"), *dependents)]

    def _values(self, keyword: str) -> list[Any]:
        return [part[keyword] for part in self.parts if keyword in part]

    def _branch(self, schema: Schema) -> Shape:
        return self._relative(schema, self._within.union(map(id, self.parts)))

    def _branches(self, kind: str) -> list[Shape]:
        return [branch for group in self.choices for branch in group if branch.allows(kind)]

    def _joined(self, keyword: str, schemas: Sequence[Schema]) -> Shape:
        key = (keyword, *map(id, schemas))
        joined = self._relative({keyword: list(schemas)} if len(schemas) > 1 else schemas[0])
        return self._family.setdefault(key, joined)

    def _relative(self, schema: Schema, within: frozenset[int] = frozenset()) -> Shape:
        shape = Shape(schema, self.root, within)
        shape._family = self._family
        return shape
