"""`login` and `logout`: OAuth for an MCP server."""

from __future__ import annotations

from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any, TypeVar

import click

from scripted_tool.cli.problems import Problem, explained
from scripted_tool.cli.process import claim_stdout, report_logs

if TYPE_CHECKING:
    from scripted_tool.sources.mcp import StoredLogin

T = TypeVar("T")
_SERVER = click.argument("server")
_CONFIG = click.option("--mcp-config", "config", metavar="FILE", help="The file in which SERVER is a name.")


@click.command(help="Sign in to an MCP server, given by its URL or its name.")
@_SERVER
@_CONFIG
def login(server: str, config: str | None) -> int:
    stdout, stored = claim_stdout(), _stored_login(server, config)
    _finished(stored.sign_in(), f"cannot sign in to {server}")
    stdout.write(f"Signed in to {server}. The tokens are in {stored.folder}.\n")
    return 0


@click.command(help="Revoke and delete the tokens that `login` stored.")
@_SERVER
@_CONFIG
def logout(server: str, config: str | None) -> int:
    stdout, stored = claim_stdout(), _stored_login(server, config)
    had_any = _finished(stored.sign_out(), f"cannot sign out of {server}")
    stdout.write(f"Signed out of {server}.\n" if had_any else f"You were not signed in to {server}.\n")
    return 0


def _stored_login(server: str, config: str | None) -> StoredLogin:
    report_logs(with_tracebacks=False)
    with explained():
        from scripted_tool.sources import mcp
        from scripted_tool.sources.naming import command_name

        if config is None and "://" not in server:
            raise Problem(f"{server} is not a URL; for a server's name, add --mcp-config FILE")
        servers = mcp.load({"mcpServers": {"server": {"url": server}}} if config is None else config)
    for each in servers.servers:
        if each.name == command_name(server) or getattr(each.endpoint, "url", None) == server:
            if not isinstance(stored := getattr(each.endpoint, "auth", None), mcp.StoredLogin):
                raise Problem(f"{server} has no use for a login: it has a command, an Authorization header or no OAuth")
            return stored
    raise Problem(f"{config} has no server {server}; it has: {', '.join(each.name for each in servers.servers)}")


def _finished(work: Coroutine[Any, Any, T], failure: str) -> T:
    import asyncio

    from mcp.client.oauth import OAuthError, PreRegistrationRequiredError

    try:
        with explained(failure):
            return asyncio.run(work)
    except PreRegistrationRequiredError as error:
        advice = 'register one, and add "oauth": {"clientId": ..., "redirectUri": ...} to its entry in a config file'
        raise Problem(f"{failure}: {error.issuer} does not register clients; {advice}") from error
    except OAuthError as error:
        raise Problem(f"{failure}: {error}") from error
