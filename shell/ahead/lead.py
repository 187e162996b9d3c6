"""The scout that goes from turn to turn, and starts a follower for each."""

from __future__ import annotations

from itertools import chain, islice
from typing import Any

from shell.ahead.company import company_of
from shell.ahead.lookout import OpenLoop, Place, Snapshot
from shell.ahead.scout import Party, Scout
from shell.interp.control import Continue
from shell.interp.processes import Process, Run
from shell.syntax import nodes
from shell.unknown import Unforeseeable

#: Each follower gets a copy of the files that the lead has written, so a new lead takes over after this many turns.
_MOST_TURNS = 500


class Lead:
    """It starts in the turn that the script is in, which needs no follower. `place` is where the loop stands."""

    def __init__(self, party: Party, loop: OpenLoop, place: Place) -> None:
        assert loop.snapshot is not None
        self._party, self._loop, self._place, self._later = party, loop, place, loop.later
        #: The turn that it is in, or could not get past.
        self._turn = loop.turn
        self._followers: dict[int, Scout] = {}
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
        body, earlier = party.compiled_turn(node), set[int]()
        for _ in islice(chain([None], self._later(process)), _MOST_TURNS):
            while self._turn - loop.turn > party.reader.turns_allowed(turn.calls):
                party.scheduler.wait_among(self._waiters)
            start = Snapshot(process), scout.files.copy()
            scout.begin_turn()
            try:
                self._take_turn(process, body)
            finally:
                is_polling = not earlier.isdisjoint(scout.calls_met)
                if self._turn > loop.turn and scout.has_met_call and not (is_polling or scout.is_over):
                    follower = self._followers[self._turn] = Scout(party, *start, scout.owner, scout.parent)
                    place = (*self._place, (id(node), self._turn))
                    follower.follow(body, place, turn.most_calls)
            if is_polling:
                return
            earlier |= scout.calls_met
            self._turn += 1
            process.scheduler.pause()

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
