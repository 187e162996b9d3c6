"""What a worker has sent and jq has not yet written.

A worker replies when it has been busy for a while. jq writes in batches that depend only on the output itself, so that
the stages of a pipeline take the same turns in every run.
"""

from collections import deque

from shell.commands.jq.worker.protocol import OUTPUT

_BATCH_SIZE = 256 * 1024
_CONTINUATION_BYTES = range(0x80, 0xC0)


class Backlog:
    __slots__ = ("_is_unbuffered", "_writes", "size")

    def __init__(self, *, is_unbuffered: bool) -> None:
        #: The worker then replies after each value.
        self._is_unbuffered = is_unbuffered
        self._writes: deque[tuple[int, bytes | memoryview]] = deque()
        self.size = 0

    def add(self, writes: list[tuple[int, bytes]]) -> None:
        self._writes += writes
        for _, data in writes:
            self.size += len(data)

    def has_batch(self) -> bool:
        return self.size > (0 if self._is_unbuffered else _BATCH_SIZE)

    def take(self) -> list[tuple[int, bytes]]:
        """A batch, or all that is left. As in jq, stderr passes stdout."""
        writes = self._writes
        if self._is_unbuffered or (len(writes) < 2 and self.size <= _BATCH_SIZE):
            taken, self.size = [(kind, bytes(data)) for kind, data in writes], 0
            writes.clear()
            return taken
        taken, output = [], bytearray()
        while writes and len(output) <= _BATCH_SIZE:
            kind, data = writes.popleft()
            if kind != OUTPUT:
                taken.append((kind, bytes(data)))
                continue
            room = _BATCH_SIZE + 1 - len(output)
            output += data[:room]
            if len(data) > room:
                writes.appendleft((OUTPUT, memoryview(data)[room:]))
        if len(output) > _BATCH_SIZE:
            end = _end_of_batch(output)
            writes.appendleft((OUTPUT, bytes(output[end:])))
            del output[end:]
        if output:
            taken.append((OUTPUT, bytes(output)))
        self.size -= sum(len(data) for _, data in taken)
        return taken


def _end_of_batch(output: bytearray) -> int:
    """After a whole line, or at least a whole character."""
    end = output.rfind(b"\n", 0, _BATCH_SIZE) + 1 or _BATCH_SIZE
    while output[end] in _CONTINUATION_BYTES and end > _BATCH_SIZE - 4:
        end -= 1
    return end
