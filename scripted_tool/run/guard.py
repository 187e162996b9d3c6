"""The guard: a failure that the script does not test ends its writing."""

from __future__ import annotations

from collections.abc import Callable

from scripted_tool.run.call import Call, Executor, Outcome
from scripted_tool.run.catalog import Catalog
from scripted_tool.run.record import Record
from shell import Abort, Context, Failure, Failures, Obstacle

_MOST_FILES_NAMED = 5
_TEST_IT = "follow that very command with `|| exit` or `|| continue`, or with `|| true` to go on regardless"
_WAYS_ON: dict[Obstacle | None, str] = {
    None: f"Fix it, or test it: {_TEST_IT}.",
    "answer": 'This error would pass for a "no", so even `|| true` does not test it. Fix it: check a file first with'
    " `[ -f FILE ]`, compare decimals with jq or bc, and check other input in a command of its own.",
    "closed pipe": "Let it run to its end: send its output to a file, and read that with head afterwards.",
    "given up": "There, `exit` and `return` end only the `$(…)` or the pipeline's stage, whose output is then missing."
    " Test that as well: `x=$(COMMAND) || exit`, or `|| x=DEFAULT`.",
    "job": "A bare `wait` loses a job's status. Test it within the job, as in `{ COMMAND || true; } &`,"
    ' or before the next write with `COMMAND & pid=$!; wait "$pid" || exit`.',
    "piped stderr": "With 2>&1 before a pipe, its status is lost. Test it first: `out=$(COMMAND 2>&1) || …`.",
    "piped to answer": 'Piped into a test, it would pass for a "no", so even `|| true` does not test it.'
    ' Fetch first and search afterwards: `out=$(COMMAND) || exit; grep … <<<"$out"`.',
    "process substitution": '`<(…)` loses its status. Test it first: `out=$(COMMAND) || exit`, then use `<<<"$out"`.',
    "substitution": "`$(…)` within a command's words, or after `local`, `declare` or `export`, loses its status."
    " Assign it on its own: `x=$(COMMAND) || exit`, or `|| x=DEFAULT`.",
}
_FETCH_FIRST = (
    'A write further down its pipeline is never made. Fetch first: `out=$(COMMAND) || exit`, then use "$out".'
)


class Guard:
    """One run's guard. The shell keeps `failures` up to date."""

    __slots__ = ("_record", "failures", "is_excused")

    def __init__(self, catalog: Catalog, record: Record) -> None:
        self.failures = Failures(catalog.is_write)
        #: A person's denial does not stop the other writes that they were shown.
        self.is_excused: Callable[[Call], bool] = lambda _: False
        self._record = record

    def before_write(self, send: Executor) -> Executor:
        """Stops a write that an untested failure is in the way of."""

        def send_unless_failed(call: Call, context: Context) -> Outcome:
            if context.upstream:
                context.await_upstream()
            for failure in self.failures.before(context.ancestry):
                if not (failure.is_excusable and self.is_excused(call)):
                    return self._stop(call, context, failure)
            return send(call, context)

        return send_unless_failed

    def follows_denial(self, context: Context) -> bool:
        return any(failure.is_excusable for failure in self.failures.before(context.ancestry))

    def notes(self, *, has_changed_exit_code: bool) -> list[str]:
        notes = []
        if names := list(self.failures.kept_files):
            shown = ", ".join(names[:_MOST_FILES_NAMED]) + ", …" * (len(names) > _MOST_FILES_NAMED)
            notes.append(f"kept the old content of {shown}: the command that was to replace it failed")
        untested = self.failures.untested()
        # Other failures have spoken for themselves on stderr.
        if silent := next((failure for failure in untested if failure.obstacle == "closed pipe"), None):
            notes.append(f"line {silent.line} may have skipped writes: {silent.message}. {_WAYS_ON['closed pipe']}")
        elif has_changed_exit_code:
            notes.append(f"the exit code is 1 because line {untested[0].line} failed, and the script did not test that")
        return notes

    def _stop(self, call: Call, context: Context, failure: Failure) -> Outcome:
        while self._record.is_closing:  # Another write has been stopped, and is about to end the run.
            context.scheduler.suspend()
        is_downstream = failure.hold is not None and any(pid in failure.ancestry for pid in context.upstream)
        message = (
            f"line {call.line}: {call.name} was not run, because line {failure.line} failed"
            f"{'' if is_downstream else ' and the script did not test that'}: {failure.message}\n"
            f"{_FETCH_FIRST if is_downstream else _WAYS_ON[failure.obstacle]}"
        )
        self._record.close()
        reason = f"not run, because line {failure.line} failed"
        return Outcome("stopped", reason, 1, interruption=Abort("guard", message, 1))
