"""A copy of the shell that never guesses. Whatever it does not know raises `Unforeseeable` when it is looked at."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NoReturn, Self, cast

from shell.ahead import programs
from shell.ahead.effects import Effects, certain_substitutions, effects_of, may_fail
from shell.ahead.files import Mounts, ScoutFiles, is_made_up
from shell.ahead.lookout import Lookout, OpenLoop, Place, Snapshot, StandIn
from shell.ahead.tasks import ScoutTasks
from shell.budget import Budget
from shell.clock import ClockKind
from shell.context import Command, Context
from shell.errors import ExpansionError
from shell.expand import words
from shell.failures import Failures
from shell.fs.nodes import OpenFile
from shell.interp import compiler
from shell.interp.loops import Loop
from shell.interp.processes import Process, Run, Session
from shell.randomness import Generator, Randomness
from shell.scheduler import Scheduler
from shell.state.shell import RandomState
from shell.state.special import DEFAULT_PATH
from shell.state.variables import NAMEREF, Value, Variables
from shell.survey import Argument
from shell.syntax import nodes
from shell.unknown import Unforeseeable

_FIXED_DATE = re.compile(r"(?:--date=|-u?d)?(?:\d{4}-\d\d-\d\d|@\d)").match


def _unforeseeable(*_: object) -> NoReturn:
    raise Unforeseeable


def _may_do_more_than_it_says(process: Process) -> bool:
    """Whether the shell is set up so that a command's text does not tell its effects."""
    values = process.variables.values
    return (
        not process.options.isdisjoint(["allexport", "lastpipe", "nullglob"])
        or values.get("PATH") != DEFAULT_PATH
        or ("xtrace" in process.options and re.search(r"[(=`]", str(values.get("PS4"))) is not None)
    )


class _Unknown(int):
    """A variable's value, or an exit status."""

    __bool__ = __str__ = __repr__ = __format__ = _unforeseeable


_UNKNOWN = _Unknown()


class _Values(dict[str, Value]):
    def __getitem__(self, name: str) -> Value:
        return _known(super().__getitem__(name))

    def get(self, name: str, default: Any = None) -> Any:
        return _known(super().get(name, default))

    def copy(self) -> Self:
        return type(self)(super().items())


def _known(value: Value) -> Value:
    if value is _UNKNOWN:
        raise Unforeseeable
    return value


