"""LangChain's tools and toolkits."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_tb
from typing import Any

from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, BaseToolkit, ToolException
from langchain_core.tools import Tool as SingleInputTool
from langchain_core.tools.base import get_all_basemodel_annotations
from langchain_core.utils.pydantic import model_json_schema

from scripted_tool.definition import Effect, Tool, ToolArgs, ToolDef, ToolError
from scripted_tool.sources.binary_blocks import with_files_saved
from scripted_tool.sources.effects import failure
from scripted_tool.sources.frameworks import langchain_config
from scripted_tool.sources.functions import injections_of
from scripted_tool.sources.injection import Injection, injection_for
from scripted_tool.sources.messages import effect_of_message, flag_problems
from scripted_tool.sources.native.common import as_data, definition_of, printed_blocks, refusing
from scripted_tool.sources.native.interrupts import own_interrupts
from scripted_tool.sources.outgoing import as_sdk_json
from scripted_tool.support.lineage import is_a

#: LangChain passes these to a tool's function itself.
_OWN = ("BaseCallbackManager", "BaseRunManager", "RunnableConfig")


def adopted(given: BaseTool | BaseToolkit) -> list[Tool]:
    commands = []
    for tool in [given] if isinstance(given, BaseTool) else given.get_tools():
        with refusing(tool.name):
            caller = _Caller(tool)
        callback = caller.call if has_sync_body(tool) else caller.acall
        commands.append(Tool(definition(tool), callback, "langchain", asks_for_input=True))
    return commands


def definition(tool: BaseTool) -> ToolDef:
    schema: Any = tool.tool_call_schema
    if isinstance(tool, SingleInputTool) and tool.args_schema is None:
        schema = {"properties": tool.args, "required": list(tool.args)}
    elif not isinstance(schema, dict):
        schema = model_json_schema(schema)
    inputs = {key: value for key, value in schema.items() if key not in ("title", "description")}
    # The MCP adapters put a server's annotations there.
    return definition_of(
        tool.name, tool.description, inputs, read_only=(tool.metadata or {}).get("readOnlyHint") is True
    )


def function_of(tool: BaseTool) -> Any:
    return getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool._run


def has_sync_body(tool: BaseTool) -> bool:
    """A class that has both often only raises in `_run`."""
    return bool(tool.func) if hasattr(tool, "func") else type(tool)._arun is BaseTool._arun


def _injections(tool: BaseTool) -> dict[str, Injection]:
    found = injections_of(function_of(tool))
    if isinstance(tool.args_schema, type):
        for name, annotation in get_all_basemodel_annotations(tool.args_schema).items():
            parameter = inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY)
            if name not in found and name not in tool.args and (injection := injection_for(parameter, annotation)):
                found[name] = injection
    return found


class _Caller:
    def __init__(self, tool: BaseTool) -> None:
        self._tool = tool
        self._injections = _injections(tool)
        # Given a call's id, LangChain turns any result into text, and a model's or a date's is not JSON.
        self._needs_id = any(each.kind == "InjectedToolCallId" for each in self._injections.values())
        self._has_artifact = tool.response_format == "content_and_artifact" and not self._needs_id
        changes: dict[str, Any] = {"response_format": "content"} if self._has_artifact else {}
        changes |= {name: False for name in ("handle_tool_error", "handle_validation_error") if getattr(tool, name)}
        self._raising = tool.model_copy(update=changes) if changes else tool

    def call(self, args: ToolArgs) -> Any:
        with self._calling(args) as (arguments, config):
            return self._printed(args, self._raising.invoke(arguments, config))

    async def acall(self, args: ToolArgs) -> Any:
        with self._calling(args) as (arguments, config):
            return self._printed(args, await self._raising.ainvoke(arguments, config))

    @contextmanager
    def _calling(self, args: ToolArgs) -> Iterator[tuple[Any, RunnableConfig]]:
        params = as_sdk_json(args.params)
        for name, injection in self._injections.items():
            params.pop(name, None)
            if injection.kind == "RunnableConfig":
                injection.value(args)
            elif injection.kind not in _OWN:
                params[name] = injection.value(args)
        call = {"type": "tool_call", "id": args.call_id if self._needs_id else None, "args": params}
        try:
            with own_interrupts(args, langchain_config(args) or {}) as config:
                yield call, config
        except ToolException as error:
            raise failure(args, _explained(error, self._tool.handle_tool_error), effect_of_message(error)) from error
        except ValueError as error:
            if not _is_about_arguments(error):
                raise
            handler = self._tool.handle_validation_error
            raise (
                flag_problems(error) if isinstance(handler, bool | None) else ToolError(_explained(error, handler), 2)
            ) from None

    def _printed(self, args: ToolArgs, result: Any) -> Any:
        return _with_artifact(args, *result) if self._has_artifact else printed(args, result)


def _is_about_arguments(error: ValueError) -> bool:
    """A tool's own code may use pydantic too, after its write."""
    was_parsing = any(frame.f_code.co_name == "_parse_input" for frame, _ in walk_tb(error.__traceback__))
    return was_parsing and hasattr(error, "errors")


def _explained(error: Exception, handler: Any) -> str:
    message = handler(error) if callable(handler) else handler if isinstance(handler, str) else str(error)
    return as_text(message) or type(error).__name__


def as_text(content: Any) -> str:
    return content if isinstance(content, str) else printed_blocks(content).rstrip("\n")


def printed(args: ToolArgs, result: Any, effect: Effect = "none") -> Any:
    """Raises for a message that reports an error, with `effect`, and for a `Command` that does more than answer."""
    parts = result if isinstance(result, list) else [result]
    if not any(isinstance(part, ToolMessage) or is_a(part, "langgraph.Command") for part in parts):
        return _content(with_files_saved(args, result))
    messages = [message for part in parts for message in _messages(args, part)]
    for message in messages:
        if message.status == "error":
            reason = as_text(with_files_saved(args, message.content))
            raise failure(args, reason or "failed, and gave no reason", effect)
    values = [_with_artifact(args, message.content, message.artifact) for message in messages]
    return values[0] if len(values) == 1 else printed_blocks(values) or None


def _messages(args: ToolArgs, part: Any) -> list[ToolMessage]:
    if isinstance(part, ToolMessage):
        return [part]
    update = dict(part.update or {})
    messages = update.get("messages") or []
    if all(isinstance(message, ToolMessage) for message in messages):
        update.pop("messages", None)
    if lost := [*(f"update {key}" for key in update), *([f"go to {part.goto}"] if part.goto else [])]:
        reason = f"it ran, but its Command to {' and '.join(lost)} was not applied, since a script has no graph state"
        raise failure(args, reason, "done")
    return list(messages)


def _content(content: Any) -> Any:
    is_blocks = isinstance(content, list) and any(
        isinstance(block, dict) and block.get("type") == "text" and "text" in block for block in content
    )
    return printed_blocks(content) if is_blocks else content


def _with_artifact(args: ToolArgs, content: Any, artifact: Any) -> Any:
    content, artifact = with_files_saved(args, content), with_files_saved(args, artifact)
    return _content(content) if artifact is None else {"content": as_data(content), "artifact": as_data(artifact)}
