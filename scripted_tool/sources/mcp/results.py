"""What an MCP result prints, and the schema that says so. The two must agree."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from mcp import types

from scripted_tool.definition import ToolError
from scripted_tool.support.json_data import leaves
from scripted_tool.support.numbers import read_float


def _wrapper_key(schema: Mapping[str, Any] | None) -> str | None:
    """Results had to be objects, so servers wrap text and lists in one. Unwrapped, they suit a pipe."""
    schema = schema or {}
    match schema:
        case {"properties": {"content": {"type": "string"}, **others}} if not others:
            return "content"
        case {"properties": {"result": dict(), **others}} if not others:
            generated = schema.get("x-fastmcp-wrap-result") or str(schema.get("title")).endswith("Output")
            return "result" if generated else None
    return None


def printed_schema(schema: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
    if schema is None or (key := _wrapper_key(schema)) is None:
        return schema
    return {**{name: schema[name] for name in ("$defs", "definitions") if name in schema}, **schema["properties"][key]}


def printed(result: types.CallToolResult, schema: Mapping[str, Any] | None) -> Any:
    value = result.structured_content
    if result.is_error:
        raise ToolError(_text(result) or "failed, and the server gave no reason")
    if value is None or (schema is None and result.content):
        return _text(result) or None
    value = _as_sent(value, result)
    if (key := _wrapper_key(schema)) and isinstance(value, dict) and key in value:
        value = _as_sent(value[key], result)
    return "null" if value is None else value


def _as_sent(value: Any, result: types.CallToolResult) -> Any:
    """The SDK has read each number as a float. Servers send the same JSON as text too, which still has its digits."""
    if not any(type(leaf) is float for leaf in leaves(value)):
        return value
    texts = [block.text for block in result.content if isinstance(block, types.TextContent)]
    try:
        copies = [json.loads(text, parse_float=read_float) for text in texts]
    except (ValueError, RecursionError):
        return value
    # The Python SDK sends a list as one text for each item.
    return next((copy for copy in (*copies, copies) if copy == value), value)


def _text(result: types.CallToolResult) -> str:
    """Text as it is; an image or a link as one line of JSON."""
    parts = []
    for block in result.content:
        match block:
            case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
                parts.append(text)
            case _:
                parts.append(block.model_dump_json(by_alias=True, exclude_none=True))
    return "".join([*(part if part.endswith("\n") else f"{part}\n" for part in parts[:-1]), *parts[-1:]])
