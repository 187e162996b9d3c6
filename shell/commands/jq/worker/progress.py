"""What a job has written and how it stands, and the replies that say so. Both engines share it."""

from collections.abc import Callable
from time import monotonic
from typing import Any, Final, TypeAlias

from . import protocol as wire
from .protocol import Source, Style, Task, Value, encode
from .writes import Writes

#: A `Reply`, as the plain tuple that is sent.
Packed: TypeAlias = tuple[Any, ...]

REPLY_SIZE: Final = 256 * 1024
_LARGEST_CATCH_UP: Final = 8 * 1024 * 1024
_REPLY_SECONDS: Final = 0.02
NUL_REFUSED: Final = b"Cannot dump a string containing NUL with --raw-output0 option"


class NotStarted(Exception):
    """The job ends before its program runs."""

    def __init__(self, message: bytes, status: int) -> None:
        self.message, self.status = message, status

    def reply(self) -> Packed:
        return wire.FINISHED, [(wire.ERROR, self.message)], 0, None, self.status, None


class CompileError(NotStarted):
    def __init__(self, message: bytes) -> None:
        super().__init__(message, wire.COMPILE_ERROR)


class BadValue(NotStarted):
    """A value from the command line is not JSON."""

    def __init__(self, value: Value, reason: bytes) -> None:
        form, _, complaint = value
        detail = b": " + reason if form == wire.JSON_SEQUENCE else b""
        super().__init__(b"jq: %s%s\n" % (encode(complaint), detail), wire.SYSTEM_ERROR)


def error_in(compile: Callable[[Source], object], source: Source) -> bytes | None:
    try:
        compile(source)
    except CompileError as error:
        return error.message
    return None


def runtime_error(position: tuple[str | None, int], message: bytes, *, is_text: bool) -> bytes:
    name, line = position
    place = b"<unknown>" if name is None else b"%s:%d" % (encode(name), line)
    return b"jq: error (at %s)%s: %s\n" % (place, b"" if is_text else b" (not a string)", message.partition(b"\0")[0])


class Progress:
    __slots__ = (
        "_consumed",
        "_count",
        "_output",
        "_output_status",
        "_reply_at",
        "_state",
        "_status",
        "_style",
        "_task",
    )

    def __init__(self, task: Task, output: Writes) -> None:
        self._task = task
        self._output = output
        self._style = Style._make(task.style)
        #: Why the job has stopped, once it has.
        self._state: int | None = None
        self._status: int | None = None
        self._output_status: int | None = None
        self._reply_at = self._next_reply_time()
        #: Writes so far, the skipped ones included.
        self._count = 0
        #: The last place where a new task could take over, and the count at that place.
        self._consumed: tuple[tuple[int, int] | None, int] = (None, 0)

    def _next_reply_time(self) -> float:
        return 0 if self._style.unbuffered else monotonic() + _REPLY_SECONDS

    def _may_pause(self) -> bool:
        """A job that had to start over at least doubles its progress, which keeps the total work linear."""
        return self._count >= 2 * self._task.skip or self._output.size > _LARGEST_CATCH_UP

    def _complain(self, text: bytes, kind: int = wire.ERROR) -> None:
        self._count += 1
        if self._count <= self._task.skip:
            return
        if self._style.unbuffered:
            self._output.flush_stdout()
        self._output.write_stderr(text, kind)
        if self._output.size > self._task.room:
            self._stop(wire.OVERFLOWED)

    def _stop(self, state: int) -> None:
        self._state = state

    def _reply(self, state: int) -> Packed:
        size, writes = self._output.size, self._output.take()
        if size > self._task.room:
            return wire.OVERFLOWED, [], 0, None, None, None
        consumed, count = self._consumed if state == wire.NEEDS_INPUT else (None, 0)
        return state, writes, self._count - count, consumed, self._status, self._output_status
