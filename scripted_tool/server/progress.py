"""Tells a client how its script is getting on."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from mcp.server import ServerRequestContext

from scripted_tool.result import Event, Listener


@asynccontextmanager
async def reporting_progress(
    call: ServerRequestContext[Any, Any], listener: Listener | None
) -> AsyncIterator[Listener | None]:
    """Gives the `on_event` for a run. A client that is slow to read gets only the latest news, and delays nothing."""
    if call.meta is None or call.meta.get("progress_token") is None:
        yield listener
        return
    sender, receiver = anyio.create_memory_object_stream[tuple[int, str]](1)
    steps = 0

    def on_event(event: Event) -> None:
        nonlocal steps
        if event.call is not None:
            steps += 1
            with suppress(anyio.WouldBlock):
                receiver.receive_nowait()
            state = "started" if event.kind == "call_started" else event.call.status
            sender.send_nowait((steps, f"{event.call.name}: {state}"))
        if listener is not None:
            listener(event)

    async def report() -> None:
        async for step, message in receiver:
            await call.session.report_progress(step, message=message)

    with receiver:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(report)
            with sender:
                yield on_event
