"""The nodes through which scripts see a volume."""

from __future__ import annotations

import codecs
import errno
from collections.abc import Iterator
from typing import NoReturn
from weakref import WeakValueDictionary

from shell.budget import Budget
from shell.clock import RunClock
from shell.errors import SIGPIPE, Abort, Signalled
from shell.failures import Veto
from shell.fs.nodes import Device, Directory, File, Node, OpenFile, OpenMode, Symlink
from shell.fs.store import Info, Names, Readable
from shell.fs.volume import Volume
from shell.streams import CHUNK_SIZE, Stream, os_error, to_bytes

_Decoder = codecs.getincrementaldecoder("utf-8")
_RUN_ENDINGS = (Abort, KeyboardInterrupt, MemoryError, RecursionError)


def root_of(volume: Volume) -> Node:
    """What to pass to `FileSystem.attach`."""
    root = _Nodes(volume).at(())
    if root is None:
        raise os_error(errno.ENOENT)
    root.is_mount_point = True
    return root


class _Nodes:
    """Commands tell that two names are one file by its node, so a path keeps its node while that is in use."""

    def __init__(self, volume: Volume) -> None:
        self.volume = volume
        self._known: WeakValueDictionary[Names, Stored] = WeakValueDictionary()

    def at(self, path: Names) -> Stored | None:
        info = self.volume.info(path)
        return None if info is None else self.showing(path, info)

    def showing(self, path: Names, info: Info) -> Stored:
        kind = _KINDS[info.kind]
        node = self._known.get(path)
        if type(node) is not kind:
            node = self._known[path] = kind(self, path)
        assert node is not None
        node.show(info)
        return node


class Stored(Node):
    """A name in a volume, as it was when last looked up."""

    def __init__(self, nodes: _Nodes, path: Names) -> None:
        self.nodes = nodes
        self.path = path
        self.device = self.volume = nodes.volume

    def show(self, info: Info) -> None:
        """Take on what the store says of it."""
        self.mode, self.system_mtime = info.mode, info.mtime

    def refresh(self) -> None:
        """Look it up again, since another run may have changed it."""
        self.nodes.at(self.path)

    def set_mode(self, mode: int) -> None:
        if self.is_mount_point and isinstance(self, Directory):
            raise os_error(errno.EPERM)
        self.volume.set_mode(self.path, mode & 0o777)
        self.refresh()

    def mtime(self, clock: RunClock) -> float:
        return clock.from_system(self.system_mtime, "stored")

    def set_mtime(self, mtime: float) -> None:
        self.volume.set_mtime(self.path, mtime)
        self.refresh()


class StoredLink(Stored, Symlink):
    def show(self, info: Info) -> None:
        super().show(info)
        self.target = info.target


class StoredSpecial(Stored, Device):
    """A pipe, socket or device of the host."""

    def open(self, mode: OpenMode, budget: Budget) -> NoReturn:
        raise OSError(errno.EACCES, "not a regular file")


class StoredFile(Stored, File):
    """A file whose bytes are in a store, and not in the run's memory."""

    def show(self, info: Info) -> None:
        super().show(info)
        self.length, self.version = info.size, info.version

    def size(self) -> int:
        self.refresh()
        return self.length

    def memory_size(self) -> int:
        return Node.memory_size(self)

    def blocks(self) -> Iterator[bytes]:
        return self.volume.blocks(self.path)

    def text(self) -> str:
        budget = self.volume.budget
        with self.open("r", budget) as stream:
            return stream.read_all(budget)

    def open(self, mode: OpenMode, budget: Budget) -> Stream:
        return _Reader(self) if mode == "r" else _Writer(self, mode)


