"""Gathers jq's input in batches, and keeps what a worker has not finished with."""

import errno
from collections.abc import Sequence

from shell.commands.jq.worker.protocol import Piece
from shell.context import Context
from shell.streams import CHUNK_SIZE, PipeReader, Stream, require_known, to_bytes

_BATCH_SIZE = 1024 * 1024
#: Unfinished input is parsed again with each batch. Past this size it must grow severalfold first.
_SMALL_REMAINDER = 4096
_GROWTH = 4


class Feed:
    __slots__ = ("_context", "_names", "_stream", "final", "lines_before", "pieces", "size")

    def __init__(self, context: Context, names: Sequence[str]) -> None:
        self._context = context
        self._names = list(reversed(names or ("-",)))
        #: The input that the last piece comes from, until it ends.
        self._stream: Stream | None = None
        self.pieces: list[Piece] = []
        self.size = 0
        self.final = False
        self.lines_before = 0

    def memory_size(self) -> int:
        return self.size

    def close(self) -> None:
        stream, self._stream = self._stream, None
        if stream is not None:
            stream.release()

    def gather(self, *, everything: bool) -> bool:
        """Wait for more input, and take what else is at hand. Says whether there was anything new."""
        size, count = self.size, len(self.pieces)
        least = size * _GROWTH if size > _SMALL_REMAINDER else size + 1
        while not self.final:
            if self._stream is None:
                self._open_next()
            elif not self._read(self._stream, None if everything else least):
                break
        return self.size > size or len(self.pieces) > count

    def drop(self, index: int, offset: int) -> None:
        """Forget the input before this offset in this piece."""
        name, data, lines_before, _ = self.pieces[index]
        lines = data.count(b"\n", 0, offset)
        self.lines_before += lines + sum(piece.data.count(b"\n") for piece in self.pieces[:index])
        self.pieces[: index + 1] = [Piece(name, data[offset:], lines_before + lines, "")]
        self.size = sum(len(piece.data) for piece in self.pieces)

    def _open_next(self) -> None:
        name, failure = self._names.pop(), ""
        try:
            self._stream = self._context.open_input(name).__enter__()
        except OSError as error:
            failure = "" if error.errno == errno.EISDIR else f"Could not open file {name}: "
            failure += error.strerror or ""
            self.final = not self._names
        self.pieces.append(Piece("<stdin>" if name == "-" else name, b"", 0, failure))

    def _read(self, stream: Stream, least: int | None) -> bool:
        """Add to the last piece, until the stream ends (True) or there is a batch of at least this size (False)."""
        budget = self._context.budget
        name, data, lines_before, failure = self.pieces[-1]
        parts, ended, chunk = [data], False, "\n"
        while least is None or self.size < least or self._worth_reading(stream, chunk):
            try:
                chunk = stream.read()
            except OSError as error:
                chunk, failure = "", error.strerror or ""
            if ended := not chunk:
                self.close()
                self.final = not self._names
                break
            require_known(budget, chunk)
            parts.append(to_bytes(chunk))
            budget.charge(len(parts[-1]))
            self.size += len(parts[-1])
            budget.checkpoint()
        self.pieces[-1] = Piece(name, b"".join(parts), lines_before, failure)
        return ended

    def _worth_reading(self, stream: Stream, last_chunk: str) -> bool:
        """Whether to read on, although there is enough for a batch."""
        if stream.position < len(stream.buffer) or stream.seekable or "\n" not in last_chunk:
            return True
        if not (isinstance(stream, PipeReader) and last_chunk.endswith("\n")):
            return self.size < _BATCH_SIZE
        if self.size > CHUNK_SIZE:
            self._context.scheduler.pause()  # The writer was held up by a full pipe.
        return stream.writers_gone or (bool(stream.queued) and self.size < _BATCH_SIZE)
