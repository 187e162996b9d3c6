"""What a run leaves behind: its output and the record of its calls."""

from __future__ import annotations

import json
from binascii import b2a_base64
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args

from scripted_tool.definition import Effect
from scripted_tool.support.json_data import as_plain
from scripted_tool.support.media import IMAGE_TYPES
from scripted_tool.support.text import as_unicode
from shell import ErrorKind, RunError

if TYPE_CHECKING:
    from datetime import datetime

CallStatus: TypeAlias = Literal["ok", "error", "rejected", "denied", "stopped", "unknown"]
PendingKind: TypeAlias = Literal["approval", "doubt", "input"]

DEFAULT_TEXT_LIMIT = 16_000
SMALLEST_TEXT_LIMIT = 200
#: How much is kept of a call's output that is cut.
CUT_OUTPUT_LENGTH = 1000


@dataclass(slots=True)
class ToolCall:
    """The record of one call, as in `result.calls`."""

    #: The tool's name.
    name: str
    #: The parameters that the script gave it.
    params: dict[str, Any]
    #: The call's line in the script, from 1.
    line: int
    #: Whether the tool is marked as changing nothing.
    read_only: bool = False
    #: "ok" and "error" came back from the callback, and "unknown" reached it but gave no answer. The rest never
    #: reached it: "rejected" for its flags, "denied" by approval, and "stopped" by the guard or the deadline.
    status: CallStatus = "unknown"
    #: What the call wrote if it is `ok`, and otherwise why it is not.
    output: str = ""
    #: Seconds in the callback.
    duration: float = 0.0
    #: What the callback or the approval hook raised. For the host only: its text may hold secrets.
    exception: BaseException | None = field(default=None, repr=False, compare=False)
    #: Unique to the call, and the same as its callback's `args.call_id`.
    id: str = ""
    #: What it changed: "none", "done" or "unknown". That of a read is always "none".
    effect: Effect = "none"
    #: Whether `output` is only the start, as for old results once the record is large. The script got all of it.
    is_output_cut: bool = False
    #: It was read ahead, and the script did not take its result.
    is_unused: bool = False

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data, without the exception."""
        names = "id", "name", "params", "line", "read_only", "status", "effect", "output", "is_output_cut", "duration"
        return _plain({name: getattr(self, name) for name in (*names, "is_unused")})


@dataclass(frozen=True, slots=True)
class PendingCall:
    """A call that waits for a person. Answer it by its `id`, with `ScriptedTool.resume`."""

    #: The key for its answer.
    id: str
    #: It needs `approval`; it was in flight at a crash, and so is in `doubt`; or its tool wants `input`.
    kind: PendingKind
    #: The tool's name.
    name: str
    #: Exactly what would be sent. An upload shows as its name, size and digest.
    params: dict[str, Any]
    #: The piped input that would be sent, if any.
    stdin: str | None
    #: The call's line in the script, from 1.
    line: int
    #: Why it waits: the `Pause`'s reason, or the tool's question.
    reason: str
    #: When it was first shown, in UTC.
    since: datetime
    #: The run has not reached it yet, and will if the calls before it succeed.
    foreseen: bool = False
    #: For an `input`: the JSON Schema of the answer.
    schema: Mapping[str, Any] | None = None

    def as_unmade(self) -> ToolCall:
        """As a call that has not been made, for listing beside others."""
        return ToolCall(self.name, self.params, self.line, status="stopped", output=self.reason, id=self.id)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data."""
        return _plain(
            {each.name: getattr(self, each.name) for each in fields(self)} | {"since": self.since.isoformat()}
        )