class StoredDirectory(Stored, Directory):
    def __init__(self, nodes: _Nodes, path: Names) -> None:
        super().__init__(nodes, path)
        self.entries = {}

    def get(self, name: str) -> Node | None:
        return self.nodes.at((*self.path, name))

    def names(self) -> list[str]:
        return self.volume.names(self.path)

    def add(self, name: str, node: Node) -> Node:
        path = (*self.path, name)
        if isinstance(node, Directory):
            self.volume.make_directory(path, node.mode & 0o777)
        elif isinstance(node, Symlink):
            self.volume.make_link(path, node.target)
        else:
            self.volume.stop_writing(self.volume.start_writing(path, "a", node.mode & 0o777), whole=True)
        return self.get(name) or node

    def open_new(self, name: str, permissions: int, mode: OpenMode, budget: Budget) -> Stream:
        """The file gets its name only with its content, so a run that is cut short leaves no empty one."""
        return self.nodes.showing((*self.path, name), Info("file", permissions, 0)).open(mode, budget)

    def remove(self, name: str) -> None:
        self.volume.remove((*self.path, name))

    def move(self, name: str, target: Directory, new_name: str) -> None:
        assert isinstance(target, StoredDirectory)
        self.volume.rename((*self.path, name), (*target.path, new_name))


_KINDS: dict[str, type[Stored]] = {
    "file": StoredFile,
    "directory": StoredDirectory,
    "link": StoredLink,
    "special": StoredSpecial,
}


class _StoredStream(OpenFile):
    """`offset` is in bytes."""

    __slots__ = ("_decoder", "volume")

    def __init__(self, file: StoredFile, mode: OpenMode) -> None:
        Stream.__init__(self)
        self.file, self.mode, self.volume, self.budget = file, mode, file.volume, file.volume.budget
        self.offset = 0
        self._decoder = _Decoder("surrogateescape")

    def _next_text(self, content: Readable) -> str:
        while True:
            self.budget.charge(CHUNK_SIZE)
            data = content.read(self.offset, CHUNK_SIZE)
            self.offset += len(data)
            if (text := self._decoder.decode(data, final=not data)) or not data:
                return text


class _Reader(_StoredStream):
    __slots__ = ("_content",)

    def __init__(self, file: StoredFile) -> None:
        super().__init__(file, "r")
        self._content = self.volume.start_reading(file.path)

    def fill(self) -> str:
        return self._next_text(self._content)

    def close(self) -> None:
        self.volume.stop_reading(self._content)


class _Writer(_StoredStream):
    __slots__ = ("_draft", "_is_whole", "replaces_file", "veto")

    def __init__(self, file: StoredFile, mode: OpenMode) -> None:
        super().__init__(file, mode)
        self._is_whole = True
        self._draft = self.volume.start_writing(file.path, mode, file.mode)
        self.replaces_file, self.veto = mode == "w" and self._draft.frees > 0, None

    def fill(self) -> str:
        if self.mode != "r+":
            raise os_error(errno.EBADF)
        return self._next_text(self._draft.content)

    def write(self, text: str) -> None:
        unread = len(to_bytes(self.buffer[self.position :])) + len(self._decoder.getstate()[0])
        start = self._draft.size if self.mode == "a" else self.offset - unread
        self.buffer, self.position = "", 0
        self._decoder.reset()
        data = to_bytes(text)
        self.volume.write(self._draft, start, data)
        self.offset = start + len(data)

    def close(self) -> None:
        is_vetoed = self.veto is not None and self.veto.applies()
        try:
            self.volume.stop_writing(self._draft, whole=self._is_whole and not is_vetoed)
        except OSError as error:
            # The command has reported success, and the script may go on to delete the only other copy.
            name = "/".join(self._draft.path) or "a mounted file"
            raise Abort("limit", f"could not save {name}: {error.strerror}", 125) from None

    def submit_to(self, veto: Veto) -> None:
        self.veto = veto

    def abort(self, cause: BaseException) -> None:
        """Nothing is saved if the run is ending, or if what was replacing a file was killed or lost its source."""
        stopped = isinstance(cause, OSError) or (isinstance(cause, Signalled) and cause.number != SIGPIPE)
        if self.references == 1 and (_ends_run(cause) or (stopped and self._draft.frees)):
            self._is_whole = False


def _ends_run(cause: BaseException | None) -> bool:
    """A process that waits while the run unwinds is signalled."""
    return _ends_run(cause.__context__) if isinstance(cause, Signalled) else isinstance(cause, _RUN_ENDINGS)
