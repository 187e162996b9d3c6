"""`--read-only`, `--allow` and `--deny`: which of the tools scripts get."""

from collections.abc import Callable, Sequence

from scripted_tool.cli.problems import Problem
from scripted_tool.definition import Tool
from scripted_tool.support.spelling import fits_pattern, nearest


def selected(tools: Sequence[Tool], *, read_only: bool, allow: Sequence[str], deny: Sequence[str]) -> list[Tool]:
    allowed = _matched(tools, "--allow", allow, _is_named)
    denied = _matched(tools, "--deny", deny, _is_or_was_named)
    kept = [
        tool
        for tool in tools
        if (tool.definition.name in allowed or not allow)
        and tool.definition.name not in denied
        and (tool.definition.read_only or not read_only)
    ]
    if tools and not kept:
        raise Problem(f"--read-only, --allow and --deny leave none of the {len(tools)} tools")
    return kept


def _matched(
    tools: Sequence[Tool], option: str, patterns: Sequence[str], matches: Callable[[Tool, str], bool]
) -> set[str]:
    """A pattern that matches nothing is refused: a typo in `--deny` would leave the tool on offer."""
    names: set[str] = set()
    for pattern in patterns:
        found = {tool.definition.name for tool in tools if matches(tool, pattern)}
        if not found:
            guess = nearest(pattern, (tool.definition.name for tool in tools))
            raise Problem(f"{option} {pattern} matches no tool" + (f"; did you mean {guess}?" if guess else ""))
        names |= found
    return names


def _is_named(tool: Tool, pattern: str, name: str | None = None) -> bool:
    source, _, wanted = pattern.rpartition("/")
    return fits_pattern(name or tool.definition.name, wanted) and fits_pattern(tool.source or "", source or "*")


def _is_or_was_named(tool: Tool, pattern: str) -> bool:
    """A tool must not slip past `--deny` because a clash gave it a prefix."""
    unprefixed = tool.definition.name.removeprefix(f"{tool.source}_")
    return _is_named(tool, pattern) or _is_named(tool, pattern, unprefixed)
