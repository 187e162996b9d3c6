"""Job Objects, with which the kernel bounds a process and ends it."""

import _winapi
import struct
import sys

assert sys.platform == "win32"

from shell.platform.windows import kernel

#: JOBOBJECT_EXTENDED_LIMIT_INFORMATION, with only its flags and the bound on a process's memory.
_LIMITS, _EXTENDED_LIMITS = struct.Struct("16xI92xQ24x"), 9
_PROCESS_MEMORY = 0x100
#: Or a crash would wait for someone to close a dialog.
_DIE_ON_UNHANDLED_EXCEPTION = 0x400
_KILL_ON_CLOSE = 0x2000
_SET_QUOTA_AND_TERMINATE = 0x101
_MOST_MEMORY = 2**46


class Job:
    """It holds one process, and that one's children. They die when it is closed, as it is when its maker dies."""

    def __init__(self, pid: int, *, kills: bool = True) -> None:
        self._flags = _DIE_ON_UNHANDLED_EXCEPTION | _PROCESS_MEMORY | (_KILL_ON_CLOSE if kills else 0)
        self._handle = kernel.create_job(None, None)
        try:
            self.limit_memory(_MOST_MEMORY)
            process = kernel.open_process(_SET_QUOTA_AND_TERMINATE, False, pid)
            try:
                kernel.assign_to_job(self._handle, process)
            finally:
                _winapi.CloseHandle(process)
        except BaseException:
            self.close()
            raise

    def limit_memory(self, size: int) -> None:
        """Past so many committed bytes, an allocation fails."""
        limits = _LIMITS.pack(self._flags, min(size, _MOST_MEMORY))
        kernel.set_job_information(self._handle, _EXTENDED_LIMITS, limits, len(limits))

    def close(self) -> None:
        handle, self._handle = self._handle, 0
        if handle:
            _winapi.CloseHandle(handle)
