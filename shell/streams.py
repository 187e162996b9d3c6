"""What descriptors point at. Text is `str`; bytes that are not UTF-8 travel as surrogate escapes."""

from __future__ import annotations

import errno
from collections.abc import Iterator
from types import TracebackType
from typing import Any, Self

from shell.budget import Budget
from shell.costs import LINE_COST, SLOT_COST, STRING_COST, text_size, texts_size
from shell.errors import SIGPIPE, Signalled
from shell.failures import Veto
from shell.platform.errors import strerror
from shell.scheduler import Scheduler, Task
from shell.unknown import UNKNOWN, UnknownInput

#: A pipe's capacity, and the most that one `read` returns.
CHUNK_SIZE = 64 * 1024
#: A stream may hold this many characters uncounted, since its process has been charged for.
SMALL_TEXT = 512
#: What a full chunk of very short lines takes.
_LARGEST_BATCH = LINE_COST * CHUNK_SIZE // 8


def to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def to_text(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


def os_error(code: int, path: str | None = None) -> OSError:
    return OSError(code, strerror(code), path)


def is_unknown(budget: Budget, text: str) -> bool:
    return budget.scouting is not None and UNKNOWN in text


def require_known(budget: Budget, text: str) -> None:
    if is_unknown(budget, text):
        raise UnknownInput


class Stream:
    """An open file. Subclasses give `fill`, `write` or both; on its own it behaves as a closed descriptor.

    Descriptors share a stream by counting references, and `with stream:` holds one.
    """

    __slots__ = ("buffer", "position", "references")
    #: Whether input that a command did not need can be left for the next one, as with a file but not a pipe.
    seekable = False
    #: Whether it is to replace a lasting file when it closes, and what may then forbid that.
    replaces_file = False
    veto: Veto | None = None

    def __init__(self, text: str = "") -> None:
        self.buffer = text
        self.position = 0
        self.references = 0

    def fill(self) -> str:
        """More input, or "" at the end."""
        raise os_error(errno.EBADF)

    def write(self, text: str) -> None:
        raise os_error(errno.EBADF)

    def close(self) -> None:
        """Called when the last reference goes."""

    def abort(self, cause: BaseException) -> None:
        """Call before `release` when an exception is the reason, so that a file is not left half written."""

    def is_broken(self) -> bool:
        """Whether this is a pipe that nobody reads any more."""
        return False

    def submit_to(self, veto: Veto) -> None:
        """For a stream that `replaces_file`."""

    def discards(self) -> bool:
        """Whether this is /dev/null, or closed."""
        return type(self) in (Null, Stream)

    def release(self) -> None:
        self.references -= 1
        if not self.references:
            self.close()

    def __enter__(self) -> Self:
        self.references += 1
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if error is not None:
            self.abort(error)
        self.release()

    def read(self, most: int = CHUNK_SIZE) -> str:
        """The next chunk, or "" at the end."""
        if self.position >= len(self.buffer):
            self.buffer = chunk = self.fill()
            self.position = len(chunk)
            if self.position <= most <= CHUNK_SIZE:
                return chunk
            self.position = 0
        chunk = self.buffer[self.position : self.position + min(most, CHUNK_SIZE)]
        self.position += len(chunk)
        return chunk

    def unread(self, text: str) -> None:
        """Put back the end of what was just read."""
        if self.buffer.endswith(text, 0, self.position):
            self.position -= len(text)
        else:
            self.buffer, self.position = text + self.buffer[self.position :], 0

    def chunks(self, budget: Budget) -> Iterator[str]:
        while chunk := self.read():
            budget.checkpoint()
            require_known(budget, chunk)
            yield chunk

    def read_all(self, budget: Budget) -> str:
        chunks = []
        with budget.holding() as hold:
            for chunk in self.chunks(budget):
                hold(chunk.__sizeof__())
                chunks.append(chunk)
            return budget.joined(chunks)

    def read_line(self, budget: Budget, end: str = "\n") -> str:
        """One line with its terminator, if it has one; "" at the end of input."""
        start = self.position
        stop = self.buffer.find(end, start) + 1
        if stop:
            self.position = stop
            return self.buffer[start:stop]
        chunk = self.read()
        if chunk and end not in chunk:
            chunk = self._read_through(chunk, budget, end)
        line, found, rest = chunk.partition(end)
        self.position -= len(rest)
        return line + found

    def blocks(self, budget: Budget, end: str = "\n") -> Iterator[str]:
        """Runs of whole lines, terminators included. Only the last may lack its terminator."""
        batch = None
        try:
            while block := self.read():
                budget.checkpoint()
                require_known(budget, block)
                if block[-1] != end:
                    if end not in block:
                        block = self._read_through(block, budget, end)
                    stop = block.rfind(end) + 1 or len(block)
                    self.position -= len(block) - stop
                    block = block[:stop]
                if len(block) > SMALL_TEXT:
                    batch = batch or _Batch(budget, end)
                    batch.block = block
                yield block
        finally:
            if batch is not None:
                budget.overhead_gauges.discard(batch.memory_size)

    def lines(self, budget: Budget, end: str = "\n") -> Iterator[list[str]]:
        """Batches of lines without their terminators."""
        for block in self.blocks(budget, end):
            yield block.removesuffix(end).split(end)

    def _read_through(self, first: str, budget: Budget, end: str) -> str:
        """Read on from `first` until a chunk holds `end`."""
        chunks = [first]
        with budget.holding() as hold:
            for chunk in self.chunks(budget):
                hold(chunk.__sizeof__())
                chunks.append(chunk)
                if end in chunk:
                    break
            return budget.joined(chunks)


class _Batch:
    """The block of lines that a filter is working on, and keeps while it waits for a pipe."""

    __slots__ = ("block", "end")

    def __init__(self, budget: Budget, end: str) -> None:
        self.block, self.end = "", end
        budget.expect(_LARGEST_BATCH)
        budget.overhead_gauges.add(self.memory_size)

    def memory_size(self) -> int:
        return text_size(self.block) + LINE_COST * self.block.count(self.end)


class Text(Stream):
    """Input that is known up front, such as a here-document."""

    __slots__ = ()

    def fill(self) -> str:
        return ""


class Null(Text):
    """`/dev/null`."""

    __slots__ = ()

    def write(self, text: str) -> None:
        pass


class Capture(Stream):
    """Collects output without bound, for `$(…)`."""

    __slots__ = ("chunks_written", "scheduler", "size", "waiters")

    def __init__(self, scheduler: Scheduler) -> None:
        self.buffer = ""
        self.position = self.references = self.size = 0
        self.scheduler = scheduler
        self.chunks_written: list[str] = []
        self.waiters: list[Task[Any]] = []

    def write(self, text: str) -> None:
        cost = text.__sizeof__() + 2 * SLOT_COST
        budget = self.scheduler.budget
        budget.charge(cost)
        self.size += cost
        if self.size > SMALL_TEXT:
            budget.gauges.add(self.memory_size)
        self.chunks_written.append(text)

    def close(self) -> None:
        if self.size > SMALL_TEXT:  # A shell that has been killed never asks for the result.
            self.scheduler.budget.gauges.discard(self.memory_size)
        if self.waiters:
            self.scheduler.wake_all(self.waiters)

    def memory_size(self) -> int:
        return self.size

    def result(self) -> str:
        """Everything written, once the last writer has gone."""
        while self.references:
            self.scheduler.wait_on(self.waiters)
        if self.size <= SMALL_TEXT:
            return "".join(self.chunks_written)
        with self.scheduler.budget.gauge(self.memory_size):
            return self.scheduler.budget.joined(self.chunks_written)


class PipeReader(Stream):
    """The reading end of a pipe, which also holds what is in it."""

    __slots__ = ("counted", "queued", "readers_gone", "scheduler", "size", "waiters", "writers_gone")

    def __init__(self, scheduler: Scheduler) -> None:
        self.buffer = ""
        self.position = self.references = self.size = 0
        self.scheduler = scheduler
        self.queued: list[str] = []
        #: The `size` up to which the budget has been told.
        self.counted = SMALL_TEXT
        self.waiters: list[Task[Any]] = []
        self.readers_gone = self.writers_gone = False

    def memory_size(self) -> int:
        return texts_size(self.queued) + SLOT_COST * len(self.queued) + text_size(self.buffer)

    def count(self) -> None:
        """Tell the budget of the latest write, and of as many small ones as may follow before the next count."""
        budget = self.scheduler.budget
        budget.gauges.add(self.memory_size)
        budget.expect(text_size(self.queued[-1]) + STRING_COST * SMALL_TEXT // 2)
        self.counted = min(self.size + SMALL_TEXT, CHUNK_SIZE)
        if self.size > 2 * CHUNK_SIZE:
            budget.charge_join(self.queued)
        if self.size > CHUNK_SIZE:
            budget.checkpoint()

    def has_input(self) -> bool:
        return bool(self.queued) or self.position < len(self.buffer)

    def wait_for(self, end: str, length: int | None, seconds: float) -> bool:
        """Whether a whole line, `length` characters or the end of input arrives in time."""

        def arrived() -> bool:
            waiting = self.buffer[self.position :] + "".join(self.queued)
            if self.writers_gone or (end and end in waiting) or len(waiting) >= min(length or CHUNK_SIZE, CHUNK_SIZE):
                return True
            self.waiters.append(self.scheduler.current)
            return bool(waiting) and not seconds

        self.scheduler.pause()
        return self.scheduler.wait_until(arrived, seconds)

    def fill(self) -> str:
        while not self.queued and not self.writers_gone:
            self.scheduler.wait_on(self.waiters)
            # Another reader of this pipe may have filled the shared buffer meanwhile.
            if self.position < len(self.buffer):
                return self.buffer[self.position :]
        text = "".join(self.queued)
        self.queued.clear()
        self.size, self.counted = 0, SMALL_TEXT
        if self.waiters:
            self.scheduler.wake_all(self.waiters)
        return text

    def close(self) -> None:
        self.readers_gone = True
        self.scheduler.budget.gauges.discard(self.memory_size)
        if self.waiters:
            self.scheduler.wake_all(self.waiters)


class PipeWriter(Stream):
    """The writing end of a pipe. One write is never split, so one command's output is not torn by another's."""

    __slots__ = ("reader",)

    def __init__(self, reader: PipeReader) -> None:
        self.buffer = ""
        self.position = self.references = 0
        self.reader = reader

    def write(self, text: str) -> None:
        pipe = self.reader
        if pipe.readers_gone:
            raise Signalled(SIGPIPE)
        if not text:
            return
        pipe.queued.append(text)
        pipe.size += len(text)
        if pipe.waiters:
            pipe.scheduler.wake_all(pipe.waiters)
        if pipe.size > pipe.counted:
            pipe.count()
            while pipe.size > CHUNK_SIZE:
                if pipe.readers_gone:
                    raise Signalled(SIGPIPE)
                pipe.scheduler.wait_on(pipe.waiters)

    def is_broken(self) -> bool:
        return self.reader.readers_gone

    def close(self) -> None:
        self.reader.writers_gone = True
        if self.reader.waiters:
            self.reader.scheduler.wake_all(self.reader.waiters)


def pipe(scheduler: Scheduler) -> tuple[PipeReader, PipeWriter]:
    reader = PipeReader(scheduler)
    return reader, PipeWriter(reader)
