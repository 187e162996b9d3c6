"""A tool folder in the Shinkai format. Whatever makes one unusable raises `DocumentError`."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from scripted_tool.definition import ToolDef
from scripted_tool.params.schema import Shape
from scripted_tool.sources.documents import DocumentError, expect, parse_json
from scripted_tool.sources.mending import mended_schema
from scripted_tool.support.log import log

METADATA, ENTRY = "metadata.json", "tool.ts"
NO_PARAMETERS: Mapping[str, Any] = {"type": "object", "properties": {}}

_LARGEST_CODE = 64 * 1024**2
_LACKING = {"oauth": "OAuth", "sqlTables": "SQL tables", "sqlQueries": "SQL tables", "tools": "calls to other tools"}
_LACKING |= {"sql_tables": "SQL tables", "sql_queries": "SQL tables"}
_USED_BY_CALLS = ("parameters", "configurations")
_KEYS = ("description", "keywords", "result", *_USED_BY_CALLS)
_TYPES = ("string", "integer", "number", "boolean", "array", "object")
_IMPORT = r"""(?m)^\s*(?:import|export|\})(?! type\b)[^"'\n]*["']"""
_TOOLS_IMPORT = re.compile(_IMPORT + r"\./shinkai-local-tools")
_NPM_IMPORT = re.compile(_IMPORT + "npm:")


def looks_like_a_tool(folder: Path) -> bool:
    return any(entry.name.lower() in (METADATA, ENTRY, "tool.py") for entry in folder.iterdir())


def read_files(folder: Path) -> dict[str, bytes]:
    """The tool's own code. Hidden files stay out, and so do links, which could lead anywhere."""
    files, size = {}, 0
    for path in _files_below(folder):
        size += path.stat().st_size + 4096
        if size > _LARGEST_CODE:
            raise DocumentError(f"the folder holds more than {_LARGEST_CODE // 1024**2} MB; show data as an asset")
        files[path.relative_to(folder).as_posix()] = path.read_bytes()
    if ENTRY not in files and "tool.py" in files:
        raise DocumentError("it needs Python, which is not supported")
    for name in (METADATA, ENTRY):
        if (folder / name).is_symlink():
            raise DocumentError(f"{name} is a link")
        if name not in files:
            others = (f"; rename {other}" for other in files if other.lower().startswith(name))
            raise DocumentError(f"there is no {name}{next(others, '')}")
    return files


def _files_below(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.name.startswith(".") or path.name == "node_modules" or path.is_symlink():
            continue
        if path.is_dir():
            yield from _files_below(path)
        elif path.is_file():
            yield path


def read_metadata(name: str, content: bytes) -> tuple[ToolDef, object]:
    """The definition, and what the tool says of its configuration."""
    try:
        metadata = expect(parse_json(content, object_pairs_hook=_members), dict, "the top level")
        _check_spelling(name, metadata)
        parameters = object_schema(metadata.get("parameters"), "parameters")
    except DocumentError as error:
        raise DocumentError(f"{METADATA}: {error}") from None
    if lacking := dict.fromkeys(feature for key, feature in _LACKING.items() if metadata.get(key)):
        raise DocumentError(f"it needs {' and '.join(lacking)}, which code tools do not have")
    texts = (metadata.get("description"), metadata.get("name"))
    definition = ToolDef(
        name,
        next((text for text in texts if text and isinstance(text, str)), ""),
        parameters,
        output_schema=mended_schema(metadata.get("result")) or None,
        tags=_keywords(metadata.get("keywords")),
    )
    return definition, metadata.get("configurations")


def check_entry(name: str, content: bytes, *, has_npm: bool) -> None:
    try:
        lines = content.decode("utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise DocumentError(f"{name} is not UTF-8 at byte {error.start}; save it as UTF-8") from None
    if any(map(_TOOLS_IMPORT.match, lines)):
        raise DocumentError("it needs calls to other tools, which code tools do not have")
    if not has_npm and any(map(_NPM_IMPORT.match, lines)):
        raise DocumentError("it needs npm packages; grant it a registry with allow_npm or --allow-npm")


def object_schema(given: object, what: str) -> dict[str, Any]:
    schema = mended_schema(expect(given or dict(NO_PARAMETERS), dict, f"`{what}`"))
    # A type that is unknown, such as `any`, allows every value. A slip must not.
    for kind in re.findall(r'"type": "(\w+)"', json.dumps(given)):
        if kind.lower() not in _TYPES and (near := get_close_matches(kind, _TYPES, 1, cutoff=0.8)):
            raise DocumentError(f"`{what}` is not a valid schema: there is no type {kind!r}; is it {near[0]!r}?")
    if not Shape(schema).allows("object"):
        raise DocumentError(f"`{what}` must describe an object")
    return schema


def _keywords(given: object) -> list[str]:
    words = given.split(",") if isinstance(given, str) else given if isinstance(given, list) else []
    return [word.strip() for word in words if isinstance(word, str) and word.strip()]


def _members(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Of a repeated key the last counts, as in JavaScript, unless that would lose a whole schema."""
    members = dict(pairs)
    for key, value in pairs:
        if key in _USED_BY_CALLS and value and value != members[key]:
            raise DocumentError(f"the key {key!r} appears twice in one object")
    return members


def _check_spelling(name: str, metadata: Mapping[str, Any]) -> None:
    """Stores add keys of their own, so only one that is nearly a missing key of ours is a mistake."""
    missing = [key for key in _KEYS if key not in metadata]
    for key in metadata:
        if near := get_close_matches(key.strip().lower(), missing, 1, cutoff=0.85):
            problem = f"unsupported key {key!r}; is it {near[0]!r}?"
            if near[0] in _USED_BY_CALLS:
                raise DocumentError(problem)
            log.warning("%s: %s: %s", name, METADATA, problem)
