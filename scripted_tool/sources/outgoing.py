"""Text on its way out of the process, checked first so that a library never fails on it, or quotes it."""

import json
from collections.abc import Mapping
from typing import Any

from scripted_tool.definition import ToolError


def as_utf8_json(params: Any) -> bytes:
    try:
        return json.dumps(params, ensure_ascii=False, separators=(",", ":")).encode()
    except UnicodeEncodeError:
        raise ToolError("a value holds bytes that are not UTF-8 text; the call was not made", 2) from None


def fits_a_header(text: str) -> bool:
    return text.isascii() and text.isprintable()


def checked_headers(headers: Mapping[str, str] | None) -> dict[str, str]:
    """The host's headers, without the newline that a token read from a file ends in."""
    stripped = {name.strip(): value.strip() for name, value in (headers or {}).items()}
    for name, value in stripped.items():
        if odd := next((character for character in name + value if not fits_a_header(character)), None):
            raise ValueError(f"the header {name!r} holds U+{ord(odd):04X}; a header takes only printable ASCII")
    return stripped
