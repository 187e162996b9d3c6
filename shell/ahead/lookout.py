"""The script's side of reading ahead. While its calls are quick, nothing else in this package is even imported."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Literal, Protocol, TypeAlias, TypeVar

from shell.errors import SIGKILL, Signalled
from shell.state.shell import State
from shell.streams import Null, PipeReader, Stream, Text
from shell.unknown import Unforeseeable

if TYPE_CHECKING:
    from shell.ahead.lead import Lead
    from shell.ahead.scout import Party, Scout
    from shell.context import Command, Context
    from shell.interp.loops import LaterTurns, Loop, Turns
    from shell.interp.processes import Process
    from shell.scheduler import Scheduler

T = TypeVar("T")
#: Where a call stands: the turn of each loop around it. It is the same for a scout as for the script.
Place: TypeAlias = tuple[tuple[int, int], ...]
#: A `filter` is a read that also takes the input which it inherits. No scout goes past a `write`.
Role: TypeAlias = Literal["read", "filter", "write"]

#: A call that takes this many seconds is slow.
SLOW_SECONDS = 0.005
#: For the other stages of a pipeline to start.
_SETTLING_SECONDS = 0.001
#: A snapshot takes microseconds, and may cost a copy of an array. So there are only this many for each slow call.
_SNAPSHOTS = 24


class Reader(Protocol):
    """The host's side of reading ahead."""

    def role(self, name: str) -> Role | None:
        """What the host's command of this name does, if it has one."""

    def command(self, name: str, scout: Scout) -> Command | None:
        """What a scout runs in its place."""

    def turns_allowed(self, calls: int) -> int:
        """How far ahead of the script a scout may be, if a turn makes this many calls."""

    def loop_ended(self, loop: OpenLoop) -> None:
        """The reads that this loop's scouts asked for are of no more use."""


class Lookout:
    """Pass one to `Shell.run` to read ahead. It knows which loops are running, and starts their scouts."""

    def __init__(self, reader: Reader, scout: Scout | None = None) -> None:
        self.reader = reader
        #: The scout whose loops these are, unless they are the script's.
        self.scout = scout
        #: Outermost first.
        self.loops: list[OpenLoop] = []
        #: Whether a call has proved slow.
        self.is_alert = scout is not None
        #: How many more loops get a snapshot of their first turn.
        self.snapshots = _SNAPSHOTS
        #: How many tasks are waiting for a read.
        self.waits = 0
        #: What the scouts share, once there are any.
        self.party: Party | None = None if scout is None else scout.party

    def open(self, process: Process, node: Loop) -> OpenLoop:
        """A loop begins."""
        self.loops.append(loop := OpenLoop(self, process, node))
        return loop

    def place(self, context: Context) -> Place:
        """Where a process stands."""
        turns = tuple((id(loop.node), loop.turn) for loop in self._around(context))
        return turns if self.scout is None else self.scout.place + turns

    def note_slow(self, context: Context) -> None:
        """A call of this process has proved slow, or was worth starting early."""
        self.is_alert, self.snapshots = True, _SNAPSHOTS
        for loop in self.loops:
            loop.is_counting = True
        for loop in self._around(context):
            loop.snapshots = _SNAPSHOTS

    def note_quick(self, context: Context) -> None:
        """A call of this process has proved quick, so the next need not be timed as it waits."""
        for loop in self.loops:
            if loop.snapshot is not None and not loop.snapshots and loop.pid in context.ancestry:
                loop.recall()

    def while_waiting(self, context: Context, wait: Callable[[], T]) -> T:
        """In a detached section: let the scouts work until `wait` returns, and start them if it takes long."""
        scheduler = context.scheduler if self.party is None else self.party.scheduler
        timer = None
        if any(loop.snapshot is not None and loop.lead is None for loop in self.loops):
            timer = scheduler.spawn(lambda: self._start_leads(context, scheduler))
        self.waits += 1
        if self.party is not None:
            self.party.resume()
        try:
            return wait()
        finally:
            self.waits -= 1
            if timer is not None:
                scheduler.interrupt(timer, Signalled(SIGKILL))

    def recall(self) -> None:
        """End all scouts. New ones can start only from a later turn."""
        for loop in self.loops:
            loop.recall()

    def _around(self, context: Context) -> list[OpenLoop]:
        return [loop for loop in self.loops if loop.pid in context.ancestry]

    def _start_leads(self, context: Context, scheduler: Scheduler) -> None:
        with suppress(Signalled):
            scheduler.wait_until(lambda: False, _SETTLING_SECONDS if self.is_alert else SLOW_SECONDS)
            from shell.ahead.lead import Lead
            from shell.ahead.scout import Party

            self.note_slow(context)
            place = self.place(context)
            for loop in reversed(self._around(context)):
                place = place[:-1]
                if loop.snapshot is not None and loop.lead is None:
                    self.party = self.party or Party(self, loop.process)
                    loop.lead = Lead(self.party, loop, place)


