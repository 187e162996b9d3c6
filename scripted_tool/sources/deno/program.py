"""A tool's code as Deno runs it: a private copy, beside a cache of its own."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from threading import Lock

from scripted_tool.sources.deno.scratch import Scratch, delete, walk

_HERE = Path(__file__).parent
_SUPPORT = "shinkai-local-support.ts"
_FIND_RUN = b'\n;export const unexportedRun$ = typeof run === "function" ? run : undefined;\n'
#: Where Deno keeps localStorage and the Cache API, which need no grant. A file in its place turns both off.
_WEB_STORAGE = "location_data"
LARGEST_CACHE = 128 * 1024**2


class Installed:
    def __init__(self, files: Mapping[str, bytes], entry: str) -> None:
        self.scratch = Scratch()
        top = Path(self.scratch.path)
        self.runner, self.code, self.cache = top / "runner.js", top / "code", top / "cache"
        self.entry = self.code / entry
        support = (_HERE / _SUPPORT).read_bytes()
        contents = {self.code / name: content for name, content in files.items()} | {
            self.entry: files[entry] + _FIND_RUN,
            self.code / _SUPPORT: support,
            self.entry.with_name(_SUPPORT): support,
            self.runner: (_HERE / "runner.js").read_bytes(),
            self.cache / _WEB_STORAGE: b"",
        }
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

    def is_whole(self) -> bool:
        return self.scratch.is_usable() and self.entry.exists() and (self.cache / _WEB_STORAGE).is_file()

    def trim_cache(self) -> bool:
        """Empty the cache if it is too large, and say whether it was. Every module that a tool imports adds to it."""
        if sum(status.st_size for _, status in walk(str(self.cache))) <= LARGEST_CACHE:
            return False
        for path in self.cache.iterdir():
            if path.name != _WEB_STORAGE:
                delete(str(path))
        return True


class Program:
    """The code is as it was when loaded, so nothing that a script does to the folder changes the tool."""

    def __init__(self, files: Mapping[str, bytes], entry: str) -> None:
        self._files = files
        self._entry = entry
        self._lock = Lock()
        self._installed: Installed | None = None

    def installed(self) -> Installed:
        with self._lock:
            if self._installed is None or not self._installed.is_whole():
                self._installed = Installed(self._files, self._entry)
            return self._installed
