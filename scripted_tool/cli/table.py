"""Pending calls as a table that a person can trust: nothing is left out, and no argument can pass for anything else."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from unicodedata import east_asian_width

from scripted_tool.cli.process import Output
from scripted_tool.definition import Pause
from scripted_tool.result import PendingCall
from scripted_tool.support.json_data import compact_json
from scripted_tool.support.visible import visible
from shell import is_terminal

_NARROWEST = 30
#: Undoes what a script's output may have done to the terminal: an open sequence, colours, hidden text, another
#: character set, a scrolling region, no wrapping. It leaves the cursor where it is, and clears what is below.
_RESET = "\x18\x1b\\\x1b7\x1b[r\x1b8\x1b[0m\x0f\x1b(B\x1b[?7h\x1b[J"


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """A line for each row, all of one length."""
    cells = [[visible(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) for row in cells]


def show_calls(
    output: Output,
    calls: Sequence[PendingCall],
    heading: str = "",
    notes: Sequence[str] = (),
    *,
    first: int = 1,
    with_ids: bool = False,
) -> None:
    is_screen = is_terminal(output.descriptor)
    width = os.get_terminal_size(output.descriptor).columns if is_screen else 0
    lines = [visible(heading), *(_table(calls, width, first, with_ids) if calls else ()), *map(visible, notes)]
    output.write(_RESET * is_screen + "".join(f"{line}\n" for line in lines))


def _table(calls: Sequence[PendingCall], width: int, first: int, with_ids: bool) -> list[str]:
    """Long arguments go on under their own column, to fit `width` unless that is 0."""
    rows = [("#", "line", "tool"), *((str(n), str(call.line), call.name) for n, call in enumerate(calls, first))]
    heading, *starts = columns(rows)
    room = width and max(_NARROWEST, width - len(heading) - 4)
    lines = [f"{heading} | arguments"]
    for start, call in zip(starts, calls, strict=True):
        parts = [part for text in _details(call, with_ids) for part in _wrapped(visible(text), room)]
        lines += (f"{' ' * len(start) if number else start} | {part}" for number, part in enumerate(parts))
    return lines


def _details(call: PendingCall, with_id: bool) -> Iterator[str]:
    yield compact_json(call.params)
    if call.stdin is not None:
        yield f"stdin: {compact_json(call.stdin)}"
    if call.reason not in ("", Pause().reason):
        yield f"{'why' if call.kind == 'approval' else call.kind}: {call.reason}"
    if call.schema:
        yield f"schema: {compact_json(call.schema)}"
    if with_id:
        yield f"id: {call.id}" + " (foreseen)" * call.foreseen


def _wrapped(text: str, room: int) -> Iterator[str]:
    start = used = 0
    for place, character in enumerate(text if room else ""):
        cells = 2 if east_asian_width(character) in "WF" else 1
        if (used := used + cells) > room:
            yield text[start:place]
            start, used = place, cells
    yield text[start:]
