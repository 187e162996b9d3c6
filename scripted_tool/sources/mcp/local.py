"""A server that runs as a subprocess."""

from __future__ import annotations

import codecs
import sys
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import anyio
import mcp
from mcp import types
from mcp.client.stdio import stdio_client

from scripted_tool.sources.mcp.exchange import Credentials, Link
from scripted_tool.sources.mcp.wire import mended

_ENCODING = "scripted_tool_mcp"


@dataclass(frozen=True)
class Local:
    command: str
    args: Sequence[str]
    env: Mapping[str, str] | Callable[[Any], Mapping[str, str]] = field(repr=False)
    cwd: str | None

    def credentials(self, context: Any) -> Credentials:
        return Credentials(dict(self.env(context) if callable(self.env) else self.env))

    def fixed_credentials(self) -> Credentials:
        return Credentials({} if callable(self.env) else self.env)

    def transport(self, link: Link) -> AbstractAsyncContextManager[Any]:
        parameters = mcp.StdioServerParameters(
            command=self.command,
            args=list(self.args),
            env=dict(link.credentials.values),
            cwd=self.cwd,
            encoding=_ENCODING,
        )
        return relayed(_started(parameters), link)


@asynccontextmanager
async def _started(parameters: mcp.StdioServerParameters) -> AsyncIterator[Any]:
    async with AsyncExitStack() as stack:
        try:
            # The server needs a real descriptor, which a notebook's or a test runner's `sys.stderr` is not.
            streams = await stack.enter_async_context(stdio_client(parameters, errlog=sys.__stderr__ or sys.stderr))
        except FileNotFoundError as error:
            error.filename = error.filename or parameters.command  # Windows does not say which.
            raise
        yield streams


@asynccontextmanager
async def relayed(
    transport: AbstractAsyncContextManager[Any], link: Link, convert: Callable[[Any], list[Any]] = lambda item: [item]
) -> AsyncIterator[Any]:
    """The SDK notices a dead server only by failing a call, so its output is relayed here to see it end."""
    link.is_stateful = True
    sender, receiver = anyio.create_memory_object_stream[Any]()

    async def relay(incoming: Any) -> None:
        with sender, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            async for item in incoming:
                match getattr(item, "message", None):
                    case types.JSONRPCError(id=None, error=error) if error.code == types.PARSE_ERROR:
                        link.on_unread_request(mcp.MCPError.from_error_data(error))
                    case _:
                        for each in convert(item):
                            await sender.send(each)
        link.on_end()

    with sender, receiver:
        async with transport as (incoming, outgoing), anyio.create_task_group() as tasks:
            tasks.start_soon(relay, incoming)
            yield receiver, outgoing
            tasks.cancel_scope.cancel()


class _MendingDecoder(codecs.IncrementalDecoder):
    """UTF-8, with each line mended. The encoding is the SDK's only hook between a server's output and its parser."""

    def __init__(self, errors: str = "replace") -> None:
        super().__init__(errors)
        self._unfinished = bytearray()

    def decode(self, input: Any, final: bool = False) -> str:
        self._unfinished += input
        if b"\n" not in input:
            return ""
        *lines, self._unfinished = self._unfinished.split(b"\n")
        return "".join(f"{message}\n" for line in lines for message in mended(line.decode(errors="replace")))


_UTF8 = codecs.lookup("utf-8")
_CODEC = codecs.CodecInfo(_UTF8.encode, _UTF8.decode, incrementaldecoder=_MendingDecoder, name=_ENCODING)
codecs.register({_ENCODING: _CODEC}.get)
