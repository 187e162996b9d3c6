"""An operation's parameters: which there are, what their flags are called, and how each is written."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from scripted_tool.params.schema import Shape
from scripted_tool.sources.documents import DocumentError, expect
from scripted_tool.sources.keywords import is_on
from scripted_tool.sources.naming import command_name
from scripted_tool.sources.openapi import swagger
from scripted_tool.sources.openapi.document import Document
from scripted_tool.sources.openapi.paths import PathTemplate
from scripted_tool.support.spelling import folded

_KEYS = ("allowReserved", "collectionFormat", "content", "explode", "in", "name", "required", "schema", "style", "type")
#: The first is the default.
_STYLES = {
    "path": ("simple", "label", "matrix", "spaceDelimited", "pipeDelimited", "tabDelimited"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "tabDelimited", "deepObject"),
    "querystring": ("form",),
    "header": ("simple", "spaceDelimited", "pipeDelimited", "tabDelimited"),
    "cookie": ("form", "cookie"),
}
BODY_LOCATIONS = ("body", "formdata")
# These frame a request, or can send it elsewhere; they are never a script's to set.
HOST_HEADERS = re.compile(
    r"accept|(proxy-)?authorization|connection|content-(type|length)|cookie|forwarded|host|transfer-encoding|upgrade"
    r"|x-(forwarded-.*|(original|rewrite)-ur[il]|(http-)?method(-override)?)"
)
_OPERATORS = {"<=": " lte ", ">=": " gte ", "<": " lt ", ">": " gt ", "!=": " not ", "!": " not ", "~": " like "}
_OPERATOR = re.compile("|".join(_OPERATORS))
_NEGATED_CLASS = re.compile(r"\[\^[^\]]*\]|\(\?<?![^)]*\)")


@dataclass(frozen=True)
class Style:
    name: str = "form"
    explode: bool = True
    #: In a query, reserved characters and `%XX` are left as they are.
    allow_reserved: bool = False

    @classmethod
    def of(cls, entry: dict[str, Any], location: str) -> Style:
        """A style that has no meaning in the location is taken for the default."""
        name = entry["style"] if entry.get("style") in _STYLES[location] else _STYLES[location][0]
        return cls(name, is_on(entry, "explode", name in ("form", "cookie")), is_on(entry, "allowReserved"))


@dataclass(frozen=True)
class Parameter:
    name: str
    location: str
    style: Style
    #: It is sent as JSON text, whatever the style.
    as_json: bool = False
    #: How a slash in a path's value is sent, as `/` or `%2F`. None if there may be none.
    slash: str | None = None


def declared(document: Document, nodes: list[Any], template: PathTemplate) -> list[dict[str, Any]]:
    """Each parameter's entry, those of the path first. A later one replaces an earlier one of its name."""
    entries = {}
    for node in nodes:
        entry = swagger.parameter(document.spelt(document.followed(node, "a parameter"), _KEYS))
        location = expect(entry.get("in"), str, "a parameter's `in`").lower()
        if location not in _STYLES and location not in BODY_LOCATIONS:
            raise DocumentError(f"a parameter is in {location!r}, not in one of {', '.join(_STYLES)}")
        if not (name := str(entry.get("name", "")).strip()) and location not in ("body", "querystring"):
            document.warn(f"{template.path}: a {location} parameter with no name is ignored")
            continue
        entries[location, name.lower() if location == "header" else name] = entry | {"in": location, "name": name}
    found = list(_of_template(entries, template))
    for (location, name), entry in entries.items():
        if location == "path":
            document.warn(f"{template.path} has no place for its parameter {name!r}")
        elif location != "query" or name not in template.fixed_query:
            found.append(entry)
    return found


def _of_template(entries: dict[tuple[str, str], dict[str, Any]], template: PathTemplate) -> Iterator[dict[str, Any]]:
    """Takes the entries of the placeholders out of `entries`. A placeholder that has none is a string."""

    def take(location: str, name: str) -> dict[str, Any] | None:
        alike = (key for key in entries if key[0] == location and _plain(key[1]) == _plain(name))
        return entries.pop((location, name), None) or entries.pop(next(alike, ("", "")), None)

    for name in template.placeholders:
        entry = take("path", name) or {"schema": {"type": "string"}}
        yield entry | {"in": "path", "name": name, "required": True}
    for placeholder, name in template.query_placeholders.items():
        found = [take("path", placeholder), take("query", placeholder), take("query", name)]
        yield next(filter(None, found), {"schema": {"type": "string"}}) | {"in": "query", "name": name}


def _plain(name: str) -> str:
    return folded(name.strip("+*"))


def flag_name(name: str, location: str) -> str:
    """`$top` and `filter[id]` would mean something else to the shell. `DateSent<` is `DateSent_lt`."""
    return command_name(_OPERATOR.sub(lambda operator: _OPERATORS[operator[0]], name), location)


def documented_slash(entry: dict[str, Any], shape: Shape, template: PathTemplate) -> str | None:
    """How a slash is sent, if the document says or shows that the path's value may hold one."""
    marks = ("x-multi-segment", "x-ms-skip-url-encoding", "allowReserved")
    if entry["name"] in template.multi_segment or any(is_on(entry, mark) for mark in marks):
        return "/"
    shown = [*(shape.enum or ()), shape.keyword("default"), shape.keyword("example")]
    shown.append(_NEGATED_CLASS.sub("", shape.keyword("pattern", "")))
    is_address = shape.keyword("format") in ("path", "uri", "url", "uri-reference")
    return "%2F" if is_address or any(isinstance(each, str) and "/" in each for each in shown) else None
