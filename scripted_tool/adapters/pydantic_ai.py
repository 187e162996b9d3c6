"""For Pydantic AI: `Agent(model, tools=[as_tool(shop)])`."""

from typing import Any, Unpack

from scripted_tool.adapters.offer import Offer, Options
from scripted_tool.sources.frameworks import called_with
from scripted_tool.support.extras import requires_extra
from scripted_tool.tool import ScriptedTool

with requires_extra("pydantic-ai"):
    from pydantic_ai import RunContext, Tool
    from pydantic_ai.exceptions import ToolFailed

__all__ = ["as_tool"]


def as_tool(tool: ScriptedTool, **options: Unpack[Options]) -> Tool[Any]:
    """Unless `context` is given here, callbacks get the run's `deps`."""
    offer = Offer(tool, **options)

    async def call(run: RunContext[Any], /, **arguments: Any) -> str:
        context = options.get("context", run.deps)
        with called_with(run, context=context):
            reply = await offer.aanswer(arguments, context=context)
        if reply.is_error:
            # `ModelRetry` would end the agent's run at the second script that fails.
            raise ToolFailed(reply.text)
        return reply.text

    return Tool.from_schema(call, offer.name, offer.description, offer.input_schema, takes_ctx=True)
