"""One run in a workspace."""

from __future__ import annotations

from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from scripted_tool.durable.journal import Journal
from scripted_tool.result import Event, Listener, ScriptResult
from scripted_tool.support.log import log
from scripted_tool.workspace.results import RESULTS, ResultsView
from scripted_tool.workspace.runlog import RunLog
from scripted_tool.workspace.workspace import Workspace, require_workspace
from shell import Abort, FileSystem, RunError, Volume, random_id, root_of, system_time


def new_execution_id() -> str:
    """These sort by time."""
    return f"{datetime.fromtimestamp(system_time(), UTC):%Y%m%dT%H%M%S%fZ}-{random_id(4)}"


class WorkspaceSession:
    def __init__(
        self,
        workspace: Workspace,
        script: str,
        listener: Listener | None,
        journal: Journal | None = None,
        owner: object = None,
    ) -> None:
        require_workspace(workspace)
        self.workspace = workspace
        self.execution_id = new_execution_id()
        self.log: RunLog | None = None
        self._listener = listener
        self._journal = journal
        self._open = ExitStack()
        self._ended = False
        self._unusable: Exception | None = None
        self._owner = None if owner is None else str(owner)
        self._results = ResultsView(workspace._results, self._owner, journal)
        if self._results.is_shown and RESULTS in script:
            self._results.snapshot()  # It may not look until after a pause.
        is_preview = journal is not None and journal.is_frozen
        if (storage := workspace._storage) is not None and not is_preview:
            try:
                storage.prepare()
            except (OSError, ValueError) as error:
                self._unusable = error
            else:
                self.log = RunLog(storage.logs / f"{self.execution_id}.jsonl", workspace._max_log_size)
                self.log.run_started(workspace.id, self.execution_id, script)
                if workspace._max_logs is not None:
                    _remove(workspace.logs()[: -workspace._max_logs])

    def on_event(self, event: Event) -> None:
        if self.log is not None:
            self.log.call_changed(event)
        if self._listener is not None:
            self._listener(event)

    def prepare_files(self, fs: FileSystem) -> None:
        if self._unusable is not None:
            raise self._refusal(self._unusable, "the workspace")
        try:
            self.workspace._attach(fs, self._open, self._journal)
        except OSError as error:
            raise self._refusal(error, error.filename) from None
        if self._results.is_shown:
            fs.attach(RESULTS, root_of(Volume(self._results, fs.budget, None)))

    def earlier_result(self, path: str) -> str | None:
        return self._results.text_at(path)

    def finish(self, result: ScriptResult) -> ScriptResult:
        self._ended = True
        if self.log is not None:
            self.log.run_finished(result.exit_code, result.duration, result.error)
        notes = result.notes
        if (recent := self.workspace._results).quota and not (self._journal and self._journal.is_frozen):
            notes = notes + recent.keep(result, self._owner)
        return replace(result, execution_id=self.execution_id, notes=notes)

    def close(self) -> None:
        if self.log is not None:
            if not self._ended:
                self.log.run_finished(130, None, RunError("cancelled", "the host ended the run"))
            self.log.close()
        self._open.close()

    def _refusal(self, error: Exception, place: str) -> Abort:
        """The model is told no path of the host."""
        log.error("cannot open the workspace %s", self.workspace.id, exc_info=error)
        reason = error.strerror if isinstance(error, OSError) else "the host's log says why"
        return Abort("internal", f"cannot open {place}: {reason}", 70)


def _remove(logs: list[Path]) -> None:
    for path in logs:
        try:
            path.unlink(missing_ok=True)  # Another run may have been first.
        except OSError as error:
            log.warning("cannot remove %s: %s", path, error.strerror)
