"""Gets every reply past the SDK, which drops one that strays from the protocol, or fails its call.

Each message is mended before the SDK parses it. A result travels through the SDK as text, sealed in one that is
valid for any method, and `unsealed` reads it again with its numbers as they were written.
"""

from __future__ import annotations

import json
import re
from typing import Any

from mcp import types
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS, LATEST_HANDSHAKE_VERSION

from scripted_tool.support.log import log
from scripted_tool.support.numbers import read_float

_SEAL = "scripted-tool/reply"
_VALID_FOR_ANY_METHOD = {
    "resultType": "complete",
    "ttlMs": 0,
    "cacheScope": "private",
    **{key: [] for key in ("content", "contents", "tools", "resources", "resourceTemplates")},
}
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(r"\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f]\w\w)", re.IGNORECASE)
_START = re.compile(r'(?:\[\s*)?\{\s*"(?:jsonrpc|id|result|error|method)"')
_ID = re.compile(r'\{\s*(?:"jsonrpc"\s*:\s*"2.0"\s*,\s*)?"id"\s*:\s*(\d{1,15})\s*,\s*"(?:result|error)"')
_LAST_ID = re.compile(r'"jsonrpc"\s*:\s*"2.0"\s*,\s*"id"\s*:\s*(\d{1,15})\s*\}\s*$')
_UNREADABLE = {"code": types.PARSE_ERROR, "message": "the server's reply is not valid JSON"}
_decode = json.JSONDecoder(strict=False).raw_decode


def mended(text: str, request_id: object = None) -> list[str]:
    """The valid messages that `text` stands for. `request_id` is given where any reply must be to that request."""
    if _SURROGATE.search(text):
        text = _ESCAPE.sub(lambda escape: "\ufffd" if escape[1] else escape[0], text)
    messages: list[str] = []
    # A server's own output may come before a message, on the same line.
    start = re.match(r"\s*(?=\{)", text) or _START.search(text)
    while start:
        position = start.end() if start[0].isspace() else start.start()
        try:
            value, end = _decode(text, position)
        except (ValueError, RecursionError):
            if request_id is None and (found := _ID.search(text, position) or _LAST_ID.search(text[-80:])):
                request_id = int(found[1])
            return messages or ([] if request_id is None else [_line(id=request_id, error=_UNREADABLE)])
        for message in value if isinstance(value, list) else [value]:
            if line := _mended(message, text[position:end] if message is value else json.dumps(message), request_id):
                messages.append(line)
        start = _START.search(text, end)
    if not messages and text.strip():
        log.debug("an MCP server wrote what is not a message: %.200s", text)
    return messages


def unsealed(result: types.Result) -> Any:
    reply = json.loads((result.meta or {})[_SEAL], strict=False, parse_float=read_float, parse_constant=lambda _: None)
    return reply.get("result")


def _mended(message: Any, text: str, request_id: object) -> str | None:
    if not isinstance(message, dict):
        return None
    is_reply = "result" in message or message.get("error") is not None
    if isinstance(message.get("method"), str) and not is_reply:
        return _line(**{key: message[key] for key in ("id", "method", "params") if message.get(key) not in (None, [])})
    is_addressed = "id" in message or (request_id is not None and "result" in message)
    if "jsonrpc" not in message and not (is_reply and is_addressed):
        return None  # A line of a JSON log.
    reply_id, error = message.get("id") if request_id is None else request_id, message.get("error")
    if isinstance(reply_id, float) and reply_id.is_integer():
        reply_id = int(reply_id)
    # Some servers write every field of a reply, used or not.
    is_unused = error is None or (
        "result" in message and not (any(error.values()) if isinstance(error, dict) else error)
    )
    if not is_unused:
        return _line(id=reply_id, error=_error(error, message.get("result")))
    return _line(id=reply_id, result=_VALID_FOR_ANY_METHOD | _greeting(message.get("result"), text))


def _line(**message: Any) -> str:
    return json.dumps({"jsonrpc": "2.0", **message})


def _error(error: Any, result: Any) -> dict[str, Any]:
    if not isinstance(error, dict):
        error = {"message": error}
    code, message = error.get("code"), error.get("message")
    others = {key: value for key, value in error.items() if key not in ("code", "message", "data")}
    if type(code) is not int:
        others |= {} if code is None else {"code": code}
        code = types.INTERNAL_ERROR
    if not isinstance(message, str):
        message = "" if message is None else json.dumps(message, ensure_ascii=False)
    if result:
        others["result"] = result
    data = error.get("data")
    if others:
        data = others if data is None else others | {"data": data}
    return {"code": code, "message": message or f"failed with error {code}", "data": data}


def _greeting(result: Any, text: str) -> dict[str, Any]:
    """The seal, and of an answer to `initialize` or `server/discover`, all that the SDK itself must read."""
    meta: dict[str, Any] = {_SEAL: text}
    if not isinstance(result, dict) or result.keys().isdisjoint(("protocolVersion", "supportedVersions", "serverInfo")):
        return {"_meta": meta}
    info = as_object(result.get("serverInfo") or as_object(result.get("_meta")).get(types.SERVER_INFO_META_KEY))
    meta[types.SERVER_INFO_META_KEY] = {"name": as_text(info.get("name")), "version": ""}
    offered, version = as_object(result.get("capabilities")), result.get("protocolVersion")
    return {
        "_meta": meta,
        "serverInfo": meta[types.SERVER_INFO_META_KEY],
        "protocolVersion": version if version in HANDSHAKE_PROTOCOL_VERSIONS else LATEST_HANDSHAKE_VERSION,
        "supportedVersions": result.get("supportedVersions"),
        "instructions": as_text(result.get("instructions")),
        "capabilities": {
            kind: {"listChanged": as_object(offered[kind]).get("listChanged") is True}
            for kind in ("tools", "resources")
            if offered.get(kind) not in (None, False)
        },
    }


def as_object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_text(value: object) -> str:
    return value if isinstance(value, str) else ""
