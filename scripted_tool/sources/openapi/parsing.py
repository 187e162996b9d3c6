"""A document's text, in JSON or YAML, as JSON data."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, ScalarNode, SequenceNode

from scripted_tool.sources.documents import DocumentError, parse_json

Warn: TypeAlias = Callable[[str], None]

MAX_DOCUMENT_SIZE = 64 * 1024 * 1024
_MAX_ALIAS_GROWTH = 100
_TAG = "tag:yaml.org,2002:"


class _Constructor(SafeConstructor):
    warn: Warn

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        if isinstance(node, MappingNode) and not node.merge:  # After a merge, keys repeat by right.
            named = [(key, value) for key, value in node.value if isinstance(key, ScalarNode)]
            last = {key.value: (key, value) for key, value in named}
            if len(last) < len(named):
                _warn_of_repeats((key.value for key, _ in named), self.warn)
                node.value = list(last.values())
            _keep_strings_as_written({name: value for name, (_, value) in last.items()})
        return super().construct_mapping(node, deep)


# JSON has no dates: `2024-01-31` stays the text that was written.
for _name in ("timestamp", "value"):
    _Constructor.add_constructor(_TAG + _name, SafeConstructor.construct_yaml_str)


def _keep_strings_as_written(schema: dict[str, Any]) -> None:
    """Under `type: string`, `1.10` and `007` are not numbers."""
    if getattr(schema.get("type"), "value", None) == "string":
        listed = schema["enum"].value if isinstance(schema.get("enum"), SequenceNode) else []
        for each in (*listed, schema.get("default"), schema.get("const")):
            if isinstance(each, ScalarNode) and each.tag != _TAG + "null":
                each.tag = _TAG + "str"


def _warn_of_repeats(keys: Iterable[str], warn: Warn) -> None:
    for key, count in Counter(keys).items():
        if count > 1:
            warn(f"the key {key!r} appears twice in one object; the last is used")


def parse(content: bytes, warn: Warn) -> Any:
    """JSON or YAML, told apart by the first character. What can start neither gets JSON's error."""

    def last_of_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(members := dict(pairs)) < len(pairs):
            _warn_of_repeats((key for key, _ in pairs), warn)
        return members

    if content.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1] in (b"{", b"/", b"`", b""):
        return parse_json(content, object_pairs_hook=last_of_each, strict=False)
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    yaml.constructor.warn = warn
    try:
        return as_plain_data(yaml.load(content), min(MAX_DOCUMENT_SIZE, _MAX_ALIAS_GROWTH * (len(content) + 1000)))
    except (YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = f"line {mark.line + 1}: {getattr(error, 'problem', '')}" if mark else str(error)
        raise DocumentError(f"not valid YAML: {cause}") from None


def as_plain_data(document: object, room: int = MAX_DOCUMENT_SIZE) -> Any:
    """A copy with text for every key (YAML reads `200:` as a number), and with aliases written out."""
    pieces = []
    try:
        for piece in json.JSONEncoder(default=str).iterencode(document):
            pieces.append(piece)
            if (room := room - len(piece)) < 0:
                raise ValueError("it is too large with its aliases written out")
    except (TypeError, ValueError) as error:
        raise DocumentError(f"cannot be read as JSON data: {error}") from None
    return json.loads("".join(pieces))
