"""Writes YAML in the Go program's layout, with the comments and styles of the nodes that the data came from."""

import json
import re
from collections import Counter
from collections.abc import Callable, Container, Hashable, Iterator
from functools import cached_property
from typing import Any

from shell.budget import Budget
from shell.commands.data.yq.documents import FLOW, Document, Node
from shell.commands.data.yq.values import DATE, resolve, scalar_text
from shell.costs import STRING_COST, text_size
from shell.errors import CommandError

#: Strings in YAML 1.2, but not to many readers.
_AMBIGUOUS = re.compile(r"yes|no|on|off|[-+]?\.inf|\.nan|[-+]?\d+(?::[0-5]?\d)+|<<", re.IGNORECASE).fullmatch
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")
_NOT_PLAIN = re.compile(r"""^(?:[ #,\[\]{}&*!|>'"%@`]|[-?:](?: |$)|---|\.\.\.)|: | #|[ :]$""").search
_NOT_PLAIN_IN_FLOW = re.compile(r"[,\[\]{}?:]").search
_NO_NODE = Node()
_SHARED = (
    "a change through an alias or << would differ between yq and jq; change the anchor, or begin with explode(.) |"
)


def _fingerprint(value: Any) -> Hashable:
    return repr(value)


class YamlWriter:
    def __init__(
        self,
        document: Document,
        budget: Budget,
        *,
        indent: int,
        is_pretty: bool,
        is_exploded: bool,
        literals: Container[str],
    ) -> None:
        """`literals` are the expression's own strings, which take no style from the document."""
        self.document = document
        self.budget = budget
        self.step = " " * indent
        self.is_pretty = is_pretty
        self.is_exploded = is_exploded
        self.literals = literals
        self.is_json = document.is_json and not is_pretty
        self.anchored: set[Node] = set()
        self.lines: list[str] = []
        self.hold: Callable[[int], None] = budget.charge

    def write(self, value: Any, node: Node | None) -> str:
        document, self.lines, self.anchored = self.document, [], set()
        node = self._source(value, node)
        is_whole = node is document.root
        with self.budget.holding() as self.hold:
            self._comments(node.above if node is not node.key else (), "")
            self._value(value, node, "", "", "")
            self._comments(document.foot if is_whole else (), "")
        return document.head * is_whole + "\n".join(self.lines) + "\n"

    @cached_property
    def _by_value(self) -> dict[Hashable, Node]:
        """Where data that has moved may have come from."""
        keys = {child.key for node in self.document.nodes for child in node.children.values()}
        found: dict[Hashable, Node] = {}
        for node in self.document.nodes:
            self.budget.checkpoint()
            if node.target is None and node not in keys and (node.children or isinstance(node.value, str)):
                if node.children:
                    found.setdefault(hash(_fingerprint(node.value)), node)
                elif node.value not in self.literals:
                    found.setdefault(node.value, Node(node.value, node.style, node.text, tag=node.tag))
        return found

    def _source(self, value: Any, node: Node | None) -> Node:
        if node is not None or not value or not self.document.nodes:
            return node or _NO_NODE
        if isinstance(value, dict | list):
            return self._by_value.get(hash(_fingerprint(value)), _NO_NODE)
        return self._by_value.get(value, _NO_NODE) if isinstance(value, str) else _NO_NODE

    def _add(self, *parts: str) -> None:
        line = " ".join(filter(None, parts))
        self.hold(text_size(line) + STRING_COST)
        self.budget.checkpoint()
        self.lines.append(line)

    def _comments(self, lines: tuple[str, ...], margin: str) -> None:
        for line in lines:
            self._add(line and margin + line)

    def _value(self, value: Any, node: Node, lead: str, margin: str, beside: str) -> None:
        """`lead` is the first line so far, such as `  key:` or `-`. `margin` is that of what lies within."""
        alias, node = self._unaliased(value, node)
        beside = node.beside or beside
        if alias or not isinstance(value, dict | list) or not value or self._is_flow(node):
            if not alias and isinstance(value, str) and self._is_block(value, node):
                self._block(value, node, lead, margin or self.step, beside)
            else:
                self._add(lead, alias or self._inline(value, node, is_in_flow=False), beside)
            return
        properties = self._properties(value, node)
        shares_line = lead.endswith("-") and not properties and not beside
        if not shares_line and (lead or properties or beside):
            self._add(lead, properties, beside)
        for name, item, child in self._entries(value, node):
            holder = child.key or _NO_NODE if name else child
            if shares_line and holder.above:
                self._comments(holder.above, lead[: len(lead) - len(lead.lstrip())])
            else:
                self._comments(holder.above, margin)
            start, shares_line = f"{lead} " if shares_line else margin, False
            if name:
                self._value(item, child, f"{start}{name}:", margin + self.step, holder.beside)
            else:
                self._value(item, child, f"{start}-", margin + "  ", "")

    def _unaliased(self, value: Any, node: Node) -> tuple[str, Node]:
        """The alias to write, if one still stands for the value, and otherwise the node to follow."""
        if (target := node.target) is None:
            return "", node
        if _fingerprint(value) == _fingerprint(target.value):
            if target in self.anchored:
                return f"*{target.anchor}", node
        elif not self.is_exploded and target.children and type(value) is type(target.value):
            raise CommandError(_SHARED)
        return "", Node(target.value, target.style, target.text, "", target.tag, None, target.children, target.merges)

    def _is_flow(self, node: Node) -> bool:
        if self.is_json or node.style != FLOW or self.is_pretty or not node.children:
            return self.is_json
        parts = (part for child in node.children.values() for part in (child, child.key or child))
        return not any(part.above or part.beside for part in parts)

    def _properties(self, value: Any, node: Node) -> str:
        anchor = "" if self.is_exploded or node in self.anchored else node.anchor
        if anchor:
            self.anchored.add(node)
        keeps_tag = not node.tag.startswith("!!") or _is_same(value, node.value)
        tag = node.tag if not node.tag or node.tag.startswith("!") else f"!<{node.tag}>"
        return " ".join(filter(None, (anchor and f"&{anchor}", tag if keeps_tag else "")))

    def _entries(self, value: Any, node: Node) -> Iterator[tuple[str, Any, Node]]:
        """Each key as it is written, which is empty in a list, with its value and node."""
        if isinstance(value, list):
            for item, child in zip(value, self._matched(value, node), strict=True):
                yield "", item, self._source(item, child)
            return
        merges = node.merges if all(merge.target in self.anchored for merge in node.merges) else ()
        inherited = {name: item for name, item in node.value.items() if name not in node.children} if merges else {}
        if any(
            name not in value or _fingerprint(value[name]) != _fingerprint(item) for name, item in inherited.items()
        ):
            raise CommandError(_SHARED)
        names = [name for name in value if name not in inherited]
        merge_place = min(list(node.children).index("<<"), len(names)) if merges else -1
        for place in range(len(names) + 1):
            if place == merge_place:
                yield "<<", node.children["<<"].value, node.children["<<"]
            for name in names[place : place + 1]:
                child = node.child(name)
                key = child and child.key
                written = self._string(name, key or _NO_NODE, is_in_flow=node.style == FLOW, is_key=True)
                properties = self._properties(name, key) if key else ""
                yield f"{properties} {written}".lstrip(), value[name], child or self._moved(value[name])

    def _moved(self, value: Any) -> Node:
        """Under a new key, data keeps its style, and leaves behind its anchor and what was said of the old key."""
        if (node := self._source(value, None)) is _NO_NODE:
            return node
        return Node(node.value, node.style, node.text, "", node.tag, None, node.children, node.merges)

    def _matched(self, items: list[Any], node: Node) -> list[Node | None]:
        """Each item's old node: an equal one, one with a field that no other has, or else the one in its place."""
        old = list(node.children.values()) if isinstance(node.value, list) else []
        if not old or items == node.value:
            return [*old] or [None] * len(items)
        equal: dict[Hashable, list[Node]] = {}
        for child in reversed(old):
            equal.setdefault(_fingerprint(child.value), []).append(child)
        found: list[Any] = [twins.pop() if (twins := equal.get(_fingerprint(item))) else None for item in items]
        free = {child for children in equal.values() for child in children}
        counts = Counter(field for child in free for field in _fields(child.value))
        owners = {field: child for child in free for field in _fields(child.value) if counts[field] == 1}
        for place, item in enumerate(items):
            self.budget.checkpoint()
            if found[place] is None:
                alike = Counter(owners[field] for field in _fields(item) if owners.get(field) in free)
                found[place] = max(alike, key=alike.__getitem__, default=None)
                free.discard(found[place])
        return [
            child or (old[place] if len(old) == len(items) and old[place] in free else None)
            for place, child in enumerate(found)
        ]

    def _inline(self, value: Any, node: Node, *, is_in_flow: bool) -> str:
        alias, node = self._unaliased(value, node)
        if alias:
            return alias
        self.budget.checkpoint()
        properties = self._properties(value, node)
        if isinstance(value, dict | list):
            flow = Node(node.value, FLOW, children=node.children, merges=node.merges)
            entries = (
                f"{name}{name and ': '}{self._inline(item, child, is_in_flow=True)}"
                for name, item, child in self._entries(value, flow)
            )
            text = ("{%s}" if isinstance(value, dict) else "[%s]") % ", ".join(entries)
        elif isinstance(value, str):
            text = self._string(value, node, is_in_flow=is_in_flow, is_key=False)
        else:
            text = spelled(value, node) or ("null" if is_in_flow else "")
        return f"{properties} {text}".strip()

    def _string(self, text: str, node: Node, *, is_in_flow: bool, is_key: bool) -> str:
        is_as_written = node is not _NO_NODE and node.text == text and (is_key or isinstance(node.value, str))
        is_ambiguous = resolve(text) is not text or DATE(text) or (_AMBIGUOUS(text) and (not is_key or text == "<<"))
        style = '"' if self.is_json else node.style if node.style in ("'", '"') else ""
        if self.is_pretty and not is_ambiguous:
            style = ""
        if not style and is_ambiguous and not (is_as_written and text and not node.style):
            style = '"'
        if style == '"' or "\n" in text or "\t" in text or _UNPRINTABLE.search(text):
            return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04X}", json.dumps(text, ensure_ascii=False))
        if style or _NOT_PLAIN(text) or (is_in_flow and _NOT_PLAIN_IN_FLOW(text)):
            return "'" + text.replace("'", "''") + "'"
        return text

    def _is_block(self, text: str, node: Node) -> bool:
        wanted = node.style in ("|", ">") or (
            "\n" in text and not self.is_json and (self.is_pretty or node.style != '"')
        )
        return wanted and text[:1] not in " \t\n" and not _UNPRINTABLE.search(text)

    def _block(self, text: str, node: Node, lead: str, margin: str, beside: str) -> None:
        chomping = "+" if text.endswith("\n\n") else "" if text.endswith("\n") else "-"
        lines = text.removesuffix("\n").split("\n")
        indicator = ">" if node.style == ">" and len(lines) == 1 else "|"
        self._add(lead, self._properties(text, node), indicator + chomping, beside)
        self._comments(tuple(lines), margin)


def spelled(value: Any, node: Node | None) -> str:
    """A scalar's text, with `~`, `True` and the like as they were written."""
    is_unchanged = node is not None and node is not _NO_NODE and node.value is value and not node.target
    return node.text if node and is_unchanged else scalar_text(value)


def _is_same(first: Any, second: Any) -> bool:
    return type(first) is type(second) and bool(first == second)


def _fields(value: Any) -> list[Hashable]:
    return [(name, _fingerprint(item)) for name, item in value.items()] if isinstance(value, dict) else []
