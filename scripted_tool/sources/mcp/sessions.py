"""One server's connections: one that is shared, or one for each name, bounded in number and closed when idle."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple

from scripted_tool.definition import ToolError
from scripted_tool.sources.mcp.connection import Connection, Dialer
from scripted_tool.sources.mcp.exchange import Credentials
from scripted_tool.sources.mcp.local import Local
from scripted_tool.support.log import log
from shell import monotonic

MAX_SESSIONS = 32
IDLE_TIMEOUT = 600.0


class Key(NamedTuple):
    """Whose session it is."""

    names: tuple[Hashable, ...] = ()
    #: Those that a session cannot be shared across.
    credentials: frozenset[tuple[str, str]] | None = None


#: It lists the tools, and takes the calls unless there is a session for each name.
SHARED = Key()


class Sessions:
    """`configure`, `caller` and `current` may be called on any thread, and the rest only on the background loop."""

    def __init__(self, dialer: Dialer) -> None:
        self._namers: list[Callable[[Any], Hashable]] = []
        self._max_sessions = MAX_SESSIONS
        self._idle_timeout = IDLE_TIMEOUT
        self.is_closed = False
        self._dialer = dialer
        #: Least recently used first.
        self._current: dict[Key, Connection] = {}
        #: With those that are finishing their calls, or ending.
        self._all: set[Connection] = set()
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._kept_until: dict[Hashable, float] = {}

    def configure(
        self, session: Callable[[Any], Hashable] | None, max_sessions: int | None, idle_timeout: float | None
    ) -> None:
        if not all(bound is None or bound > 0 for bound in (max_sessions, idle_timeout)):
            raise ValueError("max_sessions and idle_timeout must be above 0")
        if session is not None and session not in self._namers:
            self._namers.append(session)
        self._max_sessions = max_sessions or self._max_sessions
        self._idle_timeout = idle_timeout or self._idle_timeout

    def caller(self, context: Any) -> tuple[Key, Credentials]:
        """Raises whatever the host's functions do."""
        endpoint = self._dialer.endpoint
        names = tuple(name for name_of in self._namers if (name := name_of(context)) is not ...)
        if None in names:
            raise ValueError("the context names no session")
        credentials = endpoint.credentials(context)
        # A process cannot change its variables, but a user's token may be renewed within their session.
        tell_apart = callable(endpoint.env) if isinstance(endpoint, Local) else callable(endpoint.headers) and not names
        key = Key(names, frozenset(credentials.values.items()) if tell_apart else None)
        hash(key)  # A name that cannot be a key fails here, before the call counts as sent.
        return key, credentials

    def current(self, key: Key) -> Connection | None:
        connection = self._current.get(key)
        return connection if connection is not None and connection.usable else None

    def connection(self, key: Key, credentials: Credentials) -> Connection:
        if self.is_closed:
            raise ConnectionError("it has been closed")
        connection = self.current(key)
        self._current.pop(key, None)
        if connection is None:
            if key != SHARED:
                self._make_room()
            connection = Connection(self._dialer, credentials)
            self._all.add(connection)
            connection.task.add_done_callback(lambda _: self._all.discard(connection))
        self._current[key] = connection
        self.note_use(key)
        return connection

    def note_use(self, key: Key) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()
        if key != SHARED and key in self._current:
            self._timers[key] = asyncio.get_running_loop().call_later(self._idle_timeout, self._end_if_idle, key)

    def keep(self, name: Hashable, seconds: float) -> None:
        now = monotonic()
        self._kept_until = {each: until for each, until in self._kept_until.items() if until > now}
        self._kept_until[name] = now + seconds

    def end_named(self, name: Hashable) -> None:
        self._kept_until.pop(name, None)
        for key in [key for key in self._current if name in key.names]:
            self._end(key)

    async def close(self) -> None:
        self.is_closed = True
        for key in list(self._current):
            self._end(key)
        for connection in self._all:
            connection.end()
        loop = asyncio.get_running_loop()
        if ending := [connection.task for connection in self._all if connection.task.get_loop() is loop]:
            await asyncio.wait(ending)

    def _make_room(self) -> None:
        for key in [key for key in self._current if self.current(key) is None]:
            del self._current[key]
            self.note_use(key)
        named = [key for key in self._current if key != SHARED]
        if len(named) < self._max_sessions:
            return
        if (oldest := next(filter(self._is_idle, named), None)) is None:
            raise ToolError(f"all {self._max_sessions} sessions with the MCP server are in use; the call was not made")
        log.warning("closed an idle MCP session, since only %d may be open", self._max_sessions)
        self._end(oldest)

    def _is_idle(self, key: Key) -> bool:
        is_kept = any(self._kept_until.get(name, 0) > monotonic() for name in key.names)
        return not is_kept and not self._current[key].exchanges

    def _end_if_idle(self, key: Key) -> None:
        if key in self._current and self._is_idle(key):
            self._end(key)
        else:
            self.note_use(key)

    def _end(self, key: Key) -> None:
        self._current.pop(key).end()
        self.note_use(key)
