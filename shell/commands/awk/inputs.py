"""The main input: the files and assignments in ARGV, in turn."""

from __future__ import annotations

import errno
import re
from collections.abc import Mapping
from contextlib import ExitStack

from shell.commands.awk.lexer import KEYWORDS, unescape
from shell.commands.awk.records import Reader
from shell.commands.awk.runtime import SPECIAL_ARRAYS, SPECIALS, Runtime
from shell.commands.awk.values import Input, fatal, not_a_scalar, to_number
from shell.commands.helpers.inplace import replacing
from shell.streams import CHUNK_SIZE

ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.ASCII | re.DOTALL)


class MainInput:
    """`identifiers` has what the generated code calls each global variable."""

    __slots__ = ("any_file", "edit", "identifiers", "in_place", "position", "reader", "rt", "skipping")

    def __init__(self, rt: Runtime, identifiers: Mapping[str, str], in_place: bool) -> None:
        self.rt = rt
        self.identifiers = identifiers
        self.reader: Reader | None = None
        self.in_place = in_place
        #: While a file is edited in place: what sends stdout to its draft.
        self.edit: ExitStack | None = None
        self.position = 0
        self.any_file = self.skipping = False

    def memory_size(self) -> int:
        return 0 if self.reader is None else self.reader.memory_size()

    def assign(self, name: str, text: str) -> None:
        """Carry out `name=text` from the command line."""
        value = Input(unescape(text))
        if name in KEYWORDS:
            raise fatal(f"cannot use gawk builtin `{name}' as variable name")
        if name in SPECIAL_ARRAYS:
            raise not_a_scalar(name)
        if name in SPECIALS:
            self.rt.set_special(name, value)
        elif name in self.identifiers:
            view = self.rt.variables
            cell = (view.__closure__ or ())[view.__code__.co_freevars.index(self.identifiers[name])]
            if type(cell.cell_contents) is dict:
                raise not_a_scalar(name)
            cell.cell_contents = value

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
            self.end_edit()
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

    def end_edit(self, failure: BaseException | None = None) -> None:
        """Replace the file that is being edited, unless awk has failed."""
        edit, self.edit = self.edit, None
        if edit is not None:
            edit.__exit__(None if failure is None else type(failure), failure, None)

    def _run(self, section: str) -> None:
        if section in self.rt.sections:
            self.rt.sections[section]()

    def _next_name(self) -> str | None:
        rt = self.rt
        while self.position + 1 < to_number(rt.specials["ARGC"]):
            self.position += 1
            rt.budget.step()
            operand = rt.text((rt.specials["ARGV"] or {}).get(str(self.position), ""))
            if assignment := ASSIGNMENT.fullmatch(operand):
                self.assign(*assignment.groups())
            elif operand:
                rt.specials["ARGIND"] = float(self.position)
                return operand
        return None if self.any_file else "-"

    def _open_next(self) -> bool:
        """Move to the next file, if there is one. `reader` stays None for a file that is passed over."""
        rt, name = self.rt, self._next_name()
        if name is None:
            return False
        self.any_file, self.skipping = True, False
        rt.specials["FILENAME"] = Input(name)
        rt.fnr_after_batch = 0
        failure = None
        try:
            self.reader = Reader(rt.context.open_input(name))
        except OSError as error:
            failure = error
        if self.in_place and failure is None and name != "-":
            self.edit = ExitStack()
            draft = self.edit.enter_context(replacing(rt.context, name, ""))
            self.edit.enter_context(rt.channels.stdout.diverted(draft))
        rt.set_errno(None if failure is None else failure.strerror)
        self._run("BEGINFILE")
        if failure is not None and not self.skipping:
            if failure.errno != errno.EISDIR:
                raise fatal(f"cannot open file `{name}' for reading: {failure.strerror}")
            rt.context.error(f"warning: command line argument `{name}' is a directory: skipped")
        return True
