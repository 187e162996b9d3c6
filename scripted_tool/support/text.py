"""Values as the text of a message, and text as the shell or a model can take it."""

import re
from typing import Any

from scripted_tool.support.json_data import compact_json

#: Surrogates other than those that stand for a byte.
HALF_CHARACTER = re.compile("[\ud800-\udc7f\udd00-\udfff]")


def shown(value: Any, width: int = 80) -> str:
    """A value as one short line of JSON."""
    if isinstance(value, str):
        value = value[:width]
    return clipped(compact_json(value), width)


def clipped(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"


def failure_message(tool: str, status: str, reason: str) -> str:
    """What a call that is not `ok` says on stderr."""
    if status == "rejected":
        return "\n".join(f"{tool}: {problem}" for problem in reason.split("\n"))
    return f"{tool}: {'denied: ' * (status == 'denied')}{reason.rstrip()}"


def as_shell_text(text: str) -> str:
    """With bytes that were written apart joined into characters, and without halves of UTF-16 pairs."""
    if text.isascii():
        return text
    try:
        return text.encode("utf-8", "surrogateescape").decode("utf-8", "surrogateescape")
    except UnicodeEncodeError:
        return as_shell_text(HALF_CHARACTER.sub("\ufffd", text))


def as_unicode(text: str) -> str:
    """Without the bytes that are not UTF-8, which could not be sent on to a model."""
    return text.encode("utf-8", "replace").decode()
