"""What an MCP result prints, and the schema that says so. The two must agree, and nothing is dropped unsaid."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Mapping
from typing import Any

from scripted_tool.definition import ToolArgs
from scripted_tool.params.schema import Shape
from scripted_tool.sources.binary_blocks import with_files_saved, with_nested_files_saved
from scripted_tool.sources.effects import failure
from scripted_tool.sources.mcp.wire import as_object
from scripted_tool.support.json_data import compact_json, leaves
from scripted_tool.support.numbers import read_float
from scripted_tool.support.text import clipped

#: The most text that is taken for a remark on the data, and not for a result in its own right.
_REMARK_WIDTH = 500
_SPELLINGS = {"structured_content": "structuredContent", "is_error": "isError", "meta": "_meta"}
_KNOWN_KEYS = {"content", "resultType", "ttlMs", "cacheScope", *_SPELLINGS, *_SPELLINGS.values()}
_BAD_OUTPUT = re.compile(r"(?:MCP error -?\d+: )*(?:Output validation error|Invalid structured content for tool)")
_NOT_JSON = object()


def _wrapper_key(schema: Mapping[str, Any] | None) -> str | None:
    """Results had to be objects, so servers wrap text and lists in one. Unwrapped, they suit a pipe."""
    schema = schema or {}
    match schema:
        case {"properties": {"content": {"type": "string"}, **others}} if not others:
            return "content"
        case {"properties": {"result": dict(), **others}} if not others:
            # A type of the server's own has its name as a title.
            generated = schema.get("x-fastmcp-wrap-result") or str(schema.get("title", "Output")).endswith("Output")
            return "result" if generated else None
    return None


def printed_schema(schema: Mapping[str, Any] | None) -> Mapping[str, Any] | None:
    if schema is None or (key := _wrapper_key(schema)) is None:
        return schema
    kept = {name: schema[name] for name in ("$schema", "$defs", "definitions") if name in schema}
    return {**kept, **schema["properties"][key]}


def printed(result: Any, schema: Mapping[str, Any] | None, args: ToolArgs) -> str | None:
    if not isinstance(result, dict):
        return result if result is None or isinstance(result, str) else compact_json(result)
    result = _with_files(_respelt(result), args)
    if result.get("isError") in (True, "true"):
        reason = text_of(result) or "failed, and the server gave no reason"
        raise failure(args, reason, "done" if came_after_the_call(reason) else "none")
    value, blocks = result.get("structuredContent"), _blocks(result)
    is_null = "structuredContent" in result and schema is not None and "null" in Shape(schema).types
    if value is None and not is_null:
        return text_of(result) or None
    if schema is None and (value == {} or _is_copy(value, blocks)):
        return text_of(result) or compact_json(value)
    others = _beside(value, blocks)
    if schema is not None:  # A file that comes with the data is no remark on it.
        files = {each["resource"]["text"]: each for each in _content(result) if _is_text_file(each)}
        others = [files.get(each, each) if isinstance(each, str) else each for each in others]
    remark = _lines(_texts(others)).strip()
    if (schema is None or value == {}) and len(remark) > _REMARK_WIDTH:
        return text_of(result)
    if remark:
        cut = f" ({len(remark):,} characters in all)" * (len(remark) > _REMARK_WIDTH)
        args.note(f"{args.name} also said: {clipped(remark, _REMARK_WIDTH)}{cut}")
    if (key := _wrapper_key(schema)) and isinstance(value, dict) and value.keys() == {key}:
        value = value[key]
    data = value if isinstance(value, str) else compact_json(_with_digits(value, blocks))
    return _lines([data, *(compact_json(block) for block in others if not isinstance(block, str))])


def _with_files(result: dict[str, Any], args: ToolArgs) -> dict[str, Any]:
    if (content := with_files_saved(args, result.get("content"))) is result.get("content"):
        return result
    # The data may repeat the blocks.
    return with_nested_files_saved(args, result | {"content": content})  # type: ignore[no-any-return]


def text_of(result: dict[str, Any]) -> str:
    """Text as it is; any other block, and data that the text does not hold, each as one line of JSON."""
    value, blocks = result.get("structuredContent"), _blocks(result)
    parts = [block if isinstance(block, str) else compact_json(block) for block in blocks]
    if value not in (None, {}) and not _is_copy(value, blocks):
        parts.append(compact_json(value))
    return _lines(parts)


def came_after_the_call(reason: str) -> bool:
    """The SDKs check a result against its schema only when the tool has run."""
    return _BAD_OUTPUT.match(reason) is not None


def _respelt(result: dict[str, Any]) -> dict[str, Any]:
    """A Python server may send its models under their own names."""
    return {_SPELLINGS[key]: result[key] for key in result.keys() & _SPELLINGS.keys()} | result


def _content(result: dict[str, Any]) -> list[Any]:
    content = result.get("content")
    return content if isinstance(content, list) else [] if content is None else [content]


def _is_text_file(block: Any) -> bool:
    return isinstance(as_object(as_object(block).get("resource")).get("text"), str)


def _blocks(result: dict[str, Any]) -> list[Any]:
    """A string for each block that is text."""
    if not (content := _content(result)):
        unknown = {key: value for key, value in result.items() if key not in _KNOWN_KEYS and value is not None}
        return [unknown] if unknown else []
    blocks = []
    for block in content:
        match block:
            case {"text": text} if block.get("type", "text") == "text":
                blocks += [] if text is None else [text if isinstance(text, str) else compact_json(text)]
            case {"type": "resource", "resource": {"text": str(text)}}:
                blocks.append(text)
            case _ if block is not None:
                blocks.append(block)
    return blocks


def _texts(blocks: list[Any]) -> list[str]:
    return [block for block in blocks if isinstance(block, str)]


def _lines(parts: list[str]) -> str:
    return "".join([*(part if part.endswith("\n") else f"{part}\n" for part in parts[:-1]), *parts[-1:]])


def _forms(value: Any) -> list[Any]:
    """The data, and what it wraps."""
    return [value, *value.values()] if isinstance(value, dict) and len(value) == 1 else [value]


def _parsed(text: str, parse_float: Callable[[str], float] = float) -> Any:
    try:
        return json.loads(text, parse_float=parse_float)
    except (ValueError, RecursionError):
        return _NOT_JSON


def _copies(blocks: list[Any], parse_float: Callable[[str], float] = float) -> list[Any]:
    """What the text may be a copy of. The Python SDK sends a list as one text for each item."""
    texts = _texts(blocks)
    parsed = [_parsed(text, parse_float) for text in texts]
    return [*parsed, *texts, *([parsed, texts] if texts else [])]


def _is_copy(value: Any, blocks: list[Any]) -> bool:
    copies = _copies(blocks)
    return any(form in copies for form in _forms(value))


def _beside(value: Any, blocks: list[Any]) -> list[Any]:
    """The blocks that hold something which the data does not."""
    forms = _forms(value)
    items = forms[-1] if isinstance(forms[-1], list) and len(forms[-1]) == len(blocks) else [_NOT_JSON] * len(blocks)
    unmatched = []
    for block, item in zip(blocks, items, strict=True):
        parsed = _parsed(block) if isinstance(block, str) else _NOT_JSON
        if block not in (*forms, item) and (parsed is _NOT_JSON or parsed not in (*forms, item)):
            unmatched.append(block)
    held = {leaf for leaf in leaves(value) if isinstance(leaf, str)} if unmatched else set()
    return [block for block in unmatched if _payload(block) not in held]


def _payload(block: Any) -> str | None:
    payload = block if isinstance(block, str) else as_object(block).get("path")
    return payload if isinstance(payload, str) else None


def _with_digits(value: Any, blocks: list[Any]) -> Any:
    """A server's SDK may have put the data through doubles, while the same JSON as text still has its digits."""
    if not any(isinstance(leaf, float) for leaf in leaves(value)):
        return value
    copies = [form for copy in _copies(blocks, read_float) for form in _forms(copy)]
    return next((copy for copy in copies if copy == value), value)
