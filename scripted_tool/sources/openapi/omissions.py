"""What a call holds and its request does not. None of it is left out unsaid."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from scripted_tool.params.schema import Shape
from scripted_tool.sources.openapi.parameters import Style


def without_read_only(value: Any, shape: Shape, left_out: list[str], place: str = "") -> Any:
    """The place of each key that is taken out is added to `left_out`."""
    if isinstance(value, list) and "array" in shape.types:
        return [without_read_only(each, shape.item(index), left_out, place) for index, each in enumerate(value)]
    if not isinstance(value, dict) or "object" not in shape.types:
        return value
    kept = {}
    for key, each in value.items():
        if key in shape.unsent:
            left_out.append(place + key)
        else:
            inner = shape.properties.get(key, shape.extra)
            kept[key] = each if inner is None else without_read_only(each, inner, left_out, f"{place}{key}.")
    return kept


def unwritable(name: str, style: Style, value: Any) -> Iterator[str]:
    """The places of the nulls and empty collections for which a style has no text."""
    is_deep = style.name == "deepObject"
    if not is_deep and not style.explode:
        return
    if value is None or value == {} or (value == [] and not is_deep):
        yield name
    elif isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            if is_deep or each is None or (each == [] and isinstance(value, dict)):
                yield from unwritable(f"{name}[{key}]", style, each)
