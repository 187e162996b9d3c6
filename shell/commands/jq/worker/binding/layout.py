"""Rewrites compact JSON as jq's flags for printing ask."""

import json
import re
from typing import Final

from .. import protocol as wire

_TOKEN: Final = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|\[\]|\{\}|[\[\]{},:]|[^"\[\]{},:]+')
_NOT_ASCII: Final = re.compile(r"[^\0-\x7f]+")
#: By a token's first character.
_COLORS: Final = {"n": "0;90", '"': "0;32"} | dict.fromkeys("[]{},:", "1;39")
_KEY_COLOR: Final = "1;34"
_OTHER_COLOR: Final = "0;39"


def laid_out(text: str, flags: int) -> str:
    if flags & wire.ASCII:
        text = _NOT_ASCII.sub(lambda run: json.dumps(run[0])[1:-1], text)
    if not (flags & wire.COLOR or (flags & wire.PRETTY and text[0] in "[{")):
        return text
    tokens = _TOKEN.findall(text)
    shown = list(map(_colored, tokens, [*tokens[1:], ""])) if flags & wire.COLOR else tokens
    if not flags & wire.PRETTY:
        return "".join(shown)
    step = "\t" if flags & wire.TAB else " " * (flags >> wire.INDENT_SHIFT)
    parts, margin = [], "\n"
    for token, part in zip(tokens, shown, strict=True):
        if token == ":":
            part += " "
        elif token == ",":
            part += margin
        elif token == "{" or token == "[":
            margin += step
            part += margin
        elif token == "}" or token == "]":
            margin = margin.removesuffix(step)
            part = margin + part
        parts.append(part)
    return "".join(parts)


def _colored(token: str, following: str) -> str:
    color = _KEY_COLOR if following == ":" else _COLORS.get(token[0], _OTHER_COLOR)
    return f"\x1b[{color}m{token}\x1b[0m"
