"""A server's resources, as two commands."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeAlias

import mcp
from mcp import types

from scripted_tool.definition import ToolArgs, ToolDef, ToolError
from scripted_tool.sources.mcp.listing import every_page
from scripted_tool.sources.mcp.results import printed
from scripted_tool.sources.mcp.wire import as_object

Request: TypeAlias = Callable[[str, dict[str, Any]], Awaitable[Any]]

_LISTS = {"resources/list": "resources", "resources/templates/list": "resourceTemplates"}
_FIELDS = {name: {"type": "string"} for name in ("uri", "uriTemplate", "name", "description", "mimeType")}

LIST = ToolDef(
    "list_resources",
    "List this server's resources. Each has a uri, or a uriTemplate to fill in.",
    {"type": "object", "properties": {}, "additionalProperties": False},
    output_schema={"type": "array", "items": {"type": "object", "properties": _FIELDS}},
    read_only=True,
)
READ = ToolDef(
    "read_resource",
    "Print one of this server's resources: text as it is, and of anything else the path of a file that holds it.",
    {"type": "object", "properties": {"uri": {"type": "string"}}, "required": ["uri"]},
    read_only=True,
)


async def has_any(request: Request) -> bool:
    """Many servers declare resources only because their SDK does."""
    for method, key in _LISTS.items():
        with suppress(mcp.MCPError):
            page = as_object(await request(method, {}))
            if page.get(key) or page.get("nextCursor"):
                return True
    return False


async def list_all(request: Request) -> list[Any]:
    found = []
    for method, key in _LISTS.items():
        try:
            items, gap = await every_page(partial(request, method), key)
        except ToolError as error:
            if getattr(error.__cause__, "code", None) != types.METHOD_NOT_FOUND:
                raise
        else:
            if gap:
                raise ToolError(f"the server's list of resources is not whole: {gap}")
            found += items
    return found


async def read(request: Request, params: dict[str, Any], args: ToolArgs) -> str | None:
    contents = as_object(await request("resources/read", params)).get("contents") or []
    parts = contents if isinstance(contents, list) else [contents]
    return printed({"content": [{"type": "resource", "resource": part} for part in parts]}, None, args)
