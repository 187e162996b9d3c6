"""`--code-tools`, with what the host gives and grants to each tool."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from scripted_tool.cli.problems import Problem, explained
from scripted_tool.cli.setup import Setup
from scripted_tool.cli.values import pairs
from scripted_tool.sources import deno
from scripted_tool.sources.deno.loading import tool_folders
from scripted_tool.sources.documents import parse_json
from scripted_tool.sources.naming import command_name
from scripted_tool.support.spelling import command_key


@dataclass
class _Given:
    config: dict[str, Any] = field(default_factory=dict)
    net: list[str] = field(default_factory=list)
    imports: list[str] = field(default_factory=list)
    npm: str | None = None
    read_only: bool = False


def load_all(setup: Setup) -> list[tuple[str, object]]:
    """Each folder with its tools."""
    given = _given(setup)
    loaded: list[tuple[str, object]] = [(folder, _load(folder, given)) for folder in setup.code_tools]
    if given:
        raise Problem(f"no folder of --code-tools has a tool named {next(iter(given))!r}")
    return loaded


def _given(setup: Setup) -> dict[str, _Given]:
    given: dict[str, _Given] = defaultdict(_Given)
    for name, value in pairs("--code-config", setup.code_config, "=").items():
        tool, _, key = name.removesuffix(":").partition(".")
        if not key:
            raise Problem("--code-config takes TOOL.KEY=TEXT or TOOL.KEY:=JSON")
        with explained(f"--code-config {tool}.{key}"):
            given[_key(tool)].config[key] = parse_json(os.fsencode(value)) if name.endswith(":") else value
    for tool, host in _grants("--allow-net", setup.allow_net):
        given[_key(tool)].net.append(host)
    for tool, host in _grants("--allow-import", setup.allow_import):
        given[_key(tool)].imports.append(host)
    for tool, registry in pairs("--allow-npm", setup.allow_npm, "=").items():
        given[_key(tool)].npm = registry
    for tool in setup.code_read_only:
        given[_key(tool)].read_only = True
    return given


def _grants(option: str, texts: Iterable[str]) -> Iterable[tuple[str, str]]:
    for text in texts:
        tool, _, host = text.partition("=")
        if not tool or not host:
            raise Problem(f"{option} takes TOOL=HOST: a host is granted to one tool")
        yield tool, host


def _load(folder: str, given: dict[str, _Given]) -> deno.CodeTools:
    """Takes out of `given` what is for this folder's tools, so that nothing goes to two tools of one name."""
    top, folders = tool_folders(folder)
    own = {each.name: given.pop(_key(each.name)) for each in folders if _key(each.name) in given}
    configs = {name: each.config for name, each in own.items()}
    tools = deno.load(
        top,
        configs.get(top.name) if top in folders else configs,
        allow_net={name: each.net for name, each in own.items()},
        allow_import={name: each.imports for name, each in own.items()},
        allow_npm={name: each.npm for name, each in own.items() if each.npm is not None},
        read_only=[name for name, each in own.items() if each.read_only],
    )
    if not tools:
        raise Problem(f"--code-tools {folder}: it has no usable tool")
    return tools


def _key(name: str) -> str:
    return command_key(command_name(name))
