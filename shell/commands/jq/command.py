"""The `jq` command: sends a worker the program and batches of input, and writes what comes back."""

import errno
import json
import re

from shell.commands.jq import pool
from shell.commands.jq.arguments import USAGE_HINT, Argument, CommandLine, VersionRequested, parse
from shell.commands.jq.backlog import Backlog
from shell.commands.jq.feed import Feed
from shell.commands.jq.worker import protocol as wire
from shell.commands.jq.worker.protocol import Reply, Source, Task, Value
from shell.commands.workers.pool import Client
from shell.commands.workers.process import WorkerDied
from shell.context import Context
from shell.costs import texts_size
from shell.errors import Abort, CommandError, LimitExceeded
from shell.failures import carried, failed_at_last
from shell.streams import to_bytes, to_text

_VERSION = "jq-1.8.2"
_CALLS_NOW = re.compile(r"(?<![\w.$])now\b")
_OUT_OF_MEMORY = "limit exceeded: jq ran out of memory (max_memory of its worker); work on less at a time"


def run_jq(context: Context, args: list[str]) -> int:
    try:
        return _run(context, parse(args))
    except VersionRequested:
        context.stdout.write(f"{_VERSION}\n")
        return 0
    except CommandError as error:
        message = f"{context.argv[0]}: {error.message}\n"
        context.inform(message)
        return failed_at_last(context.fail_midway(message), error.status, error.status)


def _run(context: Context, line: CommandLine) -> int:
    run = _Run(context, line)
    try:
        with context.budget.gauge(run.memory_size):
            status = run.to_end()
    except WorkerDied as death:
        if death.out_of_memory:
            raise Abort("limit", _OUT_OF_MEMORY, 125) from None
        raise CommandError(f"error: jq crashed: {death.reason}", death.status) from None
    finally:
        run.client.leave()
        run.feed.close()
    return status if run.failure is None else failed_at_last(run.failure, status, wire.RUNTIME_ERROR)


