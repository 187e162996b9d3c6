"""Puts all the tools of a LangChain agent behind one script: `create_agent(..., middleware=[Scripted()])`.

A middleware's `handler` leads only through those after it, and `HumanInTheLoopMiddleware` by default looks only at the
model's message. So that no call escapes either, this finds the agent's tool node, and through it the others.
LangChain has no public way to do that.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeGuard, Unpack

from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, ToolCall
from langchain_core.tools import BaseTool
from langgraph.errors import GraphInterrupt
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.runtime import get_runtime

from scripted_tool.adapters.langchain import as_tool
from scripted_tool.adapters.wrapping import Wrapping, WrappingOptions
from scripted_tool.definition import ApprovalRequest, Effect, Pause, Tool, ToolArgs
from scripted_tool.sources.messages import passing_messages_on
from scripted_tool.sources.native.langchain import definition, function_of, printed
from scripted_tool.sources.outgoing import as_sdk_json
from scripted_tool.tool import ScriptedTool

#: In the metadata of the model's message: the tools that it was told of, which other middleware may have narrowed.
_OFFERED = "scripted_tool_commands"


class _Script(NamedTuple):
    """The call that is running a script."""

    request: ToolCallRequest
    node: Any
    reviewers: list[HumanInTheLoopMiddleware[Any, Any, Any]]


_script: ContextVar[_Script] = ContextVar("scripted_tool_script")


class Scripted(AgentMiddleware[Any, Any, Any]):
    """Puts all of an agent's tools behind one script: `create_agent(model, tools, middleware=[Scripted()])`.

    List it after any middleware that adds or removes tools. Each call within a script goes through every middleware.
    `base` gives the name, limits, hooks and store, and may have tools of its own.
    """

    def __init__(self, base: ScriptedTool | None = None, **options: Unpack[WrappingOptions]) -> None:
        self._wrapping = Wrapping(as_tool, base, **options)
        #: The tool node does not have those that other middleware adds for a request.
        self._seen: dict[str, BaseTool] = {}

    def wrap_model_call(self, request: ModelRequest, handler: Callable[[ModelRequest], ModelResponse]) -> ModelResponse:
        request, names = self._with_script(request)
        return _marked(handler(request), names)

    async def awrap_model_call(
        self, request: ModelRequest, handler: Callable[[ModelRequest], Awaitable[ModelResponse]]
    ) -> ModelResponse:
        request, names = self._with_script(request)
        return _marked(await handler(request), names)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        if request.tool_call["name"] != self._wrapping.name:
            return handler(request)
        with self._running(request, handler, _call) as script:
            return handler(script)

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        if request.tool_call["name"] != self._wrapping.name:
            return await handler(request)
        with self._running(request, handler, _acall) as script:
            return await handler(script)

    def _with_script(self, request: ModelRequest) -> tuple[ModelRequest, list[str]]:
        behind = {tool.name: tool for tool in request.tools if self._suits(tool)}
        if (name := self._wrapping.name) in behind:
            raise ValueError(f"the agent already has a tool named {name!r}; give Scripted another name=")
        self._seen |= behind
        kept = [tool for tool in request.tools if getattr(tool, "name", None) not in behind]
        return request.override(tools=[self._script_tool(list(behind.values()), _call, []), *kept]), list(behind)

    def _suits(self, tool: object) -> TypeGuard[BaseTool]:
        """The others are the provider's, or their results are for the graph or the host."""
        if not isinstance(tool, BaseTool) or self._wrapping.keeps(tool.name):
            return False
        returns = str(getattr(function_of(tool), "__annotations__", {}).get("return"))
        return not (tool.return_direct or tool.response_format != "content" or re.search(r"\bCommand\b", returns))

    def _script_tool(self, tools: list[BaseTool], call: Any, reviewed: list[str]) -> BaseTool:
        commands = (
            Tool(
                definition(tool),
                partial(call, tool.name),
                "langchain",
                approve=partial(_review, tool.name) if tool.name in reviewed else None,
            )
            for tool in tools
        )
        key = repr([call.__name__, reviewed, [(tool.name, tool.description, tool.args) for tool in tools]])
        return self._wrapping.script_tool(commands, key)

    @contextmanager
    def _running(self, request: ToolCallRequest, handler: object, call: Any) -> Iterator[ToolCallRequest]:
        node: Any = next((each for each in _enclosed(handler) if isinstance(each, ToolNode)), None)
        others = list(_enclosed(getattr(node, "_wrap_tool_call", None)))
        if not any(each is self for each in others):
            raise RuntimeError("Scripted cannot find the agent's other middleware in this version of LangChain")
        reviewers = [each for each in others if isinstance(each, HumanInTheLoopMiddleware)]
        reviewers = [each for each in reviewers if each.interrupt_mode == "batched"]
        known = self._seen | node.tools_by_name
        tools = [known[name] for name in _offered(request, node) if self._suits(known.get(name))]
        reviewed = [tool.name for tool in tools if any(_may_review(each, tool.name) for each in reviewers)]
        token = _script.set(_Script(request, node, reviewers))
        try:
            yield request.override(tool=self._script_tool(tools, call, reviewed))
        finally:
            _script.reset(token)


