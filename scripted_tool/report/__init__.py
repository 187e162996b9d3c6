"""A run's result as the text that the model reads."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from scripted_tool.support.text import as_unicode, clipped, shown

if TYPE_CHECKING:
    from scripted_tool.result import ScriptResult, ToolCall

_ASK_FOR_LESS = "; print less, with jq, grep or head"
#: How much more room the lists of writes get than any other part of the text.
_WEIGHT_OF_WRITES = 8


def report(result: ScriptResult, limit: int) -> str:
    failed = [call for call in result.calls if call.status not in ("ok", "unknown")]
    unknown = [call for call in result.calls if call.status == "unknown"]
    written = [call for call in result.calls if call.effect == "done"]
    if result.success and not result.stderr and not failed and not unknown:
        # Told only to print less, a model would send the whole script again.
        warning = "; the script's writes took effect, so do not repeat them" if written else ""
        return _cut(result.stdout, limit, _ASK_FOR_LESS + warning)
    sections = [
        _Section("", result.stdout, _ASK_FOR_LESS),
        _Section("[stderr]\n", result.stderr),
        _Section("", f"[exit code {result.exit_code}]"),
        _listing("failed", failed, limit),
        _listing("abandoned, and may have taken effect", unknown, limit, _WEIGHT_OF_WRITES),
        _listing("already took effect; do not repeat", written, limit, _WEIGHT_OF_WRITES),
    ]
    return _fitted([section for section in sections if section.body], limit)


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
