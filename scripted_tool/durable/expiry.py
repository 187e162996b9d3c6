"""What is left of a run that was given up: enough that repeating its id repeats no write."""

from __future__ import annotations

import sys
from dataclasses import replace

from scripted_tool.durable.backend import Row
from scripted_tool.durable.journal import Journal
from scripted_tool.durable.snapshot import unpack_result
from scripted_tool.result import ScriptResult, ToolCall
from shell import RunError

_EXIT_CODE = 69  # EX_UNAVAILABLE
#: Stands for any script, in a run of which only the id is kept.
ANY_SCRIPT = "# no longer kept"


def expired_result(row: Row, segments: list[bytes], why: str = "") -> ScriptResult:
    """A pause has its calls. A crash has only the journal's channel "calls", which `run/replay.py` describes."""
    if row.result is not None:
        why = why or "the run expired while it waited for an answer, and will not go on"
        return _expired(unpack_result(row.result), why)
    writes: dict[str, ToolCall] = {}
    for event in Journal(segments, sys.maxsize).recall_all("calls"):
        if event["event"] == "start":
            writes[event["id"]] = ToolCall(event["name"], event["params"], event["line"], id=event["id"])
        if call := writes.get(event["id"]):
            call.status, call.effect = event["status"], event["effect"]
            if event["event"] == "end":
                _, call.output, *_ = event["outcome"]
                call.is_output_cut = "is_output_cut" in event
    result = ScriptResult("", "", _EXIT_CODE, calls=[*writes.values()], run_id=row.key.run_id)
    return _expired(result, why or "the run's process died, and the run expired before any other took it up")


def stub_of(snapshot: bytes) -> ScriptResult:
    """An ended run's result without its bulk: the output, the reads, and the writes' data."""
    result = unpack_result(snapshot)
    writes = [
        replace(call, params={}, output="", is_output_cut=bool(call.output))
        for call in result.calls
        if not call.read_only
    ]
    return _expired(
        replace(result, stdout="", stderr="", calls=writes, notes=[], attachments=[], readable_stdout=None),
        f"the run has already ended, with exit code {result.exit_code}; its output and arguments are no longer kept",
    )


def forgotten_result(run_id: str) -> ScriptResult:
    message = "a run with this id has already ended, and may have made changes; its result is no longer kept"
    return _expired(ScriptResult("", "", _EXIT_CODE, run_id=run_id), message)


def script_stub(script: str) -> str:
    """Stands for a script that is no longer kept."""
    from hashlib import sha256

    return f"{ANY_SCRIPT}; SHA-256 {sha256(script.encode(errors='surrogatepass')).hexdigest()}"


def _expired(result: ScriptResult, message: str) -> ScriptResult:
    separator = "\n" if result.stderr[-1:] not in ("", "\n") else ""
    stderr = f"{result.stderr}{separator}{message}\n"
    return replace(result, stderr=stderr, exit_code=_EXIT_CODE, error=RunError("expired", message), pending=[])
