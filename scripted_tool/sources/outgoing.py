"""Data on its way out of the process, checked first so that a library never fails on it, or quotes it."""

from collections.abc import Mapping
from typing import Any

from scripted_tool.definition import ToolError
from scripted_tool.support.json_data import compact_json, is_plain, with_leaves
from scripted_tool.support.numbers import ExactFloat, plain_number
from scripted_tool.support.text import shown
from scripted_tool.support.upload import Upload


def as_utf8_json(params: Any) -> bytes:
    """With each number as it was written, and each upload as its text."""
    try:
        return compact_json(params if is_plain(params) else with_leaves(params, _upload_as_text)).encode()
    except UnicodeEncodeError:
        raise ToolError("a value holds bytes that are not UTF-8 text; the call was not made", 2) from None


def as_sdk_json(params: dict[str, Any]) -> Any:
    """For a library that writes the JSON itself, and knows only plain floats."""
    as_utf8_json(params)  # The MCP SDK would lose the connection, and every call on it, over a value that this refuses.
    return with_leaves(params, lambda leaf: as_double(_upload_as_text(leaf)))


def as_double(leaf: Any) -> Any:
    """For a receiver whose numbers are doubles and integers. One that is neither refuses the call."""
    if not isinstance(leaf, ExactFloat):
        return leaf
    if (number := plain_number(leaf)) is None:
        raise ToolError(
            f"{shown(leaf)} would arrive as {float(leaf)!r}; round it to 15 digits, or pass it as a string"
            " if the tool takes one; the call was not made",
            2,
        )
    return number


def _upload_as_text(leaf: Any) -> Any:
    if not isinstance(leaf, Upload):
        return leaf
    try:
        return leaf.decode()
    except UnicodeDecodeError:
        raise ToolError(
            f"{leaf.name} is not UTF-8 text, and this tool takes it as a string; the call was not made", 2
        ) from None


def fits_a_header(text: str) -> bool:
    return text.isascii() and text.isprintable()


def checked_headers(headers: Mapping[str, str] | None) -> dict[str, str]:
    """The host's headers, without the newline that a token read from a file ends in."""
    stripped = {name.strip(): value.strip() for name, value in (headers or {}).items()}
    for name, value in stripped.items():
        if odd := next((character for character in name + value if not fits_a_header(character)), None):
            raise ValueError(f"the header {name!r} holds U+{ord(odd):04X}; a header takes only printable ASCII")
    return stripped
