"""Runs one task: hands `turns.jq` the inputs a batch at a time, and writes what it gives."""

import json
from collections.abc import Callable, Iterator
from time import monotonic
from typing import Any, Final

from .. import protocol as wire
from ..cursor import Cursor
from ..progress import NUL_REFUSED, REPLY_SIZE, BadValue, NotStarted, Packed, Progress, runtime_error
from ..protocol import Source, Task, Value, encode
from ..writes import Writes
from .compiler import MOST_INPUT_CALLS, Compiler, Program, refusal
from .layout import laid_out
from .values import Parsed, Read, as_array, as_json, read_values

_BATCH_SIZE: Final = 32 * 1024
_UNKNOWN: Final = (None, 0)
#: What is refused, by the reason for which `turns.jq` stopped.
_REFUSED: Final = {
    "halt_error": "halt_error within try",
    "input": f"input or inputs within inputs, after input that is not JSON, or after {MOST_INPUT_CALLS} calls of input",
    "position": "input_line_number, or input_filename with several files, within inputs",
    "time": "this format or time in strftime, strptime or localtime",
}
_PART_READ: Final = "leaving inputs unfinished without -n"


class Output(Writes):
    def __init__(self) -> None:
        super().__init__()
        self.stdout = bytearray()

    @property
    def size(self) -> int:
        return self._size_of_writes + len(self.stdout)

    def flush_stdout(self) -> None:
        if self.stdout:
            self._writes.append((wire.OUTPUT, bytes(self.stdout)))
            self._size_of_writes += len(self.stdout)
            self.stdout.clear()


class _Place(Cursor):
    """A cursor that is told how far jq would have read."""

    __slots__ = ("_start",)

    def __init__(self, task: Task, complain: Callable[[bytes], None]) -> None:
        super().__init__(task, complain)
        #: Of the current piece.
        self._start = 0

    def move_to(self, read: int) -> "_Place":
        size = len(self._pieces[self._index].data) if self._index >= 0 else 0
        while read > self._start + size and self._index + 1 < len(self._pieces):
            self._start += size
            size = len(self._open_next())
        self._fed = min(read - self._start, size)
        return self

    def _last_is_text(self) -> bool:
        """Not knowing only loses a place to carry on from, which a newline gives."""
        return self._pieces[self._index].data[self._fed : self._fed + 1] in b"\r\n"


