"""The objects that agent frameworks hand to a tool, made for one call from the run's context.

Each function here runs only for a parameter annotated with its framework's class, so its imports load nothing new.
It gives None where it has nothing true to give.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from scripted_tool.definition import ToolArgs
from scripted_tool.run.foreign import is_call_approved
from scripted_tool.sources.outgoing import as_utf8_json

if TYPE_CHECKING:
    from agents import RunContextWrapper
    from agents.tool_context import ToolContext
    from langchain_core.runnables import RunnableConfig
    from langgraph.prebuilt import ToolRuntime
    from mcp.server.mcpserver import Context
    from pydantic_ai import RunContext

T = TypeVar("T")

#: The context that an adapter gave the run, and what its framework called it with.
_caller: ContextVar[tuple[object, tuple[object, ...]]] = ContextVar("scripted_tool_caller", default=(None, ()))


@contextmanager
def called_with(*objects: object, context: object) -> Iterator[None]:
    """An adapter offers its framework's objects to the script that it runs with `context`."""
    token = _caller.set((context, objects))
    try:
        yield
    finally:
        _caller.reset(token)


def existing(kind: type[T], args: ToolArgs) -> T | None:
    """What the host passed as the context, or else what the adapter was called with."""
    context, objects = _caller.get()
    # A callback may run another script, for another user.
    offered = objects if context is args.context else ()
    return next((each for each in (args.context, *offered) if isinstance(each, kind)), None)


def _deps(run: object, field: str, args: ToolArgs) -> Any:
    return getattr(run, field) if run is not None and run is args.context else args.context


def agents_context(args: ToolArgs) -> RunContextWrapper[Any]:
    from agents import RunContextWrapper

    run = existing(RunContextWrapper, args)
    deps = _deps(run, "context", args)
    if run is None:
        return RunContextWrapper(deps)
    if run.context is not deps:
        run = copy(run)
        run.context = deps
    return run


def agents_tool_context(args: ToolArgs) -> ToolContext[Any]:
    from agents.tool_context import ToolContext

    arguments = as_utf8_json(args.params).decode()
    return ToolContext.from_agent_context(
        agents_context(args), args.call_id, tool_name=args.name, tool_arguments=arguments
    )


def pydantic_ai_context(args: ToolArgs) -> RunContext[Any]:
    from pydantic_ai import RunContext, RunUsage
    from pydantic_ai.models.function import FunctionModel

    def no_model(*_: object) -> NoReturn:
        raise RuntimeError("outside an agent's run, a RunContext has no model")

    run = existing(RunContext, args) or RunContext(deps=None, model=FunctionModel(no_model), usage=RunUsage())
    deps = _deps(run, "deps", args)
    # To approve a script is not to approve each call that it makes.
    return replace(
        run, deps=deps, tool_name=args.name, tool_call_id=args.call_id, tool_call_approved=is_call_approved()
    )


class _NoState(Mapping[str, Any]):
    """An empty state would pass for a true one."""

    def _refuse(self, *_: object) -> NoReturn:
        raise RuntimeError("outside a graph's run, a ToolRuntime has no state")

    __getitem__ = __iter__ = __len__ = _refuse


def langgraph_runtime(args: ToolArgs) -> ToolRuntime[Any, Any]:
    from langgraph.prebuilt import ToolRuntime

    run: ToolRuntime[Any, Any] | None = existing(ToolRuntime, args)
    if run is None:
        return ToolRuntime(_NoState(), args.context, {}, lambda _: None, args.call_id, None)
    return replace(run, tool_call_id=args.call_id)


def langgraph_state(args: ToolArgs, field: str | None) -> Any:
    state = langgraph_runtime(args).state
    if isinstance(state, _NoState):
        return None
    if not field:
        return state
    return state.get(field) if isinstance(state, Mapping) else getattr(state, field, None)


def langchain_config(args: ToolArgs) -> RunnableConfig | None:
    from langchain_core.runnables import ensure_config

    config: Any = existing(dict, args)
    return None if config is None and args.context is not None else ensure_config(config)


def mcp_context(args: ToolArgs) -> Context[Any, Any] | None:
    from mcp.server import ServerRequestContext
    from mcp.server.mcpserver import Context

    request = existing(ServerRequestContext, args)
    return existing(Context, args) if request is None else Context(request_context=request)
