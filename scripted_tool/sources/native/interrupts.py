"""LangGraph's `interrupt()`, called by a tool within a script.

LangGraph finds answers, and the checkpoints of subgraphs, by position. A resumed script skips the calls that it has
made, so a later call would get an earlier one's. Each call therefore has its own, and the journal keeps its answers.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from typing import Any

from langchain_core.runnables import RunnableConfig

from scripted_tool.definition import NeedsInput, ToolArgs, ToolError
from scripted_tool.run.call import DENIED
from scripted_tool.sources.native.common import as_data

_ANSWER = {"type": "object", "properties": {"resume": {"description": "What `interrupt()` is to return."}}}


@contextmanager
def own_interrupts(args: ToolArgs, config: RunnableConfig) -> Iterator[RunnableConfig]:
    """The config for one call. An interrupt that is raised within becomes the call's question."""
    if "langgraph" not in sys.modules:
        yield config
        return
    from langgraph.errors import GraphInterrupt

    answers = []
    for answer in args.inputs:
        if answer.content is None:
            raise ToolError("a person said no", DENIED)
        answers.append(answer.content.get("resume", answer.content or True))
    try:
        yield {**config, "configurable": _isolated(config.get("configurable", {}), args.call_id, answers)}
    except GraphInterrupt as pause:
        value = as_data(pause.args[0][0].value if pause.args[0] else "a breakpoint")
        raise NeedsInput(value if isinstance(value, str) else json.dumps(value), _ANSWER) from None


def _isolated(outer: dict[str, Any], call_id: str, answers: list[Any]) -> dict[str, Any]:
    from langgraph._internal._constants import CONFIG_KEY_CHECKPOINT_NS, CONFIG_KEY_SCRATCHPAD, CONFIG_KEY_SEND, RESUME
    from langgraph._internal._scratchpad import PregelScratchpad

    # The newest is held apart, as LangGraph holds it, so that a subgraph can take it.
    newest = answers[-1:]

    def take_newest(consume: bool = False) -> Any:
        return None if not newest else newest.pop() if consume else newest[0]

    def send(writes: list[tuple[str, Any]]) -> None:
        if others := [write for write in writes if write[0] != RESUME]:
            outer[CONFIG_KEY_SEND](others)

    task = outer.get(CONFIG_KEY_SCRATCHPAD)
    scratchpad = PregelScratchpad(
        step=task.step if task else 0,
        stop=task.stop if task else 0,
        call_counter=task.call_counter if task else count().__next__,
        interrupt_counter=count().__next__,
        get_null_resume=take_newest,
        resume=answers[:-1],
        subgraph_counter=count().__next__,
    )
    namespace = f"{outer[CONFIG_KEY_CHECKPOINT_NS]}-{call_id}" if task else outer.get(CONFIG_KEY_CHECKPOINT_NS, "")
    return outer | {CONFIG_KEY_CHECKPOINT_NS: namespace, CONFIG_KEY_SCRATCHPAD: scratchpad, CONFIG_KEY_SEND: send}
