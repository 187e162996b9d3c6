"""Simulated processes: forking, running in a child, signals, and what all the processes of a run share."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self, TypeAlias, TypedDict

from shell.budget import Budget
from shell.clock import Clock, RunClock
from shell.context import Commands, JqObserver
from shell.errors import SIGKILL, ExpansionError, Signalled
from shell.failures import FailedStatus, Failures, Hold, hold
from shell.fs import HOME, FileSystem
from shell.interp import failing, invocation, programs, scouting, signals, substitutions, traps
from shell.interp.control import Exit, Jump, Return
from shell.randomness import Randomness, Seed
from shell.scheduler import Scheduler, Task
from shell.state.shell import FIRST_PID, State
from shell.state.variables import Variables
from shell.streams import Stream
from shell.syntax import nodes
from shell.unknown import Scouting, Unforeseeable, UnknownBranch, UnknownInput

if TYPE_CHECKING:
    from shell.ahead.lookout import Lookout

#: A compiled command. It sets `$?` and also returns it.
Run: TypeAlias = Callable[["Process"], int]
Builtin: TypeAlias = Callable[["Process", list[str]], int]
OnFailure: TypeAlias = Callable[["Process", int], None]

_SUBSHELLS_PER_STACK = 8


class Hooks(TypedDict, total=False):
    """The host's part in one run."""

    #: Decides each time that the script sees. By default it sees the system's.
    clock: Clock | None
    #: The same seed gives the same random numbers, in any process. By default they cannot be predicted.
    seed: Seed | None
    #: Fills the file system, when the script first needs it.
    prepare_files: Callable[[FileSystem], None] | None
    #: Told of each failure, and of whether the script tests it.
    failures: Failures | None
    #: Given the line and the filter of each jq command that reads JSON, and whether it has `-e`.
    observe_jq: Callable[[int, str, bool], JqObserver] | None
    #: Told of each loop, so that the host can read ahead in it.
    lookout: Lookout | None


class Session:
    """What the processes of one run share."""

    def __init__(
        self,
        budget: Budget,
        load_builtin: Callable[[str], Builtin | None],
        commands: Commands,
        not_found: Callable[[str], str] | None,
        hooks: Hooks,
    ) -> None:
        self.budget = budget
        self.load_builtin = load_builtin
        self.commands = commands
        self.not_found = not_found
        self.hooks = hooks
        #: The time as the script sees it.
        self.clock = RunClock(hooks.get("clock"))
        #: What starts scouts, if the run reads ahead.
        self.lookout = hooks.get("lookout")
        #: The text of the script that the host sent.
        self.script = nodes.Script([], "")
        #: What runs each builtin, host command and program of ours that this run has used.
        self.resolved: dict[str, Builtin] = {}
        #: The live ones, by pid.
        self.processes: dict[int, Process] = {}
        #: The stages that could not be waited for.
        self.streaming: set[int] = set()
        #: The pid that was given out last.
        self.last_pid = FIRST_PID
        self.budget.gauges.add(self._memory_size)

    @cached_property
    def random(self) -> Randomness:
        """The run's random numbers."""
        return Randomness(self.hooks.get("seed"))

    @cached_property
    def fs(self) -> FileSystem:
        """The run's files."""
        fs = FileSystem(self.budget, self.clock, self.random)
        programs.install(fs)
        self.budget.gauges.add(fs.memory_size)
        if (prepare := self.hooks.get("prepare_files")) is not None:
            prepare(fs)
        return fs

    def pass_over(self, process: Process, node: nodes.Command) -> None:
        """A scout may be able to go on after a command that it cannot run."""
        raise Unforeseeable

    def _memory_size(self) -> int:
        seen: set[int] = set()
        return sum(process.memory_size(seen) for process in self.processes.values())


