"""Collects what the running job writes, until it replies."""

from typing import Any, Final

from . import libjq
from .protocol import OUTPUT

_LOCKING_BY_CALLER: Final = 2
_COST_OF_A_WRITE: Final = 128


class OutputBuffer:
    """Like jq, this holds stdout back and lets stderr pass it."""

    def __init__(self) -> None:
        self._callback = libjq.callback("size", "address char* size", self._on_stdout)
        none = libjq.NULL_POINTER
        #: A C stream: libjq prints to one in half the time that it takes to build a string.
        self.stdout: int = libjq.fopencookie(0, b"w", (none, self._callback, none, none))
        libjq.fsetlocking(self.stdout, _LOCKING_BY_CALLER)
        #: The bytes in hand, apart from a few thousand in the stream's buffer.
        self.size = 0
        self._held_back: list[bytes] = []
        self._writes: list[tuple[int, bytes]] = []

    def write_stderr(self, data: bytes, kind: int) -> None:
        self._writes.append((kind, data))
        self.size += len(data) + _COST_OF_A_WRITE

    def flush_stdout(self) -> None:
        libjq.fflush(self.stdout)
        if self._held_back:
            self._writes.append((OUTPUT, b"".join(self._held_back)))
            self._held_back.clear()

    def take(self) -> list[tuple[int, bytes]]:
        """Each write's kind and text."""
        self.flush_stdout()
        writes, self._writes, self.size = self._writes, [], 0
        return writes

    def _on_stdout(self, cookie: int, data: Any, size: int) -> int:
        self._held_back.append(libjq.unpack(data, size))
        self.size += size
        return size
