"""Pending calls as elicitation forms, and a filled form as answers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from mcp import MCPError, types

from scripted_tool.definition import Answer, Done
from scripted_tool.result import PendingCall, PendingKind
from scripted_tool.support.json_data import as_plain, compact_json
from scripted_tool.support.text import clipped
from scripted_tool.support.visible import visible

#: Each pending call of one form, as its id and its kind.
Asked: TypeAlias = list[tuple[str, PendingKind]]
#: The client's reply to a form, or why there is none.
Reply: TypeAlias = types.ElicitResult | str

_UNANSWERED = {"decline": "the user declined", "cancel": "the user dismissed the question"}
_HAPPENED, _AGAIN, _NOT_MADE = _VERDICTS = ["It happened", "Send it again", "It did not happen; leave it"]
_TITLE_WIDTH = 100
_NO_FIELDS = {"type": "object", "properties": {}}


class Form(NamedTuple):
    asked: Asked
    params: types.ElicitRequestFormParams

    def can_be_sent(self) -> bool:
        """MCP's forms have only flat fields, and a tool may ask for anything."""
        fields = self.params.requested_schema["properties"].values()
        return all(isinstance(field, dict) and _is_flat(field) for field in fields)


def forms_for(pending: Sequence[PendingCall]) -> list[Form]:
    """One for all the approvals and doubts, and one for each tool that wants input."""
    decisions = [call for call in pending if call.kind != "input"]
    inputs = [_input_form(call) for call in pending if call.kind == "input"]
    return [_decision_form(decisions), *inputs] if decisions else inputs


def answers_in(reply: Reply, asked: Asked) -> dict[str, Answer]:
    """No answer is a denial, but not for a call in doubt: that would say that it was not made."""
    if not isinstance(reply, str) and reply.action == "accept":
        given = {id: _answer(kind, reply.content or {}, number) for number, (id, kind) in enumerate(asked, 1)}
        return {id: answer for id, answer in given.items() if answer is not None}
    reason = reply if isinstance(reply, str) else _UNANSWERED[reply.action]
    return {id: reason for id, kind in asked if kind != "doubt"}


def failure_to_ask(error: Exception) -> str:
    said = clipped(error.message, 200) if isinstance(error, MCPError) else "its reply makes no sense"
    return f"it needs a person's answer, and the MCP client failed to ask its user: {said}"


def _is_flat(field: dict[str, Any]) -> bool:
    match field:
        case {"type": "string" | "number" | "integer" | "boolean"}:
            return True
        case {"type": "array", "items": {"enum": _} | {"anyOf": _}}:
            return True
    return False


def _decision_form(calls: Sequence[PendingCall]) -> Form:
    paragraphs = ["The script waits for you. Only the calls that you allow are made, with exactly these arguments."]
    fields: dict[str, Any] = {}
    for number, call in enumerate(calls, 1):
        heading = f"{number}. {_shown(call)}"
        remarks = [visible(call.reason), "comes later, if the script gets that far" if call.foreseen else ""]
        paragraphs.append("\n   ".join(filter(None, [heading, *remarks])))
        title = clipped(heading, _TITLE_WIDTH)
        if call.kind == "doubt":
            fields[f"call_{number}"] = {"type": "string", "title": title, "enum": _VERDICTS}
            fields[f"output_{number}"] = {"type": "string", "title": f"If {number} happened, its result"}
        else:
            fields[f"call_{number}"] = {"type": "boolean", "title": title, "description": "Allow", "default": True}
    fields["reason"] = {"type": "string", "title": "If you deny any, why"}
    schema = {"type": "object", "properties": fields, "required": [name for name in fields if name.startswith("call_")]}
    return _form(calls, "\n\n".join(paragraphs), schema)


def _input_form(call: PendingCall) -> Form:
    question = "\n".join(map(visible, call.reason.splitlines()))
    return _form([call], f"{_shown(call)} asks:\n\n{question}", _NO_FIELDS | as_plain(dict(call.schema or {})))


def _form(calls: Sequence[PendingCall], message: str, schema: dict[str, Any]) -> Form:
    params = types.ElicitRequestFormParams(message=message, requested_schema=schema)
    return Form([(call.id, call.kind) for call in calls], params)


def _answer(kind: PendingKind, content: Mapping[str, Any], number: int) -> Answer | None:
    if kind == "input":
        return {name: value for name, value in content.items() if value is not None}
    choice, reason = content.get(f"call_{number}"), content.get("reason")
    no: Answer = f"the user said: {reason}" if reason else False
    if kind == "doubt":
        verdicts: dict[str, Answer] = {
            _HAPPENED: Done(content.get(f"output_{number}") or ""),
            _AGAIN: True,
            _NOT_MADE: no,
        }
        return verdicts.get(str(choice))
    if not isinstance(choice, bool):
        return "the form came back with no answer for it"
    return choice or no


def _shown(call: PendingCall) -> str:
    """Data must not pass for another line of the form, nor hide or reorder a part of its own."""
    stdin = "" if call.stdin is None else f" with the input {compact_json(call.stdin)}"
    return visible(f"{call.name} {compact_json(call.params)}{stdin}")
