"""All that a task knows of the script's files, time and chance, and all that it gives back."""

import errno
from collections.abc import Callable, Iterable
from random import Random

from shell.platform.errors import strerror
from shell.text.zones import zone

from . import protocol as wire
from .protocol import Reply, Task


class Mistake(Exception):
    """An error in one command. The message is for the script."""


class Incomplete(Exception):
    """The task lacks something, and is to be run again with it."""


def encoded(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def decoded(data: bytes) -> str:
    return data.decode("utf-8", "surrogateescape")


class World:
    def __init__(self, task: Task) -> None:
        self.task = task
        self.zone = zone(task.zone)
        self.written: dict[str, bytearray] = {}
        self._writes: list[tuple[int, bytearray]] = []
        # For a seed of bytes, `random` would import a hash, and a sealed worker can open no file.
        self._random = None if task.seed is None else Random(int.from_bytes(task.seed))
        self._state = wire.FINISHED
        self._wanted: list[str] = []

    def reply(self, run: Callable[[], int]) -> Reply:
        try:
            status = run()
        except Incomplete:
            return Reply(self._state, self._wanted, 0, [], [])
        writes = [(kind, bytes(data)) for kind, data in self._writes]
        return Reply(wire.FINISHED, [], status, writes, [(name, bytes(data)) for name, data in self.written.items()])

    def _lack(self, state: int) -> Incomplete:
        self._state = state
        return Incomplete()

    def raise_if_incomplete(self) -> None:
        """SQLite turns what a function raises into an error of its own."""
        if self._state != wire.FINISHED:
            raise Incomplete

    def now(self) -> float:
        if self.task.now is None:
            raise self._lack(wire.NEEDS_TIME)
        return self.task.now

    def random(self) -> Random:
        if self._random is None:
            raise self._lack(wire.NEEDS_SEED)
        return self._random

    def require(self, names: Iterable[str]) -> None:
        self._wanted = [
            name for name in dict.fromkeys(names) if name not in self.task.files and name not in self.written
        ]
        if self._wanted:
            raise self._lack(wire.NEEDS_FILES)

    def read(self, name: str, *, missing: bytes | None = None) -> bytes:
        self.require([_checked(name)])
        content = bytes(self.written[name]) if name in self.written else self.task.files[name]
        if isinstance(content, bytes):
            return content
        if content == errno.ENOENT and missing is not None:
            return missing
        raise Mistake(f'cannot open "{name}": {strerror(content)}')

    def create(self, name: str, data: bytes = b"") -> bytearray:
        self.written[_checked(name)] = content = bytearray(data)
        return content

    def drop_empty_files(self) -> None:
        """So that a query that failed does not wipe the file that `.output` named."""
        self.written = {name: data for name, data in self.written.items() if data}

    def write(self, kind: int, text: str) -> None:
        if not self._writes or self._writes[-1][0] != kind:
            self._writes.append((kind, bytearray()))
        self._writes[-1][1].extend(encoded(text))


def _checked(name: str) -> str:
    if name.startswith("|"):
        raise Mistake(f"a command in place of a file ({name}) is not supported; use a pipe and /dev/stdin")
    return name
