"""The settings outside a server's own entry with which clients turn servers and tools off."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from scripted_tool.sources.documents import expect
from scripted_tool.sources.naming import command_name
from scripted_tool.support.log import log
from scripted_tool.support.spelling import fits_pattern

_ONLY_SERVERS = ("mcp.allowed", "allowMCPServers", "allowedMcpServers")
_NOT_SERVERS = ("mcp.excluded", "excludeMCPServers", "disabledMcpServers", "disabledMcpjsonServers", "deniedMcpServers")
_NOT_TOOLS = ("excludeTools", "disabledTools", "tools.exclude", "permissions.deny", "amp.tools.disable")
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
    """Gemini writes a tool as `name(arguments)`, and Claude Code a server as `{"serverName": name}`."""
    items = [each.get("serverName") if isinstance(each, dict) else each for each in expect(value, list, f"`{what}`")]
    return [expect(each, str, f"each of `{what}`").partition("(")[0].strip() for each in items]


class Narrowing:
    def __init__(self, scopes: Sequence[dict[str, Any]]) -> None:
        def lists(paths: Sequence[str]) -> list[list[str]]:
            return [names_in(held, path) for scope in scopes for path in paths for held in found_at(scope, path)]

        self._only_servers = lists(_ONLY_SERVERS)
        self._not_servers = [name for names in lists(_NOT_SERVERS) for name in names]
        self._not_tools = [name for names in lists(_NOT_TOOLS) for name in names]
        for verdicts in (held for path in _VERDICTS for held in found_at(scopes[0], path) if isinstance(held, dict)):
            self._not_tools += [pattern for pattern, verdict in verdicts.items() if verdict in (False, "deny")]

    def keeps_server(self, name: str) -> bool:
        is_allowed = all(_fits(names, name) for names in self._only_servers)
        return is_allowed and not _is_denied(self._not_servers, name) and f"mcp__{name}" not in self._not_tools

    def kept_tools(self, server: str, only: Sequence[list[str]], never: list[str], tools: Sequence[str]) -> set[str]:
        """`only` and `never` are the lists in the server's own entry."""
        prefixes = ("", f"{server}_", f"{server}__", f"{server}/", f"mcp_{server}_", f"mcp__{server}__")
        names = {tool: [prefix + tool for prefix in prefixes] for tool in tools}
        for pattern in never:
            if not any(_is_denied([pattern], *each) for each in names.values()):
                log.warning("MCP server %r: %r is turned off, but it has no such tool", server, pattern)
        allowed = (tool for tool in tools if all(_fits(each, *names[tool]) for each in only))
        return {tool for tool in allowed if not _is_denied([*never, *self._not_tools], *names[tool])}


def _fits(patterns: Sequence[str], *names: str) -> bool:
    return any(name == pattern or fits_pattern(name, pattern) for name in names for pattern in patterns)


def _is_denied(patterns: Sequence[str], *names: str) -> bool:
    """In any letter case, and under the name of its command too."""
    if not patterns:
        return False
    spellings = [spelling.lower() for name in names for spelling in (name, command_name(name))]
    return _fits([pattern.lower() for pattern in patterns], *spellings)
