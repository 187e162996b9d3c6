"""Keeps names exact on a disk that ignores letter case or Unicode normalisation, as a Mac's does."""

import errno
import os


class Spellings:
    """Such a disk opens `Notes` for `notes`. Only a listing tells them apart, so listings are kept for one run."""

    def __init__(self) -> None:
        self._listings: dict[int, set[str]] = {}

    def is_alias(self, directory: int, name: str) -> bool:
        """Whether the name leads to an entry that is spelled otherwise."""
        if name.isascii():
            other = name.swapcase()
            if other == name or not _exists(directory, other):
                return False
        inode = os.fstat(directory).st_ino
        if name in self._listings.get(inode, ()) or not _exists(directory, name):
            return False
        listing = self._listings[inode] = set(os.listdir(directory))
        return name not in listing and _exists(directory, name)

    def refuse_alias(self, directory: int, name: str) -> None:
        if self.is_alias(directory, name):
            raise OSError(errno.EINVAL, "this disk cannot tell the name from one that differs only in case or accents")

    def added(self, directory: int, name: str) -> None:
        self._listing(directory).add(name)

    def removed(self, directory: int, name: str) -> None:
        self._listing(directory).discard(name)

    def _listing(self, directory: int) -> set[str]:
        return self._listings.get(os.fstat(directory).st_ino, set()) if self._listings else set()


def is_same_entry(directory: int, one: str, other: str) -> bool:
    return _exists(directory, other) and os.path.samestat(
        *(os.stat(name, dir_fd=directory, follow_symlinks=False) for name in (one, other))
    )


def _exists(directory: int, name: str) -> bool:
    try:
        os.stat(name, dir_fd=directory, follow_symlinks=False)
    except OSError:
        return False
    return True
