"""`ScriptedTool`: many tools behind one, whose input is a bash script."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from time import perf_counter
from typing import TYPE_CHECKING, Any, Self

from scripted_tool.builder import ScriptedToolBuilder
from scripted_tool.definition import Tool, ToolDef
from scripted_tool.limits import Limits, checked
from scripted_tool.result import ScriptResult, result_schema
from scripted_tool.run.approval import ApprovalHook, Approver
from scripted_tool.run.catalog import Commands
from scripted_tool.run.check import check, syntax_hint
from scripted_tool.run.hostcall import is_async
from scripted_tool.run.state import Ledger, Listener
from scripted_tool.run.tracing import Trace
from shell import Abort, Context, Result, RunError, RunOptions, Script, Shell

if TYPE_CHECKING:
    from scripted_tool.workspace import Workspace
    from scripted_tool.workspace.session import WorkspaceSession


class ScriptedTool:
    """Immutable, and safe to share between threads and tasks. Make one with `ScriptedTool.builder(name)`."""

    __slots__ = (
        *("_approve", "_commands", "_env_names", "_limits", "_name"),
        *("_shell", "_short_description", "_text_limit", "_tools"),
    )

    def __init__(
        self,
        name: str,
        tools: tuple[Tool, ...],
        *,
        short_description: str,
        env: Mapping[str, str],
        limits: Limits,
        approve: ApprovalHook | None,
        text_limit: int,
    ) -> None:
        self._name = name
        self._tools = tools
        self._short_description = short_description
        self._env_names = tuple(env)
        self._limits = limits
        self._text_limit = text_limit
        self._approve = approve
        self._commands = Commands(tools, None if approve is None else Approver(approve))
        self._shell = Shell(commands=self._commands, env=env, not_found=self._commands.advice)

    @staticmethod
    def builder(name: str) -> ScriptedToolBuilder:
        return ScriptedToolBuilder(name)

    def to_builder(self, tools: Iterable[Tool] | None = None) -> ScriptedToolBuilder:
        """A builder with this tool's settings and approval hook, and with its tools unless others are given."""
        builder = ScriptedToolBuilder(self._name).tools(self._tools if tools is None else tools)
        builder.short_description(self._short_description).limits(self._limits).text_limit(self._text_limit)
        for name, value in self._shell.env.items():
            builder.env(name, value)
        return builder if self._approve is None else builder.approve(self._approve)

    @property
    def name(self) -> str:
        return self._name

    @property
    def limits(self) -> Limits:
        return self._limits

    @property
    def tools(self) -> tuple[Tool, ...]:
        """The tools, under the names that scripts call them by."""
        return self._tools

    def registered_tools(self) -> list[ToolDef]:
        return [tool.definition for tool in self._tools]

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
        with _Run(self, script, limits, context, workspace, on_event) as run:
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
        with _Run(self, script, limits, context, workspace, on_event) as run:
            return run.result(await self._shell.arun(script, **run.options(stdin)))

    def check(self, script: str) -> ScriptResult:
        """What `execute` would give if it refuses the script, and otherwise an empty success. Nothing runs."""

        def check_and_stop(context: Context, parsed: Script) -> None:
            check(self._commands, context, parsed)
            raise Abort("check", "", 0)

        with _Run(self, script, None, None, None, None) as run:
            ending = self._shell.run(script, limits=self._limits, host=run.state, before=check_and_stop)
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
        return f"<ScriptedTool {self._name!r} with {len(self._tools)} tools>"

    def _described(self) -> tuple[str, str, list[ToolDef], tuple[str, ...], Limits]:
        return self._name, self._short_description, self.registered_tools(), self._env_names, self._limits


def _notes(workspace: Workspace | None) -> list[str]:
    if workspace is None:
        return []
    from scripted_tool.workspace.workspace import require_workspace

    require_workspace(workspace)
    return workspace.notes()


def _session(workspace: Workspace, script: str, on_event: Listener | None) -> WorkspaceSession:
    from scripted_tool.workspace.session import WorkspaceSession

    return WorkspaceSession(workspace, script, on_event)


class _Run:
    """What `execute`, `aexecute` and `check` do before and after the shell runs."""

    __slots__ = ("ledger", "listening", "script", "started", "tool")

    def __init__(
        self,
        tool: ScriptedTool,
        script: str,
        limits: Limits | None,
        context: Any,
        workspace: Workspace | None,
        on_event: Listener | None,
    ) -> None:
        if not isinstance(script, str):
            raise TypeError(f"the script must be a string, not {type(script).__name__}")
        if on_event is not None and (not callable(on_event) or is_async(on_event)):
            raise TypeError("on_event must be a plain function; to await something, put the events on a queue")
        self.tool = tool
        self.script = script
        self.listening = on_event is not None
        limits = tool.limits if limits is None else checked(limits)
        session = None if workspace is None else _session(workspace, script, on_event)
        self.ledger = Ledger(limits, context, on_event if session is None else session.on_event, Trace(tool.name))
        self.ledger.session = session
        self.started = perf_counter()

    def __enter__(self) -> Self:
        self.ledger.trace.__enter__()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            self.ledger.close()
        finally:
            self.ledger.trace.__exit__(kind)
            if self.ledger.session is not None:
                self.ledger.session.close()

    def options(self, stdin: str | Iterable[str] | None) -> RunOptions:
        ledger = self.ledger
        on_output = ledger.output if self.listening else None
        return {
            "limits": ledger.limits,
            "host": ledger,
            "stdin": stdin,
            "before": self._before,
            "on_output": on_output,
            "prepare_files": None if ledger.session is None else ledger.session.prepare_files,
            "may_stop_loops": ledger.has_only_read,
        }

    def result(self, ending: Result) -> ScriptResult:
        if ending.error is not None:
            ending = self._explained(ending, ending.error)
        duration = perf_counter() - self.started
        calls, text_limit = self.ledger.calls, self.tool._text_limit
        result = ScriptResult(ending.stdout, ending.stderr, ending.exit_code, duration, calls, ending.error, text_limit)
        self.ledger.trace.finish(result)
        return result if self.ledger.session is None else self.ledger.session.finish(result)

    def _before(self, context: Context, script: Script) -> None:
        self.ledger.open(context.scheduler)
        check(self.tool._commands, context, script)

    def _explained(self, ending: Result, error: RunError) -> Result:
        """Add any hint to the reason why a run was cut short, and pass that on like the rest of stderr."""
        if error.kind == "syntax" and (hint := syntax_hint(self.tool._commands, self.script)):
            error = RunError(error.kind, f"{error.message}\n{hint}")
            ending = Result(ending.stdout, f"{ending.stderr}{hint}\n", ending.exit_code, error)
        if self.listening:
            self.ledger.output("stderr", f"{error.message}\n".encode(errors="replace"))
        return ending
