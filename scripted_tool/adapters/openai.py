"""For the OpenAI SDK: `ResponsesToolRunner(functions=[as_tool(shop)])`, or a `Handler` in a loop of your own."""

from typing import Any, TypeAlias, Unpack

from scripted_tool.adapters.offer import Answers, Offer, Options, Reply, RunOptions
from scripted_tool.support.extras import requires_extra
from scripted_tool.tool import ScriptedTool

with requires_extra("openai"):
    from openai.lib.responses_tool_runner import AsyncRegisteredFunction, RegisteredFunction
    from openai.types.chat import ChatCompletionMessageToolCallUnion, ChatCompletionToolUnionParam
    from openai.types.responses import FunctionToolParam, ResponseCustomToolCall, ResponseFunctionToolCall, ToolParam

__all__ = ["Handler", "Output", "as_async_tool", "as_tool"]

Call: TypeAlias = ChatCompletionMessageToolCallUnion | ResponseFunctionToolCall | ResponseCustomToolCall


def as_tool(tool: ScriptedTool, **options: Unpack[Options]) -> RegisteredFunction:
    """The tool for a runner: `ResponsesToolRunner(functions=[as_tool(shop)])`."""
    offer = Offer(tool, **options)
    return RegisteredFunction(_function(offer), lambda arguments: _output(offer.answer(arguments)))


def as_async_tool(tool: ScriptedTool, **options: Unpack[Options]) -> AsyncRegisteredFunction:
    """`as_tool` for `AsyncResponsesToolRunner`."""
    offer = Offer(tool, **options)

    async def execute(arguments: dict[str, object]) -> Any:
        return _output(await offer.aanswer(arguments))

    return AsyncRegisteredFunction(_function(offer), execute)


class Handler:
    """For your own loop over Chat Completions or Responses.

    With `freeform` it is a `custom` tool, whose input is the script itself: the model is spared JSON's escapes.
    """

    def __init__(self, tool: ScriptedTool, *, freeform: bool = False, **options: Unpack[Options]) -> None:
        self._offer = Offer(tool, **options)
        self._freeform = freeform
        #: The tool's name, by which to tell its calls from those to other tools.
        self.name = self._offer.name

    @property
    def responses_tool(self) -> ToolParam:
        """An entry of `tools` in `client.responses.create`."""
        if self._freeform:
            return {"type": "custom", "name": self.name, "description": self._offer.description}
        return _function(self._offer)

    @property
    def chat_tool(self) -> ChatCompletionToolUnionParam:
        """An entry of `tools` in `client.chat.completions.create`."""
        name, description, schema = self.name, self._offer.description, self._offer.input_schema
        if self._freeform:
            return {"type": "custom", "custom": {"name": name, "description": description}}
        return {"type": "function", "function": {"name": name, "description": description, "parameters": schema}}

    def answer(self, call: Call, **options: Unpack[RunOptions]) -> Any:
        """Run a call to this tool, and give the `Output` to send back."""
        return Output(call, self._offer.answer(_arguments(call), **options))

    async def aanswer(self, call: Call, **options: Unpack[RunOptions]) -> Any:
        """`answer` for an event loop."""
        return Output(call, await self._offer.aanswer(_arguments(call), **options))

    def resume(self, call: Call, run_id: str, answers: Answers, **options: Unpack[RunOptions]) -> Any:
        """Go on with a call whose output was `paused`, and give the one to send in its place."""
        return Output(call, self._offer.resume(run_id, answers, **options))

    async def aresume(self, call: Call, run_id: str, answers: Answers, **options: Unpack[RunOptions]) -> Any:
        """`resume` for an event loop."""
        return Output(call, await self._offer.aresume(run_id, answers, **options))


class Output(dict[str, Any]):
    """The message or input item that answers a call, in the form of its API.

    It also has `paused`, `run_id`, `pending` and `attachments`, as a `Reply` does. They are not sent.
    """

    def __init__(self, call: Call, reply: Reply) -> None:
        super().__init__(_sent_back(call, reply))
        self.paused, self.run_id, self.pending = reply.paused, reply.run_id, reply.pending
        #: Every file that the script attached, whether or not the API can carry it.
        self.attachments = reply.attachments


def _function(offer: Offer) -> FunctionToolParam:
    name, description, schema = offer.name, offer.description, offer.input_schema
    return {"type": "function", "name": name, "description": description, "parameters": schema, "strict": True}


def _arguments(call: Call) -> object:
    if call.type == "function":
        return call.function.arguments
    if call.type == "function_call":
        return call.arguments
    return {"commands": call.custom.input if call.type == "custom" else call.input}


def _sent_back(call: Call, reply: Reply) -> dict[str, Any]:
    if isinstance(call, ResponseFunctionToolCall | ResponseCustomToolCall):
        return {"type": f"{call.type}_output", "call_id": call.call_id, "output": _output(reply)}
    return {"role": "tool", "tool_call_id": call.id, "content": reply.text_alone()}


def _output(reply: Reply) -> Any:
    return reply.content(
        lambda text: {"type": "input_text", "text": text},
        lambda file: {"type": "input_image", "image_url": file.data_url, "detail": "auto"},
    )
