"""What a server offers: every page of a list, and each tool that can be used."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, cast

import mcp
from mcp.shared.inbound import find_invalid_x_mcp_header, x_mcp_header_map

from scripted_tool.params.checking import check_schema
from scripted_tool.params.schema import Shape
from scripted_tool.sources.mcp.results import printed_schema
from scripted_tool.sources.mcp.wire import as_object, as_text
from scripted_tool.sources.mending import mended_schema

_MAX_PAGES = 1000


class Listing(NamedTuple):
    items: list[Any]
    #: Why it may not be whole.
    gap: str = ""


async def every_page(request: Callable[[dict[str, Any]], Awaitable[Any]], key: str) -> Listing:
    """Raises only if the first page fails."""
    items: list[Any] = []
    params: dict[str, Any] = {}
    cursors = []
    for number in range(1, _MAX_PAGES + 1):
        try:
            result = await request(params)
        except mcp.MCPError as error:
            if number == 1:
                raise
            return Listing(items, f"page {number} failed: {error}")
        page = result if isinstance(result, list) else as_object(result).get(key) or []
        items += page if isinstance(page, list) else [page]
        if (cursor := as_object(result).get("nextCursor")) in (None, "", False) and type(cursor) is not int:
            return Listing(items)
        if cursor in cursors:
            return Listing(items, f"its pages go round in a circle after page {number}")
        cursors.append(cursor)
        params = {"cursor": cursor}
    return Listing(items, f"it has more than {_MAX_PAGES} pages")


class Offered(NamedTuple):
    """One of a server's tools."""

    name: str
    description: str
    input_schema: dict[str, Any]
    #: That of its structured content, with any wrapper.
    output_schema: dict[str, Any] | None
    read_only: bool
    #: For the parameters that are required and yet have a default, which the schema no longer requires.
    defaults: dict[str, Any]
    #: The parameters that also go into headers, under 2026-07-28.
    header_map: dict[tuple[str, ...], str]


def read_tool(entry: Any) -> Offered:
    """Raises `ValueError` for one that can never be called."""
    tool = as_object(entry)
    if not as_text(tool.get("name")):
        raise ValueError("it has no name")
    if as_object(tool.get("execution")).get("taskSupport") == "required":
        raise ValueError("it runs only as a task, and tasks are not supported")
    given = next((tool[key] for key in ("inputSchema", "input_schema", "parameters") if key in tool), None)
    annotations = as_object(tool.get("annotations"))
    try:
        inputs = mended_schema(given, is_loose=True)
        check_schema(inputs)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"invalid schema {error}") from None
    if not Shape(inputs).allows("object"):
        raise ValueError("its input is not an object")
    defaults = _required_defaults(Shape(inputs))
    for part in cast(list[dict[str, Any]], Shape(inputs).parts):
        if still_required := [name for name in part.pop("required", ()) if name not in defaults]:
            part["required"] = still_required
    return Offered(
        tool["name"],
        as_text(tool.get("description")) or as_text(tool.get("title")) or as_text(annotations.get("title")),
        inputs,
        _output_schema(tool.get("outputSchema", tool.get("output_schema"))),
        annotations.get("readOnlyHint") is True,
        defaults,
        {} if find_invalid_x_mcp_header(inputs) else x_mcp_header_map(inputs),
    )


def _required_defaults(inputs: Shape) -> dict[str, Any]:
    """Some generators write `"default": null` for a parameter that has none."""
    shapes = {name: inputs.properties[name] for name in inputs.required}
    defaults = {name: shape.keyword("default", ...) for name, shape in shapes.items()}
    return {
        name: value
        for name, value in defaults.items()
        if value is not ... and (value is not None or "null" in shapes[name].types)
    }


def _output_schema(given: object) -> dict[str, Any] | None:
    """It only describes, so one that is past mending costs the tool nothing else."""
    if not isinstance(given, dict):
        return None
    try:
        schema = mended_schema(given)
        check_schema(printed_schema(schema) or {})
    except (ValueError, RecursionError):
        return {}
    return schema
