"""Turns a task's pieces of input into values, as jq's command line does: files run on into one another."""

from collections.abc import Callable, Iterator
from io import BytesIO
from itertools import chain
from typing import Final

from . import kept, libjq
from .cursor import Cursor, renumbered
from .libjq import INVALID, KIND, TEXT, Jv, is_error, jv_parser_next, jv_parser_remaining, string
from .protocol import Style, Task

_NEWLINE: Final = ord("\n")


class Reader(Cursor):
    """`values` gives each input, or an invalid value for text that is not JSON."""

    __slots__ = ("_last", "_parser", "_task", "by_line", "values")

    def __init__(self, task: Task, style: Style, complain: Callable[[bytes], None]) -> None:
        super().__init__(task, complain)
        self._task = task
        self._parser = 0
        self._last: Jv = None
        #: After an error the parser drops all that it was given, where jq would lose one line.
        self.by_line = False
        if style.raw_input:
            self.values = self._whole_text() if style.slurp else self._lines()
        else:
            parsed = self._parsed(style.parse_flags)
            self.values = self._slurped(parsed) if style.slurp else parsed
            if self._may_keep(style):
                self.values = self._kept_or(self.values, is_slurped=style.slurp)

    def close(self) -> None:
        """Free the parser, and break the cycles that would keep the input in memory."""
        del self.values, self._complain

    def _last_is_text(self) -> bool:
        return bool(self._last.flags & KIND == TEXT)

    def _offset(self) -> int:
        return self._fed - jv_parser_remaining(self._parser) if self._parser else self._fed

    def _texts(self) -> Iterator[bytes]:
        for _ in self._pieces:
            data = self._open_next()
            for text in BytesIO(data) if self.by_line else filter(None, (data,)):
                self._fed += len(text)
                yield text

    def _may_keep(self, style: Style) -> bool:
        if len(self._pieces) != 1 or len(self._pieces[0].data) < kept.SHORTEST or self._pieces[0].failure:
            return False
        return not (style.parse_flags or style.null_input) and (self._task.final or not style.slurp)

    def _kept_or(self, values: Iterator[Jv], *, is_slurped: bool) -> Iterator[Jv]:
        """An input that is just one array or object need not be parsed again."""
        data = self._pieces[0].data
        key = kept.Key(self._task.run, (is_slurped,), data)
        if found := kept.find(key):
            self._open_next()
            self._last, self._fed = found
            yield self._last
            self._fed = len(data)
            return
        if (first := next(values, None)) is None:
            return
        end = self._offset()
        is_all = is_slurped or (data[end - 1] in b"]}" and not data[end:].strip(b" \t\r\n"))
        if is_all and first.flags & KIND != INVALID:
            kept.keep(key, first, end)
        yield first
        yield from values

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
        reason = libjq.take_string(libjq.jv_invalid_get_msg(error))
        return libjq.jv_invalid_with_msg(string(renumbered(reason, self._task.lines_before)))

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
