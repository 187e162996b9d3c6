"""The boundary that every call crosses: a `Call` goes into an executor, and an `Outcome` comes out.

An executor that adds a rule wraps another. From the outside in: the guard, approval, concurrency, the record
and the journal, `failed_if`, and at last the callback with the host's `around` functions.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import asdict
from typing import Any, NamedTuple, Protocol, TypeAlias

from scripted_tool.definition import Effect, Input, Note
from scripted_tool.result import CallStatus, ToolCall
from scripted_tool.run.file_changes import FileChange
from scripted_tool.support.json_data import compact_json, put_uploads_back, uploads_apart, without_bytes
from scripted_tool.support.numbers import read_float
from shell import Context

REJECTED, TIMED_OUT, DENIED = 2, 124, 126


class Work(Protocol):
    """Something on a thread or an event loop."""

    def done(self) -> bool: ...


class Call(NamedTuple):
    """What a script asks of a tool. Nothing changes `params`: the host's code gets a copy."""

    id: str
    name: str
    params: dict[str, Any]
    stdin: str | None
    line: int
    read_only: bool
    #: The bytes of the uploads in `params`, if it has any.
    upload_size: int | None = None
    #: The answers to what its callback has asked.
    inputs: tuple[Input, ...] = ()
    #: A person has allowed it.
    is_approved: bool = False

    @property
    def recorded_params(self) -> dict[str, Any]:
        """A record outlasts the call, and keeps only the summary of an upload."""
        return self.params if self.upload_size is None else without_bytes(self.params)

    def to_json(self) -> str:
        params, uploads = uploads_apart(self.params)
        text = compact_json(
            self._asdict() | {"params": params, "uploads": uploads, "inputs": [*map(asdict, self.inputs)]}
        )
        return text.encode("utf-8", "backslashreplace").decode()  # A byte that is not UTF-8 becomes a JSON escape.

    @classmethod
    def from_json(cls, text: str) -> Call:
        fields = json.loads(text, parse_float=read_float)
        put_uploads_back(fields["params"], fields.pop("uploads"))
        return cls(**fields | {"inputs": tuple(Input(**each) for each in fields["inputs"])})


class Outcome(NamedTuple):
    """What came of a call."""

    status: CallStatus
    #: What the command prints if the status is `ok`, and otherwise the reason. Bytes are surrogate escapes.
    output: str
    exit_code: int = 0
    effect: Effect = "none"
    #: Seconds in the callback.
    duration: float = 0.0
    is_persons_denial: bool = False
    notes: Sequence[Note] = ()
    #: What the call did to the script's files. They are changed only once the call has ended.
    files: Sequence[FileChange] = ()

    # The rest belongs to this process, and is not in the JSON.

    #: What the host's code raised.
    exception: BaseException | None = None
    #: What is ending the calling process or the run. The command raises it once the call is on record.
    interruption: BaseException | None = None
    #: The callback, if it was abandoned and may still be running.
    abandoned: Work | None = None
    #: Only a scout has come to the call, and it was not made.
    is_foreseen: bool = False

    def as_data(self) -> list[Any]:
        """JSON data."""
        return [*self[: self._fields.index("files")], [each.as_data() for each in self.files]]

    @classmethod
    def from_data(cls, data: list[Any]) -> Outcome:
        return cls(*data[:-1], data[-1] and [FileChange(*each) for each in data[-1]])  # type: ignore[call-arg]

    def to_json(self) -> str:
        return json.dumps(self.as_data())

    @classmethod
    def from_json(cls, text: str) -> Outcome:
        return cls.from_data(json.loads(text))


#: It runs in the calling process's task, and may wait on its scheduler.
Executor: TypeAlias = Callable[[Call, Context], Outcome]


def as_tool_call(call: Call, outcome: Outcome) -> ToolCall:
    """The two as a host sees them."""
    return ToolCall(
        call.name,
        call.recorded_params,
        call.line,
        call.read_only,
        outcome.status,
        outcome.output,
        outcome.duration,
        outcome.exception,
        call.id,
        outcome.effect,
    )
