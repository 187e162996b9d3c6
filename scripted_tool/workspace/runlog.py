"""One run's log: JSON Lines, each written as it happens, so that a killed run leaves all that went before."""

from __future__ import annotations

import json
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from scripted_tool.result import Event
from scripted_tool.support.json_data import as_plain, with_leaves
from scripted_tool.support.log import log
from scripted_tool.support.text import clipped
from shell import RunError, system_time

FORMAT = "scripted-tool-log"
VERSION = 1
MAX_LOG_SIZE = 1_000_000
_LONGEST_TEXT = 10_000
_LONGEST_ERROR = 1_000
_SHORT_TEXT = 100
_LONGEST_SCRIPT = 4 * 1024**2


class RunLog:
    """A log that cannot be written stops, and says so to the host. It does not stop the run."""

    def __init__(self, path: Path, max_size: int) -> None:
        self._path = path
        self._size = self._calls = 0
        self._full_at = max_size * 4 // 5  # The rest is kept for the writes.
        self._is_full = False
        #: The number of each call in flight, by its id.
        self._in_flight: dict[str, int] = {}
        #: The ids of the calls that did not fit.
        self._left_out: set[str] = set()
        self._descriptor: int | None = None
        try:
            self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        except OSError as error:
            log.error("cannot write %s: %s", path, error.strerror)

    def run_started(self, workspace: str, execution: str, script: str) -> None:
        facts = {"format": FORMAT, "version": VERSION, "workspace": workspace, "execution": execution}
        self._append(_line("run_started", facts | {"script": clipped(script, _LONGEST_SCRIPT)}, _LONGEST_TEXT))
        self._full_at += self._size

    def call_changed(self, event: Event) -> None:
        if (call := event.call) is None or call.id in self._left_out:
            return
        fields: dict[str, Any] = {"id": call.id, "tool": call.name, "line": call.line}
        is_essential = call.id in self._in_flight or call.effect != "none"
        if (number := self._in_flight.pop(call.id, None)) is None:
            number = self._calls = self._calls + 1
            fields["params"] = call.params
        if event.kind == "call_finished":
            fields |= {"status": call.status, "effect": call.effect, "duration": call.duration}
            fields |= {"output_size": len(call.output)} if call.status == "ok" else {"message": call.output}
        if not self.write(event.kind, is_essential=is_essential, call=number, **fields):
            self._left_out.add(call.id)
        elif event.kind == "call_started":
            self._in_flight[call.id] = number

    def run_finished(self, exit_code: int, duration: float | None, error: RunError | None) -> None:
        why = error and {"kind": error.kind, "message": clipped(error.message, _LONGEST_ERROR)}
        omitted = {"omitted_calls": len(self._left_out)} if self._is_full else {}
        self.write("run_finished", is_essential=True, exit_code=exit_code, duration=duration, error=why, **omitted)

    def write(self, event: str, *, is_essential: bool = False, **fields: Any) -> bool:
        """Says whether the event is in the log. A full one takes only those that are essential, in short."""
        if not self._is_full:
            line = _line(event, fields, _LONGEST_TEXT)
            if self._size + len(line) <= self._full_at:
                self._append(line)
                return True
            self._is_full = True
            self._append(_line("log_full", {}, _SHORT_TEXT))
        if is_essential:
            self._append(_line(event, fields, _SHORT_TEXT))
        return is_essential

    def _append(self, line: bytes) -> None:
        if self._descriptor is None:
            return
        try:
            written = 0
            while written < len(line):
                written += os.write(self._descriptor, line[written:])
            self._size += written
        except OSError as error:
            log.error("cannot write %s: %s", self._path, error.strerror)
            os.ftruncate(self._descriptor, self._size)
            self.close()

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


def _line(event: str, fields: dict[str, Any], width: int) -> bytes:
    line = {"event": event, "time": datetime.fromtimestamp(system_time(), UTC).isoformat(), **fields}
    if "message" in line:
        line["message"] = clipped(line["message"], width)
    if "params" in line:
        # Cut first, since JSON takes twelve bytes for some characters.
        params = with_leaves(as_plain(line["params"]), lambda leaf: leaf[:width] if isinstance(leaf, str) else leaf)
        line["params"] = params if len(text := json.dumps(params)) <= width else clipped(text, width)
    return json.dumps(line).encode() + b"\n"
