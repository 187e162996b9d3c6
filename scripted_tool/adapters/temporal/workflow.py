"""The workflow: one attempt to begin with, and one more for each signal."""

from collections import deque
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ApplicationError, CancelledError

from scripted_tool.adapters.temporal.messages import ACTIVITY, LARGEST_REQUEST, Attempt, ScriptRun, Status, payload_size

_RETRIES = RetryPolicy(maximum_interval=timedelta(seconds=30))
#: Temporal needs some bound. An attempt is ended by its own limits, and a dead worker is told by its heartbeat.
_LONGEST_ATTEMPT = timedelta(days=1)
_LONGEST_HEARTBEAT_SECONDS = 3600


# The sandbox would import all of scripted_tool anew for each run. This class uses only `workflow` and its own fields.
@workflow.defn(sandboxed=False)
class ScriptWorkflow:
    """Runs a script to its end, through any number of pauses and lost workers."""

    @workflow.init
    def __init__(self, run: ScriptRun) -> None:
        info = workflow.info()
        self._status = Status(run.run_id or f"{info.workflow_id}:{info.first_execution_run_id}")
        self._signals: deque[Any] = deque()

    @workflow.run
    async def run(self, run: ScriptRun) -> Status:
        """The workflow's entry: `client.start_workflow(ScriptWorkflow.run, ScriptRun(script), ...)`."""
        if payload_size(vars(run)) > LARGEST_REQUEST:
            raise ApplicationError(f"the script is over {LARGEST_REQUEST:,} bytes as JSON", non_retryable=True)
        if not 1 <= run.heartbeat_seconds <= _LONGEST_HEARTBEAT_SECONDS:
            raise ApplicationError(f"heartbeat_seconds is from 1 to {_LONGEST_HEARTBEAT_SECONDS}", non_retryable=True)
        run = replace(run, run_id=self._status.run_id)
        await self._attempt(Attempt(run))
        run = replace(run, script=None)  # If the run is deleted from the store, it must not begin again.
        while self._status.state != "ended":
            if workflow.info().is_continue_as_new_suggested() and not self._signals:
                workflow.continue_as_new(run)
            answers = await self._next_answers()
            if isinstance(answers, dict) and payload_size(answers) <= LARGEST_REQUEST:
                await self._attempt(Attempt(run, answers))
            else:
                refusal = f"the signal takes one JSON object of answers by id, of at most {LARGEST_REQUEST:,} bytes"
                self._status = replace(self._status, refusal=refusal)
        return self._status

    @workflow.signal
    def answer(self, answers: Any = None, *extra: Any) -> None:
        """Answers by the id of each pending call, as `resume` takes them. Signals are applied in order."""
        # It takes anything, since an exception here would fail every later task of the workflow.
        self._signals.append(None if extra else answers)

    @workflow.query
    def status(self) -> Status:
        """The query for where the run stands, and what it waits for."""
        return self._status

    async def _next_answers(self) -> Any:
        """When the pause expires it gives no answers, so that the next attempt only looks at the store."""
        with suppress(TimeoutError):
            seconds = max(1.0, (self._status.expires or 0) - workflow.time())
            await workflow.wait_condition(lambda: bool(self._signals), timeout=seconds)
        return self._signals.popleft() if self._signals else {}

    async def _attempt(self, attempt: Attempt) -> None:
        self._status = Status(self._status.run_id)
        self._status = await workflow.execute_activity(
            ACTIVITY,
            attempt,
            result_type=Status,
            start_to_close_timeout=_LONGEST_ATTEMPT,
            heartbeat_timeout=timedelta(seconds=attempt.run.heartbeat_seconds),
            retry_policy=_RETRIES,
            # So that no write is begun once the workflow shows as cancelled.
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )
        # An attempt that pauses before it hears of the cancellation would otherwise hide it.
        if workflow.cancellation_reason() is not None and self._status.state != "ended":
            raise CancelledError
