"""`serve`: runs the gateway."""

from __future__ import annotations

import asyncio
import os
import socket
from itertools import count
from typing import Any

from scripted_tool.cli.assembly import Sources, restricted, workspace_of
from scripted_tool.cli.problems import Problem, explained
from scripted_tool.cli.process import PROGRAM, OutputLost, claim_stdin, claim_stdout, stderr
from scripted_tool.cli.setup import Setup
from scripted_tool.cli.workspaces import open_workspace
from scripted_tool.server import OAuth, asgi_app, gateway, serve_stdio
from scripted_tool.server.clients import STDIO
from scripted_tool.server.guard import is_loopback
from scripted_tool.server.http import PATH
from scripted_tool.sources.mcp.control import McpSource
from scripted_tool.tool import ScriptedTool

_TOKEN_VARIABLE = "SCRIPTED_TOOL_TOKEN"
#: A client gives up on a gateway that is slow to start, so a slower server joins later.
_START_SECONDS = 8


def over_stdio(setup: Setup, **options: Any) -> None:
    stdin, stdout = claim_stdin(), claim_stdout()
    with explained():
        server = gateway(**_served(setup, has_one_client=True, **options))
    try:
        with open(stdout.descriptor, "w", encoding="utf-8", newline="\n", closefd=False) as replies:
            asyncio.run(serve_stdio(server, stdin, replies, owner=STDIO))
    except* OSError as failures:
        error: BaseException = failures
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        assert isinstance(error, OSError)
        raise OutputLost(error) from None


def over_http(setup: Setup, host: str = "127.0.0.1", port: int = 8000, **options: Any) -> None:
    import uvicorn

    class Server(uvicorn.Server):
        async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
            """It waits for every open request, and a subscription never ends."""
            app.state.end_subscriptions()
            await super().shutdown(sockets)

    host = host.strip("[]")
    oauth = {name.removeprefix("oauth_"): options.pop(name) for name in list(options) if name.startswith("oauth_")}
    if oauth and "issuer" not in oauth:
        raise Problem(f"--oauth-{min(oauth)} goes with --oauth-issuer")
    if oauth and "resource" not in oauth and not is_loopback(host):
        raise Problem("give the URL at which clients reach the gateway, as in --oauth-resource https://HOST/mcp")
    if (setup.workspace is not None or setup.mount) and not options.get("share_workspace"):
        raise Problem("every client would see and change the same files; if that is meant, add --share-workspace")
    # Taken out, so that no tool or child of one comes across it.
    token = os.environ.pop(_TOKEN_VARIABLE, None)
    if token is None and not oauth and not is_loopback(host):
        raise Problem(
            f"other machines could reach --host {host!r}; set {_TOKEN_VARIABLE} to a secret that clients send,"
            " or give --oauth-issuer"
        )
    with _listener(host, port) as listener:
        address = f"[{host}]" if ":" in host else host
        url = f"http://{address}:{listener.getsockname()[1]}{PATH}"
        if oauth:
            options["oauth"] = OAuth(
                oauth["issuer"], oauth.get("resource", url), oauth.get("scope", ()), oauth.get("audience")
            )
        with explained():
            app = asgi_app(token=token, **_served(setup, **options))
        stderr.write(f"{PROGRAM}: serving at {url}\n")
        Server(uvicorn.Config(app, log_config=None, access_log=False, ws="none")).run([listener])


def _served(
    setup: Setup, has_one_client: bool = False, text_limit: int | None = None, **options: Any
) -> dict[str, Any]:
    """The gateway's arguments."""
    sources, builds = Sources(setup, wait=_START_SECONDS), count()

    def build() -> ScriptedTool:
        tool = restricted(sources.tool(), setup, has_changed=next(builds) > 0)
        return tool if text_limit is None else tool.to_builder().text_limit(text_limit).build()

    servers = [group for _, group in sources.groups if isinstance(group, McpSource)]
    return {"tool": build, "follow": servers, **_files(setup, sources.tool(), has_one_client), **options}


def _files(setup: Setup, tool: ScriptedTool, has_one_client: bool) -> dict[str, Any]:
    """Without `--workspace`, each of many clients' calls has a new home beside the mounts and assets."""
    if not (has_one_client or setup.workspace is not None):
        workspace = workspace_of(setup)
        return {"workspace": workspace, "per_request": workspace and (lambda call: {"workspace": workspace})}
    # A run in a lasting store may resume in another process, where a home in memory would have lost its files.
    workspace = open_workspace(setup, keeps_home=not tool.store.is_lasting, keeps_results=True)
    return {"workspace": workspace, "is_scratch": not setup.names_files}


def _listener(host: str, port: int) -> socket.socket:
    with explained(f"cannot listen on {host}, port {port}"):
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    # Connections inherit it. Without it each streamed reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
