"""The ways to name one server. `Options` has what they all take."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias, Unpack
from urllib.parse import urlsplit

import httpx2

from scripted_tool.sources.mcp.local import Local
from scripted_tool.sources.mcp.remote import Remote
from scripted_tool.sources.mcp.server import Options, Server
from scripted_tool.sources.outgoing import checked_headers
from shell import check_batch_arguments

#: Fixed, or a function of the run's `context`.
Values: TypeAlias = Mapping[str, str] | Callable[[Any], Mapping[str, str]] | None
Auth: TypeAlias = httpx2.Auth | Callable[[Any], httpx2.Auth | None] | None


def stdio(
    command: str | os.PathLike[str],
    args: Sequence[str | os.PathLike[str]] = (),
    *,
    env: Values = None,
    cwd: str | os.PathLike[str] | None = None,
    name: str | None = None,
    **options: Unpack[Options],
) -> Server:
    """A server run as a subprocess. Of the host's environment it gets only `PATH`, `HOME` and the like, plus `env`.

    If `env` is a function of the run's context, each set of variables gets a process of its own.
    """
    return Server(name, local(command, args, env, cwd), **options)


def http(
    url: str, *, headers: Values = None, auth: Auth = None, name: str | None = None, **options: Unpack[Options]
) -> Server:
    """A server reached over streamable HTTP, or over SSE if it has only that.

    `headers` and `auth` may be functions of the run's context, which are called for each call. Without `session`,
    each set of headers gets a session of its own.
    """
    return Server(name, remote(url, headers, auth, options), **options)


def sse(
    url: str, *, headers: Values = None, auth: Auth = None, name: str | None = None, **options: Unpack[Options]
) -> Server:
    """`http`, for a server that is known to have only the older SSE transport."""
    return Server(name, remote(url, headers, auth, options, is_sse=True), **options)


def local(
    command: str | os.PathLike[str],
    args: Sequence[str | os.PathLike[str]],
    env: Values,
    cwd: str | os.PathLike[str] | None,
) -> Local:
    if isinstance(args, str):
        raise TypeError(f"args must be a list, such as {shlex.split(args)!r}")
    program = os.fspath(command)
    if not args and " " in program and not shutil.which(program) and not os.path.isabs(program):
        raise ValueError(f"{program.split()[0]!r}: `command` is only the program; put its arguments in `args`")
    variables = env if callable(env) else dict(env or {})
    words = [os.fspath(arg) for arg in args]
    check_batch_arguments(program, words)
    return Local(program, words, variables, os.fspath(cwd) if cwd else None)


def remote(url: str, headers: Values, auth: Auth, options: Options, *, is_sse: bool = False) -> Remote:
    if urlsplit(url).scheme not in ("http", "https"):
        raise ValueError("an MCP server's URL must start with http:// or https://")
    if callable(auth) and options.get("session") is None:
        raise ValueError("where `auth` is a function of the context, `session` must name each user")
    return Remote(url, headers if callable(headers) else checked_headers(headers), auth, is_sse)
