"""Imported names, made usable as commands."""

import re
import unicodedata
from collections.abc import Iterable

from scripted_tool.support.spelling import command_key

_LONGEST = 150
_UNUSABLE = re.compile(r"[^A-Za-z0-9_-]+")


def command_name(text: str, fallback: str = "tool") -> str:
    """`text` as one word that needs no quoting: `issues/list for repo` is `issues_list_for_repo`."""
    if not text.isascii():
        text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    name = "_".join(filter(None, _UNUSABLE.split(text))).lstrip("-")[:_LONGEST] or fallback
    return f"_{name}" if name[0].isdigit() else name


def command_names(texts: Iterable[str]) -> list[str]:
    """A command name for each text. Those that would be typed alike are numbered: `a_b`, `a_b_2`."""
    names = [command_name(text) for text in texts]
    reserved = {command_key(name) for name in names}
    counts: dict[str, int] = {}
    for index, name in enumerate(names):
        key = command_key(name)
        count = counts.get(key, 0) + 1
        if count > 1:
            while f"{key}_{count}" in reserved:
                count += 1
            names[index] = f"{name}_{count}"
        counts[key] = count
    return names
