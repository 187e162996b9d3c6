"""The config files that MCP clients write. Each client keeps its servers under a key of its own."""

from __future__ import annotations

import json
import os
import tomllib
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from scripted_tool.sources.documents import DocumentError, expect, parse_json
from scripted_tool.sources.mcp.config_entries import Entry
from scripted_tool.sources.mcp.config_variables import Unset, Variables
from scripted_tool.sources.mcp.narrowing import Narrowing, found_at
from scripted_tool.sources.mcp.server import Options, Server
from scripted_tool.sources.mcp.servers import Servers
from scripted_tool.support.log import log

_HOMES = ("mcpServers", "servers", "mcp_servers", "context_servers", "mcp.servers", "amp.mcpServers")
#: An editor keeps a project's settings in one of these, at the project's root.
_SETTINGS_FOLDERS = (".vscode", ".cursor", ".gemini", ".codex", ".zed", ".roo")


def load(
    config: str | os.PathLike[str] | Mapping[str, Any], *, wait: float | None = None, **options: Unpack[Options]
) -> Servers:
    """The servers in a client's JSON or TOML file, or in its parsed form. Raises `ValueError` for a mistake in it.

    A server that has not started after `wait` seconds is skipped, and tried again. The other options go to each server.
    """
    try:
        if isinstance(config, Mapping):
            return _servers(dict(config), Path.cwd(), wait, options)
        path = Path(config).expanduser().absolute()
        is_projects = path.parent.name in _SETTINGS_FOLDERS and path.parent.parent != Path.home()
        return _servers(_parsed(path), path.parent.parent if is_projects else Path.cwd(), wait, options)
    except DocumentError as error:
        raise DocumentError(f"{'MCP config' if isinstance(config, Mapping) else config}: {error}") from None


def _parsed(path: Path) -> object:
    """Numbers become arguments and variables, so they stay as written: 3.10 is not 3.1."""
    content = path.read_bytes()
    try:
        text = content.decode(json.detect_encoding(content))
        if path.suffix.lower() == ".toml":
            return tomllib.loads(text, parse_float=str)
        try:
            return parse_json(content, parse_int=str, parse_float=str)
        except DocumentError:
            if not text.lstrip().startswith(("{", "/")):
                raise
        import json5  # It reads comments and trailing commas, but far more slowly.

        return json5.loads(text, parse_int=lambda digits, **_: digits, parse_float=str, allow_duplicate_keys=False)
    except DocumentError:
        raise
    except UnicodeDecodeError as error:
        raise DocumentError(f"not UTF-8 at byte {error.start}; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        kind = "TOML" if isinstance(error, tomllib.TOMLDecodeError) else "JSON"
        raise DocumentError(f"not valid {kind}: {str(error).replace('<string>:', 'line ')}") from None


def _servers(document: object, folder: Path, wait: float | None, options: Options) -> Servers:
    top = expect(document, dict, "the top level")
    scopes = [top, *_this_project(top)]
    narrowing = Narrowing(scopes)
    variables = Variables(folder, [*found_at(top, "inputs"), *found_at(top, "mcp.inputs")])
    servers, unusable = [], {}
    for name, given in _entries(scopes).items():
        try:
            entry = Entry(name, given, variables)
            if entry.is_enabled and narrowing.keeps_server(name):
                narrow = partial(narrowing.kept_tools, name, *entry.tool_lists())
                servers.append(Server(name, entry.endpoint(), narrow, **entry.options() | options))
        except Unset as error:
            unusable[name] = f"server {name!r}: {error}"
        except ValueError as error:
            raise DocumentError(f"server {name!r}: {error}") from None
    for reason in unusable.values():
        if not servers:
            raise DocumentError(reason)
        log.warning("%s; going on without its tools", reason)
    return Servers(servers, wait=wait, unusable=unusable)


def _this_project(top: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Claude Code keeps each project's servers in the user's file, under the project's folder."""
    projects = {
        Path(folder): each
        for held in found_at(top, "projects")
        if isinstance(held, dict)
        for folder, each in held.items()
    }
    for folder in (Path.cwd(), *Path.cwd().parents):
        if isinstance(projects.get(folder), dict):
            yield projects[folder]
            return
    elsewhere = [str(folder) for folder, each in projects.items() if any(found_at(each, "mcpServers"))]
    if elsewhere and not top.get("mcpServers"):
        raise DocumentError(f"its servers belong to other folders; run in one of them: {', '.join(elsewhere)}")


def _entries(scopes: list[dict[str, Any]]) -> dict[str, Any]:
    """A project's server takes the place of the user's of the same name."""
    homes = []
    for scope in scopes:
        own = [expect(held, dict, f"`{path}`") for path in _HOMES for held in found_at(scope, path)]
        if sum(map(len, own)) > len({name for home in own for name in home}):
            raise DocumentError("one server is listed under two keys")
        homes += own
    # OpenCode's are right under `mcp`, where others keep settings.
    for held in found_at(scopes[0], "mcp") if not homes else ():
        if isinstance(held, dict) and all(isinstance(each, dict) for each in held.values()):
            homes.append(held)
    if not homes:
        raise DocumentError('expected one "mcpServers" object: {"mcpServers": {"NAME": {"command": ...}}}')
    return {name: entry for home in homes for name, entry in home.items()}
