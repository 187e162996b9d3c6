"""Runs one task: the main loop of jq's command line."""

from collections.abc import Generator, Iterator
from time import monotonic
from typing import Any, Final, TypeAlias

from . import libjq
from . import protocol as wire
from .compiler import CompileError, Compiler, Machine, Program, listeners
from .libjq import FALSE, INVALID, KIND, TEXT, Jv, encode, is_error, jq_next, take_json, take_string
from .protocol import Style, Task, Value
from .reader import Reader, parse_all

#: A `Reply`, as the plain tuple that is sent.
Packed: TypeAlias = tuple[Any, ...]

_REPLY_SIZE: Final = 256 * 1024
_LARGEST_CATCH_UP: Final = 8 * 1024 * 1024
_REPLY_SECONDS: Final = 0.02
_RECORD_SEPARATOR: Final = b"\x1e"
_NUL_REFUSED: Final = b"Cannot dump a string containing NUL with --raw-output0 option"


class _BadValue(Exception):
    """A value from the command line is not JSON."""


class Job:
    __slots__ = (
        "_consumed",
        "_count",
        "_output",
        "_program",
        "_reader",
        "_reply_at",
        "_size",
        "_state",
        "_status",
        "_style",
        "_task",
        "_verdict",
        "_writes",
    )
    _program: Program
    _reader: Reader

    def __init__(self, task: Task) -> None:
        self._task = task
        self._style = Style._make(task.style)
        self._state: int = wire.FINISHED
        self._status: int | None = None
        self._verdict: int | None = None
        #: What the next reply holds. Like jq, this holds stdout back and lets stderr pass it.
        self._writes: list[tuple[int, bytes]] = []
        self._output: list[bytes] = []
        self._size = 0
        self._reply_at = monotonic() + _REPLY_SECONDS
        #: Writes so far, the skipped ones included.
        self._count = 0
        #: The last place where a new task could take over, and the count at that place.
        self._consumed: tuple[tuple[int, int] | None, int] = (None, 0)

    def replies(self, compiler: Compiler) -> Generator[Packed, None, Packed]:
        """Yields a reply at each pause, and returns the last."""
        try:
            self._program = program = compiler.program(self._task.source)
            program.machine.set_arguments(_arguments(self._task, program.entry))
        except CompileError as error:
            return self._refuse(wire.FINISHED, error.message, wire.COMPILE_ERROR)
        except _BadValue as error:
            return self._refuse(wire.MISUSED, error.args[0], wire.SYSTEM_ERROR)
        self._reader = Reader(self._task, self._style, self._complain)
        self._reader.by_line = program.survives_bad_input
        listeners[program.machine.state] = self
        try:
            yield from self._run(program.machine)
        finally:
            self._clean_up(program.machine)
        return self._reply(self._state)

    def on_input(self) -> Jv:
        value = self._next_input()
        if value is not None:
            return value
        if not self._task.final:
            self._stop(wire.STARVED)
        return libjq.jv_invalid()

    def on_debug(self, value: Jv) -> None:
        message = libjq.array(libjq.string(b"DEBUG:"), value)
        flags = self._style.print_flags & (wire.ASCII | wire.COLOR | wire.SORTED)
        self._complain(take_json(message, flags) + b"\n")

    def on_stderr(self, value: Jv) -> None:
        self._complain(libjq.take_text(value))

    def _run(self, machine: Machine) -> Iterator[Packed]:
        task, style, reader = self._task, self._style, self._reader
        if style.null_input:
            self._show_position()
            yield from self._filter(machine.state, libjq.jv_null())
        # With these flags the parser's state runs on from line to line.
        divisible = not (task.final or style.parse_flags)
        while not (style.null_input or reader.failed or self._state):
            value = self._next_input()
            if value is None:
                self._state = wire.FINISHED if task.final else wire.STARVED
                break
            if value.flags & KIND == INVALID:
                if self._survives_parse_error(value):
                    continue
                break
            yield from self._filter(machine.state, value)
            if libjq.jq_halted(machine.state):
                break
            if divisible and (place := reader.line_end()):
                self._consumed = place, self._count
        if reader.failed and not self._state:
            self._status = wire.SYSTEM_ERROR

    def _next_input(self) -> Jv | None:
        value = next(self._reader.values, None)
        self._show_position()
        return value

    def _show_position(self) -> None:
        if self._program.sees_position:
            name, line = self._reader.position()
            self._program.machine.set_position(libjq.jv_null() if name is None else libjq.string(encode(name)), line)

    def _survives_parse_error(self, error: Jv) -> bool:
        reason = take_string(libjq.jv_invalid_get_msg(error))
        if self._style.parse_flags & wire.SEQ:
            self._complain(b"jq: ignoring parse error: %s\n" % reason)
            return True
        self._complain(b"jq: parse error: %s\n" % reason)
        self._status = wire.RUNTIME_ERROR
        return False

    def _filter(self, state: int, value: Jv) -> Iterator[Packed]:
        """Run the program on one input."""
        _, _, _, parse_flags, flags, raw, terminator, _ = self._style
        opener = _RECORD_SEPARATOR if parse_flags & wire.SEQ else b""
        skip, output = self._task.skip, self._output
        status: int = wire.NO_OUTPUT
        libjq.jq_start(state, value, 0)
        while (kind := (value := jq_next(state)).flags & KIND) != INVALID:
            status = wire.FALSY if kind <= FALSE else 0
            if self._count < skip:
                self._count += 1
                libjq.jv_free(value)
                continue
            if kind != TEXT or not raw:
                text = opener + take_json(value, flags) + terminator
            elif flags & wire.ASCII:
                text = take_json(value, wire.ASCII) + terminator
            else:
                text = take_string(value) + terminator
                if terminator == b"\0" and text.count(0) > 1:
                    value = libjq.jv_invalid_with_msg(libjq.string(_NUL_REFUSED))
                    break
            output.append(text)
            self._count += 1
            self._size += len(text)
            if (self._size > _REPLY_SIZE or monotonic() > self._reply_at) and self._may_pause():
                yield self._reply(wire.PAUSED)
                self._reply_at = monotonic() + _REPLY_SECONDS
        self._conclude(state, value, status)

    def _may_pause(self) -> bool:
        """A job that had to start over at least doubles its progress, which keeps the total work linear."""
        return self._count >= 2 * self._task.skip or self._size > _LARGEST_CATCH_UP

    def _conclude(self, state: int, ending: Jv, status: int) -> None:
        if libjq.jq_halted(state):
            libjq.jv_free(ending)
            if self._state:
                return
            status = self._report_halt(state)
        elif is_error(ending):
            self._report_error(libjq.jv_invalid_get_msg(ending))
            status = wire.RUNTIME_ERROR
        self._status = status
        if status in (0, wire.FALSY):
            self._verdict = status

    def _report_halt(self, state: int) -> int:
        message, code = libjq.jq_get_error_message(state), libjq.jq_get_exit_code(state)
        kind = message.flags & KIND
        if kind > libjq.NULL:
            self._complain(libjq.take_text(message) + (b"" if kind == TEXT else b"\n"))
        number = libjq.jv_number_value(code) if code.flags & KIND == libjq.NUMBER else 0
        libjq.jv_free(code)
        return int(number) if abs(number) < 2**31 else 0

    def _report_error(self, message: Jv) -> None:
        name, line = self._reader.position()
        place = b"<unknown>" if name is None else b"%s:%d" % (encode(name), line)
        remark = b"" if message.flags & KIND == TEXT else b" (not a string)"
        self._complain(b"jq: error (at %s)%s: %s\n" % (place, remark, libjq.take_text(message).partition(b"\0")[0]))

    def _complain(self, text: bytes) -> None:
        self._count += 1
        if self._count <= self._task.skip:
            return
        if self._style.unbuffered:
            self._flush()
        self._writes.append((2, text))
        self._size += len(text) + 128
        if self._size > self._task.room:
            self._stop(wire.OVERFLOWED)

    def _stop(self, state: int) -> None:
        """End the job from within a callback, in a way that `try` cannot catch."""
        self._state = state
        if not libjq.jq_halted(self._program.machine.state):
            libjq.jq_halt(self._program.machine.state, libjq.jv_invalid(), libjq.jv_invalid())

    def _flush(self) -> None:
        if self._output:
            self._writes.append((1, b"".join(self._output)))
            self._output.clear()

    def _reply(self, state: int) -> Packed:
        if self._size > self._task.room:
            return wire.OVERFLOWED, [], 0, None, None, None
        self._flush()
        writes, self._writes, self._size = self._writes, [], 0
        consumed, count = self._consumed if state == wire.STARVED else (None, 0)
        return state, writes, self._count - count, consumed, self._status, self._verdict

    def _refuse(self, state: int, message: bytes, status: int) -> Packed:
        self._writes.append((2, message))
        self._status = status
        return self._reply(state)

    def _clean_up(self, machine: Machine) -> None:
        """Leave none of this job's data in a machine that stays cached."""
        del listeners[machine.state]
        libjq.jq_start(machine.state, libjq.jv_null(), 0)
        machine.set_arguments(libjq.jv_null())
        self._reader.close()


def _arguments(task: Task, entry: int) -> Jv:
    environment = libjq.jv_parse_sized(task.environment, len(task.environment)) if task.environment else libjq.jv_null()
    arguments = libjq.array(libjq.jv_number(entry), environment)
    try:
        for value in task.values:
            arguments = libjq.jv_array_append(arguments, _argument(value))
    except _BadValue:
        libjq.jv_free(arguments)
        raise
    return arguments


def _argument(value: Value) -> Jv:
    form, data, complaint = value
    if form == wire.STRING:
        return libjq.string(data)
    result = libjq.jv_parse_sized(data, len(data)) if form == wire.JSON else parse_all(data)
    if result.flags & KIND == INVALID:
        reason = take_string(libjq.jv_invalid_get_msg(result))
        raise _BadValue(encode(complaint) + (b": " + reason if form == wire.JSON_SEQUENCE else b""))
    return result
