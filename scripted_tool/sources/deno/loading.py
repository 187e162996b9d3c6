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
from scripted_tool.support.spelling import command_key
from shell import WatchedChild

#: For one tool, its hosts. For a folder of tools, the hosts of each by its name.
Hosts: TypeAlias = Sequence[str] | Mapping[str, Sequence[str]]

_log = logging.getLogger("scripted_tool")


@dataclass(frozen=True)
class CodeTools:
    """Tools for `builder.tools(...)`."""

    #: One for each folder that loaded.
    tools: tuple[Tool, ...]
    #: For each folder that has no command, why not.
    refused: Mapping[str, str]

    def __iter__(self) -> Iterator[Tool]:
        return iter(self.tools)

    def __len__(self) -> int:
        return len(self.tools)

    def __getitem__(self, index: int) -> Tool:
        return self.tools[index]

    def __repr__(self) -> str:
        names = [tool.definition.name for tool in self.tools]
        return f"<CodeTools {names} for builder.tools(...); refused: {dict(self.refused)}>"


class InlineTool(Tool):
    """`builder.tool` takes it, and so does `builder.tools`, as from any source."""

    def __iter__(self) -> Iterator[Tool]:
        yield self


def load(
    folder: str | os.PathLike[str],
    config: Mapping[str, Any] | None = None,
    *,
    allow_net: Hosts = (),
    allow_import: Hosts = (),
    allow_npm: str | Mapping[str, str] | None = None,
    read_only: bool | Collection[str] = False,
    timeout: float | None = None,
    max_memory: int = DEFAULT_MEMORY,
    node_location: str | None = None,
) -> CodeTools:
    """Load the TypeScript tools of one tool folder, or of a folder of them: `builder.tools(deno.load("tools/"))`.

    For a folder of them, `config` and each `allow_…` are keyed by tool name.

    Args:
        folder: Its name is the command's.
        config: The tool's configuration, which is checked against its `configurations`.
        allow_net: The hosts that it may connect to.
        allow_import: The hosts that it may import modules from.
        allow_npm: The URL of the registry that its `npm:` packages come from.
        read_only: Whether it changes nothing, and so may write no file; or the names of the tools that are so.
        timeout: The most seconds for one call.
        max_memory: The most bytes for one call's process.
        node_location: The value of `SHINKAI_NODE_LOCATION`.

    Raises:
        ValueError: The one tool is unusable. In a folder of them the rest load, and `refused` says why it did not.
    """
    _require_linux()
    top, folders = tool_folders(folder)
    names = dict(zip(folders, command_names(each.name for each in folders), strict=True))
    configs = {top: config or {}} if top in names else _by_tool("config", config, names)

    def granted(what: str, given: object) -> dict[Path, Any]:
        return {top: given} if top in names and not isinstance(given, Mapping) else _by_tool(what, given, names)

    nets, imports = granted("allow_net", allow_net), granted("allow_import", allow_import)
    npms = granted("allow_npm", allow_npm)
    readers = names if read_only is True else _by_tool("read_only", _marks(read_only or ()), names)
    tools, refused = [], {}
    for path, name in names.items():
        grants = Grants(nets.get(path, ()), imports.get(path, ()), npms.get(path), max_memory, node_location)
        try:
            files = metadata.read_files(path)
            definition, declared = metadata.read_metadata(name, files[metadata.METADATA])
            definition = replace(definition, read_only=path in readers, timeout=timeout)
            callback = _callback(files, metadata.ENTRY, declared, configs.get(path, {}), grants)
            tools.append(Tool(definition, callback, "code" if path == top else command_name(top.name)))
        except (DocumentError, OSError) as error:
            if path == top:
                raise DocumentError(f"{path.name}: {error}") from None
            refused[path.name] = str(error)
            _log.warning("refused the code tool %s: %s", path.name, error)
    return CodeTools(tuple(tools), refused)


def tool_folders(folder: str | os.PathLike[str]) -> tuple[Path, list[Path]]:
    """The folder in full, and the tools' folders: itself, or those in it."""
    top = Path(os.path.abspath(os.path.expanduser(folder)))
    if top.is_file():
        raise DocumentError(f"{folder} is a file; name the tool's folder")
    found = [top] if metadata.looks_like_a_tool(top) else sorted(filter(_may_be_a_tool, top.iterdir()))
    if not found:
        raise DocumentError(f"{folder} has no {metadata.METADATA} and {metadata.ENTRY}, nor any folder that has")
    return top, found


