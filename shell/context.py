"""The command protocol: a command is a function of its context and its arguments, and returns a status."""

from __future__ import annotations

import errno
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Protocol, TypeAlias

from shell.budget import Budget
from shell.clock import RunClock
from shell.failures import Ancestry, FailedStatus, Failure, Failures, Hold, Veto, hold
from shell.fs import FileSystem, OpenMode, absolute
from shell.randomness import Randomness
from shell.scheduler import Scheduler, Task
from shell.streams import Null, Stream, os_error
from shell.unknown import Scouting

_STANDARD_PATHS = {"/dev/stdin": 0, "/dev/stdout": 1, "/dev/stderr": 2}


class JqObserver(Protocol):
    """Told what one jq command does, for a host that explains its mistakes."""

    def given(self, data: bytes) -> None:
        """The value of a variable."""

    def read(self, file: str, data: bytes) -> None:
        """Some input. The same bytes may come again, with more after them."""

    def wrote(self, data: bytes) -> None:
        """Some output."""

    def failed(self, failure: Failure, file: str, data: bytes) -> None:
        """With the input at hand."""


class Context(ABC):
    """The process that a command runs in."""

    __slots__ = (
        *("ancestry", "argv", "budget", "complaint", "cwd", "descriptors", "direct_stdin", "failures", "line"),
        *("parallel", "scheduler", "upstream"),
    )

    #: The run's limits, against which a command counts its work and memory.
    budget: Budget
    #: Runs the script's other processes while this one waits.
    scheduler: Scheduler
    #: The working directory, as an absolute path.
    cwd: str
    #: The open streams, by number.
    descriptors: dict[int, Stream]
    #: The running command's name and arguments.
    argv: list[str]
    #: The script line of the running command.
    line: int
    #: Whether stdin was piped or redirected into this very command, rather than inherited.
    direct_stdin: bool
    #: Whether this process runs under `&` or `xargs -P`.
    parallel: bool
    #: The run's failures, if its host keeps track of them.
    failures: Failures | None
    #: The first error that the running command has reported, unless that went to /dev/null.
    complaint: str | None
    #: The pids from the script's first process down to this one.
    ancestry: Ancestry
    #: The pids of the earlier stages of the pipelines that this process is in.
    upstream: tuple[int, ...]

    @property
    def stdin(self) -> Stream:
        """The stream on descriptor 0."""
        return self.descriptors[0]

    @property
    def stdout(self) -> Stream:
        """The stream on descriptor 1."""
        return self.descriptors[1]

    @property
    def stderr(self) -> Stream:
        """The stream on descriptor 2. For an error, use `error`."""
        return self.descriptors[2]

    @property
    @abstractmethod
    def fs(self) -> FileSystem:
        """The run's files."""

    @property
    @abstractmethod
    def clock(self) -> RunClock:
        """The time as the script sees it."""

    @property
    @abstractmethod
    def random(self) -> Randomness:
        """The run's random numbers, which a seed repeats."""

    @abstractmethod
    def jq_observer(self, program: str, is_test: bool) -> JqObserver | None:
        """The host's observer for one jq command, if it has one."""

    @abstractmethod
    def environment(self) -> dict[str, str]:
        """The exported variables."""

    @abstractmethod
    def getenv(self, name: str) -> str | None:
        """One exported variable."""

    @abstractmethod
    def which(self, name: str) -> str | None:
        """The path of the program that `run` would start for this name."""

    @abstractmethod
    def start(
        self,
        argv: Sequence[str],
        *,
        stdin: Stream | None = None,
        stdout: Stream | None = None,
        environment: Mapping[str, str] | None = None,
        cwd: str | None = None,
        parallel: bool = False,
    ) -> Task[int]:
        """Start a program in a child process. `Signalled`, sent with `scheduler.interrupt`, kills it."""

    @abstractmethod
    def signal(self, child: Task[int], number: int) -> None:
        """Signal a child from `start` and all that descends from it. Their traps apply."""

    def finish(self, child: Task[int]) -> int:
        """Wait for a child and give its status. If this process is killed meanwhile, so is the child."""
        try:
            self.scheduler.join(child)
        except BaseException as error:
            self.scheduler.interrupt(child, error)
            raise
        hold(child.result, None)
        return child.result

    @abstractmethod
    def await_upstream(self) -> None:
        """Let the earlier stages of this process's pipelines end, unless they sleep or fill their pipe first."""

    @abstractmethod
    def begin_scouting(self, progress: Scouting) -> None:
        """From now on the whole script is a scout: it skips sleeps, and whatever hangs on `UNKNOWN`."""

    @abstractmethod
    def met_closed_pipe(self, status: int) -> int:
        """The status to give, for a command that stops early because a child's pipe was closed."""

    def fail(self, status: int, message: str, *, is_interrupted: bool = False) -> int:
        """The status to give for a failure that counts wherever stderr goes. Call it last, after any waiting."""
        if self.failures is None:
            return status
        stderr = self.descriptors[2]
        failure = self.failures.add(self.line, message, self.ancestry, stderr, is_shown=not stderr.discards())
        failure.is_interrupted = is_interrupted
        self.complaint = message
        return FailedStatus.of(status, [failure])

    def fail_midway(self, message: str) -> int:
        """For jq and bc, which read on after an error and may exit with 0, so that their output is silently short.

        It is in the way of later stages at once. Pass the result to `failed_at_last`.
        """
        if self.stdout.discards() and self.stderr.discards():
            return 0
        status = self.fail(0, message)
        hold(status, Hold(self.ancestry[-2:][0], self.ancestry[-1]))
        return status

    def error(self, message: str) -> None:
        """Print `name: message` on stderr."""
        self.complain(f"{self.argv[0]}: {message}\n")

    def complain(self, text: str) -> None:
        """Print an error. With a status other than 0, it makes the command a failure."""
        self.complain_quietly(text)
        self.inform(text)

    def complain_quietly(self, text: str) -> None:
        """For an error that has been printed in some other way."""
        if self.complaint is None and not self.descriptors[2].discards():
            self.complaint = text

    def inform(self, text: str) -> None:
        """Print something on stderr that is no error."""
        try:
            self.stderr.write(text)
        except OSError:
            pass  # There is nowhere left to say that stderr is closed.

    def path(self, name: str) -> str:
        """The absolute form of a file name, for `fs`."""
        return absolute(self.cwd, name)

    def descriptor_at(self, name: str) -> Stream | None:
        """The open stream that a name such as `/dev/stdin` or `/dev/fd/63` stands for."""
        if not name.startswith("/dev/"):
            return None
        number = name.removeprefix("/dev/fd/")
        return self.descriptors.get(
            int(number) if number.isdecimal() and len(number) < 9 else _STANDARD_PATHS.get(name, -1)
        )

    def open(self, name: str, mode: OpenMode = "r") -> Stream:
        """Open a file, for use in a `with` block."""
        if name == "/dev/null":
            return Null()
        if name.startswith(("/dev/tcp/", "/dev/udp/")):
            raise OSError(errno.ENETUNREACH, "scripts have no network", name)
        if (stream := self.descriptor_at(name)) is not None:
            return stream
        if name.startswith("/dev/fd/"):
            raise os_error(errno.ENOENT, name)
        stream = self.fs.open(self.path(name), mode)
        if stream.replaces_file and self.failures is not None:
            stream.submit_to(Veto(self.failures, name, self.ancestry, self.upstream))
        return stream

    def open_input(self, name: str) -> Stream:
        """Like `open`, where `-` is stdin."""
        return self.descriptors[0] if name == "-" else self.open(name)

    def read_file(self, name: str) -> str:
        """A file's whole text, where `-` is stdin."""
        with self.open_input(name) as stream:
            return stream.read_all(self.budget)


