"""`serve`: runs the gateway."""

from __future__ import annotations

import asyncio
import os
import socket
from typing import Any

from scripted_tool.cli.assembly import assemble, workspace_of
from scripted_tool.cli.problems import Problem, explained
from scripted_tool.cli.process import PROGRAM, OutputLost, claim_stdin, claim_stdout, stderr
from scripted_tool.cli.setup import Setup
from scripted_tool.server import asgi_app, gateway, serve_stdio
from scripted_tool.server.http import PATH, is_loopback

_TOKEN_VARIABLE = "SCRIPTED_TOOL_TOKEN"


def over_stdio(setup: Setup, offer: dict[str, Any]) -> None:
    stdin, stdout = claim_stdin(), claim_stdout()
    files = _files(setup)
    with explained():
        server = gateway(assemble(setup), **files, **offer)
    try:
        with open(stdout.descriptor, "w", encoding="utf-8", closefd=False) as replies:
            asyncio.run(serve_stdio(server, stdin, replies))
    except* OSError as failures:
        error: BaseException = failures
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        assert isinstance(error, OSError)
        raise OutputLost(error) from None


def over_http(setup: Setup, offer: dict[str, Any], host: str, port: int | None, share_workspace: bool) -> None:
    import uvicorn

    host = host.strip("[]")
    if (setup.workspace is not None or setup.mount) and not share_workspace:
        raise Problem("every client would see and change the same files; if that is meant, add --share-workspace")
    # Taken out, so that no tool or child of one comes across it.
    token = os.environ.pop(_TOKEN_VARIABLE, None)
    if token is None and not is_loopback(host):
        raise Problem(
            f"other machines could reach --host {host!r}; set {_TOKEN_VARIABLE} to a secret that clients send"
        )
    files = _files(setup)
    tool = assemble(setup)
    with explained():
        app = asgi_app(tool, token=token, share_workspace=share_workspace, **files, **offer)
    with _listener(host, 8000 if port is None else port) as listener:
        address = f"[{host}]" if ":" in host else host
        url = f"http://{address}:{listener.getsockname()[1]}{PATH}"
        stderr.write(f"{PROGRAM}: serving {len(tool.tools)} tools at {url}\n")
        uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none")).run([listener])


def _files(setup: Setup) -> dict[str, Any]:
    """Without `--workspace`, each call has a new home beside the mounts and assets."""
    workspace = workspace_of(setup)
    if workspace is None or setup.workspace is not None:
        return {"workspace": workspace}
    return {"workspace": workspace, "per_request": lambda call: {"workspace": workspace_of(setup)}}


def _listener(host: str, port: int) -> socket.socket:
    with explained(f"cannot listen on {host}, port {port}"):
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    # Connections inherit it. Without it each streamed reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
