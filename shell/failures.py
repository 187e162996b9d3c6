"""Which commands of a run have failed, and whether the script tested that. Only a host that passes `Failures` has this.

A failure starts out untested. It rides on the exit status, as a `FailedStatus`, and so travels just as a status does
in bash: out of `x=$(…)`, a function, a pipeline or `wait ID`. Whatever branches on a status calls `test`.

Meanwhile other processes run. A failure stands in the way of them all, unless it is *held*: its process has ended,
and a pipeline, `wait` or `xargs` is yet to take the status. Then it may still be tested, and so is only in the way of
the processes that come after it.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self, TypeAlias

from shell.costs import OBJECT_COST

#: The pids of a process's ancestors, oldest first, and then its own.
Ancestry: TypeAlias = tuple[int, ...]

#: What keeps a failure's status from a plain `|| …`.
Obstacle: TypeAlias = Literal[
    "answer",  # It would pass for a "no": `[ 1.5 -gt 1 ]`.
    "closed pipe",  # It is the early end of a stage: `… | head`.
    "given up",  # `x=$(failing || exit)`
    "job",  # `failing &`
    "piped stderr",  # `failing 2>&1 | head`
    "piped to answer",  # `failing | grep x`
    "process substitution",  # `<(failing)`
    "substitution",  # `echo "$(failing)"`, `local x=$(failing)`
]

_LONGEST_MESSAGE = 200
#: Of failures that are untested and not held, only the latest few can still be reached by a status.
_MOST_LOOSE = 64


class Hold(NamedTuple):
    #: The process that will take the status.
    holder: int
    #: Its children up to this pid run beside the failure, and not after it.
    beside: float


@dataclass(eq=False, slots=True)
class Failure:
    """One command that failed, which the script may yet test."""

    #: Its place among the run's failures, from 1.
    number: int
    #: The command's line in the script.
    line: int
    #: The first line of what the command said.
    message: str
    #: The process in which it failed, and those above it.
    ancestry: Ancestry
    #: Where it said that.
    stderr: object
    #: False if that is /dev/null.
    is_shown: bool
    #: What kept the script's test from counting, if anything did.
    obstacle: Obstacle | None = None
    #: Set while it is in the way of only some of the processes that run side by side.
    hold: Hold | None = None
    #: Whether its process is being killed, and so has no status for it yet.
    is_interrupted: bool = False
    #: For the host to set, on one that it will sometimes overlook.
    is_excusable: bool = False

    def can_be_tested(self) -> bool:
        """False if it would pass for a "no", as an error in `grep` does."""
        return self.obstacle not in ("answer", "piped to answer")


class FailedStatus(int):
    """An exit status that carries failures. It is 0 only after `failing 2>&1 | grep …`."""

    failures: tuple[Failure, ...]

    @classmethod
    def of(cls, status: int, failures: Iterable[Failure]) -> Self:
        failed = cls(status)
        failed.failures = tuple(failures)
        return failed


def carried(status: int) -> tuple[Failure, ...]:
    """The failures that ride on an exit status."""
    return status.failures if type(status) is FailedStatus else ()


def passed_on(status: int, *sources: int) -> int:
    """`status`, carrying whatever the statuses that it was made from carry."""
    failures = [failure for source in sources for failure in carried(source)]
    return FailedStatus.of(status, failures) if failures else status


def hold(status: int, held: Hold | None) -> None:
    """Hold what `status` carries, or with None let it go."""
    for failure in carried(status):
        failure.hold = held if failure.can_be_tested() else None


def failed_at_last(midway: int, status: int, failed_status: int) -> int:
    """The status of a command that may have failed midway. If it has, `failed_status` stands in for a 0."""
    if not carried(midway):
        return status
    hold(midway, None)
    return passed_on(status or failed_status, midway)


def obstruct(status: int, obstacle: Obstacle) -> None:
    for failure in carried(status):
        failure.obstacle = failure.obstacle or obstacle


class Mark(NamedTuple):
    """A point in a run."""

    failures: int
    last_pid: int


class Failures:
    """Pass one to `Shell.run`, for that run alone. It departs from bash: a failure fails its pipeline.

    `is_essential` says which of the host's commands must not be skipped in silence, as when `head` ends a loop.
    """

    __slots__ = ("_lost", "_sweep_at", "_untested", "count", "is_essential", "kept_files", "live")

    def __init__(self, is_essential: Callable[[str], bool]) -> None:
        self.is_essential = is_essential
        #: How many there have been, tested or not.
        self.count = 0
        #: The lasting files that kept their old content, by the names that the script used.
        self.kept_files: dict[str, None] = {}
        #: The pids of the processes that are running.
        self.live: Container[int] = ()
        self._untested: dict[Failure, None] = {}
        #: The first that can no longer be tested, once there are too many to keep.
        self._lost: Failure | None = None
        self._sweep_at = 2 * _MOST_LOOSE

    def add(self, line: int, message: str, ancestry: Ancestry, stderr: object, *, is_shown: bool) -> Failure:
        """Note a new failure, which is untested until its status reaches `test`."""
        if len(self._untested) > self._sweep_at:
            self._sweep()
        self.count += 1
        first_line = message.lstrip("\n")[:_LONGEST_MESSAGE].partition("\n")[0]
        failure = Failure(self.count, line, first_line, ancestry, stderr, is_shown)
        self._untested[failure] = None
        return failure

    def test(self, status: int) -> None:
        """The script has looked at this status, so the failures that it carries are dealt with."""
        for failure in carried(status):
            if failure.can_be_tested():
                self._untested.pop(failure, None)

    def is_tested(self, failure: Failure) -> bool:
        """Whether the script has dealt with it."""
        return failure not in self._untested and failure is not self._lost

    def reopen(self, failure: Failure) -> None:
        """It was tested only to give up, so it is for the reader of the missing output to test again."""
        if self.is_tested(failure):
            failure.obstacle, failure.hold = "given up", None
            self._untested[failure] = None

    def untested(self) -> list[Failure]:
        """Oldest first."""
        return [self._lost, *self._untested] if self._lost else [*self._untested]

    def before(self, ancestry: Ancestry) -> list[Failure]:
        """The untested failures that are in a process's way."""
        if self._lost is None and not self._untested:
            return []
        return [failure for failure in self.untested() if self.is_before(failure, ancestry)]

    def is_before(self, failure: Failure, ancestry: Ancestry) -> bool:
        """Whether it is in a process's way. One in a job beside that process is not."""
        held = failure.hold
        if held is None or held.holder not in self.live or ancestry[-1] == held.holder:
            return True
        return held.holder in ancestry and child_of(held.holder, ancestry) > held.beside

    def memory_size(self) -> int:
        """About how many bytes the untested ones take."""
        return (OBJECT_COST + _LONGEST_MESSAGE) * len(self._untested)

    def _sweep(self) -> None:
        for failure in [each for each in self._untested if each.hold is None and not each.is_excusable][:-_MOST_LOOSE]:
            self._lost = self._lost or failure
            del self._untested[failure]
        self._sweep_at = 2 * max(_MOST_LOOSE, len(self._untested))


