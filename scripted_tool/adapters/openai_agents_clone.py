"""Puts the function tools of an OpenAI Agents agent behind one script: `Runner.run(scripted(agent), ...)`."""

from contextvars import ContextVar
from typing import Any, TypeVar, Unpack

from agents import Agent, FunctionTool, ToolInputGuardrailTripwireTriggered, ToolOutputGuardrailTripwireTriggered
from agents.tool_context import ToolContext

from scripted_tool.adapters.openai_agents import as_tool
from scripted_tool.adapters.wrapping import Wrapping, WrappingOptions
from scripted_tool.definition import Tool, ToolArgs, ToolError
from scripted_tool.sources.native.openai_agents import as_command
from scripted_tool.tool import ScriptedTool

T = TypeVar("T")

_tripwires: ContextVar[list[BaseException]] = ContextVar("scripted_tool_tripwires")


def scripted(agent: Agent[T], base: ScriptedTool | None = None, **options: Unpack[WrappingOptions]) -> Agent[T]:
    """A clone of the agent, with its tools behind one script: `Runner.run(scripted(agent), question)`.

    Its handoffs, MCP servers, hosted tools and agents used as tools stay as they are. `base` gives the name, limits,
    hooks and store, and may have tools of its own.
    """
    wrapping = Wrapping(as_tool, base, **options)
    behavior = agent.tool_use_behavior
    named = [agent.model_settings.tool_choice, *(behavior["stop_at_tool_names"] if isinstance(behavior, dict) else ())]
    kept, commands = [], []
    for tool in agent.tools:
        if (
            not isinstance(tool, FunctionTool)
            or tool._is_agent_tool
            or tool.defer_loading
            or tool.name in named
            or wrapping.keeps(tool.name)
        ):
            kept.append(tool)
        elif tool.is_enabled is not False:
            commands.append(_ending_at_tripwire(as_command(tool, checks_context=False)))
    script = wrapping.script_tool(commands)
    run_script = script.on_invoke_tool

    async def invoke(run: ToolContext[Any], arguments: str) -> Any:
        tripped: list[BaseException] = []
        token = _tripwires.set(tripped)
        try:
            output = await run_script(run, arguments)
        finally:
            _tripwires.reset(token)
        if tripped:
            raise tripped[0]
        return output

    script.on_invoke_tool = invoke
    return agent.clone(tools=[script, *kept])


def _ending_at_tripwire(tool: Tool) -> Tool:
    """A tripwire ends the agent's run, so not even `|| true` lets a script make another call."""

    async def call(args: ToolArgs) -> Any:
        if tripped := _tripwires.get():
            raise ToolError("a guardrail has ended the agent's run; the call was not made")
        try:
            return await tool.callback(args)
        except ToolError as error:
            if isinstance(error.__cause__, ToolInputGuardrailTripwireTriggered | ToolOutputGuardrailTripwireTriggered):
                tripped.append(error.__cause__)
            raise

    return tool.replace(callback=call)
