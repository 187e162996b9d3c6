"""The settings outside a server's own entry with which clients turn servers and tools off."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

from scripted_tool.sources.documents import expect
from scripted_tool.sources.naming import command_name
from scripted_tool.support.log import log
from scripted_tool.support.spelling import fits_pattern, folded, nearest

_ONLY_SERVERS = ("mcp.allowed", "allowMCPServers", "allowedMcpServers")
_NOT_SERVERS = (
    *("mcp.excluded", "excludeMCPServers", "excludeServers"),
    *("disabledMcpServers", "disabledMcpjsonServers", "disabledServers", "deniedMcpServers"),
)
#: Not `allowedTools`, which at this level lists what needs no approval.
_ONLY_TOOLS = ("includeTools", "enabledTools")
_NOT_TOOLS = (
    *("excludeTools", "disabledTools", "disallowedTools", "blockedTools"),
    *("tools.exclude", "permissions.deny", "amp.tools.disable"),
)
#: How alike a name that fits no tool must be to one, to be taken for a slip.
_SLIP_LIKENESS = 0.8
_CURSORS_TOOL = re.compile(r"mcp\((.*)\)", re.IGNORECASE)
#: OpenCode's, which go from a pattern to a verdict.
_VERDICTS = ("tools", "permission")


def found_at(holder: Any, path: str) -> Iterator[Any]:
    """The value at a dotted path. Editors also write such a path as one key."""
    if isinstance(holder, dict):
        if holder.get(path) is not None:
            yield holder[path]
        first, dot, rest = path.partition(".")
        if dot:
            yield from found_at(holder.get(first), rest)


def names_in(value: object, what: str) -> list[str]:
    """Gemini writes `tool(arguments)`, Cursor `Mcp(server:tool)`, and Claude Code `{"serverName": name}`."""
    items = [each.get("serverName") if isinstance(each, dict) else each for each in expect(value, list, f"`{what}`")]
    texts = (_CURSORS_TOOL.sub(r"\1", expect(each, str, f"each of `{what}`")) for each in items)
    return [name.strip() for text in texts for name in text.partition("(")[0].split(",")]


class Narrowing:
    def __init__(self, scopes: Sequence[dict[str, Any]]) -> None:
        def lists(paths: Sequence[str]) -> list[list[str]]:
            by_fold = [{folded(key): value} for scope in scopes for key, value in scope.items()]
            return [names_in(held, path) for path in paths for each in by_fold for held in found_at(each, folded(path))]

        self._only_servers = lists(_ONLY_SERVERS)
        self._not_servers = [name for names in lists(_NOT_SERVERS) for name in names]
        self._not_tools = [name for names in lists(_NOT_TOOLS) for name in names]
        self._only_tools = lists(_ONLY_TOOLS)
        for held in (held for path in _VERDICTS for held in found_at(scopes[0], path)):
            self._not_tools += _denied(held if isinstance(held, dict) else {"*": held})
        # Zed's are in the profile that its agent starts with.
        profile = next(found_at(scopes[0], "agent.default_profile"), "write")
        for held in found_at(scopes[0], f"agent.profiles.{profile}.context_servers"):
            for server, entry in expect(held, dict, "a profile's `context_servers`").items():
                self._not_tools += [f"{server}/{name}" for name in _denied(next(found_at(entry, "tools"), {}))]

    def keeps_server(self, name: str) -> bool:
        is_allowed = all(_fits(names, name) for names in self._only_servers)
        return is_allowed and not _is_denied(self._not_servers, name) and f"mcp__{name}" not in self._not_tools

    def kept_tools(self, server: str, only: Sequence[list[str]], never: list[str], tools: Sequence[str]) -> set[str]:
        """`only` and `never` are the lists in the server's own entry."""
        prefixes: tuple[str, ...] = ("", f"{server}_", f"{server}__", f"mcp_{server}_", f"mcp__{server}__")
        prefixes += tuple(server + separator for separator in "/.:")
        names = {tool: [prefix + tool for prefix in prefixes] for tool in tools}
        off = [*never, *self._not_tools]
        for pattern in dict.fromkeys(off):
            own = next((pattern.removeprefix(each) for each in prefixes[:0:-1] if pattern.startswith(each)), None)
            is_for_this_server = pattern in never or own is not None
            if is_for_this_server and not any(_is_denied([pattern], *each) for each in names.values()):
                meant = nearest(own or pattern, tools, _SLIP_LIKENESS)
                off += [meant] if meant else []
                outcome = f", so {meant!r} is off instead" if meant else ""
                log.warning("MCP server %r: %r is turned off, but it has no such tool%s", server, pattern, outcome)
        for pattern in (pattern for patterns in only for pattern in patterns):
            if not any(_fits([pattern], *each) for each in names.values()):
                log.warning("MCP server %r: %r is turned on, but it has no such tool", server, pattern)
        allowed = (tool for tool in tools if all(_fits(each, *names[tool]) for each in (*only, *self._only_tools)))
        return {tool for tool in allowed if not _is_denied(off, *names[tool])}


def _denied(verdicts: object) -> list[str]:
    """A verdict may itself go from patterns for the arguments to verdicts."""
    pairs = expect(verdicts, dict, "`tools`").items()
    return [name for name, each in pairs if (each.get("*") if isinstance(each, dict) else each) in (False, "deny")]


def _fits(patterns: Sequence[str], *names: str) -> bool:
    return any(name == pattern or fits_pattern(name, pattern) for name in names for pattern in patterns)


def _is_denied(patterns: Sequence[str], *names: str) -> bool:
    """In any letter case, and under the name of its command too."""
    if not patterns:
        return False
    spellings = [spelling.lower() for name in names for spelling in (name, command_name(name))]
    return _fits([pattern.lower() for pattern in patterns], *spellings)
