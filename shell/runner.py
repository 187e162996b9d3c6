"""One run from start to end: parse, execute in a fresh shell, and turn every kind of ending into a result."""

from __future__ import annotations

import logging
import re
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from types import MappingProxyType
from typing import Literal, Unpack

from shell import builtins
from shell.budget import Budget, Limits
from shell.context import Commands, Context
from shell.costs import character_size
from shell.errors import Abort, ErrorKind, LimitExceeded, ParseError
from shell.fs import HOME
from shell.interp.processes import Hooks, Process, Session
from shell.interp.scripts import run_main
from shell.scheduler import Pending, Scheduler
from shell.sharing.errands import INPUT_THREADS
from shell.sharing.hosts import require_asyncio, require_working_threads
from shell.state.special import DEFAULT_ENVIRONMENT, initial_variables
from shell.streams import Null, Stream, to_bytes
from shell.syntax import as_saved, parse
from shell.syntax.nodes import Script
from shell.text.single_bytes import has_stray_bytes
from shell.timeline import Timeline

StreamName = Literal["stdout", "stderr"]
_FENCE = "```"
_SURROGATE = re.compile("[\ud800-\udfff]")
_OUTPUT_BLOCK = 64 * 1024
#: Output with bytes that are not UTF-8 is copied several times on its way into a result.
_BINARY_WIDTH = 16


@dataclass(frozen=True, slots=True)
class RunError:
    """Why a run was refused or cut short."""

    #: The cause, for a program to test.
    kind: ErrorKind
    #: The cause, for a model or a person to read.
    message: str


@dataclass(frozen=True, slots=True)
class Result:
    """What a script printed, and how it ended."""

    #: It is kept however the run ended. Bytes that are not UTF-8 are U+FFFD.
    stdout: str
    #: It ends with the `error`'s message, if there is one.
    stderr: str
    #: The script's exit status; or 124 at the timeout, and 125 at another limit.
    exit_code: int
    #: Why the run was refused or cut short, if it was.
    error: RunError | None = None
    #: `stdout` with a surrogate escape, in place of U+FFFD, for each byte that is not UTF-8.
    exact_stdout: str = field(default="", repr=False, compare=False)


class RunOptions(Hooks, total=False):
    """The keywords of `Shell.run` and `Shell.arun`."""

    #: In place of the shell's own.
    limits: Limits | None
    #: The host's commands for this run, in place of the shell's own.
    commands: Commands
    #: The script's input, or its pieces. An iterator may block: it is read on a thread, and only as needed.
    stdin: str | Iterable[str] | None
    #: Sees the parsed script before anything runs, and may raise `Abort` to refuse it.
    before: Callable[[Context, Script], None] | None
    #: Notes the order in which tasks run, or repeats one that was noted.
    timeline: Timeline | None
    #: Sees each piece of output as it is written.
    on_output: Callable[[StreamName, bytes], None] | None


class Shell:
    """A sandboxed bash. Each script runs in a fresh shell. Safe to share between threads and tasks.

    Args:
        commands: The host's own commands, by name.
        env: Variables that are exported to every script.
        limits: The limits of each run that is not given others.
        not_found: Given the name of an unknown command, words the advice for it.

    >>> Shell(env={"WHO": "world"}).run('echo "hello $WHO" | tr a-z A-Z').stdout
    'HELLO WORLD\\n'
    """

    def __init__(
        self,
        *,
        commands: Commands | None = None,
        env: Mapping[str, str] | None = None,
        limits: Limits | None = None,
        not_found: Callable[[str], str] | None = None,
    ) -> None:
        #: The host's own commands.
        self.commands: Commands = {} if commands is None else commands
        #: The variables that the host exports to scripts.
        self.env: Mapping[str, str] = MappingProxyType(dict(env or {}))
        self._variables = initial_variables({**DEFAULT_ENVIRONMENT, **self.env}, HOME)
        #: The limits of each run that is not given others.
        self.limits = limits or Limits()
        self.not_found = not_found

    def run(self, script: str, **options: Unpack[RunOptions]) -> Result:
        """Run a script to its end. Nothing in the script makes this raise."""
        require_working_threads()
        run = _Run(self, script, options)
        try:
            return run.result(run.scheduler.run(run.main))
        except (Abort, Exception) as error:
            return run.failure(error)

    async def arun(self, script: str, **options: Unpack[RunOptions]) -> Result:
        """`run` for an event loop, which it does not block."""
        require_asyncio()
        run = _Run(self, script, options)
        try:
            return run.result(await run.scheduler.arun(run.main))
        except (Abort, Exception) as error:
            return run.failure(error)


class _Input(Stream):
    __slots__ = ("pending", "pieces", "scheduler")

    def __init__(self, pieces: str | Iterable[str], scheduler: Scheduler) -> None:
        super().__init__()
        self.pieces = filter(None, [pieces] if isinstance(pieces, str) else pieces)
        self.scheduler = scheduler
        #: A read outlives a command that is killed while waiting for it, so that no input is lost.
        self.pending: Pending[str] | None = None

    def fill(self) -> str:
        while True:
            if self.pending is None or self.pending.cancelled():
                self.pending = self.scheduler.in_thread(lambda: next(self.pieces, ""), INPUT_THREADS)
            awaited = self.pending
            with self.scheduler.detached(may_take_forever=True):
                self.scheduler.wait(awaited)
            if awaited is self.pending and not awaited.cancelled():
                self.pending = None
                return awaited.result()
            if self.position < len(self.buffer):  # Another reader has taken this piece, and left some.
                return self.buffer[self.position :]


