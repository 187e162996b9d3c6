"""For the OpenAI Agents SDK: `Agent(name=..., tools=[as_tool(shop)])`.

A function tool can be interrupted only before it starts, but an agent used as a tool passes its interruptions up
as often as it has any. So a paused run is handed to an inner agent whose model is plain code. It makes a tool call for
each pending call, which needs approval and does nothing, and resumes the run with what came of them.
"""

import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextvars import ContextVar
from copy import copy
from sys import maxsize
from typing import TYPE_CHECKING, Any, Unpack

from scripted_tool.adapters.offer import Answers, Offer, Options, Reply, RunOptions
from scripted_tool.definition import Answer, Done
from scripted_tool.durable.store import RunNotFound
from scripted_tool.result import PendingCall
from scripted_tool.run.output import as_output
from scripted_tool.sources.frameworks import called_with
from scripted_tool.support.extras import lazy_export, requires_extra
from scripted_tool.support.json_data import compact_json
from scripted_tool.tool import ScriptedTool

with requires_extra("openai-agents"):
    from agents import (
        Agent,
        FunctionTool,
        Model,
        ModelResponse,
        RunConfig,
        RunState,
        ToolApprovalItem,
        ToolOutputImage,
        ToolOutputText,
        Usage,
    )
    from agents.agent_tool_state import get_agent_tool_state_scope, peek_agent_tool_run_result
    from agents.tool_context import ToolContext
    from openai.types.responses import ResponseFunctionToolCall, ResponseOutputMessage, ResponseOutputText

if TYPE_CHECKING:
    from scripted_tool.adapters.openai_agents_clone import scripted
else:
    __getattr__ = lazy_export("scripted_tool.adapters.openai_agents_clone", "scripted")

__all__ = ["as_tool", "respond", "scripted"]

#: Starts a tool's output or a rejection that holds an answer, as JSON.
_ANSWER = "scripted-tool answer: "
#: Under names of their own, so that `always_approve` for a write does not answer them.
_QUESTIONS = {"doubt": "send_again", "input": "provide_input"}
_LOST = (
    "the script paused for a person, and the record of its run is lost; "
    "its writes may have been made, so check before repeating them"
)

_resume: ContextVar[Callable[[str, Answers, object], Awaitable[Reply]]] = ContextVar("scripted_tool_resume")


def as_tool(tool: ScriptedTool, **options: Unpack[Options]) -> FunctionTool:
    """The tool for an agent: `Agent(name="clerk", tools=[as_tool(shop)])`.

    Unless `context` is given here, callbacks get that of the agent's run.
    """
    offer = Offer(tool, **options)
    asker = _asker(offer)

    async def invoke(run: ToolContext[Any], arguments: str) -> Any:
        context = options.get("context", run.context)
        owner = options.get("owner", run.run_config and run.run_config.group_id)
        with called_with(run, context=context):
            return await _answer(offer, asker, run, arguments, {"context": context, "owner": owner})

    function = copy(asker)
    function.params_json_schema, function.on_invoke_tool = offer.input_schema, invoke
    return function


def respond(state: RunState[Any, Any], interruption: ToolApprovalItem, answer: Answer) -> None:
    """For what `approve` and `reject` cannot say: the object that an input asks for, or a doubt's `Done`."""
    given = {"done": as_output(answer.output)} if isinstance(answer, Done) else {"given": answer}
    state.reject(interruption, rejection_message=_ANSWER + compact_json(given))


async def _answer(offer: Offer, asker: FunctionTool, run: ToolContext[Any], arguments: str, options: RunOptions) -> Any:
    pause: dict[str, Any] = {}
    if not (run.tool_call and peek_agent_tool_run_result(run.tool_call, scope_id=get_agent_tool_state_scope(run))):
        reply = await offer.aanswer(arguments, **options)
        if not reply.paused or run.tool_call is None:
            return _content(reply)
        owner = None if options["owner"] is None else str(options["owner"])
        pause = {"run_id": reply.run_id, "owner": owner, "calls": [_tool_call(call) for call in reply.pending]}

    ended: Reply | None = None

    async def resume(run_id: str, answers: Answers, owner: object) -> Reply:
        nonlocal ended
        reply = await offer.aresume(run_id, answers, context=options["context"], owner=options["owner"] or owner)
        ended = None if reply.paused else reply
        return reply

    token = _resume.set(resume)
    try:
        output = await asker.on_invoke_tool(run, json.dumps({"input": json.dumps(pause)}))
    finally:
        _resume.reset(token)
    return output if ended is None else _content(ended)  # An agent's own output is only text.


def _content(reply: Reply) -> Any:
    return reply.content(lambda text: ToolOutputText(text=text), lambda file: ToolOutputImage(image_url=file.data_url))


def _asker(offer: Offer) -> FunctionTool:
    async def approved(*_: object) -> str:
        return _ANSWER + '{"given": true}'

    names = dict.fromkeys([*(each.definition.name for each in offer.tool.tools), *_QUESTIONS.values()])
    schema = {"type": "object"}
    tools = [FunctionTool(name, "", schema, approved, strict_json_schema=False, needs_approval=True) for name in names]
    agent = Agent(name=f"{offer.name} approvals", model=_Resumer(), tools=[*tools])
    # With no config of its own, it would get the model of the outer run's.
    config = RunConfig(tracing_disabled=True)
    return agent.as_tool(
        offer.name, offer.description, run_config=config, max_turns=maxsize, failure_error_function=None
    )


def _tool_call(call: PendingCall) -> dict[str, Any]:
    facts = call.to_dict()
    arguments = facts
    if call.kind == "approval":
        arguments = facts["params"] if call.stdin is None else facts["params"] | {"<stdin>": facts["stdin"]}
    name, text = _QUESTIONS.get(call.kind, call.name), json.dumps(arguments, ensure_ascii=False)
    return {"type": "function_call", "call_id": call.id, "name": name, "arguments": text, "reason": facts["reason"]}


def _as_answer(output: str) -> Answer:
    if not output.startswith(_ANSWER):
        return output
    given = json.loads(output.removeprefix(_ANSWER))
    answer: Answer = Done(given["done"]) if "done" in given else given["given"]
    return answer


class _Resumer(Model):
    """All that it knows is in its input, which the SDK keeps in the outer run's state."""

    async def get_response(self, system_instructions: object, input: Any, *_: object, **__: object) -> ModelResponse:
        pause = json.loads(input[0]["content"])
        calls, text = pause["calls"], _LOST
        outputs = [item for item in input if item.get("type") == "function_call_output"]
        if outputs:
            answers = {item["call_id"]: _as_answer(item["output"]) for item in outputs}
            try:
                reply = await _resume.get()(pause["run_id"], answers, pause["owner"])
                calls, text = [_tool_call(call) for call in reply.pending], reply.text
            except RunNotFound:
                calls = []
        if calls:
            return ModelResponse([ResponseFunctionToolCall(**call) for call in calls], Usage(), None)
        content = ResponseOutputText(type="output_text", text=text, annotations=[])
        message = ResponseOutputMessage(
            id="end", type="message", role="assistant", status="completed", content=[content]
        )
        return ModelResponse([message], Usage(), None)

    def stream_response(self, *_: object, **__: object) -> AsyncIterator[Any]:
        raise NotImplementedError("the SDK streams an inner agent only for an on_stream handler")
