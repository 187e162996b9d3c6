"""The scout that goes from turn to turn, and starts a follower for each."""

from __future__ import annotations

from itertools import chain, islice
from typing import Any, TypeAlias

from shell.ahead.company import company_of
from shell.ahead.files import ScoutFiles
from shell.ahead.lookout import OpenLoop, Place, Snapshot
from shell.ahead.scout import Party, Scout
from shell.interp.control import Continue
from shell.interp.processes import Process, Run
from shell.syntax import nodes
from shell.unknown import Unforeseeable

#: Each follower gets a copy of the files that the lead has written, so a new lead takes over after this many turns.
_MOST_TURNS = 500
_Start: TypeAlias = tuple[Snapshot, ScoutFiles]


class Lead:
    """It starts in the turn that the script is in, which needs no follower. `place` is where the loop stands."""

    def __init__(self, party: Party, loop: OpenLoop, place: Place) -> None:
        assert loop.snapshot is not None
        self._party, self._loop, self._place, self._later = party, loop, place, loop.later
        #: The turn that it is in, or could not get past.
        self._turn = loop.turn
        self._followers: dict[int, Scout] = {}
        #: By turn: how those begin that only repeat the calls before them, and so may be polling.
        self._repeats: dict[int, _Start] = {}
        self._streams = loop.snapshot.streams
        self._waiters: list[Any] = []
        parent = loop.lookout.scout
        owner = loop if parent is None else parent.owner
        self._scout = Scout(party, loop.snapshot, party.files_of(loop.snapshot), owner, parent)
        self._scout.start(self._run)

    def is_past(self, turn: int) -> bool:
        """The script has come to this turn, and makes whatever reads its follower has not."""
        if (follower := self._followers.pop(turn, None)) is not None:
            follower.end()
        self._repeats.pop(turn, None)
        self._party.scheduler.wake_all(self._waiters)
        return self._turn > turn

    def end(self) -> None:
        for scout in (self._scout, *self._followers.values()):
            scout.end()

    def _run(self, process: Process) -> None:
        party, loop, scout, node = self._party, self._loop, self._scout, self._loop.node
        turn = party.effects(node.body, process)
        changes = [turn, party.effects(node.condition, process)] if isinstance(node, nodes.While) else [turn]
        if not turn.calls or any(each.is_opaque for each in changes) or process.traps.keys() - {"EXIT"}:
            return
        process.traps = {}
        # The script has done part of this turn, and its files show that.
        for effects in (*changes, *company_of(loop.process, self._streams, party)):
            scout.forget_files(effects)
        body, repeated = party.compiled_turn(node), set[int]()
        for _ in islice(chain([None], self._later(process)), _MOST_TURNS):
            while self._turn - loop.turn > party.reader.turns_allowed(turn.calls):
                party.scheduler.wait_among(self._waiters)
            start = Snapshot(process), scout.files.copy()
            scout.begin_turn()
            try:
                self._take_turn(process, body)
            finally:
                if scout.calls_met and not scout.is_over:
                    if self._turn > loop.turn:
                        self._repeats[self._turn] = start
                    repeated &= scout.calls_met
                    if not repeated:  # Unlike polling, a list with equal items goes on to other calls.
                        repeated = scout.calls_met
                        self._start_followers(body, turn.most_calls)
            self._turn += 1
            process.scheduler.pause()

    def _start_followers(self, body: Run, most_calls: float) -> None:
        for turn, start in self._repeats.items():
            follower = self._followers[turn] = Scout(self._party, *start, self._scout.owner, self._scout.parent)
            follower.follow(body, (*self._place, (id(self._loop.node), turn)), most_calls)
        self._repeats.clear()

    def _take_turn(self, process: Process, body: Run) -> None:
        try:
            body(process)
        except Continue as jump:
            if jump.args[0] > 1:
                raise
        except Unforeseeable:
            self._scout.pass_over(process, self._loop.node.body, is_whole_turn=True)
        if self._scout.tasks.has_others():
            raise Unforeseeable
