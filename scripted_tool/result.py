"""What a run leaves behind: its output, the record of its calls, and the text that the model reads."""

from __future__ import annotations

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, get_args

from scripted_tool.definition import Effect
from scripted_tool.support.text import as_unicode, clipped, shown
from shell import ErrorKind, RunError

CallStatus: TypeAlias = Literal["ok", "error", "rejected", "denied", "stopped", "unknown"]

DEFAULT_TEXT_LIMIT = 16_000
SMALLEST_TEXT_LIMIT = 200
_ASK_FOR_LESS = "; print less, with jq, grep or head"
#: How much more room the lists of writes get than any other part of the text.
_WEIGHT_OF_WRITES = 8


@dataclass(slots=True)
class ToolCall:
    """One call. `rejected`, `denied` and `stopped` never reached the callback; `unknown` did, and gave no answer."""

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
    #: Unique to the call, and the same as its callback's `args.call_id`.
    id: str = ""
    effect: Effect = "none"

    def to_dict(self) -> dict[str, Any]:
        """Plain JSON data, without the exception."""
        names = ("id", "name", "params", "line", "read_only", "status", "effect", "output", "duration")
        text = json.dumps({name: getattr(self, name) for name in names}, ensure_ascii=False)
        record: dict[str, Any] = json.loads(as_unicode(text))
        return record


@dataclass(frozen=True, slots=True)
class Event:
    """What `on_event` is given. A call that is rejected or denied finishes without having started."""

    kind: Literal["call_started", "call_finished", "output"]
    call: ToolCall | None = None
    stream: Literal["stdout", "stderr"] | None = None
    text: str = ""
    #: The same output exactly, where `text` has U+FFFD for bytes that are not UTF-8.
    data: bytes = field(default=b"", repr=False)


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
    #: Hints for the model, which `text()` ends with. They are not failures.
    notes: list[str] = field(default_factory=list)

    @property
    def success(self) -> bool:
        return self.exit_code == 0

    def text(self, max_chars: int | None = None) -> str:
        """What to show the model: stdout alone if all went well, and otherwise what it needs to try again."""
        limit = self.text_limit if max_chars is None else max_chars
        check_text_limit(limit)
        failed = [call for call in self.calls if call.status not in ("ok", "unknown")]
        unknown = [call for call in self.calls if call.status == "unknown"]
        written = [call for call in self.calls if call.effect == "done"]
        if self.success and not self.stderr and not failed and not unknown:
            # Told only to print less, a model would send the whole script again.
            warning = "; the script's writes took effect, so do not repeat them" if written else ""
            return _cut(self.stdout, limit, _ASK_FOR_LESS + warning)
        sections = [
            _Section("", self.stdout, _ASK_FOR_LESS),
            _Section("[stderr]\n", self.stderr),
            _Section("", f"[exit code {self.exit_code}]"),
            _listing("failed", failed, limit),
            _listing("abandoned, and may have taken effect", unknown, limit, _WEIGHT_OF_WRITES),
            _listing("already took effect; do not repeat", written, limit, _WEIGHT_OF_WRITES),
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
            "notes": list(self.notes),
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
        notes={"type": "array", "items": {"type": "string"}},
    )


def check_text_limit(limit: int) -> None:
    if not isinstance(limit, int) or limit < SMALLEST_TEXT_LIMIT:
        raise ValueError(f"the text limit must be {SMALLEST_TEXT_LIMIT} characters or more, not {limit!r}")


@dataclass(frozen=True, slots=True)
class _Section:
    heading: str
    body: str
    advice: str = ""
    weight: int = 1


def _listing(verdict: str, calls: list[ToolCall], limit: int, weight: int = 1) -> _Section:
    """The more calls there are, the more briefly each is shown. Only those that are alike in full share a line."""
    width = max(60, min(200, limit // (2 * len(calls) or 1)))
    counted = Counter((_summary(call, width), hash(repr(call.params))) for call in calls)
    lines = (line if count == 1 else f"{line} ({count} times)" for (line, _), count in counted.items())
    return _Section(f"[{len(calls)} call{'s' * (len(calls) != 1)} {verdict}]\n", "\n".join(lines), weight=weight)


def _summary(call: ToolCall, width: int) -> str:
    # Long values give way first, so that the id after a message's text still shows.
    for longest in (width, width // 3, 12):
        if len(params := shown(_abridged(call.params, longest), 200)) < width:
            break
    summary = f"line {call.line}: {call.name} {params}"
    if call.status not in ("ok", "unknown"):
        reason = call.output[:200].partition("\n")[0]
        summary += f" -> {call.status}: {clipped(reason, 160)}"
    return as_unicode(summary)


def _abridged(value: Any, longest: int) -> Any:
    if isinstance(value, dict):
        return {key: _abridged(item, longest) for key, item in value.items()}
    if isinstance(value, list):
        kept = [_abridged(item, longest) for item in value[: longest // 4]]
        return kept if len(kept) == len(value) else [*kept, f"… {len(value) - len(kept)} more"]
    # A word such as a UUID is what tells one call from another.
    return clipped(value, longest if " " in value else max(longest, 64)) if isinstance(value, str) else value


def _fitted(sections: list[_Section], limit: int) -> str:
    """Short sections stay whole, and the long ones share the rest, so that no output crowds out the writes."""
    bodies = [section.body.removesuffix("\n") for section in sections]
    room = limit - sum(len(section.heading) + 1 for section in sections)
    weights = sum(section.weight for section in sections)
    for index in sorted(range(len(sections)), key=lambda index: len(bodies[index]) / sections[index].weight):
        section = sections[index]
        bodies[index] = _cut(bodies[index], room * section.weight // weights, section.advice)
        room -= len(bodies[index])
        weights -= section.weight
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
