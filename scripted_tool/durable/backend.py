"""What a `RunStore` needs of the place where runs are kept."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal, NamedTuple, Protocol, TypeAlias

RunState: TypeAlias = Literal["running", "paused", "ended"]
#: Values that the `state` and the key's fields must have.
Filters: TypeAlias = Mapping[str, str | None]


class RunBusy(Exception):
    """The run is live in another process or thread."""


class RunNotFound(LookupError):
    """No run has this id under this tool's name, workspace and owner."""


class StoreError(Exception):
    """The store could not be read or written, or the run has passed to another process."""


class RunKey(NamedTuple):
    """A run is found only under all four."""

    name: str
    workspace: str | None
    owner: str | None
    run_id: str


class Row(NamedTuple):
    """A run without its journal. Times are seconds since 1970."""

    key: RunKey
    state: RunState
    #: Random, and replaced by each claim and commit. Each of those names the epoch that it expects to find.
    epoch: int
    script: str
    #: A snapshot, unless it is running.
    result: bytes | None
    created: float
    updated: float
    expires: float
    #: That of the store that wrote it, since a process with other settings may be the one to expire it.
    result_ttl: float


class Backend(Protocol):
    """Each method is thread-safe, makes at most one commit, and fails with `StoreError`.

    Locks say who may run. Epochs say who may write, since a lock can be lost without its holder knowing.
    """

    def lock(self, key: RunKey) -> bool:
        """Exclude other stores until `unlock`, or until this process dies. False if one of them has the lock."""

    def unlock(self, key: RunKey) -> None: ...

    def locked(self, keys: list[RunKey]) -> set[RunKey]:
        """Those that another store has locked. It may include this one's."""

    def load(self, key: RunKey) -> Row | None: ...

    def find(self, filters: Filters) -> list[Row]: ...

    def segments(self, key: RunKey) -> list[bytes]: ...

    def save(self, row: Row, epoch: int | None, segment: bytes | None = None) -> bool:
        """Replace the row if it is at `epoch`, or with None add it, and say whether that was done.

        `segment` joins the journal. An ended row loses its journal.
        """

    def remove(self, row: Row) -> bool:
        """Delete the run if it is still at this row's epoch."""

    def purge(self, now: float, limit: int) -> int:
        """Delete up to `limit` ended runs whose time is up, and count them."""

    def overdue(self, now: float, limit: int) -> list[Row]:
        """Up to `limit` runs that have not ended, and whose time is up."""

    def reset_after_fork(self) -> None: ...

    def close(self) -> None: ...
