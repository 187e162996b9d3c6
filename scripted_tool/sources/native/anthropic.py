"""The tools of the Anthropic SDK's tool runner."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import ValidationError

from scripted_tool.definition import Tool, ToolArgs
from scripted_tool.run.hostcall import is_async
from scripted_tool.sources.binary_blocks import with_files_saved
from scripted_tool.sources.messages import flag_problems, passing_messages_on
from scripted_tool.sources.native.common import definition_of, printed_blocks
from scripted_tool.sources.outgoing import as_sdk_json


def adopted(tool: Any) -> list[Tool]:
    entry = tool.to_dict()
    if "input_schema" not in entry:
        raise TypeError(f"{tool.name} cannot be a tool: only Anthropic's models know its schema")

    def call(args: ToolArgs) -> Any:
        with _failures(args):
            return _printed(args, tool.call(as_sdk_json(args.params)))

    async def acall(args: ToolArgs) -> Any:
        with _failures(args):
            return _printed(args, await tool.call(as_sdk_json(args.params)))

    definition = definition_of(tool.name, entry.get("description"), entry["input_schema"])
    return [Tool(definition, acall if is_async(tool.call) else call, "anthropic")]


@contextmanager
def _failures(args: ToolArgs) -> Iterator[None]:
    try:
        with passing_messages_on(args):
            yield
    except ValueError as error:
        # The SDK lists the problems only if they are with the arguments, and so the function has not run.
        is_listed = str(error).startswith("Invalid arguments for function ") and ": " in str(error)
        if is_listed and isinstance(error.__cause__, ValidationError):
            raise flag_problems(error.__cause__) from None
        raise


def _printed(args: ToolArgs, result: Any) -> Any:
    if isinstance(result, Iterator | tuple):
        result = list(result)
    result = with_files_saved(args, result)
    is_blocks = isinstance(result, list) and all(isinstance(each, dict) and "type" in each for each in result)
    return printed_blocks(result) if is_blocks and any(each["type"] == "text" for each in result) else result
