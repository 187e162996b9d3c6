"""Makes one `ScriptedTool` of all that the options name. A source's packages are imported only if it is named."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from scripted_tool.cli.problems import Problem, explained
from scripted_tool.cli.selection import selected
from scripted_tool.cli.setup import Rules, Setup
from scripted_tool.cli.targets import targets
from scripted_tool.cli.values import filled_in, pairs
from scripted_tool.definition import Tool, ToolDef
from scripted_tool.durable.store import RunStore, StoredRun
from scripted_tool.sources.native import is_native
from scripted_tool.tool import ScriptedTool, ScriptedToolBuilder

if TYPE_CHECKING:
    from scripted_tool.sources.mcp import Server
    from scripted_tool.workspace import Workspace

T = TypeVar("T")
_DEFAULT_NAME = "run_script"
_API_OPTIONS = ("api_read_only", "api_idempotent", "rate_limit", "allow_slashes", "multi_segment", "allow_redirects")
_LABEL = "command line"


def assemble(setup: Setup) -> ScriptedTool:
    return restricted(gather(setup), setup)


def gather(setup: Setup, *, store_must_exist: bool = False) -> ScriptedTool:
    return Sources(setup, store_must_exist=store_must_exist).tool()


class Sources:
    """All that the options name. Connections last until the command ends. `wait` is that of `mcp.load`."""

    def __init__(self, setup: Setup, *, store_must_exist: bool = False, wait: float | None = None) -> None:
        self._setup = setup
        self._store = None if setup.store is None else open_store(setup.store, must_exist=store_must_exist)
        self._host, others = _python_tools(setup.tools)
        others += [(path, _mcp_servers(path, wait)) for path in setup.mcp_config]
        others += _apis(setup)
        if setup.names_code_tools:
            with explained():
                from scripted_tool.cli import code_tools

                others += code_tools.load_all(setup)
        #: Each with the place that named it.
        self.groups: list[tuple[str, Iterable[Any]]] = []
        for place, found in others:
            with explained(place):
                self.groups += [(place, group) for group in _groups(found)]

    def tool(self) -> ScriptedTool:
        """With every tool that they have now, before any rule applies."""
        host, setup = self._host, self._setup
        with explained():
            tool = _extended(host, self.groups, setup) if self.groups or setup.env or setup.limits else host
            return tool if self._store is None else tool.to_builder().store(self._store).build()


def restricted(
    tool: ScriptedTool, setup: Setup, resumed: StoredRun | None = None, *, has_changed: bool = False
) -> ScriptedTool:
    """A stored run keeps the rules that it began with, so that leaving out `--ask` later lets nothing through.

    Once the list of tools `has_changed`, a pattern that matches none of them is no longer a typo.
    """
    rule_sets = [setup.rules]
    with explained():
        places = targets(setup) if tool.store.is_lasting else {}
        if resumed is not None and (began := tool.store.labels(resumed).get(_LABEL)):
            if missing := [option for option in began["options"] if option not in setup.options_to_repeat]:
                raise Problem(f"run {resumed.run_id!r} began with {', '.join(missing)}; give the same again")
            if changed := ", ".join(option for option in places if places[option] != began["targets"][option]):
                raise Problem(f"run {resumed.run_id!r} did not begin with this {changed}; give what it began with")
            rule_sets.append(Rules(**began["rules"]))
        kept = selected(tool.tools, rule_sets, is_whole=not (tool.notices or has_changed))
        if not tool.store.is_lasting and tuple(kept) == tool.tools:
            return tool
        label = {"rules": setup.rules._asdict(), "options": setup.options_to_repeat, "targets": places}
        return tool.to_builder(kept).label(_LABEL, label).build()


def open_store(location: str, *, must_exist: bool = False) -> RunStore:
    location = filled_in("--store", location)
    if must_exist and "://" not in location and not os.path.exists(location):
        raise Problem("--store: there is no such file")
    with explained("--store"):
        return _closed_at_exit(RunStore(location))


def workspace_of(setup: Setup) -> Workspace | None:
    if not setup.names_files:
        return None
    from scripted_tool.cli.workspaces import open_workspace

    return open_workspace(setup)


def _extended(host: ScriptedTool, groups: list[tuple[str, Iterable[Any]]], setup: Setup) -> ScriptedTool:
    builder = host.to_builder().limits(replace(host.limits, **dict[str, Any](setup.limits)))
    for place, group in groups:
        with explained(place):
            builder.tools(group)
    for name, value in pairs("--env", setup.env, "=").items():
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
            others.append((place, found))
        elif hosts:
            raise Problem(f"{place}: a second ScriptedTool, with its own limits and approval hook; combine the two")
        else:
            hosts.append(found)
    return hosts[0] if hosts else ScriptedTool.builder(_DEFAULT_NAME).build(), others


def _groups(found: object) -> Iterator[Iterable[Any]]:
    """What `builder.tools` takes. A list may hold sources, and other lists."""
    is_pair = isinstance(found, tuple) and len(found) == 2 and isinstance(found[0], ToolDef)
    if is_pair or isinstance(found, Tool) or is_native(found) or (callable(found) and not isinstance(found, type)):
        yield [found]
    elif isinstance(found, Iterable) and (hasattr(found, "notices") or hasattr(found, "on_change")):
        yield _closed_at_exit(found)
    elif isinstance(found, Iterable) and not isinstance(found, str | bytes | Mapping):
        for item in _closed_at_exit(found):
            yield from _groups(item)
    else:
        kind = type(found).__name__
        raise TypeError(f"expected a ScriptedTool, a builder, a function, a list of tools or a factory, not {kind}")


def _mcp_servers(path: str, wait: float | None) -> Iterable[Tool]:
    with explained():
        from scripted_tool.sources import mcp

        servers = mcp.load(path, wait=wait)
        for server in servers.servers:
            _refuse_own_entry(Path(path).expanduser(), server)
        return servers


def _refuse_own_entry(config: Path, server: Server) -> None:
    """Given the client's own file, each gateway would start another."""
    words = [word for arg in getattr(server.endpoint, "args", ()) for word in arg.split("=", 1)]
    for option, value in pairwise(words):
        named = Path(getattr(server.endpoint, "cwd", None) or "", os.path.expanduser(value))
        if option == "--mcp-config" and named.exists() and named.samefile(config):
            raise Problem(
                f"{config}: the server {server.name!r} reads this same file; move the others to one of their own"
            )


def _apis(setup: Setup) -> list[tuple[str, object]]:
    if (setup.base_url or setup.header or setup.query) and len(setup.openapi) != 1:
        raise Problem("--base-url, --header and --query go with exactly one --openapi; for more APIs, use --tools")
    given = {name: value for name in _API_OPTIONS if (value := getattr(setup, name))}
    if given and len(setup.openapi) != 1:
        raise Problem(f"--{min(given).replace('_', '-')} goes with exactly one --openapi; for more APIs, use --tools")
    options = {name.removeprefix("api_"): value for name, value in given.items()}
    base_url = setup.base_url and filled_in("--base-url", setup.base_url)
    headers = {name: value.strip() for name, value in pairs("--header", setup.header, ":").items()}
    query = pairs("--query", setup.query, "=")
    apis: list[tuple[str, object]] = []
    for spec in setup.openapi:
        with explained():
            from scripted_tool.sources import openapi

            apis.append((spec, openapi.load(spec, base_url=base_url, headers=headers, query=query, **options)))
    return apis


def _closed_at_exit(found: T) -> T:
    if callable(close := getattr(found, "close", None)):
        click.get_current_context().call_on_close(close)
    return found
