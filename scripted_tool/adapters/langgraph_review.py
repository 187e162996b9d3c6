"""A run's pause as a LangGraph interrupt, in the shapes of LangChain's `HumanInTheLoopMiddleware`."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, Self, cast

from scripted_tool.definition import Answer, Done
from scripted_tool.durable.store import RunStore
from scripted_tool.result import PendingCall, ScriptResult
from scripted_tool.run.answers import as_noted
from scripted_tool.run.in_langgraph import GraphCaller

_DECISIONS = {
    "approval": ["approve", "reject"],
    "doubt": ["approve", "reject", "respond"],
    "input": ["approve", "reject", "respond"],
}


class Review(GraphCaller):
    """Pass it to `Offer.answer` as `caller`."""

    #: Why the last answer could not be used.
    _problem: str | None = None

    @classmethod
    def of(cls, runtime: Any) -> Self | None:
        """For the tool call that has this `ToolRuntime`. None outside a graph."""
        if (review := cls.ambient()) is not None and getattr(runtime, "tool_call_id", None):
            review.tool_call_id = runtime.tool_call_id
            # Another call of the same task may pause, and then all are made again.
            review.keeps_writes &= not _has_own_task(runtime)
        return review

    def run_id(self, script: str, store: RunStore) -> str:
        self._store = store
        return super().run_id(script, store)

    def found(self, run_id: str, stored: ScriptResult | None, *, is_new: bool) -> Mapping[str, Answer] | None:
        """A run that gets no answer is resumed all the same, to interrupt again."""
        answers = super().found(run_id, stored, is_new=is_new)
        if self.is_lost and self.keeps_writes:
            self.is_lost = not self._store_knows_the_task()
        return answers or {}

    def _store_knows_the_task(self) -> bool:
        """If so, a run that it lacks has not written: a `ToolNode` drops the calls not yet begun when one pauses."""
        question = self._task.shown and self._task.shown.value
        if isinstance(question, dict) and question.keys() >= {"action_requests", "run_id"}:
            return self._store.get(question["run_id"]) is not None
        return self._store.is_lasting

    def _question(self, paused: ScriptResult) -> dict[str, Any]:
        actions = [_action(call) for call in paused.pending]
        configs = [{"action_name": call.name, "allowed_decisions": _DECISIONS[call.kind]} for call in paused.pending]
        question: dict[str, Any] = {"action_requests": actions, "review_configs": configs}
        question |= {"run_id": paused.run_id, "tool_call_id": self.tool_call_id}
        if len(actions) == 1:
            question |= {"type": "tool_approval"} | {key: actions[0][key] for key in ("name", "args", "description")}
        return question if self._problem is None else question | {"error": self._problem}

    def _answers(self, answer: object, question: object, paused: ScriptResult) -> Mapping[str, Answer] | None:
        if not isinstance(question, dict) or question.get("run_id") != paused.run_id:
            return None
        waiting = {call.id: call for call in paused.pending}
        try:
            decisions = _by_id(answer, [action["id"] for action in question["action_requests"]])
            return {id: _as_answer(each, waiting[id]) for id, each in decisions.items() if id in waiting}
        except (TypeError, ValueError) as error:
            # A `ToolNode` may show the model an exception as the script's failure, so the person is asked again.
            self._problem = str(error)
            return {}


def _has_own_task(runtime: Any) -> bool:
    if runtime.config.get("metadata", {}).get("langgraph_path", [None])[0] == "__pregel_push":
        return True
    state = runtime.state
    messages = state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", state)
    return isinstance(messages, list) and bool(messages) and len(getattr(messages[-1], "tool_calls", ())) == 1


def _action(call: PendingCall) -> dict[str, Any]:
    action = call.to_dict()
    action["args"] = action.pop("params")
    lines = [call.reason or "foreseen, once the calls before it succeed", f"Tool: {call.name}"]
    lines.append(f"Args: {json.dumps(action['args'], ensure_ascii=False)}")
    if call.stdin is not None:
        lines.append(f"Stdin: {action['stdin']}")
    return action | {"description": "\n".join(lines)}


def _by_id(answer: object, shown: list[str]) -> dict[str, object]:
    if isinstance(answer, Mapping) and "decisions" in answer:
        answer = answer["decisions"]
    if isinstance(answer, list):
        if len(answer) != len(shown):
            raise ValueError(f"there are {len(answer)} decisions for {len(shown)} calls")
        return {_named(each, id): each for id, each in zip(shown, answer, strict=True)}
    if isinstance(answer, Mapping) and "type" not in answer:
        if not answer.keys() & set(shown):
            raise ValueError('the answer has no "decisions", no "type", and no id of a call that waits')
        return dict(answer)
    return {_named(answer, id): answer for id in shown}


def _named(decision: object, id: str) -> str:
    """A decision that has an `id` is for that call alone."""
    return decision.get("id", id) if isinstance(decision, Mapping) else id


def _as_answer(decision: Any, call: PendingCall) -> Answer:
    answer: Any = decision
    if isinstance(decision, Mapping) and "type" in decision:
        kind, message = decision["type"], decision.get("message")
        if kind not in _DECISIONS[call.kind]:
            raise ValueError(f"a decision on {call.name} is one of {', '.join(_DECISIONS[call.kind])}, not {kind!r}")
        if kind != "respond":
            answer = kind == "approve" or str(message or "")
        elif call.kind == "doubt":
            answer = Done(message)
        elif not isinstance(answer := json.loads(message) if isinstance(message, str) else message, Mapping):
            raise TypeError(f"the response for {call.name} must be an object")
    as_noted(answer, call)
    return cast(Answer, answer)
