"""Typed Python functions as tools: schemas from the annotations, descriptions from the docstring."""

from __future__ import annotations

import ast
import inspect
import json
import logging
import re
import sys
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from types import SimpleNamespace
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import docstring_parser
from docstring_parser.google import DEFAULT_SECTIONS
from pydantic import ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import PydanticUndefined, to_json

from scripted_tool.definition import Callback, Tool, ToolArgs, ToolDef, ToolError
from scripted_tool.run.hostcall import is_async
from scripted_tool.sources.annotations import parameter_schemas, result_schema
from scripted_tool.sources.binding import Validator
from scripted_tool.sources.injection import Injection, injection_for
from scripted_tool.sources.messages import flag_problems, pass_message_on

_log = logging.getLogger("scripted_tool")
_GOOGLE_HEADINGS = tuple(f"{section.title}:" for section in DEFAULT_SECTIONS)
_UNINDENTED = re.compile(r"\n(?=\S)")


def from_function(function: Callable[..., Any], /, **overrides: Any) -> Tool:
    """A tool that calls `function`, sync or async, with real enums, dates, dataclasses and models.

    `overrides` are `ToolDef` fields. A parameter annotated `ToolArgs` is no flag: it gets the call's stdin and context.
    Nor is one that an agent framework injects, such as a `RunContext`.
    """
    original = _innermost(function)
    name = overrides.pop("name", None) or _name_of(original)
    text = _docstring_of(original)
    docstring = docstring_parser.parse(text)
    try:
        signature = inspect.signature(function)
        binder = _Binder(function, signature)
        derived: dict[str, Any] = {
            "description": _description(text, docstring),
            "input_schema": binder.schema({param.arg_name: param.description for param in docstring.params}),
            "output_schema": _output_schema(name, original, signature.return_annotation, docstring),
        }
    except (NameError, TypeError, PydanticUserError) as error:
        raise TypeError(f"{name} cannot be a tool: {error}") from error
    return Tool(ToolDef(name, **(derived | overrides)), _callback(function, binder, is_async(original)))


def injections_of(function: Any) -> dict[str, Injection]:
    """What its framework is to pass to the function behind a tool, by the parameter's name."""
    found = {}
    try:
        parameters = inspect.signature(function).parameters
    except (TypeError, ValueError):  # There is none, or it is a builtin.
        return {}
    for name in parameters.keys() - _bound_names(function):
        with suppress(NameError):  # Where a tool has a schema of its own, a name may be only for type checkers.
            annotation = _evaluated(function, {name: parameters[name].annotation})[name]
            if injection := injection_for(parameters[name], annotation):
                found[name] = injection
    return found


def _docstring_of(function: Callable[..., Any]) -> str:
    """`python -OO` drops docstrings, and the model would be left to guess. The source still has them."""
    text = inspect.getdoc(function)
    if text is None and sys.flags.optimize >= 2:
        try:
            source = inspect.getsource(function)
            module = f"if True:\n{source}" if source[0].isspace() else source
            tree = compile(module, "", "exec", ast.PyCF_ONLY_AST, optimize=0)  # From 3.14, `ast.parse` drops them too.
        except (OSError, TypeError, SyntaxError):
            return ""
        kinds = ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef
        text = next((ast.get_docstring(node) for node in ast.walk(tree) if isinstance(node, kinds)), None)
    return text or ""


def _description(text: str, docstring: docstring_parser.Docstring) -> str:
    """With the notes and warnings that follow the parameters, which the parser leaves out."""
    description = (docstring.description or "").strip()
    if docstring.style is docstring_parser.DocstringStyle.GOOGLE:
        blocks = (block.strip() for block in _UNINDENTED.split(text))
        notes = [block for block in blocks if not block.startswith(_GOOGLE_HEADINGS) and block not in description]
    else:
        notes = [each.description or "" for each in docstring.meta if each.args[0] in ("notes", "warnings")]
    return "\n".join([description, *notes]).strip()


