"""Turns a task's pieces of input into values, as jq's command line does: files run on into one another."""

from collections.abc import Callable, Iterator
from io import BytesIO
from itertools import chain
from typing import Final

from . import libjq
from .libjq import INVALID, KIND, TEXT, Jv, is_error, jv_parser_next, jv_parser_remaining, string
from .protocol import Piece, Style, Task

#: jq reads a line in parts of this size, and has counted the line once it has read the last part.
_READ_SIZE: Final = 4091
_NEWLINE: Final = ord("\n")
#: Far from the end of the input, places to carry on from are looked for only this far apart.
_PLACE_SPACING: Final = 512


class Reader:
    """`values` gives each input, or an invalid value for text that is not JSON."""

    __slots__ = (
        "_complain",
        "_counted",
        "_fed",
        "_index",
        "_last",
        "_next_place",
        "_parser",
        "_pieces",
        "_task",
        "by_line",
        "failed",
        "values",
    )

    def __init__(self, task: Task, style: Style, complain: Callable[[bytes], None]) -> None:
        self._task = task
        self._pieces = list(map(Piece._make, task.pieces))
        self._complain = complain
        self._parser = 0
        #: The current piece, and how much of it has been read or given to the parser.
        self._index = -1
        self._fed = 0
        #: An offset in the current piece, and the newlines before it.
        self._counted = (0, 0)
        self._next_place = 0
        self._last: Jv = None
        #: After an error the parser drops all that it was given, where jq would lose one line.
        self.by_line = False
        #: Whether a file could not be read.
        self.failed = False
        if style.raw_input:
            self.values = self._whole_text() if style.slurp else self._lines()
        else:
            parsed = self._parsed(style.parse_flags)
            self.values = self._slurped(parsed) if style.slurp else parsed

    def close(self) -> None:
        """Free the parser, and break the cycles that would keep the input in memory."""
        del self.values, self._complain

    def position(self) -> tuple[str | None, int]:
        """The current file's name and line."""
        if self._index < 0:
            return None, 0
        name, data, lines_before, _ = self._pieces[self._index]
        offset = self._offset()
        start, count = self._counted
        end = max(start, data.find(b"\n", max(offset - 1, 0), offset + _READ_SIZE) + 1 or offset)
        count += data.count(b"\n", start, end)
        self._counted = end, count
        return name, lines_before + count

    def line_end(self) -> tuple[int, int] | None:
        """Where a new reader could carry on from: the end of this line, if the last value is the last thing on it."""
        data, offset = self._pieces[self._index].data, self._offset()
        if offset < self._next_place:
            return None
        end = data.find(b"\n", offset - 1, offset + 2) + 1
        if not end or data[offset:end].strip():
            return None
        # A number or a word ends only with the next character, which may open something.
        if data[offset - 1] in b"[{" or (data[offset - 1] == ord('"') and self._last.flags & KIND != TEXT):
            return None
        self._next_place = min(end + _PLACE_SPACING, len(data) - _PLACE_SPACING)
        return self._index, end

    def _offset(self) -> int:
        return self._fed - jv_parser_remaining(self._parser) if self._parser else self._fed

    def _texts(self) -> Iterator[bytes]:
        for self._index, (_, data, _, failure) in enumerate(self._pieces):  # noqa: B020
            self._fed, self._next_place, self._counted = 0, 0, (0, 0)
            if failure:
                self.failed = True
                self._complain(libjq.encode(f"jq: error: {failure}\n"))
            for text in BytesIO(data) if self.by_line else filter(None, (data,)):
                self._fed += len(text)
                yield text

    def _whole_text(self) -> Iterator[Jv]:
        if self._task.final:
            yield string(b"".join(self._texts()))

    def _lines(self) -> Iterator[Jv]:
        self.by_line = True
        line = b""
        for text in self._texts():
            line += text
            if line[-1] == _NEWLINE:
                yield libjq.jv_string_sized(line, len(line) - 1)
                line = b""
        if line and self._task.final:
            yield string(line)

    def _parsed(self, flags: int) -> Iterator[Jv]:
        parser = self._parser = libjq.jv_parser_new(flags)
        try:
            # An empty text tells the parser that the input has ended.
            for text in chain(self._texts(), [b""] * self._task.final):
                libjq.jv_parser_set_buf(parser, text, len(text), bool(text))
                while True:
                    value = self._last = jv_parser_next(parser)
                    if value.flags & KIND != INVALID:
                        yield value
                    elif is_error(value):
                        yield self._renumbered(value)
                    elif not jv_parser_remaining(parser):
                        break
        finally:
            self._parser = 0
            libjq.jv_parser_free(parser)

    def _renumbered(self, error: Jv) -> Jv:
        """The parser has not seen the lines that earlier tasks dealt with."""
        if not self._task.lines_before:
            return error
        reason, at_line, place = libjq.take_string(libjq.jv_invalid_get_msg(error)).rpartition(b" at line ")
        if at_line:
            line, comma, column = place.partition(b",")
            place = b"%d%s%s" % (int(line) + self._task.lines_before, comma, column)
        return libjq.jv_invalid_with_msg(string(reason + at_line + place))

    def _slurped(self, values: Iterator[Jv]) -> Iterator[Jv]:
        if not self._task.final:
            return
        gathered = libjq.jv_array()
        try:
            for value in values:
                if value.flags & KIND == INVALID:
                    yield value
                else:
                    gathered = libjq.jv_array_append(gathered, value)
        except GeneratorExit:
            libjq.jv_free(gathered)
            raise
        yield gathered


def parse_all(data: bytes) -> Jv:
    """An array of the JSON values in `data`, or an invalid value that says what is wrong."""
    parser, gathered = libjq.jv_parser_new(0), libjq.jv_array()
    libjq.jv_parser_set_buf(parser, data, len(data), False)
    while (value := jv_parser_next(parser)).flags & KIND != INVALID:
        gathered = libjq.jv_array_append(gathered, value)
    libjq.jv_parser_free(parser)
    if is_error(value):
        libjq.jv_free(gathered)
        return value
    return gathered
