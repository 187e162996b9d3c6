"""`jsonschema`, set up for input that a script controls: no fetching, exact decimals, and limits that hold."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextvars import ContextVar
from datetime import datetime, time
from decimal import Decimal
from functools import cache, partial
from typing import Any, TypeAlias
from urllib.parse import urljoin

from jsonschema import Draft202012Validator, FormatChecker, ValidationError, validators
from jsonschema.protocols import Validator
from jsonschema_specifications import REGISTRY  # type: ignore[import-untyped]
from referencing import Registry

from scripted_tool.params.schema import Schema
from scripted_tool.support.numbers import exact
from scripted_tool.support.upload import Upload
from shell import Budget, Dialect, PatternError, compile_pattern

Errors: TypeAlias = Iterable[ValidationError]
Keyword: TypeAlias = Callable[[Any, Any, Any, Any], Errors]

#: The budget of the run that is validating. `jsonschema` has no other way to pass it to a keyword.
_BUDGET: ContextVar[Budget] = ContextVar("budget")

_BOUNDS = frozenset(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"])

# The offset is optional, unlike in RFC 3339, because Python's naive times are declared with these formats too.
_TIME = r"\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:\d\d)?"
_LABEL = r"[a-z\d](?:[a-z\d-]{0,61}[a-z\d])?"
#: The formats that `jsonschema` checks only with further packages: the text's form, and a reader for its ranges.
_FORMATS: dict[str, tuple[str, Callable[[str], object]]] = {
    "date-time": (rf"\d{{4}}-\d\d-\d\dT{_TIME}", datetime.fromisoformat),
    "time": (_TIME, time.fromisoformat),
    "duration": (r"-?P(?=.)(?:\d+Y)?(?:\d+M)?(?:\d+W)?(?:\d+D)?(?:T(?=.)(?:\d+H)?(?:\d+M)?(?:\d+(?:\.\d+)?S)?)?", str),
    "email": (r"[^@\s]+@[^@\s]+", str),
    "hostname": (rf"(?=.{{1,254}}\Z){_LABEL}(?:\.{_LABEL})*\.?", str),
    "uri": (r"[a-z][a-z\d+.-]*:\S*", str),
    "uri-reference": (r"\S*", str),
    "json-pointer": (r"(?:/(?>[^~]|~[01])*+)?", str),
}


class Judge:
    """Holds values to `schema`, which is within `root`, or is that. The root has passed `check_schema`."""

    def __init__(self, root: Mapping[str, Any], schema: Schema) -> None:
        dialect = _extended(_dialect(root.get("$schema", "")))
        self._validator = dialect(root, registry=Registry(), format_checker=_format_checker()).evolve(schema=schema)

    def first_error(self, value: Any, budget: Budget) -> ValidationError | None:
        token = _BUDGET.set(budget)
        try:
            return next(iter(self._validator.iter_errors(value)), None)
        finally:
            _BUDGET.reset(token)


def metaschema_problem(keyword: str, value: Any, draft: str) -> str | None:
    """What the metaschema of `draft`, which is a `$schema` or "", finds wrong with a keyword's value."""
    if (rule := _metaschema_rules(_dialect(draft)).get(keyword)) is None:
        return None
    for error in rule.iter_errors(value):
        if keyword == "type":
            return f"{value!r} is not a JSON type (string, integer, number, boolean, array, object, null)"
        return error.message
    try:
        for source in {"pattern": [value], "patternProperties": value}.get(keyword, ()):
            compile_pattern(source, Dialect.ECMA)
    except PatternError as error:
        return f"invalid pattern: {error}"
    return None


@cache
def _metaschema_rules(dialect: type[Validator]) -> dict[str, Validator]:
    """For each keyword, a validator of its value. Later drafts spread these over several vocabularies."""
    metaschema = dialect.META_SCHEMA
    assert isinstance(metaschema, Mapping)
    address = metaschema["$schema"].rstrip("#")
    addresses = [address, *(urljoin(address, vocabulary["$ref"]) for vocabulary in metaschema.get("allOf", ()))]
    return {
        keyword: dialect({"$ref": f"{address}#/properties/{keyword}"}, registry=Registry())
        for address in addresses
        for keyword in REGISTRY.contents(address)["properties"]
    }


def _dialect(draft: str) -> type[Validator]:
    return validators.validator_for({"$schema": draft}, default=Draft202012Validator)


@cache
def _extended(dialect: type[Validator]) -> type[Validator]:
    keywords: dict[str, Keyword] = {
        **dialect.VALIDATORS,
        "additionalProperties": _additional_properties,
        "enum": _enum,
        "multipleOf": _multiple_of,
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "uniqueItems": _unique_items,
    }
    for bound in keywords.keys() & _BOUNDS:
        keywords[bound] = partial(_exact_bound, keywords[bound])
    if "const" in keywords:
        keywords["const"] = lambda validator, value, instance, schema: _enum(validator, [value], instance, schema)
    if "unevaluatedProperties" in keywords:
        keywords["unevaluatedProperties"] = _unevaluated_properties
    within_budget = {name: _within_budget(keyword) for name, keyword in keywords.items()}
    types = dialect.TYPE_CHECKER.redefine("string", lambda _, instance: isinstance(instance, str | Upload))
    extended: Any = validators.extend(dialect, within_budget, type_checker=types)  # type: ignore[no-untyped-call]
    evolve = extended.evolve

    def evolve_in_kind(self: Any, **changes: Any) -> Any:
        """At a subschema with `$schema`, the root included, `jsonschema` would switch back to its own class."""
        schema = changes.get("schema", self.schema)
        if isinstance(schema, Mapping) and "$schema" in schema:
            changes["schema"] = {keyword: value for keyword, value in schema.items() if keyword != "$schema"}
        return evolve(self, **changes)

    extended.evolve = evolve_in_kind
    return extended  # type: ignore[no-any-return]


