"""Gathers the settings of a `ScriptedTool`. Whatever is wrong with a tool raises here, and not in a script."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Self

from scripted_tool.definition import ApprovalHook, Around, Callback, Tool, ToolDef
from scripted_tool.durable.store import RunStore
from scripted_tool.limits import Limits, checked
from scripted_tool.params.checking import Definitions, check_schema
from scripted_tool.params.schema import Shape
from scripted_tool.result import ToolCall, check_text_limit
from scripted_tool.run.catalog import check_name, with_final_names
from scripted_tool.run.hostcall import is_async
from scripted_tool.run.settings import Settings
from scripted_tool.sources.native import adopted, is_native
from scripted_tool.support.spelling import command_key

_VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class SettingsBuilder:
    """All of `ScriptedToolBuilder` but `build`."""

    def __init__(self, name: str) -> None:
        if not isinstance(name, str) or not name.strip():
            raise ValueError(f"a ScriptedTool needs a name, not {name!r}")
        self._settings = Settings(name)
        self._tools: dict[tuple[str | None, str], Tool] = {}

    def short_description(self, text: str) -> Self:
        """One line on what the tools are for, with which the prompt opens."""
        return self._with(short_description=text)

    def tool(self, tool: object, callback: Callback | None = None, **overrides: Any) -> Self:
        """Add a typed function, a `ToolDef` with its callback, a `Tool`, or an agent framework's tool or toolset.

        `overrides` are `ToolDef` fields, as in `tool(get_user, read_only=True)`. A name that is taken or unusable, or
        an invalid schema, raises `ValueError`.
        """
        if callback is None and is_native(tool):
            for each in adopted(tool):
                self.tool(each, **overrides)
            return self
        added = _as_tool(tool, callback, overrides)
        check_name(added)
        key = added.source, command_key(added.definition.name)
        if key in self._tools:
            raise ValueError(f"there is already a tool named {self._tools[key].definition.name!r}")
        self._tools[key] = replace(added, definition=_with_checked_schemas(added.definition))
        return self

    def tools(self, tools: Iterable[object] | object) -> Self:
        """Add several tools, such as all that a source, a framework's toolset or an MCP server object has."""
        if is_native(tools):
            return self.tool(tools)
        if not isinstance(tools, Iterable):
            raise TypeError(f"expected a list of tools, a source or a toolset, not {tools!r}")
        for tool in tools:
            if isinstance(tool, tuple):
                self.tool(*tool)
            else:
                self.tool(tool)
        if callable(giver := getattr(tools, "notices", None)) and giver not in self._settings.notice_givers:
            self._with(notice_givers=(*self._settings.notice_givers, giver))
        return self

    def env(self, name: str, value: str) -> Self:
        """Export a variable to scripts. The prompt shows only its name, but a script can print it."""
        if not _VARIABLE_NAME.fullmatch(name):
            raise ValueError(f"{name!r} cannot be a variable's name")
        if not isinstance(value, str):
            raise TypeError(f"the value of {name} must be a string, not {type(value).__name__}")
        return self._with(env={**self._settings.env, name: value})

    def limits(self, limits: Limits) -> Self:
        """Set the limits of each run, as in `limits(Limits(timeout=5, max_write_calls=10))`."""
        return self._with(limits=checked(limits))

    def approve(self, hook: ApprovalHook) -> Self:
        """Ask `hook`, sync or async, before each call to a tool that is not marked `read_only`.

        It is given an `ApprovalRequest`. It returns True to allow the call, a string to deny it with that reason, or
        `Pause` to leave it to a person: `approve(lambda request: request.params["amount"] <= 100 or Pause())`.
        """
        if not callable(hook):
            raise TypeError(f"approve takes a function, not {hook!r}")
        if self._settings.approve is not None:
            raise ValueError("there is already an approval hook; combine the two in one function")
        return self._with(approve=hook)

    def store(self, store: RunStore) -> Self:
        """Set where paused runs wait, as in `store(RunStore("runs.db"))`. By default they last only in memory."""
        if not isinstance(store, RunStore):
            raise TypeError(f"store takes a RunStore, such as RunStore('runs.db'), not a {type(store).__name__}")
        return self._with(store=store)

    def label(self, name: str, value: object) -> Self:
        """Store JSON data with each run as it begins. Whoever resumes one reads it first, with `store.labels(run)`."""
        return self._with(labels={**self._settings.labels, name: json.loads(json.dumps(value))})

    def around(self, function: Around) -> Self:
        """Wrap each call that is really sent in `function(args, proceed)`, sync or async, for caching, audit or fakes.

        `proceed(args)` makes the call and gives its result. A function that returns without it stands in for the
        tool. The first function added is the outermost.
        """
        if not callable(function):
            raise TypeError(f"around takes a function of (args, proceed), not {function!r}")
        return self._with(arounds=(*self._settings.arounds, function))

    def failed_if(self, predicate: Callable[[ToolCall], object]) -> Self:
        """Treat a call that returned as failed if `predicate` is true of it, for tools that return their errors.

        For example, `failed_if(lambda call: call.output.startswith("Error"))`.
        """
        if not callable(predicate) or is_async(predicate):
            raise TypeError(f"failed_if takes a plain function of the ToolCall, not {predicate!r}")
        return self._with(failure_tests=(*self._settings.failure_tests, predicate))

    def text_limit(self, max_chars: int) -> Self:
        """Set the most characters that `result.text()` gives: 16,000 by default, and at least 200."""
        check_text_limit(max_chars)
        return self._with(text_limit=max_chars)

    def _with(self, **changes: Any) -> Self:
        self._settings = replace(self._settings, **changes)
        return self

    def _finished(self) -> Settings:
        notices = tuple(notice for giver in self._settings.notice_givers for notice in giver())
        return replace(self._settings, tools=with_final_names(list(self._tools.values())), notices=notices)


