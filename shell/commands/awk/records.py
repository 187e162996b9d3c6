"""Cuts a stream into records, a batch at a time."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice
from operator import add
from typing import TYPE_CHECKING

from shell.commands.awk.csv import check_last_record, cut_records, without_mark
from shell.commands.awk.splitting import awk_pattern
from shell.costs import STRING_COST, joined_size, text_size
from shell.streams import CHUNK_SIZE, PipeReader, Stream

if TYPE_CHECKING:
    from shell.commands.awk.runtime import Runtime

_PARAGRAPH_END = r"\n\n+|\n$"


class Reader:
    """Holds a reference to its stream until `close`."""

    __slots__ = ("batch", "block", "ended", "has_begun", "pending", "rest", "stream", "terminators", "unread")

    def __init__(self, stream: Stream) -> None:
        self.stream = stream.__enter__()
        self.has_begun = self.ended = False
        #: What was read, but not yet cut into records.
        self.rest = ""
        self._load("", [], [""])

    def _load(self, block: str, batch: list[str], terminators: list[str]) -> None:
        #: The text that the batch was cut from.
        self.block = block
        self.batch = batch
        self.terminators = terminators
        self.pending: Iterator[str] = iter(batch)
        #: How many records `pending` has left. NR is worked out from it, so that nothing counts records one by one.
        self.unread: Callable[[], int] = self.pending.__length_hint__  # type: ignore[attr-defined]

    def close(self) -> None:
        self.stream.release()

    def memory_size(self) -> int:
        return text_size(self.rest) + 2 * text_size(self.block) + STRING_COST * len(self.batch)

    def terminator(self) -> str:
        """What ended the record last taken: RT."""
        return self.terminators[len(self.batch) - self.unread() - 1]

    def give_back(self) -> int:
        """Return the records not yet taken to `rest`, as when RS changes, and say how many there were."""
        count = self.unread()
        if count:
            self.rest = "".join(map(add, self.batch[-count:], self.terminators[-count:])) + self.rest
            del self.batch[-count:], self.terminators[-count:]
        return count

    def refill(self, rt: Runtime) -> bool:
        """Load the next batch, or say that the input has ended."""
        while True:
            if not rt.rs:
                self.rest = self.rest.lstrip("\n")
            if self.rest and (self._cut_at_character(rt) if len(rt.rs) == 1 else self._cut_at_pattern(rt)):
                break
            if self.ended:
                if not self.rest:
                    return False
                if rt.is_csv:
                    check_last_record(self.rest)
                self._load(self.rest, [self.rest], [""])
                self.rest = ""
                break
            self._read_more(rt)
        rt.budget.checkpoint()
        rt.budget.charge(STRING_COST * len(self.batch))
        return True

    def _cut_at_character(self, rt: Runtime) -> bool:
        block = self.rest
        if rt.is_csv and '"' in block:
            batch, self.rest = cut_records(block, rt.batch_limit)
        else:
            batch = block.split(rt.rs, rt.batch_limit)
            self.rest = batch.pop()
        if batch:
            self._load(block, batch, [rt.rs] * len(batch))
        return bool(batch)

    def _cut_at_pattern(self, rt: Runtime) -> bool:
        block = self.rest
        pattern = awk_pattern(rt.rs or _PARAGRAPH_END, rt.ignore_case)
        ends = list(islice((end for end in pattern.matches(rt.budget, block) if end[0]), rt.batch_limit))
        if ends and not self.ended:
            ends.pop()  # More input could make it longer.
        if ends:
            starts = [0, *(end.end() for end in ends)]
            self.rest = block[starts.pop() :]
            batch = [block[start : end.start()] for start, end in zip(starts, ends, strict=True)]
            self._load(block, batch, [end[0] for end in ends])
        return bool(ends)

    def _read_more(self, rt: Runtime) -> None:
        """A long record is read in doubling steps, so that looking for its end stays linear."""
        stream, wanted = self.stream, 2 * len(self.rest) if len(self.rest) > CHUNK_SIZE else 0
        if wanted:
            rt.reserve(wanted)
        chunks, size = [self.rest], len(self.rest)
        while True:
            if isinstance(stream, PipeReader) and not stream.queued and not stream.writers_gone:
                rt.channels.before_waiting()
            chunk = stream.read()
            chunks.append(chunk)
            size += len(chunk)
            if not chunk or size >= wanted:
                break
            rt.budget.checkpoint()
        rt.budget.charge(joined_size(chunks))
        if rt.is_csv:
            chunks[1] = chunks[1] if self.has_begun else without_mark(chunks[1])
            # The rest has been through this once, but its last CR may yet meet an LF.
            chunks = [self.rest[:-1], (self.rest[-1:] + "".join(chunks[1:])).replace("\r\n", "\n")]
        self.rest, self.ended, self.has_begun = "".join(chunks), not chunk, True
