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
    """Gathers the tools and settings of a `ScriptedTool`. Get one from `ScriptedTool.builder(name)`.

    Each method returns the builder, so calls can be chained. Changing it after `build` leaves what was built as it is.
    """

    def build(self) -> ScriptedTool:
        """The finished `ScriptedTool`. The builder can be used again."""
        return ScriptedTool(self._finished())


class ScriptedTool:
    """Many tools behind one, whose input is a bash script. Immutable, and safe to share between threads and tasks.

    Make one with `builder`, and not by calling the class.

    >>> def double(n: int) -> int:
    ...     return 2 * n
    >>> maths = ScriptedTool.builder("maths").tool(double, read_only=True).build()
    >>> maths.execute("double --n $(double --n 3)").stdout
    '12\\n'
    """

    __slots__ = ("_catalog", "_settings", "_shell")

    def __init__(self, settings: Settings) -> None:
        if not isinstance(settings, Settings):
            raise TypeError("start with ScriptedTool.builder(name), add the tools, and call build()")
        self._settings = settings
        self._catalog = Catalog(settings.tools, settings.notices)
        self._shell = Shell(env=settings.env, not_found=self._catalog.advice)

    @staticmethod
    def builder(name: str) -> ScriptedToolBuilder:
        """Start a `ScriptedTool`. `name` is what the model calls it, and a stored run is found only under that name."""
        return ScriptedToolBuilder(name)

    def to_builder(self, tools: Iterable[Tool] | None = None) -> ScriptedToolBuilder:
        """A builder with this tool's settings and hooks, and with its tools unless others are given."""
        builder = ScriptedToolBuilder(self.name)
        builder._settings = self._settings
        return builder.tools(self.tools if tools is None else tools)

    @property
    def name(self) -> str:
        """The name that was given to `builder`."""
        return self._settings.name

    @property
    def limits(self) -> Limits:
        """The limits of each run that is not given others."""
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
        """The definition of each tool, under the name that scripts call it by."""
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

        Args:
            script: Bash, in which each tool is a command.
            limits: The limits of this run, in place of the builder's.
            context: Any object, such as the user. Callbacks get it as `args.context`, and scripts cannot see it.
            workspace: Where files last between runs. Without one, they end with the run.
            on_event: Called on this thread with each `Event`, as it happens.
            stdin: The script's input, as text or in pieces. It is empty unless given.
            run_id: Makes the call safe to repeat: a repeat gives the stored result or pause, or takes up a run
                whose process died.
            owner: Whose run it is, such as a user's id. Only the same owner finds the run again.

        Raises:
            ValueError: `run_id` was used for another script.
            RunBusy: The run with this `run_id` is being run elsewhere.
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
        """Go on with a paused run, and give the result of the whole run or its next pause.

        `answers` maps the id of a pending call to True, which allows it, or to False or a reason, which deny it.
        The keywords are those of `execute`; `context` is never stored, so pass it again.
        It raises `RunNotFound` unless the run has this tool's name and the same `workspace` and `owner`.

        >>> from scripted_tool import Pause
        >>> def refund(amount: int) -> str:
        ...     return f"refunded {amount}"
        >>> shop = ScriptedTool.builder("shop").tool(refund).approve(lambda request: Pause()).build()
        >>> paused = shop.execute("refund --amount 500")
        >>> shop.resume(paused.run_id, {call.id: True for call in paused.pending}).stdout
        'refunded 500\\n'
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
        """Text for a system prompt, which explains the shell and each tool. Use either this or `description`.

        To fit `max_chars` characters, tools are listed more briefly. With a `workspace`, it says which files last.
        """
        from scripted_tool import prompt

        return prompt.system_prompt(*self._described(), max_chars, _notes(workspace), self._catalog.reads_all_ahead)

    def description(self, max_chars: int | None = None, *, workspace: Workspace | None = None) -> str:
        """The text for this tool's entry in a model's list of tools. It takes what `system_prompt` takes."""
        from scripted_tool import prompt

        return prompt.description(*self._described(), max_chars, _notes(workspace), self._catalog.reads_all_ahead)

    def help(self, *, workspace: Workspace | None = None) -> str:
        """A Markdown manual for people, with every tool in full."""
        from scripted_tool import prompt

        return prompt.manual(*self._described(), None, _notes(workspace), self._catalog.reads_all_ahead)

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
