"""The files of one store that a run has read, so that a replay reads the same bytes.

A small file is *kept* in the journal when it is opened. Of a large one only each read's checksum is noted, and a replay
reads it again; it is kept only when the run itself is about to replace or remove it.
"""

from __future__ import annotations

import zlib
from contextlib import closing, suppress
from dataclasses import dataclass, field

from scripted_tool.workspace.tape import Tape
from shell import Abort, Names, Readable, Store


@dataclass(eq=False, slots=True)
class _File:
    """It stays the same one when it grows or is renamed."""

    number: int
    #: None once the run has replaced or removed it.
    path: Names | None
    #: Its first bytes.
    kept: bytearray
    #: How far it has been read.
    extent: int = 0
    readers: list[_Reader] = field(default_factory=list)


class SeenFiles:
    def __init__(self, store: Store, top: str, tape: Tape) -> None:
        self.store = store
        self.tape = tape
        self._top = top
        self._files: dict[Names, _File] = {}

    def shown(self, path: Names) -> str:
        return "/".join((self._top, *path))

    def open(self, path: Names) -> Readable:
        real: Readable | None = None

        def take() -> list[int]:
            nonlocal real
            real = self.store.open(path)
            file = self._files.get(path)
            if file is None or not _begins_with(real, file.kept):
                file = self._file_at(path, self.tape.file_count)
            if self.tape.can_afford((size := real.size()) - len(file.kept)):
                self._keep(file, real, size)
            return [file.number, len(file.kept), size]

        number, kept, size = self.tape.ask(f"open {self.shown(path)}", take)
        return _Reader(self, self._file_at(path, number), path, real, kept, size)

    def reopen(self, overlay: Store) -> None:
        """So that open files show what is appended to them there."""
        for file in self._files.values():
            for reader in file.readers:
                reader.reopen(overlay)

    def before_losing(self, path: Names) -> None:
        """Keep what has been read of a file, and all of one that is still open."""
        if (file := self._files.get(path)) is None or not self.tape.is_noting:
            return
        with suppress(OSError), closing(self.store.open(path)) as now:
            # Somebody else may have replaced it since it was opened.
            real = next((reader.real for reader in file.readers if reader.real is not None), now)
            size = real.size() if file.readers else file.extent
            if size - len(file.kept) <= self.tape.journal.room():
                self._keep(file, real, size)
            else:
                self.tape.journal.size += size  # It is full: better to refuse a pause than to diverge after it.

    def before_moving(self, source: Names, target: Names, *, is_directory: bool) -> None:
        for path in self._below(source, is_directory):
            file = self._files[path]
            if file.readers or file.extent > len(file.kept):
                self.tape.note_move(file.number, target + path[len(source) :])

    def lost(self, path: Names) -> None:
        if (file := self._files.pop(path, None)) is not None:
            file.path = None

    def moved(self, source: Names, target: Names, *, is_directory: bool) -> None:
        self.lost(target)
        for path in self._below(source, is_directory):
            file = self._files.pop(path)
            file.path = target + path[len(source) :]
            self._files[file.path] = file

    def _below(self, top: Names, is_directory: bool) -> list[Names]:
        if is_directory:
            return [path for path in self._files if path[: len(top)] == top]
        return [top] if top in self._files else []

    def _file_at(self, path: Names, number: int) -> _File:
        if number >= self.tape.file_count:
            self.tape.file_count = number + 1
            self.lost(path)
            self._files[path] = _File(number, path, self.tape.contents.pop(number, bytearray()))
        return self._files[path]

    def _keep(self, file: _File, real: Readable, size: int) -> None:
        if size > len(file.kept):
            data = real.read(len(file.kept), size - len(file.kept))
            file.kept += data
            self.tape.note_content(file.number, data)


class _Reader(Readable):
    """Its first `kept` bytes come from the journal. One that a replay opens has no `real` file until it needs one."""

    def __init__(self, files: SeenFiles, file: _File, path: Names, real: Readable | None, kept: int, size: int) -> None:
        self.real = real
        self.in_memory = files.store.in_memory
        self._files, self._file, self._path, self._kept, self._size = files, file, path, kept, size
        file.readers.append(self)

    def size(self) -> int:
        return self._size

    def read(self, offset: int, most: int) -> bytes:
        file, data = self._file, None
        if offset < self._kept:
            return bytes(file.kept[offset : min(offset + most, self._kept)])

        def take() -> list[int]:
            nonlocal data
            data = self._read_now(offset, most)
            return [len(data), zlib.crc32(data)]

        length, checksum = self._files.tape.ask(f"read {self._files.shown(self._path)} at {offset}", take)
        file.extent = max(file.extent, offset + length)
        return self._read_again(offset, length, checksum) if data is None else data

    def close(self) -> None:
        self._file.readers.remove(self)
        if self.real is not None:
            self.real.close()

    def reopen(self, store: Store) -> None:
        """Read on from `store`, unless it has another file under that name."""
        if self._file.path is not None:
            with suppress(OSError):
                found = store.open(self._file.path)
                if not _begins_with(found, self._file.kept):
                    found.close()
                    return
                if self.real is not None:
                    self.real.close()
                self.real = found

    def _read_now(self, offset: int, most: int) -> bytes:
        file = self._file
        if self.real is None:
            self.reopen(self._files.store)
        if self.real is not None:
            return self.real.read(offset, most)
        if len(file.kept) < self._size:
            raise self._changed()
        return bytes(file.kept[offset : offset + most])  # As from a descriptor, after the file has lost its name.

    def _read_again(self, offset: int, length: int, checksum: int) -> bytes:
        file = self._file
        if zlib.crc32(data := bytes(file.kept[offset : offset + length])) == checksum and len(data) == length:
            return data
        for path in (*reversed(self._files.tape.moves.get(file.number, ())), self._path):
            with suppress(OSError), closing(self._files.store.open(path)) as real:
                if zlib.crc32(data := real.read(offset, length)) == checksum and len(data) == length:
                    return data
        raise self._changed()

    def _changed(self) -> Abort:
        return self._files.tape.diverged(f"{self._files.shown(self._path)} has changed since the script read it")


def _begins_with(content: Readable, start: bytearray) -> bool:
    return content.read(0, len(start)) == start
