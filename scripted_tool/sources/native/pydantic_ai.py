"""Pydantic AI's tools and toolsets. Calls go through its `ToolManager`, since a toolset alone checks no mark."""

from __future__ import annotations

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

from jsonschema import Draft202012Validator
from pydantic import ValidationError
from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, RunContext, ToolCallPart, ToolDenied, ToolReturn
from pydantic_ai import Tool as NativeTool
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.tool_manager import ToolManager
from pydantic_ai.toolsets import (
    AbstractToolset,
    ApprovalRequiredToolset,
    CombinedToolset,
    FilteredToolset,
    FunctionToolset,
    PreparedToolset,
    ToolsetTool,
    WrapperToolset,
)
from referencing import Registry

from scripted_tool.definition import ApprovalHook, Effect, NeedsApproval, Pause, Tool, ToolArgs, ToolError
from scripted_tool.run.call import DENIED
from scripted_tool.sources.binary_blocks import with_nested_files_saved
from scripted_tool.sources.effects import failure
from scripted_tool.sources.frameworks import pydantic_ai_context
from scripted_tool.sources.functions import injections_of
from scripted_tool.sources.messages import effect_of_message, flag_problems
from scripted_tool.sources.native.common import as_data, definition_of, refusing
from scripted_tool.sources.outgoing import as_sdk_json
from scripted_tool.sources.source import wait_for
from scripted_tool.support.lineage import is_a
from scripted_tool.support.log import log

#: Gives the manager that has the tool, ready for one call.
Opener: TypeAlias = Callable[[ToolArgs], AbstractAsyncContextManager[ToolManager[Any]]]

_LISTING_SECONDS = 60


def adopted(given: NativeTool[Any] | AbstractToolset[Any]) -> list[Tool]:
    toolset = FunctionToolset([given]) if isinstance(given, NativeTool) else given
    try:
        tools = wait_for(asyncio.wait_for(_listed(_unconditional(toolset)), _LISTING_SECONDS))
    except Exception as error:
        raise TypeError(f"{toolset.label} cannot list its tools outside an agent's run: {error!r}") from error
    if not tools and not isinstance(toolset, FunctionToolset):
        raise TypeError(f"{toolset.label} has no tools outside an agent's run")
    commands = []
    for tool in tools.values():
        with refusing(tool.tool_def.name):
            if tool.tool_def.kind == "external":
                raise TypeError("it is run outside the agent, so a script would get no result")
            opened = partial(_opened, _narrowed(toolset, tool), tool, injections_of(_function_of(tool)))
        commands.append(as_command(toolset, tool, opened))
    return commands


def as_command(toolset: AbstractToolset[Any], tool: ToolsetTool[Any], opened: Opener) -> Tool:
    native, hints = tool.tool_def, tool.tool_def.annotations
    definition = definition_of(
        native.name,
        native.description,
        native.parameters_json_schema,
        native.return_schema,
        read_only=bool(hints and hints.read_only),
        max_concurrency=1 if native.sequential else None,
    )

    async def call(args: ToolArgs) -> Any:
        async with opened(args) as manager:
            return await _call(manager, native.name, args)

    return Tool(definition, call, "pydantic_ai", approve=_hook(toolset, tool), asks_for_input=True)


def _hook(toolset: AbstractToolset[Any], tool: ToolsetTool[Any]) -> ApprovalHook | None:
    """The manager holds each call that needs approval. A hook besides lets one pause list the later ones too."""
    if tool.tool_def.kind == "unapproved":
        return lambda _: Pause()
    owner = getattr(tool, "source_toolset", toolset)
    return (lambda _: True) if any(isinstance(each, ApprovalRequiredToolset) for each in _within(owner)) else None


def _within(toolset: AbstractToolset[Any]) -> Iterator[AbstractToolset[Any]]:
    yield toolset
    for inner in [toolset.wrapped] if isinstance(toolset, WrapperToolset) else getattr(toolset, "toolsets", ()):
        yield from _within(inner)


