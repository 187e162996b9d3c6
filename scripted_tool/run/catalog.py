"""The commands that a `ScriptedTool` adds to the shell, and the names that they may have."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from scripted_tool.definition import Tool
from scripted_tool.run.approval import Approver
from scripted_tool.run.command import ToolCommand
from scripted_tool.support.spelling import command_key, nearest
from shell import BUILTIN_NAMES, PROGRAM_NAMES, Command, advice_for

_USABLE_NAME = re.compile(r"\w[\w.-]{0,199}")
_DISCOVERY = ("help", "discover")
_KEYWORDS = "if then elif else fi for in do done while until case esac function select time coproc"
_TAKEN = frozenset(map(command_key, (*BUILTIN_NAMES, *PROGRAM_NAMES, *_DISCOVERY, *_KEYWORDS.split())))


def check_name(tool: Tool) -> None:
    """Raise `ValueError` if a tool can never have a command."""
    name = tool.definition.name
    if not _USABLE_NAME.fullmatch(name):
        raise ValueError(f"{name!r} cannot be a command's name: use up to 200 letters, digits, '_', '-' and '.'")
    if tool.source is None and command_key(name) in _TAKEN:
        raise ValueError(f"a tool named {name!r} would hide the built-in command of that name; choose another")


def with_final_names(tools: Sequence[Tool]) -> tuple[Tool, ...]:
    """Prefix each imported tool whose name is taken with its source. Raises `ValueError` if that does not settle it."""
    named = list(tools)
    while True:
        counts = Counter(command_key(tool.definition.name) for tool in named) + Counter(_TAKEN)
        clashing = [index for index, tool in enumerate(named) if counts[command_key(tool.definition.name)] > 1]
        if not clashing:
            return tuple(named)
        movable = [index for index in clashing if named[index] is tools[index] and tools[index].source is not None]
        if not movable:
            name = named[clashing[0]].definition.name
            raise ValueError(f"two tools are named {name!r}, even with their source as a prefix")
        for index in movable:
            tool = tools[index]
            prefix = re.sub(r"[^\w-]+", "_", str(tool.source)).lstrip("-")
            named[index] = replace(tool, definition=replace(tool.definition, name=f"{prefix}_{tool.definition.name}"))


class Commands(Mapping[str, Command]):
    """The tools, under either spelling of `-` and `_`, with `help` and `discover`."""

    def __init__(self, tools: Sequence[Tool], approver: Approver | None) -> None:
        self._definitions = [tool.definition for tool in tools]
        self._tools = {command_key(tool.definition.name): ToolCommand(tool, approver) for tool in tools}

    def tool(self, name: str) -> ToolCommand | None:
        return self._tools.get(command_key(name))

    def get(self, name: str, default: Any = None) -> Any:
        return self._discovery[name] if name in _DISCOVERY else self._tools.get(command_key(name), default)

    def advice(self, name: str, functions: Iterable[str] = ()) -> str:
        """What to say after "command not found"."""
        if advice := advice_for(name):
            return advice
        tools = (definition.name for definition in self._definitions)
        guess = nearest(name, (*tools, *functions)) or nearest(name, sorted(BUILTIN_NAMES | PROGRAM_NAMES), cutoff=0.7)
        return f"did you mean {guess}?" if guess else "`help` lists the tools"

    def __contains__(self, name: object) -> bool:
        return name in _DISCOVERY or self.tool(str(name)) is not None

    def __getitem__(self, name: str) -> Command:
        return self._discovery[name] if name in _DISCOVERY else self._tools[command_key(name)]

    def __iter__(self) -> Iterator[str]:
        return iter((*(definition.name for definition in self._definitions), *_DISCOVERY))

    def __len__(self) -> int:
        return len(self._tools) + len(_DISCOVERY)

    @cached_property
    def _discovery(self) -> dict[str, Command]:
        from scripted_tool.prompt import discovery

        return discovery.commands(self._definitions)
