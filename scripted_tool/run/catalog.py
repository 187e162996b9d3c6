"""The commands that a `ScriptedTool` adds to the shell, and the names that they may have."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from scripted_tool.definition import Tool
from scripted_tool.run.concurrency import Lane
from scripted_tool.run.hostcall import mode_of
from scripted_tool.support.spelling import command_key, nearest
from shell import BUILTIN_NAMES, PROGRAM_NAMES, Command, advice_for

if TYPE_CHECKING:
    from scripted_tool.params.flags import Flags

_USABLE_NAME = re.compile(r"\w[\w.-]{0,199}")
_DISCOVERY = ("help", "discover")
_KEYWORDS = "if then elif else fi for in do done while until case esac function select time coproc"
#: Names that released programs may have given to tools. Such a tool hides the command.
_YIELDING = "attach file gunzip gzip patch sqlite3 tar tree unzip uuidgen yq zcat zip"
_TAKEN = frozenset(map(command_key, (*BUILTIN_NAMES, *PROGRAM_NAMES, *_DISCOVERY, *_KEYWORDS.split())))
_TAKEN -= frozenset(_YIELDING.split())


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
            named[index] = tool.replace(name=f"{prefix}_{tool.definition.name}")


class Entry:
    """One tool, with what its calls need. It holds nothing of a run, so runs and threads share it."""

    def __init__(self, tool: Tool, *, beside_redaction: bool) -> None:
        self.tool = tool
        self.definition = definition = tool.definition
        self.refuses_redacted = beside_redaction and not definition.read_only
        #: Whether a person may be asked about its calls, so that a scout does not make them.
        self.needs_lasting_id = not definition.read_only or tool.approve is not None
        self.mode = mode_of(tool.callback)
        sync_write = not definition.read_only and self.mode != "async"
        self.lane = Lane(definition.max_concurrency or (1 if sync_write else float("inf")), sync_write)
        #: A sync callback leaves the script's thread only if its tool says that its calls may overlap.
        may_overlap = self.mode == "async" or (self.mode == "sync" and definition.max_concurrency is not None)
        self.reads_ahead = may_overlap and self.lane.width > 1 and not self.needs_lasting_id

    @cached_property
    def flags(self) -> Flags:
        from scripted_tool.params.flags import Flags

        return Flags(self.definition.input_schema)

    @cached_property
    def usage(self) -> str:
        from scripted_tool import prompt

        return f"usage: {prompt.usage(self.definition)}"


class Catalog:
    """The tools, under either spelling of `-` and `_`, with `help`, `discover` and `attach`."""

    def __init__(self, tools: Sequence[Tool], notices: Sequence[str] = ()) -> None:
        self._notices = notices
        self._definitions = [tool.definition for tool in tools]
        self.has_writes = not all(definition.read_only for definition in self._definitions)
        redacts = any(tool.redacts for tool in tools)
        self._tools = {command_key(tool.definition.name): Entry(tool, beside_redaction=redacts) for tool in tools}
        ahead = [entry.reads_ahead for entry in self._tools.values() if entry.definition.read_only]
        self.reads_ahead, self.reads_all_ahead = any(ahead), bool(ahead) and all(ahead)
        self.may_pause = any(tool.approve is not None or tool.asks_for_input for tool in tools)

    def tool(self, name: str) -> Entry | None:
        return self._tools.get(command_key(name))

    def is_write(self, name: str) -> bool:
        return (entry := self.tool(name)) is not None and not entry.definition.read_only

    def discovery_command(self, name: str) -> Command | None:
        return self._discovery[name] if name in _DISCOVERY else None

    def advice(self, name: str, functions: Iterable[str] = ()) -> str:
        """What to say after "command not found"."""
        if advice := advice_for(name):
            return advice
        from scripted_tool.prompt.search import Index

        alike = [each for each in sorted(BUILTIN_NAMES | PROGRAM_NAMES) if _may_be_slip(name, each)]
        guess = Index(self._definitions).guess(name, functions) or nearest(name, alike, cutoff=0.75)
        advice = f"did you mean {guess}?" if guess else "`help` lists the tools"
        return f"{advice} ({' '.join(self._notices)})" if self._notices else advice

    def __contains__(self, name: object) -> bool:
        return name in _DISCOVERY or name == "attach" or self.tool(str(name)) is not None

    @cached_property
    def _discovery(self) -> dict[str, Command]:
        from scripted_tool.prompt import discovery

        return discovery.commands(self._definitions, [entry.tool for entry in self._tools.values()], self._notices)


def _may_be_slip(name: str, command: str) -> bool:
    """`gerp`, `slep` and `gsed` are. `watch` and `mail` are other programs, and not `patch` and `tail`."""
    begins_alike = name[:2] == command[:2] and abs(len(name) - len(command)) < 2
    return begins_alike or name == f"g{command}" or (name[:1] == command[:1] and sorted(name) == sorted(command))
