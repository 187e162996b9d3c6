"""`ScriptedTool`: many tools behind one, whose input is a bash script."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from scripted_tool.builder import SettingsBuilder
from scripted_tool.definition import Answer, Tool, ToolDef
from scripted_tool.durable.store import RunStore
from scripted_tool.limits import Limits
from scripted_tool.result import Listener, ScriptResult, result_schema
from scripted_tool.run.catalog import Catalog
from scripted_tool.run.check import check
from scripted_tool.run.launching import Launch
from scripted_tool.run.settings import Settings
from scripted_tool.run.state import Request, Run
from shell import Abort, Context, Result, Script, Shell

if TYPE_CHECKING:
    from scripted_tool.workspace import Workspace


class Keywords(TypedDict, total=False):
    """Those of `execute`."""

    limits: Limits | None
    context: Any
    workspace: Workspace | None
    on_event: Listener | None
    stdin: str | Iterable[str] | None
    owner: object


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

    @property
    def store(self) -> RunStore:
        """Where its paused runs wait."""
        return self._settings.store

    @property
    def notices(self) -> tuple[str, ...]:
        """What the model is told of tools that are missing, as when an MCP server was down at `build`."""
        return self._settings.notices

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
        run_id: str | None = None,
        owner: object = None,
    ) -> ScriptResult:
        """Check a script and run it in a fresh shell. Nothing in the script makes this raise.

        Callbacks get `context` as `args.context`. Files last only in a `workspace`.
        `on_event` is called on this thread as things happen. The script's input is empty unless `stdin` is given.

        With a `run_id` it is safe to repeat: it gives the stored result or pause, or takes up a run whose process
        died. That raises `ValueError` for another script, and `RunBusy` while the run is live elsewhere.
        Only the same `owner`, such as a user's id, finds the run again.
        """
        return self._launch(script, Request(limits, context, workspace, on_event, stdin, run_id, owner)).run()

    async def aexecute(
        self,
        script: str,
        *,
        limits: Limits | None = None,
        context: Any = None,
        workspace: Workspace | None = None,
        on_event: Listener | None = None,
        stdin: str | Iterable[str] | None = None,
        run_id: str | None = None,
        owner: object = None,
    ) -> ScriptResult:
        """`execute` for an event loop, which it does not block. Async callbacks run on that loop."""
        return await self._launch(script, Request(limits, context, workspace, on_event, stdin, run_id, owner)).arun()

    def resume(
        self, run_id: str, answers: Mapping[str, Answer] | None = None, **keywords: Unpack[Keywords]
    ) -> ScriptResult:
        """Go on with a paused run, given answers by the id of each pending call. It takes `execute`'s keywords.

        True allows a call; False or a reason denies it. The result is that of the whole run, or its next pause.
        It raises `RunNotFound` unless the run has this tool's name and the same `workspace` and `owner`.
        """
        return self._resumption(run_id, answers, keywords).run()

    async def aresume(
        self, run_id: str, answers: Mapping[str, Answer] | None = None, **keywords: Unpack[Keywords]
    ) -> ScriptResult:
        """`resume` for an event loop."""
        return await self._resumption(run_id, answers, keywords).arun()

    def preview(self, script: str, **keywords: Unpack[Keywords]) -> ScriptResult:
        """Make a script's reads, and give its writes as `pending`. It asks no hook, and changes no file."""
        return self._launch(script, Request(**keywords), is_preview=True).run()

    async def apreview(self, script: str, **keywords: Unpack[Keywords]) -> ScriptResult:
        """`preview` for an event loop."""
        return await self._launch(script, Request(**keywords), is_preview=True).arun()

    def check(self, script: str) -> ScriptResult:
        """What `execute` would give if it refuses the script, and otherwise an empty success. Nothing runs."""

        def check_and_stop(context: Context, parsed: Script) -> None:
            check(self._catalog, context, parsed)
            raise Abort("check", "", 0)

        if not isinstance(script, str):
            raise TypeError(f"the script must be a string, not {type(script).__name__}")
        with Run(self._settings, self._catalog, script, Request()) as run:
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

    def _launch(self, script: str, request: Request, *, is_preview: bool = False) -> Launch:
        if is_preview and request.run_id is not None:
            raise TypeError("a preview is not stored, and takes no run_id")
        return Launch(self._settings, self._catalog, self._shell, script, request, is_preview=is_preview)

    def _resumption(self, run_id: str, answers: Mapping[str, Answer] | None, keywords: Keywords) -> Launch:
        if run_id is None:
            raise TypeError("resume takes the run_id of a paused run's result, not None")
        request = Request(run_id=run_id, **keywords)
        return Launch(self._settings, self._catalog, self._shell, None, request, {} if answers is None else answers)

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