def _as_tool(tool: object, callback: Callback | None, overrides: dict[str, Any]) -> Tool:
    if isinstance(tool, ToolDef):
        if callback is None:
            raise TypeError(f"{tool.name} needs a callback: tool(definition, callback)")
        tool = Tool(tool, callback)
    elif callback is not None:
        raise TypeError(f"a callback goes with a ToolDef, not with {tool!r}")
    if isinstance(tool, Tool):
        if not callable(tool.callback):
            raise TypeError(f"the callback of {tool.definition.name} is not a function: {tool.callback!r}")
        return tool.replace(**overrides) if overrides else tool
    if not callable(tool):
        raise TypeError(f"expected a ToolDef, a Tool or a function, not {tool!r}")
    from scripted_tool.sources.functions import from_function

    return from_function(tool, **overrides)


def _with_checked_schemas(definition: ToolDef) -> ToolDef:
    """The definition with copies of its schemas, which the host can then not change under a running script."""
    inputs = _checked_copy(definition, "input_schema")
    if not Shape(inputs).allows("object"):
        raise ValueError(f"{definition.name}: input_schema must describe an object, whose properties are the flags")
    outputs = None if definition.output_schema is None else _checked_copy(definition, "output_schema")
    return replace(definition, input_schema=inputs, output_schema=outputs)


def _checked_copy(definition: ToolDef, field: str) -> dict[str, Any]:
    schema = getattr(definition, field)
    try:
        if not isinstance(schema, Mapping):
            raise ValueError(f"expected a dict, not {type(schema).__name__}")
        shared = {"$defs": schema["$defs"]} if isinstance(schema.get("$defs"), Definitions) else {}
        own = {keyword: value for keyword, value in schema.items() if keyword not in shared}
        copy: dict[str, Any] = json.loads(json.dumps(own, default=_plain)) | shared
        check_schema(copy)
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError(f"{definition.name}: invalid {field}: {error}") from None
    return copy


def _plain(value: object) -> dict[Any, Any]:
    if not isinstance(value, Mapping):
        raise ValueError(f"{value!r} is not JSON")
    return dict(value)
