"""What a tool that was written for an agent framework raises for the model to read, as failures."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from scripted_tool.definition import Effect, ToolArgs, ToolError
from scripted_tool.sources.effects import failure
from scripted_tool.support.lineage import is_a

_FOR_THE_MODEL = (
    *("pydantic_ai.ModelRetry", "pydantic_ai.ToolFailed", "langchain_core.ToolException"),
    *("anthropic.ToolError", "mcp.ToolError", "fastmcp.ToolError"),
)
#: Each HTTP client has classes of its own.
_LOST_ANSWERS = (
    *("builtins.TimeoutError", "builtins.ConnectionError", "httpx.TransportError", "httpx2.TransportError"),
    *("requests.Timeout", "requests.ConnectionError", "aiohttp.ClientConnectionError"),
)


@contextmanager
def passing_messages_on(args: ToolArgs) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        pass_message_on(args, error)
        raise


def pass_message_on(args: ToolArgs, error: Exception) -> None:
    """Raises if the error is meant for the model."""
    if is_a(error, *_FOR_THE_MODEL):
        raise failure(args, str(error) or type(error).__name__, effect_of_message(error)) from error


def effect_of_message(error: BaseException) -> Effect:
    """Like a `ToolError`, it turns the call down, unless it was raised over an answer that never came."""
    seen: list[BaseException] = []
    cause: BaseException | None = error
    while cause is not None and not any(cause is each for each in seen):
        seen.append(cause)
        cause = cause.__cause__ or cause.__context__
    return "unknown" if any(is_a(each, *_LOST_ANSWERS) for each in seen) else "none"


def flag_problems(error: Any) -> ToolError:
    """For pydantic's `ValidationError` over a call's arguments."""
    problems = ((".".join(map(str, each["loc"])), each["msg"]) for each in error.errors())
    return ToolError("; ".join(f"--{flag}: {problem}" if flag else problem for flag, problem in problems), 2)
