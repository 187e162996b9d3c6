"""The C stream that libjq prints to."""

from typing import Final

from . import libjq
from .protocol import OUTPUT
from .writes import Writes

#: Of address space. Only the pages that are written to take memory.
LARGEST_BUFFER: Final = 256 * 1024**2
#: After more output than this, the buffer is replaced, which gives its pages back.
_KEPT_RESIDENT: Final = 1024**2


class OutputBuffer(Writes):
    def __init__(self) -> None:
        super().__init__()
        # A reply is copied several times, so the buffer takes a quarter of what can be had.
        self._capacity = LARGEST_BUFFER
        while not (trial := libjq.malloc(4 * self._capacity)):
            self._capacity //= 2
        libjq.free(trial)
        self._open()
        self._is_resident = False

    @property
    def size(self) -> int:
        held_back: int = libjq.ftell(self.stdout)
        return self._size_of_writes + held_back

    def flush_stdout(self) -> None:
        libjq.fflush(self.stdout)
        if size := libjq.ftell(self.stdout):
            if size >= self._capacity - 1:  # The rest was dropped.
                raise MemoryError
            self._writes.append((OUTPUT, libjq.unpack(self._buffer, size)))
            self._size_of_writes += size
            self._is_resident |= size > _KEPT_RESIDENT
            libjq.rewind(self.stdout)

    def trim(self) -> None:
        """Only while no job is paused, since a job holds `stdout`."""
        if self._is_resident:
            self._is_resident = False
            libjq.funlockfile(self.stdout)
            libjq.fclose(self.stdout)
            libjq.free(self._buffer)
            self._open()

    def _open(self) -> None:
        """`open_memstream` would need no capacity, but if it cannot grow it drops text and reports no error."""
        self._buffer = libjq.malloc(self._capacity)
        #: A C stream: libjq prints to one in half the time that it takes to build a string.
        self.stdout: int = libjq.fmemopen(self._buffer, self._capacity, b"w") if self._buffer else 0
        if not self.stdout:
            raise MemoryError
        libjq.flockfile(self.stdout)  # Or each character would take the lock afresh.
