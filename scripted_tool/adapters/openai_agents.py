"""For the OpenAI Agents SDK: `Agent(name=..., tools=[as_tool(shop)])`."""

from typing import Any, Unpack

from scripted_tool.adapters.offer import Offer, Options
from scripted_tool.sources.frameworks import called_with
from scripted_tool.support.extras import requires_extra
from scripted_tool.tool import ScriptedTool

with requires_extra("openai-agents"):
    from agents import FunctionTool
    from agents.tool_context import ToolContext

__all__ = ["as_tool"]


def as_tool(tool: ScriptedTool, **options: Unpack[Options]) -> FunctionTool:
    """Unless `context` is given here, callbacks get that of the agent's run."""
    offer = Offer(tool, **options)

    async def invoke(run: ToolContext[Any], arguments: str) -> str:
        context = options.get("context", run.context)
        with called_with(run, context=context):
            return (await offer.aanswer(arguments, context=context)).text

    return FunctionTool(offer.name, offer.description, offer.input_schema, invoke)
