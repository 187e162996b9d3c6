"""Paths, permissions and links over a tree of nodes. Links are followed here, so none can lead out of the tree."""

import errno
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import count
from weakref import WeakKeyDictionary

from shell.budget import Budget
from shell.clock import RunClock
from shell.costs import OBJECT_COST, text_size
from shell.fs.nodes import Device, Directory, File, Node, OpenMode, Symlink
from shell.randomness import Randomness
from shell.streams import CHUNK_SIZE, Null, Stream, os_error, to_text

#: The script's home, where it starts.
HOME = "/home/user"
_MAX_LINKS = 40
_MAX_NAME = 255
_MAX_PATH = 4096


def absolute(cwd: str, path: str) -> str:
    """Anchor `path` without tidying it, since `link/..` depends on where the link leads."""
    return path if path.startswith("/") or not path else f"{cwd.rstrip('/')}/{path}"


class _Zeros(Null):
    def fill(self) -> str:
        return "\0" * CHUNK_SIZE


class _Random(Null):
    def __init__(self, random: Randomness) -> None:
        super().__init__()
        self._random = random.split()

    def fill(self) -> str:
        return to_text(self._random.bytes(4096))


class _Full(_Zeros):
    def write(self, text: str) -> None:
        raise os_error(errno.ENOSPC)


@dataclass(slots=True)
class _Place:
    """Where a path leads: the entry `name` of `parent`, which holds `node` if it exists."""

    parent: Directory
    name: str
    node: Node | None
    real_names: list[str]


