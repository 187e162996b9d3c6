"""Collects what the running job writes, until it replies. Both engines share it."""

from typing import Final

_COST_OF_A_WRITE: Final = 128


class Writes:
    """Like jq, this holds stdout back and lets stderr pass it."""

    def __init__(self) -> None:
        self._writes: list[tuple[int, bytes]] = []
        self._size_of_writes = 0

    @property
    def size(self) -> int:
        """The bytes in hand."""
        raise NotImplementedError

    def flush_stdout(self) -> None:
        raise NotImplementedError

    def write_stderr(self, data: bytes, kind: int) -> None:
        self._writes.append((kind, data))
        self._size_of_writes += len(data) + _COST_OF_A_WRITE

    def take(self) -> list[tuple[int, bytes]]:
        """Each write's kind and text."""
        self.flush_stdout()
        writes, self._writes, self._size_of_writes = self._writes, [], 0
        return writes
