"""The shape that some JSON values have in common, in the notation of the prompt."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from scripted_tool.params.schema import kind_of
from scripted_tool.support.text import clipped, shown

_DEEPEST = 8
_MOST_MEMBERS = 200
_MOST_VALUES = 20_000
_ID = re.compile(r"\d{3}|^\d+$")


class Outline:
    """Of one place in the values. A long array is sampled."""

    def __init__(self) -> None:
        self.kinds: dict[str, int] = {}
        self.members: dict[str, Outline] = {}
        #: How many objects the members come from.
        self.objects = 0
        self.items: Outline | None = None
        #: Whether any value here is other than null, false, 0 or empty.
        self.is_set = False

    @classmethod
    def of(cls, values: list[Any]) -> Outline:
        root = cls()
        pending = [(root, value, 0) for value in values]
        for outline, value, depth in pending:
            kind = kind_of(value).replace("integer", "number")
            outline.kinds[kind] = outline.kinds.get(kind, 0) + 1
            outline.is_set |= bool(value)
            if depth == _DEEPEST or len(pending) > _MOST_VALUES:
                continue
            if kind == "array" and value:
                outline.items = outline.items or cls()
                pending += [(outline.items, item, depth + 1) for item in value[:: 1 + len(value) // _MOST_MEMBERS]]
            elif kind == "object":
                outline.objects += 1
                is_by_id = len(value) > 1 and all(map(_ID.search, value))
                for key, member in islice(value.items(), _MOST_MEMBERS):
                    if (name := "*" if is_by_id else key) not in outline.members:
                        outline.members[name] = cls()
                    pending.append((outline.members[name], member, depth + 1))
        return root

    def is_hollow(self) -> bool:
        """Whether nothing is known of what it might hold: it was only ever null or empty."""
        return not self.is_set and self.kinds.keys() <= {"null", "array", "object"}

    def places(self, path: str = "") -> Iterator[tuple[str, str, Outline]]:
        """Each key at any depth, with its path and its value."""
        for key, member in self.members.items():
            inner = f"{path or '.'}[]" if key == "*" else f"{path}.{_written(key)}"
            yield key, inner, member
            yield from member.places(inner)
        if self.items is not None:
            yield from self.items.places(f"{path or '.'}[]")

    def text(self, width: int) -> str:
        """As deep as fits."""
        texts = (self._text(depth) for depth in range(_DEEPEST, 1, -1))
        return next((text for text in texts if len(text) <= width), None) or clipped(self._text(1), width)

    def _text(self, depth: int) -> str:
        return "|".join(self._of_kind(kind, depth) for kind in self.kinds) or "any"

    def _of_kind(self, kind: str, depth: int) -> str:
        if kind == "array":
            return f"[{self.items._text(depth) if self.items else '…' * self.is_set}]"
        if kind != "object":
            return kind
        if not (depth and self.members):
            return f"{{{'…' * self.is_set}}}"
        optional = {key for key, member in self.members.items() if sum(member.kinds.values()) < self.objects} - {"*"}
        members = (
            f"{_written(key)}{'?' * (key in optional)}: {member._text(depth - 1)}"
            for key, member in self.members.items()
        )
        return f"{{{', '.join(members)}}}"


def _written(key: str) -> str:
    return key if key == "*" or key.isidentifier() else shown(key)