def _evaluated(function: Callable[..., Any], annotations: dict[str, Any]) -> dict[str, Any]:
    """With the names in quotes looked up where the function was defined."""
    inner = inspect.unwrap(function)
    while isinstance(inner, partial):
        inner = inspect.unwrap(inner.func)
    names = getattr(inner, "__globals__", None) or vars(sys.modules[inner.__module__])
    return get_type_hints(SimpleNamespace(__annotations__=annotations), names, {}, include_extras=True)


def _innermost(function: Callable[..., Any]) -> Callable[..., Any]:
    return _innermost(function.func) if isinstance(function, partial) else function


def _bound_names(function: Callable[..., Any] | None) -> set[str]:
    """The keywords of each `partial`, under decorators too."""
    if isinstance(function, partial):
        return {*function.keywords, *_bound_names(function.func)}
    return set() if function is None else _bound_names(getattr(function, "__wrapped__", None))


def _name_of(function: Callable[..., Any]) -> str:
    name = getattr(function, "__name__", "")
    if not name.isidentifier():
        raise TypeError(f"{function!r} has no name of its own; pass name=")
    return name


def _callback(function: Callable[..., Any], binder: _Binder, awaits: bool) -> Callback:
    def call(args: ToolArgs) -> Any:
        try:
            positional, named = binder.bind(args)
        except ToolError:
            raise
        except Exception as error:  # From a validator, say.
            _log.exception("%s: cannot make the function's arguments", args.name)
            raise ToolError(f"its arguments failed with {type(error).__name__}; the call was not made") from error
        try:
            return function(*positional, **named)
        except Exception as error:
            pass_message_on(args, error)
            raise

    async def call_and_await(args: ToolArgs) -> Any:
        try:
            return await call(args)
        except Exception as error:
            pass_message_on(args, error)
            raise

    return call_and_await if awaits else call


class _Flag:
    """One parameter, with what its annotation and any `Field(...)` say of it."""

    def __init__(self, parameter: inspect.Parameter, annotation: Any) -> None:
        self.parameter = parameter
        self.annotation = annotation
        self.default = PydanticUndefined if parameter.default is parameter.empty else parameter.default
        self.field = FieldInfo.from_annotated_attribute(annotation, self.default)
        alias = self.field.validation_alias
        self.name = alias if isinstance(alias, str) else parameter.name
        self.hidden = any(type(each) is SkipJsonSchema for each in self.field.metadata)

    def declaration(self) -> tuple[Any, Any]:
        alias = Field(validation_alias=self.name)
        if isinstance(self.default, FieldInfo):
            return Annotated[self.annotation, self.default], alias
        return Annotated[self.annotation, alias], ... if self.default is PydanticUndefined else self.default

    def value_type(self) -> Any:
        """The type with its constraints, and without the notes that would make it unlike any other."""
        field = self.field
        rules = [each for each in field.metadata if not isinstance(each, str)]
        if field.discriminator or field.json_schema_extra:
            rules.append(Field(discriminator=field.discriminator, json_schema_extra=field.json_schema_extra))
        return Annotated[field.annotation, *rules] if rules else field.annotation

    def notes(self, documented: str | None) -> dict[str, Any]:
        field, notes = self.field, dict[str, Any]()
        inline = next((each for each in field.metadata if isinstance(each, str)), None)
        if description := field.description or inline or documented:
            notes["description"] = description
        for keyword, value in (("default", field.default), ("examples", field.examples or PydanticUndefined)):
            if value is not PydanticUndefined:
                # A set's order differs from process to process. A default that is not JSON still applies.
                with suppress(ValueError):
                    plain = sorted(value, key=repr) if isinstance(value, set | frozenset) else value
                    notes[keyword] = json.loads(to_json(plain, inf_nan_mode="null"))
        return notes


