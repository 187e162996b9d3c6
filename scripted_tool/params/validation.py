"""Holds a call's parameters to the tool's schema, and words what is wrong with them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from math import inf
from typing import TYPE_CHECKING, Any

from scripted_tool.params.schema import UNSENT_KEYS, Schema, Shape, kind_of
from scripted_tool.params.values import expected
from scripted_tool.support.spelling import nearest
from scripted_tool.support.text import clipped, shown
from shell import Budget

if TYPE_CHECKING:
    from jsonschema import ValidationError

    from scripted_tool.params.dialects import Judge

#: A schema with no other keywords at its top says nothing that checking each parameter apart would miss.
_SEPARABLE = {"type", "properties", "required", "additionalProperties", "$defs", "definitions"}
_SEPARABLE |= {"$schema", "$comment", "title", "description", "default", "examples", UNSENT_KEYS}
_ONLY_A_TYPE = {"type", "minimum", "maximum", "title", "description", "default", "examples"}
_FORMAT_EXAMPLES = {
    "date": "2024-03-31",
    "date-time": "2024-03-31T09:30:00Z",
    "time": "09:30:00Z",
    "duration": "P1DT2H",
    "uri": "https://example.com/a",
}
#: Past this, a float and an integer may compare otherwise than their digits do.
_WHOLE_FLOATS = 2**53
_NUMBERS = ("integer", "number")


class _Rule:
    """Judges values by one subschema. `jsonschema` is imported only when a type and a range do not settle it."""

    __slots__ = ("_judge", "_root", "_schema", "bounds", "kind")

    def __init__(self, root: Mapping[str, Any], schema: Schema) -> None:
        self._root, self._schema = root, schema
        self._judge: Judge | None = None
        plain = schema if isinstance(schema, Mapping) and schema.keys() <= _ONLY_A_TYPE else {}
        #: The type and range, where the schema says no more than that, which is true of most parameters.
        self.kind = plain.get("type")
        self.bounds = max(plain.get("minimum", -inf), -_WHOLE_FLOATS), min(plain.get("maximum", inf), _WHOLE_FLOATS)

    def accepts(self, value: Any, budget: Budget) -> bool:
        kind = kind_of(value)
        if kind == self.kind:
            low, high = self.bounds
            # A float that equals a bound may have been written as a little more.
            if kind not in _NUMBERS or (low <= value <= high if kind == "integer" else low < value < high):
                return True
        return self.first_error(value, budget) is None

    def first_error(self, value: Any, budget: Budget) -> ValidationError | None:
        if self._judge is None:
            from scripted_tool.params.dialects import Judge

            self._judge = Judge(self._root, self._schema)
        return self._judge.first_error(value, budget)

    def problem(self, value: Any, budget: Budget, path: Sequence[str]) -> str:
        """What is wrong with a value that it does not accept."""
        error = self.first_error(value, budget)
        assert error is not None
        return _worded(error, self._root, path)


class _Rules(dict[Shape, _Rule]):
    def __init__(self, root: Mapping[str, Any]) -> None:
        self._root = root

    def __missing__(self, shape: Shape) -> _Rule:
        return self.setdefault(shape, _Rule(self._root, shape.schema))


class Validation:
    """The rules of one tool. It holds nothing of a run, so runs and threads share it."""

    def __init__(self, schema: Mapping[str, Any]) -> None:
        self.shape = Shape(schema)
        #: The shape of parameters that the schema does not name, if it takes any.
        self.extra = self.shape.extra if schema else Shape(True)
        self.rules = _Rules(schema)
        separable = schema.keys() <= _SEPARABLE and self.shape.allows("object")
        self._whole = None if separable else _Rule(schema, schema)

    def value_problems(self, params: dict[str, Any], budget: Budget) -> list[str]:
        """What is wrong with each parameter on its own."""
        problems = []
        properties = self.shape.properties
        for name, value in params.items():
            shape = properties.get(name, self.extra)
            if name in self.shape.unsent:
                continue
            if shape is None:
                problems.append(unknown_name("key ", name, properties))
            elif type(value) in (dict, list) and (stray := next(self._strays(value, shape, f"--{name}", budget), None)):
                problems.append(stray)
            elif not (rule := self.rules[shape]).accepts(value, budget):
                problems.append(rule.problem(value, budget, [name]))
            if len(problems) >= 10:
                break
        return problems

    def joint_problems(self, params: dict[str, Any], budget: Budget) -> list[str]:
        """What is wrong with parameters that are right one by one."""
        if self._whole is None:
            return []
        if self._whole.accepts(params, budget):
            foreign = self._foreign_keys(params, self.shape, budget)
            return [f"--{key} does not go with the other flags" for key in foreign]
        return [self._whole.problem(params, budget, [])]

    def _strays(self, value: Any, shape: Shape, place: str, budget: Budget) -> Iterator[str]:
        """Keys that an object's schema does not name. JSON Schema allows them, and the tool would ignore a typo."""
        budget.checkpoint()
        if isinstance(value, list) and "array" in shape.types:
            for index, item in enumerate(value):
                yield from self._strays(item, shape.item(index), f"{place}[{index}]", budget)
        elif isinstance(value, dict) and "object" in shape.types:
            for key, item in value.items():
                if key in shape.unsent:
                    continue
                if (inner := shape.properties.get(key, shape.extra)) is not None:
                    yield from self._strays(item, inner, f"{place}.{clipped(key, 60)}", budget)
                elif not shape.free_form:
                    yield f"{place}: {unknown_name('key ', key, shape.properties)}"
            for key in self._foreign_keys(value, shape, budget):
                yield f"{place}: the key {key} belongs to another of the alternatives"

    def _foreign_keys(self, value: dict[str, Any], shape: Shape, budget: Budget) -> Iterator[str]:
        """Keys that only those branches of a union name which the object does not fit."""
        for group in shape.choices:
            branches = [branch for branch in group if branch.allows("object")]
            fitting = [each for each in branches if len(branches) == 1 or self.rules[each].accepts(value, budget)]
            if len(fitting) == 1 and not any("properties" in part for part in shape.parts):
                yield from self._foreign_keys(value, fitting[0], budget)
            if fitting and not any(branch.free_form or branch.extra for branch in fitting):
                named = [*(part.get("properties", ()) for part in shape.parts), *(each.properties for each in fitting)]
                known = (key for key in value if any(key in branch.properties for branch in branches))
                yield from (key for key in known if not any(key in names for names in named))


