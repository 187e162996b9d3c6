"""Everything that one shell process holds, and the one place where it is copied."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple, Self, TypeVar

from shell.clock import Moment
from shell.context import Context
from shell.costs import (
    DESCRIPTOR_COST,
    ENTRY_COST,
    FUNCTION_COST,
    JOB_COST,
    SLOT_COST,
    code_size,
    text_size,
    texts_size,
)
from shell.failures import Failure, Mark
from shell.scheduler import Scheduler, Task
from shell.state.settings import DEFAULT_OPTIONS
from shell.state.variables import Variables
from shell.streams import Stream
from shell.syntax import nodes

T = TypeVar("T")
FIRST_PID = 100
_LONG_WORD = 1024
NO_TRAPS: Mapping[str, str] = {}


@dataclass(frozen=True, slots=True)
class Function:
    definition: nodes.FunctionDefinition
    run: Callable[[Any], int]
    #: The file that defined it, for BASH_SOURCE.
    file: str
    exported: bool = False
    readonly: bool = False
    #: After `declare -ft`, it inherits the DEBUG and RETURN traps.
    traced: bool = False


@dataclass(slots=True)
class Frame:
    """A running function or sourced file."""

    #: The function's name, or "source".
    name: str
    file: str
    #: The line that called it.
    line: int
    caller_positional: list[str]
    caller: Frame | None
    #: The command that called it.
    call: nodes.Command | None = None


@dataclass(slots=True)
class Job:
    #: The `n` of `%n`; 0 for a process substitution, which `jobs` and a bare `wait` pass over.
    number: int
    task: Task[int]
    command: nodes.Command
    #: The last signal that `kill` sent it.
    signal: int = 0
    #: Whether a bare `wait` has it, and so will lose its status.
    is_status_lost: bool = False


@dataclass(slots=True)
class Hashed:
    """A program that has been looked for, as `hash` shows it. Subshells share it, so it is never changed."""

    #: The value of PATH that this holds for.
    search_path: object
    file: str
    hits: int


NOTHING_HASHED: Mapping[str, Hashed] = {}


class SecondsOrigin(NamedTuple):
    """When SECONDS was last set, and to what. With no moment, it counts from the start of the run."""

    moment: Moment | None = None
    value: int = 0


class RandomState(NamedTuple):
    """RANDOM's generator."""

    #: The process that seeded it.
    pid: int = 0
    seed: int = 0
    last_drawn: int = 0


class GetoptsPosition(NamedTuple):
    """The OPTIND that `getopts` set, and how far into that argument it is."""

    optind: int = 1
    offset: int = 1


class Exiting(NamedTuple):
    """The process whose EXIT trap is running, and the `$?` from before it, which a bare `exit` there keeps."""

    pid: int = 0
    status: int = 0


class Extras(NamedTuple):
    """State that seldom changes, replaced whole so that a fork need not copy it."""

    script_name: str = "bash"
    #: The file being run; "" under `bash -c`.
    script_file: str = "bash"
    shell_pid: int = FIRST_PID
    last_job_pid: int | None = None
    seconds: SecondsOrigin = SecondsOrigin()
    random: RandomState = RandomState()
    #: `pushd`'s stack, without the working directory.
    directories: tuple[str, ...] = ()
    getopts: GetoptsPosition = GetoptsPosition()
    #: What `trap -p` shows in a subshell that has set no trap of its own.
    parent_traps: Mapping[str, str] = NO_TRAPS
    #: The traps whose handlers are running.
    running_traps: frozenset[str] = frozenset()
    #: The command that was running when the outermost of them began, for BASH_COMMAND.
    trapped_command: nodes.Command | None = None
    exiting: Exiting = Exiting()
    umask: int = 0o022
    #: The tasks of the programs, such as `timeout`'s, that this process descends from.
    leaders: tuple[Task[Any], ...] = ()
    #: The stdin that a `bash` began with, which its background jobs do not share.
    first_stdin: Stream | None = None
    #: The latest command that has both substitutions and redirections, and when it began.
    began: tuple[nodes.Command, Mark] | None = None
    #: In a subshell, the latest failure that the script has tested.
    last_tested: Failure | None = None


