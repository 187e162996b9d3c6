"""A run's result as the text that the model reads."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from scripted_tool.report.errors import folded, message_of, without
from scripted_tool.report.listing import batches, is_shown_whole, listing, outcome_of
from scripted_tool.support.text import as_unicode, clipped

if TYPE_CHECKING:
    from scripted_tool.result import Attachment, ScriptResult, ToolCall

_ASK_FOR_LESS = "; print less, with jq, grep or head"
#: Told only to print less, a model would send the whole script again.
_DO_NOT_REPEAT = "; the script's writes ran, so do not repeat them"


class _Verdict(NamedTuple):
    noun: str
    predicate: str
    #: Its share of the room, where stdout has 1.
    weight: int

    def heading(self, count: int) -> str:
        return f"[{count} {self.noun}{'s' * (count != 1)} {self.predicate}]\n"


_FAILED = _Verdict("call", "failed", 1)
_NOT_MADE = _Verdict("call", "not made", 1)
_IN_DOUBT = _Verdict("write", "may have taken effect; check before repeating", 8)
#: Not "took effect": a tool may report an error as its result.
_RAN = _Verdict("write", "ran; do not repeat", 8)
_WAITING = _Verdict("call", "waiting for a person; the run is paused, so do not send it again", 8)
_PREVIEWED = _Verdict("write", "would be made", 8)


@dataclass(frozen=True, slots=True)
class _Section:
    heading: str
    #: Its body, in at most so many characters.
    within: Callable[[int], str]
    weight: int = 1


def report(result: ScriptResult, limit: int) -> str:
    if any(call.is_unused for call in result.calls):  # The script never saw those.
        result = replace(result, calls=[call for call in result.calls if not call.is_unused])
    lists: dict[_Verdict, list[ToolCall]] = {_FAILED: [], _NOT_MADE: [], _IN_DOUBT: [], _RAN: []}
    for call in result.calls:
        if verdict := _verdict(call):
            lists[verdict].append(call)
    notes = "".join(f"[attached] {_named(each)}\n" for each in result.attachments)
    notes += as_unicode("".join(f"[note] {note}\n" for note in dict.fromkeys(result.notes)))
    stdout = result.readable_stdout or result.stdout
    if (
        result.success
        and not result.stderr
        and not result.pending
        and all(call.status == "ok" for call in result.calls)
    ):
        advice = (_ASK_FOR_LESS, _DO_NOT_REPEAT) if lists[_RAN] else (_ASK_FOR_LESS,)
        if notes and stdout:
            stdout = stdout.removesuffix("\n") + "\n"
        notes = _cut(notes, max(limit // 2, limit - len(stdout)))
        return _cut(stdout, limit - len(notes), advice) + notes

    # Why a call failed is told once: beside the call if it fits there, and otherwise on stderr.
    has_failures = any(call.status != "ok" for call in result.calls)
    said, beside = set(result.stderr.split("\n") if has_failures else ()), []
    for calls in lists.values():
        for index, call in enumerate(calls):
            if call.status not in ("ok", "stopped") and said.issuperset(message_of(call)):
                if is_shown_whole(call):
                    beside.append(call)
                else:
                    calls[index] = replace(call, output="see stderr")
    if beside:
        text = _in_sections(result, without(result.stderr, beside), lists, notes, limit)
        if all(reason in text for reason in {outcome_of(call) for call in beside}):
            return text
    return _in_sections(result, result.stderr, lists, notes, limit)


def _in_sections(
    result: ScriptResult, stderr: str, lists: dict[_Verdict, list[ToolCall]], notes: str, limit: int
) -> str:
    sections = []
    if stdout := result.readable_stdout or result.stdout:
        sections.append(_Section("", partial(_cut, stdout.removesuffix("\n"), advice=(_ASK_FOR_LESS,))))
    if stderr:
        sections.append(_Section("[stderr]\n", partial(_cut, folded(stderr, {call.name for call in result.calls}))))
    if not result.paused:
        sections.append(_Section(f"[exit code {result.exit_code}]\n", lambda _: ""))
    for (verdict, calls), grouped in zip(lists.items(), batches(list(lists.values())), strict=True):
        if calls:
            sections.append(_Section(verdict.heading(len(calls)), partial(listing, grouped), verdict.weight))
    if result.pending:
        verdict = _WAITING if result.paused else _PREVIEWED
        (grouped,) = batches([[call.as_unmade() for call in result.pending]])
        sections.append(_Section(verdict.heading(len(result.pending)), partial(listing, grouped), verdict.weight))
    if notes:
        # As much as all the rest together.
        weight = sum(section.weight for section in sections)
        sections.append(_Section("", partial(_cut, notes.removesuffix("\n")), weight))
    return _fitted(sections, limit)


def _named(file: Attachment) -> str:
    return f"{clipped(file.name, 80)} ({file.media_type}, {len(file.data):,} bytes)"


def _verdict(call: ToolCall) -> _Verdict | None:
    if call.effect != "none":
        return _RAN if call.effect == "done" else _IN_DOUBT
    if call.status == "stopped":
        return _NOT_MADE
    return None if call.status == "ok" else _FAILED


def _fitted(sections: list[_Section], limit: int) -> str:
    """Short sections stay whole, and the long ones share the rest, so that no output crowds out the writes."""
    room = limit - sum(len(section.heading) for section in sections)
    bodies = [section.within(room - 1) for section in sections]
    weights = sum(section.weight for section in sections)
    for index in sorted(range(len(sections)), key=lambda index: len(bodies[index]) / sections[index].weight):
        section = sections[index]
        share = room * section.weight // weights
        if len(bodies[index]) >= share:
            bodies[index] = section.within(share - 1)
        if bodies[index]:
            bodies[index] += "\n"
        room -= len(bodies[index])
        weights -= section.weight
    return "".join(section.heading + body for section, body in zip(sections, bodies, strict=True))


def _cut(text: str, limit: int, advice: tuple[str, ...] = ()) -> str:
    """Keep the head and the tail, in whole lines where lines are short. The last advice is the last to give way."""
    if len(text) <= limit:
        return text
    note = f"\n[… {{:,}} of {len(text):,} characters cut{''.join(advice)} …]\n"
    kept = limit - len(note.format(len(text)))
    if kept < 0 and advice:
        return _cut(text, limit, advice[1:])
    if kept < limit // 2 and not advice:
        # The note would say less than the text that it displaced.
        return clipped(text, limit) if limit > 0 else ""
    head, tail = text[: kept - kept // 2], text[len(text) - kept // 2 :]
    if (end := head.rfind("\n")) > len(head) // 2:
        head = head[:end]
    if 0 <= (start := tail.find("\n")) < len(tail) // 2:
        tail = tail[start + 1 :]
    return head + note.format(len(text) - len(head) - len(tail)) + tail