def unknown_name(prefix: str, name: str, known: Mapping[str, Shape]) -> str:
    """`prefix` is "key ", or "flag --" with any dotted path."""
    noun, _, lead = prefix.partition(" ")
    problem = f"unknown {noun} {lead}{clipped(name, 60)}"
    if guess := nearest(name, known):
        return f"{problem}; did you mean {lead}{guess}?"
    return f"{problem}; there are only {clipped(', '.join(lead + each for each in known), 300)}" if known else problem


def _worded(error: ValidationError, root: Schema, path: Sequence[str]) -> str:
    while len(branches := _near_misses(error)) == 1:
        error = branches[0]
    steps = [*path, *error.absolute_path]
    place = "".join(f"[{step}]" if isinstance(step, int) else f".{clipped(step, 60)}" for step in steps)
    reason = _reason(error, root)
    return f"--{place[1:]}: {reason}" if place else reason


def _near_misses(error: ValidationError) -> list[ValidationError]:
    """The first error of each branch of an `anyOf` or `oneOf` that is for this type of value and this variant."""
    branches: dict[str | int, list[ValidationError]] = {}
    for each in error.context or ():
        # A branch that is plainly `false` has no path.
        if each.relative_schema_path:
            branches.setdefault(each.relative_schema_path[0], []).append(each)
    fitting = [errors for errors in branches.values() if not any(_is_other_type(each) for each in errors)]
    chosen = [errors for errors in fitting if not any(each.validator == "const" for each in errors)]
    return [errors[0] for errors in chosen or fitting]


def _is_other_type(error: ValidationError) -> bool:
    return error.validator == "type" and not error.relative_path


def _reason(error: ValidationError, root: Schema) -> str:
    value = shown(error.instance)
    shape = Shape(error.schema, root)  # type: ignore[arg-type]
    if error.validator in ("anyOf", "oneOf"):
        if not error.context:
            return f"{value} fits more than one of the alternatives, and must fit exactly one"
        if shape.enum is None and (branches := _near_misses(error)):
            reasons = dict.fromkeys(_reason(branch, root) for branch in branches[:5])
            return f"{value} fits none of the alternatives: {'; or '.join(reasons)}"
    if error.validator in ("type", "enum", "const", "anyOf", "oneOf"):
        return f"{value} is not {expected(shape)}"
    rule = error.validator_value
    if error.validator == "format":
        example = _FORMAT_EXAMPLES.get(str(rule))
        return f"{value} is not a valid {rule}" + (f", such as {example}" if example else "")
    message = clipped(error.message.replace(repr(error.instance), value, 1), 300)
    states_bound = kind_of(rule) != "integer" or message.endswith(str(rule))
    return message if states_bound else f"{message} ({error.validator} is {rule})"
