"""Compiles a script's literal jq programs before it runs: to refuse it early, and to have them ready."""

from collections.abc import Sequence

from shell.commands.jq import pool
from shell.commands.jq.arguments import Undecided, VersionRequested, parse
from shell.commands.jq.worker.protocol import COMPILE, Source
from shell.commands.workers.pool import Client
from shell.commands.workers.process import WorkerDied
from shell.context import Context
from shell.errors import CommandError, HelpRequested
from shell.streams import to_text

_MOST_REMEMBERED = 1024
_LONGEST_REMEMBERED = 16 * 1024
_known_good: set[Source] = set()


def check_invocations(context: Context, invocations: Sequence[Sequence[str | None]]) -> list[str | None]:
    """For the arguments of each `jq` command, the compile error that is certain, in jq's words, or None.

    An argument is None when it is exactly one word, whose value is not known until the script runs.
    """
    sources = [_source(args) for args in invocations]
    if not any(sources):
        return [None] * len(sources)
    fresh = tuple(dict.fromkeys(source for source in sources if source is not None and source not in _known_good))
    with context.scheduler.detached():  # Even if all are known, so that a replay in a new process counts the same.
        errors = _compile(context, fresh) if fresh else {}
    return [errors.get(source) if source else None for source in sources]


def _source(args: Sequence[str | None]) -> Source | None:
    try:
        line = parse(args)
    except (Undecided, VersionRequested, HelpRequested, CommandError):
        return None
    return None if line.from_file or line.lookup or "\0" in line.program else Source(line.program, line.names)


def _compile(context: Context, sources: tuple[Source, ...]) -> dict[Source, str]:
    client = Client(context.scheduler, pool.pool)
    try:
        messages: list[bytes | None] = client.ask(COMPILE, list(map(tuple, sources)))
    except (WorkerDied, CommandError, OSError):
        return {}  # The command at fault will say so when it runs.
    finally:
        client.leave()
    if len(_known_good) > _MOST_REMEMBERED:
        _known_good.clear()
    errors = {}
    for source, message in zip(sources, messages, strict=True):
        if message is not None:
            errors[source] = to_text(message).rstrip("\n")
        elif len(source.text) + sum(map(len, source.names)) <= _LONGEST_REMEMBERED:
            _known_good.add(source)
    return errors