class Inputs:
    """A command's file operands, or stdin if there are none. One that cannot be opened is reported and skipped."""

    __slots__ = ("context", "names", "status", "wording")

    def __init__(self, context: Context, names: Sequence[str], wording: str = "{}") -> None:
        """`wording` is how an error names an operand."""
        self.context = context
        self.wording = wording
        self.names = names or ("-",)
        #: 1 once an operand has failed.
        self.status = 0

    def __iter__(self) -> Iterator[tuple[str, Stream]]:
        for name in self.names:
            self.context.budget.checkpoint()
            try:
                stream = self.context.open_input(name)
            except OSError as error:
                self.context.error(f"{self.wording.format(name)}: {error.strerror}")
                self.status = 1
                continue
            with stream:
                yield name, stream

    def lines(self, end: str = "\n") -> Iterator[list[str]]:
        """Batches of lines, without terminators, from each input in turn."""
        for _, stream in self:
            yield from stream.lines(self.context.budget, end)


#: Called with the arguments after the name. It may raise `CommandError`, or `OSError` for status 1. One that writes
#: its output in one piece, at its end, may say so with an attribute `writes_once = True`, which makes pipelines faster.
Command: TypeAlias = Callable[[Context, list[str]], int]


class Commands(Protocol):
    """The host's commands, by name. A dict will do."""

    def get(self, name: str, /) -> Command | None: ...
