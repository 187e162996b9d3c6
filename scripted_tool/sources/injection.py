"""Parameters that a framework fills in. They say who is calling, so no script may set one.

Classes are known by their package and name, which takes no import.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, is_dataclass
from functools import lru_cache, partial
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NewType, TypeAlias, TypeVar, Union, get_args, get_origin, get_type_hints

from pydantic import BaseModel

from scripted_tool.definition import ToolArgs, ToolError
from scripted_tool.sources import frameworks
from scripted_tool.support.lineage import lineage

#: Gives one call's value, or None if the run has none.
Provider: TypeAlias = Callable[[ToolArgs], Any]

#: For each class, what makes one, if anything but the host can; and the attribute that holds the host's own object.
_CLASSES: dict[str, tuple[Provider | None, str | None]] = {
    "scripted_tool.ToolArgs": (lambda args: args, None),
    "agents.RunContextWrapper": (frameworks.agents_context, "context"),
    "agents.ToolContext": (frameworks.agents_tool_context, "context"),
    "pydantic_ai.RunContext": (frameworks.pydantic_ai_context, "deps"),
    "langgraph.ToolRuntime": (frameworks.langgraph_runtime, "context"),
    "langgraph.Runtime": (None, None),
    "langchain_core.RunnableConfig": (frameworks.langchain_config, None),
    "langchain_core._DirectlyInjectedToolArg": (None, None),
    "langchain_core.BaseCallbackManager": (None, None),
    "langchain_core.BaseRunManager": (None, None),
    "mcp.Context": (frameworks.mcp_context, None),
    "mcp.ServerRequestContext": (None, None),
    "fastmcp.Context": (None, None),
    "fastmcp.UserSession": (None, None),
}
#: In `Annotated`, or as a default. So is a `Depends` from any package.
_MARKERS = frozenset(
    [
        *("langchain_core.InjectedToolArg", "langchain_core.InjectedToolCallId"),
        *("langgraph.InjectedState", "langgraph.InjectedStore"),
        *("mcp.Resolve", "uncalled_for.Dependency"),  # The second is the base of FastMCP's.
    ]
)
_ADVICE = "bind it with functools.partial, or take a ToolArgs and read its context"


@dataclass(frozen=True)
class Injection:
    """How one parameter is filled in."""

    parameter: inspect.Parameter
    #: The name of its class or marker.
    kind: str
    provide: Provider
    allows_none: bool

    def value(self, args: ToolArgs) -> Any:
        if (value := self.provide(args)) is not None:
            return value
        if self.parameter.default is not self.parameter.empty:
            return self.parameter.default
        if self.allows_none:
            return None
        raise _unfilled(self.parameter, self.kind, args.context)


def injection_for(parameter: inspect.Parameter, annotation: Any) -> Injection | None:
    """None for an ordinary parameter. Raises `TypeError` for one that only its own framework can fill in."""
    if _marker_name(parameter.default):
        raise _refusal(parameter)
    if annotation in (str, int, float, bool):
        return None
    parts = [] if parameter.kind is parameter.VAR_KEYWORD else list(_alternatives(annotation))
    allows_none = any(part is NoneType for part in parts)
    for part in parts:
        if name := _marker_name(part):
            return Injection(parameter, name.partition(".")[2], _marked(parameter, name, part), allows_none)
    for part in parts:
        if name := _class_name(part):
            return Injection(parameter, name.partition(".")[2], partial(_instance, parameter, name, part), allows_none)
    if name := _held_within(annotation, {}):
        raise TypeError(f"{parameter.name} holds a {name.partition('.')[2]}, which a script must not set; {_ADVICE}")
    return None


def _marked(parameter: inspect.Parameter, name: str, marker: object) -> Provider:
    match name:
        case "langchain_core.InjectedToolCallId":
            return lambda args: args.call_id
        case "langgraph.InjectedState":
            return partial(frameworks.langgraph_state, field=getattr(marker, "field", None))
        case "langgraph.InjectedStore":
            return lambda args: frameworks.langgraph_runtime(args).store
    raise _refusal(parameter)


def _refusal(parameter: inspect.Parameter) -> TypeError:
    return TypeError(f"only its framework can fill in {parameter.name}, and a script must not; {_ADVICE}")


def _instance(parameter: inspect.Parameter, name: str, annotation: Any, args: ToolArgs) -> Any:
    provide, attribute = _CLASSES[name]
    kind = get_origin(annotation) or annotation
    if issubclass(kind, BaseModel):  # Each `Context[T]` is a class of its own.
        kind = kind.__pydantic_generic_metadata__["origin"] or kind
    if provide is None or not _fits(value := provide(args), kind):
        return frameworks.existing(kind, args)  # Only the host can make one of its own subclass.
    wanted = (*get_args(annotation), Any)[0]
    if attribute is None or _fits(deps := getattr(value, attribute), wanted):
        return value
    if deps is None:
        return None
    raise _unfilled(parameter, f"{kind.__name__}[{getattr(wanted, '__name__', wanted)}]", deps)


def _fits(value: object, annotation: Any) -> bool:
    try:
        return isinstance(value, annotation)
    except TypeError:
        return True  # `Any`, a `TypedDict`, a protocol and the like cannot be checked.


def _unfilled(parameter: inspect.Parameter, kind: str, context: object) -> ToolError:
    given = "no context" if context is None else f"a context of type {type(context).__name__}"
    return ToolError(f"the host must supply {parameter.name} ({kind}), and gave {given}; the call was not made")


def _alternatives(annotation: Any) -> Iterator[Any]:
    """The types that an annotation allows, and the markers on them."""
    origin = get_origin(annotation)
    if origin is Annotated:
        yield from annotation.__metadata__
        inner = [annotation.__origin__]
    elif origin in (Union, UnionType):
        inner = list(get_args(annotation))
    elif isinstance(annotation, NewType):
        inner = [annotation.__supertype__]
    elif isinstance(annotation, TypeVar):
        inner = [annotation.__bound__, *annotation.__constraints__]
    elif type(origin or annotation).__name__ == "TypeAliasType":
        inner = [annotation.__value__]
    else:
        inner = []
        yield annotation
    for each in inner:
        yield from _alternatives(each)


def _held_within(annotation: Any, seen: dict[int, Any]) -> str | None:
    """An injected class or marker among a type's items and fields, at any depth."""
    if id(annotation) in seen or get_origin(annotation) is Literal:
        return None
    seen[id(annotation)] = annotation
    for part in _alternatives(annotation):
        if name := _marker_name(part) or _class_name(part):
            return name
        kind = get_origin(part) or part
        for inner in (*get_args(part), *(_field_types(kind) if isinstance(kind, type) else ())):
            if name := _held_within(inner, seen):
                return name
    return None


@lru_cache(1024)
def _field_types(kind: type) -> tuple[Any, ...]:
    if issubclass(kind, BaseModel):
        return tuple(each for field in kind.model_fields.values() for each in (field.annotation, *field.metadata))
    if is_dataclass(kind) or issubclass(kind, dict | tuple):
        with suppress(NameError):  # Pydantic says so better.
            return tuple(get_type_hints(kind, include_extras=True).values())
    return ()


def _class_name(annotation: Any) -> str | None:
    kind = get_origin(annotation) or annotation
    return next(filter(_CLASSES.__contains__, lineage(kind)), None) if isinstance(kind, type) else None


def _marker_name(marker: object) -> str | None:
    names = lineage(marker if isinstance(marker, type) else type(marker))
    return next((name for name in names if name in _MARKERS or name.endswith(".Depends")), None)
