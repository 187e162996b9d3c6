"""What the host's own way of waiting asks of us: gevent's greenlets, and the libraries that we do not run under."""

import sys
import time
from types import BuiltinFunctionType


def has_green_threads() -> bool:
    return type(time.sleep) is not BuiltinFunctionType


def refuse_eventlet() -> None:
    if (patcher := sys.modules.get("eventlet.patcher")) is not None and patcher.already_patched:
        raise RuntimeError("scripts cannot run once eventlet has patched the standard library; use gevent or threads")


def require_asyncio() -> None:
    """Raise `RuntimeError`, with what to do instead, unless an asyncio loop is running."""
    from asyncio import _get_running_loop

    if _get_running_loop() is None:
        raise RuntimeError(
            "only asyncio can await a script; under trio, use `await trio.to_thread.run_sync(tool.execute, script)`"
        )
