"""One run: all that the tool layer keeps for it, and what it does before and after the shell."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

from scripted_tool.definition import ApprovalHook
from scripted_tool.limits import Limits, checked
from scripted_tool.result import Listener, ScriptResult
from scripted_tool.run.attachments import Attachments
from scripted_tool.run.call import Executor
from scripted_tool.run.callback import CallbackExecutor, judged, saving_files
from scripted_tool.run.catalog import Catalog, Entry
from scripted_tool.run.check import check, syntax_hint
from scripted_tool.run.command import ToolCommand
from scripted_tool.run.concurrency import Gate
from scripted_tool.run.foreign import Caller
from scripted_tool.run.guard import Guard
from scripted_tool.run.hostcall import HostCall, is_async
from scripted_tool.run.jq_notes.watch import JqWatch
from scripted_tool.run.notes import progress_at_timeout, standing
from scripted_tool.run.record import Record
from scripted_tool.run.sending import Sender
from scripted_tool.run.settings import Settings
from scripted_tool.run.tracing import Trace
from scripted_tool.support.text import as_shell_text
from shell import Command, Context, Result, RunError, RunOptions, Scheduler, Script, monotonic

if TYPE_CHECKING:
    from scripted_tool.durable.journal import Journal
    from scripted_tool.run.ahead import ReadAhead
    from scripted_tool.workspace import Workspace
    from scripted_tool.workspace.session import WorkspaceSession


@dataclass(frozen=True, slots=True)
class Request:
    """The keywords of `execute`."""

    limits: Limits | None = None
    context: Any = None
    workspace: Workspace | None = None
    on_event: Listener | None = None
    stdin: str | Iterable[str] | None = None
    run_id: str | None = None
    owner: object = None
    #: From an adapter, or else found from the framework that is running.
    caller: Caller | None = None

    def __post_init__(self) -> None:
        if self.limits is not None:
            checked(self.limits)
        if self.on_event is not None and (not callable(self.on_event) or is_async(self.on_event)):
            raise TypeError("on_event must be a plain function; to await something, put the events on a queue")
        if self.run_id is not None and not (isinstance(self.run_id, str) and self.run_id):
            raise TypeError(f"run_id must be a string that is not empty, not {self.run_id!r}")
        if self.owner is not None and type(self.owner).__str__ is object.__str__ and type(self.owner) is not int:
            raise TypeError(f"owner must be an id, such as a string or a number, not a {type(self.owner).__name__}")
        if self.workspace is not None:
            from scripted_tool.workspace.workspace import require_workspace

            require_workspace(self.workspace)


class Run:
    """A context manager around `Shell.run`, which finds the tools' commands through its `get`."""

    _scheduler: Scheduler
    _journal: Journal | None = None

    def __init__(self, settings: Settings, catalog: Catalog, script: str, request: Request) -> None:
        self.script = script
        self._settings = settings
        self._catalog = catalog
        self._request = request
        self._limits = request.limits or settings.limits
        self._session: WorkspaceSession | None = None
        self._record = Record(self._limits, request.on_event)
        self._sender = Sender(self._record)
        self._guard = Guard(catalog, self._record)
        self._jq = JqWatch(self._record)
        self._attachments = Attachments(self._limits, self._record)
        self._trace = Trace(settings.name)
        self._ahead: ReadAhead | None = None
        if catalog.reads_ahead and self._limits.max_concurrency > 1:
            from scripted_tool.run.ahead import ReadAhead

            self._ahead = ReadAhead(catalog, self._limits, self._record, self._trace, self._early_leaf)
        self._abandoned: list[HostCall] = []
        self._started = monotonic()

    def __enter__(self) -> Self:
        if (workspace := self._request.workspace) is not None:
            from scripted_tool.workspace.session import WorkspaceSession

            listener, owner = self._request.on_event, self._request.owner
            self._session = WorkspaceSession(workspace, self.script, listener, self._journal, owner)
            self._record.listener = self._session.on_event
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

    def options(self) -> RunOptions:
        return {
            "limits": self._limits,
            "commands": self,
            "stdin": self._request.stdin,
            "before": self._before,
            "on_output": None if self._request.on_event is None else self._record.output,
            "prepare_files": None if self._session is None else self._session.prepare_files,
            "failures": self._guard.failures,
            "observe_jq": self._jq.observer,
            "lookout": None if self._ahead is None else self._ahead.lookout,
        }

    def get(self, name: str) -> Command | None:
        if (entry := self._catalog.tool(name)) is None:
            return self._attachments.run_attach if name == "attach" else self._catalog.discovery_command(name)
        return ToolCommand(entry, self._executor(entry), self._guard, self._record, self._trace)

    def result(self, ending: Result) -> ScriptResult:
        result = self._concluded(ending)
        self._trace.finish(result)
        return result if self._session is None else self._session.finish(result)

    def returned(self, result: ScriptResult) -> ScriptResult:
        """What the caller gets: the result, unless the framework that it runs in is to pause."""
        if (caller := self._request.caller) is not None:
            if caller.error is not None:
                raise caller.error
        elif self._sender.framework_pause is not None:
            raise self._sender.framework_pause.error
        return result

    def _concluded(self, ending: Result) -> ScriptResult:
        has_hidden_failure = not ending.exit_code and bool(self._guard.failures.untested())
        notes = self._guard.notes(has_changed_exit_code=has_hidden_failure)
        if ending.error is not None and ending.error.kind == "timeout":
            notes += progress_at_timeout(self._record.entries())
        if suspects := self._jq.suspects():
            from scripted_tool.run.jq_notes.diagnosis import Diagnosis

            calls, failures = self._record.entries(), self._guard.failures
            notes = Diagnosis(self.script, calls, self._catalog, failures, self._session).notes(suspects) + notes
        if self._catalog.tool("attach") is None:
            notes += self._attachments.notes(ending.stdout)
        return self._result(self._explained(ending), 1 if has_hidden_failure else int(ending.exit_code), notes)

    def _result(self, ending: Result, exit_code: int, notes: list[str]) -> ScriptResult:
        duration, calls, text_limit = monotonic() - self._started, self._record.with_unused(), self._settings.text_limit
        notes = notes + standing(self._record.notes) if self._record.notes else notes
        result = ScriptResult(
            ending.stdout, ending.stderr, exit_code, duration, calls, ending.error, text_limit, None, notes
        )
        result.attachments.extend(self._attachments.chosen)
        if "\0" in ending.stdout or "\ufffd" in ending.stdout:
            from scripted_tool.report.binary import with_binary_named

            return replace(result, readable_stdout=with_binary_named(as_shell_text(ending.exact_stdout)))
        return result

    def _before(self, context: Context, script: Script) -> None:
        self._scheduler = context.scheduler
        self._record.open(context.scheduler)
        self._gate = Gate(context.scheduler, self._limits.max_concurrency)
        if self._ahead is not None:
            self._ahead.open(context, self._gate)
        check(self._catalog, context, script)
        if self._session is not None:
            context.fs.stat(context.cwd)  # Opened now, since a script must not lose its files after its first write.

    def _executor(self, entry: Entry) -> Executor:
        """The path of one tool's calls, built from the inside out."""
        ahead, guard, is_approved = self._ahead, self._guard, bool(self._hooks(entry))
        leaf = self._leaf(entry) if ahead is None else ahead.wrap(entry, self._leaf(entry))
        send = saving_files(entry.tool.callback, self._sender.wrap(entry, leaf))
        send = send if ahead is None else ahead.claiming(send)
        if entry.definition.read_only:
            send = self._gate.wrap(entry.lane, send)
            return self._approving(entry, send) if is_approved else send
        # A failure may come while a write waits for its turn, and nobody should be asked about one that is stopped.
        send = self._gate.wrap(entry.lane, guard.before_write(send))
        return guard.before_write(self._approving(entry, send)) if is_approved else send

    def _leaf(self, entry: Entry) -> Executor:
        settings = self._settings
        leaf: Executor = CallbackExecutor(
            entry,
            settings.arounds,
            self._request.context,
            self._session,
            self._abandoned,
            approved=bool(self._hooks(entry)),
            may_overlap=entry.lane.width > 1 and self._limits.max_concurrency > 1,
        )
        if settings.transport is not None:
            leaf = settings.transport(leaf)
        if settings.failure_tests:
            leaf = judged(settings.failure_tests, leaf)
        return leaf

    def _early_leaf(self, entry: Entry) -> Executor:
        return self._leaf(entry)

    def _hooks(self, entry: Entry) -> list[ApprovalHook]:
        hooks = None if entry.definition.read_only else self._settings.approve, entry.tool.approve
        return [hook for hook in hooks if hook is not None]

    def _approving(self, entry: Entry, send: Executor) -> Executor:
        raise NotImplementedError("a run with an approval hook is a ResumableRun")

    def _explained(self, ending: Result) -> Result:
        """Add any hint to the reason why a run was cut short, and pass that on like the rest of stderr."""
        if (error := ending.error) is None:
            return ending
        if error.kind == "syntax" and (hint := syntax_hint(self._catalog, self.script)):
            error = RunError(error.kind, f"{error.message}\n{hint}")
            ending = replace(ending, stderr=f"{ending.stderr}{hint}\n", error=error)
        if self._request.on_event is not None:
            self._record.output("stderr", f"{error.message}\n".encode(errors="replace"))
        return ending

    def _attach_record(self, error: BaseException) -> None:
        """Ctrl-C and cancellation leave no result, and the host must still learn which writes were made."""
        calls = self._record.with_unused()
        vars(error)["calls"] = [*calls, *vars(error).get("calls", ())]  # A callback's own run may have added some.
        if writes := sum(call.effect != "none" for call in calls):
            error.add_note(f"{self._settings.name}: {writes} write(s) ran or may have; see this exception's .calls")
