"""Cuts input into the text of each value. libjq judges what is valid, so the cutting need only be right for that."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Final, TypeAlias

from ..cursor import renumbered
from ..protocol import STREAM, Style
from .api import Filter

#: A value's JSON, and how many bytes jq has read when it has that value. One more than all stands for the end.
Read: TypeAlias = tuple[bytes, int]

_BOM: Final = b"\xef\xbb\xbf"
_SPACE: Final = b" \t\r\n"
_START: Final = re.compile(rb'[\[{]|"[^"]*"|[^ \t\r\n"\[{]+')
_BRACKET: Final = re.compile(rb"[\[\]{}]")
_TOKEN: Final = re.compile(rb'"[^"]*"|\[\s*\]|\{\s*\}|[\[\]{},:]|[^\s"\[\]{},:]+')
_PLACE: Final = re.compile(rb" at line (\d+), column (\d+)$")
_PARSER: Final = Filter(b"0")


def as_json(text: bytes) -> bytes:
    return json.dumps(text.decode("latin-1"), ensure_ascii=False).encode("latin-1")


class Parsed:
    """The values that some text holds in whole. Unless it is `final`, more of it is to come."""

    def __init__(self, data: bytes, *, final: bool = True, lines_before: int = 0) -> None:
        self._data, self._final, self._lines_before = data, final, lines_before
        #: Once the values have been read: why the rest is not JSON, and where.
        self.error: Read | None = None
        self._has_rest = False

    def __iter__(self) -> Iterator[Read]:
        data = self._data
        for start, end in self._spans():
            # A number or a word ends only with the next character.
            read = end if data[end - 1] in b'"]}' else end + 1
            if self._final or read <= len(data):
                yield data[start:end], read

    def _spans(self) -> Iterator[tuple[int, int]]:
        end = len(_BOM) if self._data.startswith(_BOM) else 0
        verdicts = self._verdicts()
        first_two = list(islice(verdicts, 2))
        if len(first_two) == 1 and not self._has_rest:  # One document, which may be large.
            yield end, len(self._data.rstrip(_SPACE))
            return
        data = _without_escapes(self._data)
        for _ in chain(first_two, verdicts):
            first = _START.search(data, end)
            assert first is not None
            end = _end_of_container(data, first.start()) if first[0] in b"[{" else first.end()
            yield first.start(), end

    def _verdicts(self) -> Iterator[object]:
        """One for each value that libjq accepts."""
        try:
            yield from _PARSER.results(self._data)
        except ValueError as error:
            self._has_rest = True
            reason = str(error).removeprefix("parse error: ").encode()
            if self._final or b" at EOF " not in reason:
                self.error = renumbered(reason, self._lines_before), self._offset_of(reason)

    def _offset_of(self, reason: bytes) -> int:
        place = _PLACE.search(reason)
        if place is None or b" at EOF " in reason:
            return len(self._data) + 1
        return len(self._data) - len(self._data.split(b"\n", int(place[1]) - 1)[-1]) + int(place[2])


def _without_escapes(data: bytes) -> bytes:
    """Text of the same length, in which each quote opens or closes a string."""
    return data.replace(b"\\\\", b"__").replace(b'\\"', b"__")


def _end_of_container(data: bytes, start: int) -> int:
    depth = quotes = 0
    for bracket in _BRACKET.finditer(data, start):
        end = bracket.end()
        quotes += data.count(b'"', start, end)
        start = end
        if not quotes & 1:
            depth += 1 if bracket[0] in b"[{" else -1
            if not depth:
                break
    return start


def read_values(data: bytes, parsed: Parsed, style: Style, *, final: bool) -> Iterator[Read]:
    """The program's inputs."""
    values = _lines(data, final) if style.raw_input else _events(parsed) if style.parse_flags & STREAM else iter(parsed)
    if not style.slurp:
        yield from values
    elif final:
        whole = as_json(data) if style.raw_input else as_array(values)
        if not parsed.error:
            yield whole, len(data) + 1


def as_array(values: Iterable[Read]) -> bytes:
    return b"[%s]" % b",".join(text for text, _ in values)


def _lines(data: bytes, final: bool) -> Iterator[Read]:
    start = 0
    while end := data.find(b"\n", start) + 1:
        yield as_json(data[start : end - 1]), end
        start = end
    if final and start < len(data):
        yield as_json(data[start:]), len(data) + 1


def _events(parsed: Parsed) -> Iterator[Read]:
    """As `--stream` gives them. `tostream` would lose a key that is repeated."""
    for text, read in parsed:
        start = read - len(text)
        #: An index, a key's JSON, or None before a key.
        path: list[int | bytes | None] = []
        leaf = None
        for token in _TOKEN.finditer(_without_escapes(text)):
            word, at = text[token.start() : token.end()], start + token.end()
            if word in (b"[", b"{"):
                path.append(0 if word == b"[" else None)
            elif word in (b",", b"]", b"}"):
                if leaf is not None:
                    yield b"[%s,%s]" % (_path(path), leaf), at
                    leaf = None
                if word != b",":
                    yield b"[%s]" % _path(path), at
                last = path.pop()
                if word == b",":
                    path.append(last + 1 if isinstance(last, int) else None)
            elif path and path[-1] is None:
                path[-1] = word
            elif word[0] in b"[{" or not path:
                yield b"[%s,%s]" % (_path(path), word), at
            elif word != b":":
                leaf = word


def _path(steps: list[int | bytes | None]) -> bytes:
    return b"[%s]" % b",".join(step if isinstance(step, bytes) else b"%d" % (step or 0) for step in steps)