class OpenLoop:
    """A loop that is running."""

    __slots__ = ("is_counting", "later", "lead", "lookout", "node", "pid", "process", "snapshot", "snapshots", "turn")
    #: The turns after that of the snapshot.
    later: Turns

    def __init__(self, lookout: Lookout, process: Process, node: Loop) -> None:
        self.lookout = lookout
        self.process = process
        #: That of the process which runs the loop.
        self.pid = process.ancestry[-1]
        self.node = node
        #: Whether it must hear of each turn. Until a call is slow, it hears only of the first two.
        self.is_counting = True
        self.turn = self.snapshots = 0
        #: The shell's state at the start of a turn, from which scouts begin.
        self.snapshot: Snapshot | None = None
        #: What goes through the later turns, once a scout has been started.
        self.lead: Lead | None = None

    def begin_turn(self, later: LaterTurns) -> None:
        """Call while `is_counting`."""
        self.turn += 1
        if self.snapshot is not None:
            if self.lead is not None and self.lead.is_past(self.turn):
                return
            self.recall()
        allowance = self.lookout if self.turn == 1 else self
        if allowance.snapshots:
            allowance.snapshots -= 1
            self.snapshot, self.later = Snapshot(self.process), later()
        else:
            self.is_counting = self.lookout.is_alert

    def recall(self) -> None:
        """End its scouts."""
        if self.lead is not None:
            self.lead.end()
        if self.snapshot is not None:
            self.snapshot.release()
        self.lead = self.snapshot = None

    def close(self) -> None:
        """The loop has ended."""
        lookout = self.lookout
        lookout.loops.remove(self)
        if self.snapshot is not None:
            self.recall()
        if lookout.party is not None and lookout.scout is None:
            lookout.reader.loop_ended(self)


class Snapshot:
    """A shell as it stands, with stand-ins for its descriptors. It leaves no trace in the run, not even a pid."""

    __slots__ = ("ancestry", "release", "session", "state", "streams")

    def __init__(self, process: Process) -> None:
        state = self.state = State.fork(process)
        self.ancestry, self.session = process.ancestry, process.session
        #: Call once no scout has its arrays.
        self.release = state.variables.release
        state.subshell_level, state.traps = process.subshell_level, process.traps
        stand_ins = {stream: _stand_in(stream) for stream in state.descriptors.values()}
        #: Those that the stand-ins are for. By the time of a call, its redirections may hide them.
        self.streams = [*stand_ins]
        for number, stream in state.descriptors.items():
            stream.references -= 1
            state.descriptors[number] = stand_ins[stream]
            stand_ins[stream].references += 1


class StandIn(Stream):
    """Drops what is written. It has the input that had already arrived, and cannot tell what follows."""

    __slots__ = ("is_whole", "queued")

    def __init__(self, stream: Stream) -> None:
        self.buffer, self.position, self.references = stream.buffer, stream.position, 0
        self.queued: list[str] = stream.queued.copy() if isinstance(stream, PipeReader | StandIn) else []
        self.is_whole: bool = stream.is_whole if type(stream) is StandIn else type(stream) is Text

    def fill(self) -> str:
        if not (self.queued or self.is_whole):
            raise Unforeseeable
        text, self.queued = "".join(self.queued), []
        return text

    def write(self, text: str) -> None:
        pass

    def forget(self) -> None:
        """Some of its input may have been taken."""
        self.buffer, self.position, self.queued, self.is_whole = "", 0, [], False


def _stand_in(stream: Stream) -> Stream:
    return type(stream)() if type(stream) in (Null, Stream) else StandIn(stream)
