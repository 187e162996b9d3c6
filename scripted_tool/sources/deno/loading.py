"""Turns folders and source text into tools."""

from __future__ import annotations

import logging
import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any, TypeAlias

from scripted_tool.definition import Tool, ToolDef
from scripted_tool.sources.deno import metadata
from scripted_tool.sources.deno.call import CodeTool
from scripted_tool.sources.deno.configuration import Configuration
from scripted_tool.sources.deno.grants import DEFAULT_MEMORY, Grants
from scripted_tool.sources.deno.program import Program
from scripted_tool.sources.documents import DocumentError
from scripted_tool.sources.naming import command_name, command_names
from scripted_tool.spelling import command_key

#: For one tool, its hosts. For a folder of tools, the hosts of each by its name.
Hosts: TypeAlias = Sequence[str] | Mapping[str, Sequence[str]]

_log = logging.getLogger("scripted_tool")


@dataclass(frozen=True)
class CodeTools:
    """Tools for `builder.tools(...)`."""

    tools: tuple[Tool, ...]
    #: For each folder that has no command, why not.
    refused: Mapping[str, str]

    def __iter__(self) -> Iterator[Tool]:
        return iter(self.tools)

    def __len__(self) -> int:
        return len(self.tools)


def load(
    folder: str | os.PathLike[str],
    config: Mapping[str, Any] | None = None,
    *,
    allow_net: Hosts = (),
    allow_import: Hosts = (),
    read_only: bool | Collection[str] = False,
    timeout: float | None = None,
    max_memory: int = DEFAULT_MEMORY,
    node_location: str | None = None,
) -> CodeTools:
    """One tool folder, or a folder of them. Then `config`, `allow_net` and `allow_import` are keyed by tool name.

    A `read_only` tool may write no file. `timeout` (seconds) and `max_memory` (bytes) are for one call.
    """
    top = Path(os.path.abspath(folder))
    if metadata.looks_like_a_tool(top):
        folders = [top]
        config = {top.name: config or {}}
        allow_net, allow_import = (
            hosts if isinstance(hosts, Mapping) else {top.name: hosts} for hosts in (allow_net, allow_import)
        )
    else:
        folders = [each for each in sorted(top.iterdir()) if _may_be_a_tool(each)]
    if not folders:
        raise DocumentError(f"{folder} has no {metadata.METADATA} and {metadata.ENTRY}, nor any folder that has")
    names = dict(zip(folders, command_names(each.name for each in folders), strict=True))
    configs = _by_tool("config", config, names)
    nets, imports = _by_tool("allow_net", allow_net, names), _by_tool("allow_import", allow_import, names)
    readers = names if read_only is True else _by_tool("read_only", dict.fromkeys(read_only or ()), names)
    tools, refused = [], {}
    for path, name in names.items():
        grants = Grants(nets.get(path, ()), imports.get(path, ()), max_memory, node_location)
        try:
            files = metadata.read_files(path)
            definition, declared = metadata.read_metadata(name, files[metadata.METADATA])
            definition = replace(definition, read_only=path in readers, timeout=timeout)
            callback = _callback(files, metadata.ENTRY, declared, configs.get(path, {}), grants)
            tools.append(Tool(definition, callback, "code" if path == top else command_name(top.name)))
        except (DocumentError, OSError) as error:
            refused[path.name] = str(error)
            _log.warning("refused the code tool %s: %s", path.name, error)
    return CodeTools(tuple(tools), refused)


def inline(
    name: str,
    files: str | Mapping[str, str | bytes],
    entry: str = metadata.ENTRY,
    *,
    description: str = "",
    parameters: Mapping[str, Any] | None = None,
    result: Mapping[str, Any] | None = None,
    configurations: Mapping[str, Any] | None = None,
    config: Mapping[str, Any] | None = None,
    allow_net: Sequence[str] = (),
    allow_import: Sequence[str] = (),
    read_only: bool = False,
    timeout: float | None = None,
    max_memory: int = DEFAULT_MEMORY,
    node_location: str | None = None,
) -> Tool:
    """A tool from its source: the text of `entry`, or several files by name. Raises `ValueError` if it is unusable."""
    sources = {entry: files} if isinstance(files, str) else files
    code = {_code_path(path): text.encode() if isinstance(text, str) else text for path, text in sources.items()}
    if _code_path(entry) not in code:
        raise ValueError(f"{name}: the entry point {entry!r} is not among the files: {', '.join(code)}")
    grants = Grants(allow_net, allow_import, max_memory, node_location)
    try:
        callback = _callback(code, _code_path(entry), configurations, config or {}, grants)
    except DocumentError as error:
        raise DocumentError(f"{name}: {error}") from None
    definition = ToolDef(
        name, description, parameters or {}, output_schema=result, read_only=read_only, timeout=timeout
    )
    return Tool(definition, callback)


def _callback(files: dict[str, bytes], entry: str, declared: object, config: Any, grants: Grants) -> CodeTool:
    metadata.check_entry(entry, files[entry])
    return CodeTool(Program(files, entry), Configuration(declared, config), grants)


def _may_be_a_tool(path: Path) -> bool:
    if path.name.startswith(".") or not path.is_dir():
        return False
    return not os.access(path, os.R_OK) or metadata.looks_like_a_tool(path)


def _by_tool(what: str, given: Any, names: Mapping[Path, str]) -> dict[Path, Any]:
    """A setting for each tool that has one, named by its folder or its command."""
    if given and not isinstance(given, Mapping):
        raise TypeError(f"for a folder of tools, {what} must be a mapping from each tool's name")
    paths = {command_key(name): path for path, name in names.items()}
    exact = {path.name: path for path in names}
    found = {}
    for key, value in dict(given or {}).items():
        if (path := exact.get(key) or paths.get(command_key(key))) is None:
            raise ValueError(f"{what} is keyed by tool, and there is no {key!r} among: {', '.join(names.values())}")
        found[path] = value
    return found


def _code_path(name: str) -> str:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise ValueError(f"{name!r} cannot be a source file's name: it must be relative, without '..'")
    return str(path)
