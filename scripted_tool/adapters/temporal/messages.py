"""What passes through Temporal, and so stays in its history."""

import json
import math
from dataclasses import dataclass, field
from typing import Any, Literal

ACTIVITY = "scripted_tool_attempt"
#: Temporal refuses a payload over 2 MB, and a workflow that tries to send one can be stuck for good.
LARGEST_REQUEST = 1_500_000
#: For the pending calls, and for stdout. Each attempt adds a status to the history, which holds 50 MB.
LARGEST_PART = 200_000


@dataclass(frozen=True)
class ScriptRun:
    """The workflow's argument."""

    #: None takes up the run that the store already has under `run_id`.
    script: str | None
    #: Whose run it is, as for `execute`.
    owner: str | None = None
    #: In the store. Unless it is given, each execution of the workflow has one of its own.
    run_id: str | None = None
    #: How long a worker may be silent before another takes over.
    heartbeat_seconds: float = 15.0


@dataclass(frozen=True)
class Status:
    """The answer to the query, and in the end the workflow's result. The store has the whole `ScriptResult`."""

    #: The run's id in the store.
    run_id: str
    #: While it is "paused", the `answer` signal lets it go on.
    state: Literal["running", "paused", "ended"] = "running"
    #: Each `PendingCall.to_dict()`, whole or not at all.
    pending: list[dict[str, Any]] = field(default_factory=list)
    #: How many more wait than fit in `pending`.
    omitted: int = 0
    #: Why the last signal was refused, if it was.
    refusal: str | None = None
    #: That of the latest attempt, or None while one is running.
    exit_code: int | None = None
    #: `result.error.kind`, if the run was refused or cut short.
    error_kind: str | None = None
    #: `result.text()`, for the model.
    text: str = ""
    #: None if it is too large.
    stdout: str | None = None
    #: When the store gives up the pause, or deletes the result, in seconds since 1970.
    expires: float | None = None


@dataclass(frozen=True)
class Attempt:
    """The activity's argument."""

    run: ScriptRun
    answers: dict[str, Any] = field(default_factory=dict)


def payload_size(value: object) -> float:
    """What is not JSON has no size that fits."""
    try:
        return len(json.dumps(value))
    except (TypeError, ValueError):
        return math.inf
