"""One run's log: JSON Lines, each written as it happens, so that a killed run leaves all that went before."""

from __future__ import annotations

import json
import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from scripted_tool.result import Event, ScriptResult
from scripted_tool.support.json_data import as_plain
from scripted_tool.support.log import log
from scripted_tool.support.text import clipped
from shell import system_time

FORMAT = "scripted-tool-log"
VERSION = 1
_LONGEST_TEXT = 10_000
_LONGEST_SCRIPT = 4 * 1024**2


class RunLog:
    """A log that cannot be written stops, and says so to the host. It does not stop the run."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._size = 0
        self._calls = 0
        #: The number of each call in flight, by its id.
        self._in_flight: dict[str, int] = {}
        self._descriptor: int | None = None
        try:
            self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        except OSError as error:
            log.error("cannot write %s: %s", path, error.strerror)

    def run_started(self, workspace: str, execution: str, script: str) -> None:
        script = clipped(script, _LONGEST_SCRIPT)
        self.write(
            "run_started", format=FORMAT, version=VERSION, workspace=workspace, execution=execution, script=script
        )

    def call_changed(self, event: Event) -> None:
        if (call := event.call) is None:
            return
        fields: dict[str, Any] = {"id": call.id, "tool": call.name, "line": call.line}
        if (number := self._in_flight.pop(call.id, None)) is None:
            number = self._calls = self._calls + 1
            text = json.dumps(params := as_plain(call.params))
            fields["params"] = params if len(text) <= _LONGEST_TEXT else clipped(text, _LONGEST_TEXT)
        if event.kind == "call_started":
            self._in_flight[call.id] = number
        else:
            fields |= {"status": call.status, "effect": call.effect, "duration": call.duration}
            if call.status == "ok":
                fields["output_size"] = len(call.output)
            else:
                fields["message"] = clipped(call.output, _LONGEST_TEXT)
        self.write(event.kind, call=number, **fields)

    def run_finished(self, result: ScriptResult) -> None:
        error = result.error and {"kind": result.error.kind, "message": result.error.message}
        self.write("run_finished", exit_code=result.exit_code, duration=result.duration, error=error)

    def write(self, event: str, **fields: object) -> None:
        if self._descriptor is None:
            return
        now = datetime.fromtimestamp(system_time(), UTC)
        line = json.dumps({"event": event, "time": now.isoformat(), **fields}).encode() + b"\n"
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
