"""Sends one request for a tool, and says truly what came of it if it fails."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import httpx2
import mcp
from mcp import types
from mcp.client.oauth import OAuthError

from scripted_tool.definition import Effect, ToolArgs, ToolError
from scripted_tool.sources.effects import effect_of_status, failure
from scripted_tool.sources.mcp.connection import CannotConnect, Connection
from scripted_tool.sources.mcp.exchange import Credentials, Exchange, Question
from scripted_tool.sources.mcp.results import came_after_the_call
from scripted_tool.sources.mcp.sessions import Key, Sessions
from scripted_tool.sources.remote import BUSY_STATUSES, TryAgain
from scripted_tool.support.log import log
from scripted_tool.support.text import shown

#: With these a server turns a call down. Any other error may have come in the middle of one.
_REFUSALS = (
    types.INVALID_PARAMS,
    types.METHOD_NOT_FOUND,
    types.MISSING_REQUIRED_CLIENT_CAPABILITY,
    types.URL_ELICITATION_REQUIRED,
)
_GONE = r"not found|expired|invalid|unknown|terminated|closed|missing|required|no valid|no such"
_FORGOTTEN = re.compile(rf"session.{{0,50}}({_GONE})|({_GONE}).{{0,30}}session|not initiali[sz]ed", re.IGNORECASE)
#: With no reason given, these may be about the call or about its session.
_UNCLEAR_STATUSES = (400, 422, 500)
_PING_TIMEOUT = 2


class Flight(NamedTuple):
    """A request that has been sent. Under 2025-11-25 it stays open while the server waits for a person."""

    connection: Connection
    exchange: Exchange
    reply: asyncio.Task[Any]


class Asked(Exception):
    def __init__(self, flight: Flight, question: Question) -> None:
        self.flight = flight
        self.question = question


class _Forgotten(ToolError):
    pass


@dataclass
class Call:
    """One call of a tool, on the background loop. It may take several requests."""

    args: ToolArgs
    #: The server, as a message names it.
    label: str
    sessions: Sessions
    key: Key
    credentials: Credentials
    headers: Mapping[str, str] = field(default_factory=dict)

    async def send(self, method: str, params: dict[str, Any]) -> Any:
        """Raises `Asked` if the server has a question first, and otherwise `ToolError` or `TryAgain`."""
        flight = self._start(method, params)
        try:
            return await self.finish(flight)
        except _Forgotten:
            definition = self.args.definition
            # A write may depend on what earlier calls left in the session.
            if flight.connection.is_used and not (definition and (definition.read_only or definition.idempotent)):
                raise
        return await self.finish(self._start(method, params))

    async def finish(self, flight: Flight) -> Any:
        connection, exchange, reply = flight
        assert exchange.question is not None
        try:
            await asyncio.wait([reply, exchange.question], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            reply.cancel()
            raise
        finally:
            self.sessions.note_use(self.key)
        if not reply.done():
            raise Asked(flight, exchange.question.result())
        try:
            result = reply.result()
        except CannotConnect as error:
            log.warning("cannot connect to %s: %s", self.label, error)
            raise self._unconnected(error.exchange, error.__cause__) from error
        except OAuthError as error:
            log.warning("cannot sign in to %s: %s", self.label, error)
            raise self._unconnected(exchange, error) from error
        except mcp.MCPError as error:
            raise await self._failed(flight, error) from error
        connection.is_used = True
        return result

    def _start(self, method: str, params: dict[str, Any]) -> Flight:
        if self.sessions.is_closed:
            raise ToolError(f"the host has closed {self.label}; the call was not made")
        connection = self.sessions.connection(self.key, self.credentials)
        exchange = Exchange(self.credentials, self.headers, question=asyncio.get_running_loop().create_future())
        connection.exchanges.add(exchange)  # At once, so that its session is not taken for idle.
        reply = asyncio.create_task(connection.request(method, params, exchange))
        reply.add_done_callback(lambda _: connection.release(exchange))
        return Flight(connection, exchange, reply)

    def _unconnected(self, exchange: Exchange, cause: BaseException | None) -> Exception:
        if isinstance(cause, OAuthError):
            refusal = 403 if "insufficient_scope" in (cause.reason, cause.error_code) else 401
            return ToolError(f"cannot sign in to {self.label}{_http(refusal)}; the call was not made")
        status = exchange.status
        error = ToolError(f"cannot connect to {self.label}{_http(status)}; the call was not made")
        return TryAgain(error, status, exchange.response_headers) if status in BUSY_STATUSES else error

    async def _failed(self, flight: Flight, error: mcp.MCPError) -> Exception:
        connection, exchange, _ = flight
        status, effect = exchange.status, _effect_of(error, exchange.status)
        if isinstance(error, mcp.ConnectionClosedError):
            if effect == "none":
                return self._unconnected(exchange, error.__cause__)
            lost = failure(self.args, f"lost the connection to {self.label}", effect)
            # A subprocess that died of this call would die of it again.
            return TryAgain(lost) if status is not None or error.__cause__ is not None else lost
        said = exchange.said(error)
        if connection.link.is_stateful and await self._is_forgotten(flight, error, said):
            connection.lose()
            if effect == "none":
                words = f"{said}: " if said and not _FORGOTTEN.search(said) else ""
                return _Forgotten(
                    f"{words}{self.label} has forgotten its session{_http(status)}, and what earlier calls left in it;"
                    " the call was not made, and the next one starts a new session"
                )
        data = "" if error.data in (None, "", {}) else f": {shown(error.data, 2000)}"
        reason = (said or f"{self.label} refused the call") + data + _http(None if error.code in _REFUSALS else status)
        refusal = failure(self.args, reason, effect)
        return TryAgain(refusal, status, exchange.response_headers) if status in BUSY_STATUSES else refusal

    async def _is_forgotten(self, flight: Flight, error: mcp.MCPError, said: str) -> bool:
        status = flight.exchange.status
        if isinstance(error, mcp.SessionNotFoundError) or status in (404, 410):
            return True
        if status is None or status in BUSY_STATUSES:
            return False
        if status >= 400 and _FORGOTTEN.search(said):
            return True
        if status not in _UNCLEAR_STATUSES and not _FORGOTTEN.search(said):
            return False
        # A session that cannot even be pinged is gone.
        ping = Exchange(self.credentials)
        with suppress(TimeoutError, ConnectionError, OAuthError):
            try:
                async with asyncio.timeout(_PING_TIMEOUT):
                    await flight.connection.request("ping", {}, ping)
            except mcp.MCPError as again:
                if (ping.status, again.code) == (status, error.code):
                    flight.connection.lose()
        return False


def _http(status: int | None) -> str:
    return f" (HTTP {status})" if status is not None and status >= 300 else ""


def _effect_of(error: mcp.MCPError, status: int | None) -> Effect:
    if came_after_the_call(error.message):
        return "done"
    if status is None:
        unsent = httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.PoolTimeout
        was_refused = isinstance(error, mcp.SessionNotFoundError) or isinstance(error.__cause__, unsent)
    else:
        was_refused = effect_of_status(status) == "none"
    return "none" if was_refused or error.code in _REFUSALS else "unknown"
