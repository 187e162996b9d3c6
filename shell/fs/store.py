"""Where files that outlast a run are kept. A store follows no link: `FileSystem` does that, inside its own tree."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

#: The names that lead from a store's root to one of its entries.
Names: TypeAlias = tuple[str, ...]
Kind: TypeAlias = Literal["file", "directory", "link", "special"]

BLOCK_SIZE = 1024 * 1024


class Info(NamedTuple):
    """What a store knows of one entry."""

    #: A pipe, a socket or a device is "special".
    kind: Kind
    #: The permission bits.
    mode: int
    #: Seconds since 1970.
    mtime: float
    #: In bytes.
    size: int = 0
    #: Changes whenever a file's bytes do.
    version: Hashable = None
    #: Where a link leads.
    target: str = ""


@dataclass(slots=True)
class Usage:
    """What counts against a quota: the bytes in files, and the number of files, directories and links."""

    size: int = 0
    entries: int = 0


class Readable(ABC):
    """The bytes of an open file."""

    #: Whether they are in memory, rather than behind one of the host's descriptors.
    in_memory = False

    @abstractmethod
    def size(self) -> int:
        """How many there are."""

    @abstractmethod
    def read(self, offset: int, most: int) -> bytes:
        """Up to `most` bytes from an offset, and none past the end."""

    @abstractmethod
    def close(self) -> None:
        """Let go of any descriptor."""

    def blocks(self, offset: int = 0) -> Iterator[bytes]:
        """All from an offset on, a piece at a time."""
        while block := self.read(offset, BLOCK_SIZE):
            offset += len(block)
            yield block


class Content(Readable):
    """The bytes of a file that may be written."""

    @abstractmethod
    def write(self, offset: int, data: bytes) -> None:
        """Write at an offset. A gap before it is filled with NULs."""

    @abstractmethod
    def clear(self) -> None:
        """Empty it."""

    @abstractmethod
    def share(self) -> Content:
        """The same bytes, to be closed separately."""

    def flush(self) -> None:
        """Get it on to its disk, if it has one, so that publishing it is quick."""


class MemoryContent(Content):
    """Content that is held in memory."""

    in_memory = True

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


class Change(NamedTuple):
    """One step that is whole or absent."""

    #: To `create` is to make a directory or a link, and to `adjust` is to set a mode or a time.
    kind: Literal["replace", "append", "create", "remove", "rename", "adjust"]
    #: The entry that changes.
    path: Names
    #: Checks the change, makes it and brings the usage up to date. It runs under the store's lock, so it must not wait
    #: for another task. A run that is replayed skips it, so nothing else may depend on it.
    make: Callable[[Store, Usage], None]
    #: What is written or appended.
    content: Readable | None = None
    #: Where a rename leads.
    new_path: Names = ()


class StoreAccess(ABC):
    """All that a run asks of a store. A host may stand between the two, to record it."""

    @abstractmethod
    def info(self, path: Names) -> Info | None:
        """What is at a path, if anything."""

    @abstractmethod
    def names(self, path: Names) -> list[str]:
        """A directory's entries."""

    @abstractmethod
    def open(self, path: Names) -> Readable:
        """A file, for reading."""

    @abstractmethod
    def check_writable(self, path: Names, *, in_place: bool) -> None:
        """Raise what writing a file there would, while a command can still be told."""

    @abstractmethod
    def draft(self) -> Content:
        """An empty file without a name, for `publish`."""

    @abstractmethod
    def used(self) -> int:
        """The bytes that count against a quota."""

    @abstractmethod
    def apply(self, change: Change) -> int:
        """Gives the bytes that are then used."""

    @abstractmethod
    def close(self) -> None:
        """Called when a run is done with it."""


class Store(StoreAccess):
    """A tree that runs, threads and processes may share. Each change is whole or absent, and is made in `locked`."""

    #: Whether its files can be open without taking any of the host's descriptors.
    in_memory = False

    def recover(self) -> None:
        """Take back whatever a killed process left half done."""

    def count_from(self, used: int) -> None:
        """If it counts only what one run adds: that run had added this much in an earlier attempt."""

    def used(self) -> int:
        with self.locked() as usage:
            return usage.size

    def apply(self, change: Change) -> int:
        with self.locked() as usage:
            change.make(self, usage)
            return usage.size

    @abstractmethod
    def locked(self) -> AbstractContextManager[Usage]:
        """Keep other writers out. The block brings the usage up to date, and must not wait for another task."""

    @abstractmethod
    def measure(self) -> Usage:
        """A copy of the usage, found without writing anything."""

    @abstractmethod
    def publish(self, path: Names, draft: Content, mode: int) -> None:
        """Put a draft in place of whatever file has that name."""

    @abstractmethod
    def append(self, path: Names, tail: Content) -> None:
        """Add to the end of a file."""

    @abstractmethod
    def make_directory(self, path: Names, mode: int) -> None:
        """Make a directory with these permission bits."""

    @abstractmethod
    def make_link(self, path: Names, target: str) -> None:
        """Make a symbolic link to a path in the script's tree."""

    @abstractmethod
    def remove(self, path: Names) -> None:
        """Remove a file, a link or an empty directory."""

    @abstractmethod
    def rename(self, source: Names, target: Names) -> None:
        """Move an entry, in place of whatever is at `target`."""

    @abstractmethod
    def set_mode(self, path: Names, mode: int) -> None:
        """Change an entry's permission bits."""

    @abstractmethod
    def set_mtime(self, path: Names, mtime: float) -> None:
        """Set when an entry last changed, in seconds since 1970."""
