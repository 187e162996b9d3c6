"""Takes a run as far as this process can: it shows the output, and answers each pause or leaves the run to wait."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from scripted_tool.cli.asking import Terminal
from scripted_tool.cli.problems import Problem, explained
from scripted_tool.cli.process import PROGRAM, Output, stderr
from scripted_tool.cli.saving import save
from scripted_tool.cli.selection import always_asks
from scripted_tool.cli.setup import Setup
from scripted_tool.cli.table import show_calls
from scripted_tool.definition import Answer, Pause
from scripted_tool.durable.store import StoredRun
from scripted_tool.result import Event, ScriptResult
from scripted_tool.support.text import clipped, shown
from scripted_tool.support.visible import visible
from scripted_tool.tool import Keywords, ScriptedTool

if TYPE_CHECKING:
    from scripted_tool.workspace import Workspace

_NOBODY = "there is no terminal to ask on, nor a --store to wait in"


@dataclass
class Display:
    """A run's output. That of its earlier processes comes first, so stdout always has the whole."""

    stdout: Output
    as_json: bool
    trace: bool
    is_streaming: bool = True
    _earlier: ScriptResult | None = None
    _has_shown: bool = False

    def catch_up(self, stored: StoredRun) -> None:
        self._earlier = stored.result
        # After a crash, what it had printed is known only once it has been replayed.
        self.is_streaming = stored.result is not None

    def on_event(self, event: Event) -> None:
        if event.call is not None:
            if self.trace:
                stderr.write(_traced(event))
        elif self.is_streaming and not self.as_json:
            if self._earlier is not None and not self._has_shown:
                self._show_output(self._earlier)
            self._has_shown = True
            (self.stdout if event.stream == "stdout" else stderr).write(event.data)

    def finish(self, result: ScriptResult) -> None:
        if self.as_json:
            self.stdout.write_json(result.to_dict())
        elif not self._has_shown:
            self._show_output(result)

    def save_attachments(self, result: ScriptResult) -> None:
        for each in result.attachments:
            with explained(f"the script ran, but {visible(each.name)} could not be saved"):
                stderr.write(f"{PROGRAM}: saved {save(each)} ({each.media_type}, {len(each.data):,} bytes)\n")

    def _show_output(self, result: ScriptResult) -> None:
        self.stdout.write(result.stdout)
        stderr.write(result.stderr)


class Runner:
    """Its methods give the exit status."""

    def __init__(
        self, tool: ScriptedTool, setup: Setup, display: Display, workspace: Workspace | None, owner: str | None
    ) -> None:
        self._tool = tool
        self._setup = setup
        self._display = display
        self._keywords: Keywords = {"workspace": workspace, "owner": owner, "on_event": display.on_event}
        self.terminal = Terminal.find(can_wait=tool.store.is_lasting)

    def execute(self, script: str, run_id: str | None, stored: StoredRun | None, stdin: Iterable[str] | None) -> int:
        self._begin(stored, stdin)
        with explained():
            return self._settle(self._tool.execute(script, run_id=run_id, **self._keywords))

    def resume(self, run: StoredRun, answers: Mapping[str, Answer], stdin: Iterable[str], *, may_ask: bool) -> int:
        self._begin(run, stdin)
        self.terminal = self.terminal if may_ask else None
        with explained():
            paused = None if answers else run.result
            return self._settle(paused or self._tool.resume(run.run_id, answers, **self._keywords))

    def preview(self, script: str, stdin: Iterable[str] | None) -> int:
        display = self._display
        display.is_streaming = False
        with explained():
            result = self._tool.preview(script, **self._keywords | {"stdin": stdin})
        display.finish(result)
        if not display.as_json:
            show_calls(display.stdout, result.pending, f"It would make {len(result.pending)} write(s).", result.notes)
        return result.exit_code

    def _begin(self, stored: StoredRun | None, stdin: Iterable[str] | None) -> None:
        self._keywords["stdin"] = stdin
        if stored is None:
            return
        # A replay with other tools would end the run for good.
        if stored.state != "ended" and (error := self._tool.check(stored.script).error) is not None:
            reason = error.message.partition("\n")[0]
            raise Problem(f"run {stored.run_id!r} needs the options that it began with: {visible(reason)}")
        self._display.catch_up(stored)

    def _settle(self, result: ScriptResult) -> int:
        while result.run_id is not None and result.paused and (answers := self._answers(result)):
            try:
                result = self._tool.resume(result.run_id, answers, **self._keywords)
            except ValueError as error:
                if self.terminal is None or not any(isinstance(answer, dict) for answer in answers.values()):
                    raise
                self.terminal.say(str(error))  # An input that does not fit is asked for again.
        self._display.finish(result)
        if result.paused and not self._display.as_json:
            self._explain_pause(result)
        self._display.save_attachments(result)
        return result.exit_code

    def _answers(self, result: ScriptResult) -> dict[str, Answer]:
        """None at all leaves the run paused."""
        terminal, pending = self.terminal, result.pending
        if terminal is not None:
            answers = terminal.ask(pending, result.notes)
            if len(answers) == len(pending):
                return answers
            self.terminal = None
        else:
            answers = {}
        if self._tool.store.is_lasting:
            return answers
        # Another foreseen write may need nobody: its hook has not been asked yet.
        asked = {tool.definition.name for tool in self._tool.tools if always_asks(tool)}
        refused = [call for call in pending if not call.foreseen or call.name in asked]
        reason = _NOBODY if terminal is None else "the question was not answered"
        return {call.id: f"{call.reason or Pause().reason}, and {reason}" for call in refused} | answers

    def _explain_pause(self, result: ScriptResult) -> None:
        options = ["--store"] * (self._setup.store is not None) + self._setup.options_to_repeat
        run_id, owner = str(result.run_id), self._keywords["owner"]
        run = shlex.join([run_id] if owner is None else [run_id, "--owner", str(owner)])
        steps = [
            f"To go on, with the same {', '.join(options)}:",
            f"  {PROGRAM} runs approve {run} [ID... | --all]",
            f"  {PROGRAM} runs deny {run} (ID... | --all)",
        ]
        heading = f"{PROGRAM}: run {run_id} is paused, and {len(result.pending)} call(s) wait."
        show_calls(stderr, result.pending, heading, [*result.notes, *steps], with_ids=True)


def _traced(event: Event) -> str:
    call = event.call
    assert call is not None
    if event.kind == "call_started":
        return f"-> line {call.line}: {call.name} {shown(call.params, 200)}\n"
    first_line = clipped(call.output[:200].partition("\n")[0], 100)
    return f"<- line {call.line}: {call.name} {call.status} in {call.duration * 1000:.1f} ms: {first_line}\n"