class Process(State):
    __slots__ = ("session", "task")
    session: Session
    #: The task that it runs in: its own, or its parent's while the parent waits for it.
    task: Task[Any]

    @classmethod
    def first(
        cls, session: Session, scheduler: Scheduler, variables: Variables, descriptors: dict[int, Stream]
    ) -> Self:
        process = cls(scheduler, Variables(variables.values.copy(), variables.attributes.copy()), descriptors, HOME)
        process.session = session
        session.processes[process.pid] = process
        process.task = scheduler.current
        process.failures = failures = session.hooks.get("failures")
        if failures is not None:
            failures.live = session.processes
            session.budget.gauges.add(failures.memory_size)
        return process

    def fork(self) -> Self:
        child = super().fork()
        session = child.session = self.session
        child.task = self.task
        child.pid = session.last_pid = session.last_pid + 1
        child.ancestry = (*self.ancestry, child.pid)
        session.processes[child.pid] = child
        return child

    def run_to_exit(self, body: Run) -> int:
        """Run `body` as the whole life of this process: then its EXIT trap runs and its descriptors close."""
        cause = None
        try:
            try:
                deep = self.subshell_level % _SUBSHELLS_PER_STACK == _SUBSHELLS_PER_STACK - 1
                status = self.scheduler.on_fresh_stack(partial(body, self)) if deep else body(self)
            except Jump as jump:
                status = jump.args[0] if isinstance(jump, Exit | Return) else 0
            except ExpansionError as error:
                self.report(error.message)
                status = 1
            except (UnknownBranch, UnknownInput):
                return scouting.end_process(self)
            except Signalled as signal:
                if self.traps and signal.number != SIGKILL:
                    traps.on_exit(self, self.status)
                if signal.ends(self.pid):
                    return failing.killed(self, signal)
                raise
            if self.complaint is not None:
                status = failing.concluded(self, status)
            return traps.on_exit(self, status) if self.traps else status
        except BaseException as error:
            cause = error
            raise
        finally:
            del self.session.processes[self.pid]
            self.close(cause)

    def run_as_task(self, body: Run, on_failure: OnFailure | None = None) -> int:
        try:
            status = self.run_to_exit(body)
        except Signalled as signal:
            status = failing.killed(self, signal)
        if on_failure is not None and type(status) is FailedStatus:
            on_failure(self, status)
        return status

    def spawn(self, body: Run, on_failure: OnFailure | None = None) -> Task[int]:
        """Like `run_to_exit`, as a task of its own. `on_failure` may hold a failure for whoever takes the status."""
        task = self.task = self.scheduler.spawn(partial(self.run_as_task, body, on_failure))
        return task

    @property
    def fs(self) -> FileSystem:
        """The run's files."""
        fs = self.session.fs
        fs.umask = self.extras.umask
        return fs

    @property
    def clock(self) -> RunClock:
        return self.session.clock

    @property
    def random(self) -> Randomness:
        return self.session.random

    def jq_observer(self, program: str, is_test: bool) -> JqObserver | None:
        observe = self.session.hooks.get("observe_jq")
        return observe(self.line, program, is_test) if observe else None

    def which(self, name: str) -> str | None:
        return programs.find(self, name)

    def start(
        self,
        argv: Sequence[str],
        *,
        stdin: Stream | None = None,
        stdout: Stream | None = None,
        environment: Mapping[str, str] | None = None,
        cwd: str | None = None,
        parallel: bool = False,
    ) -> Task[int]:
        self.budget.step()
        child = self.fork()
        for number, stream in enumerate((stdin, stdout)):
            if stream is not None:
                child.set_descriptor(number, stream)
        child.direct_stdin = self.direct_stdin and stdin is None
        child.parallel |= parallel
        child.sole_command = child.command
        child.cwd = cwd or self.cwd
        if environment is not None:
            programs.replace_environment(child, environment)
        return child.spawn(lambda process: invocation.run_as_leader(process, list(argv)), _hold_for_starter)

    def await_upstream(self) -> None:
        session = self.session
        for pid in self.upstream:
            stage = session.processes.get(pid)
            if stage and pid not in session.streaming and not self.scheduler.join_unless_stalled(stage.task):
                session.streaming.update(self.upstream)

    def begin_scouting(self, progress: Scouting) -> None:
        self.budget.scouting = progress
        for process in self.session.processes.values():
            process.update_watch()
        self.scheduler.wake_everyone()

    def met_closed_pipe(self, status: int) -> int:
        return failing.met_closed_pipe(self, status)

    def signal(self, child: Task[int], number: int) -> None:
        signals.send_to_family(self, child, number)

    def compile_substitution(self, node: nodes.CommandSubstitution | nodes.ProcessSubstitution) -> Callable[[Any], str]:
        if isinstance(node, nodes.CommandSubstitution):
            return substitutions.compile_command_substitution(node)
        return substitutions.compile_process_substitution(node)


def _hold_for_starter(child: Process, status: int) -> None:
    """xargs goes on after a child has failed. It may only if the script is going to learn of that."""
    starter = child.session.processes.get(child.ancestry[-2])
    if starter is not None:
        beside: float = child.ancestry[-1]
        if starter.argv[0].rpartition("/")[2] == "xargs":
            beside = float("inf") if failing.is_status_tested(starter) else 0
        hold(status, Hold(child.ancestry[-2], beside))
