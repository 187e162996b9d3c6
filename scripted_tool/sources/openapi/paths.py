"""A key of `paths`, with what documents add to one: a query, a `#label`, and marks for values that hold slashes."""

from __future__ import annotations

import re
from urllib.parse import unquote

from scripted_tool.sources.documents import DocumentError

PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
#: `{+name}`, `{*name}`, `{name+}`, `{name*}`, `{name=shelves/*}` and `{name:path}`.
_MANY_SEGMENTS = re.compile(r"\{(?:[+*]+([\w.-]+)|([\w.-]+)(?:[+*]|=[^{}]*(?:/|\*\*)[^{}]*|:path))\}")
_QUERY_EXPANSION = re.compile(r"\{[?&]([^{}]*)\}")


class PathTemplate:
    def __init__(self, key: str) -> None:
        # A label only tells apart two operations at one path.
        text, _, label = key.strip().partition("#")
        if PLACEHOLDER.search(label) and "/" in label:
            raise DocumentError("its path goes on after a #, and that part would never be sent")
        expanded = [name.strip("* ") for names in _QUERY_EXPANSION.findall(text) for name in names.split(",")]
        path, _, query = _QUERY_EXPANSION.sub("", text).partition("?")
        #: The placeholders whose values may be several segments.
        self.multi_segment = {before or after for before, after in _MANY_SEGMENTS.findall(path)}
        # Joined to the base URL without a slash, `@host/` or `.host/` would name another host.
        self.path = "/" + _MANY_SEGMENTS.sub(lambda found: f"{{{found[1] or found[2]}}}", path).removeprefix("/")
        self.placeholders: list[str] = list(dict.fromkeys(PLACEHOLDER.findall(self.path)))
        #: The query's pairs that never change, as they are written, by their names.
        self.fixed_query: dict[str, str] = {}
        #: For each placeholder in the query, the name that its value is sent under.
        self.query_placeholders = {name: name for name in expanded}
        for pair in filter(None, query.split("&")):
            name, _, value = pair.partition("=")
            if found := PLACEHOLDER.fullmatch(value):
                self.query_placeholders[found[1]] = unquote(name)
            elif PLACEHOLDER.search(pair):
                raise DocumentError(f"in its query, {pair!r} is neither fixed nor NAME={{parameter}}")
            else:
                self.fixed_query[unquote(name)] = pair