class _Output(Stream):
    """The run's stdout or stderr. Both draw on one allowance."""

    __slots__ = ("budget", "gather_at", "gathered", "limit", "listener", "name", "timeline", "width", "written")

    def __init__(self, name: StreamName, scheduler: Scheduler, options: RunOptions) -> None:
        super().__init__()
        self.name = name
        self.timeline = scheduler.timeline
        self.limit = scheduler.budget.limits.max_output
        self.listener = options.get("on_output")
        self.budget = scheduler.budget
        #: The latest writes. Once the run has printed `gather_at` characters, they are added to `gathered`.
        self.written: list[str] = []
        self.gathered = ""
        self.gather_at = min(_OUTPUT_BLOCK, self.limit)
        #: The bytes that each character takes in the result.
        self.width = 1

    def write(self, text: str) -> None:
        timeline = self.timeline
        if timeline.is_closed or not text:
            return
        before = timeline.printed
        printed = timeline.printed = before + len(text)
        if printed > self.limit:
            text = text[: max(0, self.limit - before)]
        self.written.append(text)
        if self.listener is not None and (new := text[max(0, timeline.printed_before - before) :]):
            self.listener(self.name, _as_bytes(new))
        if printed > self.gather_at:
            self._gather()
            if printed > self.limit:
                raise LimitExceeded("max_output", self.limit, "print less, with jq, grep or head")
            self.gather_at = min(printed + _OUTPUT_BLOCK, self.limit)

    def text(self) -> str:
        """With bytes as surrogate escapes."""
        return self._extended("".join(self.written))

    def _gather(self) -> None:
        """What does not fit is dropped, since building the result must stay within bounds too."""
        block, length, before = "".join(self.written), len(self.gathered), self.width
        self.written.clear()
        self.width = max(before, _BINARY_WIDTH if has_stray_bytes(block) else character_size(block))
        self.budget.add_overhead((length + len(block)) * self.width - length * before)
        self._extended(block)

    def _extended(self, block: str) -> str:
        # With the only reference in a local, CPython grows the string in place.
        text, self.gathered = self.gathered, ""
        text += block
        self.gathered = text
        self.written.clear()
        return text


class _Run:
    def __init__(self, shell: Shell, script: str, options: RunOptions) -> None:
        self.shell = shell
        self.script = script
        self.options = options
        self.budget = Budget(options.get("limits") or shell.limits)
        self.scheduler = Scheduler(self.budget, options.get("timeline"))
        self.stdout = _Output("stdout", self.scheduler, options)
        self.stderr = _Output("stderr", self.scheduler, options)

    def main(self) -> int:
        shell, options, limit = self.shell, self.options, self.budget.limits.max_script_size
        if len(self.script) > limit:
            raise LimitExceeded("max_script_size", limit, "nothing was run")
        try:
            script = parse(
                as_saved(_unfenced(self.script), self.scheduler), self.scheduler, hold=self.budget.add_overhead
            )
        except ParseError as error:
            raise Abort("syntax", f"{error}\nnothing was run", 2) from None
        if script.warnings:
            self.stderr.write("".join(f"bash: {warning}\n" for warning in script.warnings))
        session = Session(self.budget, builtins.load, options.get("commands", shell.commands), shell.not_found, options)
        stdin = Null() if (pieces := options.get("stdin")) is None else _Input(pieces, self.scheduler)
        process = Process.first(session, self.scheduler, shell._variables, {0: stdin, 1: self.stdout, 2: self.stderr})
        if (before := options.get("before")) is not None:
            before(process, script)
        return run_main(process, script)

    def result(self, exit_code: int) -> Result:
        stdout = self.stdout.text()
        return Result(_printable(stdout), _printable(self.stderr.text()), exit_code, None, stdout)

    def failure(self, error: BaseException) -> Result:
        if isinstance(error, RecursionError):
            error = self.budget.too_deep()
        elif isinstance(error, MemoryError):
            error = LimitExceeded("max_memory", self.budget.limits.max_memory, "the host ran out of memory first")
        elif not isinstance(error, Abort):
            logging.getLogger("shell").error("internal error while running a script", exc_info=error)
            error = Abort("internal", f"internal error in the shell ({type(error).__name__})", 70)
        if self.scheduler.timeline.is_closed:
            return self.result(error.exit_code)
        result = self.result(error.exit_code)
        stderr = result.stderr
        if stderr and not stderr.endswith("\n"):
            stderr += "\n"
        message = _printable(error.message)
        return replace(result, stderr=f"{stderr}{message}\n", error=RunError(error.kind, message))


def _unfenced(script: str) -> str:
    """Without the enclosing Markdown fence that chat formatting adds."""
    if _FENCE in script:
        first, _, rest = script.removeprefix("\ufeff").strip().partition("\n")
        body, _, last = rest.rpartition("\n")
        if first.startswith(_FENCE) and "`" not in first.lstrip("`") and last.strip() == first[: first.count("`")]:
            # Blank lines stand in for the fence, so that line numbers match what was sent.
            line_end = "\r\n" if first.endswith("\r") else "\n"
            return line_end * (script.count("\n", 0, script.index(_FENCE)) + 1) + body + "\n"
    return script


def _printable(text: str) -> str:
    """Join bytes that were written apart into characters, and replace those that are not UTF-8."""
    return text if text.isascii() or not _SURROGATE.search(text) else _as_bytes(text).decode("utf-8", "replace")


def _as_bytes(text: str) -> bytes:
    try:
        return to_bytes(text)
    except UnicodeEncodeError:
        return text.encode("utf-8", "replace")
