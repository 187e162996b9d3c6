"""`scripted-tool shell`: each entry is a fresh script, and all share the servers and one workspace."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, History, InMemoryHistory
from prompt_toolkit.input import create_input
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from scripted_tool.cli.assembly import assemble
from scripted_tool.cli.problems import Problem, explained
from scripted_tool.cli.process import claim_stdin, claim_stdout, is_terminated, stderr
from scripted_tool.cli.running import Display, Runner
from scripted_tool.cli.setup import Setup
from scripted_tool.cli.workspaces import open_workspace
from scripted_tool.params.schema import Shape
from scripted_tool.prompt.notation import first_sentence, flag, summary
from scripted_tool.result import ScriptResult
from scripted_tool.support.visible import visible
from scripted_tool.tool import ScriptedTool
from shell import BUILTIN_NAMES, PROGRAM_NAMES, is_terminal

_INTERRUPTED = 130
_COMMAND_START = re.compile(r"[|;&(){`\n]")
#: After these words comes a command's name.
_INTRODUCERS = {"!", "do", "elif", "else", "help", "if", "then", "time", "until", "while", "xargs"}


def converse(setup: Setup, history_file: str | None, trace: bool) -> int:
    """Gives the status of the last entry."""
    stdout, keyboard = claim_stdout(), claim_stdin()
    workspace = open_workspace(setup, keeps_home=True, keeps_results=True)
    tool = assemble(setup)
    if is_terminal(keyboard.fileno()):
        session = PromptSession[str](input=create_input(keyboard), history=_history(history_file))
        entries = _typed(session, tool)
    else:
        entries = _piped(keyboard, tool)
    status = 0
    for entry in entries:
        if entry.strip() in ("exit", "quit"):
            break
        try:
            runner = Runner(tool, setup, _EntryDisplay(stdout, False, trace), workspace, None)
            status = runner.execute(entry, None, None, None)
        except Problem as problem:
            problem.show()
            status = problem.exit_code
        except KeyboardInterrupt:
            if is_terminated() or not is_terminal(keyboard.fileno()):
                raise
            stderr.write("\n[interrupted]\n")
            status = _INTERRUPTED
    return status


class _EntryDisplay(Display):
    """It adds what a model would be told besides the output."""

    def finish(self, result: ScriptResult) -> None:
        super().finish(result)
        if result.stdout and not result.stdout.endswith("\n") and is_terminal(self.stdout.descriptor):
            self.stdout.write("\n")  # The prompt would overwrite that line.
        remarks = [f"note: {note}" for note in result.notes] + [f"[exit {result.exit_code}]"] * (not result.success)
        stderr.write("".join(f"{visible(remark)}\n" for remark in remarks))


def _history(file: str | None) -> History:
    if file is None:
        return InMemoryHistory()
    with explained("--history"):
        Path(file).touch(0o600)
    return FileHistory(file)


def _typed(session: PromptSession[str], tool: ScriptedTool) -> Iterator[str]:
    keys = KeyBindings()

    @keys.add("enter")
    def run_or_continue(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if _is_unfinished(tool, buffer.text):
            buffer.newline(copy_margin=False)
        else:
            buffer.validate_and_handle()

    session.key_bindings, session.completer, session.complete_while_typing = keys, ScriptCompleter(tool), False
    stderr.write(f"{len(tool.tools)} tool(s); `help` lists them. Files last between entries, and variables do not.\n")
    while True:
        try:
            entry = session.prompt("$ ", multiline=True, prompt_continuation="> ", handle_sigint=False)
        except EOFError:
            return
        except KeyboardInterrupt:
            if is_terminated():
                raise
            continue
        if entry.strip():
            yield entry


def _piped(lines: Iterable[str], tool: ScriptedTool) -> Iterator[str]:
    entry = ""
    for line in lines:
        entry += line if entry else line.removeprefix("\ufeff")
        if entry.strip() and not _is_unfinished(tool, entry.removesuffix("\n")):
            yield entry
            entry = ""
    if entry.strip():
        yield entry


def _is_unfinished(tool: ScriptedTool, entry: str) -> bool:
    def mistake(script: str) -> str:
        error = tool.check(script).error
        return error.message.partition("\n")[0] if error is not None and error.kind == "syntax" else ""

    if found := mistake(f"{entry}\n"):
        return "unexpected end of file" in found
    # No line can begin with a pipe, unless a backslash or a here-document takes it in.
    probe = f"{entry}\n|:"
    return len(probe.encode()) <= tool.limits.max_script_size and not mistake(probe)


class ScriptCompleter(Completer):
    """Completes a command's name, a tool's flag, and a flag's value where its schema lists them."""

    def __init__(self, tool: ScriptedTool) -> None:
        self._tools = {each.definition.name: each.definition for each in tool.tools}

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        command = _COMMAND_START.split(document.text_before_cursor.replace("\\\n", " "))[-1]
        *words, typed = re.split(r"\s+", command)
        while words and (not words[0] or words[0] in _INTRODUCERS):
            del words[0]
        for text, about in self._candidates(words, typed).items():
            if text.startswith(typed) and text not in words:
                yield Completion(text, -len(typed), display_meta=visible(about))

    def _candidates(self, words: list[str], typed: str) -> dict[str, str]:
        if not words:
            tools = {name: summary(tool) for name, tool in self._tools.items() if name.startswith(typed)}
            others = sorted({*BUILTIN_NAMES, *PROGRAM_NAMES, "discover"} - tools.keys()) if typed else ()
            return tools | dict.fromkeys(others, "")
        if words[0] not in self._tools:
            return {}
        flags = {flag(name): shape for name, shape in Shape(self._tools[words[0]].input_schema).properties.items()}
        if words[-1] in flags and not typed.startswith("-"):
            return {shlex.quote(str(choice)): "" for choice in flags[words[-1]].enum or () if str(choice).isprintable()}
        return {name: first_sentence(shape.description, 60) for name, shape in flags.items()}
