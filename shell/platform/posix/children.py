"""Child processes: spawning, watching, killing and reaping them."""

import fcntl
import os
import resource
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from shell.platform.posix.limits import limit_child
from shell.platform.posix.pipes import poll_for_input, poll_for_room

#: What /proc shows of a process goes, or becomes root's, as it ends.
_ENDING = (FileNotFoundError, ProcessLookupError, PermissionError)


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
        return self.status == -signal.SIGSEGV

    @property
    def passed_file_size(self) -> bool:
        return self.status == -signal.SIGXFSZ


class OpenFile(NamedTuple):
    path: str
    status: os.stat_result


class Child:
    """A process with unbuffered pipes, which gets no Ctrl-C from the terminal and never outlives the host.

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
                env=environment,
                pass_fds=[childs_end],
                start_new_session=detached,
                process_group=None if detached else 0,
            )
            _kill_when_closed(childs_end, process.pid)
        except BaseException:
            self._lifeline.close()
            raise
        finally:
            os.close(childs_end)
        assert process.stdin and process.stdout
        self.stdin, self.stdout, self.stderr = process.stdin, process.stdout, process.stderr
        self.poll_stdin = poll_for_room(self.stdin.fileno())
        self.poll_stdout = poll_for_input(self.stdout.fileno())

    def limit(self, *, data: int, file_size: int, descriptors: int) -> None:
        """Bound its data and each file that it writes, in bytes, and the number of files that it has open."""
        limit_child(self._process.pid, data=data, file_size=file_size, descriptors=descriptors)

    def memory(self) -> int:
        """The resident bytes that it shares with no other process."""
        resident = shared = 0
        with suppress(*_ENDING), open(f"/proc/{self._process.pid}/statm") as figures:
            _, resident, shared, *_ = map(int, figures.read().split())
        return (resident - shared) * resource.getpagesize()

    def open_files(self) -> list[OpenFile]:
        found = []
        with suppress(*_ENDING), os.scandir(f"/proc/{self._process.pid}/fd") as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    found.append(OpenFile(os.readlink(entry), entry.stat()))
        return found

    def ends_within(self, seconds: float) -> bool:
        try:
            self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            return False
        return True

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


def _kill_when_closed(pipe: int, pid: int) -> None:
    """Have the kernel kill `pid` when the pipe's other end closes, as it does even if the host is killed.

    `PR_SET_PDEATHSIG` would not do: it fires when the thread that spawned the child ends.
    """
    fcntl.fcntl(pipe, fcntl.F_SETOWN, pid)
    fcntl.fcntl(pipe, fcntl.F_SETSIG, signal.SIGKILL)
    fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)
