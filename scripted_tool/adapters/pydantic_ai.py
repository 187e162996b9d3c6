"""For Pydantic AI: `Agent(model, tools=[as_tool(shop)])`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Unpack

from scripted_tool.adapters.offer import Answers, Offer, Options, Reply, RunOptions
from scripted_tool.definition import Answer, Done
from scripted_tool.durable.store import RunNotFound
from scripted_tool.result import ScriptResult
from scripted_tool.run.foreign import is_framework_pause
from scripted_tool.sources.frameworks import called_with
from scripted_tool.support.extras import lazy_export, requires_extra
from scripted_tool.tool import ScriptedTool

with requires_extra("pydantic-ai"):
    from pydantic_ai import ApprovalRequired, BinaryContent, RunContext, Tool, ToolDefinition, ToolReturnPart
    from pydantic_ai.exceptions import ToolFailed, ToolFailedError

    from scripted_tool.run.in_pydantic_ai import AgentCaller, marks_in, set_mark

if TYPE_CHECKING:
    from scripted_tool.adapters.pydantic_ai_capability import Scripted
else:
    __getattr__ = lazy_export("scripted_tool.adapters.pydantic_ai_capability", "Scripted")

__all__ = ["Scripted", "as_tool"]

_NOT_ASKED = "it needs a person, who could not be asked this time; send it again in a new script"


def as_tool(tool: ScriptedTool, **options: Unpack[Options]) -> Tool[Any]:
    """The tool for an agent: `Agent(model, tools=[as_tool(shop)])`.

    Unless `context` is given here, callbacks get the run's `deps`.
    """
    offer = Offer(tool, **options)

    async def call(run: RunContext[Any], /, **arguments: Any) -> Any:
        return await answer(offer, run, arguments, **options_for(run, options))

    async def prepare(run: RunContext[Any], definition: ToolDefinition) -> ToolDefinition:
        await finish_bypassed(offer, run, **options_for(run, options))
        return definition

    return Tool.from_schema(call, offer.name, offer.description, offer.input_schema, takes_ctx=True, prepare=prepare)


def options_for(run: RunContext[Any], options: Options) -> RunOptions:
    return {"context": options.get("context", run.deps), "owner": options.get("owner", run.conversation_id)}


async def answer(offer: Offer, run: RunContext[Any], arguments: object, **options: Unpack[RunOptions]) -> Any:
    """The body of the tool. A pause raises `ApprovalRequired`."""
    with called_with(run, context=options.get("context")):
        reply = await offer.aanswer(arguments, caller=_Approval(run), **options)
    content = _content(reply)
    if not reply.is_error:
        return content
    # `ModelRetry` would end the agent's run at the second script that fails.
    if isinstance(content, str):
        raise ToolFailed(content)
    # That carries only text.
    raise ToolFailedError(ToolReturnPart(offer.name, content, run.tool_call_id or "", outcome="failed"))


def _content(reply: Reply) -> Any:
    return reply.content(str, lambda file: BinaryContent(file.data, media_type=file.media_type))


class _Approval(AgentCaller):
    keeps_writes = False

    def found(self, run_id: str, stored: ScriptResult | None, *, is_new: bool) -> Answers:
        """A run that gets no answer is resumed all the same, to ask again."""
        return super().found(run_id, stored, is_new=is_new) or {}

    def _question(self, paused: ScriptResult) -> ApprovalRequired:
        return ApprovalRequired()

    def _answers(self, shown: list[str], paused: ScriptResult) -> Answers:
        """The approval covers all that was shown, unless the host's metadata has `answers` for single calls."""
        metadata = self._run.tool_call_metadata
        if isinstance(metadata, Mapping) and "answers" in metadata:
            return dict(metadata["answers"])
        return {call.id: True for call in paused.pending if call.id in shown}


async def finish_bypassed(offer: Offer, run: RunContext[Any], **options: Unpack[RunOptions]) -> None:
    """Call it before each request to the model.

    A denial, or the result of a deferred call, takes the tool's place without entering it. This gives it to the run
    that waits, and the model reads that run's result.
    """
    if not run.messages or not (marks := marks_in(run.messages)):
        return
    for part in run.messages[-1].parts:
        if not isinstance(part, ToolReturnPart) or part.tool_call_id not in marks:
            continue
        for run_id, shown in marks[part.tool_call_id]["runs"].items():
            if part.outcome != "denied" and not shown.get("deferred"):
                continue
            try:
                with called_with(run, context=options.get("context")):
                    reply = await _finish(offer, run_id, _bypassing_answers(part, shown), options)
            except RunNotFound:
                continue  # Another tool's, or lost.
            part.content = _content(reply)
            if part.outcome != "denied":
                part.outcome = "failed" if reply.is_error else "success"
            set_mark(run.messages, part.tool_call_id, {"nonce": "", "runs": {}})


def _bypassing_answers(part: ToolReturnPart, shown: dict[str, Any]) -> Answers:
    given: Answer = part.model_response_str() if part.outcome != "failed" else str(part.content)
    if part.outcome == "success":
        given = Done(part.content) if shown["question"] == "framework" else part.content is True or given
    return dict.fromkeys(shown["asking"], given)


async def _finish(offer: Offer, run_id: str, answers: Answers, options: RunOptions) -> Reply:
    """The agent cannot pause here, so what else needs a person is denied."""
    while True:
        try:
            reply = await offer.aresume(run_id, answers, **options)
            if not (pending := reply.pending):
                return reply
        except Exception as error:
            if not is_framework_pause(error):
                raise
            stored = offer.tool.store.get(run_id, name=offer.tool.name)
            pending = stored.pending if stored else []
        answers = dict.fromkeys((call.id for call in pending), _NOT_ASKED)
