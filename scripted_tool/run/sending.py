"""The executor at which a call leaves the script's timeline for the world."""

from __future__ import annotations

from scripted_tool.run.call import Call, Executor, Outcome
from scripted_tool.run.catalog import Entry
from scripted_tool.run.foreign import FrameworkPause, is_framework_pause
from scripted_tool.run.record import Record
from shell import Abort, Context


class Sender:
    """For a run that keeps no journal."""

    def __init__(self, record: Record) -> None:
        self._record = record
        #: A framework's own pause, which the run's caller is to get.
        self.framework_pause: FrameworkPause | None = None

    def wrap(self, entry: Entry, leaf: Executor) -> Executor:
        def send(call: Call, context: Context) -> Outcome:
            self._record.started(call)
            outcome = None
            try:
                with context.scheduler.detached():
                    outcome = self._obtain(entry, leaf, call, context)
                    if outcome.interruption is not None:
                        raise outcome.interruption
            except BaseException as interruption:
                if outcome is None:
                    raise
                return outcome._replace(interruption=interruption)
            return outcome

        return send

    def _obtain(self, entry: Entry, leaf: Executor, call: Call, context: Context) -> Outcome:
        self._record.sent(call)
        outcome = leaf(call, context)
        if outcome.exception is not None and is_framework_pause(outcome.exception):
            self.framework_pause = FrameworkPause(outcome.exception, call.id, "framework")
            return outcome._replace(interruption=Abort("cancelled", "the framework has paused", 130))
        return outcome