def _unconditional(toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
    """Without the filters and `prepare` functions, which need a run. Each call applies them."""
    if isinstance(toolset, WrapperToolset):
        inner = _unconditional(toolset.wrapped)
        return inner if type(toolset) in (FilteredToolset, PreparedToolset) else replace(toolset, wrapped=inner)
    if isinstance(toolset, CombinedToolset):
        return CombinedToolset(list(map(_unconditional, toolset.toolsets)))
    if isinstance(toolset, FunctionToolset):
        toolset = copy(toolset)
        toolset.tools = {name: copy(tool) for name, tool in toolset.tools.items()}
        for tool in toolset.tools.values():
            tool.prepare = None
    return toolset


def _narrowed(toolset: AbstractToolset[Any], tool: ToolsetTool[Any]) -> AbstractToolset[Any]:
    """Each call prepares all of a toolset's tools. In a plain one they cannot bear on each other."""
    if type(toolset) is not FunctionToolset:
        return toolset
    alone = copy(toolset)
    alone.tools = {tool.tool_def.name: toolset.tools[tool.tool_def.name]}
    return alone


def _function_of(tool: ToolsetTool[Any]) -> Callable[..., Any] | None:
    while hasattr(tool, "source_tool"):
        tool = tool.source_tool
    schema = getattr(getattr(tool, "call_func", None), "__self__", None)
    return getattr(schema, "function", None)


@asynccontextmanager
async def _manager(toolset: AbstractToolset[Any], args: ToolArgs) -> AsyncIterator[ToolManager[Any]]:
    run = pydantic_ai_context(args)
    async with await toolset.for_run(run) as entered:
        yield await ToolManager(entered).for_run_step(run)


async def _listed(toolset: AbstractToolset[Any]) -> dict[str, ToolsetTool[Any]]:
    async with _manager(toolset, ToolArgs({})) as manager:
        return manager.tools or {}


@asynccontextmanager
async def _opened(
    toolset: AbstractToolset[Any], listed: ToolsetTool[Any], injections: dict[str, Any], args: ToolArgs
) -> AsyncIterator[ToolManager[Any]]:
    for injection in injections.values():
        injection.value(args)
    async with AsyncExitStack() as stack:
        try:
            manager = await stack.enter_async_context(_manager(toolset, args))
        except Exception as error:
            log.exception("%s: cannot prepare its toolset", args.name)
            raise ToolError(f"its toolset failed with {type(error).__name__}; the call was not made") from error
        if (tool := (manager.tools or {}).get(listed.tool_def.name)) is None:
            raise ToolError("it is not available in this run; the call was not made")
        if (schema := tool.tool_def.parameters_json_schema) != listed.tool_def.parameters_json_schema:
            for problem in Draft202012Validator(schema, registry=Registry()).iter_errors(as_sdk_json(args.params)):
                raise ToolError(f"in this run, {problem.message}; the call was not made", 2)
        # A script finds its tools with `help`, and not by the agent's search.
        found = replace(tool, tool_def=replace(tool.tool_def, defer_loading=False))
        yield replace(manager, tools={**(manager.tools or {}), found.tool_def.name: found})


@dataclass
class _Watched(WrapperToolset[Any]):
    """Tells a failure of the tool from one of a validator or a hook, before it or after."""

    effect: Effect = "none"

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        self.effect = "unknown"
        result = await self.wrapped.call_tool(name, tool_args, ctx, tool)
        self.effect = "done"
        return result


async def _call(manager: ToolManager[Any], name: str, args: ToolArgs) -> Any:
    watched = _Watched(manager.toolset)
    call = ToolCallPart(name, json.dumps(as_sdk_json(args.params)), args.call_id)
    try:
        result = await replace(manager, toolset=watched).handle_call(
            call, approved=args.is_approved, wrap_validation_errors=False
        )
    except ToolError:
        raise
    except ApprovalRequired as error:
        if watched.effect == "done":
            raise failure(args, "its result was held back for approval", "done") from error
        details = f": {json.dumps(as_data(error.metadata))}" if error.metadata else ""
        raise NeedsApproval(Pause().reason + details) from None
    except CallDeferred as error:
        raise failure(args, "it deferred its result, which a script cannot wait for", watched.effect) from error
    except (ModelRetry, ToolFailed) as error:
        effect = effect_of_message(error) if watched.effect == "unknown" else watched.effect
        raise failure(args, error.message, effect) from error
    except Exception as error:
        if watched.effect == "unknown":
            raise
        if isinstance(error, ValidationError) and watched.effect == "none":
            raise flag_problems(error) from None
        log.exception("%s: a validator or a hook failed", args.name)
        raise failure(args, f"a validator or a hook failed with {type(error).__name__}", watched.effect) from error
    if isinstance(result, ToolDenied):
        raise ToolError(result.message, DENIED)
    return _printed(args, result)


def _printed(args: ToolArgs, result: Any) -> Any:
    if isinstance(result, ToolReturn):
        if result.metadata is not None:
            args.note(f"{args.name} also returned metadata, which is not for the model and was left out")
        value = _printed(args, result.return_value)
        content = as_data(with_nested_files_saved(args, result.content))
        return {"return_value": value, "content": content} if content else value
    parts = result.values() if isinstance(result, dict) else result if isinstance(result, list | tuple) else [result]
    has_files = any(is_a(part, "pydantic_ai.BinaryContent") for part in parts)
    return as_data(with_nested_files_saved(args, result)) if has_files else result
