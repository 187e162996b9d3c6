"""The `mcpServers` file that MCP clients share."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from scripted_tool.sources.documents import DocumentError, expect, member, parse_json, refuse_unknown_keys
from scripted_tool.sources.mcp.connect import http, stdio
from scripted_tool.sources.mcp.server import Server
from scripted_tool.sources.mcp.servers import Servers

_URL_KEYS = ("url", "serverUrl", "httpUrl")
_COMMON_KEYS = ("type", "transport", "transportType", "disabled", "enabled")
# What other clients keep in the same file for their own interfaces.
_IGNORED_KEYS = ("alwaysAllow", "autoApprove", "description", "gallery", "name", "timeout", "trust", "version")
_REFERENCE = re.compile(r"\$\{([^}]*)\}")
_VARIABLE = re.compile(r"(?:env:)?(\w+)(?::-(.*))?", re.DOTALL)


def load(config: str | os.PathLike[str] | Mapping[str, Any]) -> Servers:
    """The servers in a JSON file, or in its parsed form. Raises `ValueError` for a mistake in it."""
    try:
        if isinstance(config, Mapping):
            return _servers(dict(config))
        # Numbers become arguments and variables, so they stay as written: 3.10 is not 3.1.
        return _servers(parse_json(Path(config).read_bytes(), parse_int=str, parse_float=str))
    except DocumentError as error:
        raise DocumentError(f"{'MCP config' if isinstance(config, Mapping) else config}: {error}") from None


def _servers(document: object) -> Servers:
    top = expect(document, dict, "the top level")
    keys = [key for key in ("mcpServers", "servers") if key in top]
    if len(keys) != 1:
        raise DocumentError('expected one "mcpServers" object: {"mcpServers": {"NAME": {"command": ...}}}')
    servers = []
    for name, entry in expect(top[keys[0]], dict, f"`{keys[0]}`").items():
        try:
            if not member(expect(entry, dict, "its entry"), "disabled", False) and member(entry, "enabled", True):
                servers.append(_server(name, entry))
        except ValueError as error:
            raise DocumentError(f"server {name!r}: {error}") from None
    return Servers(servers)


def _server(name: str, entry: dict[str, Any]) -> Server:
    refuse_unknown_keys(entry, ("command", "args", "env", "cwd", "headers", *_URL_KEYS, *_COMMON_KEYS, *_IGNORED_KEYS))
    targets = [key for key in ("command", *_URL_KEYS) if entry.get(key)]
    if len(targets) != 1:
        raise DocumentError("needs either `command` or `url`")
    is_local = targets == ["command"]
    target = _text(entry[targets[0]], f"`{targets[0]}`").strip()
    kind = member(entry, "type", "") or member(entry, "transport", "") or member(entry, "transportType", "")
    if re.sub("[-_ ]", "", kind.lower()) not in (("", "stdio") if is_local else ("", "http", "streamablehttp")):
        raise DocumentError(f"type {kind!r} is not supported with `{targets[0]}`; use stdio or streamable HTTP")
    for key in ("headers",) if is_local else ("args", "env", "cwd"):
        if entry.get(key):
            raise DocumentError(f"`{key}` has no effect with `{targets[0]}`")
    if not is_local:
        return http(target, headers=_texts(entry, "headers"), name=name)
    args = [_text(arg, "each of `args`") for arg in member(entry, "args", list[object]())]
    cwd = os.path.expanduser(_text(member(entry, "cwd", ""), "`cwd`"))
    return stdio(os.path.expanduser(target), args, env=_texts(entry, "env"), cwd=cwd, name=name)


def _texts(entry: dict[str, Any], key: str) -> dict[str, str]:
    return {name: _text(value, f"`{key}.{name}`") for name, value in member(entry, key, dict[str, object]()).items()}


def _text(value: object, what: str) -> str:
    """With `${NAME}`, `${NAME:-default}` and `${env:NAME}` filled in from the host's environment."""
    if isinstance(value, bool | int | float):
        return str(value).lower()
    return _REFERENCE.sub(_filled_in, expect(value, str, what))


def _filled_in(reference: re.Match[str]) -> str:
    variable = _VARIABLE.fullmatch(reference[1])
    if variable is None:
        raise DocumentError(f"{reference[0]} is not supported; use ${{NAME}} for an environment variable")
    name, default = variable.groups()
    if default is not None:
        return os.environ.get(name) or default
    if name not in os.environ:
        raise DocumentError(f"the environment variable {name} is not set")
    return os.environ[name]
