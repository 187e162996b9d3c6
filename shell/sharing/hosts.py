"""What the host's own way of waiting asks of us: gevent's greenlets, and the libraries that we do not run under."""

import sys
import time
from types import BuiltinFunctionType

#: gevent's queues and subprocesses work only among its own threads, and those take turns only in its waits.
_GREEN_TOGETHER, _GREEN_WAITS = ("threading", "queue", "subprocess"), ("select", "time")


def has_green_threads() -> bool:
    return type(time.sleep) is not BuiltinFunctionType


def require_working_threads() -> None:
    """Raise `RuntimeError` if the standard library is patched in a way under which a wait would hang."""
    if (patcher := sys.modules.get("eventlet.patcher")) is not None and patcher.already_patched:
        raise RuntimeError("scripts cannot run once eventlet has patched the standard library; use gevent or threads")
    if (monkey := sys.modules.get("gevent.monkey")) is not None and any(map(monkey.is_module_patched, _GREEN_TOGETHER)):
        left_out = ", ".join(name for name in _GREEN_TOGETHER + _GREEN_WAITS if not monkey.is_module_patched(name))
        if left_out:
            raise RuntimeError(f"scripts cannot run when gevent has left out {left_out}; call monkey.patch_all()")
        if not sys.modules["gevent"].get_hub().main_hub:
            raise RuntimeError("scripts cannot run on a real thread once gevent has patched; use gevent.spawn")


def is_outer_timeout(error: BaseException) -> bool:
    """Whether it is a `gevent.Timeout` whose `with` block has not ended, as one around a whole request."""
    gevent = sys.modules.get("gevent")
    return gevent is not None and isinstance(error, gevent.Timeout) and error.timer is not gevent.Timeout().timer


def require_asyncio() -> None:
    """Raise `RuntimeError`, with what to do instead, unless an asyncio loop is running."""
    from asyncio import _get_running_loop

    if _get_running_loop() is None:
        raise RuntimeError(
            "only asyncio can await a script or a source; under trio, use the plain `with`, "
            "and `await trio.to_thread.run_sync(tool.execute, script)`"
        )


def forget_async_library() -> None:
    """In a copy of a caller's context. anyio and httpx would take our loop for the caller's, which may be trio."""
    if (sniffio := sys.modules.get("sniffio")) is not None:
        sniffio.current_async_library_cvar.set(None)
