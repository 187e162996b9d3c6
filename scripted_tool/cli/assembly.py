"""Makes one `ScriptedTool` of all that the options name. A source's packages are imported only if it is named."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from string import Template
from typing import Any, TypeVar

import click

from scripted_tool.builder import ScriptedToolBuilder
from scripted_tool.cli.problems import Problem, explained
from scripted_tool.cli.selection import selected
from scripted_tool.definition import Tool, ToolDef
from scripted_tool.tool import ScriptedTool

T = TypeVar("T")
_DEFAULT_NAME = "run_script"


@dataclass(frozen=True)
class Setup:
    """The options that every command with tools takes."""

    tools: Sequence[str]
    mcp_config: Sequence[str]
    openapi: Sequence[str]
    base_url: str | None
    header: Sequence[str]
    query: Sequence[str]
    env: Sequence[str]
    read_only: bool
    allow: Sequence[str]
    deny: Sequence[str]
    #: Only those that were given.
    limits: Mapping[str, float]


def assemble(setup: Setup) -> ScriptedTool:
    """Connections last until the command ends."""
    host, others = _python_tools(setup.tools)
    others += [(path, _mcp_servers(path)) for path in setup.mcp_config]
    others += _apis(setup)
    with explained():
        tool = _extended(host, others, setup) if others or setup.env or setup.limits else host
        kept = selected(tool.tools, read_only=setup.read_only, allow=setup.allow, deny=setup.deny)
        return tool if len(kept) == len(tool.tools) else tool.to_builder(kept).build()


def _extended(host: ScriptedTool, others: list[tuple[str, object]], setup: Setup) -> ScriptedTool:
    builder = host.to_builder().limits(replace(host.limits, **dict[str, Any](setup.limits)))
    for place, found in others:
        with explained(place):
            builder.tools(_as_tools(found))
    for name, value in _pairs("--env", setup.env, "=").items():
        builder.env(name, value)
    return builder.build()


def _python_tools(references: Sequence[str]) -> tuple[ScriptedTool, list[tuple[str, object]]]:
    """The host's own `ScriptedTool`, whose settings and approval hook then cover every tool, and all the rest."""
    hosts: list[ScriptedTool] = []
    others: list[tuple[str, object]] = []
    for reference in references:
        from scripted_tool.cli.modules import resolve

        found, place = resolve(reference), f"--tools {reference}"
        if isinstance(found, ScriptedToolBuilder):
            with explained(place):
                found = found.build()
        if not isinstance(found, ScriptedTool):
            others.append((place, _closed_at_exit(found)))
        elif hosts:
            raise Problem(f"{place}: a second ScriptedTool, with its own limits and approval hook; combine the two")
        else:
            hosts.append(found)
    return hosts[0] if hosts else ScriptedTool.builder(_DEFAULT_NAME).build(), others


def _as_tools(found: object) -> Iterable[Any]:
    is_pair = isinstance(found, tuple) and len(found) == 2 and isinstance(found[0], ToolDef)
    if is_pair or isinstance(found, Tool) or (callable(found) and not isinstance(found, type)):
        return [found]
    if not isinstance(found, Iterable) or isinstance(found, str | bytes | Mapping):
        kind = type(found).__name__
        raise TypeError(f"expected a ScriptedTool, a builder, a function, a list of tools or a factory, not {kind}")
    return [
        tool
        for item in found
        for tool in (_closed_at_exit(item) if isinstance(item, Iterable) and _is_group(item) else [item])
    ]


def _is_group(item: object) -> bool:
    """Such as an MCP server in a list of tools. A tuple is a definition with its callback."""
    return not isinstance(item, tuple | str | bytes | Mapping)


def _mcp_servers(path: str) -> Iterable[Tool]:
    with explained():
        from scripted_tool.sources import mcp

        return _closed_at_exit(mcp.load(path))


def _apis(setup: Setup) -> list[tuple[str, object]]:
    if (setup.base_url or setup.header or setup.query) and len(setup.openapi) != 1:
        raise Problem("--base-url, --header and --query go with exactly one --openapi; for more APIs, use --tools")
    base_url = setup.base_url and _filled_in("--base-url", setup.base_url)
    headers = {name: value.strip() for name, value in _pairs("--header", setup.header, ":").items()}
    query = _pairs("--query", setup.query, "=")
    apis: list[tuple[str, object]] = []
    for spec in setup.openapi:
        with explained():
            from scripted_tool.sources import openapi

            apis.append((spec, _closed_at_exit(openapi.load(spec, base_url=base_url, headers=headers, query=query))))
    return apis


def _closed_at_exit(found: T) -> T:
    if callable(close := getattr(found, "close", None)):
        click.get_current_context().call_on_close(close)
    return found


def _pairs(option: str, texts: Iterable[str], separator: str) -> dict[str, str]:
    """Messages leave the values out: they may be secrets."""
    pairs: dict[str, str] = {}
    for text in texts:
        name, found, value = text.partition(separator)
        if not found or not name:
            raise Problem(f"{option} takes NAME{separator}VALUE")
        if name in pairs:
            raise Problem(f"{option} {name} is given twice")
        pairs[name] = _filled_in(f"{option} {name}", value)
    return pairs


def _filled_in(place: str, text: str) -> str:
    """With `$NAME` and `${NAME}` read from the environment, so that secrets stay off the command line."""
    try:
        return Template(text).substitute(os.environ)
    except KeyError as error:
        raise Problem(f"{place}: the environment variable {error.args[0]} is not set") from None
    except ValueError:
        raise Problem(f"{place}: write $NAME or ${{NAME}} for a variable, and $$ for a dollar sign") from None