def inline(
    name: str,
    files: str | Mapping[str, str | bytes],
    entry: str | None = None,
    *,
    description: str = "",
    parameters: Mapping[str, Any] | None = None,
    result: Mapping[str, Any] | None = None,
    configurations: Mapping[str, Any] | None = None,
    config: Mapping[str, Any] | None = None,
    allow_net: Sequence[str] = (),
    allow_import: Sequence[str] = (),
    allow_npm: str | None = None,
    read_only: bool = False,
    timeout: float | None = None,
    max_memory: int = DEFAULT_MEMORY,
    node_location: str | None = None,
) -> InlineTool:
    """A tool from its source text, or from files by name. Raises `ValueError` if it is unusable.

    `entry` is the file that has `run`: unless given, the only one, or else tool.ts. `parameters`, `result` and
    `configurations` are JSON Schemas. The rest is as for `load`: `timeout` is in seconds, and `max_memory` in bytes.
    """
    _require_linux()
    sources = {entry or metadata.ENTRY: files} if isinstance(files, str) else files
    is_code = isinstance(sources, Mapping) and all(isinstance(text, str | bytes) for text in sources.values())
    if not isinstance(name, str) or not is_code:
        raise TypeError("write inline(NAME, SOURCE), or inline(NAME, {'main.ts': SOURCE, ...}, entry='main.ts')")
    entry = entry or (next(iter(sources)) if len(sources) == 1 else metadata.ENTRY)
    code = {_code_path(path): text.encode() if isinstance(text, str) else text for path, text in sources.items()}
    if _code_path(entry) not in code:
        raise ValueError(f"{name}: the entry point {entry!r} is not among the files: {', '.join(code)}; set entry=")
    grants = Grants(allow_net, allow_import, allow_npm, max_memory, node_location)
    try:
        callback = _callback(code, _code_path(entry), configurations, config or {}, grants)
    except DocumentError as error:
        raise DocumentError(f"{name}: {error}") from None
    definition = ToolDef(
        name, description, parameters or {}, output_schema=result, read_only=read_only, timeout=timeout
    )
    return InlineTool(definition, callback)


def _require_linux() -> None:
    if not WatchedChild.is_supported():
        raise ValueError(
            "code tools need Linux with /proc, since nothing else can hold them to their memory limit and file quota;"
            " run the host in a Linux container"
        )


def _callback(files: dict[str, bytes], entry: str, declared: object, config: Any, grants: Grants) -> CodeTool:
    metadata.check_entry(entry, files[entry], has_npm=grants.npm is not None)
    return CodeTool(Program(files, entry), Configuration(declared, config), grants)


def _may_be_a_tool(path: Path) -> bool:
    if path.name.startswith(".") or not path.is_dir():
        return False
    return not os.access(path, os.R_OK) or metadata.looks_like_a_tool(path)


def _by_tool(what: str, given: Any, names: Mapping[Path, str]) -> dict[Path, Any]:
    """A setting for each tool that has one, named by its folder or its command."""
    advice = f"write {what}={{{next(iter(names.values()))!r}: ...}}"
    if given and not isinstance(given, Mapping):
        raise TypeError(f"for a folder of tools, {what} must be a mapping from each tool's name; {advice}")
    paths = {command_key(name): path for path, name in names.items()}
    exact = {path.name: path for path in names}
    found = {}
    for key, value in dict(given or {}).items():
        if (path := exact.get(key) or paths.get(command_key(key))) is None:
            listed = ", ".join(names.values())
            raise ValueError(f"{what} is keyed by tool, and there is no {key!r} among: {listed}; {advice}")
        found[path] = value
    return found


def _marks(names: Collection[str]) -> dict[str, bool]:
    """From one name, a list, or a mapping like those of the other settings."""
    names = [names] if isinstance(names, str) else names
    return {name: True for name in names if not isinstance(names, Mapping) or names[name]}


def _code_path(name: str) -> str:
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise ValueError(f"{name!r} cannot be a source file's name: it must be relative, without '..'")
    return str(path)
