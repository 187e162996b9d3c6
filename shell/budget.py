"""What one run may spend, and what it has spent so far."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeVar
from weakref import ref

from shell.clock import monotonic
from shell.costs import joined_size, texts_size
from shell.errors import Abort, LimitExceeded
from shell.unknown import Scouting

T = TypeVar("T")

MEGABYTE = 1024 * 1024
_serials = itertools.count()
_STEPS_BETWEEN_CHECKS = 48
_LARGE_ALLOCATION = 64 * 1024
_OVERHEAD_ALLOWANCE = 16 * MEGABYTE


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Bounds on one run, with all its subshells and jobs. Passing any of them ends the run."""

    #: Seconds of wall time.
    timeout: float = 30.0
    #: Commands and loop turns, in awk, sed and bc too.
    max_steps: int = 5_000_000
    #: Jobs and pipeline stages that are alive at once.
    max_jobs: int = 2_000
    #: Bytes in variables, pipes, files and what commands hold.
    max_memory: int = 256 * MEGABYTE
    #: Characters of stdout and stderr together.
    max_output: int = 16 * MEGABYTE
    #: Characters of the script.
    max_script_size: int = MEGABYTE
    #: Levels of nesting in the text, and of nested functions, `eval`s and shells.
    max_depth: int = 100

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if isinstance(value, bool) or not isinstance(value, int | float) or not value >= 0:
                raise ValueError(f"Limits.{field.name} must be a number of 0 or more, not {value!r}")


