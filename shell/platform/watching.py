"""Bounding and measuring a child that cannot be trusted to do so itself. Only Linux has the means."""

import os
import signal
import sys
from contextlib import suppress
from typing import Any, NamedTuple

if sys.platform == "win32":
    Child: Any = object
else:
    from shell.platform.posix.children import Child

#: What /proc shows of a process goes, or becomes root's, as it ends.
_ENDING = (FileNotFoundError, ProcessLookupError, PermissionError)


class OpenFile(NamedTuple):
    path: str
    status: os.stat_result


class WatchedChild(Child):  # type: ignore[misc, unused-ignore]
    """A child whose memory and files the host can bound and measure, and that the kernel kills with the host."""

    @staticmethod
    def is_supported() -> bool:
        """/proc may be absent, or belong to another namespace, where our children have other numbers."""
        try:
            return sys.platform == "linux" and os.readlink("/proc/self") == str(os.getpid())
        except OSError:
            return False

    def limit(self, *, data: int, file_size: int, descriptors: int) -> None:
        """Bound its data and each file that it writes, in bytes, and the number of files that it has open."""
        if sys.platform != "linux":
            raise NotImplementedError
        import resource

        for kind, most in (
            (resource.RLIMIT_CORE, 0),
            (resource.RLIMIT_DATA, data),
            (resource.RLIMIT_FSIZE, file_size),
            (resource.RLIMIT_NOFILE, descriptors),
        ):
            _, hard = resource.getrlimit(kind)
            limit = min(most, 2**62 if hard == resource.RLIM_INFINITY else hard)
            resource.prlimit(self._process.pid, kind, (limit, limit))

    def memory(self) -> int:
        """The resident bytes that it shares with no other process."""
        from mmap import PAGESIZE

        resident = shared = 0
        with suppress(*_ENDING), open(f"/proc/{self._process.pid}/statm", "rb") as figures:
            _, resident, shared, *_ = map(int, figures.read().split())
        return (resident - shared) * PAGESIZE

    def open_files(self) -> list[OpenFile]:
        """The files that it has open now."""
        found = []
        with suppress(*_ENDING), os.scandir(f"/proc/{self._process.pid}/fd") as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    found.append(OpenFile(os.readlink(entry), entry.stat()))
        return found

    def _tie_to_host(self, lifeline: int) -> None:
        """Have the kernel kill it when the pipe's other end closes, as it does even if the host is killed.

        `PR_SET_PDEATHSIG` would not do: it fires when the thread that spawned the child ends.
        """
        if sys.platform != "linux":
            raise NotImplementedError
        import fcntl

        fcntl.fcntl(lifeline, fcntl.F_SETOWN, self._process.pid)
        fcntl.fcntl(lifeline, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
