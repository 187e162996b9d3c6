"""A note for each `Link` to a next page, which the call that fetches the page withdraws."""

from __future__ import annotations

import hashlib
import re
import shlex
from collections.abc import Callable, Collection
from urllib.parse import parse_qs, urljoin, urlsplit

from scripted_tool.definition import ToolArgs
from scripted_tool.sources.openapi.operations import Operation

_LINK = re.compile(r'<([^<>]*)>((?:"[^"]*"|[^<"])*)')
_IS_NEXT = re.compile(r'\brel\s*=\s*(?:"[^"]*(?<![^\s"])next(?![^\s"])|\'?next\b(?!-))', re.IGNORECASE)


def note_pages(
    args: ToolArgs, operation: Operation, url: str, link: str, hidden: Callable[[str], str], own: Collection[str]
) -> None:
    """`url` is what was asked for. `own` names the host's query parameters."""
    path, asked = _split(url, own)
    args.withdraw(_key(path, asked))
    if (target := next((each for each, about in _LINK.findall(link) if _IS_NEXT.search(about)), None)) is None:
        return
    try:
        next_path, query = _split(urljoin(url, target), own)
    except ValueError:
        return
    changed = {name: values for name, values in query.items() if asked.get(name) != values}
    if not changed and next_path == path:
        return
    # A link may spell out defaults, and name the list by another path. A script changes only what it must.
    ways = [query, asked | query, *(asked | {name: values} for name, values in changed.items())]
    keys = {_key(path, way) for way in ways if changed} | {_key(next_path, query)}
    flags = {each.name: flag for flag, each in operation.parameters.items() if each.location == "query"}
    words = [f"--{flags[name]} {shlex.join(values)}" for name, values in changed.items() if name in flags]
    advice = f"; add {' '.join(words)}" if words else ""
    args.note(hidden(f"{args.name} has a next page that was not fetched{advice} (Link: {target})"), unless=sorted(keys))


def _split(url: str, own: Collection[str]) -> tuple[str, dict[str, list[str]]]:
    parts = urlsplit(url)
    return parts.path, {name: values for name, values in parse_qs(parts.query).items() if name not in own}


def _key(path: str, query: dict[str, list[str]]) -> str:
    return hashlib.sha256(ascii((path, sorted(query.items()))).encode()).hexdigest()[:16]
