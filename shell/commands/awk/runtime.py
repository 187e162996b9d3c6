"""The state of one run of a program. Compiled closures hold none: each is handed the runtime, as `rt`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from shell.commands.awk.channels import Channels
from shell.commands.awk.formatting import sprintf
from shell.commands.awk.splitting import BLANKS, Contents, Splitter, Widths, awk_pattern, splitter_for
from shell.commands.awk.values import (
    ITEM_COST,
    LARGE,
    SMALL_INTEGERS,
    UNSET,
    Array,
    Input,
    IntegerKey,
    Relation,
    Scalar,
    StringField,
    compared_number,
    fatal,
    field_value,
    is_true,
    non_finite_text,
    not_a_scalar,
    number_field,
    to_integer,
    to_number,
)
from shell.context import Context

if TYPE_CHECKING:
    from random import Random

    from shell.commands.awk.inputs import MainInput
    from shell.commands.awk.records import Reader

_NUMBER_FORMAT = "%.6g"
#: Variables whose assignment changes how the runtime works.
SETTINGS: dict[str, Scalar] = {
    "FS": " ",
    "OFS": " ",
    "ORS": "\n",
    "RS": "\n",
    "SUBSEP": "\x1c",
    "FPAT": "[^[:space:]]+",
    "FIELDWIDTHS": "",
    "CONVFMT": _NUMBER_FORMAT,
    "OFMT": _NUMBER_FORMAT,
    "IGNORECASE": 0.0,
}
#: Variables that are worked out when they are read.
COMPUTED: dict[str, Callable[[Runtime], Scalar]] = {
    "NF": lambda rt: float(len(rt.fields or rt.split_record())),
    "NR": lambda rt: rt.nr_after_batch - rt.unread(),
    "FNR": lambda rt: rt.fnr_after_batch - rt.unread(),
    "RT": lambda rt: rt.terminator(),
}
SPECIAL_ARRAYS = ("ARGV", "ENVIRON", "PROCINFO")
#: Every built-in variable, with its first value. They take the first cells.
SPECIAL_CELLS: dict[str, Scalar] = {
    **SETTINGS,
    **dict.fromkeys((*COMPUTED, *SPECIAL_ARRAYS), UNSET),
    "FILENAME": "",
    "ERRNO": "",
    "ARGC": 0.0,
    "ARGIND": 0.0,
    "RSTART": 0.0,
    "RLENGTH": 0.0,
}
SLOTS = {name: slot for slot, name in enumerate(SPECIAL_CELLS)}
ELEMENT_COST = 2 * ITEM_COST + 32
#: While no string is huge, this many can be joined first and charged for afterwards.
FEW_PARTS = 16
_HUGE = 256 * 1024
_SMALL_BATCH = 16
_SWEEP_AFTER = 4 * 1024 * 1024


class Runtime:
    __slots__ = (
        "batch_limit", "budget", "cells", "channels", "context", "convfmt", "edited", "field_limit", "fields",
        "fnr_after_batch", "frames", "functions", "has_huge", "ignore_case", "input", "large", "last_reader", "line",
        "nr_after_batch", "ofmt", "ofs", "ors", "random", "rs", "seed", "side_read", "simple", "split_by", "splitter",
        "stack_room", "subsep", "unread", "unswept", "write",
    )  # fmt: skip

    input: MainInput
    #: What NR and FNR will be once the `unread` records of this batch have been taken.
    nr_after_batch: float
    fnr_after_batch: float
    #: The program's own functions, for sorting with.
    functions: dict[str, Callable[[Runtime, list[Any]], Scalar]]
    #: How many more levels of the syntax tree fit on this Python stack.
    stack_room: int

    def __init__(self, context: Context, cells: list[Any], field_limit: int, batch_limit: int) -> None:
        self.context = context
        self.budget = context.budget
        self.channels = Channels(context)
        self.write = self.channels.stdout.write
        #: Every variable. A call saves the cells of its parameters in `frames`, and restores them on return.
        self.cells = cells
        self.frames: list[list[Any]] = []

        #: `$0`; or "" while `fields is edited`, until `record` rebuilds it.
        self.line = ""
        self.fields: list[str] | None = []
        self.edited: list[str] | None = []
        self.splitter: Splitter = BLANKS
        self.split_by = "FS"
        #: Whether `str.split` can split the records at hand.
        self.simple = False
        #: The last field that the program can see, or -1.
        self.field_limit = field_limit
        #: The most records that are run between two looks at the clock.
        self.batch_limit = batch_limit
        self.nr_after_batch = self.fnr_after_batch = 0.0
        self.unread: Callable[[], int] = int
        self.last_reader: Reader | None = None
        #: The reader that a redirected getline last used, and NR at the time.
        self.side_read: tuple[Reader, float] | None = None

        self.ofs, self.ors, self.rs, self.subsep = " ", "\n", "\n", "\x1c"
        self.convfmt = self.ofmt = _NUMBER_FORMAT
        self.ignore_case = self.has_huge = False
        self.seed = 1.0
        self.random: Random | None = None
        self.large: list[str] = []
        self.unswept = 0

    def text(self, value: Any) -> str:
        if type(value) is float:
            return SMALL_INTEGERS.get(value) or self.number_text(value, self.convfmt)
        if type(value) is dict:
            raise not_a_scalar()
        return value  # type: ignore[no-any-return]

    def printed(self, value: Any) -> str:
        return self.number_text(value, self.ofmt) if type(value) is float else self.text(value)

    def number_text(self, number: float, format: str) -> str:
        if number.is_integer():
            return str(int(number))
        if number - number != 0:
            return non_finite_text(number)
        text = _NUMBER_FORMAT % number
        # The number brings its text along, so that `CONVFMT = "%s"` does not ask for it for ever.
        return text if format == _NUMBER_FORMAT else str(sprintf(self, format, (number_field(text, number),)))

    def compare(self, relation: Relation, left: Any, right: Any) -> bool:
        first = None if type(left) is IntegerKey is type(right) else compared_number(left)
        if first is not None and (second := compared_number(right)) is not None:
            return relation(first, second)
        left, right = self.text(left), self.text(right)
        return relation(left.lower(), right.lower()) if self.ignore_case else relation(left, right)

    def record(self) -> str:
        """`$0`. Hot paths write `rt.line or rt.record()`."""
        if self.fields is self.edited and self.fields is not None:
            self.line, self.edited = StringField(self.join(self.ofs, self.fields)), []
        return self.line

    def terminator(self) -> str:
        if self.side_read is not None and self.side_read[1] == self.nr_after_batch - self.unread():
            return self.side_read[0].terminator()
        return "" if self.last_reader is None else self.last_reader.terminator()

    def split_record(self) -> list[str]:
        """`$1` onward. Hot paths write `rt.fields or rt.split_record()`."""
        if self.fields is None:
            if self.simple and self.line:
                self.fields = self.line.split(self.splitter.separator, self.field_limit)
            else:
                self.fields = self.splitter.split(self.budget, self.line)
        return self.fields

    def field(self, position: float) -> str:
        if position >= 1:
            fields = self.fields or self.split_record()
            return fields[int(position) - 1] if position < len(fields) + 1 else ""
        _check_position(position)
        return self.line or self.record()

    def field_value(self, position: float) -> Scalar:
        return field_value(self.field(position))

    def set_field(self, position: float, value: Scalar) -> None:
        if isinstance(value, float):
            text: str = number_field(self.text(value), value)
        else:
            text = str(value) if type(value) is Input else StringField(value)
        self.budget.charge(len(text) + 6 * ITEM_COST)
        if not position >= 1:
            _check_position(position)
            self.line, self.fields, self.simple = text, None, False
            return
        fields = self.fields or self.split_record()
        if position > len(fields):
            self._resize(to_integer(position))
        fields[int(position) - 1] = text
        self.line, self.edited = "", fields

    def _resize(self, count: int) -> None:
        if count < 0:
            raise fatal("NF set to negative value")
        fields = self.split_record()
        self.reserve(max(0, count - len(fields)) * ITEM_COST)
        fields += [""] * (count - len(fields))
        del fields[count:]
        self.line, self.edited = "", fields

    def set_special(self, name: str, value: Scalar) -> None:
        """Assign to one of `SETTINGS` or `COMPUTED`."""
        previous, self.cells[SLOTS[name]] = self.cells[SLOTS[name]], value
        match name:
            case "FS" | "FPAT" | "FIELDWIDTHS":
                if name != self.split_by or value != previous:
                    self.split_by = name
                    self._choose_splitter()
            case "OFS":
                self.record()
                self.ofs = self.text(value)
            case "RS":
                if value != previous:
                    self.rs = self.text(value)
                    self.input.give_back()
                    for reader in self.channels.readers():
                        reader.give_back()
                    self._choose_splitter()
            case "ORS" | "SUBSEP" | "CONVFMT" | "OFMT":
                setattr(self, name.lower(), self.text(value))
            case "IGNORECASE":
                self.ignore_case = is_true(value)
                self._choose_splitter()
            case "NF":
                self._resize(to_integer(to_number(value)))
            case "NR":
                self.nr_after_batch = float(to_integer(to_number(value)) + self.unread())
            case "FNR":
                self.fnr_after_batch = float(to_integer(to_number(value)) + self.unread())
            case _:
                raise fatal(f"assigning to {name} is not supported")

    def _choose_splitter(self) -> None:
        self.split_record()  # The change is for the next record.
        setting = self.text(self.cells[SLOTS[self.split_by]])
        if self.split_by == "FS":
            self.splitter = splitter_for(setting, self.ignore_case, paragraphs=not self.rs)
        else:
            self.splitter = (
                Contents(awk_pattern(setting, self.ignore_case)) if self.split_by == "FPAT" else Widths(setting)
            )
        self.simple = False
        if self.cells[SLOTS["PROCINFO"]] is not UNSET:
            self.cells[SLOTS["PROCINFO"]]["FS"] = self.split_by

    def set_errno(self, message: str | None) -> None:
        self.cells[SLOTS["ERRNO"]] = message or ""

    def environment(self) -> dict[str, str] | None:
        """For the commands that the program starts, if it may have changed ENVIRON."""
        variables = self.cells[SLOTS["ENVIRON"]]
        return None if variables is UNSET else {str(name): str(self.text(value)) for name, value in variables.items()}

    def store(self, array: Array, key: str, value: Any) -> None:
        budget = self.budget
        budget.room -= ELEMENT_COST + len(key) + (0 if type(value) is float else len(value))
        if budget.room < 0:
            budget.audit(0)
        array[key] = value

    def join(self, separator: str, parts: list[str]) -> str:
        if self.has_huge or len(parts) > FEW_PARTS:
            self.reserve(sum(map(len, parts)) + len(separator) * len(parts))
        text = separator.join(parts)
        return text if len(text) < LARGE else self.keep(text)

    def reserve(self, size: int) -> None:
        """Call before making something that may be large."""
        self.budget.charge(size)
        self._notice(size)

    def grow(self, text: str, extra: int) -> None:
        """Call before appending to a variable. Its text is copied if more than the variable and the caller have it."""
        self.budget.charge(extra + (len(text) if sys.getrefcount(text) > 4 else 0))
        self._notice(len(text) + extra)

    def _notice(self, size: int) -> None:
        """Once there is a huge string, any record may be slow, so the clock is looked at more often."""
        if size > _HUGE and not self.has_huge:
            self.has_huge, self.batch_limit = True, min(self.batch_limit, _SMALL_BATCH)
            self.input.give_back()

    def keep(self, text: str) -> str:
        """Count a new large string for as long as anything refers to it, even a half-evaluated expression."""
        self.large.append(text)
        self.unswept += len(text)
        if self.unswept > _SWEEP_AFTER:
            self._sweep()
        self.reserve(len(text))
        return text

    def _sweep(self) -> None:
        # The three references that do not count are the list's, the loop's and the argument's.
        self.large = list({id(text): text for text in self.large}.values())
        self.large = [text for text in self.large if sys.getrefcount(text) > 3]
        self.unswept = 0

    def memory_size(self) -> int:
        self._sweep()
        size = self.channels.memory_size() + self.input.memory_size()
        seen: set[int] = set()
        groups: list[Any] = [self.cells, self.large, [self.line], self.fields or (), *self.frames]
        while groups:
            for value in groups.pop():
                if type(value) is float:
                    size += ITEM_COST // 2
                elif type(value) is not dict and len(value) < LARGE:
                    size += ITEM_COST + len(value)
                elif id(value) not in seen:
                    seen.add(id(value))
                    size += len(value)
                    if type(value) is dict:
                        size += (ELEMENT_COST - ITEM_COST) * (len(value) + 2) + sum(map(len, value))
                        groups.append(value.values())
        return size


def _check_position(position: float) -> None:
    if not position > -1:
        raise fatal(f"attempt to access field {to_integer(position)}")
