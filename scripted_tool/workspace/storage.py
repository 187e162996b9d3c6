"""A workspace's folder on disk. Every later release must open what this one stores."""

from __future__ import annotations

import os
import re
from pathlib import Path

from scripted_tool.workspace.mounts import HostPath
from shell import DiskStore, lock_file

#: Of the layout. Raise it with any change that an earlier release would misread, and go on reading the earlier ones.
_VERSION = "1"
_USABLE_ID = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@-]{0,127}")


def checked_id(id: str) -> str:
    if not isinstance(id, str) or not _USABLE_ID.fullmatch(id):
        raise ValueError(
            f"{id!r} cannot be a workspace's id: use a string of 1 to 128 letters, digits, '_', '.', '@' and '-',"
            " starting with a letter, a digit or '_'"
        )
    return id


class Storage:
    def __init__(self, root: HostPath, id: str) -> None:
        if not os.fspath(root):
            raise ValueError("the path of the storage is empty")
        self.root = Path(os.path.realpath(os.path.expanduser(root)))
        if self.root.is_file():
            raise ValueError(f"the storage must be a folder, and {root} is a file")
        self.folder = self.root / id
        self.home, self.logs, self._staging = (self.folder / name for name in ("home", "logs", "staging"))

    def prepare(self) -> None:
        """Make whatever is missing, for each use: a host may clear its storage, or a later release change it."""
        self.root.mkdir(parents=True, exist_ok=True)
        _make_private(self.folder)
        if (version := self._record("version", _VERSION)) != _VERSION:
            raise ValueError(f"{self.folder} has layout version {version}, not {_VERSION}; upgrade scripted-tool")
        # Where the disk ignores letter case, `Ann` and `ann` would share a folder.
        id = self.folder.name
        if (owner := self._record("id", id)) != id and owner.lower() == id.lower():
            raise ValueError(f"the id {id!r} differs only in case from {owner!r}, which has its folder")
        for folder in (self.home, self.logs, self._staging):
            _make_private(folder)

    def open_home(self) -> DiskStore:
        return DiskStore(str(self.home), str(self._staging))

    def _record(self, name: str, ours: str) -> str:
        """What a one-line file says. The first to come writes it."""
        with open(self.folder / name, "a+", encoding="utf-8-sig", errors="replace") as record:
            if not record.tell():  # Once it is written, nobody need wait.
                lock_file(record.fileno())
            record.seek(0)
            if found := record.read(200).strip():
                return found
            os.write(record.fileno(), f"{ours}\n".encode())
        return ours


def _make_private(folder: Path) -> None:
    if folder.is_symlink():
        raise ValueError(f"{folder} is a link, and could lead to another workspace")
    folder.mkdir(0o700, exist_ok=True)
