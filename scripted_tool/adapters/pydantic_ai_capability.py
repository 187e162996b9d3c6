"""Puts all the tools of a Pydantic AI agent behind one script: `Agent(model, ..., capabilities=[Scripted()])`."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Unpack

from pydantic_ai import RunContext, Tool, ToolDefinition
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.tool_manager import ToolManager
from pydantic_ai.toolsets import AbstractToolset, FunctionToolset, ToolsetTool, WrapperToolset

from scripted_tool.adapters.pydantic_ai import as_tool
from scripted_tool.adapters.wrapping import Wrapping, WrappingOptions
from scripted_tool.sources.native.pydantic_ai import as_command
from scripted_tool.tool import ScriptedTool

_manager: ContextVar[ToolManager[Any]] = ContextVar("scripted_tool_manager")


class Scripted(AbstractCapability[Any]):
    """Puts all of an agent's tools behind one script: `Agent(model, tools=tools, capabilities=[Scripted()])`.

    Calls within a script get the agent's hooks, validators and approvals, as the model's own calls do. `base` gives
    the name, limits, hooks and store, and may have tools of its own.
    """

    def __init__(self, base: ScriptedTool | None = None, **options: Unpack[WrappingOptions]) -> None:
        self._wrapping = Wrapping(as_tool, base, **options)

    @classmethod
    def get_serialization_name(cls) -> None:
        """It holds functions, so an agent's spec cannot name it."""

    def get_ordering(self) -> CapabilityOrdering:
        """Other capabilities filter and mark tools too, and must see the real ones."""
        return CapabilityOrdering(position="outermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _ScriptedToolset(toolset, self._wrapping)


@dataclass(kw_only=True)
class _ScriptTool(ToolsetTool[Any]):
    own: ToolsetTool[Any]
    behind: dict[str, ToolsetTool[Any]]


@dataclass
class _ScriptedToolset(WrapperToolset[Any]):
    wrapping: Wrapping[Tool[Any]]

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = await self.wrapped.get_tools(ctx)
        if (name := self.wrapping.name) in tools:
            raise ValueError(f"the agent already has a tool named {name!r}; give Scripted another name=")
        behind = {key: tool for key, tool in tools.items() if _suits(tool.tool_def) and not self.wrapping.keeps(key)}
        commands = (as_command(self.wrapped, tool, lambda _: nullcontext(_manager.get())) for tool in behind.values())
        script = self.wrapping.script_tool(commands, repr([tool.tool_def for tool in behind.values()]))
        with self._managing(ctx, behind):  # A run whose write was denied goes on while the tool is prepared.
            own = (await FunctionToolset([script]).get_tools(ctx))[name]
        shown = _ScriptTool(
            toolset=self,
            tool_def=own.tool_def,
            max_retries=own.max_retries,
            args_validator=own.args_validator,
            own=own,
            behind=behind,
        )
        return {name: shown} | {key: tool for key, tool in tools.items() if key not in behind}

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        if not isinstance(tool, _ScriptTool):
            return await self.wrapped.call_tool(name, tool_args, ctx, tool)
        with self._managing(ctx, tool.behind):
            return await tool.own.toolset.call_tool(name, tool_args, ctx, tool.own)

    @contextmanager
    def _managing(self, ctx: RunContext[Any], tools: dict[str, ToolsetTool[Any]]) -> Iterator[None]:
        token = _manager.set(ToolManager(self.wrapped, ctx.root_capability, ctx, tools))
        try:
            yield
        finally:
            _manager.reset(token)


def _suits(tool: ToolDefinition) -> bool:
    """The others are run by the host or the provider, or are part of how the agent finds its tools."""
    is_special = tool.defer_loading or tool.tool_kind or tool.with_native or tool.unless_native
    return tool.kind in ("function", "unapproved") and not is_special
