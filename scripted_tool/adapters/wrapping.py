"""What is common to putting an existing agent's tools behind one script."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Generic, TypeVar, Unpack

from scripted_tool.adapters.offer import Offer, Options
from scripted_tool.definition import Tool
from scripted_tool.sources.marks import Marks, Patterns
from scripted_tool.tool import ScriptedTool

T = TypeVar("T")

_MOST_CACHED = 32


class WrappingOptions(Options, total=False):
    #: Patterns for the tools that the model is still to call directly.
    keep: str | Iterable[str]
    #: Patterns, such as "get_*", for the tools that change nothing.
    read_only: str | Iterable[str]
    #: Patterns for the writes that are safe to send twice.
    idempotent: str | Iterable[str]


class Wrapping(Generic[T]):
    """`base` gives the name, limits, hooks and store, and may have tools of its own. `as_tool` is the adapter's."""

    def __init__(
        self, as_tool: Callable[..., T], base: ScriptedTool | None, **options: Unpack[WrappingOptions]
    ) -> None:
        self.keeps = Patterns("keep", options.pop("keep", ())).fit
        self._marks = Marks(options.pop("read_only", ()), options.pop("idempotent", ()))
        self._options: dict[str, Any] = dict(options)
        self._as_tool = as_tool
        self._base = ScriptedTool.builder("run_script").build() if base is None else base
        self._cache: dict[str, T] = {}
        self.name = Offer(self._base, **self._options).name

    def script_tool(self, tools: Iterable[Tool], key: str = "") -> T:
        """An agent's tools may differ at each step, but seldom do. `tools` is read only for a new `key`."""
        if (made := self._cache.get(key)) is None:
            marked = [replace(tool, definition=self._marks.on(tool.definition)) for tool in tools]
            made = self._as_tool(self._base.to_builder().tools(marked).build(), **self._options)
            self._cache = dict([*self._cache.items(), (key, made)][-_MOST_CACHED:])
        return made
