"""Standard output, and the files and commands that a program opens by name."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from shell.commands.awk.records import Reader
from shell.commands.awk.values import fatal
from shell.context import Context
from shell.costs import AWK_CHANNEL_COST, STRING_COST
from shell.errors import SIGKILL, SIGPIPE, Signalled
from shell.scheduler import Task
from shell.streams import Stream, pipe

_MOST_BUFFERED = 128 * 1024
_NETWORK_PREFIXES = ("/inet/", "/inet4/", "/inet6/")


class Writer:
    """Buffered output. It holds a reference to its stream until `close`."""

    __slots__ = ("cost", "pieces", "stream")

    def __init__(self, stream: Stream) -> None:
        self.stream = stream.__enter__()
        self.pieces: list[str] = []
        self.cost = 0

    def write(self, text: str) -> None:
        self.pieces.append(text)
        self.cost += len(text) + STRING_COST
        if self.cost > _MOST_BUFFERED:
            self.flush()

    def settle(self) -> None:
        """Call after adding short texts straight to `pieces`."""
        if len(self.pieces) * STRING_COST > _MOST_BUFFERED:
            self.flush()

    def flush(self) -> None:
        if self.pieces:
            text = "".join(self.pieces)
            self.pieces.clear()
            self.cost = 0
            self.stream.write(text)

    @contextmanager
    def diverted(self, stream: Stream) -> Iterator[None]:
        self.flush()
        usual, self.stream = self.stream, stream
        try:
            yield
            self.flush()
        finally:
            self.pieces.clear()
            self.stream = usual

    def close(self) -> None:
        try:
            self.flush()
        finally:
            self.stream.release()

    def memory_size(self) -> int:
        return self.cost


class _Errors(Writer):
    """Unbuffered. If the program then exits with a status, what it printed here was its error message."""

    __slots__ = ("context",)

    def __init__(self, context: Context) -> None:
        super().__init__(context.stderr)
        self.context = context

    def write(self, text: str) -> None:
        self.context.complain_quietly(text)
        self.stream.write(text)


class _CommandInput(Writer):
    """A command may stop reading, as `head` does. That matters only if the program goes on printing to it."""

    __slots__ = ("broken",)

    def __init__(self, stream: Stream) -> None:
        super().__init__(stream)
        self.broken = False

    def flush(self) -> None:
        if self.broken and self.cost > _MOST_BUFFERED:
            raise fatal("print to a command failed: Broken pipe")
        try:
            super().flush()
        except Signalled as signal:
            if signal.number != SIGPIPE:
                raise
            self.broken = True


class _Channel(NamedTuple):
    end: Reader | Writer
    child: Task[int] | None = None


class Channels:
    """As in gawk, stdout is flushed when a command is started or closed, but at exit it comes after their output."""

    __slots__ = ("context", "feeding", "open", "stdout")

    def __init__(self, context: Context) -> None:
        self.context = context
        self.stdout = Writer(context.stdout)
        #: By name and operator: `>` (also for `>>`), `<`, `print |` or `| getline`.
        self.open: dict[tuple[str, str], _Channel] = {}
        #: How many commands are being printed to.
        self.feeding = 0

    def memory_size(self) -> int:
        return sum(AWK_CHANNEL_COST + len(name) + channel.end.memory_size() for (name, _), channel in self.open.items())

    def readers(self) -> list[Reader]:
        return [channel.end for channel in self.open.values() if isinstance(channel.end, Reader)]

    def writer(self, operator: str, name: str, environment: Callable[[], dict[str, str] | None]) -> Writer:
        key = name, "print |" if operator == "|" else ">"
        if key not in self.open:
            self._admit(operator, name)
            if operator == "|":
                self.flush_all()
                reading, writing = pipe(self.context.scheduler)
                with reading:
                    child = self.context.start(["sh", "-c", name], stdin=reading, environment=environment())
                self.open[key] = _Channel(_CommandInput(writing), child)
                self.feeding += 1
            elif name in ("/dev/stdout", "/dev/fd/1", "-"):
                return self.stdout
            else:
                self.open[key] = _Channel(self._file_writer(operator, name))
        end = self.open[key].end
        assert isinstance(end, Writer)
        return end

    def _file_writer(self, operator: str, name: str) -> Writer:
        try:
            stream = self.context.open(name, "w" if operator == ">" else "a")
        except OSError as error:
            raise fatal(f"cannot redirect to `{name}': {error.strerror}") from None
        return _Errors(self.context) if stream is self.context.stderr else Writer(stream)

    def reader(self, operator: str, name: str, environment: Callable[[], dict[str, str] | None]) -> Reader:
        """Raises `OSError` for a file that cannot be read."""
        key = name, "| getline" if operator == "|" else "<"
        if key not in self.open:
            self._admit(operator, name)
            if operator == "|":
                reading, writing = pipe(self.context.scheduler)
                with writing:
                    child = self.context.start(["sh", "-c", name], stdout=writing, environment=environment())
                self.open[key] = _Channel(Reader(reading), child)
            else:
                self.open[key] = _Channel(Reader(self.context.open_input(name)))
        end = self.open[key].end
        assert isinstance(end, Reader)
        return end

    def _admit(self, operator: str, name: str) -> None:
        if not name:
            raise fatal(f"expression for `{operator}' redirection has null string value")
        if name.startswith(_NETWORK_PREFIXES):
            raise fatal(f"`{name}': /inet files are not supported; scripts have no network")
        self.context.budget.charge(AWK_CHANNEL_COST + len(name))

    def system(self, command: str, environment: dict[str, str] | None) -> int:
        self.flush_all()
        return self.context.finish(self.context.start(["sh", "-c", command], environment=environment))

    def before_waiting(self) -> None:
        if not self.feeding:
            self.stdout.flush()

    def flush_all(self) -> None:
        self.stdout.flush()
        for channel in self.open.values():
            if isinstance(channel.end, Writer):
                channel.end.flush()

    def flush(self, name: str) -> bool:
        ends = [self.open[key].end for key in ((name, ">"), (name, "print |")) if key in self.open]
        if name in ("/dev/stdout", "/dev/stderr"):
            ends.append(self.stdout)
        for end in ends:
            assert isinstance(end, Writer)
            end.flush()
        return bool(ends)

    def close(self, name: str) -> int | None:
        """The exit status of the command, 0 for a file, or None if nothing of that name is open."""
        for operator in ("| getline", "print |", "<", ">"):
            if (name, operator) in self.open:
                self.stdout.flush()
                return self._close((name, operator))
        return 0 if name == "/dev/stdout" else None

    def _close(self, key: tuple[str, str]) -> int:
        end, child = self.open.pop(key)
        self.feeding -= isinstance(end, _CommandInput)
        end.close()
        return 0 if child is None else self.context.finish(child)

    def finish(self) -> None:
        for key in [*self.open][::-1]:
            self._close(key)
        self.stdout.flush()

    def abort(self, cause: BaseException) -> None:
        for end, _ in self.open.values():
            end.stream.abort(cause)

    def release(self) -> None:
        """Let go of everything, however the program ended. What it had printed is kept where it can be."""
        for end, child in ((self.stdout, None), *self.open.values()):
            if child is not None:
                self.context.scheduler.interrupt(child, Signalled(SIGKILL))
            try:
                end.close()
            except (OSError, Signalled):
                pass  # Something else is already ending the program.
