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
    if any(each.parallel for each in everyone) or is_fed_by_ancestor or not _is_heard_out(streams, others, party):
        raise Unforeseeable
    stages = [each for each in others if not any(each.stage is ancestor.stage for ancestor in ancestors)]
    found = [party.effects(each.stage, each) for each in stages if each.stage is not None]
    if any(effects.is_opaque or effects.may_write for effects in found):
        raise Unforeseeable
    return found


def _pipes(streams: Iterable[Stream]) -> list[PipeWriter]:
    return [stream for stream in streams if type(stream) is PipeWriter]


def _is_heard_out(streams: Iterable[Stream], others: list[Process], party: Party) -> bool:
    """Whether each pipe among these will be read to its end, unlike one into `head`."""
    for pipe in _pipes(streams):
        reader = next((each for each in others if each.stdin is pipe.reader), None)
        if reader is None or not _drains(reader, party):
            return False
        if not _is_heard_out(reader.descriptors.values(), [each for each in others if each is not reader], party):
            return False
    return True


def _drains(process: Process, party: Party) -> bool:
    stage = process.stage
    if isinstance(stage, nodes.While):
        may_exit = "errexit" in process.options and may_fail(stage)
        return (
            process.command is driving_read(stage)
            and not party.effects(stage.body, process).is_barrier
            and not may_exit
        )
    name, *arguments = process.argv
    is_running = isinstance(stage, nodes.Simple) and process.command is stage and process.in_program
    return is_running and name in programs.KNOWN and programs.behaviour_of(name, arguments).drains