def _enclosed(function: object) -> Iterator[object]:
    """A function's owner, and the objects that it closes over, through any functions among them."""
    found = [function]
    for each in found:
        yield each
        inner = [each.__self__] if inspect.ismethod(each) else []
        if inspect.isfunction(each):
            inner += inspect.getclosurevars(each).nonlocals.values()
        found += [part for part in inner if not any(part is other for other in found)]


def _marked(response: ModelResponse, names: list[str]) -> ModelResponse:
    for message in response.result:
        if isinstance(message, AIMessage) and message.tool_calls:
            message.response_metadata[_OFFERED] = names
    return response


def _offered(request: ToolCallRequest, node: ToolNode) -> list[str]:
    asking = next((each for each in reversed(request.state["messages"]) if isinstance(each, AIMessage)), None)
    return list((asking.response_metadata if asking else {}).get(_OFFERED, node.tools_by_name))


def _may_review(reviewer: HumanInTheLoopMiddleware[Any, Any, Any], name: str) -> bool:
    """A subclass may have rules of its own."""
    return name in reviewer.interrupt_on or type(reviewer) is not HumanInTheLoopMiddleware


def _review(name: str, asked: ApprovalRequest) -> bool | str | Pause:
    """Shows each reviewer the call as if the model had made it. The run's own pause then puts it to the person."""
    script = _script.get()
    message = AIMessage("", tool_calls=[ToolCall(name=name, args=as_sdk_json(asked.params), id=asked.id)])
    state: Any = script.request.state | {"messages": [*script.request.state["messages"], message]}
    verdict: bool | Pause = True
    for reviewer in script.reviewers:
        try:
            if (reviewer.after_model(state, get_runtime()) or {}).get("messages"):
                return "the agent's middleware answered this call itself"
        except GraphInterrupt as pause:
            question = pause.args[0][0].value
            if "approve" not in question["review_configs"][0]["allowed_decisions"]:
                return "a person may not approve it as it is, and a script's call cannot be edited"
            description = question["action_requests"][0].get("description", "")
            verdict = Pause(description.partition("\n\nTool: ")[0] or Pause().reason)
    return verdict


class _Attempt:
    """One call on its way through the middleware, which may turn any ending into an error message."""

    def __init__(self, name: str, args: ToolArgs) -> None:
        outer, self.node, _ = _script.get()
        call = ToolCall(name=name, args=as_sdk_json(args.params), id=args.call_id, type="tool_call")
        runtime = replace(outer.runtime, tool_call_id=args.call_id)
        self.request = ToolCallRequest(call, self.node.tools_by_name.get(name), outer.state, runtime)
        self.effect: Effect = "none"

    def execute(self, request: ToolCallRequest) -> Any:
        before, self.effect = self.effect, "unknown"
        return self._noted(self.node._execute_tool_sync(request, "tool_calls", request.runtime.config), before)

    async def aexecute(self, request: ToolCallRequest) -> Any:
        before, self.effect = self.effect, "unknown"
        return self._noted(await self.node._execute_tool_async(request, "tool_calls", request.runtime.config), before)

    def _noted(self, result: Any, before: Effect) -> Any:
        self.effect = before if getattr(result, "status", None) == "error" else "done"
        return result


def _call(name: str, args: ToolArgs) -> Any:
    attempt = _Attempt(name, args)
    with passing_messages_on(args):
        result = attempt.node._wrap_tool_call(attempt.request, attempt.execute)
    return printed(args, result, attempt.effect)


async def _acall(name: str, args: ToolArgs) -> Any:
    attempt = _Attempt(name, args)
    with passing_messages_on(args):
        result = await attempt.node._awrap_tool_call(attempt.request, attempt.aexecute)
    return printed(args, result, attempt.effect)
