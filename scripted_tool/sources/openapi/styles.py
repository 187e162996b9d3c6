"""A value as text, in each of OpenAPI's styles. Items are escaped one by one, so none can pass for two."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias
from urllib.parse import quote, unquote

from scripted_tool.definition import ToolError
from scripted_tool.sources.openapi.parameters import Style
from scripted_tool.sources.outgoing import as_utf8_json
from scripted_tool.support.upload import Upload

Escape: TypeAlias = Callable[[str], str]

_SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|", "tabDelimited": "\t"}
#: Not `&`, `=`, `+`, `#` or brackets, which would change what the query says.
_RESERVED = ":/?@!$'()*,;%"
_STRAY_PERCENT = re.compile("%(?![0-9A-Fa-f]{2})")


def as_json(value: Any) -> str:
    return as_utf8_json(value).decode()


def as_text(value: Any) -> str:
    if isinstance(value, Upload):
        return value.decode(errors="surrogateescape")
    return value if isinstance(value, str) else as_json(value)


def escaped(text: str, safe: str = "") -> str:
    return quote(text, safe, errors="surrogateescape")


def joined(style: Style, value: Any, escape: Escape, separator: str = ",") -> str:
    """A value of any type as one text: `a,b`, `k,v` or `k=v`."""
    if style.name in _SEPARATORS:
        separator = escape(_SEPARATORS[style.name])
    if isinstance(value, dict):
        between = "=" if style.explode else separator
        return separator.join(f"{escape(key)}{between}{escape(as_text(each))}" for key, each in value.items())
    if isinstance(value, list):
        items = [escape(as_text(each)) for each in value]
        # A lone item may be the list already written out. Many servers ask for that, as with scopes.
        if len(items) > 1 and (held := next((each for each in items if separator in each), None)):
            raise ToolError(f"{unquote(held)[:80]!r} holds {unquote(separator)!r}, and would arrive as two items", 2)
        return separator.join(items)
    # In a lone value a comma separates nothing, and some servers want theirs plain: `fields=id,name`.
    return ",".join(map(escape, as_text(value).split(",")))


def in_path(name: str, style: Style, value: Any, escape: Escape) -> str:
    if style.name == "matrix":
        return "".join(f";{key}{text and '='}{text}" for key, text in pairs(name, style, value, escape))
    if style.name == "label":
        return "." + joined(style, value, escape, "." if style.explode else ",")
    return joined(style, value, escape)


def in_query(name: str, style: Style, value: Any) -> list[tuple[str, str]]:
    """Escaped names and values."""
    if not style.allow_reserved:
        return list(pairs(name, style, value, escaped))
    return list(pairs(name, style, value, lambda text: _STRAY_PERCENT.sub("%25", escaped(text, _RESERVED))))


def pairs(name: str, style: Style, value: Any, escape: Escape) -> Iterator[tuple[str, str]]:
    if style.name == "deepObject":
        yield from ((escape(key), joined(style, text, escape)) for key, text in _bracketed(name, value))
    elif not style.explode:
        yield escape(name), joined(style, value, escape)
    else:
        # A list repeats its name: `tag=a&tag=b`.
        for key, member in value.items() if isinstance(value, dict) else [(name, value)]:
            for each in member if isinstance(member, list) else [member]:
                if each is not None:
                    yield escape(key), joined(style, as_text(each), escape)


def _bracketed(name: str, value: Any) -> Iterator[tuple[str, str]]:
    """`filter[size][min]=1`. An empty list is `name=`, which clears it; left out, it would be kept."""
    if not isinstance(value, dict | list):
        yield from [] if value is None else [(name, as_text(value))]
    elif value == []:
        yield name, ""
    else:
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _bracketed(f"{name}[{key}]", each)
