"""`ScriptedTool`: many tools behind one, whose input is a bash script."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from scripted_tool.builder import SettingsBuilder
from scripted_tool.definition import Tool, ToolDef
from scripted_tool.limits import Limits
from scripted_tool.result import Listener, ScriptResult, result_schema
from scripted_tool.run.catalog import Catalog
from scripted_tool.run.check import check
from scripted_tool.run.settings import Settings
from scripted_tool.run.state import Run
from shell import Abort, Context, Result, Script, Shell

if TYPE_CHECKING:
    from scripted_tool.workspace import Workspace


class ScriptedToolBuilder(SettingsBuilder):
    """Each method returns the builder. Changing it after `build` leaves what was built as it is."""

    def build(self) -> ScriptedTool:
        return ScriptedTool(self._finished())


class ScriptedTool:
    """Immutable, and safe to share between threads and tasks. Make one with `ScriptedTool.builder(name)`."""

    __slots__ = ("_catalog", "_settings", "_shell")

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._catalog = Catalog(settings.tools, settings.notices)
        self._shell = Shell(env=settings.env, not_found=self._catalog.advice)

    @staticmethod
    def builder(name: str) -> ScriptedToolBuilder:
        return ScriptedToolBuilder(name)

    def to_builder(self, tools: Iterable[Tool] | None = None) -> ScriptedToolBuilder:
        """A builder with this tool's settings and hooks, and with its tools unless others are given."""
        builder = ScriptedToolBuilder(self.name)
        builder._settings = self._settings
        return builder.tools(self.tools if tools is None else tools)

    @property
    def name(self) -> str:
        return self._settings.name

    @property
    def limits(self) -> Limits:
        return self._settings.limits

    @property
    def tools(self) -> tuple[Tool, ...]:
        """The tools, under the names that scripts call them by."""
        return self._settings.tools

    def registered_tools(self) -> list[ToolDef]:
        return [tool.definition for tool in self._settings.tools]

    def execute(
        self,
        script: str,
        *,
        limits: Limits | None = None,
        context: Any = None,
        workspace: Workspace | None = None,
        on_event: Listener | None = None,
        stdin: str | Iterable[str] | None = None,
    ) -> ScriptResult:
        """Check a script and run it in a fresh shell. Nothing in the script makes this raise.

        Callbacks get `context` as `args.context`. Files last only in a `workspace`.
        `on_event` is called on this thread as things happen. The script's input is empty unless `stdin` is given.
        """
        with Run(self._settings, self._catalog, script, limits, context, workspace, on_event) as run:
            return run.result(self._shell.run(script, **run.options(stdin)))

    async def aexecute(
        self,
        script: str,
        *,
        limits: Limits | None = None,
        context: Any = None,
        workspace: Workspace | None = None,
        on_event: Listener | None = None,
        stdin: str | Iterable[str] | None = None,
    ) -> ScriptResult:
        """`execute` for an event loop, which it does not block. Async callbacks run on that loop."""
        with Run(self._settings, self._catalog, script, limits, context, workspace, on_event) as run:
            return run.result(await self._shell.arun(script, **run.options(stdin)))

    def check(self, script: str) -> ScriptResult:
        """What `execute` would give if it refuses the script, and otherwise an empty success. Nothing runs."""

        def check_and_stop(context: Context, parsed: Script) -> None:
            check(self._catalog, context, parsed)
            raise Abort("check", "", 0)

        with Run(self._settings, self._catalog, script) as run:
            ending = self._shell.run(script, limits=self._settings.limits, before=check_and_stop)
            return run.result(ending if ending.exit_code else Result("", "", 0))

    def system_prompt(self, max_chars: int | None = None, *, workspace: Workspace | None = None) -> str:
        """What a model needs to write a right first script. Past `max_chars`, tools are listed more briefly."""
        from scripted_tool import prompt

        return prompt.system_prompt(*self._described(), max_chars=max_chars, notes=_notes(workspace))

    def description(self, max_chars: int | None = None, *, workspace: Workspace | None = None) -> str:
        """The text for this tool's entry in a model's list of tools."""
        from scripted_tool import prompt

        return prompt.description(*self._described(), max_chars=max_chars, notes=_notes(workspace))

    def help(self, *, workspace: Workspace | None = None) -> str:
        """The whole manual, for people."""
        from scripted_tool import prompt

        return prompt.manual(*self._described(), notes=_notes(workspace))

    def input_schema(self) -> dict[str, Any]:
        """The model's input: `{"commands": "<script>"}`."""
        return {
            "type": "object",
            "properties": {"commands": {"type": "string", "description": "The bash script to run."}},
            "required": ["commands"],
            "additionalProperties": False,
        }

    def output_schema(self) -> dict[str, Any]:
        """The schema of `result.to_dict()`."""
        return result_schema()

    def __repr__(self) -> str:
        return f"<ScriptedTool {self._settings.name!r} with {len(self._settings.tools)} tools>"

    def _described(self) -> tuple[str, str, list[ToolDef], tuple[str, ...], Limits]:
        from scripted_tool.prompt.remarks import introduction

        settings = self._settings
        about = introduction(settings.short_description, settings.notices, settings.tools)
        return settings.name, about, self.registered_tools(), tuple(settings.env), settings.limits


def _notes(workspace: Workspace | None) -> list[str]:
    if workspace is None:
        return []
    from scripted_tool.workspace.workspace import require_workspace

    require_workspace(workspace)
    return workspace.notes()
