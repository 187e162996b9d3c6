"""What the sources of tools have to say to a model: how they are to be used, and which of them are down."""

from collections.abc import Iterable, Sequence

from scripted_tool.definition import Tool
from scripted_tool.support.text import clipped

#: The most of one source's instructions that a prompt holds.
_PROMPT_WIDTH = 2000


def instructions(tools: Iterable[Tool], *, in_full: bool = True) -> list[str]:
    paragraphs = []
    for source, text in sorted({(tool.source or "", tool.instructions.strip()) for tool in tools}):
        if not in_full and len(text) > _PROMPT_WIDTH:
            text = f"{clipped(text, _PROMPT_WIDTH)} (`help` has the rest.)"
        if text:
            paragraphs.append(f"Instructions for the {source} tools: {text}")
    return paragraphs


def introduction(short_description: str, notices: Sequence[str], tools: Iterable[Tool]) -> str:
    return "\n".join(filter(None, [short_description, *notices, *instructions(tools, in_full=False)]))
