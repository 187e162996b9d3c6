"""LangGraph's `interrupt()`, called by a tool outside any graph: it becomes the call's question."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count

from langchain_core.runnables import RunnableConfig, ensure_config

from scripted_tool.definition import NeedsInput, ToolArgs, ToolError
from scripted_tool.run.call import DENIED
from scripted_tool.sources.native.common import as_data

_ANSWER = {"type": "object", "properties": {"resume": {"description": "What `interrupt()` is to return."}}}


@contextmanager
def own_interrupts(args: ToolArgs, config: RunnableConfig) -> Iterator[RunnableConfig]:
    """The config for one call. Within a graph, an interrupt is the graph's."""
    if "langgraph.types" not in sys.modules:
        yield config
        return
    from langgraph._internal._constants import CONFIG_KEY_CHECKPOINT_NS, CONFIG_KEY_SCRATCHPAD, CONFIG_KEY_SEND
    from langgraph._internal._scratchpad import PregelScratchpad
    from langgraph.errors import GraphInterrupt

    configurable = ensure_config(config).get("configurable", {})
    if CONFIG_KEY_SCRATCHPAD in configurable:
        yield config
        return
    answers = []
    for answer in args.inputs:
        if answer.content is None:
            raise ToolError("a person said no", DENIED)
        answers.append(answer.content.get("resume", answer.content or True))
    scratchpad = PregelScratchpad(
        step=0,
        stop=0,
        call_counter=count().__next__,
        interrupt_counter=count().__next__,
        get_null_resume=lambda _: None,
        resume=answers,
        subgraph_counter=count().__next__,
    )
    task = {CONFIG_KEY_CHECKPOINT_NS: "", CONFIG_KEY_SCRATCHPAD: scratchpad, CONFIG_KEY_SEND: lambda _: None}
    try:
        yield {**config, "configurable": configurable | task}
    except GraphInterrupt as pause:
        value = as_data(pause.args[0][0].value)
        raise NeedsInput(value if isinstance(value, str) else json.dumps(value), _ANSWER) from None
