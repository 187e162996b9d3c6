"""A run within a tool call of Pydantic AI's.

An approval names only the tool call, which may pause many times. So what was shown is marked in the `metadata` of the
model's message: the host sends that history back with its answer, and an old answer comes with an old mark.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Self

from pydantic_ai import ApprovalRequired, CallDeferred, ModelMessage, RunContext
from pydantic_ai._run_context import get_current_run_context

from scripted_tool.definition import Answer
from scripted_tool.result import ScriptResult
from scripted_tool.run.foreign import Caller, FrameworkPause, Turn, current_turn, is_call_approved, turn_key
from shell import random_id

if TYPE_CHECKING:
    from scripted_tool.durable.store import RunStore

_KEY = "scripted_tool"


def marks_in(messages: list[ModelMessage]) -> dict[str, Any]:
    """By the id of each tool call in the model's last message: its `nonce`, and what each of its `runs` has shown."""
    index = _last_response(messages)
    return {} if index is None else (messages[index].metadata or {}).get(_KEY, {})


def set_mark(messages: list[ModelMessage], tool_call_id: str, mark: dict[str, Any]) -> None:
    """The message is replaced, since the histories of earlier runs share it."""
    if (index := _last_response(messages)) is not None:
        metadata = (messages[index].metadata or {}) | {_KEY: marks_in(messages) | {tool_call_id: mark}}
        messages[index] = replace(messages[index], metadata=metadata)


def _last_response(messages: list[ModelMessage]) -> int | None:
    return next((index for index in reversed(range(len(messages))) if messages[index].kind == "response"), None)


class _ApprovedCallOnly:
    """Stands for `tool_call_approved` while a script runs, since a hook may have the tool's own `RunContext`."""

    def __bool__(self) -> bool:
        return is_call_approved()


@dataclass(slots=True)
class _ToolCall:
    """What the runs within one execution of a tool call share."""

    is_approved: bool
    #: Models repeat their ids, so a call that is not being resumed gets a new one.
    nonce: str
    runs: dict[str, Any]
    scripts: Counter[str] = field(default_factory=Counter)


class AgentCaller(Caller):
    """It passes on the pauses of hooks and callbacks. A subclass may put the run's own to the person too."""

    def __init__(self, run: RunContext[Any]) -> None:
        self._run = run
        self._id = run.tool_call_id or ""
        if _KEY not in vars(run):
            mark = marks_in(run.messages).get(self._id, {}) if run.tool_call_approved else {}
            vars(run)[_KEY] = _ToolCall(run.tool_call_approved, mark.get("nonce", ""), dict(mark.get("runs", {})))
        self._call: _ToolCall = vars(run)[_KEY]
        self._outer = current_turn.get()
        self._approved: list[str] = []

    @classmethod
    def ambient(cls) -> Self | None:
        run = get_current_run_context()
        return None if run is None or not run.tool_call_id else cls(run)

    def run_id(self, script: str, store: RunStore) -> str:
        call = self._call
        name = ascii([self._run.conversation_id, self._outer and self._outer.key, script])
        call.scripts[name] += 1
        prefix = f"{self._id}-{sha256(f'{name}{call.scripts[name]}'.encode()).hexdigest()[:16]}-"
        if call.is_approved and not call.nonce:
            # A history that came through a user interface may have lost its metadata.
            for stored in store.runs("paused"):
                if stored.run_id.startswith(prefix):
                    call.nonce = stored.run_id.removeprefix(prefix)
                    call.runs[stored.run_id] = (stored.result and stored.result.bookmark) or {}
        call.nonce = call.nonce or random_id(12)
        return prefix + call.nonce

    def found(self, run_id: str, stored: ScriptResult | None, *, is_new: bool) -> Mapping[str, Answer] | None:
        shown = self._call.runs.get(run_id, {})
        self.is_lost = is_new and bool(shown)
        if "call" in shown:
            self._approved = [shown["call"]]
            # An adapter's hook has no `RunContext` to tell it so, and raises again.
            return dict.fromkeys(shown["asking"], True) if shown["question"] == "approval" else None
        if shown and stored is not None and stored.paused:
            answers = self._answers(shown["asking"], stored)
            self._approved = [id for id, answer in answers.items() if answer is True]
            return answers
        return None

    def concluded(self, run_id: str, result: ScriptResult, pause: FrameworkPause | None) -> ScriptResult:
        if not result.paused:
            return result
        asking, shown = result.pending, dict[str, Any]()
        self.error = self._question(result) if pause is None else pause.error
        if self.error is None:
            return result
        if pause is not None:
            asking = [call for call in asking if call.id in (pause.call_id, f"{pause.call_id}-{pause.question}")]
            shown = {
                "call": pause.call_id,
                "question": pause.question,
                "deferred": isinstance(self.error, CallDeferred),
            }
        if isinstance(self.error, ApprovalRequired | CallDeferred) and self.error.metadata is None:
            self.error.metadata = {"run_id": run_id, "pending": [call.to_dict() for call in asking]}
        self._call.runs[run_id] = shown = shown | {"asking": [call.id for call in asking]}
        set_mark(self._run.messages, self._id, {"nonce": self._call.nonce, "runs": dict(self._call.runs)})
        return replace(result, bookmark=shown)

    @contextmanager
    def running(self) -> Iterator[None]:
        before = self._run.tool_call_approved
        vars(self._run)["tool_call_approved"] = _ApprovedCallOnly() if self._call.is_approved else False
        try:
            yield
        finally:
            self._run.tool_call_approved = before if self._outer else self._call.is_approved

    def _question(self, paused: ScriptResult) -> BaseException | None:
        return None

    def _answers(self, shown: list[str], paused: ScriptResult) -> Mapping[str, Answer]:
        return {}

    def _turn(self, call_id: str, question: str) -> Turn:
        return Turn(turn_key(call_id, question), is_approved=call_id in self._approved)
