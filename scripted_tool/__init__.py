"""Lets an LLM agent call many tools with one bash script. Start from `ScriptedTool.builder(name)`."""

from scripted_tool.approval import ApprovalRequest
from scripted_tool.builder import ScriptedToolBuilder
from scripted_tool.definition import Tool, ToolArgs, ToolDef, ToolError
from scripted_tool.limits import Limits
from scripted_tool.result import Event, ScriptResult, ToolCall
from scripted_tool.tool import ScriptedTool
from shell import RunError

__all__ = [
    "ApprovalRequest",
    "Event",
    "Limits",
    "RunError",
    "ScriptResult",
    "ScriptedTool",
    "ScriptedToolBuilder",
    "Tool",
    "ToolArgs",
    "ToolCall",
    "ToolDef",
    "ToolError",
]
