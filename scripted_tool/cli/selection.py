"""`--read-only`, `--allow`, `--deny` and `--ask`: which of the tools scripts get, and which need a person."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from inspect import isawaitable
from typing import Any

from scripted_tool.cli.problems import Problem
from scripted_tool.cli.setup import Rules
from scripted_tool.definition import ApprovalHook, ApprovalRequest, Pause, Tool
from scripted_tool.support.log import log
from scripted_tool.support.spelling import fits_sourced_pattern, nearest

_PAUSE = Pause()


def selected(tools: Sequence[Tool], rule_sets: Sequence[Rules], *, is_whole: bool = True) -> list[Tool]:
    """Each set of rules holds, so one more can only take away.

    Unless the list `is_whole`, a pattern may be meant for a server that is down.
    """
    kept, asked = list(tools), set[str]()
    for rules in rule_sets:
        allowed = _matched(tools, "--allow", rules.allow, _is_named, is_whole)
        denied = _matched(tools, "--deny", rules.deny, _is_or_was_named, is_whole)
        asked |= _matched(tools, "--ask", rules.ask, _is_or_was_named, is_whole)
        kept = [
            tool
            for tool in kept
            if (tool.definition.name in allowed or not rules.allow)
            and tool.definition.name not in denied
            and (tool.definition.read_only or not rules.read_only)
        ]
    if tools and not kept and is_whole:
        raise Problem(f"--read-only, --allow and --deny leave none of the {len(tools)} tools")
    return [replace(tool, approve=_asking(tool.approve)) if tool.definition.name in asked else tool for tool in kept]


def always_asks(tool: Tool) -> bool:
    """Whether no call to it is made without a person."""
    return tool.approve is _ask


def _ask(request: ApprovalRequest) -> Pause:
    return _PAUSE


def _asking(own: Callable[[ApprovalRequest], Any] | None) -> ApprovalHook:
    """A hook that leaves to a person what the tool's own hook allows."""
    if own is None:
        return _ask

    def hook(request: ApprovalRequest) -> Any:
        verdict = own(request)
        return awaited(verdict) if isawaitable(verdict) else _PAUSE if verdict is True else verdict

    async def awaited(pending: Awaitable[Any]) -> Any:
        return _PAUSE if (verdict := await pending) is True else verdict

    return hook


def _matched(
    tools: Sequence[Tool], option: str, patterns: Sequence[str], matches: Callable[[Tool, str], bool], is_whole: bool
) -> set[str]:
    """A pattern that matches nothing is refused: a typo in `--deny` would leave the tool on offer."""
    names: set[str] = set()
    for pattern in patterns:
        found = {tool.definition.name for tool in tools if matches(tool, pattern)}
        if not found:
            guess = nearest(pattern, (tool.definition.name for tool in tools))
            complaint = f"{option} {pattern} matches no tool" + (f"; did you mean {guess}?" if guess else "")
            if is_whole:
                raise Problem(complaint)
            log.warning("%s", complaint)
        names |= found
    return names


def _is_named(tool: Tool, pattern: str, name: str | None = None) -> bool:
    return fits_sourced_pattern(tool.source, name or tool.definition.name, pattern)


def _is_or_was_named(tool: Tool, pattern: str) -> bool:
    """A tool must not slip past `--deny` or `--ask` because a clash gave it a prefix."""
    unprefixed = tool.definition.name.removeprefix(f"{tool.source}_")
    return _is_named(tool, pattern) or _is_named(tool, pattern, unprefixed)
