"""A run within a task of LangGraph's.

`interrupt` finds its answer by counting the calls before it, but a resumed run skips those that it has made. So the
stored result's `bookmark` says whose each of the task's answers is, and the task's counter is made to follow.
LangGraph has no public way to do that: all use of its internals is in this file.
"""

from __future__ import annotations

import inspect
import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial, update_wrapper
from hashlib import sha256
from threading import Lock
from typing import TYPE_CHECKING, Any, Self

from langchain_core.runnables.config import var_child_runnable_config
from langgraph._internal._constants import (
    CONFIG_KEY_CHECKPOINTER,
    CONFIG_KEY_RESUME_MAP,
    CONFIG_KEY_SCRATCHPAD,
    CONFIG_KEY_SEND,
    CONFIG_KEY_TASK_ID,
    INTERRUPT,
    RESUME,
)
from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt, _interrupt_id

from scripted_tool.definition import Answer
from scripted_tool.result import ScriptResult
from scripted_tool.run.foreign import Caller, FrameworkPause, Turn, current_turn, turn_key

if TYPE_CHECKING:
    from scripted_tool.durable.store import RunStore

_taking_over = Lock()


class _Task:
    """One execution of a task, which several runs may share. It stands in for the counters of the task's scratchpad."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        pad = config[CONFIG_KEY_SCRATCHPAD]
        self._namespace: str = config["checkpoint_ns"]
        self._send = config[CONFIG_KEY_SEND]
        self._bare_answer = pad.get_null_resume
        self._next_subgraph = pad.subgraph_counter
        self._lock = Lock()
        self._error: BaseException | None = None
        self.answers: list[Any] = pad.resume
        #: The slot of the next `interrupt` that is not in a hook or a callback.
        self.position: int = pad.interrupt_counter()
        #: How often each script has been run, and each turn has run a subgraph.
        self.counts: Counter[str] = Counter()
        #: The turn whose subgraph has paused, and may take a bare answer.
        self.subgraph_turn: str | None = None
        #: The interrupt that the person saw last.
        self.shown: Interrupt | None = None
        self._has_bare_answer = self._bare_answer(False) is not None and _is_bare_answer_new(pad)
        if self.answers or self._has_bare_answer:
            writes = _closure(pad)["pending_writes"]
            own = (config[CONFIG_KEY_TASK_ID], INTERRUPT)
            self.shown = next((each for write in writes if write[:2] == own for each in write[2]), None)
            self._take_answer(config.get(CONFIG_KEY_RESUME_MAP) or {})
        object.__setattr__(pad, "interrupt_counter", self)
        object.__setattr__(
            pad, "get_null_resume", update_wrapper(partial(self._bare_answer_in_turn), self._bare_answer)
        )
        object.__setattr__(pad, "subgraph_counter", self._subgraph_in_turn)

    def __call__(self) -> int:
        if (turn := current_turn.get()) is not None and turn.slots is not None:
            return next(turn.slots, sys.maxsize)
        with self._lock:
            self.position += 1
            return self.position - 1

    def skip_to(self, position: int) -> None:
        with self._lock:
            self.position = max(self.position, min(position, len(self.answers)))

    def id_of(self, slot: int) -> str:
        return _interrupt_id(self._namespace, slot)

    def is_last_answer(self, slot: int) -> bool:
        return slot == len(self.answers) - 1 and self.shown is not None and self.shown.id == self.id_of(slot)

    def save_answers(self) -> None:
        if self.answers:
            self._send([(RESUME, list(self.answers))])

    def first_error(self, error: BaseException) -> BaseException:
        """A task shows one interrupt at a time, so its runs all raise the same."""
        with self._lock:
            self._error = self._error or error
            return self._error

    def _take_answer(self, by_id: Mapping[str, Any]) -> None:
        last = len(self.answers) - 1
        if self.shown is None:
            return
        if self.shown.id == self.id_of(last + 1) and self._has_bare_answer:
            self.answers.append(self._bare_answer(True))
        elif (
            self.is_last_answer(last)
            and self.position <= last
            and self.id_of(0) in by_id
            and self.shown.id not in by_id
        ):
            # LangGraph takes an answer to a task's first interrupt for an answer to any.
            del self.answers[last]

    def _bare_answer_in_turn(self, consume: bool = False) -> Any:
        turn = current_turn.get()
        is_hidden = turn is not None and turn.slots is not None and turn.key != self.subgraph_turn
        return None if is_hidden or not self._has_bare_answer else self._bare_answer(consume)

    def _subgraph_in_turn(self) -> int:
        """It names a subgraph's checkpoints, which must not pass to another call."""
        if (turn := current_turn.get()) is None or turn.slots is None:
            return int(self._next_subgraph())
        self.counts[turn.key] += 1
        return int(_digest(turn.key, self.counts[turn.key])[:15], 16)


