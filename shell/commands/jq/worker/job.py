"""Runs one task: the main loop of jq's command line."""

from collections.abc import Iterator
from time import monotonic
from typing import Final

from . import kept, libjq
from . import protocol as wire
from .compiler import Compiler, Machine, Program, listeners
from .libjq import FALSE, INVALID, KIND, TEXT, Jv, is_error, take_json, take_string
from .output import OutputBuffer
from .progress import NUL_REFUSED, REPLY_SIZE, BadValue, NotStarted, Packed, Progress, runtime_error
from .protocol import Source, Task, Value, encode
from .reader import Reader, parse_all

_RECORD_SEPARATOR: Final = 0x1E


class Job(Progress):
    __slots__ = ("_first_input", "_program", "_reader")
    _output: OutputBuffer
    _program: Program
    _reader: Reader

    def __init__(self, task: Task, output: OutputBuffer) -> None:
        super().__init__(task, output)
        #: Kept until after the last reply, since freeing a large document takes a tenth as long as parsing it.
        self._first_input: Jv = None

    def replies(self, compiler: Compiler) -> Iterator[Packed]:
        """A reply at each pause, and one at the end. Dropping the iterator frees what the job holds."""
        try:
            self._program = program = compiler.program(Source._make(self._task.source))
            program.machine.set_arguments(_arguments(self._task, program.entry))
        except NotStarted as error:
            kept.trim(self._task.run)
            yield error.reply()
            return
        if program.sees_zone:
            program.machine.set_zone(self._task.zone)
        self._reader = Reader(self._task, self._style, self._complain)
        self._reader.by_line = program.survives_bad_input
        listeners[program.machine.state] = self
        try:
            yield from self._run(program.machine.state)
        finally:
            self._clean_up(program.machine)

    def on_input(self) -> Jv:
        value = next(self._reader.values, None)
        self._show_position()
        if value is not None:
            return value
        if not self._task.final:
            self._stop(wire.NEEDS_INPUT)
        return libjq.jv_invalid()

    def on_debug(self, value: Jv) -> None:
        message = libjq.array(libjq.string(b"DEBUG:"), value)
        flags = self._style.print_flags & (wire.ASCII | wire.COLOR | wire.SORTED)
        self._complain(take_json(message, flags) + b"\n", wire.REMARK)

    def on_stderr(self, value: Jv) -> None:
        self._complain(libjq.take_text(value), wire.REMARK)

    def _run(self, state: int) -> Iterator[Packed]:
        task, reader, output = self._task, self._reader, self._output
        _, _, _, parse_flags, flags, raw, terminator, _ = self._style
        skip, stdout, sequence = task.skip, output.stdout, parse_flags & wire.SEQ
        # With these flags the parser's state runs on from line to line.
        divisible = not (task.final or parse_flags or self._style.null_input)
        jq_start, jq_next, jv_dumpf, fputc = libjq.jq_start, libjq.jq_next, libjq.jv_dumpf, libjq.fputc
        may_halt = self._program.may_halt
        for value in self._inputs():
            status: int = wire.NO_OUTPUT
            jq_start(state, value, 0)
            while (kind := (value := jq_next(state)).flags & KIND) != INVALID:
                status = wire.FALSY if kind <= FALSE else 0
                if self._count < skip:
                    self._count += 1
                    libjq.jv_free(value)
                    continue
                if kind == TEXT and raw:
                    text = take_json(value, wire.ASCII) if flags & wire.ASCII else take_string(value)
                    if terminator == b"\0" and terminator in text:
                        value = libjq.jv_invalid_with_msg(libjq.string(NUL_REFUSED))
                        break
                    text += terminator
                    libjq.fwrite(text, 1, len(text), stdout)
                else:
                    if sequence:
                        fputc(_RECORD_SEPARATOR, stdout)
                    jv_dumpf(value, stdout, flags)
                    if terminator:
                        fputc(terminator[0], stdout)
                self._count += 1
                if (output.size > REPLY_SIZE or monotonic() > self._reply_at) and self._may_pause():
                    yield self._reply(wire.PAUSED)
                    self._reply_at = self._next_reply_time()
            if may_halt and libjq.jq_halted(state):
                self._conclude_halt(state, value)
                break
            if value.payload and is_error(value):
                self._report_error(libjq.jv_invalid_get_msg(value))
                status = wire.RUNTIME_ERROR
            elif status != wire.NO_OUTPUT:
                self._output_status = status
            self._status = status
            if self._state is not None:
                break
            if divisible and not reader.failed and (place := reader.line_end()):
                self._consumed = place, self._count
        if reader.failed and self._state != wire.NEEDS_INPUT:
            self._status = wire.SYSTEM_ERROR
        yield self._reply(self._state or wire.FINISHED)

    def _inputs(self) -> Iterator[Jv]:
        """Like jq, this gives at most one more after a file could not be read."""
        if self._style.null_input:
            self._show_position()
            yield libjq.jv_null()
            return
        reader, sees_position = self._reader, self._program.sees_position
        for value in reader.values:
            if value.flags & KIND != INVALID:
                if self._first_input is None:
                    self._first_input = libjq.jv_copy(value)
                if sees_position:
                    self._show_position()
                yield value
            elif not self._survives_parse_error(value):
                return
            if reader.failed:
                return
        self._state = wire.FINISHED if self._task.final else wire.NEEDS_INPUT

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

    def _conclude_halt(self, state: int, ending: Jv) -> None:
        libjq.jv_free(ending)
        if self._state is None:
            self._state = wire.FINISHED
            self._status = self._report_halt(state)
            if self._status in (0, wire.FALSY):
                self._output_status = self._status

    def _report_halt(self, state: int) -> int:
        message, code = libjq.jq_get_error_message(state), libjq.jq_get_exit_code(state)
        kind = message.flags & KIND
        if kind > libjq.NULL:
            self._complain(libjq.take_text(message) + (b"" if kind == TEXT else b"\n"))
        number = libjq.jv_number_value(code) if code.flags & KIND == libjq.NUMBER else 0
        libjq.jv_free(code)
        return int(number) if abs(number) < 2**31 else 0

    def _report_error(self, message: Jv) -> None:
        is_text = message.flags & KIND == TEXT
        self._complain(runtime_error(self._reader.position(), libjq.take_text(message), is_text=is_text))

    def _stop(self, state: int) -> None:
        """End the job from within a callback, in a way that `try` cannot catch."""
        super()._stop(state)
        if not libjq.jq_halted(self._program.machine.state):
            libjq.jq_halt(self._program.machine.state, libjq.jv_invalid(), libjq.jv_invalid())

    def _clean_up(self, machine: Machine) -> None:
        """Leave none of this job's data in a machine that stays cached."""
        del listeners[machine.state]
        libjq.jq_start(machine.state, libjq.jv_null(), 0)
        machine.set_arguments(libjq.jv_null())
        self._reader.close()
        if self._first_input is not None:
            libjq.jv_free(self._first_input)
        kept.trim(self._task.run)


def _arguments(task: Task, entry: int) -> Jv:
    environment = libjq.jv_parse_sized(task.environment, len(task.environment)) if task.environment else libjq.jv_null()
    arguments = libjq.array(libjq.jv_number(entry), environment, libjq.jv_number(task.now))
    try:
        for place, value in enumerate(task.values):
            arguments = libjq.jv_array_append(arguments, _argument(value, task.run, place))
    except BadValue:
        libjq.jv_free(arguments)
        raise
    return arguments


def _argument(value: Value, run: int, place: int) -> Jv:
    form, data, _ = value
    if form == wire.STRING:
        return libjq.string(data)
    key = kept.Key(run, (form, place), data) if len(data) >= kept.SHORTEST else None
    if key and (found := kept.find(key)):
        return found[0]
    result = libjq.jv_parse_sized(data, len(data)) if form == wire.JSON else parse_all(data)
    if result.flags & KIND == INVALID:
        raise BadValue(value, take_string(libjq.jv_invalid_get_msg(result)))
    if key:
        kept.keep(key, result)
    return result
