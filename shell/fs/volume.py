"""One run's use of a store. What it writes waits in drafts, which it sees at once and others see only whole."""

from __future__ import annotations

import errno
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass

from shell.budget import Budget
from shell.clock import system_time
from shell.costs import ENTRY_COST
from shell.fs.nodes import OpenMode
from shell.fs.store import BLOCK_SIZE, Change, Content, Info, MemoryContent, Names, Readable, Store, StoreAccess, Usage
from shell.streams import os_error

#: Empty files take up room too.
MOST_ENTRIES = 100_000
#: Descriptors are the host's, and all runs share them.
_MOST_OPEN = 256
#: Each step of a path is opened afresh, so a look-up takes the square of its depth.
_DEEPEST = 100


@dataclass(eq=False, slots=True)
class Draft:
    """A file that is open for writing."""

    path: Names
    content: Content
    mode: int
    #: Whether `content` is what to add to the file, rather than all of it.
    is_tail: bool
    #: The size of the file that it replaces.
    frees: int
    size: int = 0
    mtime: float | None = None
    writers: int = 0
    #: Why a write failed. The draft is then not whole, and is never published.
    failure: OSError | None = None
    #: Whether `content` came from the store. A short tail waits in memory instead.
    staged: bool = False

    def excess(self, growth: int = 0) -> int:
        return max(0, self.size + growth - self.frees)