class _Run:
    __slots__ = (
        "backlog",
        "client",
        "context",
        "environment",
        "failure",
        "feed",
        "held",
        "line",
        "now",
        "observer",
        "output_status",
        "source",
        "status",
        "values",
    )

    def __init__(self, context: Context, line: CommandLine) -> None:
        self.context = context
        self.line = line
        self.client = Client(context.scheduler, pool.pool)
        self.feed = Feed(context, line.files)
        #: The bytes read for `--rawfile` and `--slurpfile`.
        self.held = 0
        self.backlog = Backlog(is_unbuffered=line.style.unbuffered)
        self.failure: int | None = None
        self.status: int = wire.NO_OUTPUT
        self.output_status: int = wire.NO_OUTPUT

    def memory_size(self) -> int:
        return self.held + self.feed.size + self.backlog.size

    def to_end(self) -> int:
        self.values = tuple(map(self._value, self.line.arguments))
        self.source = self._source()
        self.environment = self._environment(self.source.text)
        # Read once, since a task may run again and must then write the same.
        self.now = self.context.clock.now() if _CALLS_NOW.search(self.source.text) else 0.0
        style, feed = self.line.style, self.feed
        self.observer = None if style.raw_input else self.context.jq_observer(self.source.text, self.line.exit_status)
        if self.observer is not None:
            for _, data, _ in self.values:
                self.observer.given(data)
        if not style.null_input:
            feed.gather(everything=style.slurp)
        reply = self._run_task(0)
        while reply.state == wire.NEEDS_INPUT:
            if reply.consumed is not None:
                feed.drop(*reply.consumed)
            settled = reply.consumed is not None and not feed.size
            if not feed.gather(everything=style.slurp) and settled:
                break
            reply = self._run_task(reply.skip)
        if self.line.exit_status:
            return abs(self.output_status if self.status == wire.NO_OUTPUT else self.status) & 255
        return max(self.status, 0) & 255

    def _run_task(self, skip: int) -> Reply:
        """Run the program on the input at hand, until it finishes or needs more."""
        backlog, reply = self.backlog, None
        if self.observer is not None:
            for piece in self.feed.pieces:
                self.observer.read(piece.name, piece.data)
        if not skip and (reply := self._look_up()) is not None:
            self.status = self.output_status = reply.status or 0
            self._write(reply.writes)
            return reply
        while True:
            with self.context.scheduler.detached():
                while not backlog.has_batch() and (reply is None or reply.state == wire.PAUSED):
                    reply = self._ask(skip, reply)
                    self._accept(reply)
            assert reply is not None
            is_last = not backlog.has_batch()
            self._write(backlog.take())
            if is_last:
                return reply

    def _look_up(self) -> Reply | None:
        lookup, pieces = self.line.lookup, self.feed.pieces
        if lookup is None or len(pieces) != 1 or pieces[0].failure:
            return None
        return lookup.reply(pieces[0].data, is_final=self.feed.final)

    def _ask(self, skip: int, paused: Reply | None) -> Reply:
        client = self.client
        answer = None if paused is None else client.ask(wire.RESUME, client.ticket, resumes=True)
        reply = Reply._make(answer or client.ask(wire.RUN, tuple(self._task(paused.skip if paused else skip))))
        if reply.state != wire.PAUSED:
            client.leave()
        return reply

    def _task(self, skip: int) -> Task:
        context, feed = self.context, self.feed
        return Task(
            self.client.ticket,
            tuple(self.source),
            tuple(self.line.style),
            self.values,
            self.environment,
            self.now,
            context.getenv("TZ"),
            context.budget.limits.max_memory,
            list(map(tuple, feed.pieces)),
            feed.final,
            feed.lines_before,
            skip,
            context.budget.serial,
        )

    def _accept(self, reply: Reply) -> None:
        budget = self.context.budget
        if reply.state == wire.OVERFLOWED:
            raise LimitExceeded("max_memory", budget.limits.max_memory, "jq wrote too much at once")
        if reply.status is not None:
            self.status = reply.status
        if reply.output_status is not None:
            self.output_status = reply.output_status
        self.backlog.add(reply.writes)

    def _write(self, writes: list[tuple[int, bytes]]) -> None:
        context, budget = self.context, self.context.budget
        # Before any of the output that goes with it.
        if self.failure is None and (errors := [data for kind, data in writes if kind == wire.ERROR]):
            self.failure = context.fail_midway(to_text(errors[0]))
            self._tell_of_failure(self.failure)
        for kind, data in writes:
            budget.charge(len(data))
            if kind != wire.OUTPUT:
                context.inform(to_text(data))
                continue
            if self.observer is not None:
                self.observer.wrote(data)
            try:
                context.stdout.write(to_text(data))
            except OSError as error:
                raise CommandError(f"error: writing output failed: {error.strerror}", wire.SYSTEM_ERROR) from None
        budget.checkpoint()

    def _tell_of_failure(self, status: int) -> None:
        # Of several files, it is not known which was at fault.
        if self.observer is not None and len(self.line.files) < 2 and self.feed.size:
            for failure in carried(status):
                self.observer.failed(failure, self.feed.pieces[0].name, self.feed.pieces[0].data)

    def _source(self) -> Source:
        text = self._read(self.line.program, "") if self.line.from_file else self.line.program
        if "\0" in text:
            raise CommandError("program file contains NUL bytes", wire.SYSTEM_ERROR)
        return Source(text, self.line.names)

    def _environment(self, program: str) -> bytes:
        if "env" in program or "$ENV" in program:
            variables = self.context.environment()
            self.context.budget.charge(2 * texts_size(variables.values()))
            return to_bytes(json.dumps(variables, ensure_ascii=False))
        return b""

    def _value(self, argument: Argument) -> Value:
        option, name, text = argument
        if option in ("arg", "args"):
            return wire.STRING, to_bytes(text), ""
        if option in ("argjson", "jsonargs"):
            return wire.JSON, to_bytes(text), f"invalid JSON text passed to --{option}\n{USAGE_HINT}"
        complaint = f"Bad JSON in --{option} {name} {text}"
        data = to_bytes(self._read(text, f"{complaint}: "))
        self.context.budget.charge(len(data))
        self.held += len(data)
        return wire.STRING if option == "rawfile" else wire.JSON_SEQUENCE, data, complaint

    def _read(self, name: str, complaint: str) -> str:
        try:
            with self.context.open(name) as stream:
                return stream.read_all(self.context.budget)
        except OSError as error:
            reason = "It's a directory" if error.errno == errno.EISDIR else error.strerror
            raise CommandError(f"{complaint}Could not open {name}: {reason}", wire.SYSTEM_ERROR) from None
