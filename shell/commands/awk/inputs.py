"""The main input: the files and assignments in ARGV, in turn."""

from __future__ import annotations

import errno
import re
from collections.abc import Callable, Mapping
from typing import Any

from shell.commands.awk.lexer import KEYWORDS, unescape
from shell.commands.awk.records import Reader
from shell.commands.awk.runtime import COMPUTED, SETTINGS, SLOTS, Runtime
from shell.commands.awk.values import Input, fatal, to_number
from shell.streams import CHUNK_SIZE

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.ASCII | re.DOTALL)


class MainInput:
    """`slots` has the cell of each global variable, and `sections` the program's BEGINFILE and ENDFILE."""

    __slots__ = ("any_file", "position", "reader", "rt", "sections", "skipping", "slots")

    def __init__(self, rt: Runtime, slots: Mapping[str, int], sections: Mapping[str, Callable[[Runtime], Any]]) -> None:
        self.rt = rt
        self.slots = slots
        self.sections = sections
        self.reader: Reader | None = None
        self.position = 0
        self.any_file = self.skipping = False

    def memory_size(self) -> int:
        return 0 if self.reader is None else self.reader.memory_size()

    def assign(self, name: str, text: str) -> None:
        """Carry out `name=text` from the command line."""
        value = Input(unescape(text))
        if name in KEYWORDS:
            raise fatal(f"cannot use gawk builtin `{name}' as variable name")
        if name in SETTINGS or name in COMPUTED:
            self.rt.set_special(name, value)
        elif name in self.slots:
            if type(self.rt.cells[self.slots[name]]) is dict:
                raise fatal(f"attempt to use array `{name}' in a scalar context")
            self.rt.cells[self.slots[name]] = value

    def ready(self) -> Reader | None:
        """A reader with records pending, or None once every file has ended."""
        rt = self.rt
        while self.reader is not None or self._open_next():
            if (reader := self.reader) is None:
                continue
            if not self.skipping:
                if reader.unread():
                    return reader
                if reader.refill(rt):
                    rt.nr_after_batch += len(reader.batch)
                    rt.fnr_after_batch += len(reader.batch)
                    rt.unread, rt.last_reader = reader.unread, reader
                    # `getline x` leaves the old record in place, so what holds for this block must hold for it.
                    rt.split_record()
                    rt.simple = len(reader.block) <= 2 * CHUNK_SIZE and rt.splitter.is_simple(reader.block)
                    return reader
            self.close()
            self._run("ENDFILE")
        return None

    def give_back(self) -> None:
        if self.reader is not None:
            count = self.reader.give_back()
            self.rt.nr_after_batch -= count
            self.rt.fnr_after_batch -= count

    def skip_file(self) -> None:
        self.give_back()
        self.skipping = True

    def close(self) -> None:
        if self.reader is not None:
            self.reader.close()
            self.reader = None

    def _run(self, section: str) -> None:
        if section in self.sections:
            self.sections[section](self.rt)

    def _next_name(self) -> str | None:
        rt, cells = self.rt, self.rt.cells
        while self.position + 1 < to_number(cells[SLOTS["ARGC"]]):
            self.position += 1
            rt.budget.step()
            operand = rt.text(cells[SLOTS["ARGV"]].get(str(self.position), ""))
            if assignment := ASSIGNMENT.fullmatch(operand):
                self.assign(*assignment.groups())
            elif operand:
                cells[SLOTS["ARGIND"]] = float(self.position)
                return operand
        return None if self.any_file else "-"

    def _open_next(self) -> bool:
        """Move to the next file, if there is one. `reader` stays None for a file that is passed over."""
        rt, name = self.rt, self._next_name()
        if name is None:
            return False
        self.any_file, self.skipping = True, False
        rt.cells[SLOTS["FILENAME"]] = Input(name)
        rt.fnr_after_batch = 0.0
        failure = None
        try:
            self.reader = Reader(rt.context.open_input(name))
        except OSError as error:
            failure = error
        rt.set_errno(None if failure is None else failure.strerror)
        self._run("BEGINFILE")
        if failure is not None and not self.skipping:
            if failure.errno != errno.EISDIR:
                raise fatal(f"cannot open file `{name}' for reading: {failure.strerror}")
            rt.context.error(f"warning: command line argument `{name}' is a directory: skipped")
        return True
