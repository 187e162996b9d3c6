"""Lets an LLM agent call many tools with one bash script. Start from `ScriptedTool.builder(name)`."""

from importlib import import_module
from typing import TYPE_CHECKING

from scripted_tool.definition import (
    ApprovalRequest,
    Done,
    Input,
    NeedsApproval,
    NeedsInput,
    Pause,
    Tool,
    ToolArgs,
    ToolDef,
    ToolError,
)
from scripted_tool.limits import Limits
from scripted_tool.result import Attachment, Event, PendingCall, ScriptResult, ToolCall
from scripted_tool.shared_limits import set_shared_limits
from scripted_tool.support.numbers import ExactFloat
from scripted_tool.support.upload import Upload
from scripted_tool.tool import ScriptedTool, ScriptedToolBuilder
from shell import RunError

if TYPE_CHECKING:
    from scripted_tool.durable.store import RunBusy, RunNotFound, RunStore, StoredRun, StoreError
    from scripted_tool.workspace import Workspace
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'scripted_tool' has no attribute {name!r}")
        return getattr(import_module(f"scripted_tool.{'workspace' if name == 'Workspace' else 'durable.store'}"), name)


__all__ = [
    "ApprovalRequest",
    "Attachment",
    "Done",
    "Event",
    "ExactFloat",
    "Input",
    "Limits",
    "NeedsApproval",
    "NeedsInput",
    "Pause",
    "PendingCall",
    "RunBusy",
    "RunError",
    "RunNotFound",
    "RunStore",
    "ScriptResult",
    "ScriptedTool",
    "ScriptedToolBuilder",
    "StoreError",
    "StoredRun",
    "Tool",
    "ToolArgs",
    "ToolCall",
    "ToolDef",
    "ToolError",
    "Upload",
    "Workspace",
    "set_shared_limits",
]
