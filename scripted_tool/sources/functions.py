"""Typed Python functions as tools: schemas from the annotations, descriptions from the docstring."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Callable, Iterator
from functools import partial
from typing import Annotated, Any

import docstring_parser
from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, TypeAdapter, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema

from scripted_tool.definition import Callback, Tool, ToolArgs, ToolDef, ToolError
from scripted_tool.hostcode import is_async
from scripted_tool.sources.outgoing import as_utf8_json

_log = logging.getLogger("scripted_tool")


def from_function(function: Callable[..., Any], /, **overrides: Any) -> Tool:
    """A tool that calls `function`, sync or async, with real enums, dates, dataclasses and models.

    `overrides` are `ToolDef` fields. A parameter annotated `ToolArgs` is no flag: it gets the call's stdin and context.
    """
    original = _innermost(function)
    name = overrides.pop("name", None) or _name_of(original)
    docstring = docstring_parser.parse(inspect.getdoc(original) or "")
    try:
        signature = inspect.signature(function, eval_str=True)
        binder = _Binder(function, signature, original.__module__)
        derived: dict[str, Any] = {
            "description": (docstring.description or "").strip(),
            "input_schema": binder.schema({param.arg_name: param.description for param in docstring.params}),
            "output_schema": _output_schema(name, signature.return_annotation, docstring),
        }
    except (NameError, TypeError, PydanticUserError) as error:
        raise TypeError(f"{name} cannot be a tool: {error}") from error
    return Tool(ToolDef(name, **(derived | overrides)), _callback(function, binder, is_async(original)))


def _innermost(function: Callable[..., Any]) -> Callable[..., Any]:
    return _innermost(function.func) if isinstance(function, partial) else function


def _name_of(function: Callable[..., Any]) -> str:
    name = getattr(function, "__name__", "")
    if not name.isidentifier():
        raise TypeError(f"{function!r} has no name of its own; pass name=")
    return name


def _callback(function: Callable[..., Any], binder: _Binder, awaits: bool) -> Callback:
    def call(args: ToolArgs) -> Any:
        positional, named = binder.bind(args)
        result = function(*positional, **named)
        return list(result) if isinstance(result, Iterator) else result

    async def call_and_await(args: ToolArgs) -> Any:
        return await call(args)

    return call_and_await if awaits else call


class _Untitled(GenerateJsonSchema):
    """A title only repeats the name."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def emit_warning(self, kind: Any, detail: str) -> None:
        """A default that is not JSON is left out of the schema, and still applies."""


class _Binder:
    """Turns a call's parameters into a function's arguments."""

    def __init__(self, function: Callable[..., Any], signature: inspect.Signature, module: str) -> None:
        # What the host bound with `partial` (a connection, a key) is neither shown to scripts nor theirs to change.
        bound = function.keywords if isinstance(function, partial) else {}
        parameters = [parameter for parameter in signature.parameters.values() if parameter.name not in bound]
        self.receivers = [parameter.name for parameter in parameters if parameter.annotation is ToolArgs]
        self.positional = [parameter.name for parameter in parameters if parameter.kind is parameter.POSITIONAL_ONLY]
        # Fields are numbered because pydantic reserves some names (`json`, `model_config`, `_x`).
        self.fields: dict[str, inspect.Parameter] = {}
        declarations: dict[str, Any] = {}
        for parameter in parameters:
            annotation = Any if parameter.annotation is parameter.empty else parameter.annotation
            if parameter.kind is parameter.VAR_POSITIONAL:
                raise TypeError(f"*{parameter.name} has no flag; take a list instead")
            if parameter.kind is parameter.VAR_KEYWORD:
                declarations["__pydantic_extra__"] = dict[str, annotation]  # type: ignore[valid-type]
            elif annotation is not ToolArgs:
                key = f"field{len(self.fields)}"
                self.fields[key] = parameter
                default = ... if parameter.default is parameter.empty else parameter.default
                declarations[key] = (Annotated[annotation, Field(alias=parameter.name)], default)
        self.open = "__pydantic_extra__" in declarations
        self.reserved = {*bound, *self.receivers}
        config = ConfigDict(extra="allow" if self.open else "ignore")
        self.model: type[BaseModel] = create_model("Parameters", __config__=config, __module__=module, **declarations)

    def schema(self, descriptions: dict[str, str | None]) -> dict[str, Any]:
        if self.receivers and not self.fields and not self.open:
            return {}  # An ordinary callback, which says nothing of its flags.
        schema = self.model.model_json_schema(schema_generator=_Untitled)
        del schema["title"]
        for name, property_schema in schema["properties"].items():
            if description := descriptions.get(name):
                property_schema.setdefault("description", description)
        return schema

    def bind(self, args: ToolArgs) -> tuple[list[Any], dict[str, Any]]:
        try:
            # As JSON, so that strict models take dates and enums in the only form that a script can give.
            values = self.model.model_validate_json(as_utf8_json(args.params))
        except ValidationError as error:
            problems = (f"--{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
            raise ToolError("; ".join(problems), 2) from None
        named = dict(values.model_extra or {})
        if taken := self.reserved.intersection(named):
            raise ToolError(f"--{min(taken)} cannot be set by a script", 2)
        given = values.model_fields_set
        for key, parameter in self.fields.items():
            # pydantic copies a mutable default, where a Python call would share it.
            use_own = key not in given and parameter.default is not parameter.empty
            use_own = use_own and not isinstance(parameter.default, FieldInfo)
            named[parameter.name] = parameter.default if use_own else getattr(values, key)
        named.update(dict.fromkeys(self.receivers, args))
        return [named.pop(name) for name in self.positional], named


def _output_schema(name: str, annotation: Any, docstring: docstring_parser.Docstring) -> dict[str, Any] | None:
    if annotation in (inspect.Signature.empty, None, Any):
        return None
    try:
        schema = TypeAdapter(annotation).json_schema(mode="serialization", schema_generator=_Untitled)
    except PydanticUserError as error:
        # The tool works without one; the model is only not told the shape of its result.
        _log.warning("%s has no output schema: %s", name, error.message)
        return None
    if docstring.returns and docstring.returns.description:
        schema["description"] = docstring.returns.description
    return schema
