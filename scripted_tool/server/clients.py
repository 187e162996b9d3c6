"""Who is calling. A client's name is the `owner` of its runs, and the name of its upstream sessions."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass
from hashlib import sha256
from typing import TYPE_CHECKING, TypeAlias

from anyio.abc import TaskGroup
from mcp.server import ServerRequestContext
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import principal_components
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER

from scripted_tool.adapters.offer import RunOptions
from scripted_tool.support.json_data import compact_json
from shell import random_id

if TYPE_CHECKING:
    from starlette.requests import Request

#: The one client of a process's own stdin and stdout. It has this name again after a restart.
STDIO = "stdio"
#: The rest of such a name is a secret: whoever knows it is that client.
_ANONYMOUS = "anonymous:"
_ONE_SCRIPT = f"{_ANONYMOUS}script:"
#: A shorter session id was not made by a server, and two clients might have chosen the same.
_SHORTEST_SESSION_ID = 32

stream_client: ContextVar[str | None] = ContextVar("stream_client", default=None)


@dataclass(frozen=True, slots=True)
class Lifespan:
    """That of one stream, which has one client, or of a whole HTTP server."""

    client: str
    tasks: TaskGroup


Call: TypeAlias = ServerRequestContext[Lifespan, "Request"]


class ClientOptions(RunOptions, total=False):
    """What `per_request` returns. `owner` says who the client is."""

    #: Names or patterns, as in `get_*` and `git/*`, of the only tools that it gets.
    tools: Iterable[str]


#: Gives one request its own owner, tools, workspace, context or limits, or raises `ToolError` to refuse it.
PerRequest: TypeAlias = Callable[[Call], ClientOptions | Awaitable[ClientOptions]]


def is_legacy(call: Call) -> bool:
    """Whether it speaks 2025-11-25, or an earlier protocol."""
    return call.protocol_version < "2026"


def new_stream_client() -> str:
    return stream_client.get() or f"{_ANONYMOUS}stream:{random_id()}"


def session_client(session_id: str) -> str:
    return f"{_ANONYMOUS}session:{_digest(session_id)}"


def client_of(call: Call, owner: object) -> str:
    if owner is not None:
        return str(owner)
    if (token := get_access_token()) is not None:
        # Many people sign in through one OAuth client, so its id alone names nobody.
        return f"oauth:{compact_json(list(principal_components(token))) if token.subject else _digest(token.token)}"
    if call.request is None:
        return call.lifespan_context.client
    session_id = call.request.headers.get(MCP_SESSION_ID_HEADER, "")
    if is_legacy(call) and len(session_id) >= _SHORTEST_SESSION_ID:
        return session_client(session_id)
    return _ONE_SCRIPT + random_id()


def is_anonymous(client: str) -> bool:
    return client.startswith(_ANONYMOUS)


def is_for_one_script(client: str) -> bool:
    return client.startswith(_ONE_SCRIPT)


def _digest(secret: str) -> str:
    """Names are stored with runs, where a credential must not be."""
    return sha256(secret.encode()).hexdigest()[:32]