class _Binder:
    """Turns a call's parameters into a function's arguments."""

    def __init__(self, function: Callable[..., Any], signature: inspect.Signature) -> None:
        # What the host bound with `partial` (a connection, a key) is neither shown to scripts nor theirs to change.
        bound = _bound_names(function)
        parameters = [parameter for parameter in signature.parameters.values() if parameter.name not in bound]
        hints = _evaluated(function, {p.name: p.annotation for p in parameters if p.annotation is not p.empty})
        self.injected: dict[str, Injection] = {}
        self.positional = [parameter.name for parameter in parameters if parameter.kind is parameter.POSITIONAL_ONLY]
        # Fields are numbered because pydantic reserves some names (`json`, `model_config`, `_x`).
        self.fields: dict[str, _Flag] = {}
        #: The type of each of `**kwargs`, if the function takes those.
        self.extra: Any = None
        for parameter in parameters:
            annotation = hints.get(parameter.name, Any)
            if parameter.kind is parameter.VAR_POSITIONAL:
                raise TypeError(f"*{parameter.name} has no flag; take a list instead")
            if injection := injection_for(parameter, annotation):
                self.injected[parameter.name] = injection
            elif parameter.kind is parameter.VAR_KEYWORD:
                self.extra = annotation
            else:
                self.fields[f"field{len(self.fields)}"] = _Flag(parameter, annotation)
        self.reserved = {*bound, *self.injected}

    @cached_property
    def validator(self) -> Validator:
        """Made on the first call: it takes longer than all else, and most of many tools are never called."""
        declarations: dict[str, Any] = {key: flag.declaration() for key, flag in self.fields.items()}
        if self.extra is not None:
            # A bare `Any` would have no schema, and so no place for exact numbers.
            declarations["__pydantic_extra__"] = dict[str, Annotated[self.extra, None]]  # type: ignore[name-defined]
        config = ConfigDict(extra="ignore" if self.extra is None else "allow")
        return Validator(create_model("Parameters", __config__=config, **declarations))

    def schema(self, descriptions: dict[str, str | None]) -> dict[str, Any]:
        flags = [flag for flag in self.fields.values() if not flag.hidden]
        extras = [] if self.extra is None else [self.extra]
        if not self.fields and not extras and any(each.kind == "ToolArgs" for each in self.injected.values()):
            return {}  # An ordinary callback, which says nothing of its flags.
        types, definitions = parameter_schemas([*(flag.value_type() for flag in flags), *extras])
        properties = {
            flag.name: each | flag.notes(descriptions.get(flag.parameter.name))
            for flag, each in zip(flags, types, strict=False)
        }
        schema: dict[str, Any] = {"type": "object", "properties": properties}
        if required := [flag.name for flag in flags if flag.field.is_required()]:
            schema["required"] = required
        if extras:
            schema["additionalProperties"] = types[-1] or True
        return schema | {"$defs": definitions} if definitions else schema

    def bind(self, args: ToolArgs) -> tuple[list[Any], dict[str, Any]]:
        try:
            values = self.validator.validate(args.params)
        except ValidationError as error:
            raise flag_problems(error) from None
        named = dict(values.model_extra or {})
        if taken := self.reserved.intersection(named):
            raise ToolError(f"--{min(taken)} cannot be set by a script", 2)
        given = values.model_fields_set
        for key, flag in self.fields.items():
            parameter = flag.parameter
            # pydantic copies a mutable default, where a Python call would share it.
            use_own = key not in given and parameter.default is not parameter.empty
            use_own = use_own and not isinstance(parameter.default, FieldInfo)
            named[parameter.name] = parameter.default if use_own else getattr(values, key)
        for name, injection in self.injected.items():
            named[name] = injection.value(args)
        return [named.pop(name) for name in self.positional], named


def _output_schema(
    name: str, function: Callable[..., Any], annotation: Any, docstring: docstring_parser.Docstring
) -> dict[str, Any] | None:
    if annotation is inspect.Signature.empty:
        return None
    try:
        annotation = _evaluated(function, {"return": annotation})["return"]
        if annotation in (type(None), Any):
            return None
        if get_origin(annotation) in (Iterator, AsyncIterator, AsyncGenerator):
            annotation = list[(*get_args(annotation), Any)[0]]  # type: ignore[misc]
        schema = result_schema(annotation)
    except (NameError, PydanticUserError) as error:
        # The tool works without one; the model is only not told the shape of its result.
        _log.warning("%s has no output schema: %s", name, error)
        return None
    if docstring.returns and docstring.returns.description:
        schema["description"] = docstring.returns.description
    return schema
