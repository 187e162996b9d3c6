"""Asks the person at the terminal about a run's pending calls."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any, Self

from scripted_tool.cli.process import Output, raw_file
from scripted_tool.cli.table import show_calls
from scripted_tool.definition import Answer, Done
from scripted_tool.result import PendingCall
from scripted_tool.support.visible import visible
from shell import discard_typed_input, is_terminal, open_terminal


class Unanswered(Exception):
    """The person chose to answer later, or ended the input."""


class Terminal:
    """The process's own terminal, and not stdin, which may hold the script or its input."""

    def __init__(self, keyboard: int, screen: int, *, can_wait: bool) -> None:
        self._keyboard = keyboard
        self._screen = Output(screen)
        self._can_wait = can_wait

    @classmethod
    def find(cls, *, can_wait: bool) -> Self | None:
        """None if another program has taken both stdin and stderr, since then nobody expects a question."""
        ends = open_terminal() if is_terminal(0) or is_terminal(2) else None
        return None if ends is None else cls(*ends, can_wait=can_wait)

    def say(self, text: str) -> None:
        self._screen.write(f"{visible(text)}\n")

    def ask(self, pending: Sequence[PendingCall], notes: Sequence[str]) -> dict[str, Answer]:
        """The answers that were given, which may be only some."""
        answers: dict[str, Answer] = {}
        try:
            for call in pending:
                if call.kind != "approval":
                    show_calls(self._screen, [call])
                    answers[call.id] = self._doubt() if call.kind == "doubt" else self._input(call.schema or {})
            if approvals := [call for call in pending if call.kind == "approval"]:
                show_calls(self._screen, approvals, notes=notes)
                self._approvals(approvals, answers)
        except Unanswered:
            pass
        return answers

    def _approvals(self, calls: list[PendingCall], answers: dict[str, Answer]) -> None:
        if len(calls) == 1:
            answers[calls[0].id] = self._choose("Allow this call?", "yes", "no") == "yes"
            return
        choice = self._choose(f"Allow these {len(calls)} calls?", "all", "none", "each")
        for number, call in enumerate(calls, 1):
            if choice == "each":
                show_calls(self._screen, [call], first=number)
            answers[call.id] = self._choose("Allow it?", "yes", "no") == "yes" if choice == "each" else choice == "all"

    def _doubt(self) -> Answer:
        choice = self._choose("Find out whether it took effect. What now?", "done", "resend", "fail")
        return (
            Done(self._read("Its output, if the script needs it: ") or None) if choice == "done" else choice == "resend"
        )

    def _input(self, schema: Mapping[str, Any]) -> Answer:
        if self._choose("Answer it?", "yes", "no") == "no":
            return False
        content = {}
        for name, field in schema.get("properties", {}).items():
            is_required = name in schema.get("required", ())
            text = self._read(f"{visible(name)}{'' if is_required else ' (optional)'}: ")
            if text or is_required:
                content[name] = _as_field(text, field)
        return content

    def _choose(self, question: str, *choices: str) -> str:
        """There is no default: Enter alone asks again."""
        choices += ("later",) * self._can_wait
        prompt = f"{question} {', '.join(f'[{choice[0]}]{choice[1:]}' for choice in choices)}: "
        while True:
            typed = self._read(prompt).strip().lower()
            if typed and (chosen := next((choice for choice in choices if choice.startswith(typed)), None)):
                if chosen == "later":
                    raise Unanswered
                return chosen

    def _read(self, prompt: str) -> str:
        discard_typed_input(self._keyboard)  # What was typed before the question is no answer to it.
        self._screen.write(prompt)
        line = b""
        while not line.endswith(b"\n"):
            if not (piece := raw_file(self._keyboard, "rb").read(4096)):
                self._screen.write("\n")
                raise Unanswered
            line += piece
        return line.decode(errors="replace").rstrip("\r\n")


def _as_field(text: str, field: object) -> Any:
    """What does not fit is left as text, for the schema to refuse."""
    kind = field.get("type") if isinstance(field, dict) else None
    if kind == "boolean" and text.lower() in ("y", "yes", "n", "no"):
        return text[0] in "yY"
    try:
        return text if kind == "string" else json.loads(text)
    except ValueError:
        return text
