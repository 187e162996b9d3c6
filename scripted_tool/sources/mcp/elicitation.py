"""A server's question, as a pause of the run, and the person's answer, as the rest of the call.

Under 2026-07-28 the server ends the request and is sent another, so all that is needed goes into the pause's `state`,
and any process can go on. Under 2025-11-25 the request stays open, and only this process can.
"""

from __future__ import annotations

import asyncio
from functools import partial
from typing import Any

import mcp
from mcp import types

from scripted_tool.definition import Input, NeedsInput, ToolError
from scripted_tool.sources.effects import failure
from scripted_tool.sources.mcp.calls import Asked, Call
from scripted_tool.sources.mcp.results import text_of
from scripted_tool.sources.mcp.wire import as_object, as_text
from scripted_tool.sources.mending import mended_schema
from scripted_tool.sources.outgoing import as_sdk_json
from scripted_tool.sources.remote import Sender, TryAgain
from scripted_tool.support.json_data import as_plain
from scripted_tool.support.text import clipped
from shell import random_id

MAX_OPEN_REQUESTS = 100
MAX_OPEN_SECONDS = 3600.0
_FIRST_WAIT, _LONGEST_WAIT = 0.05, 1.0


class Dialogues:
    """Takes one server's calls to their end, through whatever it asks on the way."""

    def __init__(self, sender: Sender) -> None:
        self._sender = sender
        #: Oldest first.
        self._open: dict[str, tuple[Asked, asyncio.TimerHandle]] = {}

    async def result(self, call: Call, method: str, params: dict[str, Any]) -> Any:
        """Raises `NeedsInput`, and goes on from there when the call is made again with the answer."""
        try:
            if not call.args.inputs:
                return await self._rounds(call, method, params, {})
            answer = call.args.inputs[-1]
            if "open" in answer.state:
                return await self._complete(call, answer)
            if "visit" not in answer.state:
                return await self._rounds(call, method, params, _next_round(answer))
            if answer.content is None:
                raise ToolError(f"the person declined to visit the page that {call.label} requires")
            return await self._rounds(call, method, params, {})
        except Asked as asked:
            raise _pause(asked.question.params, {"open": self._keep(asked)}) from None

    async def _rounds(self, call: Call, method: str, params: dict[str, Any], carried: dict[str, Any]) -> Any:
        wait = _FIRST_WAIT
        while True:
            result = await self._round(call, method, params, carried)
            if as_object(result).get("resultType") != "input_required":
                return result
            state = result.get("requestState")
            carried = {} if state is None else {"requestState": state}
            requests = {key: as_object(each) for key, each in as_object(result.get("inputRequests")).items()}
            if unmet := {str(each.get("method")) for each in requests.values()} - {"elicitation/create"}:
                reason = f"{call.label} asked for {', '.join(sorted(unmet))}, which a script cannot give"
                raise failure(call.args, reason, "unknown" if carried else "none")
            if requests:
                _ask_next([[key, as_plain(as_object(each.get("params")))] for key, each in requests.items()], carried)
            await asyncio.sleep(wait)
            wait = min(wait * 2, _LONGEST_WAIT)

    async def _round(self, call: Call, method: str, params: dict[str, Any], carried: dict[str, Any]) -> Any:
        try:
            return await self._sender.send(call.args, partial(call.send, method, params | carried), call.key)
        except ToolError as error:
            cause = error.__cause__
            if isinstance(cause, mcp.MCPError) and cause.code == types.URL_ELICITATION_REQUIRED:
                match as_object(cause.data).get("elicitations"):
                    case [dict() as page, *_]:
                        raise _pause(page, {"visit": True}) from None
            # A server that had state to carry over may have done a part of the work.
            if "requestState" in carried and error.effect == "none":
                reason = error.message.replace("the call was not made", "it was not resumed")
                raise failure(call.args, reason, "unknown") from error
            raise

    def _keep(self, asked: Asked) -> str:
        if len(self._open) >= MAX_OPEN_REQUESTS:
            self._give_up(next(iter(self._open)))
        token = random_id()
        self._open[token] = asked, asyncio.get_running_loop().call_later(MAX_OPEN_SECONDS, self._give_up, token)
        # If it fails meanwhile and nobody comes back for it, that is no error of the host's.
        asked.flight.reply.add_done_callback(lambda reply: reply.cancelled() or reply.exception())
        return token

    def _give_up(self, token: str) -> None:
        asked, timer = self._open.pop(token)
        timer.cancel()
        if not asked.question.answer.done():
            asked.question.answer.set_result({"action": "cancel"})
        asked.flight.reply.cancel()

    async def _complete(self, call: Call, answer: Input) -> Any:
        loop, response = asyncio.get_running_loop(), _response(answer)
        asked, timer = self._open.pop(answer.state["open"], (None, None))
        if asked is None or timer is None or asked.flight.reply.get_loop() is not loop:
            reason = f"the request in which {call.label} asked is no longer open, so it never got the answer"
            raise failure(call.args, reason, "unknown")
        timer.cancel()
        flight, awaited = asked.flight, asked.question.answer
        is_in_time = not awaited.done() and not flight.reply.done()
        flight.exchange.question = loop.create_future()
        if is_in_time:
            awaited.set_result(response)
            flight.connection.questions.hand_out()
        too_late = f"{call.label} stopped waiting before the answer came"
        try:
            result = await call.finish(flight)
        except (ToolError, TryAgain) as error:
            ending = error.error if isinstance(error, TryAgain) else error
            if is_in_time:
                raise ending from error.__cause__
            raise ToolError(f"{too_late}: {ending.message}", effect=ending.effect) from error
        if is_in_time:
            return result
        reason = f"{too_late}, and said: {clipped(text_of(as_object(result)), 2000)}"
        raise failure(call.args, reason, "unknown")


def _ask_next(waiting: list[list[Any]], carried: dict[str, Any]) -> None:
    """A server may ask several things at once. The person is asked one at a time."""
    if waiting:
        raise _pause(waiting[0][1], {"waiting": waiting, "carried": carried})


def _next_round(answer: Input) -> dict[str, Any]:
    ((key, _), *waiting), carried = answer.state["waiting"], answer.state["carried"]
    responses = carried.get("inputResponses", {}) | {key: _response(answer)}
    _ask_next(waiting, carried | {"inputResponses": responses})
    return {**carried, "inputResponses": responses}


def _pause(question: dict[str, Any], state: dict[str, Any]) -> NeedsInput:
    message = as_text(question.get("message"))
    if url := as_text(question.get("url")):
        need = NeedsInput(f"{message}\nOpen {url}".lstrip(), state=state)
    else:
        need = NeedsInput(message, mended_schema(question.get("requestedSchema")), state=state | {"form": True})
    need.has_begun = "open" in state or "requestState" in state.get("carried", ())
    return need


def _response(answer: Input) -> dict[str, Any]:
    if answer.content is None:
        return {"action": "decline"}
    return {"action": "accept"} | ({"content": as_sdk_json(answer.content)} if "form" in answer.state else {})
