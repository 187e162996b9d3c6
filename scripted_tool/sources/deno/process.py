"""One Deno process, watched until it ends."""

from __future__ import annotations

import fcntl
import os
import resource
import select
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache

from deno import find_deno_bin

from shell import monotonic

LONGEST_CONSOLE = 64 * 1024
_LOOK_SECONDS = 0.025
#: Deno maps this much that it does not use, for the stacks of its threads and for compiled code.
_UNUSED_MAPPINGS = 1024**3
_MOST_DESCRIPTORS = 1024
#: What /proc shows of a process goes, or becomes root's, as it ends.
_ENDING = (FileNotFoundError, ProcessLookupError, PermissionError)

_deno = cache(find_deno_bin)


class Process:
    """Starts at once, and runs nothing of the tool's until `serve` sends the request. End it with `stop`."""

    def __init__(self, arguments: Sequence[str], environment: Mapping[str, str], folder: str) -> None:
        self.console = bytearray()
        #: Why it was killed, if it was.
        self.verdict: str | None = None
        lifeline, self._lifeline = os.pipe()
        try:
            self._child = subprocess.Popen(
                [_deno(), "run", *arguments],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                cwd=folder,
                env=environment,
                pass_fds=[lifeline],
                start_new_session=True,
            )
            _kill_when_closed(lifeline, self._child.pid)
        except BaseException:
            os.close(self._lifeline)
            raise
        finally:
            os.close(lifeline)

    @property
    def status(self) -> int:
        return self._child.returncode

    def confine(self, memory: int, file_size: int) -> None:
        """Hard bounds on what it can take between two looks."""
        for kind, most in (
            (resource.RLIMIT_DATA, 2 * memory + _UNUSED_MAPPINGS),
            (resource.RLIMIT_FSIZE, file_size),
            (resource.RLIMIT_NOFILE, _MOST_DESCRIPTORS),
            (resource.RLIMIT_CORE, 0),
        ):
            hard = resource.getrlimit(kind)[1]
            most = min(most, 2**62 if hard == resource.RLIM_INFINITY else hard)
            resource.prlimit(self._child.pid, kind, (most, most))

    def serve(self, request: bytes, judge: Callable[[], str | None]) -> None:
        """Send the request, then collect the console until the process ends, or `judge` gives a reason to kill it."""
        child = self._child
        assert child.stdin is not None and child.stdout is not None
        with child.stdin, suppress(BrokenPipeError):
            unsent = memoryview(request)
            while unsent:
                unsent = unsent[child.stdin.write(unsent) :]
        with child.stdout:
            self._watch(child.stdout.fileno(), judge)

    def stop(self) -> None:
        self._child.kill()
        self._child.wait()
        os.close(self._lifeline)

    def memory(self) -> int:
        resident = shared = 0
        with suppress(*_ENDING), open(f"/proc/{self._child.pid}/statm") as figures:
            _, resident, shared, *_ = map(int, figures.read().split())
        return (resident - shared) * resource.getpagesize()

    def open_files(self) -> list[tuple[str, os.stat_result]]:
        found = []
        with suppress(*_ENDING), os.scandir(f"/proc/{self._child.pid}/fd") as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    found.append((os.readlink(entry), entry.stat()))
        return found

    def _watch(self, console: int, judge: Callable[[], str | None]) -> None:
        """The console closes when the process ends, or earlier if the tool closes it."""
        output, is_open = select.poll(), True
        output.register(console, select.POLLIN)
        next_look = monotonic() + 2 * _LOOK_SECONDS
        while True:
            seconds = max(0, next_look - monotonic())
            if not is_open:
                with suppress(subprocess.TimeoutExpired):
                    self._child.wait(seconds)
                    return
            elif output.poll(seconds * 1000):
                is_open = bool(chunk := os.read(console, LONGEST_CONSOLE))
                self.console += chunk[: LONGEST_CONSOLE - len(self.console)]
            if (now := monotonic()) >= next_look:
                self.verdict = self.verdict or judge()
                if self.verdict:
                    self._child.kill()
                next_look = monotonic() + max(_LOOK_SECONDS, 4 * (monotonic() - now))


def _kill_when_closed(pipe: int, pid: int) -> None:
    """Have the kernel kill `pid` when the pipe's other end closes, as it does even if the host is killed."""
    fcntl.fcntl(pipe, fcntl.F_SETOWN, pid)
    fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)
