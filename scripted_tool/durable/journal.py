"""All that a run has seen of the world, so that it can be run again up to where it stopped.

Greenlets cannot be stored, so a run resumes by replay. The shell's `Timeline` makes its tasks take the same turns.
Each *channel* here is then read in the order in which it was written: the clock, the input, the lasting files.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from scripted_tool.durable.snapshot import packed, unpacked
from shell import Abort

T = TypeVar("T")
_ENTRY_SIZE = 16


class Journal:
    """Entries are JSON data, and never None. It is stored as *segments*: what was noted between two commits."""

    def __init__(self, segments: Iterable[bytes], bound: int) -> None:
        #: Makes what has been noted durable, if the store is a lasting one. It raises `Abort` if that fails.
        self.commit: Callable[[], None] = lambda: None
        #: Whether the running task is off the timeline, as in a callback, so that replay would not repeat what it does.
        self.is_detached: Callable[[], bool] = lambda: False
        #: From a pause on, and in a preview: nothing is noted, and nothing lasting may change.
        self.is_frozen = False
        #: About how many bytes the entries take, before compression.
        self.size = 0
        self.bound = bound
        self._recorded: dict[str, deque[Any]] = {}
        self._new: dict[str, list[Any]] = {}
        #: An earlier attempt passed its own bound, which may have been another, and so left entries out.
        self.has_gaps = False
        self._segment_count = 0
        for segment in map(unpacked, segments):
            self._segment_count += 1
            if segment["number"] != self._segment_count:
                raise ValueError("part of its journal is missing")
            self.size = segment["size"]
            self.has_gaps |= "gaps" in segment
            for channel, entries in segment["channels"].items():
                self._recorded.setdefault(channel, deque()).extend(entries)

    @property
    def is_full(self) -> bool:
        """Past its bound it keeps only what is `essential`, and can no longer be replayed."""
        return self.size > self.bound

    def room(self) -> int:
        return self.bound - self.size

    def recall(self, channel: str) -> Any:
        """The next entry from an earlier attempt, or None once there are no more."""
        entries = self._recorded.get(channel)
        return entries.popleft() if entries else None

    def recall_all(self, channel: str) -> Iterable[Any]:
        return self._recorded.pop(channel, ())

    def has_more(self, channel: str) -> bool:
        return bool(self._recorded.get(channel))

    def unread_channels(self) -> list[str]:
        return [channel for channel, entries in self._recorded.items() if entries]

    def note(self, channel: str, entry: Any, size: int = 0, *, essential: bool = False) -> None:
        """`size` is that of any long text in it. `entry` may be a function, called only if the journal is stored."""
        if essential or not self.is_frozen:
            self.size += size + _ENTRY_SIZE
            if essential or self.size <= self.bound:
                self._new.setdefault(channel, []).append(entry)

    def observe(self, channel: str, take: Callable[[], T]) -> T:
        """What `take` gave in an earlier attempt, or else what it gives now."""
        if self.is_detached():
            return take()
        entry: T | None = self.recall(channel)
        if entry is None:
            self.note(channel, entry := take())
        return entry

    def take_segment(self) -> Callable[[], bytes]:
        """What has been noted since the last call. Packing it is left to the caller, who may have a thread for that."""
        self._segment_count += 1
        number, size, new, self._new = self._segment_count, self.size, self._new, {}
        # A run pauses only while all is kept, though what it notes of the pause may pass the bound.
        gaps = {"gaps": True} if self.is_full and not self.is_frozen else {}

        def pack() -> bytes:
            channels = {name: [each() if callable(each) else each for each in entries] for name, entries in new.items()}
            return packed({"number": number, "size": size, "channels": channels, **gaps})

        return pack


def diverged(reason: str) -> Abort:
    return Abort("diverged", reason, 70)
