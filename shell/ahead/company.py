"""The processes that run beside a loop. Any of them could cut it short, or write while it reads."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from shell.ahead import programs
from shell.ahead.effects import Effects, driving_read, may_fail
from shell.streams import PipeWriter, Stream
from shell.syntax import nodes
from shell.unknown import Unforeseeable

if TYPE_CHECKING:
    from shell.ahead.scout import Party
    from shell.interp.processes import Process


def company_of(process: Process, streams: list[Stream], party: Party) -> list[Effects]:
    """What the others may do. Raises `Unforeseeable` unless they are sure to let the loop run its course.

    `streams` are the loop's own.
    """
    everyone = process.session.processes.values()
    ancestors = [each for each in everyone if each.ancestry[-1] in process.ancestry]
    others = [each for each in everyone if each not in ancestors]
    # `while read; do …; done` in `>(…)`: the shell that feeds it goes on.
    is_fed_by_ancestor = any(pipe.reader in streams for each in ancestors for pipe in _pipes(each.descriptors.values()))
    if any(each.parallel for each in everyone) or is_fed_by_ancestor:
        raise Unforeseeable
    idle = _hear_out(streams, others, party)
    stages = [each for each in others if each not in idle and all(each.stage is not one.stage for one in ancestors)]
    found = [party.effects(each.stage, each) for each in stages if each.stage is not None]
    if any(effects.is_opaque or effects.may_write for effects in found):
        raise Unforeseeable
    return found


def _pipes(streams: Iterable[Stream]) -> list[PipeWriter]:
    return [stream for stream in streams if type(stream) is PipeWriter]


def _readers(streams: Iterable[Stream], others: list[Process]) -> list[Process | None]:
    return [next((each for each in others if each.stdin is pipe.reader), None) for pipe in _pipes(streams)]


def _hear_out(streams: Iterable[Stream], others: list[Process], party: Party) -> list[Process]:
    """Require that each pipe among these is read to its end, unlike one into `head`.

    Gives the stages that can do nothing until then, like the last in `for …; done | sort | while read`.
    """
    idle = []
    for reader in _readers(streams, others):
        if reader is None or not _drains(reader, party):
            raise Unforeseeable
        rest = [each for each in others if each is not reader]
        if (behaviour := _behaviour(reader)) is not None and behaviour.withholds:
            idle += _waiting_on(reader, rest, party)
        else:
            idle += _hear_out(reader.descriptors.values(), rest, party)
    return idle


def _waiting_on(writer: Process, others: list[Process], party: Party) -> list[Process]:
    for reader in _readers([writer.stdout], others):
        if reader is not None and (_is_at_driving_read(reader, party) or _behaviour(reader) is not None):
            return [reader, *_waiting_on(reader, [each for each in others if each is not reader], party)]
    return []


def _drains(process: Process, party: Party) -> bool:
    if isinstance(stage := process.stage, nodes.While):
        may_exit = "errexit" in process.options and may_fail(stage)
        return _is_at_driving_read(process, party) and not (may_exit or party.effects(stage.body, process).is_barrier)
    return (behaviour := _behaviour(process)) is not None and behaviour.drains


def _is_at_driving_read(process: Process, party: Party) -> bool:
    """Whether it goes on only when input comes, which `read -t` need not wait for."""
    read = driving_read(process.stage) if isinstance(process.stage, nodes.While) else None
    return read is not None and process.command is read and not party.effects(read, process).is_opaque


def _behaviour(process: Process) -> programs.Behaviour | None:
    """That of the plain program which a stage is running."""
    name, *arguments = process.argv
    is_running = isinstance(process.stage, nodes.Simple) and process.command is process.stage and process.in_program
    return programs.behaviour_of(name, arguments) if is_running and name in programs.KNOWN else None
