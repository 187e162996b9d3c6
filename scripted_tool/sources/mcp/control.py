"""What a host can do with one server or with several: keep users apart, and follow changes."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, Self

from scripted_tool.sources.source import Source, on_home_loop, wait_for
from scripted_tool.support.log import log
from shell import event_loop

if TYPE_CHECKING:
    from scripted_tool.sources.mcp.server import Server


class McpSource(Source):
    """Its methods may be called from any thread. Only `refresh` waits."""

    #: The servers that this source stands for.
    servers: Sequence[Server]

    def isolate(
        self, session: Callable[[Any], Hashable], *, max_sessions: int | None = None, idle_timeout: float | None = None
    ) -> Self:
        """Give each name that `session(context)` returns a connection or a subprocess of its own.

        It covers the tools that were already taken from this source. A call whose context gives None is refused.
        A second function divides the first one's sessions further, and never joins them. `...` divides nothing.

        A server has at most `max_sessions` (32). One that is idle for `idle_timeout` seconds (600) is closed, and so
        is the longest idle when there is no room. If none is idle, the call is refused.
        """
        if not callable(session):
            raise TypeError(f"session takes a function of the run's context, not {session!r}")
        for server in self.servers:
            server._sessions.configure(session, max_sessions, idle_timeout)
        return self

    def close_session(self, name: Hashable) -> None:
        """End the sessions of this name now, with any call in flight. A later call starts a new one."""
        for server in self.servers:
            event_loop().call_soon_threadsafe(server._sessions.end_named, name)

    def keep_session(self, name: Hashable, seconds: float) -> None:
        """For this long, the sessions of this name are not idle, as while a paused run needs them. 0 undoes it."""
        for server in self.servers:
            event_loop().call_soon_threadsafe(server._sessions.keep, name, seconds)

    def refresh(self) -> bool:
        """List the tools again, and try each server that is down. True if anything changed.

        A `ScriptedTool` never changes, so build another: `tool.to_builder(source).build()`. The old one still works.
        """
        return wait_for(self._refresh())

    async def arefresh(self) -> bool:
        """`refresh` for an event loop."""
        return await on_home_loop(self._refresh())

    async def _refresh(self) -> bool:
        return any(await asyncio.gather(*(server._relist_or_warn() for server in self.servers)))

    def on_change(self, listener: Callable[[], object]) -> Callable[[], None]:
        """Call `listener()` whenever this source has other tools to give: after a server's `list_changed`, when
        one that was down is back, or after `refresh`. It returns a function that ends this.

        The listener runs on a thread of its own, one call at a time, so it may iterate over the source.
        """
        one_at_a_time = threading.Lock()

        def notify() -> None:
            with one_at_a_time:
                try:
                    listener()
                except Exception:
                    log.exception("an on_change listener raised")

        def stop() -> None:
            for server in self.servers:
                server._listeners.discard(notify)

        for server in self.servers:
            server._listeners.add(notify)
            event_loop().call_soon_threadsafe(server._start_following)
        return stop
