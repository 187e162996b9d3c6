"""Agent frameworks pause a tool by an exception, and call it again from the start once a person has answered.

A hook or a callback that raises one has not failed. A `Caller` finds the same run on the next call, and shows the
framework's answer only to the hook or callback that asked for it.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING

from scripted_tool.definition import Answer
from scripted_tool.result import ScriptResult
from scripted_tool.support.lineage import is_a

if TYPE_CHECKING:
    from scripted_tool.durable.store import RunStore

_PAUSES = ("langgraph.GraphBubbleUp", "pydantic_ai.ApprovalRequired", "pydantic_ai.CallDeferred")


def is_framework_pause(error: BaseException | None) -> bool:
    """Told by name, so that no framework is imported."""
    return error is not None and is_a(error, *_PAUSES)


@dataclass(frozen=True, slots=True)
class Turn:
    """One call's hooks, or its callback, while they run."""

    #: The call's id and the question's name.
    key: str
    #: Pydantic AI: whether the person approved this call.
    is_approved: bool = False
    #: LangGraph: where its answers are among those of the task.
    slots: Iterator[int] | None = None


current_turn: ContextVar[Turn | None] = ContextVar("scripted_tool_turn", default=None)


def turn_key(call_id: str, question: str) -> str:
    return f"{call_id} {question}"


def is_call_approved() -> bool:
    return (turn := current_turn.get()) is not None and turn.is_approved


@dataclass(frozen=True, slots=True)
class FrameworkPause:
    error: BaseException
    call_id: str
    #: `approval` from a hook, and `framework` from a callback.
    question: str


class Caller(ABC):
    """The framework's call from which one script is run."""

    #: Whether a run that wrote is stored even if it never paused, since something after it may pause.
    keeps_writes = True
    #: The script has run before, and the store does not have that run.
    is_lost = False
    #: What `execute` raises, once the run is stored.
    error: BaseException | None = None

    @abstractmethod
    def run_id(self, script: str, store: RunStore) -> str:
        """The same each time that the framework makes this call, and never for another."""

    @abstractmethod
    def found(self, run_id: str, stored: ScriptResult | None, *, is_new: bool) -> Mapping[str, Answer] | None:
        """Hears what the store has. Gives the answers to resume with, or None to go on as `execute` does."""

    @abstractmethod
    def concluded(self, run_id: str, result: ScriptResult, pause: FrameworkPause | None) -> ScriptResult:
        """Gives the result to store, and sets `error`."""

    @abstractmethod
    def _turn(self, call_id: str, question: str) -> Turn: ...

    def running(self) -> AbstractContextManager[None]:
        return nullcontext()

    @contextmanager
    def turn(self, call_id: str, question: str) -> Iterator[None]:
        token = current_turn.set(self._turn(call_id, question))
        try:
            yield
        finally:
            current_turn.reset(token)
