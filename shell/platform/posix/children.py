"""Child processes: spawning, watching, killing and reaping them."""

import fcntl
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import BinaryIO, NamedTuple

assert sys.platform != "win32"

from shell.platform.posix.pipes import poll_for_input, poll_for_room
from shell.platform.posix.watchdog import LIFELINE

_READ_SIZE = 64 * 1024


class Exit(NamedTuple):
    """How a child ended."""

    #: Its exit code, or minus the signal that ended it.
    status: int

    @property
    def faulted(self) -> bool:
        """Whether it brought a signal on itself, rather than getting one from outside."""
        return -self.status in (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS)

    @property
    def segfaulted(self) -> bool:
        """Whether it died of a bad memory access, as when its stack overflows."""
        return self.status == -signal.SIGSEGV

    @property
    def passed_file_size(self) -> bool:
        """Whether it was killed for writing a file past its limit."""
        return self.status == -signal.SIGXFSZ


class Child:
    """A process with unbuffered pipes, which gets no Ctrl-C from the terminal.

    A worker ends with the host once it has called `limit_self`.
    A `detached` one has no terminal at all. With `merge_stderr`, what it writes to stderr comes out of `stdout`.
    """

    def __init__(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        folder: str,
        *,
        detached: bool = False,
        merge_stderr: bool = False,
    ) -> None:
        childs_end, self._lifeline = _lifeline()
        try:
            self._process = process = subprocess.Popen(
                command,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if merge_stderr else subprocess.PIPE,
                cwd=folder,
                env={**environment, LIFELINE: str(childs_end)},
                pass_fds=[childs_end],
                start_new_session=detached,
                process_group=None if detached else 0,
            )
            self._tie_to_host(childs_end)
        except BaseException:
            self._lifeline.close()
            raise
        finally:
            os.close(childs_end)
        assert process.stdin and process.stdout
        self.stdin, self.stdout, self.stderr = process.stdin, process.stdout, process.stderr
        os.set_blocking(self.stdin.fileno(), False)
        #: Waits up to some milliseconds for room in its input, and gives a true value if there is some.
        self.poll_stdin = poll_for_room(self.stdin.fileno())
        #: The same for its output.
        self.poll_stdout = poll_for_input(self.stdout.fileno())

    def write(self, data: memoryview) -> int:
        """As much as the pipe has room for, without waiting."""
        return os.write(self.stdin.fileno(), data)

    def read(self) -> bytes:
        """Once `poll_stdout` is true. It gives nothing at the end."""
        return os.read(self.stdout.fileno(), _READ_SIZE)

    def _tie_to_host(self, lifeline: int) -> None:
        """For a kind of child that does not watch its own end of the lifeline."""

    def ends_within(self, seconds: float) -> bool:
        """Wait up to this many seconds, and say whether it has ended."""
        try:
            self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            return False
        return True

    def lower_priority(self) -> None:
        """To about a tenth of the processor time that it would get on a full machine."""
        with suppress(OSError):  # It has ended, or a sandbox forbids this.
            os.setpriority(os.PRIO_PROCESS, self._process.pid, os.getpriority(os.PRIO_PROCESS, 0) + 10)

    def kill(self) -> None:
        """Safe from any thread."""
        self._process.kill()

    def reap(self) -> Exit:
        """Kill it if it lives, and wait for it. Its pipes stay open, since another thread may be reading them."""
        self.kill()
        status = self._process.wait()
        self._lifeline.close()
        return Exit(status)

    def close(self) -> None:
        """Close the pipes. In a forked copy of the host, this lets go of the child and leaves it to the original."""
        self._process.poll()
        for pipe in (self.stdin, self.stdout, self.stderr, self._lifeline):
            if pipe is not None:
                pipe.close()


def _lifeline() -> tuple[int, BinaryIO]:
    """A pipe that carries nothing: the child's end, and the host's."""
    reader, writer = os.pipe()
    try:
        # Where the host has closed its stdin, `reader` is 0, which the child's own stdin would replace.
        return fcntl.fcntl(reader, fcntl.F_DUPFD_CLOEXEC, 3), open(writer, "wb", buffering=0)
    except OSError:
        os.close(writer)
        raise
    finally:
        os.close(reader)
