"""The ids of runs that must not run again, at 16 bytes each."""

from __future__ import annotations

from collections import defaultdict
from struct import Struct

from scripted_tool.durable.backend import RunKey

#: A fingerprint, and when it expires.
_ENTRY = Struct("8sd")


class SpentIds:
    """Add them in the order in which they expire."""

    def __init__(self) -> None:
        self.size = 0
        self._buckets: dict[int, bytearray] = defaultdict(bytearray)

    def add(self, key: RunKey, expires: float) -> None:
        bucket, fingerprint = self._place(key)
        bucket += _ENTRY.pack(fingerprint, expires)
        self.size += _ENTRY.size

    def expiry(self, key: RunKey) -> float | None:
        if not self.size:
            return None
        bucket, fingerprint = self._place(key)
        at = bucket.find(fingerprint)
        return None if at < 0 else float(_ENTRY.unpack_from(bucket, at)[1])

    def discard(self, key: RunKey) -> None:
        bucket, fingerprint = self._place(key)
        if (at := bucket.find(fingerprint)) >= 0:
            self._remove(bucket, at)

    def purge(self, now: float) -> None:
        for bucket in self._buckets.values():
            while bucket and _ENTRY.unpack_from(bucket)[1] <= now:
                self._remove(bucket, 0)

    def _place(self, key: RunKey) -> tuple[bytearray, bytes]:
        from hashlib import sha256

        digest = sha256(ascii(key).encode()).digest()
        return self._buckets[digest[-1]], digest[:8]

    def _remove(self, bucket: bytearray, at: int) -> None:
        del bucket[at : at + _ENTRY.size]
        self.size -= _ENTRY.size