def child_of(pid: int, ancestry: Ancestry) -> int:
    return ancestry[ancestry.index(pid) + 1]


class Veto:
    """Decides, when a lasting file that was opened with truncation is closed, whether it keeps its old content."""

    __slots__ = ("_ancestry", "_failures", "_name", "_upstream", "has_failed", "since")

    def __init__(self, failures: Failures, name: str, ancestry: Ancestry, upstream: tuple[int, ...]) -> None:
        self._failures = failures
        self._name = name
        self._ancestry = ancestry
        self._upstream = upstream
        #: If the file is one command's stdout: when that command began.
        self.since: Mark | None = None
        self.has_failed = False

    def command_ended_badly(self) -> None:
        """In `f() { failing || return; }; f > file` the failure is tested, and the output is still no good."""
        self.has_failed = self.since is not None and self._failures.count > self.since.failures

    def applies(self) -> bool:
        if self.has_failed or any(map(self._spoils, self._failures.untested())):
            self._failures.kept_files[self._name] = None
            return True
        return False

    def _spoils(self, failure: Failure) -> bool:
        if any(pid in failure.ancestry for pid in self._upstream):
            return self._failures.is_before(failure, self._ancestry)
        pid, since = self._ancestry[-1], self.since
        if since is None or failure.number <= since.failures or pid not in failure.ancestry:
            return False
        return failure.ancestry[-1] == pid or child_of(pid, failure.ancestry) > since.last_pid
