"""What a host might point `--tools` at. Importing it prints, as some libraries do."""

import asyncio
import atexit
import os
import subprocess
import sys
from pathlib import Path

from scripted_tool import Limits, ScriptedTool, Tool, ToolDef

print("noise at import")
os.write(1, b"raw noise at import\n")
atexit.register(print, "noise at exit")


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def refund(amount: int) -> str:
    """Pay money back."""
    return f"refunded {amount}"


def noisy() -> str:
    """Write to stdout in every way, and say what stdin holds."""
    print("noise from print")
    print("noise from the first stdout", file=sys.__stdout__)
    os.write(1, b"raw noise, with no newline")
    child = "import sys; print('noise from a child'); sys.exit(len(sys.stdin.read()))"
    return f"stdin held {subprocess.run([sys.executable, '-c', child]).returncode}"


async def hang(log: str) -> None:
    """Wait to be cancelled."""
    Path(log).write_text("started")
    try:
        await asyncio.Event().wait()
    finally:
        Path(log).write_text("cancelled")


async def await_file(path: str) -> None:
    """Wait for a file to appear."""
    while not Path(path).exists():
        await asyncio.sleep(0.01)


def crash() -> None:
    """Raise."""
    raise KeyError("a secret")


def pid() -> int:
    """Say which process this is."""
    return os.getpid()


def make_builder():
    return (
        ScriptedTool.builder("till")
        .short_description("A till")
        .tools([refund, hang, crash])
        .tool(add, read_only=True)
        .tool(noisy, read_only=True)
        .tool(await_file, read_only=True)
        .tool(pid, read_only=True)
        .env("CITY", "Oslo")
        .limits(Limits(max_tool_calls=7, timeout=60))
        .text_limit(1000)
        .approve(lambda request: request.params.get("amount", 0) <= 100 or "ask a manager")
    )


def make_till() -> ScriptedTool:
    return make_builder().build()


def pay(amount: int) -> str:
    """Pay money out."""
    return f"paid {amount}"


def make_lazily():
    yield add
    raise LookupError("no more")


def make_app():
    from scripted_tool.server import asgi_app

    return asgi_app(till)


builder = make_builder()
till = make_till()
listed = [add, (ToolDef("hello", "Greet."), lambda args: "hello")]
clashing = [Tool(ToolDef("wipe", "Wipe."), print, source) for source in ("disk", "tape")] + listed
number = 5
