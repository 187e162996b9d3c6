"""What a builder gathers, and every run of its tool reads."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

from scripted_tool.definition import ApprovalHook, Around, Tool
from scripted_tool.durable.store import RunStore
from scripted_tool.limits import Limits
from scripted_tool.result import DEFAULT_TEXT_LIMIT, ToolCall
from scripted_tool.run.call import Executor


@dataclass(frozen=True, slots=True)
class Settings:
    name: str
    #: Under the names that scripts call them by.
    tools: tuple[Tool, ...] = ()
    short_description: str = ""
    #: What sources had to say when the tool was built, such as that a server is down; and how to ask them again.
    notices: tuple[str, ...] = ()
    notice_givers: tuple[Callable[[], Iterable[str]], ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    limits: Limits = field(default_factory=Limits)
    text_limit: int = DEFAULT_TEXT_LIMIT
    approve: ApprovalHook | None = None
    store: RunStore = field(default_factory=RunStore)
    #: JSON data that is stored with each run.
    labels: Mapping[str, object] = field(default_factory=dict)
    #: Outermost first.
    arounds: tuple[Around, ...] = ()
    failure_tests: tuple[Callable[[ToolCall], object], ...] = ()
    #: Given the executor that would send a tool's calls, it gives the one to use. Tests record and replay with it.
    transport: Callable[[Executor], Executor] | None = None
