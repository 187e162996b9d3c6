"""A document's data, and how its YAML was laid out."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

FLOW = "["
MAX_DEPTH = 100


@dataclass(slots=True, eq=False)
class Node:
    #: With its aliases expanded.
    value: Any = None
    #: A quote, `|`, `>` or `FLOW`; empty for a plain scalar or a block.
    style: str = ""
    #: A scalar as it was written, less its quotes.
    text: str = ""
    anchor: str = ""
    tag: str = ""
    #: What this is an alias of.
    target: Node | None = None
    #: By key, or by index.
    children: dict[Any, Node] = field(default_factory=dict)
    #: The aliases after `<<`, which is in `children` too.
    merges: tuple[Node, ...] = ()
    #: For a map's value.
    key: Node | None = None
    #: The comment lines above it, and the comment after it.
    above: tuple[str, ...] = ()
    beside: str = ""
    #: About how many characters it would take with its aliases expanded.
    size: int = 0

    def child(self, step: str | int) -> Node | None:
        node = self.target or self
        if isinstance(step, int) and step < 0:
            step += len(node.children)
        return node.children.get(step) or next(
            filter(None, (merge.child(step) for merge in node.merges if step in merge.value)), None
        )


@dataclass(slots=True, eq=False)
class Document:
    value: Any
    root: Node | None = None
    #: The comments before and after it.
    head: str = ""
    foot: tuple[str, ...] = ()
    #: In the order of the text.
    nodes: list[Node] = field(default_factory=list)
    #: Whether it is JSON that was read as YAML, and so keeps its brackets and quotes.
    is_json: bool = False
    filename: str = ""
    file_index: int = 0
    index: int = 0

    def node_at(self, path: list[str | int] | None) -> Node | None:
        node = None if path is None else self.root
        for step in path or ():
            node = node and node.child(step)
        return node
