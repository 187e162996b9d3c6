"""Validates a call's parameters with a pydantic model, without rounding a number or reading a file as text.

They go in as JSON, so that strict models take dates and enums in the only form that a script can give. But pydantic
reads each JSON number as a float, and JSON has no bytes. So a call with an `ExactFloat` or an `Upload` gets a second
validator, whose leaves swap the float, or a token that stands for the file, for the real thing.
"""

from __future__ import annotations

from collections.abc import Callable
from contextvars import ContextVar
from functools import cached_property, partial
from typing import Any

from pydantic import BaseModel
from pydantic_core import SchemaValidator, core_schema

from scripted_tool.definition import ToolError
from scripted_tool.sources.outgoing import as_utf8_json
from scripted_tool.support.json_data import is_plain, with_leaves
from scripted_tool.support.numbers import exact
from scripted_tool.support.upload import Upload
from shell import random_id

#: The keys of a core schema whose values are not schemas for validation.
_NOT_VALIDATORS = frozenset(["default", "expected", "json_schema_input_schema", "metadata", "serialization"])


class _Originals:
    """What the stand-ins in one call's JSON stand for."""

    def __init__(self) -> None:
        self.numbers: dict[float, dict[str, float]] = {}
        self.uploads: dict[str, Upload] = {}
        self.taken: set[str] = set()

    def stand_in(self, leaf: Any) -> Any:
        if isinstance(leaf, Upload):
            self.uploads[token := random_id()] = leaf
            return token
        if isinstance(leaf, float):
            self.numbers.setdefault(leaf, {})[repr(leaf)] = leaf
        return leaf

    def original(self, leaf: Any) -> Any:
        if isinstance(leaf, str) and leaf in self.uploads:
            self.taken.add(leaf)
            return self.uploads[leaf]
        if type(leaf) is not float or leaf not in self.numbers:
            return leaf
        first, *others = self.numbers[leaf].values()
        if twin := next((repr(other) for other in others if exact(other) != exact(first)), None):
            raise ValueError(f"{first!r} and {twin} are too close to be told apart; pass them as strings")
        return first


_ORIGINALS: ContextVar[_Originals] = ContextVar("originals")


class Validator:
    def __init__(self, model: type[BaseModel]) -> None:
        self._model = model

    @cached_property
    def _swapping(self) -> SchemaValidator:
        return SchemaValidator(_with_swaps(self._model.__pydantic_core_schema__))

    def validate(self, params: dict[str, Any]) -> BaseModel:
        if is_plain(params):
            return self._model.model_validate_json(as_utf8_json(params))
        originals = _Originals()
        token = _ORIGINALS.set(originals)
        try:
            values: BaseModel = self._swapping.validate_json(as_utf8_json(with_leaves(params, originals.stand_in)))
        finally:
            _ORIGINALS.reset(token)
        for key in originals.uploads.keys() - originals.taken:
            raise ToolError(f"{originals.uploads[key].name} is a file, but the function does not take bytes there", 2)
        return values


def _with_swaps(node: Any) -> Any:
    if type(node) in (list, tuple):
        return type(node)(map(_with_swaps, node))
    if type(node) is not dict:
        return node
    if not isinstance(kind := node.get("type"), str):
        return {key: _with_swaps(value) for key, value in node.items()}
    schema = {key: value if key in _NOT_VALIDATORS else _with_swaps(value) for key, value in node.items()}
    if kind in ("model", "dataclass") and not schema.get("custom_init"):
        schema["cls"] = _proxy_for(schema["cls"])
    swap: Callable[[Any], Any]
    if kind in ("decimal", "bytes"):
        # After the swap the input is no longer JSON, and in Python a strict one would take no string.
        swap, schema["strict"] = _as_decimal if kind == "decimal" else _as_bytes, False
    elif kind == "int":
        swap = _as_decimal
    elif kind in ("any", "function-plain") or schema.get("custom_init"):
        swap = partial(with_leaves, convert=_original)
    else:
        return schema
    return core_schema.no_info_before_validator_function(swap, schema, ref=schema.pop("ref", None))


def _proxy_for(model: type) -> type:
    """Given the class itself, pydantic would use the validator that it already has, and ignore the changed schema."""

    class Proxy(type):
        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, model)

    return Proxy(model.__name__, (), {"__new__": lambda _: object.__new__(model)})


def _original(leaf: Any) -> Any:
    return _ORIGINALS.get().original(leaf)


def _as_decimal(leaf: Any) -> Any:
    return exact(_original(leaf)) if isinstance(leaf, float) else leaf


def _as_bytes(leaf: Any) -> Any:
    return bytes(original) if isinstance(original := _original(leaf), Upload) else leaf
