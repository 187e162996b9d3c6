"""How far a task's pieces of input have been read. Both engines share it."""

from collections.abc import Callable
from typing import Final

from .protocol import Piece, Task, encode

#: jq reads a line in parts of this size, and has counted the line once it has read the last part.
_READ_SIZE: Final = 4091
#: Far from the end of the input, places to carry on from are looked for only this far apart.
_PLACE_SPACING: Final = 512


def renumbered(reason: bytes, lines_before: int) -> bytes:
    """A parser's error, in a task that has not seen the lines which earlier ones dealt with."""
    what, at_line, place = reason.rpartition(b" at line ")
    if not at_line:
        return reason
    line, comma, column = place.partition(b",")
    return b"%s%s%d%s%s" % (what, at_line, int(line) + lines_before, comma, column)


class Cursor:
    __slots__ = ("_complain", "_counted", "_fed", "_index", "_next_place", "_pieces", "failed")

    def __init__(self, task: Task, complain: Callable[[bytes], None]) -> None:
        self._pieces = list(map(Piece._make, task.pieces))
        self._complain = complain
        #: The current piece, and how much of it has been read or given to the parser.
        self._index = -1
        self._fed = 0
        #: An offset in the current piece, and the newlines before it.
        self._counted = (0, 0)
        self._next_place = 0
        #: Whether a file could not be read.
        self.failed = False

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
        if data[offset - 1] in b"[{" or (data[offset - 1] == ord('"') and not self._last_is_text()):
            return None
        self._next_place = min(end + _PLACE_SPACING, len(data) - _PLACE_SPACING)
        return self._index, end

    def _last_is_text(self) -> bool:
        raise NotImplementedError

    def _offset(self) -> int:
        return self._fed

    def _open_next(self) -> bytes:
        self._index += 1
        self._fed, self._next_place, self._counted = 0, 0, (0, 0)
        _, data, _, failure = self._pieces[self._index]
        if failure:
            self.failed = True
            self._complain(encode(f"jq: error: {failure}\n"))
        return data
