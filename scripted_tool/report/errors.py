"""Stderr without its repeats. Only the lines of commands' errors are moved: the rest may be the script's own data."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from typing import TYPE_CHECKING

from scripted_tool.support.text import failure_message
from shell import BUILTIN_NAMES, PROGRAM_NAMES

if TYPE_CHECKING:
    from scripted_tool.result import ToolCall

_SPEAKERS = {"bash", "usage", *BUILTIN_NAMES, *PROGRAM_NAMES}
_LABELLED_LINE = re.compile(r"^([^\s:]++): .*\n", re.MULTILINE)
_RUN = re.compile(r"^(.++)\n(?>\1\n){2,}+", re.MULTILINE)
_INPUT_LINE = re.compile(r"(?<=^jq: error \(at )[^)]*")
#: What differs between errors of one kind.
_PARTICULARS = re.compile(r"(?<!line )(?<!\w)[^\W\d]*+\d\w*|\"[^\"]*\"")
_MOST_ALIKE = 5


def folded(stderr: str, tools: Container[str]) -> str:
    """An error that comes again is counted where it first came. So are many that differ only in an id or a string."""
    stderr = stderr.removesuffix("\n") + "\n"

    def error_in(line: re.Match[str]) -> str | None:
        return _INPUT_LINE.sub("", line[0]) if line[1] in _SPEAKERS or line[1] in tools else None

    repeats = Counter(filter(None, map(error_in, _LABELLED_LINE.finditer(stderr))))
    kinds = defaultdict(list)
    for error in repeats:
        kinds[_PARTICULARS.sub("", error)].append(error)
    endings: dict[str, str] = {}
    for errors in kinds.values():
        endings |= {error: f" ({repeats[error]} times)" * (repeats[error] > 1) for error in errors[:_MOST_ALIKE]}
        if left_out := sum(repeats[error] for error in errors[_MOST_ALIKE:]):
            endings[errors[_MOST_ALIKE - 1]] += f"\n[… {left_out:,} more like it …]"

    def once(line: re.Match[str]) -> str:
        if (error := error_in(line)) is None:
            return line[0]
        return f"{line[0][:-1]}{endings.pop(error)}\n" if error in endings else ""

    stderr = _LABELLED_LINE.sub(once, stderr) if repeats else stderr
    return _RUN.sub(lambda run: f"{run[1]} ({len(run[0]) // (len(run[1]) + 1)} times)\n", stderr)[:-1]


def message_of(call: ToolCall) -> list[str]:
    """The lines that a failed call writes to stderr, apart from the usage."""
    return failure_message(call.name, call.status, call.output).split("\n")


def without(stderr: str, calls: Iterable[ToolCall]) -> str:
    told = {line for call in calls for line in message_of(call)}
    return "".join(f"{line}\n" for line in stderr.removesuffix("\n").split("\n") if line not in told)
