"""A call's parameters on their way out of the shell, whose text may hold any bytes."""

import json
from typing import Any

from scripted_tool.definition import ToolError


def as_utf8_json(params: Any) -> bytes:
    try:
        return json.dumps(params, ensure_ascii=False, separators=(",", ":")).encode()
    except UnicodeEncodeError:
        raise ToolError("a value holds bytes that are not UTF-8 text; the call was not made", 2) from None