def _closure(pad: Any) -> Mapping[str, Any]:
    return inspect.getclosurevars(inspect.unwrap(pad.get_null_resume)).nonlocals


def _is_bare_answer_new(pad: Any) -> bool:
    """An answer with no id stays in the checkpoint, and `invoke(None)` would give it to the next interrupt."""
    names = _closure(pad)
    if (answer := names["null_resume_write"]) is None:
        return _is_bare_answer_new(names["parent_scratchpad"])
    return next(
        (each is answer for each in names["pending_writes"][::-1] if each is answer or each[1] == INTERRUPT), False
    )


def _digest(*parts: object) -> str:
    return sha256(ascii(parts).encode()).hexdigest()[:32]


class GraphCaller(Caller):
    """It passes on the interrupts of hooks and callbacks. A subclass may put the run's own pauses to the person too."""

    def __init__(self, config: Mapping[str, Any]) -> None:
        with _taking_over:
            task = config[CONFIG_KEY_SCRATCHPAD].interrupt_counter
            self._task = task if isinstance(task, _Task) else _Task(config)
        self._outer = current_turn.get()
        self._place = _digest(str(config.get("thread_id")), config["checkpoint_ns"], self._outer and self._outer.key)
        #: By turn: the slots of its answers.
        self._slots: dict[str, list[int]] = {}
        self.keeps_writes = bool(config.get(CONFIG_KEY_CHECKPOINTER))
        self.tool_call_id = "graph"

    @classmethod
    def ambient(cls) -> Self | None:
        config = (var_child_runnable_config.get() or {}).get("configurable", {})
        return cls(config) if config.get(CONFIG_KEY_SCRATCHPAD) is not None else None

    def run_id(self, script: str, store: RunStore) -> str:
        """A task's namespace has an id that no other step of any thread has."""
        name = _digest(self._place, self.tool_call_id, script)
        self._task.counts[name] += 1
        return f"{self.tool_call_id}-{_digest(name, self._task.counts[name])}"

    def found(self, run_id: str, stored: ScriptResult | None, *, is_new: bool) -> Mapping[str, Answer] | None:
        task, answers = self._task, None
        task.save_answers()
        if is_new:
            # The task has come past this point before, to ask what has now been answered.
            self.is_lost = self._outer is None and task.position < len(task.answers)
        elif stored is None:
            task.skip_to(len(task.answers))
        elif (mark := stored.bookmark) and mark["place"] == self._place:
            self._slots = mark["slots"]
            task.skip_to(mark["position"])
            if stored.paused and "subgraph" in mark:
                task.subgraph_turn = mark["subgraph"]
            elif stored.paused and task.is_last_answer(slot := mark.get("slot", -2)):
                assert task.shown is not None
                if "turn" in mark:
                    self._slots.setdefault(mark["turn"], []).append(slot)
                elif (answers := self._answers(task.answers[slot], task.shown.value, stored)) is None:
                    return None
                task.skip_to(slot + 1)
        return answers

    def concluded(self, run_id: str, result: ScriptResult, pause: FrameworkPause | None) -> ScriptResult:
        task = self._task
        slot = len(task.answers)
        mark: dict[str, Any] = {"place": self._place, "position": task.position, "slots": self._slots}
        error, asked = None, dict[str, Any](slot=slot)
        if pause is not None:
            error, key = pause.error, turn_key(pause.call_id, pause.question)
            is_direct = isinstance(error, GraphInterrupt) and [each.id for each in error.args[0]] == [task.id_of(slot)]
            asked = {"slot": slot, "turn": key} if is_direct else {"subgraph": key}
        elif result.paused and (question := self._question(result)) is not None:
            error = GraphInterrupt([Interrupt(question, task.id_of(slot))])
        if error is not None:
            task.save_answers()
            self.error = task.first_error(error)
            mark |= asked if self.error is error else {}
        return replace(result, bookmark=mark) if error is not None or task.position else result

    def _question(self, paused: ScriptResult) -> object | None:
        """The value to interrupt with."""
        return None

    def _answers(self, answer: object, question: object, paused: ScriptResult) -> Mapping[str, Answer] | None:
        """None if the question was not this run's."""
        return None

    def _turn(self, call_id: str, question: str) -> Turn:
        key = turn_key(call_id, question)
        self._task.counts.pop(key, None)
        return Turn(key, slots=iter(self._slots.get(key, ())))