class Budget:
    """Counts steps, time and memory.

    Memory works like a collector: `charge` only counts down, and when the count runs out an audit asks the
    gauges what is really live. So nothing has to report what it frees.

    *Overhead* is memory that is not a script's data: its syntax tree, the stacks of its jobs, the lines that its
    filters are working on, and its output. Any script has some, so it counts only past an allowance.
    """

    __slots__ = (
        "_batch",
        "_built",
        "_steps",
        "checkpoints",
        "deadline",
        "fuel",
        "gauges",
        "has_large_data",
        "held",
        "limits",
        "offload",
        "overhead",
        "overhead_gauges",
        "preempt",
        "room",
        "scouting",
        "serial",
        "shed",
        "stopped_at",
        "turn_ends",
    )

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        #: Tells this run from every other in the process.
        self.serial = next(_serials)
        #: When the run times out, by `monotonic`.
        self.deadline = monotonic() + limits.timeout
        #: Steps left before the next `refuel`. Hot loops inline `step`.
        self.fuel = self._batch = min(_STEPS_BETWEEN_CHECKS, limits.max_steps)
        #: Bytes left before the next `audit`. Hot paths inline `charge`.
        self.room = limits.max_memory
        #: Each gives the bytes that some part of the run still holds.
        self.gauges: set[Callable[[], int]] = set()
        #: What the open `holding` blocks hold.
        self.held = self.overhead = 0
        #: Like `gauges`, for overhead.
        self.overhead_gauges: set[Callable[[], int]] = set()
        #: Until it has, hot paths need not `charge_join`.
        self.has_large_data = False
        #: Set by the host: lets go of what it can do without, before the run is ended for lack of memory.
        self.shed: Callable[[], None] | None = None
        #: Set by the scheduler: when the running task has had its turn, by `monotonic`.
        self.turn_ends = 0.0
        #: Set by the scheduler: lets other tasks run.
        self.preempt: Callable[[], None] | None = None
        #: Set by the scheduler under an event loop: makes a long call on a thread, and waits for its result.
        self.offload: Callable[[Callable[[], Any]], Any] | None = None
        #: Since the running task was given the thread. A replay finds by it where that task was preempted.
        self.checkpoints = 0
        #: Set once the script has become a scout.
        self.scouting: Scouting | None = None
        #: When the clock was stopped, by `monotonic`, or None while it runs.
        self.stopped_at: float | None = None
        self._steps = 0
        self._built: list[tuple[ref[Any], int]] = []

    def step(self, count: int = 1) -> None:
        """Count commands or loop turns."""
        self.fuel -= count
        if self.fuel < 0:
            self.refuel()

    def refuel(self) -> None:
        """Count the last batch of steps against `max_steps`, start another, and make a `checkpoint`."""
        limits = self.limits
        self._steps += self._batch - self.fuel
        self.fuel = self._batch = 0
        if self._steps > limits.max_steps:
            raise LimitExceeded("max_steps", limits.max_steps, "is a loop missing its way out?")
        # One step over a huge string can be slow, so look at the clock more often when there may be one.
        batch = _STEPS_BETWEEN_CHECKS if limits.max_memory - self.room < 8 * MEGABYTE else 2
        self.fuel = self._batch = min(batch, limits.max_steps - self._steps)
        self.checkpoint()

    def checkpoint(self) -> None:
        """Apply the deadline and let others run. Call it every millisecond or so of work that is not steps."""
        self.checkpoints += 1
        now = monotonic()
        if now > self.deadline and self.stopped_at is None:
            raise self.timed_out()
        if now > self.turn_ends and self.preempt is not None:
            self.preempt()

    def time_left(self) -> float:
        """Seconds until the deadline."""
        return self.deadline - (self.stopped_at or monotonic())

    def timed_out(self) -> Abort:
        """The error to raise at the deadline."""
        return Abort("timeout", f"limit exceeded: timeout ({self.limits.timeout:g} s)", 124)

    def stop_clock(self) -> None:
        """Until `start_clock`, time does not count against the timeout."""
        self.stopped_at = monotonic()

    def start_clock(self) -> None:
        """Let time count again, and move the deadline on by as long as the clock was stopped."""
        if self.stopped_at is not None:
            self.deadline += monotonic() - self.stopped_at
            self.stopped_at = None

    def charge(self, size: int) -> None:
        """Call before allocating about `size` bytes. What stays allocated must also show in a gauge."""
        self.room -= size
        if self.room < 0:
            self.audit(size)
        if size > _LARGE_ALLOCATION:
            self.has_large_data = True
            self.checkpoint()

    def require(self, size: int) -> None:
        """`charge` without a checkpoint, for where chance or a cache decides whether it is called."""
        self.room -= size
        if self.room < 0:
            self.audit(size)

    def charge_join(self, pieces: Sequence[str]) -> None:
        """Call before joining texts that are counted already. One wide character makes all the others as wide."""
        if not all(map(str.isascii, pieces)) and (growth := joined_size(pieces) - texts_size(pieces)) > 0:
            self.charge(growth)

    def joined(self, pieces: list[str]) -> str:
        """`charge_join` and the join. The list is emptied, so that the text is not kept twice."""
        if len(pieces) > 1:
            self.charge_join(pieces)
        text = "".join(pieces)
        pieces.clear()
        return text

    def expect(self, most: int) -> None:
        """Call when the gauges may have grown, by up to `most` bytes."""
        self.room -= most
        if self.room < 0:
            self.audit(0)

    def add_overhead(self, size: int) -> None:
        """Count memory that is not the script's data. Take it off `overhead` if it is freed before the run ends."""
        self.overhead += size
        self.expect(size)

    def build_overhead(self, size: int, build: Callable[[], T]) -> T:
        """Make something that takes `size` bytes. They count as overhead for as long as it lives."""
        try:
            self.add_overhead(size)
            built = build()
        finally:
            self.overhead -= size
        self._built.append((ref(built), size))
        return built

    def audit(self, wanted: int) -> None:
        """Add up the memory that is live, and end the run unless `wanted` more bytes fit."""
        limit = self.limits.max_memory
        least = limit // 64  # Auditing again for every last byte would take longer than the work itself.
        self.room = limit - wanted - self._live_size()
        if self.room < least and self.shed is not None:
            self.shed()
            self.room = limit - wanted - self._live_size()
        if self.room < least:
            raise LimitExceeded("max_memory", limit, "filter the data earlier, or work on less at a time")

    def _live_size(self) -> int:
        self._built = [(built, size) for built, size in self._built if built() is not None]
        overhead = self.overhead + sum(gauge() for gauge in list(self.overhead_gauges))
        overhead += sum(size for _, size in self._built)
        return self.held + sum(gauge() for gauge in list(self.gauges)) + max(0, overhead - _OVERHEAD_ALLOWANCE)

    def gauge(self, live_size: Callable[[], int]) -> Gauge:
        """`with budget.gauge(live_size)`: audits count `live_size()` for the length of the block."""
        return Gauge(self.gauges, live_size)

    def holding(self) -> Holding:
        """`with budget.holding() as hold`: `hold(size)` charges for memory that stays in use until the block ends."""
        return Holding(self)

    def hold_up_to(self, size: int, held: int) -> int:
        """`holding` for hot paths: raise what the caller holds from `held` to `size`. It takes that off `self.held`."""
        self.charge(size - held)
        self.held += size - held
        return size

    def too_deep(self) -> LimitExceeded:
        """The error to raise past `max_depth`."""
        return LimitExceeded("max_depth", self.limits.max_depth, "is a recursion missing its way out?")


class Gauge:
    """A class rather than a generator, since small commands open one on every call."""

    __slots__ = ("gauges", "live_size")

    def __init__(self, gauges: set[Callable[[], int]], live_size: Callable[[], int]) -> None:
        self.gauges = gauges
        self.live_size = live_size

    def __enter__(self) -> None:
        self.gauges.add(self.live_size)

    def __exit__(self, *_: object) -> None:
        self.gauges.discard(self.live_size)


class Holding:
    __slots__ = ("budget", "held")

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.held = 0

    def __enter__(self) -> Callable[[int], None]:
        return self.hold

    def __exit__(self, *_: object) -> None:
        self.budget.held -= self.held

    def hold(self, size: int) -> None:
        self.budget.charge(size)
        self.held += size
        self.budget.held += size
