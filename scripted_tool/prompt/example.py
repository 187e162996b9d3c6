"""A short script made from the real tools. A model may send it as it is, so it is valid and changes nothing."""

from __future__ import annotations

import math
import shlex
from collections.abc import Sequence
from itertools import islice
from typing import Any

from scripted_tool.definition import ToolDef
from scripted_tool.params.flags import Flags
from scripted_tool.params.schema import Shape
from scripted_tool.prompt.notation import as_json
from shell import Budget, Limits

_CANDIDATES = 40
_MAX_DEPTH = 4
_MAX_CALL_LENGTH = 160
_FORMATTED = {
    "date": "2025-01-31",
    "date-time": "2025-01-31T09:00:00Z",
    "email": "ann@example.com",
    "time": "09:00:00Z",
    "uri": "https://example.com",
    "uuid": "123e4567-e89b-42d3-a456-426614174000",
}


def example(tools: Sequence[ToolDef]) -> str:
    candidates = sorted(tools, key=_unsuitability)[:_CANDIDATES]
    calls = list(islice(((tool, call) for tool in candidates if (call := _call(tool))), 2))
    if not calls:
        return f"help {tools[0].name}" if tools else ""
    (first, first_call), (second, second_call) = calls[0], calls[-1]
    if not first.read_only:
        return first_call
    if second is first or not second.read_only:
        return f"{first_call} | {_filter(first)}"
    return f"{first_call} >/tmp/a &\n{second_call} >/tmp/b &\nwait\n{_filter(first)} /tmp/a\n{_filter(second)} /tmp/b"


def _unsuitability(tool: ToolDef) -> tuple[bool, ...]:
    """The best example reads, has a result for jq to pick from, and takes a flag or two."""
    structured = bool(tool.output_schema) and (tool.output_schema or {}).get("type") != "string"
    return (
        not tool.read_only,
        tool.reads_stdin,
        not structured,
        len(tool.input_schema.get("required", ())) not in (1, 2),
    )


def _call(tool: ToolDef) -> str | None:
    """The tool with its required flags, or None if no values that it accepts come to hand."""
    flags = Flags(tool.input_schema)
    words = []
    for name, value in _members(flags.shape, 0).items():
        words += [f"--{name}", value if isinstance(value, str) else as_json(value)]
    words += ["--dry-run"] * (not tool.read_only)
    request = flags.parse(words, Budget(Limits()))
    call = shlex.join([tool.name, *words])
    # A tool's own parameter of that name takes `--dry-run`, and the call would then be made.
    harmless = tool.read_only or request.dry_run
    return call if harmless and not request.problems and len(call) <= _MAX_CALL_LENGTH else None


def _members(shape: Shape, depth: int) -> dict[str, Any]:
    return {name: _sample(shape.properties[name], name, depth + 1) for name in shape.required}


def _sample(shape: Shape, name: str, depth: int) -> Any:
    examples = shape.keyword("examples")
    offered = [*(examples if isinstance(examples, list) else ()), shape.keyword("example"), shape.keyword("default")]
    for value in (*offered, *(shape.enum or ())):
        if value is not None:
            return value
    if depth > _MAX_DEPTH:
        return None
    match next((kind for kind in shape.types if kind != "null"), "string"):
        case "integer" | "number":
            least = shape.keyword("minimum", 1)
            return math.ceil(least) if 1 < least < math.inf else 1
        case "boolean":
            return True
        case "array":
            return [_sample(shape.items, name, depth + 1)]
        case "object":
            return _members(shape, depth)
        case _:
            return _FORMATTED.get(shape.keyword("format"), name.upper())


def _filter(tool: ToolDef) -> str:
    """A command that picks something from the tool's result."""
    shape, path = Shape(tool.output_schema or {}), ""
    if "array" in shape.types:
        shape, path = shape.items, ".[]"
    if fields := [name for name in shape.properties if name.isidentifier() and name.isascii()]:
        return f"jq -c '{path and '.[] | '}{{{', '.join(fields[:2])}}}'"
    return f"jq -c '{path or '.'}'" if path or "object" in shape.types else "head -n 20"
