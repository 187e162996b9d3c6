"""From `execute` or `resume` to a result: finds the run in its store, runs the shell, and stores what came of it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from scripted_tool.definition import Answer
from scripted_tool.result import ScriptResult
from scripted_tool.run.catalog import Catalog
from scripted_tool.run.foreign import Caller
from scripted_tool.run.settings import Settings
from scripted_tool.run.state import Request, Run
from shell import Shell, ashielded, random_id, require_asyncio, shielded

if TYPE_CHECKING:
    from scripted_tool.durable.attempt import Attempt

T = TypeVar("T")

_NO_CALLER = nullcontext()
_LOST = (
    "the agent has paused since this script was sent, and there is no record of its run; "
    "its writes may have been made, so check before repeating them"
)


class Launch:
    """`script` is None to resume a run. A preview is never stored."""

    __slots__ = ("_answers", "_attempt", "_catalog", "_is_preview", "_request", "_script", "_settings", "_shell")

    def __init__(
        self,
        settings: Settings,
        catalog: Catalog,
        shell: Shell,
        script: str | None,
        request: Request,
        answers: Mapping[str, Answer] | None = None,
        *,
        is_preview: bool = False,
    ) -> None:
        if not isinstance(script, str) and answers is None:
            raise TypeError(f"the script must be a string, not {type(script).__name__}")
        self._settings = settings
        self._catalog = catalog
        self._shell = shell
        self._script = script
        caller = None if is_preview or request.caller else _ambient_caller()
        self._request = request if caller is None else replace(request, caller=caller)
        self._answers = answers
        self._is_preview = is_preview
        self._attempt: Attempt | None = None

    def run(self) -> ScriptResult:
        try:
            if (result := self._use_store(self._claim)) is None:
                with self._in_caller(), self._new_run() as run:
                    result = run.result(self._shell.run(run.script, **run.options()))
                    if self._attempt is not None:
                        result = self._use_store(partial(self._store, result), has_paused=result.paused)
                    result = run.returned(result)
            self._use_store(self._close)
            return result
        except BaseException:  # Not `finally`, which Ctrl-C could cut short.
            self._use_store(self._close)
            raise

    async def arun(self) -> ScriptResult:
        require_asyncio()
        try:
            if (stored := await self._ause_store(self._claim)) is not None:
                return stored
            with self._in_caller(), self._new_run() as run:
                result = run.result(await self._shell.arun(run.script, **run.options()))
                return run.returned(await self._ause_store(partial(self._store, result), has_paused=result.paused))
        finally:
            await self._ause_store(self._close)

    def _use_store(self, step: Callable[[], T], *, has_paused: bool = False) -> T:
        """Ctrl-C within the store could leave the run claimed for ever."""
        return shielded(step) if has_paused or self._may_hold_lease() else step()

    async def _ause_store(self, step: Callable[[], T], *, has_paused: bool = False) -> T:
        """A lasting store blocks."""
        may_block = self._settings.store.is_lasting and (has_paused or self._may_hold_lease())
        return await ashielded(step) if may_block else step()

    def _may_hold_lease(self) -> bool:
        is_named = self._request.run_id is not None or self._request.caller is not None
        return is_named or (self._attempt is not None and self._attempt.has_committed)

    def _claim(self) -> ScriptResult | None:
        """Begin an attempt, if the run needs a journal. Gives the stored result, if there is nothing to attempt."""
        settings, request, caller = self._settings, self._request, self._request.caller
        may_pause = settings.approve is not None or self._catalog.may_pause or caller is not None
        if not (may_pause or request.run_id is not None or settings.store.is_lasting or self._is_preview):
            return None
        from scripted_tool.durable.attempt import Attempt
        from scripted_tool.durable.store import RunKey, RunNotFound

        workspace = None if request.workspace is None else request.workspace.id
        owner = None if request.owner is None else str(request.owner)
        key = RunKey(settings.name, workspace, owner, request.run_id or random_id(16))
        lease = None
        if request.run_id is not None:
            lease = settings.store.claim(key, self._script)
        elif caller is not None and self._script is not None:
            key = key._replace(run_id=caller.run_id(self._script, settings.store))
            with suppress(RunNotFound):
                lease = settings.store.claim(key, None)
        if lease is None:
            assert self._script is not None
            self._tell_caller(key.run_id, None, is_new=True)
            self._attempt = Attempt(settings.store, key, self._script)
            return None
        try:
            self._tell_caller(key.run_id, lease.result, is_new=lease.state == "new")
            if lease.state != "ended":
                attempt = Attempt(settings.store, key, lease.script, lease)
                # A framework that paused the run has the answer itself, and gives it when it calls the tool again.
                if lease.state != "paused" or self._answers is not None or attempt.earlier.get("framework"):
                    self._attempt = attempt
                    return None
            return lease.result
        finally:
            if self._attempt is None:
                lease.release()

    def _tell_caller(self, run_id: str, stored: ScriptResult | None, *, is_new: bool) -> None:
        if (caller := self._request.caller) is None:
            return
        answers = caller.found(run_id, stored, is_new=is_new)
        self._answers = answers if self._answers is None else self._answers
        if caller.is_lost:
            self._settings = replace(self._settings, approve=lambda _: _LOST)

    def _in_caller(self) -> AbstractContextManager[None]:
        return _NO_CALLER if self._request.caller is None else self._request.caller.running()

    def _new_run(self) -> Run:
        if self._attempt is None:
            assert self._script is not None
            return Run(self._settings, self._catalog, self._script, self._request)
        from scripted_tool.run.resumable import ResumableRun

        parts = self._settings, self._catalog, self._attempt, self._request, self._answers
        return ResumableRun(*parts, is_preview=self._is_preview)

    def _store(self, result: ScriptResult) -> ScriptResult:
        if self._attempt is None or self._is_preview:
            return result
        caller = self._request.caller
        is_kept = caller is not None and caller.keeps_writes and any(call.effect != "none" for call in result.calls)
        return self._attempt.store(result, always=is_kept)

    def _close(self) -> None:
        if self._attempt is not None:
            self._attempt.close()


def _ambient_caller() -> Caller | None:
    """The tool call or graph node that this code is running in."""
    caller: Caller | None = None
    if "pydantic_ai.tool_manager" in sys.modules:
        from scripted_tool.run.in_pydantic_ai import AgentCaller

        caller = AgentCaller.ambient()
    if caller is None and "langgraph.pregel" in sys.modules:
        from langchain_core.runnables.config import var_child_runnable_config

        # Outside a graph, it must not matter whether this release of LangGraph has the private parts that we use.
        if var_child_runnable_config.get() is not None:
            from scripted_tool.run.in_langgraph import GraphCaller

            caller = GraphCaller.ambient()
    return caller
