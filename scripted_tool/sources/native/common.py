"""What the frameworks' tools have in common: a definition, and results made of content blocks."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from pydantic_core import to_jsonable_python

from scripted_tool.definition import ToolDef
from scripted_tool.run.output import as_output
from scripted_tool.sources.mending import mended_schema
from scripted_tool.sources.naming import command_name


def definition_of(name: str, description: str | None, inputs: object, outputs: object = None, **fields: Any) -> ToolDef:
    """Models put up with schemas that are not valid, so tools have them."""
    schema = {"type": "object", "properties": {}} | mended_schema(to_jsonable_python(inputs, fallback=str))
    output_schema = mended_schema(outputs) or None
    return ToolDef(command_name(name), description or "", schema, output_schema=output_schema, **fields)


@contextmanager
def refusing(name: str) -> Iterator[None]:
    try:
        yield
    except TypeError as error:
        raise TypeError(f"{name} cannot be a tool: {error}") from error


def printed_blocks(blocks: Iterable[Any]) -> str:
    """Text as it is; any other block, such as a saved file, or text with citations, as one line of JSON."""
    return "".join(as_output(_text_of(block)) for block in blocks)


def _text_of(block: Any) -> Any:
    if not isinstance(block, dict) or block.get("type") != "text" or not isinstance(block.get("text"), str):
        return block
    has_more = any(value for key, value in block.items() if key not in ("type", "text", "id", "cache_control"))
    return block if has_more else block["text"]


def as_data(value: Any) -> Any:
    """For a part of a result whose lack of a JSON form should not cost the rest."""
    return to_jsonable_python(value, bytes_mode="base64", fallback=lambda part: f"[{type(part).__name__}: not JSON]")