class Volume:
    """One run's view of a store, with its unpublished drafts. `quota` is in bytes, and None makes it read-only."""

    def __init__(self, store: StoreAccess, budget: Budget, quota: int | None) -> None:
        self.store = store
        self.budget = budget
        self.quota = quota
        self._drafts: dict[Names, Draft] = {}
        #: Drafts whose file was removed while it was open.
        self._orphans: set[Draft] = set()
        self._readers: set[Readable] = set()
        self._last_usage: int | None = None
        budget.gauges.add(self._memory_size)

    def close(self) -> None:
        """Drop whatever is not yet published."""
        for content in (*self._readers, *(draft.content for draft in self._all_drafts())):
            content.close()
        self._drafts, self._orphans, self._readers = {}, set(), set()
        self.store.close()

    def info(self, path: Names) -> Info | None:
        """What the script sees at a path: its own draft, or else what the store has."""
        if len(path) > _DEEPEST:
            raise os_error(errno.ENAMETOOLONG)
        draft = self._drafts.get(path)
        if draft is None:
            return self.store.info(path)
        kept = self.store.info(path) if draft.is_tail else None
        return Info("file", draft.mode, draft.mtime or system_time(), draft.size + (kept.size if kept else 0), object())

    def names(self, path: Names) -> list[str]:
        """A directory's entries, drafts included, sorted."""
        names = {*self.store.names(path), *(each[-1] for each in self._drafts if each[:-1] == path)}
        self.budget.charge(ENTRY_COST * len(names))
        return sorted(names)

    def room(self) -> int:
        """How many more bytes fit."""
        self.require_writable()
        return (self.quota or 0) - self.store.used() - self._pending()

    def start_reading(self, path: Names) -> Readable:
        """Pass the result to `stop_reading`."""
        self._require_descriptor()
        draft = self._drafts.get(path)
        if draft is not None and draft.is_tail:
            self._publish(draft)
        content = self.store.open(path) if draft is None or draft.is_tail else draft.content.share()
        if not content.in_memory:
            self._readers.add(content)
        return content

    def stop_reading(self, content: Readable) -> None:
        """Close what `start_reading` gave."""
        if content in self._readers:
            self._readers.remove(content)
            content.close()

    def blocks(self, path: Names) -> Iterator[bytes]:
        """A file as the script would read it. Unlike reading, this publishes nothing."""
        draft = self._drafts.get(path)
        with ExitStack() as opened:
            parts: list[Readable] = [] if draft is None else [opened.enter_context(closing(draft.content.share()))]
            if draft is None or (draft.is_tail and self.store.info(path) is not None):
                parts.insert(0, opened.enter_context(closing(self.store.open(path))))
            for part in parts:
                for block in part.blocks():
                    self.budget.checkpoint()
                    yield block

    def start_writing(self, path: Names, how: OpenMode, mode: int) -> Draft:
        """Pass the result to `stop_writing`."""
        draft = self._drafts.get(path) or self._new_draft(path, how, mode)
        draft.writers += 1
        try:
            if how == "w":
                self._restart(draft)
            elif how == "r+" and draft.is_tail:
                self._fill_from_file(draft)
        except BaseException:
            self.stop_writing(draft, whole=False)
            raise
        return draft

    def write(self, draft: Draft, offset: int, data: bytes) -> None:
        """Write to a draft at an offset in bytes. After one write has failed, the draft is never published."""
        if draft.failure is not None:
            raise draft.failure
        growth = max(0, offset + len(data) - draft.size)
        try:
            self._reserve(draft, growth)
            if not draft.staged and draft.size + growth > BLOCK_SIZE:
                self._stage(draft)
            if draft.content.in_memory:
                self.budget.charge(growth)
            draft.content.write(offset, data)
        except OSError as error:
            draft.failure = error
            raise
        draft.size += growth
        draft.mtime = None

    def stop_writing(self, draft: Draft, *, whole: bool) -> None:
        """Close what `start_writing` gave. The draft is published only if every writer says that it is `whole`."""
        draft.writers -= 1
        if not whole:
            draft.failure = draft.failure or os_error(errno.EINTR)
        try:
            if draft.failure is None and self._drafts.get(draft.path) is draft and (draft.is_tail or not draft.writers):
                self._publish(draft)
        finally:
            if not draft.writers and draft in self._all_drafts():
                if draft not in self._orphans:
                    del self._drafts[draft.path]
                self._orphans.discard(draft)
                draft.content.close()

    def make_directory(self, path: Names, mode: int) -> None:
        """Make a directory, within the quota."""
        self._create(path, lambda store: store.make_directory(path, mode))

    def make_link(self, path: Names, target: str) -> None:
        """Make a symbolic link, within the quota."""
        self._create(path, lambda store: store.make_link(path, target))

    def remove(self, path: Names) -> None:
        """Remove an entry. A draft of it is then never published."""

        def make(store: Store, usage: Usage) -> None:
            old = store.info(path)
            store.remove(path)
            _forget(usage, old)

        if not self._is_only_drafted(path):
            self._apply(Change("remove", path, make))
        self._orphan(path)

    def rename(self, source: Names, target: Names) -> None:
        """Move an entry, with any drafts below it."""

        def make(store: Store, usage: Usage) -> None:
            old = store.info(target)
            store.rename(source, target)
            _forget(usage, old)

        if len(target) > len(source) and len(target) + self._height(source) > _DEEPEST:
            raise os_error(errno.ENAMETOOLONG)
        if self._is_only_drafted(source):
            self._drafts[source].is_tail = False
            self._stage(self._drafts[source])
        else:
            self._apply(Change("rename", source, make, new_path=target))
        self._orphan(target)
        for path in [path for path in self._drafts if path[: len(source)] == source]:
            draft = self._drafts.pop(path)
            draft.path = target + path[len(source) :]
            self._drafts[draft.path] = draft

    def set_mode(self, path: Names, mode: int) -> None:
        """Change the permission bits of an entry and of its draft."""
        if (draft := self._drafts.get(path)) is not None:
            draft.mode = mode
        if not self._is_only_drafted(path):
            self._apply(Change("adjust", path, lambda store, _: store.set_mode(path, mode)))

    def set_mtime(self, path: Names, mtime: float) -> None:
        """Set the time of an entry or its draft, in seconds since 1970."""
        if (draft := self._drafts.get(path)) is not None:
            draft.mtime = mtime
        else:
            self._store_mtime(path, mtime)

    def require_writable(self) -> None:
        """Raise `OSError` if it is read-only."""
        if self.quota is None:
            raise os_error(errno.EROFS)

    def _apply(self, change: Change) -> None:
        self.require_writable()
        self._last_usage = self.store.apply(change)

    def _create(self, path: Names, create: Callable[[Store], None]) -> None:
        def make(store: Store, usage: Usage) -> None:
            if store.info(path) is not None:
                raise os_error(errno.EEXIST)
            self._require_room(usage, 0, 1)
            create(store)
            usage.entries += 1

        self._apply(Change("create", path, make))

    def _store_mtime(self, path: Names, mtime: float) -> None:
        self._apply(Change("adjust", path, lambda store, _: store.set_mtime(path, mtime)))

    def _is_only_drafted(self, path: Names) -> bool:
        return path in self._drafts and self.store.info(path) is None

    def _height(self, top: Names) -> int:
        deepest, pending = 0, [top]
        while pending:
            self.budget.checkpoint()
            path = pending.pop()
            deepest = max(deepest, len(path))
            if (info := self.info(path)) is not None and info.kind == "directory":
                pending.extend((*path, name) for name in self.names(path))
        return deepest - len(top)

    def _new_draft(self, path: Names, how: OpenMode, mode: int) -> Draft:
        self.require_writable()
        self._require_descriptor()
        self.store.check_writable(path, in_place=how != "w")
        draft = self._drafts[path] = Draft(path, MemoryContent(), mode, is_tail=True, frees=0)
        return draft

    def _restart(self, draft: Draft) -> None:
        old = self.store.info(draft.path)
        self._stage(draft)
        draft.content.clear()
        draft.is_tail, draft.size, draft.frees, draft.failure = False, 0, old.size if old else 0, None

    def _fill_from_file(self, draft: Draft) -> None:
        self._publish(draft)
        with closing(self.store.open(draft.path)) as old:
            self._restart(draft)
            for block in old.blocks():
                self.write(draft, draft.size, block)
                self.budget.checkpoint()

    def _stage(self, draft: Draft) -> None:
        if not draft.staged:
            waiting = draft.content.read(0, draft.size)
            draft.content, draft.staged = self.store.draft(), True
            draft.content.write(0, waiting)

    def _publish(self, draft: Draft) -> None:
        def make(store: Store, usage: Usage) -> None:
            old = store.info(draft.path)
            if old is not None and old.kind != "file":
                raise os_error(errno.EEXIST)
            growth = draft.size - (old.size if old and not draft.is_tail else 0)
            self._require_room(usage, growth, old is None)
            if old is None or not draft.is_tail:
                self._stage(draft)
                store.publish(draft.path, draft.content, draft.mode)
            elif draft.size:
                store.append(draft.path, draft.content)
            usage.size += growth
            usage.entries += old is None

        if draft.failure is not None:
            raise draft.failure
        if draft.frees:
            draft.content.flush()
        if draft.size or not draft.is_tail or self._is_only_drafted(draft.path):
            self._apply(Change("append" if draft.is_tail else "replace", draft.path, make, draft.content))
        if draft.mtime is not None:
            with suppress(FileNotFoundError):  # Another run has just removed it.
                self._store_mtime(draft.path, draft.mtime)
        if draft.is_tail:
            draft.content.close()
            draft.content, draft.size, draft.staged = MemoryContent(), 0, False

    def _reserve(self, draft: Draft, growth: int) -> None:
        """Refuse a write that would not fit. Publishing checks again, since other runs write too."""
        needed = self._pending() - draft.excess() + draft.excess(growth)
        if self._last_usage is None or self._last_usage + needed > (self.quota or 0):
            self._last_usage = self.store.used()
            self._require_room(Usage(self._last_usage), needed, 0)

    def _require_room(self, usage: Usage, size: int, entries: int) -> None:
        if size > 0 and usage.size + size > (self.quota or 0):
            raise OSError(errno.EDQUOT, f"Disk quota exceeded ({self.quota:,} bytes)")
        if entries and usage.entries >= MOST_ENTRIES:
            raise OSError(errno.EDQUOT, f"Disk quota exceeded ({MOST_ENTRIES:,} files)")

    def _require_descriptor(self) -> None:
        if len(self._drafts) + len(self._orphans) + len(self._readers) >= _MOST_OPEN:
            raise os_error(errno.EMFILE)

    def _orphan(self, path: Names) -> None:
        if (draft := self._drafts.pop(path, None)) is not None:
            draft.frees = 0
            self._orphans.add(draft)

    def _all_drafts(self) -> list[Draft]:
        return [*self._drafts.values(), *self._orphans]

    def _pending(self) -> int:
        return sum(draft.excess() for draft in self._all_drafts())

    def _memory_size(self) -> int:
        return sum(draft.size for draft in self._all_drafts() if draft.content.in_memory)


def _forget(usage: Usage, old: Info | None) -> None:
    if old is not None:
        usage.size -= old.size
        usage.entries -= 1
