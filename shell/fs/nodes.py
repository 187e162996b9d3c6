"""Files, directories, links and devices in memory. A host-backed node subclasses one and overrides its methods."""

from __future__ import annotations

import errno
from collections.abc import Callable, Iterator
from typing import Literal

from shell.budget import Budget
from shell.clock import RunClock, system_time
from shell.costs import OBJECT_COST, STRING_COST, character_size, text_size
from shell.streams import Stream, os_error, to_bytes

#: Read; truncate and write; append; read and write in place.
OpenMode = Literal["r", "w", "a", "r+"]

_BLOCK_LENGTH = 1024 * 1024


class Node:
    """A file, directory, link or device. `mode` holds only the permission bits: change it with `set_mode`."""

    #: Whether it has been removed from its directory.
    unlinked = False
    #: What keeps it, if not the run's memory. Nothing is renamed from one device to another.
    device: object = None
    #: Whether the host attached it here, so that it cannot be removed or renamed.
    is_mount_point = False
    #: When it last changed, by the system's clock, or the time that was set. Scripts must see `mtime` instead.
    system_mtime: float
    _shown_mtime: float | None

    def __init__(self, mode: int) -> None:
        self.mode = mode
        self.mark_changed()

    def set_mode(self, mode: int) -> None:
        """Change the permission bits."""
        self.mode = mode

    def mtime(self, clock: RunClock) -> float:
        """When it last changed, as a script sees it. The clock is asked only now, so writing costs no reading."""
        if self._shown_mtime is None:
            self._shown_mtime = clock.from_system(self.system_mtime)
        return self._shown_mtime

    def set_mtime(self, mtime: float) -> None:
        """Set when it last changed, in seconds since 1970."""
        self.system_mtime = self._shown_mtime = mtime

    def mark_changed(self) -> None:
        """Note that it has changed just now."""
        self.system_mtime = system_time()
        self._shown_mtime = None

    def size(self) -> int:
        """The length in bytes, as `ls -l` shows it."""
        return 0

    def memory_size(self) -> int:
        """About how many bytes of the run's memory it takes, without a directory's entries."""
        return OBJECT_COST

    def open(self, mode: OpenMode, budget: Budget) -> Stream:
        """A stream on its content. Permissions are for the caller to check."""
        raise os_error(errno.EISDIR)


class Symlink(Node):
    """A symbolic link, whose `target` is a path in the script's tree."""

    def __init__(self, target: str) -> None:
        super().__init__(0o777)
        self.target = target

    def size(self) -> int:
        return len(to_bytes(self.target))

    def memory_size(self) -> int:
        return OBJECT_COST + text_size(self.target)


class Device(Node):
    def __init__(self, make_stream: Callable[[], Stream]) -> None:
        super().__init__(0o666)
        self._make_stream = make_stream

    def open(self, mode: OpenMode, budget: Budget) -> Stream:
        return self._make_stream()


class File(Node):
    """Keeps what was appended as chunks until someone reads it, so that `>>` in a loop is linear."""

    def __init__(self, text: str = "", mode: int = 0o644) -> None:
        super().__init__(mode)
        self._chunks = [text]
        #: In characters.
        self.length = len(text)
        #: The bytes that each character takes, once the chunks are joined.
        self.width = character_size(text)

    def text(self) -> str:
        """The whole content."""
        if len(self._chunks) > 1:
            self._chunks = ["".join(self._chunks)]
        return self._chunks[0]

    def blocks(self) -> Iterator[bytes]:
        """The content as bytes, a piece at a time."""
        text = self.text()
        return (to_bytes(text[start : start + _BLOCK_LENGTH]) for start in range(0, len(text), _BLOCK_LENGTH))

    def write_at(self, offset: int, text: str) -> None:
        """Write at an offset in characters. A gap before it is filled with NULs."""
        if offset == self.length:
            self._chunks.append(text)
        else:
            old = self.text()
            self._chunks = [old[:offset].ljust(offset, "\0") + text + old[offset + len(text) :]]
        self.length = max(self.length, offset + len(text))
        self.mark_changed()

    def truncate(self) -> None:
        """Empty it."""
        self._chunks = [""]
        self.length, self.width = 0, 1
        self.mark_changed()

    def size(self) -> int:
        text = self.text()
        return len(text) if text.isascii() else len(to_bytes(text))

    def memory_size(self) -> int:
        return OBJECT_COST + self.length * self.width + STRING_COST * len(self._chunks)

    def open(self, mode: OpenMode, budget: Budget) -> Stream:
        if mode == "w":
            self.truncate()
        return OpenFile(self, mode, budget)


class OpenFile(Stream):
    __slots__ = ("budget", "file", "mode", "offset")
    seekable = True

    def __init__(self, file: File, mode: OpenMode, budget: Budget) -> None:
        super().__init__()
        self.file = file
        self.mode = mode
        self.budget = budget
        self.offset = 0
        budget.gauges.add(self._memory_size)

    def _memory_size(self) -> int:
        """A file that is removed or replaced while open still takes up room."""
        is_shared = self.buffer is self.file._chunks[0]
        return (self.file.memory_size() if self.file.unlinked else 0) + (0 if is_shared else text_size(self.buffer))

    def fill(self) -> str:
        if self.mode in ("w", "a"):
            raise os_error(errno.EBADF)
        if 0 < self.offset < self.file.length:
            self.budget.charge((self.file.length - self.offset) * self.file.width)
        text = self.file.text()[self.offset :]
        self.offset += len(text)
        return text

    def write(self, text: str) -> None:
        if self.mode == "r":
            raise os_error(errno.EBADF)
        file = self.file
        if not text.isascii() and (width := character_size(text)) > file.width:
            self.budget.charge(file.length * (width - file.width))
            file.width = width
        self.budget.charge(len(text) * file.width + STRING_COST)
        start = file.length if self.mode == "a" else self.offset - (len(self.buffer) - self.position)
        self.buffer, self.position = "", 0
        file.write_at(start, text)
        self.offset = start + len(text)

    def close(self) -> None:
        self.budget.gauges.discard(self._memory_size)


class Directory(Node):
    """Nodes by name."""

    def __init__(self, entries: dict[str, Node] | None = None, mode: int = 0o755) -> None:
        super().__init__(mode)
        #: Those that are in memory. A lasting directory has others, which `get` and `names` find.
        self.entries = entries or {}

    def size(self) -> int:
        return 4096

    def get(self, name: str) -> Node | None:
        """The entry of this name, if there is one."""
        return self.entries.get(name)

    def names(self) -> list[str]:
        """The entries' names, sorted."""
        return sorted(self.entries)

    def add(self, name: str, node: Node) -> Node:
        """Enter `node` under `name`, in place of whatever is there. Gives the node that now has the name."""
        self.entries[name] = node
        self.mark_changed()
        return node

    def open_new(self, name: str, permissions: int, mode: OpenMode, budget: Budget) -> Stream:
        """Make an empty file, and open it."""
        return self.add(name, File(mode=permissions)).open(mode, budget)

    def remove(self, name: str) -> None:
        """Take out an entry."""
        self.entries.pop(name).unlinked = True
        self.mark_changed()

    def move(self, name: str, target: Directory, new_name: str) -> None:
        """Move an entry to `target`, in place of whatever has `new_name` there."""
        target.add(new_name, self.entries[name])
        del self.entries[name]
        self.mark_changed()
