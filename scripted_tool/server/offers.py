"""What the gateway offers now: to everyone or to one client, and anew whenever an upstream server's tools change."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache, partial
from threading import Lock
from typing import NamedTuple

from mcp import types
from mcp.server.subscriptions import ServerEvent, ToolsListChanged

from scripted_tool.adapters.offer import Offer, Options
from scripted_tool.prompt.remarks import instructions
from scripted_tool.server.upstreams import Upstreams
from scripted_tool.sources.mcp.control import McpSource
from scripted_tool.support.spelling import fits_sourced_pattern
from scripted_tool.tool import ScriptedTool

#: Some clients cut a description here.
MAX_DESCRIPTION = 2048
_CACHED_SELECTIONS = 128


class Listed(NamedTuple):
    offer: Offer
    entry: types.Tool
    #: Those of the upstream servers.
    instructions: str


class Offers:
    """It is also the SDK's `SubscriptionBus`, for news that comes from another thread."""

    def __init__(
        self,
        build: Callable[[], ScriptedTool],
        follow: Sequence[McpSource],
        upstreams: Upstreams,
        options: Options,
        *,
        changes_files: bool,
    ) -> None:
        self.follow = follow
        self._build = build
        self._upstreams = upstreams
        self._options = Options(max_chars=MAX_DESCRIPTION) | options
        self._changes_files = changes_files
        self._listeners: set[Callable[[ServerEvent], None]] = set()
        self._rebuilding = Lock()
        with self._rebuilding:
            for source in follow:
                source.on_change(self._rebuild)
            self._adopt(build())

    def listed(self, patterns: Iterable[str] | None = None) -> Listed:
        if patterns is None:
            return self._all
        return self._selection(frozenset([patterns] if isinstance(patterns, str) else patterns))

    def subscribe(self, listener: Callable[[ServerEvent], None]) -> Callable[[], None]:
        loop = asyncio.get_running_loop()

        def on_its_loop(event: ServerEvent) -> None:
            with suppress(RuntimeError):  # The loop has closed.
                loop.call_soon_threadsafe(listener, event)

        self._listeners.add(on_its_loop)
        return partial(self._listeners.discard, on_its_loop)

    async def publish(self, event: ServerEvent) -> None:
        self._announce(event)

    async def changes(self) -> AsyncIterator[None]:
        has_changed = asyncio.Event()
        unsubscribe = self.subscribe(lambda event: has_changed.set())
        try:
            while await has_changed.wait():
                has_changed.clear()
                yield
        finally:
            unsubscribe()

    def _rebuild(self) -> None:
        with self._rebuilding:
            # Paused runs must not be left behind in the last tool's memory.
            self._adopt(self._build().to_builder().store(self._all.offer.tool.store).build())
        self._announce(ToolsListChanged())

    def _announce(self, event: ServerEvent) -> None:
        for listener in list(self._listeners):
            listener(event)

    def _adopt(self, tool: ScriptedTool) -> None:
        @lru_cache(_CACHED_SELECTIONS)
        def selection(patterns: frozenset[str]) -> Listed:
            kept = [
                each
                for each in tool.tools
                if any(map(partial(fits_sourced_pattern, each.source, each.definition.name), patterns))
            ]
            return self._listed(tool.to_builder(kept).build())

        everything = self._listed(tool)
        self._upstreams.cover(tool)
        self._all, self._selection = everything, selection

    def _listed(self, tool: ScriptedTool) -> Listed:
        offer = Offer(tool, **self._options)
        read_only = not self._changes_files and all(definition.read_only for definition in tool.registered_tools())
        entry = types.Tool(
            name=offer.name,
            description=offer.description,
            input_schema=offer.input_schema,
            annotations=types.ToolAnnotations(read_only_hint=read_only),
        )
        return Listed(offer, entry, "\n\n".join(instructions(tool.tools)))
