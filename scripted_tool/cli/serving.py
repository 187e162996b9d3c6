"""`serve`: runs the gateway."""

from __future__ import annotations

import asyncio
import os
import socket
from typing import TextIO

from scripted_tool.adapters import Options
from scripted_tool.cli.assembly import Setup, assemble
from scripted_tool.cli.problems import Problem, explained
from scripted_tool.cli.process import PROGRAM, Output, OutputLost, stderr
from scripted_tool.server import asgi_app, gateway, serve_stdio
from scripted_tool.server.http import PATH, is_loopback

_TOKEN_VARIABLE = "SCRIPTED_TOOL_TOKEN"


def options(name: str | None, max_chars: int | None) -> Options:
    given = Options()
    if name is not None:
        given["name"] = name
    if max_chars is not None:
        given["max_chars"] = max_chars
    return given


def over_stdio(setup: Setup, options: Options, stdin: TextIO, stdout: Output) -> None:
    tool = assemble(setup)
    with explained():
        server = gateway(tool, **options)
    try:
        with open(stdout.descriptor, "w", encoding="utf-8", closefd=False) as replies:
            asyncio.run(serve_stdio(server, stdin, replies))
    except OSError as error:
        # Closing tries the reply that could not be written again, and fails as the server did.
        raise OutputLost(error) from None


def over_http(setup: Setup, options: Options, host: str | None, port: int | None) -> None:
    import uvicorn

    host = "127.0.0.1" if host is None else host.strip("[]")
    # Taken out, so that no tool or child of one comes across it.
    token = os.environ.pop(_TOKEN_VARIABLE, None)
    if token is None and not is_loopback(host):
        raise Problem(
            f"other machines could reach --host {host!r}; set {_TOKEN_VARIABLE} to a secret that clients send"
        )
    tool = assemble(setup)
    with explained():
        app = asgi_app(tool, token=token, **options)
    with _listener(host, 8000 if port is None else port) as listener:
        address = f"[{host}]" if ":" in host else host
        url = f"http://{address}:{listener.getsockname()[1]}{PATH}"
        stderr.write(f"{PROGRAM}: serving {len(tool.tools)} tools at {url}\n")
        uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none")).run([listener])


def _listener(host: str, port: int) -> socket.socket:
    with explained(f"cannot listen on {host}, port {port}"):
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    # Connections inherit it. Without it each streamed reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
