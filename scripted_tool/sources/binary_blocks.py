"""The content blocks that hold a file, in each protocol's form. A script gets the file, and a line that says where."""

from __future__ import annotations

from base64 import b64decode
from typing import Any

from scripted_tool.definition import ToolArgs
from scripted_tool.support.lineage import is_a

_KINDS = ("image", "audio", "video", "file", "document", "input_image", "input_file")


class SavedBlock(dict[str, Any]):
    """What stands in a block's place."""


def with_files_saved(args: ToolArgs, value: Any) -> Any:
    """For a block, or a list of them. Anything else stays as it is."""
    if type(value) in (list, tuple):
        blocks = [_saved(args, each) for each in value]
        return blocks if any(isinstance(each, SavedBlock) for each in blocks) else value
    return _saved(args, value)


def with_nested_files_saved(args: ToolArgs, value: Any) -> Any:
    value = _saved(args, value)
    if type(value) is dict:
        return {key: with_nested_files_saved(args, each) for key, each in value.items()}
    return [with_nested_files_saved(args, each) for each in value] if type(value) in (list, tuple) else value


def _saved(args: ToolArgs, block: Any) -> Any:
    if not isinstance(block, dict):
        if not isinstance(getattr(block, "data", None), bytes) or not is_a(block, "pydantic_ai.BinaryContent"):
            return block
        return SavedBlock(type="image" if block.is_image else "file", **args.save_file(block.data, block.media_type))
    if (payload := _payload(block)) is None:
        return block
    text, label, holder = payload
    if text.startswith("data:"):
        header, _, text = text.partition(";base64,")
        label = header.removeprefix("data:")
    try:
        text = "".join(text.split())
        data = b64decode(text + "=" * (-len(text) % 4), b"-_", validate=True)
    except ValueError:
        return block
    if not data:
        return block
    labels = {key: holder[key] for key in ("uri", "filename", "title") if holder.get(key)}
    saved = args.save_file(data, label if isinstance(label, str) else None)
    return SavedBlock(type=block["type"].removesuffix("_url").removeprefix("input_"), **saved, **labels)


def _payload(block: dict[str, Any]) -> tuple[str, Any, dict[str, Any]] | None:
    """Base64 or a data URL; the media type that is claimed; and the object that may name the file."""
    match block:
        case {"type": "resource", "resource": {"blob": str(text)} as resource}:  # MCP
            return text, resource.get("mimeType"), resource
        case {"type": "image_url", "image_url": {"url": str(url)} | str(url)} if url.startswith("data:"):  # OpenAI
            return url, None, block
        case {"type": str(kind)} if kind in _KINDS:
            pass
        case _:
            return None
    match block:
        case {"data": str(text), "mimeType": label}:  # MCP
            return text, label, block
        case {"source": {"type": "base64", "data": str(text)} as source}:  # Anthropic
            return text, source.get("media_type"), block
        case {"base64": str(text)} | {"source_type": "base64", "data": str(text)}:  # LangChain
            return text, block.get("mime_type"), block
        case {"image_url": str(url)} if url.startswith("data:"):  # OpenAI
            return url, None, block
        case {"file_data": str(text)}:
            return text, None, block
    return None
