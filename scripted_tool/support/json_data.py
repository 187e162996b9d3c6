"""Parameters are JSON data with two more kinds of leaf: an `ExactFloat`, and an `Upload`."""

from __future__ import annotations

import json
from binascii import a2b_base64, b2a_base64
from collections.abc import Callable, Iterator
from typing import Any

from scripted_tool.support.numbers import Digits, ExactFloat, plain_number
from scripted_tool.support.upload import Upload

plain_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode


def is_plain(value: Any) -> bool:
    """Whether it has neither kind."""
    return not any(isinstance(leaf, (ExactFloat, Upload)) for leaf in leaves(value))


def leaves(value: Any) -> Iterator[Any]:
    pending = [value]
    for each in pending:
        if isinstance(each, dict):
            pending += each.values()
        elif isinstance(each, list):
            pending += each
        else:
            yield each


def with_leaves(value: Any, convert: Callable[[Any], Any]) -> Any:
    """A copy in which each leaf is converted."""
    if isinstance(value, dict):
        return {key: with_leaves(item, convert) for key, item in value.items()}
    return [with_leaves(item, convert) for item in value] if isinstance(value, list) else convert(value)


def compact_json(value: Any) -> str:
    """One line, with each number as it was written, and the summary of each upload."""
    if is_plain(value):
        return plain_json(value)
    digits = Digits()
    marked = with_leaves(without_bytes(value), lambda leaf: digits.marked(leaf) if type(leaf) is ExactFloat else leaf)
    return digits.unmarked(plain_json(marked))


def without_bytes(value: Any) -> Any:
    """With the summary of each upload in its place."""
    return with_leaves(value, lambda leaf: leaf.summary() if isinstance(leaf, Upload) else leaf)


def as_plain(value: Any) -> Any:
    """For any JSON library to write. A number that it would round is a string of its digits."""

    def plain(leaf: Any) -> Any:
        if isinstance(leaf, ExactFloat):
            return repr(leaf) if (number := plain_number(leaf)) is None else number
        return leaf.summary() if isinstance(leaf, Upload) else leaf

    return with_leaves(value, plain)


def uploads_apart(params: dict[str, Any]) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    """JSON has no bytes. This gives the parameters with null for each upload, and the uploads with their places."""
    uploads = []

    def convert(value: Any, *path: str | int) -> Any:
        if isinstance(value, dict):
            return {key: convert(item, *path, key) for key, item in value.items()}
        if isinstance(value, list):
            return [convert(item, *path, index) for index, item in enumerate(value)]
        if not isinstance(value, Upload):
            return value
        data = b2a_base64(value, newline=False).decode()
        uploads.append({"path": list(path), "name": value.name, "type": value.media_type, "base64": data})
        return None

    return convert(params), uploads


def put_uploads_back(params: dict[str, Any], uploads: list[dict[str, Any]]) -> None:
    for each in uploads:
        holder, (*parents, last) = params, each["path"]
        for key in parents:
            holder = holder[key]
        holder[last] = Upload(a2b_base64(each["base64"]), each["name"], each["type"])
