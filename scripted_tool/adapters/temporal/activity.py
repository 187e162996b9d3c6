"""The activity: one attempt of a run. The store makes it safe to repeat, so Temporal may retry it at will."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from inspect import isawaitable
from typing import Any, TypeAlias

from temporalio import activity
from temporalio.exceptions import ApplicationError

from scripted_tool.adapters.temporal.messages import ACTIVITY, LARGEST_PART, Attempt, ScriptRun, Status, payload_size
from scripted_tool.definition import Done
from scripted_tool.durable.store import RunNotFound, StoredRun, StoreError
from scripted_tool.result import ScriptResult
from scripted_tool.support.text import clipped
from scripted_tool.tool import Keywords, ScriptedTool

PerAttempt: TypeAlias = Callable[[ScriptRun], Keywords | Awaitable[Keywords]]
_LONGEST_TEXT = 50_000
_LONGEST_MESSAGE = 1000


def as_activity(tool: ScriptedTool, per_attempt: PerAttempt | None = None) -> Callable[[Attempt], Awaitable[Status]]:
    """The activity for a worker that also has `ScriptWorkflow`. Give each tool a task queue of its own.

    `per_attempt`, sync or async, gives `execute`'s keywords, such as `context`, which never reach Temporal.
    """
    if not tool.store.is_lasting:
        raise ValueError("workers must share their runs: build the tool with .store(RunStore('postgresql://…'))")

    @activity.defn(name=ACTIVITY)
    async def attempt(request: Attempt) -> Status:
        heartbeat = asyncio.create_task(_beat(request.run.heartbeat_seconds / 4))
        try:
            given = {} if per_attempt is None else per_attempt(request.run)
            keywords: Any = await given if isawaitable(given) else given
            return await _Attempter(tool, request.run, keywords | {"owner": request.run.owner}).make(request.answers)
        finally:
            heartbeat.cancel()

    return attempt


async def _beat(seconds: float) -> None:
    """A heartbeat is also how an activity hears that it is cancelled."""
    while True:
        activity.heartbeat()
        await asyncio.sleep(seconds)


class _Attempter:
    """`RunBusy` and `StoreError` may pass, and are left to Temporal's retries."""

    def __init__(self, tool: ScriptedTool, run: ScriptRun, keywords: Keywords) -> None:
        assert run.run_id is not None
        self._tool = tool
        self._run_id = run.run_id
        self._script = run.script
        self._keywords = keywords

    async def make(self, answers: dict[str, Any]) -> Status:
        try:
            if self._script is not None:
                return await self._status(
                    await self._tool.aexecute(self._script, run_id=self._run_id, **self._keywords)
                )
            try:
                return await self._resume(answers)
            except (ValueError, TypeError) as error:
                return replace(await self._resume({}), refusal=clipped(str(error), _LONGEST_MESSAGE))
        except (ValueError, TypeError, RunNotFound) as error:
            message = clipped(str(error), _LONGEST_MESSAGE)
            raise ApplicationError(message, type=type(error).__name__, non_retryable=True) from None

    async def _resume(self, answers: dict[str, Any]) -> Status:
        stored = await self._stored()
        if stored is not None and stored.result is not None and not answers:
            return await self._status(stored.result)  # A replay would put off the expiry.
        for call in stored.pending if stored else ():
            # This is what Temporal makes of a `Done`.
            if call.kind == "doubt" and isinstance(sent := answers.get(call.id), dict) and sent.keys() == {"output"}:
                answers = answers | {call.id: Done(sent["output"])}
        return await self._status(await self._tool.aresume(self._run_id, answers, **self._keywords))

    async def _status(self, result: ScriptResult) -> Status:
        stored = await self._stored()
        has_failed = result.error is not None and result.error.kind == "internal"
        if not result.paused and (has_failed if stored is None else stored.state != "ended"):
            raise StoreError(f"the attempt was not stored: {result.error.message if result.error else 'see the log'}")
        pending, room = [], float(LARGEST_PART)
        for call in result.pending:
            if (size := payload_size(plain := call.to_dict())) <= room:
                pending.append(plain)
                room -= size
        return Status(
            self._run_id,
            "paused" if result.paused else "ended",
            pending,
            omitted=len(result.pending) - len(pending),
            exit_code=result.exit_code,
            error_kind=None if result.error is None else result.error.kind,
            text=result.text(min(result.text_limit, _LONGEST_TEXT)),
            stdout=result.stdout if payload_size(result.stdout[:LARGEST_PART]) <= LARGEST_PART else None,
            expires=None if stored is None else stored.expires.timestamp(),
        )

    async def _stored(self) -> StoredRun | None:
        workspace, owner = self._keywords.get("workspace"), self._keywords["owner"]
        key: dict[str, Any] = {"name": self._tool.name, "owner": owner, "workspace": workspace and workspace.id}
        return await asyncio.to_thread(self._tool.store.get, self._run_id, **key)
