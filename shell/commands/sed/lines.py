"""Where sed's lines come from and go to."""

from collections.abc import Callable, Iterator

from shell.budget import Budget
from shell.context import Context
from shell.costs import SLOT_COST
from shell.errors import CommandError
from shell.streams import CHUNK_SIZE, Stream
from shell.text.single_bytes import join_characters, split_characters

_NO_BLOCKS: Iterator[str] = iter(())


class Output:
    """Gathers writes. A last line that came without its terminator gets one only if more output follows."""

    __slots__ = ("end", "owes_end", "pieces", "size", "stream")

    def __init__(self, stream: Stream, end: str) -> None:
        self.stream = stream
        self.end = end
        self.owes_end = False
        self.pieces: list[str] = []
        self.size = 0

    def write(self, text: str) -> None:
        if self.owes_end:
            self.owes_end = False
            self.pieces.append(self.end)
        self.pieces.append(text)
        self.size += len(text) + SLOT_COST
        if self.size > CHUNK_SIZE:
            self.flush()

    def write_line(self, line: str, terminated: bool = True) -> None:
        self.write(line + self.end if terminated else line)
        self.owes_end = not terminated

    def flush(self) -> None:
        if self.pieces:
            text = "".join(self.pieces)
            self.pieces.clear()
            self.size = 0
            self.stream.write(join_characters(text))


class Input:
    """The lines of several files as one sequence. It reads on only when it has to, and calls `before_waiting` first."""

    __slots__ = (
        "_blocks",
        "_ends_whole",
        "_stream",
        "before_waiting",
        "block",
        "context",
        "end",
        "failed",
        "line_number",
        "lines",
        "name",
        "names",
        "single_bytes",
        "terminated",
        "unbuffered",
    )

    def __init__(
        self,
        context: Context,
        names: list[str],
        end: str,
        unbuffered: bool,
        single_bytes: bool,
        before_waiting: Callable[[], None],
    ) -> None:
        self.context = context
        self.names = names[::-1]
        self.end = end
        self.unbuffered = unbuffered
        self.single_bytes = single_bytes
        self.before_waiting = before_waiting
        self.failed = False
        #: The current line's number and file, and whether it had a terminator.
        self.line_number = 0
        self.name = "-"
        self.terminated = self._ends_whole = True
        #: What has been read but not used: `lines`, last first, or else a `block` that is not split yet.
        self.lines: list[str] = []
        self.block = ""
        self._stream: Stream | None = None
        self._blocks = _NO_BLOCKS

    def has_more(self) -> bool:
        if self.lines or self.block:
            return True
        while self._stream is not None or self.names:
            self.before_waiting()
            if self._stream is None:
                self._open(self.names.pop())
            self.block = next(self._blocks, "")
            if self.block:
                return True
            self.close()
        return False

    def read(self) -> str:
        """The next line, once `has_more` has said that there is one."""
        lines = self.lines
        if not lines:
            lines = self.lines = self.block.split(self.end)
            self.block, self._ends_whole = "", not lines[-1]
            if self._ends_whole:
                lines.pop()
            lines.reverse()
        self.line_number += 1
        self.terminated = self._ends_whole or len(lines) > 1
        return lines.pop()

    def close(self) -> None:
        """What was not used is left for the next reader, as in `{ sed 1q; cat; } < file`."""
        if (stream := self._stream) is not None:
            self._stream, self._blocks = None, _NO_BLOCKS
            if (self.lines or self.block) and (stream.seekable or self.unbuffered):
                unused = self.end.join(reversed(self.lines)) + self.end * bool(self.lines and self._ends_whole)
                stream.unread(join_characters(unused + self.block))
            stream.release()

    def _open(self, name: str) -> None:
        try:
            stream = self.context.open_input(name)
        except IsADirectoryError as error:
            raise CommandError(f"read error on {name}: {error.strerror}", 4) from None
        except OSError as error:
            self.context.error(f"can't read {name}: {error.strerror}")
            self.failed = True
        else:
            self._stream, self.name = stream.__enter__(), name
            blocks = stream.blocks(self.context.budget, self.end)
            self._blocks = map(split_characters, blocks) if self.single_bytes else blocks


class SideFiles:
    """The files that a script names in `r`, `R` and `w`. One that cannot be read counts as empty."""

    __slots__ = ("context", "end", "read", "written")

    def __init__(self, context: Context, end: str) -> None:
        self.context = context
        self.end = end
        self.written: dict[str, Output] = {}
        self.read: dict[str, Stream | None] = {}

    def create(self, name: str) -> None:
        if name not in self.written:
            try:
                self.written[name] = Output(self.context.open(name, "w").__enter__(), self.end)
            except OSError as error:
                raise CommandError(f"couldn't open file {name}: {error.strerror}", 4) from None

    def write_line(self, name: str, line: str, terminated: bool) -> None:
        output = self.written[name]
        output.write_line(line, terminated)
        output.flush()

    def copy(self, budget: Budget, name: str, output: Output) -> None:
        output.write("")
        if stream := self._open(name):
            with stream:
                for chunk in stream.chunks(budget):
                    output.write(chunk)

    def next_line(self, budget: Budget, name: str) -> str:
        if name not in self.read:
            opened = self._open(name)
            self.read[name] = opened and opened.__enter__()
        stream = self.read[name]
        return stream.read_line(budget, self.end) if stream else ""

    def rewind(self) -> None:
        while self.read:
            if stream := self.read.popitem()[1]:
                stream.release()

    def close(self) -> None:
        self.rewind()
        for output in self.written.values():
            output.stream.release()

    def _open(self, name: str) -> Stream | None:
        try:
            return self.context.open(name)
        except OSError:
            return None
