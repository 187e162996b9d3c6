"""What remote sources share: tools to iterate over, and connections that last until `close`."""

from __future__ import annotations

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Coroutine, Iterator
from typing import Any, Self, TypeVar

from scripted_tool.definition import Tool
from shell import LoopTask, is_on_background_loop, require_asyncio

T = TypeVar("T")


async def on_home_loop(work: Coroutine[Any, Any, T]) -> T:
    """A connection belongs to one event loop, and callers come from any: so all use it on the background loop."""
    return await (work if is_on_background_loop() else LoopTask(work).start().awaited())


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    if is_on_background_loop():
        work.close()
        raise RuntimeError("inside an async callback, open and close a source with `async with`")
    return LoopTask(work).start().waited()


class Source(ABC):
    """Tools for `builder.tools(...)`. Use it in `with` or `async with`, or `close` it when done."""

    @abstractmethod
    async def _open(self) -> list[Tool]:
        """Runs on the background loop, perhaps more than once. If it fails, it leaves nothing open."""

    @abstractmethod
    async def _close(self) -> None:
        """Runs on the background loop, perhaps more than once."""

    def __iter__(self) -> Iterator[Tool]:
        return iter(wait_for(self._open()))

    def close(self) -> None:
        """End its connections and subprocesses."""
        wait_for(self._close())

    async def aclose(self) -> None:
        """`close` for an event loop."""
        require_asyncio()
        await asyncio.shield(on_home_loop(self._close()))

    def __enter__(self) -> Self:
        wait_for(self._open())
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        require_asyncio()
        await on_home_loop(self._open())
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
