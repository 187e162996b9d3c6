"""What a call did to the script's files, as data.

A replay runs no callback. So the callback changes nothing itself: its outcome carries the changes, and every attempt
makes them afterwards, as the script would.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from scripted_tool.definition import FILES
from shell import Directory, FileSystem


class FileChange(NamedTuple):
    kind: Literal["write", "append", "set_mode", "make_directory", "remove"]
    path: str
    #: The text to write, with bytes as surrogate escapes. It can be read more than once.
    blocks: Iterable[str] = ()
    #: Of the text, in bytes.
    size: int = 0
    mode: int = 0

    def as_data(self) -> list[Any]:
        return [*self._replace(blocks=list(self.blocks))]

    def make(self, fs: FileSystem) -> None:
        fs.budget.checkpoint()
        if self.kind == "make_directory":
            fs.make_directories(self.path)
        elif self.kind == "set_mode":
            fs.stat(self.path).set_mode(self.mode)
        elif self.kind == "remove":
            node = fs.find(self.path)
            # A folder stays if it has something in it that the tool never saw.
            if node is not None and not (isinstance(node, Directory) and node.names()):
                fs.remove(self.path)
        else:
            with fs.open(self.path, "a" if self.kind == "append" else "w") as stream:
                for block in self.blocks:
                    fs.budget.checkpoint()
                    stream.write(block)


def saving(files: dict[str, bytes]) -> list[FileChange]:
    """For the files in a result."""
    writes = [
        FileChange("write", path, [data.decode("utf-8", "surrogateescape")], len(data)) for path, data in files.items()
    ]
    return [FileChange("make_directory", FILES), *writes]