@dataclass(frozen=True, slots=True)
class Attachment:
    """A file that the script gave to `attach`, as it was then."""

    #: Without any directory. The script chose it, so make it safe before it names a file of yours.
    name: str
    #: By the content, or else by the name.
    media_type: str
    #: The file's content.
    data: bytes = field(repr=False)

    @property
    def is_image(self) -> bool:
        """Whether it is PNG, JPEG, GIF or WebP, which models take."""
        return self.media_type in IMAGE_TYPES

    @property
    def base64(self) -> str:
        """The content in base64."""
        return b2a_base64(self.data, newline=False).decode()

    @property
    def data_url(self) -> str:
        """The content as a `data:` URL."""
        return f"data:{self.media_type};base64,{self.base64}"

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data."""
        return {"name": self.name, "media_type": self.media_type, "size": len(self.data), "base64": self.base64}


def _plain(record: dict[str, Any]) -> dict[str, Any]:
    plain: dict[str, Any] = json.loads(as_unicode(json.dumps(as_plain(record), ensure_ascii=False)))
    return plain


@dataclass(frozen=True, slots=True)
class Event:
    """What `on_event` is given. A call that is rejected or denied finishes without having started."""

    #: What happened.
    kind: Literal["call_started", "call_finished", "output"]
    #: The call that started or finished.
    call: ToolCall | None = None
    #: Where the output was written.
    stream: Literal["stdout", "stderr"] | None = None
    #: The piece of output.
    text: str = ""
    #: The same output exactly, where `text` has U+FFFD for bytes that are not UTF-8.
    data: bytes = field(default=b"", repr=False)


Listener: TypeAlias = Callable[[Event], object]


@dataclass(frozen=True, slots=True)
class ScriptResult:
    """What a run leaves behind. Show the model `text()`; the fields are for your own code."""

    #: What the script printed. It is kept however the run ended.
    stdout: str
    #: What it printed on stderr.
    stderr: str
    #: The script's exit status; or 75 at a pause, 124 at the timeout and 125 at another limit.
    exit_code: int
    #: How long the run took, in seconds.
    duration: float = 0.0
    #: The tool calls, in the order in which they started.
    calls: list[ToolCall] = field(default_factory=list)
    #: Why the run was refused or cut short. Its message is also at the end of `stderr`.
    error: RunError | None = None
    #: The most characters that `text()` gives, unless it is told otherwise.
    text_limit: int = field(default=DEFAULT_TEXT_LIMIT, repr=False)
    #: Of a run in a workspace. It names the run's log.
    execution_id: str | None = None
    #: Hints for the model, which `text()` ends with. They are not failures.
    notes: list[str] = field(default_factory=list)
    #: As given to `execute`, or made up for a run that was stored. Pass it to `resume`.
    run_id: str | None = None
    #: What a paused run waits for; of a preview, the writes that it would make.
    pending: list[PendingCall] = field(default_factory=list)
    #: What `attach` chose, in order.
    attachments: list[Attachment] = field(default_factory=list)
    #: Internal: `stdout` with a line in place of its binary part, if it has one.
    readable_stdout: str | None = field(default=None, repr=False, compare=False)
    #: Internal: which of an agent framework's answers belong to this run.
    bookmark: dict[str, Any] | None = field(default=None, repr=False, compare=False)

    @property
    def paused(self) -> bool:
        """Whether it waits for answers. Its exit code is then 75."""
        return self.run_id is not None and bool(self.pending)

    @property
    def success(self) -> bool:
        """Whether the exit code is 0."""
        return self.exit_code == 0

    def text(self, max_chars: int | None = None) -> str:
        """What to show the model: stdout alone if all went well, and otherwise what it needs to try again.

        It has at most `max_chars` characters, which is `text_limit` unless given.
        """
        from scripted_tool.report import report

        limit = self.text_limit if max_chars is None else max_chars
        check_text_limit(limit)
        return report(self, limit)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data, without the calls' exceptions."""
        return {
            "stdout": self.stdout,
            "stderr": self.stderr,
            "exit_code": self.exit_code,
            "success": self.success,
            "duration": self.duration,
            "calls": [call.to_dict() for call in self.calls],
            "error": None if self.error is None else {"kind": self.error.kind, "message": self.error.message},
            "execution_id": self.execution_id,
            "notes": list(self.notes),
            "run_id": self.run_id,
            "paused": self.paused,
            "pending": [call.to_dict() for call in self.pending],
            "attachments": [each.to_dict() for each in self.attachments],
        }


def result_schema() -> dict[str, Any]:
    """The JSON Schema of `ScriptResult.to_dict`."""

    def record(**properties: str | dict[str, Any]) -> dict[str, Any]:
        schemas = {name: {"type": kind} if isinstance(kind, str) else kind for name, kind in properties.items()}
        return {"type": "object", "properties": schemas, "required": list(schemas)}

    call = record(
        id="string",
        name="string",
        params="object",
        line="integer",
        read_only="boolean",
        status={"enum": list(get_args(CallStatus))},
        effect={"enum": list(get_args(Effect))},
        output="string",
        is_output_cut="boolean",
        duration="number",
        is_unused="boolean",
    )
    pending = record(
        id="string",
        kind={"enum": list(get_args(PendingKind))},
        name="string",
        params="object",
        stdin={"type": ["string", "null"]},
        line="integer",
        reason="string",
        since="string",
        foreseen="boolean",
        schema={"type": ["object", "null"]},
    )
    attachment = record(name="string", media_type="string", size="integer", base64="string")
    return record(
        stdout="string",
        stderr="string",
        exit_code="integer",
        success="boolean",
        duration="number",
        calls={"type": "array", "items": call},
        error={"anyOf": [record(kind={"enum": list(get_args(ErrorKind))}, message="string"), {"type": "null"}]},
        execution_id={"type": ["string", "null"]},
        notes={"type": "array", "items": {"type": "string"}},
        run_id={"type": ["string", "null"]},
        paused="boolean",
        pending={"type": "array", "items": pending},
        attachments={"type": "array", "items": attachment},
    )


def check_text_limit(limit: int) -> None:
    if not isinstance(limit, int) or limit < SMALLEST_TEXT_LIMIT:
        raise ValueError(f"the text limit must be {SMALLEST_TEXT_LIMIT} characters or more, not {limit!r}")
