"""Lets an LLM agent call many tools with one bash script. Start from `ScriptedTool.builder(name)`."""

from typing import TYPE_CHECKING

from scripted_tool.definition import ApprovalRequest, Done, Input, NeedsInput, Pause, Tool, ToolArgs, ToolDef, ToolError
from scripted_tool.limits import Limits
from scripted_tool.result import Event, PendingCall, ScriptResult, ToolCall
from scripted_tool.support.numbers import ExactFloat
from scripted_tool.support.upload import Upload
from scripted_tool.tool import ScriptedTool, ScriptedToolBuilder
from shell import RunError

if TYPE_CHECKING:
    from scripted_tool.workspace import Workspace
else:

    def __getattr__(name):
        if name != "Workspace":
            raise AttributeError(f"module 'scripted_tool' has no attribute {name!r}")
        from scripted_tool.workspace import Workspace

        return Workspace


__all__ = [
    "ApprovalRequest",
    "Done",
    "Event",
    "ExactFloat",
    "Input",
    "Limits",
    "NeedsInput",
    "Pause",
    "PendingCall",
    "RunError",
    "ScriptResult",
    "ScriptedTool",
    "ScriptedToolBuilder",
    "Tool",
    "ToolArgs",
    "ToolCall",
    "ToolDef",
    "ToolError",
    "Upload",
    "Workspace",
]
