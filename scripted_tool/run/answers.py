"""What a person has been shown, and what they have answered."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from scripted_tool.definition import Answer, Done
from scripted_tool.durable.journal import Journal
from scripted_tool.result import PendingCall
from scripted_tool.run.output import as_output

#: An answer as the journal has it: True, or one of {"denied": reason}, {"done": output} and {"content": object}.
Noted: TypeAlias = "bool | dict[str, Any]"


class Answers:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        #: By pending id: the `question` that it put, `since` when, and whether it `warned` of a lost session.
        self.shown: dict[str, dict[str, Any]] = {each["id"]: each for each in journal.recall_all("shown")}
        self.given: dict[str, Noted] = dict(journal.recall_all("answers"))

    def id_for(self, call_id: str, question: str) -> str:
        """The first question about a call has the call's own id. An answer to that must not fit a later one."""
        first = self.shown.get(call_id)
        return call_id if first is None or first["question"] == question else f"{call_id}-{question}"

    def accept(self, answers: Mapping[str, Answer], pending: Sequence[PendingCall]) -> None:
        """Raises, and accepts none, if one of them makes no sense."""
        if not isinstance(answers, Mapping):
            raise TypeError("answers maps the id of each pending call to True, False or the reason to deny it")
        waiting = {call.id: call for call in pending if call.id not in self.given}
        if unknown := [id for id in answers if id not in self.shown]:
            raise ValueError(f"the run has never had a pending call with the id {unknown[0]!r}")
        accepted = {
            id: as_noted(answer, waiting[id], self.shown[id]["question"])
            for id, answer in answers.items()
            if id in waiting
        }
        for id, answer in accepted.items():
            self.given[id] = answer
            self._journal.note("answers", [id, answer], len(str(answer)))

    def note_shown(self, call: PendingCall, question: str, *, has_warned: bool) -> None:
        entry = {"id": call.id, "question": question, "since": call.since.isoformat(), "warned": has_warned}
        if self.shown.get(call.id) != entry:
            self._journal.note("shown", entry, essential=True)


def as_noted(answer: object, call: PendingCall, question: str = "") -> Noted:
    """Raises if it makes no sense. A callback that deferred its call to a framework may be given its result."""
    if answer is False or isinstance(answer, str):
        return {
            "denied": answer or ("a person says that it was not made" if call.kind == "doubt" else "a person said no")
        }
    if call.kind == "input" and (answer is True or isinstance(answer, Mapping)):
        return {"content": _checked_content({} if answer is True else dict(answer), call)}
    if (call.kind == "doubt" or question == "framework") and isinstance(answer, Done):
        return {"done": as_output(answer.output)}
    if answer is True:
        return True
    also = {"approval": "", "doubt": ", Done(output)", "input": ", a dict"}[call.kind]
    raise TypeError(f"a pending {call.kind} takes True, False{also} or the reason to deny it, not {answer!r}")


def _checked_content(content: dict[str, Any], call: PendingCall) -> dict[str, Any]:
    from jsonschema import Draft202012Validator
    from pydantic_core import to_jsonable_python
    from referencing import Registry

    plain: dict[str, Any] = to_jsonable_python(content)
    for error in Draft202012Validator(call.schema or {}, registry=Registry()).iter_errors(plain):
        raise ValueError(f"the answer for {call.name} does not fit what it asked for: {error.message}")
    return plain
