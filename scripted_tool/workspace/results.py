"""`/results`: what recent runs fetched, and output that was cut, so that nothing is fetched twice."""

from __future__ import annotations

import errno
import os
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from itertools import count
from threading import Lock
from typing import NamedTuple, NoReturn

from scripted_tool.durable.journal import Journal
from scripted_tool.result import SMALLEST_TEXT_LIMIT, ScriptResult
from scripted_tool.support.text import shown
from shell import Change, Info, MemoryContent, Names, Readable, StoreAccess, random_id, system_time

RESULTS = "/results"
RESULTS_QUOTA = 16 * 1024**2
_INDEX = "index"
_MOST_FILES = 1000
_PARAMS_WIDTH = 300
_NOTE_WIDTH = 100
_CHANNEL = "results"


class Kept(NamedTuple):
    name: str
    #: The tool and its parameters, or the stream.
    origin: str
    text: str
    #: In bytes.
    size: int
    mtime: float


class RecentResults:
    """One workspace's. The oldest give way. Each owner sees only their own, as a tool may answer each differently."""

    def __init__(self, quota: int) -> None:
        self.quota = quota
        self._files: deque[tuple[str | None, Kept]] = deque()
        self._size = 0
        self._lock = Lock()
        self._numbers = count(1)
        # A name that a model remembers from before a restart must not lead to another result.
        self._tag = random_id(2)

    def of(self, owner: str | None) -> list[Kept]:
        with self._lock:
            return [file for whose, file in self._files if whose == owner]

    def keep(self, result: ScriptResult, owner: str | None) -> list[str]:
        """Gives the notes that tell the model of it."""
        calls = [call for call in result.calls if call.status == "ok" and call.output and not call.is_unused]
        whole = [call for call in calls if not call.is_output_cut][-_MOST_FILES:]
        paths = [
            self._add(owner, call.name, f"{call.name}\t{shown(call.params, _PARAMS_WIDTH)}", call.output)
            for call in whole
        ]
        notes = []
        if any(paths) and not result.success:
            which = "results" if sum(map(bool, paths)) == len(calls) else "results, as far as they fit,"
            notes.append(f"rather than call again, read this script's {which} from the files listed in {RESULTS}/index")
        for stream, text in _cut_output(replace(result, notes=result.notes + notes)):
            if path := self._add(owner, stream, f"{stream}\t", text):
                notes.append(f"the next script can read all of this {stream} in {path}")
        return notes

    def _add(self, owner: str | None, label: str, origin: str, text: str) -> str | None:
        size = len(text if text.isascii() else _as_bytes(text))
        if size > self.quota:
            return None
        with self._lock:
            name = f"{next(self._numbers):05}-{label}-{self._tag}.{'json' if text[0] in '[{' else 'txt'}"
            self._files.append((owner, Kept(name, origin, text, size, system_time())))
            self._size += size
            while self._size > self.quota or len(self._files) > _MOST_FILES:
                self._size -= self._files.popleft()[1].size
        return f"{RESULTS}/{name}"


def _cut_output(result: ScriptResult) -> Iterator[tuple[str, str]]:
    stdout, stderr, limit = result.readable_stdout or result.stdout, result.stderr, result.text_limit
    if len(stdout) + len(stderr) < limit // 16:
        return
    text = result.text()
    # Repeated errors are folded, and a failed call's is told elsewhere without the tool's name.
    if len(stderr) > limit or any(line.split(": ", 1)[-1] not in text for line in set(stderr.split("\n"))):
        yield "stderr", stderr
        text = result.text(max(limit - _NOTE_WIDTH, SMALLEST_TEXT_LIMIT))
    if stdout.strip() not in text:
        yield "stdout", stdout


class ResultsView(StoreAccess):
    """`/results` as one run sees it: read-only, and as it was when the run first looked.

    That goes into the journal whole: the run may resume in another process, or after the files have given way.
    """

    def __init__(self, recent: RecentResults, owner: str | None, journal: Journal | None) -> None:
        self._recent = recent
        self._owner = owner
        self._journal = journal
        self._seen: list[Kept] | None = None
        for files in journal.recall_all(_CHANNEL) if journal else ():
            self._seen = [Kept(*file) for file in files]

    @property
    def is_shown(self) -> bool:
        """A run that had them still does, wherever it resumes."""
        return self._recent.quota > 0 or self._seen is not None

    def snapshot(self) -> list[Kept]:
        if self._seen is None:
            self._seen = files = self._recent.of(self._owner)
            if self._journal is not None:
                size = sum(file.size + len(file.origin) for file in files)
                while files and size > self._journal.room() // 2:  # Or the run could no longer pause.
                    size -= files[0].size + len(files.pop(0).origin)
                self._journal.note(_CHANNEL, [list(file) for file in files], size)
        return self._seen

    def text_at(self, path: str) -> str | None:
        file = self._files.get(path.removeprefix(f"{RESULTS}/")) if path.startswith(f"{RESULTS}/") else None
        return file and file.text

    @cached_property
    def _files(self) -> dict[str, Kept]:
        files = self.snapshot()
        text = "".join(f"{RESULTS}/{file.name}\t{file.origin}\n" for file in files)
        index = Kept(_INDEX, "", text, len(_as_bytes(text)), files[-1].mtime if files else 0)
        return {file.name: file for file in (*files, index)}

    def info(self, path: Names) -> Info | None:
        if not path:
            return Info("directory", 0o755, 0)
        file = self._files.get("/".join(path))
        # The volume is what is read-only, so that a copy can be changed.
        return file and Info("file", 0o644, float(file.mtime), file.size, file.name)

    def names(self, path: Names) -> list[str]:
        return list(self._files)

    def open(self, path: Names) -> Readable:
        content = MemoryContent()
        content.write(0, _as_bytes(self._files[path[0]].text))
        return content

    def used(self) -> int:
        return 0

    def close(self) -> None:
        pass

    def check_writable(self, path: Names, *, in_place: bool) -> NoReturn:
        _refuse()

    def draft(self) -> NoReturn:
        _refuse()

    def apply(self, change: Change) -> NoReturn:
        _refuse()


def _refuse() -> NoReturn:
    raise OSError(errno.EROFS, os.strerror(errno.EROFS))


def _as_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