class State(Context):
    __slots__ = (
        "arithmetic_nesting",
        "arithmetic_operands",
        "collected",
        "command",
        "depth",
        "extras",
        "frame",
        "functions",
        "hashed",
        "in_program",
        "jobs",
        "loop_depth",
        "options",
        "parent_jobs",
        "pending_signals",
        "pid",
        "pipe_status",
        "positional",
        "sole_command",
        "stage",
        "status",
        "subshell_level",
        "substitution_status",
        "substitutions",
        "tested",
        "trace_level",
        "traps",
        "variables",
        "watched",
    )

    def __init__(self, scheduler: Scheduler, variables: Variables, descriptors: dict[int, Stream], cwd: str) -> None:
        self.scheduler = scheduler
        self.budget = scheduler.budget
        self.cwd = cwd
        self.descriptors = descriptors
        self.argv = [""]
        self.line = 0
        self.command: nodes.Command | None = None
        self.direct_stdin = self.parallel = False
        self.failures = self.complaint = None
        self.ancestry, self.upstream = (FIRST_PID,), ()
        #: The innermost pipeline stage or process substitution that this process runs, or is part of.
        self.stage: nodes.Command | None = None
        self.variables = variables
        self.positional: list[str] = []
        self.functions: dict[str, Function] = {}
        self.options = DEFAULT_OPTIONS
        self.extras = Extras()
        #: Replaced, never changed in place.
        self.traps = NO_TRAPS
        self.hashed = NOTHING_HASHED
        #: Whether a program is running, which in bash would be a process of its own.
        self.in_program = False
        #: The command that this process exists to run, so that a shell that it starts takes its place.
        self.sole_command: nodes.Command | None = None
        self.status = 0
        self.pipe_status: int | list[int] = 0
        #: The status of the last `$(…)`, which becomes that of a command with no name.
        self.substitution_status = 0
        #: Above 0 within a condition, where a failure does not trigger `set -e` or the ERR trap.
        self.tested = 0
        #: Whether anything must happen before each command: a trace, a trap, or a scout's look at its words.
        self.watched = False
        self.frame: Frame | None = None
        #: Nested calls, evals and scripts, against `max_depth`.
        self.depth = 0
        self.loop_depth = 0
        self.subshell_level = 0
        #: How many `$(…)`s deep this is, which `set -x` shows.
        self.trace_level = 0
        #: The expanded `$x`s of the arithmetic expression being evaluated.
        self.arithmetic_operands: Sequence[Any] = ()
        #: How many variables deep that evaluation is.
        self.arithmetic_nesting = 0
        self.pid = FIRST_PID
        #: Jobs by pid: those not yet waited for, the statuses of those that were, and the ones `$(jobs)` shows.
        self.jobs: dict[int, Job] = {}
        self.collected: dict[int, int] = {}
        self.parent_jobs = self.jobs
        self.pending_signals: tuple[str, ...] = ()
        #: The descriptors of the process substitutions that are open.
        self.substitutions: tuple[int, ...] = ()
        for stream in descriptors.values():
            stream.references += 1

    def fork(self) -> Self:
        """A subshell's state. Pair it with `close`."""
        child = object.__new__(type(self))
        child.scheduler = self.scheduler
        child.budget = self.budget
        child.cwd = self.cwd
        child.descriptors = self.descriptors.copy()
        child.argv = self.argv
        child.line = self.line
        child.command = self.command
        child.direct_stdin = False
        child.parallel = self.parallel
        child.failures = self.failures
        child.complaint = None
        child.upstream = self.upstream
        child.stage = self.stage
        child.variables = self.variables.fork()
        child.positional = self.positional.copy()
        child.functions = self.functions.copy()
        child.options = self.options
        child.extras = self.extras
        child.traps = NO_TRAPS
        child.hashed = self.hashed
        child.in_program = False
        child.sole_command = None
        child.status = self.status
        child.pipe_status = self.pipe_status
        child.substitution_status = child.arithmetic_nesting = 0
        child.tested = self.tested
        child.watched = self.watched
        child.frame = self.frame
        child.depth = self.depth
        child.loop_depth = self.loop_depth
        child.subshell_level = self.subshell_level + 1
        child.trace_level = self.trace_level
        child.pid = self.pid
        child.jobs = {}
        child.collected = {}
        child.parent_jobs = self.jobs or self.parent_jobs
        child.arithmetic_operands = child.pending_signals = child.substitutions = ()
        if self.traps:
            child.extras = self.extras._replace(parent_traps=self.traps)
            child.traps = {name: code for name, code in self.traps.items() if not code or self.inherits_trap(name)}
        for stream in child.descriptors.values():
            stream.references += 1
        return child

    def close(self, cause: BaseException | None) -> None:
        self.variables.release()
        for stream in self.descriptors.values():
            if cause is not None:
                stream.abort(cause)
            stream.references -= 1
            if not stream.references:
                stream.close()

    @abstractmethod
    def compile_substitution(self, node: nodes.CommandSubstitution | nodes.ProcessSubstitution) -> Callable[[Any], str]:
        """The interpreter's part in expansion: what gives the text of `$(…)` or the path of `<(…)`."""

    def inherits_trap(self, name: str) -> bool:
        """Whether functions and subshells keep this trap."""
        if name == "ERR":
            return "errtrace" in self.options
        return name in ("DEBUG", "RETURN") and "functrace" in self.options

    def set_option(self, name: str, on: bool) -> None:
        self.set_options(self.options | {name} if on else self.options - {name})

    def set_options(self, options: frozenset[str]) -> None:
        self.options = options
        self.variables.guard_all("allexport" in self.options)
        self.update_watch()

    def update_watch(self) -> None:
        is_traced = "xtrace" in self.options or "DEBUG" in self.traps
        self.watched = bool(is_traced or self.pending_signals or self.budget.scouting)

    def replace_descriptor(self, number: int, stream: Stream | None) -> Stream | None:
        """Point a descriptor at `stream`, or close it. The caller must release or restore what is returned."""
        previous = self.descriptors.pop(number, None)
        if stream is None and number <= 2:
            stream = Stream()
        if stream is not None:
            stream.references += 1
            self.descriptors[number] = stream
        return previous

    def set_descriptor(self, number: int, stream: Stream | None) -> None:
        if (previous := self.replace_descriptor(number, stream)) is not None:
            previous.release()

    def environment(self) -> dict[str, str]:
        variables = self.variables
        return {name: value for name in variables.attributes if (value := variables.exported(name)) is not None}

    def getenv(self, name: str) -> str | None:
        return self.variables.exported(name)

    def frames(self) -> list[Frame]:
        """The running functions and sourced files, innermost first."""
        frames, frame = [], self.frame
        while frame is not None:
            frames.append(frame)
            frame = frame.caller
        return frames

    def current_file(self) -> str:
        return self.frame.file if self.frame else self.extras.script_file

    def report(self, message: str) -> None:
        """Print one of the shell's own complaints."""
        self.complain(self._located(message))

    def warn(self, message: str) -> None:
        self.inform(self._located(f"warning: {message}"))

    def _located(self, message: str) -> str:
        return f"{self.current_file() or self.extras.script_name}: line {self.line}: {message}\n"

    def memory_size(self, seen: set[int]) -> int:
        total = self.variables.memory_size(seen) + FUNCTION_COST * len(self.functions) + JOB_COST * len(self.jobs)
        total += sum(
            DESCRIPTOR_COST + text_size(stream.buffer) * (not stream.seekable) for stream in self.descriptors.values()
        )
        total += ENTRY_COST * len(self.collected) + words_size([*self.traps.values(), *self.extras.directories])
        total += sum(ENTRY_COST + text_size(name) + text_size(entry.file) for name, entry in self.hashed.items())
        for words in (self.positional, *(frame.caller_positional for frame in self.frames())):
            total += SLOT_COST * len(words)
            if words and id(words[-1]) not in seen:
                seen.add(id(words[-1]))
                total += words_size(words)
        return total + self._code_size(seen) + self._arguments_size(seen)

    def _code_size(self, seen: set[int]) -> int:
        """The syntax trees that functions and jobs keep, of which `eval` can make any number."""
        from shell.syntax.printer import unparse, unparse_function

        definitions = _unseen((function.definition for function in self.functions.values()), seen)
        commands = _unseen((job.command for job in self.jobs.values()), seen)
        return sum(map(code_size, chain(map(unparse_function, definitions), map(unparse, commands))))

    def _arguments_size(self, seen: set[int]) -> int:
        """The command's long words. Short ones are left out: most are an array's elements, and counted there."""
        long_words = (word for argv in _unseen([self.argv], seen) for word in argv if len(word) > _LONG_WORD)
        return texts_size(_unseen(long_words, seen))


def _unseen(things: Iterable[T], seen: set[int]) -> Iterator[T]:
    for thing in things:
        if id(thing) not in seen:
            seen.add(id(thing))
            yield thing


def words_size(words: list[str]) -> int:
    return sum(map(text_size, words)) + SLOT_COST * len(words)
