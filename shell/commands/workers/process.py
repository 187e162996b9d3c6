"""The host's side of one worker: starting it, talking to it without blocking, and finding out how it died."""

import marshal
import os
from functools import cache
from importlib.util import find_spec
from typing import Any, NamedTuple

from shell import platform
from shell.clock import monotonic
from shell.errors import CommandError
from shell.platform.children import Child, Exit
from shell.platform.interpreter import find_python
from shell.platform.pipes import HEADER_SIZE, frame
from shell.platform.spinner import Spinner

# An empty package stands in for `shell`, so that the worker can import `shell.platform` and pay for nothing else.
_BOOTSTRAP = """import sys
shell = sys.modules["shell"] = type(sys)("shell")
shell.__path__ = sys.argv[1:2]
sys.path += sys.argv[2:]
from worker.{} import serve
serve()"""
_READ_SIZE = 64 * 1024
#: A free-threaded Python would reserve a gigabyte as it starts, which counts against a worker's bounds.
_ENVIRONMENT = {"MIMALLOC_ARENA_RESERVE": "0"}
_OUT_OF_MEMORY = ("cannot allocate memory", "MemoryError")


class WorkerDied(Exception):
    def __init__(self, ending: Exit, stderr: str) -> None:
        status = ending.status
        super().__init__(status, stderr)
        self.out_of_memory = any(sign in stderr for sign in _OUT_OF_MEMORY)
        #: Whether the work killed it, rather than a signal from outside.
        self.crashed = status > 0 or ending.faulted
        self.status = 128 - status if status < 0 else 2
        if ending.segfaulted:
            self.reason = "stack overflow, most likely; is the program or its data nested too deeply?"
        else:
            self.reason = stderr.strip().rpartition("\n")[2] or f"status {self.status}"


class Worker(NamedTuple):
    """A kind of worker."""

    #: It holds the package `worker`.
    folder: str
    #: The installed modules that it needs.
    modules: tuple[str, ...]
    #: The module of that package which has `serve`.
    server: str = "server"


@cache
def _command(worker: Worker) -> list[str]:
    """The worker runs isolated and without `site`, so it is told where its few packages are."""
    try:
        python = find_python()
    except OSError as error:
        raise CommandError(f"error: not available here: {error}", 2) from None
    shell_folder = os.path.dirname(platform.__path__[0])
    folders = [worker.folder]
    for name in worker.modules:
        spec = find_spec(name)
        if spec is None or spec.origin is None:
            raise CommandError(f"error: the Python module '{name}' is not installed", 2)
        folder = os.path.dirname(os.path.abspath(spec.origin))
        folders.append(os.path.dirname(folder) if spec.submodule_search_locations else folder)
    return [python, "-I", "-S", "-c", _BOOTSTRAP.replace("{}", worker.server), shell_folder, *dict.fromkeys(folders)]


class Process:
    """One request at a time: `send` it, then `advance` until that is true, then take the `reply`."""

    def __init__(self, worker: Worker) -> None:
        self._child = child = Child(_command(worker), _ENVIRONMENT, "/")
        self._spinner = Spinner(child.poll_stdout)
        self._unsent = memoryview(b"")
        self._received: list[bytes] = []
        self._missing = 0
        #: The jobs that are running or paused here, and still wanted.
        self.tickets: set[int] = set()
        self.is_demoted = False

    def send(self, verb: int, body: object) -> None:
        self._unsent = memoryview(frame((tuple(self.tickets), verb, body)))
        self._write()

    def advance(self, seconds: float) -> bool:
        """Send and receive for about this long, and say whether the reply is whole. Raises EOFError if it died."""
        ends = monotonic() + seconds
        while seconds > 0:
            if self._unsent:
                if self._child.poll_stdin(seconds * 1000):
                    self._write()
            elif (self._spinner.spin_for_input() or self._child.poll_stdout(seconds * 1000)) and self._read():
                return True
            seconds = ends - monotonic()
        return False

    def reply(self) -> Any:
        data = b"".join(self._received)
        self._received.clear()
        return marshal.loads(data)

    def demote(self) -> None:
        """Have the system run the host and other workers first. It cannot be undone."""
        self.is_demoted = True
        self._child.lower_priority()

    def kill(self) -> None:
        """Safe from any thread."""
        self._child.kill()

    def reap(self) -> WorkerDied:
        """Kill the process if it lives, wait for it, and say how it ended."""
        child = self._child
        ending = child.reap()
        assert child.stderr
        stderr = child.stderr.read(_READ_SIZE)
        child.close()
        return WorkerDied(ending, stderr.decode(errors="replace"))

    def disown(self) -> None:
        """Let go of the process, as a forked copy of the host must."""
        self._child.close()

    def _write(self) -> None:
        try:
            written = self._child.write(self._unsent)
        except BrokenPipeError:
            written = len(self._unsent)  # `_read` will find it dead.
        self._unsent = self._unsent[written:] or memoryview(b"")

    def _read(self) -> bool:
        data = self._child.read()
        if not data:
            raise EOFError
        if not self._received:
            self._missing, data = int.from_bytes(data[:HEADER_SIZE]), data[HEADER_SIZE:]
        self._received.append(data)
        self._missing -= len(data)
        return not self._missing
