"""Builds documents from libyaml's events. Comments are what lies between the events' places in the text."""

import re
from collections.abc import Callable, Iterator
from io import StringIO
from typing import Any

from yaml import CBaseLoader, MarkedYAMLError, YAMLError, events

from shell.budget import Budget
from shell.commands.data.yq.documents import FLOW, MAX_DEPTH, Document, Node
from shell.commands.data.yq.values import resolve
from shell.costs import JSON_CHARACTER_COST, OBJECT_COST, SLOT_COST

_HEAD = re.compile(r"(?>(?:---(?=\s))?[ \t]*+(?:#.*)?\n)*+")
_COMMENT = re.compile(r"(?<!\S)#.*")
_BLOCK_HEADER = re.compile(r"[^#\n]*+(.*)")
_STANDARD = "tag:yaml.org,2002:"
_ENDS = (events.MappingEndEvent, events.SequenceEndEvent)


class _Source(StringIO):
    """The parser reads a few thousand characters at a time, so this is where the deadline applies."""

    budget: Budget

    def read(self, size: int | None = -1, /) -> str:
        self.budget.checkpoint()
        return super().read(size)


def read_yaml(text: str, budget: Budget, hold: Callable[[int], None]) -> list[Document]:
    """Raises `ValueError`."""
    text = text.replace("\r\n", "\n")
    source = _Source(text)
    source.budget = budget
    try:
        return list(_Reader(text, iter(CBaseLoader(source).get_event, None), hold).documents())
    except MarkedYAMLError as error:
        raise ValueError(f"line {error.problem_mark.line + 1}: {error.problem}") from None
    except YAMLError as error:
        raise ValueError(str(error).partition("\n")[0]) from None


class _Reader:
    def __init__(self, text: str, stream: Iterator[Any], hold: Callable[[int], None]) -> None:
        self.text = text
        self.events = stream
        self.hold = hold
        head = _HEAD.match(text)
        #: Comments have been collected up to here.
        self.position = head.end() if head else 0
        self.has_comments = text.find("#", self.position) >= 0
        self.anchors: dict[str, Node] = {}
        self.nodes: list[Node] = []
        #: The node that ended last, and the comment lines that wait for the next entry.
        self.last = Node()
        self.pending: list[str] = []

    def documents(self) -> Iterator[Document]:
        head = self.text[: self.position]
        for event in self.events:
            if isinstance(event, events.DocumentStartEvent):
                self.nodes = []
                root = self._node(next(self.events), 0)
                self._collect(next(self.events).start_mark.index)
                yield Document(root.value, root, head, self._take_pending(0), self.nodes)
                head = ""
        if not self.nodes:
            yield Document(None, Node(), head)

    def _collect(self, end: int) -> None:
        text = self.text
        for comment in _COMMENT.finditer(text, self.position, end):
            before = text[text.rfind("\n", 0, comment.start()) + 1 : comment.start()]
            if before.strip(" \t-") and not self.last.beside:
                self.last.beside = comment[0]
            else:
                self.pending.append(" " * len(before) + comment[0])
                self.pending += [""] * text.startswith("\n\n", comment.end())
        self.position = max(self.position, end)

    def _take_pending(self, column: int) -> tuple[str, ...]:
        lines, self.pending = self.pending, []
        return tuple(line[column:] if not line[:column].strip() else line.lstrip() for line in lines)

    def _entry(self, event: Any, depth: int) -> Node:
        """A key or an item, which has the comments above it."""
        if not self.has_comments:
            return self._node(event, depth)
        self._collect(event.start_mark.index)
        above = self._take_pending(event.start_mark.column)
        node = self._node(event, depth)
        node.above = above
        return node

    def _node(self, event: Any, depth: int) -> Node:
        if depth > MAX_DEPTH:
            raise _mistake(event, f"it nests more than {MAX_DEPTH} deep")
        self.hold(OBJECT_COST)
        node = Node(size=SLOT_COST)
        self.nodes.append(node)
        if isinstance(event, events.AliasEvent):
            if (target := self.anchors.get(event.anchor)) is None:
                raise _mistake(event, f"the alias *{event.anchor} has no whole anchor before it")
            self.hold(target.size * JSON_CHARACTER_COST)
            node.target, node.value, node.size = target, target.value, target.size
            self._pass(event, node)
            return node
        node.anchor, node.tag = event.anchor or "", str(event.tag or "").replace(_STANDARD, "!!")
        if isinstance(event, events.ScalarEvent):
            self._scalar(event, node)
        else:
            node.style = FLOW if event.flow_style else ""
            fill = self._map if isinstance(event, events.MappingStartEvent) else self._sequence
            end = fill(node, depth + 1)
            node.size += sum(child.size for child in node.children.values())
            if event.flow_style:
                self._pass(end, node)
        if node.anchor:
            self.anchors[node.anchor] = node
        return node

    def _pass(self, event: Any, node: Node) -> None:
        if self.has_comments:
            self._collect(event.start_mark.index)
            self.position, self.last = event.end_mark.index, node

    def _scalar(self, event: Any, node: Node) -> None:
        node.style, node.text = event.style or "", event.value
        is_string = node.tag not in ("!!int", "!!float", "!!bool", "!!null") and (node.style or node.tag == "!!str")
        node.value = node.text if is_string else resolve(node.text)
        node.size += len(node.text)
        if node.text or node.style:
            self._pass(event, node)
        if node.style in ("|", ">") and (header := _BLOCK_HEADER.match(self.text, event.start_mark.index)):
            node.beside = header[1]

    def _sequence(self, node: Node, depth: int) -> Any:
        while not isinstance(event := next(self.events), _ENDS):
            node.children[len(node.children)] = self._entry(event, depth)
        node.value = [child.value for child in node.children.values()]
        return event

    def _map(self, node: Node, depth: int) -> Any:
        node.value = {}
        while not isinstance(event := next(self.events), _ENDS):
            if not isinstance(event, events.ScalarEvent):
                raise _mistake(event, "a key that is a map, a list or an alias is not supported")
            key = self._entry(event, depth)
            if key.text in node.children:
                raise _mistake(event, f"the key {key.text} is there twice")
            child = node.children[key.text] = self._node(next(self.events), depth)
            child.key = key
            node.size += key.size
            if key.text != "<<" or key.style:
                node.value[key.text] = child.value
                continue
            node.merges = tuple(child.children.values()) if isinstance(child.value, list) else (child,)
            if not all(merge.target and isinstance(merge.value, dict) for merge in node.merges):
                raise _mistake(event, "<< takes aliases of maps")
            for merge in node.merges:
                node.value |= {name: value for name, value in merge.value.items() if name not in node.value}
        return event


def _mistake(event: Any, problem: str) -> ValueError:
    return ValueError(f"line {event.start_mark.line + 1}: {problem}")