def _within_budget(keyword: Keyword) -> Keyword:
    def apply(validator: Any, rule: Any, instance: Any, schema: Any) -> Errors:
        _BUDGET.get().checkpoint()
        return keyword(validator, rule, instance, schema)

    return apply


def _matches(pattern: str, text: str) -> bool:
    return compile_pattern(pattern, Dialect.ECMA).contains(_BUDGET.get(), text)


def _pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> Errors:
    if isinstance(instance, str) and not _matches(pattern, instance):
        yield ValidationError(f"{instance!r} does not match the pattern {pattern}")


def _pattern_properties(validator: Any, patterns: dict[str, Schema], instance: Any, schema: Any) -> Errors:
    for key in instance if isinstance(instance, dict) else ():
        for pattern, subschema in patterns.items():
            if _matches(pattern, key):
                yield from validator.descend(instance[key], subschema, path=key)


def _additional_properties(validator: Any, rule: Schema, instance: Any, schema: Any) -> Errors:
    if isinstance(instance, dict):
        yield from _others(validator, rule, instance, [schema])


def _unevaluated_properties(validator: Any, rule: Schema, instance: Any, schema: Any) -> Errors:
    if isinstance(instance, dict):
        parts = list(_applied(validator, instance, schema))
        takes_all = any("additionalProperties" in part for part in parts)
        if not takes_all and not any("unevaluatedProperties" in part for part in parts[1:]):
            yield from _others(validator, rule, instance, parts)


def _others(validator: Any, rule: Schema, instance: dict[str, Any], schemas: list[Any]) -> Errors:
    """Apply a rule to the keys that none of the schemas names or matches."""
    patterns = [pattern for schema in schemas for pattern in schema.get("patternProperties", ())]
    for key in instance:
        if any(key in schema.get("properties", ()) for schema in schemas) or any(_matches(p, key) for p in patterns):
            continue
        if rule is False:
            yield ValidationError(f"the key {key!r} is not allowed")
        else:
            yield from validator.descend(instance[key], rule, path=key)


def _applied(validator: Any, instance: dict[str, Any], schema: Schema) -> Iterator[Any]:
    """A schema, and those within it that apply to the same object."""
    if isinstance(schema, bool):
        return
    yield schema

    def holds(subschema: Schema) -> bool:
        return next(iter(validator.descend(instance, subschema)), None) is None

    inner = [*schema.get("allOf", ()), *filter(holds, (*schema.get("anyOf", ()), *schema.get("oneOf", ())))]
    inner += [each for key, each in schema.get("dependentSchemas", {}).items() if key in instance]
    inner += [validator._resolver.lookup(schema[key]).contents for key in ("$ref", "$dynamicRef") if key in schema]
    if "if" in schema:
        inner += [schema["if"], schema.get("then", True)] if holds(schema["if"]) else [schema.get("else", True)]
    for each in inner:
        yield from _applied(validator, instance, each)


class _Written(Decimal):
    """For `jsonschema` to compare, and to quote with `repr`."""

    __repr__ = Decimal.__str__


def _exact_bound(standard: Keyword, validator: Any, bound: float, instance: Any, schema: Any) -> Errors:
    """As floats, 100.000000000000000001 is no more than 100."""
    if not validator.is_type(instance, "number"):
        return ()
    return standard(validator, _Written(exact(bound)), _Written(exact(instance)), schema)


def _enum(validator: Any, values: list[Any], instance: Any, schema: Any) -> Errors:
    found = instance in values if isinstance(instance, str) else _hashable(instance) in map(_hashable, values)
    if not found:
        yield ValidationError(f"{instance!r} is not one of {values!r}")


def _multiple_of(validator: Any, step: float, instance: Any, schema: Any) -> Errors:
    """As the decimals that were typed: in binary, 19.99 is no multiple of 0.01."""
    from fractions import Fraction

    if validator.is_type(instance, "number") and Fraction(repr(instance)) % Fraction(repr(step)):
        yield ValidationError(f"{instance!r} is not a multiple of {step}")


def _unique_items(validator: Any, wanted: bool, instance: Any, schema: Any) -> Errors:
    """By hashing, since jsonschema compares objects pair by pair."""
    if wanted and isinstance(instance, list) and len(set(map(_hashable, instance))) < len(instance):
        yield ValidationError(f"{instance!r} has items that repeat")


def _hashable(value: Any) -> object:
    _BUDGET.get().checkpoint()
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    if isinstance(value, list):
        return ("array", *map(_hashable, value))
    if isinstance(value, float):
        return exact(value)
    return ("boolean", value) if isinstance(value, bool) else value


@cache
def _format_checker() -> FormatChecker:
    """The same formats whatever else is installed."""
    checker = FormatChecker(formats=())
    for name in ("date", "ipv4", "ipv6", "uuid"):
        checker.checkers[name] = Draft202012Validator.FORMAT_CHECKER.checkers[name]
    for name, (form, reader) in _FORMATS.items():
        checker.checks(name, raises=ValueError)(_format(form, reader))
    checker.checks("regex", raises=PatternError)(_is_pattern)
    return checker


def _format(form: str, reader: Callable[[str], object]) -> Callable[[object], bool]:
    def conforms(value: object) -> bool:
        if not isinstance(value, str):
            return True
        return re.fullmatch(form, value, re.ASCII | re.IGNORECASE) is not None and reader(value.upper()) is not None

    return conforms


def _is_pattern(value: object) -> bool:
    return not isinstance(value, str) or compile_pattern(value, Dialect.ECMA) is not None