class Party:
    """What all the scouts of a run share."""

    def __init__(self, lookout: Lookout, process: Process) -> None:
        self.reader = lookout.reader
        self.scheduler = process.scheduler
        self.scouts: set[Scout] = set()
        limits = process.budget.limits
        self.budget = Budget(replace(limits, max_memory=limits.max_memory // 4))
        self.budget.preempt, self.budget.offload = self.take_turns, process.budget.offload
        self.budget.gauges.add(self._memory_size)
        self._lookout = lookout
        self._resting: list[Any] = []
        #: By the ids of a node and of the functions. Each entry keeps those alive.
        self._effects: dict[tuple[int, ...], tuple[Effects, object]] = {}
        self._compiled: dict[int, tuple[Any, object]] = {}
        self._mounts = Mounts.of(process.session.fs)

    def resume(self) -> None:
        self.scheduler.wake_all(self._resting)

    def take_turns(self) -> None:
        """At each checkpoint. A scout uses only the time in which the script waits."""
        self.scheduler.budget.checkpoint()
        while not self._lookout.waits:
            self.scheduler.wait_among(self._resting)
        self.budget.deadline = self.scheduler.budget.deadline

    def effects(self, node: nodes.Command, process: Process) -> Effects:
        functions = [function.definition for function in process.functions.values()]
        if (key := (id(node), *map(id, functions))) not in self._effects:
            bodies = {function.name: function.body for function in functions}
            self._effects[key] = effects_of(node, bodies, self.reader.role), (node, functions)
        return self._effects[key][0]

    def compiled(self, node: Any, compile: Callable[[Any], Any]) -> Any:
        if id(node) not in self._compiled:
            self._compiled[id(node)] = compile(node), node
        return self._compiled[id(node)][0]

    def compiled_turn(self, loop: Loop) -> Run:
        """A list's last command gives it its status, and so cannot be passed over. Nothing needs that of a turn."""
        commands = loop.body.commands if isinstance(loop.body, nodes.Sequence) else [loop.body]
        turn = nodes.Sequence([*commands, nodes.Sequence([])])
        return cast(Run, self.compiled(loop, lambda _: compiler.compile_command(turn)))

    def files_of(self, snapshot: Snapshot) -> ScoutFiles:
        """A view of a shell's files, without those that it has open for writing."""
        changing = {stream.file for stream in snapshot.streams if isinstance(stream, OpenFile) and stream.mode != "r"}
        return ScoutFiles(snapshot.session.fs, self.budget, changing, self._mounts)

    def _memory_size(self) -> int:
        seen: set[int] = set()
        shells = sum(process.memory_size(seen) for scout in self.scouts for process in scout.processes.values())
        return shells + sum(scout.files.memory_size() for scout in self.scouts)


class Scout(Session):
    """A lead, or once it is told to `follow`, a follower. The host's commands tell it of each call with `come_to`."""

    def __init__(
        self, party: Party, snapshot: Snapshot, files: ScoutFiles, owner: OpenLoop, parent: Scout | None
    ) -> None:
        original = snapshot.session
        super().__init__(party.budget, original.load_builtin, self, None, {"clock": self})
        party.budget.gauges.discard(self._memory_size)  # The party counts what its scouts share only once.
        self.party, self.parent, self.script = party, parent, original.script
        self.fs = self.files = files
        self.random, files.clock = _Chance(self), self.clock
        #: The script's loop, at whose end the reads that this scout asks for are of no more use.
        self.owner = owner
        #: Its tasks, which end with it.
        self.tasks = ScoutTasks(party.scheduler, party.budget)
        #: A follower's: the turn that it runs.
        self.place: Place = ()
        #: Whether it has been ended.
        self.is_over = False
        #: A lead's: the hashes of the calls that it has come to in this turn.
        self.calls_met: set[int] = set()
        #: A follower's: the calls that it has asked for, and how many its turn can make.
        self._asked: set[tuple[Place, str]] = set()
        self._most_calls = 0.0
        self._is_retrying = self._is_at_call = False
        self._process = self._adopted(snapshot)
        self._descriptors, self._frame = self._process.descriptors.copy(), self._process.frame

    def start(self, work: Callable[[Process], object]) -> None:
        """Run `work` on its copy of the shell, in a task of its own."""

        def run() -> None:
            self.party.take_turns()
            work(self._process)

        self.party.scouts.add(self)
        self._process.task = self.tasks.start(run, lambda: self.party.scouts.discard(self))

    def follow(self, turn: Run, place: Place, most_calls: float) -> None:
        """Run the one turn at `place`, which makes at most `most_calls` calls."""
        self.place, self._most_calls = place, most_calls
        self.lookout, self._process.traps = Lookout(self.party.reader, self), {}
        self.start(turn)

    def begin_turn(self) -> None:
        """Forget the last turn's calls and status."""
        self.calls_met = set()
        self._process.status = self._process.pipe_status = _UNKNOWN

    def end(self) -> None:
        """Stop its tasks, and the scouts that it started."""
        self.is_over = True
        if self.lookout is not None:
            self.lookout.recall()
        self.tasks.end()

    def come_to(self, call: str, context: Context) -> Place:
        """Where this call stands, if it is to be started. `call` has its name and all that it sends."""
        if self.lookout is None:
            self._is_at_call = True
            self.calls_met.add(hash(call))
            raise Unforeseeable
        asked = self.lookout.place(context), call
        is_repeated = any(asked in scout._asked for scout in self._lineage()) and not self._is_retrying
        if is_repeated or self.is_over or is_made_up(call):
            raise Unforeseeable
        self._asked.add(asked)
        return asked[0]

    def await_result(self, context: Context, wait: Callable[[], object]) -> None:
        """Call `wait`, unless the turn has no later call that could need the result."""
        if len(self._asked) >= self._most_calls:
            self.end()
            raise Unforeseeable
        assert self.lookout is not None
        self.lookout.while_waiting(context, wait)
        self.lookout.note_slow(context)

    def pass_over(self, process: Process, node: nodes.Command, *, is_whole_turn: bool = False) -> None:
        """Forget all that a command may change, if the script is sure to go on after it."""
        if self.is_over or process is not self._process or process.descriptors != self._descriptors:
            raise Unforeseeable
        self.tasks.end_others()
        effects, variables = self.party.effects(node, process), process.variables
        if (
            effects.is_opaque
            or effects.is_barrier
            or (effects.may_continue and not is_whole_turn)
            or (effects.declares and process.frame is not self._frame)
            or ("errexit" in process.options and not process.tested and may_fail(node))
            or _may_do_more_than_it_says(process)
            or (effects.assigned and any(flags & NAMEREF for flags in variables.attributes.values()))
        ):
            raise Unforeseeable
        may_read_input = effects.reads_input or not all(map(self._names_files, effects.inputs))
        variables.values.update(dict.fromkeys(effects.assigned, _UNKNOWN))
        for name in effects.arrays:
            variables.attributes.setdefault(name, 0)  # So that `a=1` looks at it, and does not just replace it.
        self.forget_files(effects)
        for stream in process.descriptors.values() if may_read_input else ():
            if type(stream) is StandIn:
                stream.forget()
        process.status = process.pipe_status = _UNKNOWN
        process.extras = process.extras._replace(random=RandomState())
        if effects.calls and not self._is_at_call:
            self._make_calls_within(process, node, effects)
        self._is_at_call = False

    def forget_files(self, effects: Effects) -> None:
        """Treat as unknown the files that a command with these effects may change."""
        if effects.changes_any_file:
            self.files.forget_all()
        for target in effects.files:
            try:
                paths = [*map(self._process.path, self._expanded(target))]
            except (Unforeseeable, ExpansionError):
                self.files.forget_all()
            else:
                for path in paths:
                    self.files.forget(path)

    def get(self, name: str) -> Command | None:
        """It is its own `Commands`."""
        return self.party.reader.command(name, self)

    def read(self, kind: ClockKind, system_ns: int) -> int:
        """It is its own `Clock`. `date -d` reads that even for a date which does not depend on it."""
        argv = self.running_command()
        if argv[0] != "date" or not any(map(_FIXED_DATE, argv)):
            raise Unforeseeable
        return system_ns

    def running_command(self) -> list[str]:
        """The name and arguments of the command that the current task is running."""
        task = self.party.scheduler.current
        return next(process.argv for process in reversed(self.processes.values()) if process.task is task)

    def _make_calls_within(self, process: Process, node: nodes.Command, effects: Effects) -> None:
        """In `total=$(( $total + $(get) ))` the call is known, although the command is not."""
        is_follower, calls = self.lookout is not None, 0
        self._is_retrying = True
        try:
            for each in certain_substitutions(node, lambda part: self.party.effects(part, process)):
                calls += self.party.effects(each.body, process).calls
                with suppress(*[] if is_follower else [Unforeseeable]):
                    self.party.compiled(each, process.compile_substitution)(process)
        finally:
            self._is_retrying = False
        self.tasks.end_others()
        self.forget_files(effects)
        process.status = _UNKNOWN
        if is_follower and calls < effects.calls:  # The calls of a turn stay in their order.
            raise Unforeseeable

    def _names_files(self, operand: Argument) -> bool:
        try:
            names = self._expanded(operand)
        except (Unforeseeable, ExpansionError):
            return not programs.may_vanish(operand)
        return bool(names) and not programs.names_stdin(names) and not any(name.startswith("-") for name in names)

    def _expanded(self, argument: Argument) -> list[str]:
        if isinstance(argument, str):
            return [argument]
        expand = self.party.compiled(argument.word, lambda word: words.compile_list([word]))
        return cast(list[str], expand(self._process))

    def _lineage(self) -> Iterator[Scout]:
        scout: Scout | None = self
        while scout is not None:
            yield scout
            scout = scout.parent

    def _adopted(self, snapshot: Snapshot) -> Process:
        process, variables = snapshot.state, snapshot.state.variables
        process.session, process.ancestry, process.upstream = self, snapshot.ancestry, ()
        process.scheduler, process.budget = cast(Scheduler, self.tasks), self.budget
        process.variables = Variables(_Values(variables.values), variables.attributes)
        process.variables.scopes = variables.scopes
        process.set_options(process.options)
        process.status = process.pipe_status = _UNKNOWN
        process.extras = process.extras._replace(random=RandomState(), leaders=(), began=None, last_tested=None)
        process.parent_jobs = {}
        if process.failures is not None:
            process.failures = Failures(process.failures.is_essential)
            process.failures.live = self.processes
        self.last_pid = max(process.ancestry)
        self.processes[process.pid] = process
        return process


class _Chance(Randomness):
    def __init__(self, scout: Scout) -> None:
        self._scout = scout

    def bytes(self, size: int) -> NoReturn:
        raise Unforeseeable

    def generator(self) -> Generator:
        if self._scout.running_command()[0] != "mktemp":
            raise Unforeseeable
        return cast("Generator", self._scout.files.made_up_names)
