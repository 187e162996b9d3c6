"""A store as a run that may be replayed sees it: the same again, and changed once.

A change is noted as its intent, which is committed before it is made, and then as its outcome. So after a crash only
the last can lack an outcome, and the store shows whether it was made. Once the journal is frozen, changes go to an
overlay. A task that is off the timeline looks past the journal, and must change nothing.
"""

from __future__ import annotations

from contextlib import closing
from functools import partial
from typing import Any

from scripted_tool.workspace.seen import SeenFiles
from scripted_tool.workspace.tape import Tape
from shell import Budget, Change, Content, Info, Names, OverlayStore, Readable, Store, StoreAccess


class JournalledStore(StoreAccess):
    """`top` is where the script sees it."""

    def __init__(self, store: Store, top: str, tape: Tape, budget: Budget) -> None:
        self._store = store
        self._tape = tape
        self._journal = tape.journal
        self._budget = budget
        self._seen = SeenFiles(store, top, tape)
        self._shown = self._seen.shown
        self._overlay: OverlayStore | None = None

    def info(self, path: Names) -> Info | None:
        if (store := self._unjournalled()) is not None:
            return store.info(path)
        info = None

        def take() -> list[Any] | None:
            nonlocal info
            return _as_data(info := self._store.info(path))

        data = self._tape.ask(f"look at {self._shown(path)}", take)
        if info is not None or data is None:
            return info
        kind, mode, mtime, size, target = data
        return Info(kind, mode, float(mtime), size, object(), target)

    def names(self, path: Names) -> list[str]:
        if (store := self._unjournalled()) is not None:
            return store.names(path)
        return list(self._tape.ask(f"list {self._shown(path)}", partial(self._store.names, path)))

    def open(self, path: Names) -> Readable:
        return (self._unjournalled() or self._seen).open(path)

    def check_writable(self, path: Names, *, in_place: bool) -> None:
        if (store := self._unjournalled()) is not None:
            store.check_writable(path, in_place=in_place)
        else:
            self._tape.ask(f"write {self._shown(path)}", partial(self._store.check_writable, path, in_place=in_place))

    def draft(self) -> Content:
        return (self._unjournalled() or self._store).draft()

    def used(self) -> int:
        if (store := self._unjournalled()) is not None:
            return store.used()
        return int(self._tape.ask(f"measure {self._shown(())}", self._store.used))

    def apply(self, change: Change) -> int:
        if self._journal.is_frozen:
            return self._overlaid().apply(change)
        assert not self._journal.is_detached(), "a replay would not repeat this change"
        tape, path = self._tape, change.path
        is_repeated = tape.is_replaying
        intent = f"{change.kind} {self._shown(path)}"
        if change.kind == "rename":
            intent += f" to {self._shown(change.new_path)}"
        before = tape.ask(intent, lambda: _as_data(self._store.info(path)))
        is_directory = before is not None and before[0] == "directory"

        def make() -> int:
            if is_repeated and self._was_made(change, before):
                return self._store.used()
            if change.kind in ("replace", "remove"):
                self._seen.before_losing(path)
            elif change.kind == "rename":
                self._seen.before_losing(change.new_path)
                self._seen.before_moving(path, change.new_path, is_directory=is_directory)
            tape.commit()
            return self._store.apply(change)

        used: int = tape.ask("outcome", make)
        if is_repeated:
            self._store.count_from(used)
        if change.kind in ("replace", "remove"):
            self._seen.lost(path)
        elif change.kind == "rename":
            self._seen.moved(path, change.new_path, is_directory=is_directory)
        return used

    def close(self) -> None:
        if self._overlay is not None:
            self._overlay.close()
        self._store.close()

    def _unjournalled(self) -> Store | None:
        if self._journal.is_frozen:
            return self._overlaid()
        return self._store if self._journal.is_detached() else None

    def _overlaid(self) -> Store:
        if self._overlay is None:
            self._overlay = OverlayStore(self._store, self._budget)
            self._seen.reopen(self._overlay)
        return self._overlay

    def _was_made(self, change: Change, before: list[Any] | None) -> bool:
        """Of the change that a process was making when it died. Others may have changed the file since."""
        now = _as_data(self._store.info(change.path))
        if now == before or change.kind == "adjust":
            return False
        if change.kind == "create":
            return before is None
        if change.content is None:
            if now is None or before is None:
                return now is None
        elif now is not None and now[0] == "file":
            with closing(self._store.open(change.path)) as file:
                if change.kind == "replace":
                    if _holds(file, 0, change.content):
                        return True
                elif file.size() >= (start := before[3] if before else 0):
                    return _holds(file, start, change.content) or _holds_later(file, start, change.content)
        shown = self._shown(change.path)
        raise self._tape.diverged(f"its process died while changing {shown}, which has been changed again since")


def _as_data(info: Info | None) -> list[Any] | None:
    return info and [info.kind, info.mode, info.mtime, info.size, info.target]


def _holds(file: Readable, offset: int, content: Readable) -> bool:
    for block in content.blocks():
        if file.read(offset, len(block)) != block:
            return False
        offset += len(block)
    return True


def _holds_later(file: Readable, offset: int, content: Readable) -> bool:
    """Another run may have appended first."""
    start = content.read(0, 4096)
    for block in file.blocks(offset):
        window, found = block + file.read(offset + len(block), len(start)), -1
        while (found := window.find(start, found + 1)) >= 0:
            if _holds(file, offset + found, content):
                return True
        offset += len(block)
    return False
