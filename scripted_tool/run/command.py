"""A tool as a shell command: it reads the flags into a `Call`, sends that, and writes the `Outcome`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from scripted_tool.params.caller import Caller
from scripted_tool.params.values import copied
from scripted_tool.run.blanks import blank_value_problems
from scripted_tool.run.call import REJECTED, Call, Executor, Outcome
from scripted_tool.run.catalog import Entry
from scripted_tool.run.guard import Guard
from scripted_tool.run.record import Record
from scripted_tool.run.redacted import redaction_problems
from scripted_tool.run.tracing import Trace
from scripted_tool.support.json_data import compact_json
from scripted_tool.support.text import as_shell_text, failure_message, shown
from shell import Context, carried, text_size

if TYPE_CHECKING:
    from scripted_tool.params.request import Request


class ToolCommand:
    """One tool's command in one run."""

    __slots__ = ("_entry", "_guard", "_record", "_send", "_trace")
    writes_once = True

    def __init__(self, entry: Entry, send: Executor, guard: Guard, record: Record, trace: Trace) -> None:
        self._entry = entry
        self._send = send
        self._guard = guard
        self._record = record
        self._trace = trace

    def __call__(self, context: Context, args: list[str]) -> int:
        # Let the next stage see earlier output first, so that `head` can end a paging loop.
        context.scheduler.pause()
        definition, record = self._entry.definition, self._record
        caller = Caller(context, writes=not definition.read_only)
        request = self._entry.flags.parse(args, context.budget, caller)
        if request.wants_help:
            return self._show_help(context)
        if not definition.read_only and not request.problems:
            request.problems += blank_value_problems(request, context)
        stdin = None
        if (context.direct_stdin or definition.reads_stdin) and not caller.took_stdin:
            stdin = self._read_stdin(context, request)
        if self._entry.refuses_redacted:
            request.problems += redaction_problems(request.params, stdin)
        if (defaults := self._entry.tool.defaults) and not request.problems:
            request.params |= {name: copied(value) for name, value in defaults.items() if name not in request.params}
        if request.dry_run and not request.problems:
            context.stdout.write(compact_json(request.params) + "\n")
            return 0

        size = request.size + sum(map(text_size, args))
        size += (text_size(stdin) if stdin else 0) + (caller.upload_size or 0)
        id = record.admit(size, writes=not definition.read_only and not request.problems)
        call = Call(id, definition.name, request.params, stdin, context.line, definition.read_only, caller.upload_size)
        if self._entry.needs_lasting_id and not request.problems:
            call = record.with_lasting_id(call)
        send = self._rejecting(request.problems) if request.problems else self._send
        try:
            is_traced = self._trace.is_observed and record.is_new()
            outcome = self._trace.call(send, call, context) if is_traced else send(call, context)
        except BaseException:
            record.interrupted(call)
            raise
        record.finished(call, outcome)
        context.budget.room -= text_size(outcome.output)  # The next charge audits, if it has to.
        if outcome.interruption is not None:
            if outcome.status != "ok":
                context.fail(outcome.exit_code, f"{call.name}: {outcome.output}", is_interrupted=True)
            raise outcome.interruption
        if outcome.status != "ok":
            return self._fail(context, outcome)
        if outcome.output:
            context.descriptors[1].write(outcome.output)
        context.budget.checkpoint()
        return 0

    def _rejecting(self, problems: list[str]) -> Executor:
        def reject(call: Call, context: Context) -> Outcome:
            return Outcome("rejected", "\n".join(problems), REJECTED)

        # If a failure left a write's flags wrong, that failure is what the model needs to hear of.
        return reject if self._entry.definition.read_only else self._guard.before_write(reject)

    def _show_help(self, context: Context) -> int:
        from scripted_tool import prompt

        context.stdout.write(prompt.tool_help(self._entry.definition).removesuffix("\n") + "\n")
        return 0

    def _read_stdin(self, context: Context, request: Request) -> str | None:
        text, entry = as_shell_text(context.stdin.read_all(context.budget)), self._entry
        if not entry.definition.reads_stdin and (key := entry.flags.piped_parameter(text, context.budget)):
            request.problems.insert(
                0,
                f"stdin is a JSON object with the key {shown(key)}, but stdin is not read as parameters;"
                " add --json - to use it, or pass the values as flags",
            )
        return text if text or context.direct_stdin else None

    def _fail(self, context: Context, outcome: Outcome) -> int:
        message = failure_message(self._entry.definition.name, outcome.status, outcome.output) + "\n"
        if outcome.status == "rejected":
            message += f"{self._entry.usage}\n"
        # First, since a write may be next in line, and since stderr may be a closed pipe.
        status = context.fail(outcome.exit_code, message)
        for failure in carried(status):
            failure.is_excusable = outcome.is_persons_denial
        context.inform(message)
        return status
