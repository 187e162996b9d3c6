"""A result as bytes that a store can keep. Numbers stay exact; an upload is kept as its summary."""

from __future__ import annotations

import json
import zlib
from binascii import a2b_base64
from collections.abc import Callable
from datetime import datetime
from typing import Any

from scripted_tool.result import Attachment, PendingCall, ScriptResult, ToolCall
from scripted_tool.support.json_data import compact_json, is_plain, plain_json
from scripted_tool.support.numbers import read_float
from shell import RunError

#: Of journals and snapshots. Raise it with any change that an earlier release would misread, and go on reading theirs.
VERSION = 1


def packed(data: dict[str, Any], write: Callable[[Any], str] = compact_json) -> bytes:
    text = write({"version": VERSION, **data})
    return zlib.compress(text.encode("utf-8", "backslashreplace"), 1)  # A byte that is not UTF-8 becomes an escape.


def unpacked(blob: bytes) -> dict[str, Any]:
    data: dict[str, Any] = json.loads(zlib.decompress(blob), parse_float=read_float)
    if (version := data.pop("version")) != VERSION:
        raise ValueError(f"this run was stored in format {version}, not {VERSION}; upgrade scripted-tool")
    return data


def pack_result(result: ScriptResult) -> bytes:
    error = result.error and _as_dict(result.error)
    calls = [_as_dict(call) | {"exception": None} for call in result.calls]
    pending = [_as_dict(call) | {"since": call.since.isoformat()} for call in result.pending]
    # Only parameters can hold exact numbers, and looking for them everywhere would take longer than all the rest.
    write = plain_json if is_plain([each["params"] for each in (*calls, *pending)]) else compact_json
    attachments = [each.to_dict() for each in result.attachments]
    parts = {"error": error, "calls": calls, "pending": pending, "attachments": attachments}
    return packed(_as_dict(result) | parts, write)


def unpack_result(blob: bytes) -> ScriptResult:
    data = unpacked(blob)
    data["error"] = data["error"] and RunError(**data["error"])
    data["calls"] = [ToolCall(**call) for call in data["calls"]]
    data["pending"] = [
        PendingCall(**call | {"since": datetime.fromisoformat(call["since"])}) for call in data["pending"]
    ]
    data["attachments"] = [
        Attachment(each["name"], each["media_type"], a2b_base64(each["base64"])) for each in data.get("attachments", ())
    ]
    return ScriptResult(**data)


def _as_dict(record: Any) -> dict[str, Any]:
    return {name: getattr(record, name) for name in record.__dataclass_fields__}
