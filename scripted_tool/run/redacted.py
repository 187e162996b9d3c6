"""`get | put` must not store the mark that stands for a hidden credential."""

from collections.abc import Iterator
from typing import Any

REDACTED = "[redacted]"
_AS_BYTES = REDACTED.encode()


def redaction_problems(params: dict[str, Any], stdin: str | None) -> Iterator[str]:
    """Why a write cannot be sent, if it holds the mark."""
    places = [f"--{name}" for name, value in params.items() if _holds_mark([name, value])]
    for place in places + ["stdin"] * _holds_mark(stdin):
        yield (
            f"{place} holds {REDACTED}, which replaced a credential in a result, and would overwrite the real value;"
            " leave that part out, or send only the fields that change"
        )


def _holds_mark(value: Any) -> bool:
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            pending += (*value, *value.values())
        elif isinstance(value, list):
            pending += value
        elif (isinstance(value, str) and REDACTED in value) or (isinstance(value, bytes) and _AS_BYTES in value):
            return True
    return False
