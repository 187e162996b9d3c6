"""For LangChain and LangGraph: `create_agent(model, tools=[as_tool(shop)])`."""

from typing import Any, Unpack

from scripted_tool.adapters.offer import Offer, Options, Reply
from scripted_tool.support.extras import requires_extra
from scripted_tool.tool import ScriptedTool

with requires_extra("langchain"):
    from langchain_core.runnables import ensure_config
    from langchain_core.tools import BaseTool, ToolException

__all__ = ["as_tool"]


def as_tool(tool: ScriptedTool, **options: Unpack[Options]) -> BaseTool:
    """For `invoke` and `ainvoke`. Unless `context` is given here, callbacks get the run's `RunnableConfig`."""
    offer = Offer(tool, **options)

    # `StructuredTool` would take a model's stray `config` or `self` argument for its own.
    class ScriptTool(BaseTool):
        def run(self, tool_input: str | dict[str, Any], *args: Any, **kwargs: Any) -> Any:
            return super().run(_as_arguments(tool_input), *args, **kwargs)

        async def arun(self, tool_input: str | dict[str, Any], *args: Any, **kwargs: Any) -> Any:
            return await super().arun(_as_arguments(tool_input), *args, **kwargs)

        def _run(self, /, **arguments: Any) -> str:
            return _content(offer.answer(arguments, context=options.get("context", ensure_config())))

        async def _arun(self, /, **arguments: Any) -> str:
            return _content(await offer.aanswer(arguments, context=options.get("context", ensure_config())))

    schema = offer.input_schema
    return ScriptTool(name=offer.name, description=offer.description, args_schema=schema, handle_tool_error=True)


def _as_arguments(given: str | dict[str, Any]) -> dict[str, Any]:
    """LangChain's tools of one argument also take it bare."""
    return {"commands": given} if isinstance(given, str) else given


def _content(reply: Reply) -> str:
    if reply.is_error:
        raise ToolException(reply.text)
    return reply.text
