"""What join and comm share: walking two sorted files in step. Lines are narrowed, so they compare as bytes."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import compress, count
from operator import gt
from typing import TypeVar

from shell.commands.helpers.filters import at_most, narrow_lines, open_or_fail, terminated, terminator, widen
from shell.context import Context
from shell.errors import CommandError
from shell.options import Parsed
from shell.streams import Stream

ORDER_OPTIONS = "check-order nocheck-order z|zero-terminated"
LINES_IN_A_BATCH = 1024

T = TypeVar("T")


class Walk:
    """Gathers the output, and notices disorder. By default that matters only once some line has no partner."""

    def __init__(self, context: Context, options: Parsed) -> None:
        self.context = context
        self.end = terminator(options)
        self.checking = options.last_of("check-order", "nocheck-order")
        self.output: list[str] = []
        #: What each line of input may add to the output, beyond its own text.
        self.line_cost = 0
        self.unpaired = False
        self.disordered: set[int] = set()

    def flush(self) -> None:
        self.context.stdout.write(widen(terminated(self.output, self.end)))
        self.output.clear()
        self.context.budget.checkpoint()

    def batches(self, stream: Stream) -> Iterator[list[str]]:
        for lines in narrow_lines(self.context.budget, stream, self.end):
            for start in range(0, len(lines), LINES_IN_A_BATCH):
                batch = lines[start : start + LINES_IN_A_BATCH]
                self.context.budget.charge(self.line_cost * len(batch))
                yield batch
                self.flush()

    def checked(self, side: int, keyed: Iterator[tuple[list[str], list[T]]], *, recheck: bool) -> Iterator[list[T]]:
        """The items, in runs that are cut so that disorder is noticed just as its line is reached."""
        last: list[str] = []
        for keys, items in keyed:
            start = 0
            for index in compress(count(), map(gt, (last[-1:] or keys[:1]) + keys, keys)):
                yield items[start:index]
                self._notice(side)
                start = index
            yield items[start:]
            last = (last + keys[-2:])[-2:]
        if recheck and last != sorted(last):
            self._notice(side)

    def _notice(self, side: int) -> None:
        if side not in self.disordered and (self.checking == "check-order" or (self.unpaired and not self.checking)):
            self.flush()
            message = f"file {side + 1} is not in sorted order"
            if self.checking:
                raise CommandError(message)
            self.context.error(message)
            self.disordered.add(side)

    def finish(self) -> int:
        self.flush()
        if self.disordered:
            raise CommandError("input is not in sorted order")
        return 0


@contextmanager
def two_files(context: Context, operands: list[str]) -> Iterator[tuple[Stream, Stream]]:
    if len(at_most(2, operands)) < 2:
        raise CommandError(f"missing operand after ‘{operands[0]}’" if operands else "missing operand")
    if operands == ["-", "-"]:
        raise CommandError("both files cannot be standard input")
    with open_or_fail(context, operands[0]) as first, open_or_fail(context, operands[1]) as second:
        yield first, second