class Job(Progress):
    __slots__ = ("_parsed", "_place", "_program", "_scout", "_settings", "_size")
    _output: Output
    _program: Program

    def replies(self, compiler: Compiler) -> Iterator[Packed]:
        """A reply at each pause, and one at the end."""
        task, style = self._task, self._style
        try:
            self._program = compiler.program(Source._make(task.source))
            if style.parse_flags & wire.SEQ:
                raise NotStarted(refusal("--seq"), wire.SYSTEM_ERROR)
            self._settings = self._fixed_settings()
        except NotStarted as error:
            yield error.reply()
            return
        data = b"".join(piece[1] for piece in task.pieces)
        self._parsed, self._size = Parsed(data, final=task.final, lines_before=task.lines_before), len(data)
        self._place, self._scout = _Place(task, self._complain), _Place(task, lambda _: None)
        for batch in self._batches(read_values(data, self._parsed, style, final=task.final)):
            if self._program.reads_input and self._refuses_broken_stream():
                break
            yield from self._run(batch)
            if self._state is not None:
                break
        else:
            self._meet_end()
        if self._place.failed and self._state != wire.NEEDS_INPUT:
            self._status = wire.SYSTEM_ERROR
        yield self._reply(self._state or wire.FINISHED)

    @property
    def _end(self) -> int:
        """How much jq has read when it finds that there is no more."""
        return self._parsed.error[1] if self._parsed.error else self._size + 1

    def _fixed_settings(self) -> bytes:
        task, flags = self._task, self._style.print_flags
        arguments = [b"0", task.environment or b"null", repr(task.now).encode(), *map(_argument, task.values)]
        zone = b"null"
        if self._program.sees_zone:
            from ..zones import zone_table

            zone = zone_table(task.zone)
        switches = {
            "raw": self._style.raw_output and not flags & wire.ASCII,
            "sorted": bool(flags & wire.SORTED),
            "final": task.final,
            "first": 0 if self._style.null_input else 1,
        }
        return b'"arguments":[%s],"zone":%s,%s' % (b",".join(arguments), zone, json.dumps(switches)[1:-1].encode())

    def _batches(self, values: Iterator[Read]) -> Iterator[list[Read]]:
        """Each carries the settings again, so it is at least as large as they are."""
        if self._style.null_input:
            yield list(values)
            return
        batch, size = [], 0
        for value in values:
            batch.append(value)
            size += len(value[0])
            if size > max(_BATCH_SIZE, len(self._settings)) and not self._program.reads_input:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def _results(self, batch: list[Read], reads: list[int]) -> Iterator[Any]:
        settings: dict[str, object] = {"parse_error": self._parsed.error and self._parsed.error[0].decode()}
        if self._program.sees_position:
            seen = [_UNKNOWN, *(self._scout.move_to(read).position() for read in reads[1:-1])]
            seen.append(_Place(self._task, lambda _: None).move_to(self._end).position())
            settings["positions"] = seen
            if len({name for name, _ in seen[1:]}) == 1 and "input_line_number" not in self._task.source[0]:
                settings["only_name"] = seen[1]
        head = b"{%s,%s" % (self._settings, encode(json.dumps(settings, ensure_ascii=False))[1:])
        return self._program.filter.results(b"\n".join([head, *(text for text, _ in batch)]), slurp=True)

    def _run(self, batch: list[Read]) -> Iterator[Packed]:
        task, style, place, output = self._task, self._style, self._place, self._output
        # With these flags the parser's state runs on from line to line.
        divisible = not (task.final or style.parse_flags or style.null_input)
        #: For each number of values that have been read, the number of bytes.
        reads = [0, *(read for _, read in batch), self._end]
        status: int = wire.NO_OUTPUT
        if not style.null_input:
            place.move_to(reads[1])
        for result in self._results(batch, reads):
            if isinstance(result, str | list):
                if status != wire.RUNTIME_ERROR:
                    status = self._write(result)
                if (output.size > REPLY_SIZE or monotonic() > self._reply_at) and self._may_pause():
                    yield self._reply(wire.PAUSED)
                    self._reply_at = self._next_reply_time()
                continue
            read = result["read"] if isinstance(result, dict) else result
            # Within `inputs` the place is not known, and a file that cannot be read must not go untold.
            place.move_to(reads[-1 if read is None else read])
            if isinstance(result, dict):
                position = _UNKNOWN if read is None else place.position()
                if "reason" in result:
                    self._conclude(result["reason"], result["detail"], position)
                    return
                status = self._report_error(result, position)
                continue
            if status not in (wire.NO_OUTPUT, wire.RUNTIME_ERROR):
                self._output_status = status
            self._status, status = status, wire.NO_OUTPUT
            if read is None and not style.null_input:
                self._refuse(_PART_READ)
            if style.null_input or place.failed:
                self._state = self._state or wire.FINISHED
            if self._state is not None or read > len(batch):
                return
            if divisible and (line_end := place.line_end()):
                self._consumed = line_end, self._count
            if read == len(batch):
                return
            place.move_to(reads[read + 1])
        self._stop(wire.NEEDS_INPUT)

    def _write(self, result: str | list[str]) -> int:
        terminator = self._style.terminator
        text = result[0] if isinstance(result, list) else laid_out(result, self._style.print_flags)
        if terminator == b"\0" and "\0" in text:
            self._complain(runtime_error(self._place.position(), NUL_REFUSED, is_text=True))
            return wire.RUNTIME_ERROR
        self._count += 1
        if self._count > self._task.skip:
            self._output.stdout += text.encode() + terminator
        return wire.FALSY if result == "null" or result == "false" else 0

    def _report_error(self, error: dict[str, str], position: tuple[str | None, int]) -> int:
        self._complain(runtime_error(position, error["message"].encode(), is_text=error["kind"] == "string"))
        return wire.RUNTIME_ERROR

    def _conclude(self, reason: str, detail: Any, position: tuple[str | None, int]) -> None:
        """There is no `detail` if the program caught the error that carried it."""
        self._state = wire.FINISHED
        if reason == "halt":
            self._status = self._output_status = 0
        elif not isinstance(detail, dict):
            self._refuse(detail or _REFUSED[reason])
        elif reason == "input":
            self._status = self._report_error(detail, position)
            if not self._style.null_input and self._end <= self._size:
                self._refuse("reading on after input has met text that is not JSON")
        else:
            if detail["kind"] != "null":
                self._complain(detail["message"].encode() + (b"" if detail["kind"] == "string" else b"\n"))
            self._status = int(detail["code"]) if abs(detail["code"] or 0) < 2**31 and detail["code"] else 0
            if self._status in (0, wire.FALSY):
                self._output_status = self._status

    def _refuse(self, what: str) -> None:
        self._count = max(self._count, self._task.skip)  # An earlier task, with less input, may have got further.
        self._complain(refusal(what))
        self._state, self._status = wire.FINISHED, wire.RUNTIME_ERROR

    def _refuses_broken_stream(self) -> bool:
        """jq would give the events of a value up to the place where it breaks."""
        is_broken = bool(self._parsed.error and self._style.parse_flags)
        if is_broken:
            self._refuse("--stream on input that is not JSON")
        return is_broken

    def _meet_end(self) -> None:
        self._place.move_to(self._end)
        if self._refuses_broken_stream():
            return
        if self._parsed.error:
            self._complain(b"jq: parse error: %s\n" % self._parsed.error[0])
            self._status = wire.RUNTIME_ERROR
        elif not self._task.final:
            self._stop(wire.NEEDS_INPUT)


def _argument(value: Value) -> bytes:
    form, data, _ = value
    if form == wire.STRING:
        return as_json(data)
    parsed = Parsed(data)
    values = list(parsed)
    if parsed.error or (form == wire.JSON and len(values) != 1):
        raise BadValue(value, parsed.error[0] if parsed.error else b"")
    return values[0][0] if form == wire.JSON else as_array(values)
