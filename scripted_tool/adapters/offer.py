"""What every framework needs of a `ScriptedTool`: an entry in the model's list of tools, and a reply to each call."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from scripted_tool.limits import Limits
from scripted_tool.result import Listener, ScriptResult
from scripted_tool.sources.naming import command_name
from scripted_tool.support.text import shown
from scripted_tool.tool import ScriptedTool

if TYPE_CHECKING:
    from scripted_tool import Workspace

_LONGEST_NAME = 64
_SAFE_NAME = re.compile(rf"[A-Za-z0-9_-]{{1,{_LONGEST_NAME}}}")


class RunOptions(TypedDict, total=False):
    """What `execute` takes."""

    limits: Limits | None
    context: Any
    workspace: Workspace | None
    on_event: Listener | None


class Options(RunOptions, total=False):
    #: In place of the tool's own.
    name: str
    #: The longest that the description may be.
    max_chars: int | None


@dataclass(frozen=True, slots=True)
class Reply:
    """What the model reads."""

    text: str
    is_error: bool


class BadInput(Exception):
    """The model's arguments hold no script."""

    def reply(self) -> Reply:
        advice = 'send {"commands": "<bash script>"}'
        return Reply(f"{self}; {advice}\nnothing was run".encode("utf-8", "replace").decode(), is_error=True)


class Offer:
    """A tool as a model is offered it. `options` apply to every run, unless `answer` is given others."""

    def __init__(self, tool: ScriptedTool, **options: Unpack[Options]) -> None:
        if not isinstance(tool, ScriptedTool):
            raise TypeError(f"expected a ScriptedTool, such as `builder.build()` gives, not {type(tool).__name__}")
        if unknown := sorted(options.keys() - Options.__optional_keys__):
            raise TypeError(f"unknown option {unknown[0]!r}; there are: {', '.join(sorted(Options.__optional_keys__))}")
        if (workspace := options.get("workspace")) is not None:
            from scripted_tool.workspace.workspace import require_workspace

            require_workspace(workspace)
        self.name = options.pop("name", command_name(tool.name)[:_LONGEST_NAME])
        if not _SAFE_NAME.fullmatch(self.name):
            raise ValueError(f"{self.name!r} cannot name a tool: use up to {_LONGEST_NAME} letters, digits, _ and -")
        # The description states the limits.
        if (limits := options.pop("limits", None)) is not None:
            tool = tool.to_builder().limits(limits).build()
        self.description = tool.description(options.pop("max_chars", None), workspace=options.get("workspace"))
        self.input_schema = tool.input_schema()
        self.tool = tool
        self.options: RunOptions = options

    def answer(self, arguments: object, **options: Unpack[RunOptions]) -> Reply:
        """Run the script in a model's arguments, given parsed or as JSON text. Nothing in them makes this raise."""
        try:
            script = script_in(arguments)
        except BadInput as problem:
            return problem.reply()
        return reply_to(self.tool.execute(script, **self.options | options))

    async def aanswer(self, arguments: object, **options: Unpack[RunOptions]) -> Reply:
        try:
            script = script_in(arguments)
        except BadInput as problem:
            return problem.reply()
        return reply_to(await self.tool.aexecute(script, **self.options | options))


def script_in(arguments: object) -> str:
    """No framework holds a model to the schema, so this does."""
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments)
        except (ValueError, RecursionError) as error:
            raise BadInput(f"the arguments are not valid JSON: {error}") from None
    if not isinstance(arguments, dict):
        raise BadInput(f"the arguments must be an object, not {shown(arguments)}")
    if unknown := [key for key in arguments if key != "commands"]:
        raise BadInput(f"unknown argument {shown(unknown[0])}")
    if "commands" not in arguments:
        raise BadInput('"commands" is missing')
    if not isinstance(script := arguments["commands"], str):
        raise BadInput(f'"commands" must be a string, not {shown(script)}')
    return script


def reply_to(result: ScriptResult) -> Reply:
    # Some providers refuse an empty result, and models take one for a fault.
    return Reply(result.text() or "(no output)", not result.success)
