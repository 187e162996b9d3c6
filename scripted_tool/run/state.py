"""One run: all that the tool layer keeps for it, and what it does before and after the shell."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from scripted_tool.limits import Limits, checked
from scripted_tool.result import Listener, ScriptResult
from scripted_tool.run.approval import Approver
from scripted_tool.run.call import Call, Executor, Outcome
from scripted_tool.run.callback import CallbackExecutor, judged
from scripted_tool.run.catalog import Catalog, Entry
from scripted_tool.run.check import check, syntax_hint
from scripted_tool.run.command import ToolCommand
from scripted_tool.run.concurrency import Gate
from scripted_tool.run.guard import Guard
from scripted_tool.run.hostcall import HostCall, is_async
from scripted_tool.run.record import Record
from scripted_tool.run.settings import Settings
from scripted_tool.run.tracing import Trace
from shell import Command, Context, Result, RunError, RunOptions, Scheduler, Script, monotonic

if TYPE_CHECKING:
    from scripted_tool.workspace import Workspace
    from scripted_tool.workspace.session import WorkspaceSession


class Run:
    """A context manager around `Shell.run`, which finds the tools' commands through its `get`."""

    _scheduler: Scheduler

    def __init__(
        self,
        settings: Settings,
        catalog: Catalog,
        script: str,
        limits: Limits | None = None,
        context: Any = None,
        workspace: Workspace | None = None,
        on_event: Listener | None = None,
    ) -> None:
        if not isinstance(script, str):
            raise TypeError(f"the script must be a string, not {type(script).__name__}")
        if on_event is not None and (not callable(on_event) or is_async(on_event)):
            raise TypeError("on_event must be a plain function; to await something, put the events on a queue")
        self._settings = settings
        self._catalog = catalog
        self._script = script
        self._limits = settings.limits if limits is None else checked(limits)
        self._host_context = context
        self._is_listened_to = on_event is not None
        self._session = None if workspace is None else _open_session(workspace, script, on_event)
        self._record = Record(self._limits, on_event if self._session is None else self._session.on_event)
        self._guard = Guard(catalog)
        self._trace = Trace(settings.name)
        self._abandoned: list[HostCall] = []
        self._started = monotonic()

    def __enter__(self) -> Self:
        self._trace.__enter__()
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: object) -> None:
        try:
            if error is not None:
                self._attach_record(error)
            if self._abandoned and self._scheduler.loop is None:
                now = monotonic()
                for work in self._abandoned:
                    work.await_unwinding(now)
        finally:
            self._trace.__exit__(kind)
            if self._session is not None:
                self._session.close()

    def options(self, stdin: str | Iterable[str] | None) -> RunOptions:
        return {
            "limits": self._limits,
            "commands": self,
            "stdin": stdin,
            "before": self._before,
            "on_output": self._record.output if self._is_listened_to else None,
            "prepare_files": None if self._session is None else self._session.prepare_files,
            "failures": self._guard.failures,
        }

    def get(self, name: str) -> Command | None:
        if (entry := self._catalog.tool(name)) is None:
            return self._catalog.discovery_command(name)
        return ToolCommand(entry, self._executor(entry), self._guard, self._record, self._trace)

    def result(self, ending: Result) -> ScriptResult:
        if ending.error is not None:
            ending = self._explained(ending, ending.error)
        duration = monotonic() - self._started
        has_hidden_failure = not ending.exit_code and bool(self._guard.failures.untested())
        result = ScriptResult(
            ending.stdout,
            ending.stderr,
            1 if has_hidden_failure else int(ending.exit_code),
            duration,
            self._record.calls,
            ending.error,
            self._settings.text_limit,
            notes=self._guard.notes(has_changed_exit_code=has_hidden_failure),
        )
        self._trace.finish(result)
        return result if self._session is None else self._session.finish(result)

    def _before(self, context: Context, script: Script) -> None:
        self._scheduler = context.scheduler
        self._record.open(context.scheduler)
        self._gate = Gate(context.scheduler, self._limits.max_concurrency)
        check(self._catalog, context, script)
        if self._session is not None:
            context.fs.stat(context.cwd)  # Opened now, since a script must not lose its files after its first write.

    def _executor(self, entry: Entry) -> Executor:
        """The path of one tool's calls, built from the inside out."""
        settings, record, guard = self._settings, self._record, self._guard
        approver = None if entry.definition.read_only else self._approver
        leaf: Executor = CallbackExecutor(
            entry,
            settings.arounds,
            self._host_context,
            self._session,
            self._abandoned,
            approved=approver is not None,
            may_overlap=entry.lane.width > 1 and self._limits.max_concurrency > 1,
        )
        if settings.transport is not None:
            leaf = settings.transport(leaf)
        if settings.failure_tests:
            leaf = judged(settings.failure_tests, leaf)

        def start(call: Call, context: Context) -> Outcome:
            record.started(call)
            with context.scheduler.detached():
                return leaf(call, context)

        if entry.definition.read_only:
            return self._gate.wrap(entry.lane, guard.in_flight(start))
        # A failure may come while a write waits for its turn, and nobody should be asked about one that is stopped.
        send = self._gate.wrap(entry.lane, guard.before_write(guard.in_flight(start)))
        return send if approver is None else guard.before_write(approver.wrap(entry.definition, send))

    @cached_property
    def _approver(self) -> Approver | None:
        if (hook := self._settings.approve) is None:
            return None
        return Approver(hook, self._host_context, Gate(self._scheduler, self._limits.max_concurrency), self._abandoned)

    def _explained(self, ending: Result, error: RunError) -> Result:
        """Add any hint to the reason why a run was cut short, and pass that on like the rest of stderr."""
        if error.kind == "syntax" and (hint := syntax_hint(self._catalog, self._script)):
            error = RunError(error.kind, f"{error.message}\n{hint}")
            ending = Result(ending.stdout, f"{ending.stderr}{hint}\n", ending.exit_code, error)
        if self._is_listened_to:
            self._record.output("stderr", f"{error.message}\n".encode(errors="replace"))
        return ending

    def _attach_record(self, error: BaseException) -> None:
        """Ctrl-C and cancellation leave no result, and the host must still learn which writes were made."""
        calls = self._record.calls
        vars(error)["calls"] = [*calls, *vars(error).get("calls", ())]  # A callback's own run may have added some.
        if writes := sum(call.effect != "none" for call in calls):
            error.add_note(f"{self._settings.name}: {writes} write(s) ran or may have; see this exception's .calls")


def _open_session(workspace: Workspace, script: str, on_event: Listener | None) -> WorkspaceSession:
    from scripted_tool.workspace.session import WorkspaceSession

    return WorkspaceSession(workspace, script, on_event)
