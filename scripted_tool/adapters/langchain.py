"""For LangChain and LangGraph: `create_agent(model, tools=[as_tool(shop)])`."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from pydantic import BaseModel

from scripted_tool.adapters.offer import Offer, Options, Reply
from scripted_tool.run.foreign import Caller
from scripted_tool.sources.frameworks import called_with
from scripted_tool.support.extras import lazy_export, requires_extra
from scripted_tool.tool import ScriptedTool

with requires_extra("langchain"):
    from langchain_core.runnables import RunnableConfig, ensure_config
    from langchain_core.tools import BaseTool, InjectedToolArg, ToolException

if TYPE_CHECKING:
    from scripted_tool.adapters.langchain_middleware import Scripted
else:
    __getattr__ = lazy_export("scripted_tool.adapters.langchain_middleware", "Scripted")

__all__ = ["Scripted", "as_tool"]

#: LangGraph passes its `ToolRuntime` to an input named `runtime`, in place of any that the model sent.
_Runtime = Annotated[Any, InjectedToolArg]


class _Input(BaseModel):
    commands: str
    runtime: _Runtime = None


def as_tool(tool: ScriptedTool, **options: Unpack[Options]) -> BaseTool:
    """The tool for an agent or a graph: `create_agent(model, tools=[as_tool(shop)])`.

    Unless `context` is given here, callbacks get the run's `RunnableConfig`.
    """
    offer = Offer(tool, **options)

    @contextmanager
    def run_options(runtime: Any) -> Iterator[dict[str, Any]]:
        config = ensure_config()
        if "context" in options and hasattr(runtime, "context"):
            runtime = replace(runtime, context=options["context"])
        context = options.get("context", config)
        with called_with(config, runtime, context=context):
            owner = options.get("owner", config.get("configurable", {}).get("thread_id"))
            yield {"context": context, "owner": owner, "caller": _review(runtime)}

    # `StructuredTool` would take a model's stray `config` or `self` argument for its own.
    class ScriptTool(BaseTool):
        def run(self, tool_input: str | dict[str, Any], *args: Any, **kwargs: Any) -> Any:
            return super().run(_as_arguments(tool_input), *args, **kwargs)

        async def arun(self, tool_input: str | dict[str, Any], *args: Any, **kwargs: Any) -> Any:
            return await super().arun(_as_arguments(tool_input), *args, **kwargs)

        def get_input_schema(self, config: RunnableConfig | None = None) -> type[BaseModel]:
            return _Input

        def _run(self, /, runtime: _Runtime = None, **arguments: Any) -> Any:
            with run_options(runtime) as keywords:
                return _content(offer.answer(arguments, **keywords))

        async def _arun(self, /, runtime: _Runtime = None, **arguments: Any) -> Any:
            with run_options(runtime) as keywords:
                return _content(await offer.aanswer(arguments, **keywords))

    schema = offer.input_schema
    return ScriptTool(name=offer.name, description=offer.description, args_schema=schema, handle_tool_error=True)


def _review(runtime: Any) -> Caller | None:
    """LangChain's tools also run without LangGraph."""
    if "langgraph.pregel" not in sys.modules:
        return None
    from scripted_tool.adapters.langgraph_review import Review

    return Review.of(runtime)


def _as_arguments(given: str | dict[str, Any]) -> dict[str, Any]:
    """LangChain's tools of one argument also take it bare."""
    return {"commands": given} if isinstance(given, str) else given


def _content(reply: Reply) -> Any:
    content = reply.content(
        lambda text: {"type": "text", "text": text},
        lambda file: {"type": "image", "base64": file.base64, "mime_type": file.media_type},
    )
    if reply.is_error:
        raise ToolException(content)
    return content
