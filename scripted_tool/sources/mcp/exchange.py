"""What a connection and its transport tell each other, past the SDK that lies between them."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import anyio
import httpx2
import mcp

#: What the SDK makes up where the server said nothing.
_STAND_INS = ("Server returned an error response", "Session terminated", "Not Found")


class Credentials(NamedTuple):
    #: A subprocess's variables, or a request's headers.
    values: Mapping[str, str]
    auth: httpx2.Auth | None = None


@dataclass
class Link:
    """One for each connection."""

    #: The latest, for the requests that belong to no call.
    credentials: Credentials
    #: The server has gone away.
    on_end: Callable[[], None]
    #: The server could not read a request, and so cannot say which.
    on_unread_request: Callable[[mcp.MCPError], None]
    #: Whether the server keeps state for this connection.
    is_stateful: bool = False


class Question(NamedTuple):
    """An `elicitation/create` that a server is waiting on."""

    params: dict[str, Any]
    answer: asyncio.Future[dict[str, Any]]


@dataclass(eq=False)
class Exchange:
    """One request. The SDK's errors do not give the HTTP status, nor tell a proxy's from the server's."""

    credentials: Credentials
    #: Headers to send with this request alone.
    headers: Mapping[str, str] = field(default_factory=dict)
    #: That of its last POST, once there is one.
    status: int | None = None
    response_headers: Mapping[str, str] = field(default_factory=dict)
    #: The start of a refusal's body, where that is no JSON-RPC error.
    refusal: str = ""
    #: Where a request that can be asked about gets its next question.
    question: asyncio.Future[Question] | None = None
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    failure: Exception | None = None

    def said(self, error: mcp.MCPError) -> str:
        """The server's own words for this error, if it gave any."""
        return self.refusal or ("" if error.message in _STAND_INS else error.message)

    def fail(self, error: Exception) -> None:
        """End the wait for a reply that the SDK does not know will never come."""
        self.failure = error
        self.scope.cancel()


#: The SDK sends a request in the context of its caller.
current_exchange: ContextVar[Exchange] = ContextVar("scripted_tool_exchange")
