"""The files as a scout sees them: the script's, read when first needed, under the scout's own changes.

The script goes on meanwhile. But whatever it changes, the scout has by then changed too, or forgotten.
"""

from __future__ import annotations

import re
from collections.abc import Container
from copy import copy
from itertools import count
from typing import NamedTuple, NoReturn, Self

from shell.budget import Budget
from shell.fs import HOME, Directory, File, FileSystem, Node, OpenMode, Symlink
from shell.interp import programs
from shell.streams import Stream, to_text
from shell.unknown import Unforeseeable

_LARGEST_LASTING_FILE = 4 * 1024 * 1024
#: What `mktemp` gives a scout is made of characters for private use, so that no call can take it for the script's.
is_made_up = re.compile("[\U000f0000-\U000fffff]").search
_FORGOTTEN = Node(0)


class _OutOfReach(Node):
    """A device, a mounted file, or one with several names."""


class MadeUpNames:
    """In place of the generator that `mktemp` draws from."""

    def __init__(self) -> None:
        self._numbers = count()

    def choices(self, _: str, k: int) -> list[str]:
        return [chr(0xF0000 + next(self._numbers) % 0x10000)] * k


class Mounts(NamedTuple):
    """A tool may see the lasting files outside the script's home, so that a change to one is as good as a write."""

    home_device: object
    has_writable: bool

    @classmethod
    def of(cls, fs: FileSystem) -> Mounts:
        home, nodes = fs.find(HOME), list[Node]([fs.root])
        for node in nodes:
            nodes += node.entries.values() if isinstance(node, Directory) else ()
        mounts = cls(None if home is None else home.device, has_writable=False)
        devices = [node.device for node in nodes if mounts.holds(node)]
        return mounts._replace(has_writable=any(getattr(device, "quota", None) is not None for device in devices))

    def holds(self, node: Node) -> bool:
        return node.is_mounted if type(node) is _Shadow else node.device not in (None, self.home_device)


class _Original(NamedTuple):
    fs: FileSystem
    budget: Budget
    #: The files that are open for writing.
    changing: Container[Node]
    mounts: Mounts


class _Shadow(Directory):
    def __init__(self, base: Directory, original: _Original, *, is_forgotten: bool = False) -> None:
        super().__init__(mode=base.mode)
        self._base, self._original, self._is_forgotten = base, original, is_forgotten
        self._removed: set[str] = set()
        self.is_mounted: bool = original.mounts.holds(base)

    def peek(self, name: str) -> Node | None:
        """`get`, which may give `_FORGOTTEN`."""
        node = self.entries.get(name)
        if node is None and name not in self._removed:
            base = self._base
            node = self._shadow_of(base.peek(name) if type(base) is _Shadow else base.get(name))
            if node is None and self._is_forgotten and not is_made_up(name):
                node = _FORGOTTEN
            if node is not None:
                self.entries[name] = node
        return node

    def get(self, name: str) -> Node | None:
        if (node := self.peek(name)) is _FORGOTTEN or type(node) is _OutOfReach:
            raise Unforeseeable
        return node

    def names(self) -> NoReturn:
        raise Unforeseeable

    def add(self, name: str, node: Node) -> Node:
        self.require_own(name)
        return super().add(name, _Shadow(node, self._original) if type(node) is Directory else node)

    def remove(self, name: str) -> None:
        self.require_own(name)
        self.entries.pop(name, None)
        self._removed.add(name)

    def move(self, name: str, target: Directory, new_name: str) -> None:
        target.add(new_name, self.entries[name])
        self.remove(name)

    def require_own(self, name: str) -> None:
        """Before a change, which must reach neither a mount, a device, nor what a link leads to."""
        if self.is_mounted or isinstance(self.peek(name), Symlink | _OutOfReach):
            raise Unforeseeable

    def forget_files(self) -> None:
        self._is_forgotten, self._removed = True, set()
        self.entries = {name: node for name, node in self.entries.items() if not isinstance(node, File)}
        for node in self.entries.values():
            if type(node) is _Shadow:
                node.forget_files()

    def copy(self) -> _Shadow:
        twin = copy(self)
        twin.entries, twin._removed = self.entries.copy(), self._removed.copy()
        for name, node in self.entries.items():
            if type(node) is _Shadow:
                twin.entries[name] = node.copy()
            elif type(node) is File:
                twin.entries[name] = File(node.text(), node.mode)
        return twin

    def _shadow_of(self, node: Node | None) -> Node | None:
        original = self._original
        if isinstance(node, Directory):
            return _Shadow(node, original, is_forgotten=self._is_forgotten)
        if node is None or node is _FORGOTTEN or isinstance(node, Symlink) or programs.is_ours(node):
            return node
        if not isinstance(node, File) or node.is_mount_point or original.fs.link_count(node) > 1:
            return _OutOfReach(0o666)
        if self._is_forgotten or node in original.changing or (node.device and node.length > _LARGEST_LASTING_FILE):
            return _FORGOTTEN
        if node.device is None:
            return File(node.text(), node.mode)
        original.budget.charge(node.length)
        return File(to_text(b"".join(node.blocks())), node.mode)


class ScoutFiles(FileSystem):
    """It lists no directory, and opens no device."""

    root: _Shadow

    def __init__(self, fs: FileSystem, budget: Budget, changing: Container[Node], mounts: Mounts) -> None:
        super().__init__(budget)
        self.root = _Shadow(fs.root, _Original(fs, budget, changing, mounts))
        self.made_up_names: MadeUpNames = fs.made_up_names if isinstance(fs, ScoutFiles) else MadeUpNames()
        self._mounts = mounts

    def copy(self) -> Self:
        twin = copy(self)
        twin.root = self.root.copy()
        return twin

    def open(self, path: str, mode: OpenMode = "r") -> Stream:
        folder, _, name = path.rpartition("/")
        if mode != "r" and type(parent := self.find(folder or "/")) is _Shadow:
            parent.require_own(name)
            if mode == "a" and parent.peek(name) is _FORGOTTEN:
                return File().open(mode, self.budget)
            if mode == "w" and parent.peek(name) is _FORGOTTEN:
                parent.remove(name)
        return super().open(path, mode)

    def forget(self, path: str) -> None:
        """A command that was passed over may have changed this."""
        folder, _, name = path.rstrip("/").rpartition("/")
        if folder in ("/dev", "/dev/fd"):
            return
        if name in ("", ".", ".."):
            self.forget_all()
        elif type(parent := self.find(folder or "/")) is _Shadow:
            parent.add(name, _FORGOTTEN)

    def forget_all(self) -> None:
        """Any file may have been made, changed or removed, though no directory has gone."""
        if self._mounts.has_writable:
            raise Unforeseeable
        self.root.forget_files()
