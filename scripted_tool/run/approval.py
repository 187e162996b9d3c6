"""Asks the host before a call that may change something."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from scripted_tool.definition import ToolDef, ToolError
from scripted_tool.run.concurrency import Lane
from scripted_tool.run.hostcall import HostCall, is_async


@dataclass(frozen=True, slots=True)
class ApprovalRequest:
    """A validated call to a tool that is not marked `read_only`. Changing `params` changes nothing."""

    name: str
    params: dict[str, Any]
    line: int
    stdin: str | None
    #: What the host passed to `execute`.
    context: Any
    definition: ToolDef


#: True allows the call. A string denies it with that reason; anything else denies it too.
ApprovalHook: TypeAlias = Callable[[ApprovalRequest], bool | str | Awaitable[bool | str]]


class Approver:
    def __init__(self, hook: ApprovalHook) -> None:
        self.hook = hook
        self.is_async = is_async(hook)
        # A sync hook may well be a prompt on a terminal, so it is asked one thing at a time.
        self.lane = Lane(float("inf") if self.is_async else 1)


def denial(asked: HostCall) -> str | None:
    """Why a hook's answer denies the call, or None if it allows it."""
    if isinstance(asked.error, ToolError):
        return asked.error.message
    if asked.error is not None:
        return f"the approval hook raised {type(asked.error).__name__}"
    if asked.value is True:
        return None
    if isinstance(asked.value, str) and asked.value:
        return asked.value
    if asked.value is False:
        return "the host did not approve this call"
    return f"the approval hook returned {type(asked.value).__name__}, and only True allows a call"