class FileSystem:
    """One run's view of the files. Every path is absolute; the script owns every file and is not root."""

    def __init__(self, budget: Budget, clock: RunClock | None = None, random: Randomness | None = None) -> None:
        self.budget = budget
        #: Gives the times of files.
        self.clock = clock or RunClock()
        #: The permission bits that new files and directories lack.
        self.umask = 0o022
        #: How many more names than one each hard-linked node has.
        self._extra_names: dict[Node, int] = {}
        self._inode_numbers = count(2)
        urandom = partial(_Random, random or Randomness())
        devices: dict[str, Callable[[], Stream]] = {
            "null": Null,
            "zero": _Zeros,
            "random": urandom,
            "urandom": urandom,
            "full": _Full,
        }
        #: The directory `/`.
        self.root = Directory(
            {
                "dev": Directory({name: Device(stream) for name, stream in devices.items()}, 0o555),
                "home": Directory({"user": Directory()}),
                "tmp": Directory(mode=0o1777),
            }
        )

    def attach(self, path: str, node: Node) -> None:
        """For the host: show `node` at `path`, making the directories above it."""
        self.make_directories(path.rpartition("/")[0] or "/")
        place = self._locate(path, follow=False)
        place.parent.entries[place.name] = node

    def stat(self, path: str, *, follow: bool = True) -> Node:
        """The node at a path, or with `follow=False` the link itself. A missing one raises `OSError`."""
        return self._existing(path, follow=follow)[1]

    def find(self, path: str, *, follow: bool = True) -> Node | None:
        """Like `stat`, with None in place of any error."""
        try:
            return self._locate(path, follow=follow).node
        except OSError:
            return None

    def real_path(self, path: str) -> str:
        """The path without links, `.` or `..`. Its last part need not exist."""
        return "/" + "/".join(self._locate(path, follow=True).real_names)

    def names(self, path: str) -> list[str]:
        """A directory's entries, sorted."""
        node = self.stat(path)
        if not isinstance(node, Directory):
            raise os_error(errno.ENOTDIR, path)
        _require(node, 0o400, path)
        return node.names()

    def open(self, path: str, mode: OpenMode = "r") -> Stream:
        """Open a file. Any mode but "r" makes it if it is missing."""
        place = self._locate(path, follow=True)
        node = place.node
        if node is None:
            if mode == "r" or path.endswith("/"):
                raise os_error(errno.ENOENT if mode == "r" else errno.EISDIR, path)
            self._prepare_entry(place, path)
            return place.parent.open_new(place.name, 0o666 & ~self.umask, mode, self.budget)
        _require(node, 0o400 if mode == "r" else 0o200, path)
        return node.open(mode, self.budget)

    def create(self, path: str, node: Node) -> Node:
        """Give `node` a name that is not taken: a new directory, file or symbolic link."""
        place = self._locate(path, follow=False)
        if place.node is not None:
            raise os_error(errno.EEXIST, path)
        if path.endswith("/") and not isinstance(node, Directory):
            raise os_error(errno.ENOENT, path)
        self._prepare_entry(place, path)
        if isinstance(node, Symlink):
            self.budget.charge(node.memory_size())
        return place.parent.add(place.name, node)

    def check_link(self, path: str, node: Node) -> None:
        """Files that outlast a run have one name each. Ask before removing a file to make way for a link."""
        device = self._locate(path, follow=False).parent.device
        if device is not None or node.device is not None:
            raise os_error(errno.EPERM if device is node.device else errno.EXDEV, path)

    def link(self, path: str, node: Node) -> None:
        """Give a file that exists one more name."""
        self.check_link(path, node)
        self.create(path, node)
        self._extra_names[node] = self._extra_names.get(node, 0) + 1

    def link_count(self, node: Node) -> int:
        """The number of hard links, as `ls -l` shows it."""
        if isinstance(node, Directory):
            return 2 + sum(isinstance(node.get(name), Directory) for name in node.names())
        return 1 + self._extra_names.get(node, 0)

    def inode(self, node: Node) -> int:
        """A number for `node` that no other has in this run."""
        return self._inodes.setdefault(node, next(self._inode_numbers))

    @cached_property
    def _inodes(self) -> WeakKeyDictionary[Node, int]:
        return WeakKeyDictionary()

    def make_directory(self, path: str) -> Node:
        """As `mkdir`."""
        return self.create(path, Directory(mode=0o777 & ~self.umask))

    def make_directories(self, path: str) -> None:
        """As `mkdir -p`."""
        prefix = ""
        for name in filter(None, path.split("/")):
            prefix += f"/{name}"
            if len(prefix) > _MAX_NAME:  # A deep path takes the square of its depth.
                self.budget.checkpoint()
            if self.find(prefix) is None:
                with suppress(FileExistsError):  # Another run may have just made it.
                    self.make_directory(prefix)
        if not isinstance(self.stat(path), Directory):
            raise os_error(errno.EEXIST, path)

    def remove(self, path: str) -> None:
        """Remove a file, a link or an empty directory."""
        place, node = self._existing(path, follow=False)
        self._require_entry(place, path)
        if isinstance(node, Directory) and node.names():
            raise os_error(errno.ENOTEMPTY, path)
        place.parent.remove(place.name)
        self._forget_name(node)

    def unlink(self, directory: Directory, name: str, node: Node) -> None:
        """Remove a file or link that has just been found in `directory`, without following a path to it again."""
        if node.is_mount_point:
            raise os_error(errno.EBUSY, name)
        _require(directory, 0o200, name)
        directory.remove(name)
        self._forget_name(node)

    def rename(self, source: str, target: str) -> None:
        """As rename(2), but one file may also replace another on a different device."""
        old, node = self._existing(source, follow=False)
        new = self._locate(target, follow=False)
        if new.node is node or new.real_names == old.real_names:
            return
        self._require_entry(old, source)
        if isinstance(node, File) and isinstance(new.node, File) and new.node.device not in (None, node.device):
            self._move_content(source, node, new.node)
            return
        self._require_entry(new, target)
        if isinstance(node, Directory) and new.real_names[: len(old.real_names)] == old.real_names:
            raise os_error(errno.EINVAL, target)
        if target.endswith("/") and not isinstance(node, Directory):
            raise os_error(errno.ENOTDIR, target)
        if new.node is not None and isinstance(node, Directory) != isinstance(new.node, Directory):
            raise os_error(errno.ENOTDIR if isinstance(node, Directory) else errno.EISDIR, target)
        if isinstance(new.node, Directory) and new.node.names():
            raise os_error(errno.ENOTEMPTY, target)
        if old.parent.device is not new.parent.device:
            raise os_error(errno.EXDEV, target)
        old.parent.move(old.name, new.parent, new.name)
        if new.node is not None:
            self._forget_name(new.node)

    def memory_size(self) -> int:
        """About how many bytes the files in memory take."""
        total = 0
        nodes: list[Node] = [self.root]
        while nodes:
            node = nodes.pop()
            total += node.memory_size()
            if isinstance(node, Directory):
                nodes.extend(node.entries.values())
        return total

    def _prepare_entry(self, place: _Place, path: str) -> None:
        _require(place.parent, 0o200, path)
        self.budget.charge(OBJECT_COST + text_size(path))

    def _move_content(self, source: str, file: File, target: File) -> None:
        """Between devices `mv` would remove the target first, and lose it if the copy then failed."""
        with self.open(source) as reader, target.open("w", self.budget) as writer:
            for chunk in reader.chunks(self.budget):
                writer.write(chunk)
            target.set_mtime(file.mtime(self.clock))
        if not target.is_mount_point:
            target.set_mode(file.mode)
        self.remove(source)

    def _forget_name(self, node: Node) -> None:
        if (extra := self._extra_names.pop(node, 0)) > 1:
            self._extra_names[node] = extra - 1

    def _require_entry(self, place: _Place, path: str) -> None:
        if path.endswith("/") and isinstance(self.find(path.rstrip("/"), follow=False), Symlink):
            raise os_error(errno.ENOTDIR, path)
        if place.node is not None and place.node.is_mount_point and place.name != ".":
            raise os_error(errno.EBUSY, path)
        if place.name == ".":
            raise os_error(errno.EINVAL if place.real_names else errno.EBUSY, path)
        _require(place.parent, 0o200, path)

    def _existing(self, path: str, *, follow: bool) -> tuple[_Place, Node]:
        place = self._locate(path, follow=follow)
        if place.node is None:
            raise os_error(errno.ENOENT, path)
        return place, place.node

    def _locate(self, path: str, *, follow: bool) -> _Place:
        if not path or len(path) > _MAX_PATH:
            raise os_error(errno.ENAMETOOLONG if path else errno.ENOENT, path)
        must_be_directory = path.endswith("/")
        pending = [*filter(None, path.split("/"))]
        pending.reverse()
        directories = [self.root]
        names: list[str] = []
        links = 0
        while pending:
            name, directory = pending.pop(), directories[-1]
            if not directory.mode & 0o100:
                raise os_error(errno.EACCES, path)
            if name in (".", ".."):
                if name == ".." and names:
                    del directories[-1], names[-1]
                continue
            if len(name) > _MAX_NAME or "\0" in name:
                raise os_error(errno.EINVAL if "\0" in name else errno.ENAMETOOLONG, path)
            node = directory.get(name)
            if pending and isinstance(node, Directory):
                names.append(name)
                directories.append(node)
                continue
            if isinstance(node, Symlink) and (pending or follow or must_be_directory):
                links += 1
                if links > _MAX_LINKS:
                    raise os_error(errno.ELOOP, path)
                if node.target.startswith("/"):
                    directories, names = [self.root], []
                pending.extend(part for part in reversed(node.target.split("/")) if part)
                continue
            if node is not None and not isinstance(node, Directory) and (pending or must_be_directory):
                raise os_error(errno.ENOTDIR, path)
            if pending:
                raise os_error(errno.ENOENT, path)
            names.append(name)
            return _Place(directory, name, node, names)
        return _Place(directories[-1], ".", directories[-1], names)


def _require(node: Node, permission: int, path: str) -> None:
    if not node.mode & permission:
        raise os_error(errno.EACCES, path)
