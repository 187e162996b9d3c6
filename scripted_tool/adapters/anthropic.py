"""For the Anthropic SDK: `client.beta.messages.tool_runner(tools=[as_tool(shop)], ...)`."""

from typing import Any, Unpack

from scripted_tool.adapters.offer import Offer, Options, Reply
from scripted_tool.result import Attachment
from scripted_tool.support.extras import requires_extra
from scripted_tool.tool import ScriptedTool

with requires_extra("anthropic"):
    from anthropic.lib.tools import BetaAsyncBuiltinFunctionTool, BetaBuiltinFunctionTool, ToolError
    from anthropic.types.beta import BetaToolParam

__all__ = ["as_async_tool", "as_tool"]


def as_tool(tool: ScriptedTool, **options: Unpack[Options]) -> BetaBuiltinFunctionTool:
    """The tool for a runner: `Anthropic().beta.messages.tool_runner(tools=[as_tool(shop)], ...)`."""
    return _Tool(Offer(tool, **options))


def as_async_tool(tool: ScriptedTool, **options: Unpack[Options]) -> BetaAsyncBuiltinFunctionTool:
    """`as_tool` for `AsyncAnthropic`."""
    return _AsyncTool(Offer(tool, **options))


class _Defined:
    def __init__(self, offer: Offer) -> None:
        self._offer = offer

    def to_dict(self) -> BetaToolParam:
        offer = self._offer
        return {"name": offer.name, "description": offer.description, "input_schema": offer.input_schema}


class _Tool(_Defined, BetaBuiltinFunctionTool):
    def call(self, input: object) -> Any:
        return _content(self._offer.answer(input))


class _AsyncTool(_Defined, BetaAsyncBuiltinFunctionTool):
    async def call(self, input: object) -> Any:
        return _content(await self._offer.aanswer(input))


def _content(reply: Reply) -> Any:
    content: Any = reply.content(lambda text: {"type": "text", "text": text}, _image)
    if reply.is_error:
        raise ToolError(content)
    return content


def _image(file: Attachment) -> Any:
    return {"type": "image", "source": {"type": "base64", "media_type": file.media_type, "data": file.base64}}
