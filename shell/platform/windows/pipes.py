"""Waiting on a pipe. `select` takes only sockets here, so the host's end of a child's pipe uses overlapped I/O."""

import _winapi
import math
import msvcrt
import os
import sys
from collections.abc import Callable
from contextlib import suppress

assert sys.platform == "win32"

_BUFFER_SIZE = 64 * 1024
_OUTBOUND = 2
_REJECT_REMOTE_CLIENTS = 8


def poll_for_input(descriptor: int) -> Callable[[float], object]:
    """For a worker, which only ever looks: it cannot wait."""
    handle = msvcrt.get_osfhandle(descriptor)

    def peek(milliseconds: float) -> object:
        assert not milliseconds
        try:
            return _winapi.PeekNamedPipe(handle, 0)[0]
        except BrokenPipeError:
            return True

    return peek


class HostEnd:
    """A new pipe. At most one read or write is under way, and it goes on while nobody waits for it."""

    def __init__(self, *, reads: bool) -> None:
        name = rf"\\.\pipe\scripted-tool-{os.urandom(16).hex()}"
        access = _winapi.PIPE_ACCESS_INBOUND if reads else _OUTBOUND
        mode = access | _winapi.FILE_FLAG_OVERLAPPED | _winapi.FILE_FLAG_FIRST_PIPE_INSTANCE
        self._handle = _winapi.CreateNamedPipe(name, mode, _REJECT_REMOTE_CLIENTS, 1, _BUFFER_SIZE, _BUFFER_SIZE, 0, 0)
        self._operation: _winapi.Overlapped | None = None
        try:
            #: The descriptor of the other end, for the caller to hand over and close.
            self.childs_end = os.open(name, os.O_WRONLY if reads else os.O_RDONLY)
        except OSError:
            self.close()
            raise

    def poll_for_input(self, milliseconds: float) -> bool:
        if self._operation is None:
            try:
                self._operation, _ = _winapi.ReadFile(self._handle, _BUFFER_SIZE, True)
            except BrokenPipeError:
                return True
        return self.is_done(milliseconds)

    def read(self) -> bytes:
        """Once `poll_for_input` is true. It gives nothing at the end."""
        operation, self._operation = self._operation, None
        if operation is not None:
            with suppress(BrokenPipeError):
                operation.GetOverlappedResult(True)
                return operation.getbuffer() or b""
        return b""

    def write(self, data: memoryview) -> int:
        """All of it, or none while the last write is under way. Raises BrokenPipeError if the other end has closed."""
        if not self.is_done(0):
            return 0
        self._finish()
        self._operation, _ = _winapi.WriteFile(self._handle, data, True)
        return len(data)

    def is_done(self, milliseconds: float) -> bool:
        if self._operation is None:
            return True
        return _winapi.WaitForSingleObject(self._operation.event, math.ceil(milliseconds)) == _winapi.WAIT_OBJECT_0

    def close(self) -> None:
        if self._operation is not None:
            self._operation.cancel()
            with suppress(OSError):
                self._finish()
        handle, self._handle = self._handle, 0
        if handle:
            _winapi.CloseHandle(handle)

    def _finish(self) -> None:
        operation, self._operation = self._operation, None
        if operation is not None:
            operation.GetOverlappedResult(True)
