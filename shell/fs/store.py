"""Where files that outlast a run are kept. A store follows no link: `FileSystem` does that, inside its own tree."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

#: The names that lead from a store's root to one of its entries.
Names: TypeAlias = tuple[str, ...]
Kind: TypeAlias = Literal["file", "directory", "link", "special"]

BLOCK_SIZE = 1024 * 1024


class Info(NamedTuple):
    kind: Kind
    mode: int
    mtime: float
    size: int = 0
    #: Changes whenever a file's bytes do.
    version: Hashable = None
    target: str = ""


@dataclass(slots=True)
class Usage:
    """What counts against a quota: the bytes in files, and the number of files, directories and links."""

    size: int = 0
    entries: int = 0


class Content(ABC):
    """The bytes of an open file."""

    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def read(self, offset: int, most: int) -> bytes: ...

    @abstractmethod
    def write(self, offset: int, data: bytes) -> None: ...

    @abstractmethod
    def clear(self) -> None: ...

    @abstractmethod
    def share(self) -> Content:
        """The same bytes, to be closed separately."""

    @abstractmethod
    def close(self) -> None: ...

    def blocks(self, offset: int = 0) -> Iterator[bytes]:
        while block := self.read(offset, BLOCK_SIZE):
            offset += len(block)
            yield block


class MemoryContent(Content):
    def __init__(self) -> None:
        self._data = bytearray()

    def size(self) -> int:
        return len(self._data)

    def read(self, offset: int, most: int) -> bytes:
        return bytes(self._data[offset : offset + most])

    def write(self, offset: int, data: bytes) -> None:
        if offset > len(self._data):
            self._data += bytes(offset - len(self._data))
        self._data[offset : offset + len(data)] = data

    def clear(self) -> None:
        self._data.clear()

    def share(self) -> Content:
        return self

    def close(self) -> None:
        pass


class Store(ABC):
    """A tree that runs, threads and processes may share. Each change is whole or absent, and is made in `locked`."""

    #: Whether its drafts take up the run's memory.
    in_memory = False

    def recover(self) -> None:  # noqa: B027
        """Take back whatever a killed process left half done."""

    @abstractmethod
    def locked(self) -> AbstractContextManager[Usage]:
        """Keep other writers out. The block brings the usage up to date, and must not wait for another task."""

    @abstractmethod
    def info(self, path: Names) -> Info | None: ...

    @abstractmethod
    def names(self, path: Names) -> list[str]: ...

    @abstractmethod
    def open(self, path: Names) -> Content:
        """A file, for reading."""

    @abstractmethod
    def check_writable(self, path: Names, *, in_place: bool) -> None:
        """Raise what writing a file there would, while a command can still be told."""

    @abstractmethod
    def draft(self) -> Content:
        """An empty file without a name, for `publish`."""

    @abstractmethod
    def publish(self, path: Names, draft: Content, mode: int) -> None:
        """Put a draft in place of whatever file has that name."""

    @abstractmethod
    def append(self, path: Names, tail: Content) -> None: ...

    @abstractmethod
    def make_directory(self, path: Names, mode: int) -> None: ...

    @abstractmethod
    def make_link(self, path: Names, target: str) -> None: ...

    @abstractmethod
    def remove(self, path: Names) -> None: ...

    @abstractmethod
    def rename(self, source: Names, target: Names) -> None: ...

    @abstractmethod
    def set_mode(self, path: Names, mode: int) -> None: ...

    @abstractmethod
    def set_mtime(self, path: Names, mtime: float) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """Called when a run is done with it."""
