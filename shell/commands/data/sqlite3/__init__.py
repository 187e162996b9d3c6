"""`sqlite3`: a worker runs the whole command on copies of the script's files, and this side saves what changed."""

import errno
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from shell.commands.data.sqlite3.worker import protocol as wire
from shell.commands.data.sqlite3.worker.protocol import Reply, Task
from shell.commands.helpers.inplace import replacing
from shell.commands.workers.pool import Client, shared_pool
from shell.commands.workers.process import Worker, WorkerDied
from shell.context import Context
from shell.errors import CommandError, HelpRequested, LimitExceeded
from shell.failures import failed_at_last
from shell.fs import File
from shell.scheduler import Scheduler
from shell.streams import os_error, to_bytes, to_text

_pool = shared_pool(Worker(os.path.dirname(__file__), ("tzdata",)))
#: The runs in which a command is saving its files, with those that wait to.
_saving: dict[Scheduler, list[Any]] = {}
_HELP = "[OPTION...] [FILE [SQL | .COMMAND]...]\n  " + " ".join(
    f"-{name}" for name in (*wire.MODES, *wire.SWITCHES, *wire.VALUED)
)


def run_sqlite3(context: Context, args: list[str]) -> int:
    options, operands = _parse(args)
    with context.budget.holding() as hold:
        files = _Files(context, hold)
        reply = _run(context, options, operands, files)
        hold(sum(len(data) for _, data in reply.writes))
        return _report(context, reply)


def _parse(args: list[str]) -> tuple[list[tuple[str, str]], list[str]]:
    """Not `getopt`'s way: an option is a whole word, after one dash or two."""
    options, words = [], iter(args)
    operands: list[str] = []
    for word in words:
        name = word.removeprefix("-").removeprefix("-")
        if word == "--":
            operands += words
        elif name == word or (operands and "\n" in word):  # SQL may open with a comment.
            operands.append(word)
        elif name in wire.VALUED:
            if (value := next(words, None)) is None:
                raise CommandError(f"missing argument to {word}")
            options.append((name, value))
        elif name in wire.MODES or name in wire.SWITCHES:
            options.append((name, ""))
        elif name == "help":
            raise HelpRequested(_HELP)
        else:
            raise CommandError(f"unsupported option '{word}'; usage: sqlite3 {_HELP}")
    return options, operands


class _Files:
    """The files that the worker has asked for: the content of each, or why it has none."""

    def __init__(self, context: Context, hold: Callable[[int], None]) -> None:
        self.context = context
        self.hold = hold
        self.read: dict[str, bytes | int] = {}

    def fetch(self, name: str) -> None:
        self.read[name] = content = self._content(name)
        self.hold(2 * len(content) if isinstance(content, bytes) else 0)

    def save_unless_stale(self, changes: list[tuple[str, bytes]]) -> bool:
        """If another command has changed one of them meanwhile, it is read again instead."""
        self._refuse_second_names([name for name, _ in changes])
        scheduler = self.context.scheduler
        while scheduler in _saving:
            scheduler.wait_on(_saving[scheduler])
        _saving[scheduler] = []
        try:
            if self._refresh([name for name, _ in changes]):
                return False
            for name, data in changes:
                self._save(name, data)
        finally:
            scheduler.wake_all(_saving.pop(scheduler))
        return True

    def _refuse_second_names(self, changed: list[str]) -> None:
        """The worker has a copy for each name, so a change to one would be missing from the other."""
        context, first_names = self.context, dict[str, str]()
        for name in (*changed, *self.read):
            context.budget.step()
            with suppress(OSError):  # Saving it will tell.
                first = first_names.setdefault(context.fs.real_path(context.path(name)), name)
                if first != name and first in changed and not name.startswith("/dev/"):
                    raise CommandError(f"{first} and {name} are the same file; use one name. Nothing was saved")

    def _refresh(self, names: list[str]) -> bool:
        """Whether any of these has changed since it was read."""
        fresh = {name: self._content(name) for name in names if name in self.read and not name.startswith("/dev/")}
        changed = any(content != self.read[name] for name, content in fresh.items())
        self.read |= fresh
        return changed

    def _content(self, name: str) -> bytes | int:
        try:
            with self.context.open(name) as stream:
                return to_bytes(stream.read_all(self.context.budget))
        except OSError as error:
            return error.errno or errno.EIO

    def _save(self, name: str, data: bytes) -> None:
        """Whole or not at all, which a lasting file sees to itself."""
        context = self.context
        node = context.fs.find(context.path(name))
        if isinstance(node, File) and not node.mode & 0o200:
            raise os_error(errno.EACCES, name)
        needs_draft = isinstance(node, File) and node.device is None
        opened = (
            replacing(context, context.fs.real_path(context.path(name)), "") if needs_draft else context.open(name, "w")
        )
        with opened as stream:
            stream.write(to_text(data))


def _run(context: Context, options: list[tuple[str, str]], operands: list[str], files: _Files) -> Reply:
    """Run the task again with each thing that it turns out to need, and if another command changed a file first."""
    task = Task(
        options,
        operands,
        files.read,
        None,
        None,
        context.getenv("TZ") or "",
        context.budget.limits.max_memory,
    )
    for name in wire.files_named_by(options, operands):
        files.fetch(name)
    while True:
        context.budget.step()
        reply = _ask(context, task)
        if reply.state == wire.NEEDS_FILES:
            for name in reply.wanted:
                files.fetch(name)
        elif reply.state == wire.NEEDS_TIME:
            task = task._replace(now=context.clock.now())
        elif reply.state == wire.NEEDS_SEED:
            task = task._replace(seed=context.random.bytes(32))
        elif not reply.files or files.save_unless_stale(reply.files):
            return reply


def _ask(context: Context, task: Task) -> Reply:
    client = Client(context.scheduler, _pool)
    try:
        with context.scheduler.detached():
            answer = client.ask(wire.RUN, tuple(task))
    except WorkerDied as death:
        if not death.out_of_memory:
            raise CommandError(f"crashed: {death.reason}", death.status) from None
        raise LimitExceeded("max_memory", task.max_memory, "sqlite3 needs more; select fewer rows") from None
    finally:
        client.leave()
    return Reply._make(answer)


def _report(context: Context, reply: Reply) -> int:
    errors = [data for kind, data in reply.writes if kind == wire.ERROR]
    # Before any of the output that goes with it.
    failure = context.fail_midway(to_text(errors[0])) if errors and not context.stderr.discards() else 0
    for kind, data in reply.writes:
        write = context.stdout.write if kind == wire.OUTPUT else context.inform
        write(to_text(data))
        context.budget.checkpoint()
    return failed_at_last(failure, reply.status, 1)
