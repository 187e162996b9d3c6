"""A workspace's folder on disk."""

from __future__ import annotations

import fcntl
import os
import re
from pathlib import Path

from scripted_tool.workspace.mounts import HostPath
from shell import DiskStore

_USABLE_ID = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@-]{0,127}")


def checked_id(id: str) -> str:
    if not isinstance(id, str) or not _USABLE_ID.fullmatch(id):
        raise ValueError(
            f"{id!r} cannot be a workspace's id: use 1 to 128 letters, digits, '_', '.', '@' and '-',"
            " starting with a letter, a digit or '_'"
        )
    return id


class Storage:
    def __init__(self, root: HostPath, id: str) -> None:
        if not os.fspath(root):
            raise ValueError("the path of the storage is empty")
        self.root = Path(os.path.realpath(os.path.expanduser(root)))
        self.folder = self.root / id
        self.home, self.logs, self._staging = (self.folder / name for name in ("home", "logs", "staging"))

    def prepare(self) -> None:
        """Make whatever is missing: a host may clear its storage at any time between runs."""
        self.root.mkdir(parents=True, exist_ok=True)
        for folder in (self.folder, self.home, self.logs, self._staging):
            if folder.is_symlink():
                raise ValueError(f"{folder} is a link, and could lead to another workspace")
            folder.mkdir(0o700, exist_ok=True)

    def claim(self) -> None:
        """Where the disk ignores letter case, `Ann` and `ann` would share a folder."""
        with open(self.folder / "id", "a+") as record:
            fcntl.flock(record, fcntl.LOCK_EX)
            record.seek(0)
            owner = record.read().strip()
            if not owner:
                record.write(f"{self.folder.name}\n")
            elif owner != self.folder.name and owner.lower() == self.folder.name.lower():
                raise ValueError(
                    f"the id {self.folder.name!r} differs only in case from {owner!r}, which has its folder"
                )

    def open_home(self) -> DiskStore:
        return DiskStore(str(self.home), str(self._staging))
