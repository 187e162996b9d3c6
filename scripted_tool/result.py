"""What a run leaves behind: its output, the record of its calls, and the text that the model reads."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, get_args

from scripted_tool.values import clipped, shown
from shell import ErrorKind, RunError

CallStatus: TypeAlias = Literal["ok", "error", "rejected", "denied", "unknown"]

DEFAULT_TEXT_LIMIT = 16_000
SMALLEST_TEXT_LIMIT = 200
_ASK_FOR_LESS = "; print less, with jq, grep or head"


@dataclass(slots=True)
class ToolCall:
    """One call. `rejected` and `denied` never reached the callback; `unknown` did, and may have taken effect."""

    name: str
    params: dict[str, Any]
    line: int
    read_only: bool = False
    status: CallStatus = "unknown"
    #: What the call wrote if it is `ok`, and otherwise why it is not.
    output: str = ""
    #: Seconds in the callback.
    duration: float = 0.0
    #: What the callback or the approval hook raised. For the host only: its text may hold secrets.
    exception: BaseException | None = field(default=None, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data, without the exception."""
        names = ("name", "params", "line", "read_only", "status", "output", "duration")
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True, slots=True)
class Event:
    """What `on_event` is given. A call that is rejected or denied finishes without having started."""

    kind: Literal["call_started", "call_finished", "output"]
    call: ToolCall | None = None
    stream: Literal["stdout", "stderr"] | None = None
    text: str = ""


@dataclass(frozen=True, slots=True)
class ScriptResult:
    stdout: str
    stderr: str
    exit_code: int
    #: Seconds.
    duration: float = 0.0
    calls: list[ToolCall] = field(default_factory=list)
    #: Why the run was refused or cut short. Its message is also at the end of `stderr`.
    error: RunError | None = None
    text_limit: int = field(default=DEFAULT_TEXT_LIMIT, repr=False)
    #: Of a run in a workspace. It names the run's log.
    execution_id: str | None = None

    @property
    def success(self) -> bool:
        return self.exit_code == 0

    def text(self, max_chars: int | None = None) -> str:
        """What to show the model: stdout alone if all went well, and otherwise what it needs to try again."""
        limit = self.text_limit if max_chars is None else max_chars
        check_text_limit(limit)
        failed = [call for call in self.calls if call.status not in ("ok", "unknown")]
        unknown = [call for call in self.calls if call.status == "unknown"]
        if self.success and not self.stderr and not failed and not unknown:
            return _cut(self.stdout, limit, _ASK_FOR_LESS)
        written = [call for call in self.calls if call.status == "ok" and not call.read_only]
        sections = [
            _Section("", self.stdout, _ASK_FOR_LESS),
            _Section("[stderr]\n", self.stderr),
            _Section("", f"[exit code {self.exit_code}]"),
            _listing("failed", failed),
            _listing("abandoned, and may have taken effect", unknown),
            _listing("already took effect; do not repeat", written),
        ]
        return _fitted([section for section in sections if section.body], limit)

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
        }


def result_schema() -> dict[str, Any]:
    """The JSON Schema of `ScriptResult.to_dict`."""

    def record(**properties: str | dict[str, Any]) -> dict[str, Any]:
        schemas = {name: {"type": kind} if isinstance(kind, str) else kind for name, kind in properties.items()}
        return {"type": "object", "properties": schemas, "required": list(schemas)}

    call = record(
        name="string",
        params="object",
        line="integer",
        read_only="boolean",
        status={"enum": list(get_args(CallStatus))},
        output="string",
        duration="number",
    )
    return record(
        stdout="string",
        stderr="string",
        exit_code="integer",
        success="boolean",
        duration="number",
        calls={"type": "array", "items": call},
        error={"anyOf": [record(kind={"enum": list(get_args(ErrorKind))}, message="string"), {"type": "null"}]},
        execution_id={"type": ["string", "null"]},
    )


def check_text_limit(limit: int) -> None:
    if not isinstance(limit, int) or limit < SMALLEST_TEXT_LIMIT:
        raise ValueError(f"the text limit must be {SMALLEST_TEXT_LIMIT} characters or more, not {limit!r}")


@dataclass(frozen=True, slots=True)
class _Section:
    heading: str
    body: str
    advice: str = ""


def _listing(verdict: str, calls: list[ToolCall]) -> _Section:
    counted = Counter(map(_summary, calls))
    lines = (line if count == 1 else f"{line} ({count} times)" for line, count in counted.items())
    return _Section(f"[{len(calls)} call{'s' * (len(calls) != 1)} {verdict}]\n", "\n".join(lines))


def _summary(call: ToolCall) -> str:
    summary = f"line {call.line}: {call.name} {shown(call.params, 200)}"
    if call.status not in ("ok", "unknown"):
        reason = call.output[:200].partition("\n")[0]
        summary += f" -> {call.status}: {clipped(reason, 160)}"
    # A script's arguments may hold bytes that are not UTF-8.
    return summary.encode("utf-8", "replace").decode()


def _fitted(sections: list[_Section], limit: int) -> str:
    """Short sections stay whole, and the long ones share the rest, so that no output crowds out the writes."""
    bodies = [section.body.removesuffix("\n") for section in sections]
    room = limit - sum(len(section.heading) + 1 for section in sections)
    by_size: Iterable[int] = sorted(range(len(sections)), key=lambda index: len(bodies[index]))
    for done, index in enumerate(by_size):
        bodies[index] = _cut(bodies[index], room // (len(sections) - done), sections[index].advice)
        room -= len(bodies[index])
    return _cut("".join(f"{section.heading}{body}\n" for section, body in zip(sections, bodies, strict=True)), limit)


def _cut(text: str, limit: int, advice: str = "") -> str:
    """Keep the head and the tail, in whole lines where lines are short."""
    note = "\n[… {:,} of {:,} characters cut{} …]\n"
    longest_note = len(note.format(len(text), len(text), advice))
    if len(text) <= max(limit, longest_note):
        return text
    kept = max(0, limit - longest_note)
    head, tail = text[: kept - kept // 2], text[len(text) - kept // 2 :]
    if (end := head.rfind("\n")) > len(head) // 2:
        head = head[:end]
    if 0 <= (start := tail.find("\n")) < len(tail) // 2:
        tail = tail[start + 1 :]
    return head + note.format(len(text) - len(head) - len(tail), len(text), advice) + tail
