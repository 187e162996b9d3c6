"""Gives each client its own sessions with the MCP servers behind the gateway, for as long as it needs them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from math import inf

from scripted_tool.result import ScriptResult
from scripted_tool.server.clients import is_for_one_script
from scripted_tool.sources.mcp import Servers
from scripted_tool.tool import ScriptedTool
from shell import monotonic

#: How long a paused run keeps its sessions from being idle. A form that nobody answers must not hold one for a week.
_PAUSE_SECONDS = 3600.0

_client: ContextVar[str | None] = ContextVar("upstream_client", default=None)


def _session_name(context: object) -> Hashable:
    """The host's own use of the same servers stays as it was."""
    return _client.get() or ...


class Upstreams:
    def __init__(self, *, is_shared: bool, max_sessions: int | None, idle_timeout: float | None) -> None:
        self._is_shared = is_shared
        self._max_sessions = max_sessions
        self._idle_timeout = idle_timeout
        self._servers = Servers([])
        self._running: Counter[str] = Counter()
        #: By run id, oldest first: its client, and when it stops holding that client's sessions.
        self._paused: dict[str, tuple[str, float]] = {}

    def cover(self, tool: ScriptedTool) -> None:
        """Before any script of this tool runs."""
        found = Servers.behind(tool.tools)
        if not self._is_shared:
            found.isolate(_session_name, max_sessions=self._max_sessions, idle_timeout=self._idle_timeout)
            self._servers = Servers(dict.fromkeys([*self._servers.servers, *found.servers]))

    @contextmanager
    def used_by(self, client: str, *, is_only_client: bool) -> Iterator[None]:
        token = _client.set(None if self._is_shared or is_only_client else client)
        self._running[client] += 1
        self._servers.keep_session(client, inf)
        try:
            yield
        finally:
            _client.reset(token)
            self._running[client] -= 1
            if not self._running[client]:
                del self._running[client]
                self._release(client)

    def note(self, client: str, result: ScriptResult) -> None:
        if result.run_id is not None:
            self._paused.pop(result.run_id, None)
            if result.paused:
                self._paused[result.run_id] = client, monotonic() + _PAUSE_SECONDS

    def close(self, client: str) -> None:
        self._servers.close_session(client)

    def _release(self, client: str) -> None:
        now = monotonic()
        self._paused = {run_id: hold for run_id, hold in self._paused.items() if hold[1] > now}
        until = max((until for holder, until in self._paused.values() if holder == client), default=now)
        if until == now and is_for_one_script(client):
            self.close(client)
        else:
            self._servers.keep_session(client, until - now)
