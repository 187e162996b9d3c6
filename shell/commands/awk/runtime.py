"""The state of one run of a program. The generated code has the program's own variables, and the rest as `rt`."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from types import FunctionType
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from shell.commands.awk.channels import Channels
from shell.commands.awk.csv import CSV
from shell.commands.awk.formatting import sprintf
from shell.commands.awk.splitting import BLANKS, Contents, Splitter, Widths, awk_pattern, splitter_for
from shell.commands.awk.values import (
    LARGE,
    UNSET,
    Array,
    Input,
    Scalar,
    StringField,
    fatal,
    is_true,
    non_finite_text,
    not_a_scalar,
    number_field,
    to_integer,
    to_number,
)
from shell.context import Context
from shell.costs import AWK_ELEMENT_COST, OBJECT_COST, SLOT_COST, STRING_COST, appended_size, character_size, texts_size

if TYPE_CHECKING:
    from shell.commands.awk.inputs import MainInput
    from shell.commands.awk.match_cache import MatchCache
    from shell.commands.awk.records import Reader
    from shell.randomness import Generator

T = TypeVar("T")
S = TypeVar("S", str, list[str])
Routines: TypeAlias = dict[str, FunctionType]
#: A closure over some variables, which gives their values.
View: TypeAlias = FunctionType

#: The references to an argument that only a variable and the caller have. From 3.14 on, passing it adds none.
_UNSHARED = 2 if sys.version_info >= (3, 14) else 4
_NUMBER_FORMAT = "%.6g"
SPECIAL_ARRAYS = ("ARGV", "ENVIRON", "PROCINFO")
#: Every built-in variable, with its first value.
SPECIALS: dict[str, Scalar] = {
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
    "FILENAME": "",
    "ERRNO": "",
    "ARGC": 1.0,
    "ARGIND": 0.0,
    "RSTART": 0.0,
    "RLENGTH": 0.0,
    # These are worked out when they are read, or made if the program names them.
    **dict.fromkeys(("NF", "NR", "FNR", "RT", *SPECIAL_ARRAYS), UNSET),
}
#: While no string is huge, this many can be joined first and charged for afterwards.
FEW_PARTS = 16
_HUGE = 256 * 1024
_SMALL_BATCH = 16
#: A call takes one Python frame, or a few more if a sort makes it.
_CALLS_PER_STACK = 100
_SWEEP_AFTER = 4 * 1024 * 1024


class Runtime:
    __slots__ = (
        "batch_limit",
        "budget",
        "channels",
        "context",
        "convfmt",
        "edited",
        "field_limit",
        "fields",
        "fnr_after_batch",
        "frames",
        "functions",
        "has_huge",
        "ignore_case",
        "input",
        "is_csv",
        "kept",
        "last_reader",
        "line",
        "match_caches",
        "nr_after_batch",
        "ofmt",
        "ofs",
        "ors",
        "random",
        "rs",
        "sections",
        "seed",
        "side_read",
        "simple",
        "specials",
        "split_by",
        "splitter",
        "stack_end",
        "subsep",
        "unread",
        "unswept",
        "variables",
    )  # fmt: skip

    input: MainInput
    sections: Routines
    #: The program's own functions, for sorting with.
    functions: Routines

    def __init__(self, context: Context, field_limit: int, batch_limit: int, is_csv: bool) -> None:
        self.context = context
        self.is_csv = is_csv
        self.budget = context.budget
        self.channels = Channels(context)
        self.specials: dict[str, Any] = SPECIALS.copy()
        #: The parameters of each call in progress, and how many calls this Python stack may hold.
        self.frames: list[View] = []
        self.stack_end = 0
        self.variables: View
        self.match_caches: Sequence[MatchCache] = ()

        #: `$0`; or "" while `fields is edited`, until `record` rebuilds it.
        self.line = ""
        self.fields: list[str] | None = []
        self.edited: list[str] | None = []
        self.splitter: Splitter = CSV if is_csv else BLANKS
        self.split_by = "FS"
        #: Whether `str.split` can split the records at hand.
        self.simple = False
        #: The last field that the program can see, or -1.
        self.field_limit = field_limit
        #: The most records that are run between two looks at the clock.
        self.batch_limit = batch_limit
        #: What NR and FNR will be once the `unread` records of this batch have been taken.
        self.nr_after_batch = self.fnr_after_batch = 0
        self.unread: Callable[[], int] = int
        self.last_reader: Reader | None = None
        #: The reader that a redirected getline last used, and NR at the time.
        self.side_read: tuple[Reader, int] | None = None

        self.ofs, self.ors, self.rs, self.subsep = " ", "\n", "\n", "\x1c"
        self.convfmt = self.ofmt = _NUMBER_FORMAT
        self.ignore_case = self.has_huge = False
        self.seed = 1.0
        self.random: Generator | None = None
        #: What `keep` was given, with its size.
        self.kept: list[tuple[Any, int]] = []
        self.unswept = 0

    def text(self, value: Any, format: str | None = None) -> str:
        """A number takes `format`, or CONVFMT."""
        if type(value) is not float:
            if type(value) is dict:
                raise not_a_scalar()
            return value  # type: ignore[no-any-return]
        if value.is_integer():
            return str(value.__trunc__())
        if value - value != 0.0:
            return non_finite_text(value)
        text, format = _NUMBER_FORMAT % value, self.convfmt if format is None else format
        # The number brings its text along, so that `CONVFMT = "%s"` does not ask for it for ever.
        return text if format == _NUMBER_FORMAT else str(sprintf(self, format, (number_field(text, value),)))

    def folded(self, text: str) -> str:
        return text.lower() if self.ignore_case else text

    def call_deeper(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call `function` on a fresh stack, which makes room for more calls."""
        end, limit = self.stack_end, self.budget.limits.max_depth
        if end >= limit:
            raise self.budget.too_deep()
        self.stack_end = min(end + _CALLS_PER_STACK, limit)
        try:
            return self.context.scheduler.on_fresh_stack(lambda: function(*arguments))
        finally:
            self.stack_end = end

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

    def set_field(self, position: float, value: Scalar) -> None:
        if isinstance(value, float):
            text: str = number_field(self.text(value), value)
        else:
            text = str(value) if type(value) is Input else StringField(value)
        budget = self.budget
        budget.room -= text.__sizeof__() + OBJECT_COST
        if budget.room < 0:
            budget.audit(0)
        if not position >= 1.0:
            if position:
                _check_position(position)
            self.line, self.fields, self.simple = text, None, False
            return
        fields, number = self.fields or self.split_record(), to_integer(position)
        if number > len(fields):
            self._resize(number)
        fields[number - 1] = text
        self.line, self.edited = "", fields

    def _resize(self, count: int) -> None:
        if count < 0:
            raise fatal("NF set to negative value")
        fields = self.split_record()
        self.reserve(max(0, count - len(fields)) * STRING_COST)
        fields += [""] * (count - len(fields))
        del fields[count:]
        self.line, self.edited = "", fields

    def set_special(self, name: str, value: Scalar) -> None:
        previous, self.specials[name] = self.specials[name], value
        match name:
            case "FS" | "FPAT" | "FIELDWIDTHS" | "RS" if self.is_csv:
                if value != previous and value != ",":
                    self.context.inform(f"awk: warning: assignment to {name} has no effect when using --csv\n")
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
                if not self.is_csv:
                    self._choose_splitter()
            case "NF":
                self._resize(to_integer(to_number(value)))
            case "NR":
                self.nr_after_batch = to_integer(to_number(value)) + self.unread()
            case "FNR":
                self.fnr_after_batch = to_integer(to_number(value)) + self.unread()
            case "RT":
                raise fatal(f"assigning to {name} is not supported")

    def _choose_splitter(self) -> None:
        self.split_record()  # The change is for the next record.
        setting = self.text(self.specials[self.split_by])
        if self.split_by == "FS":
            self.splitter = splitter_for(setting, self.ignore_case, paragraphs=not self.rs)
        else:
            self.splitter = (
                Contents(awk_pattern(setting, self.ignore_case)) if self.split_by == "FPAT" else Widths(setting)
            )
        self.simple = False
        if self.specials["PROCINFO"] is not UNSET:
            self.specials["PROCINFO"]["FS"] = self.split_by

    def set_errno(self, message: str | None) -> None:
        self.specials["ERRNO"] = message or ""

    def environment(self) -> dict[str, str] | None:
        """For the commands that the program starts, if it may have changed ENVIRON."""
        variables = self.specials["ENVIRON"]
        return None if variables is UNSET else {str(name): str(self.text(value)) for name, value in variables.items()}

    def store(self, array: Array, key: str, value: T) -> T:
        if type(array.get(key)) is dict:
            raise not_a_scalar()
        budget = self.budget
        budget.room -= AWK_ELEMENT_COST + key.__sizeof__() + value.__sizeof__()
        if budget.room < 0:
            budget.audit(0)
        array[key] = value
        return value

    def join(self, separator: str, parts: Sequence[str]) -> str:
        if self.has_huge or len(parts) > FEW_PARTS:
            length = sum(map(len, parts)) + len(separator) * len(parts)
            self.reserve(length if length < LARGE else length * character_size(separator, *parts))
        text = separator.join(parts)
        return text if len(text) < LARGE else self.keep(text)

    def reserve(self, size: int) -> None:
        """Call before making something that may be large."""
        self.budget.charge(size)
        self._notice(size)

    def grow(self, text: str, tail: str) -> None:
        """Call before appending to a variable. Its text is copied if more than the variable and the caller have it."""
        if sys.getrefcount(text) > _UNSHARED:
            self.keep(text)
        self.budget.charge(appended_size(text, tail))
        self._notice(len(text) + len(tail))

    def _notice(self, size: int) -> None:
        """Once there is a huge string, any record may be slow, so the clock is looked at more often."""
        if size > _HUGE and not self.has_huge:
            self.has_huge, self.batch_limit = True, min(self.batch_limit, _SMALL_BATCH)
            self.input.give_back()

    def keep(self, value: S, size: int = 0) -> S:
        """Count a large string, or a list of this size, while anything refers to it, even an unfinished expression."""
        size = size or value.__sizeof__()
        self.kept.append((value, size))
        self.unswept += size + AWK_ELEMENT_COST
        if self.unswept > _SWEEP_AFTER:
            self._sweep()
        if isinstance(value, str):
            self._notice(size)
        self.budget.charge(size)
        return value

    def _sweep(self) -> None:
        self.kept = list({id(entry[0]): entry for entry in self.kept}.values())
        # The two references that do not count are the entry's and the argument's.
        self.kept = [entry for entry in self.kept if sys.getrefcount(entry[0]) > 2]
        self.unswept = 0

    def memory_size(self) -> int:
        self._sweep()
        size = self.channels.memory_size() + self.input.memory_size() + sum(size for _, size in self.kept)
        seen = {id(value) for value, _ in self.kept}
        groups: list[Any] = [self.specials.values(), [self.line], self.fields or ()]
        groups += [view() for view in (self.variables, *self.frames)]
        while groups:
            for value in groups.pop():
                if type(value) is float or value is None:
                    size += STRING_COST // 2
                elif type(value) is not dict and len(value) < LARGE:
                    size += SLOT_COST + value.__sizeof__()
                elif id(value) not in seen:
                    seen.add(id(value))
                    size += len(value) if type(value) is dict else value.__sizeof__()
                    if type(value) is dict:
                        size += (AWK_ELEMENT_COST - 2 * STRING_COST) * (len(value) + 4) + texts_size(value)
                        groups.append(value.values())
        return size


def _check_position(position: float) -> None:
    if not position > -1:
        raise fatal(f"attempt to access field {to_integer(position)}")
