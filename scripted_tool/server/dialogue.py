"""One request's script: runs it, puts what it waits for to the client's user, and goes on with the answers."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any

import anyio
from mcp import ConnectionClosedError, MCPError, types
from pydantic import ValidationError

from scripted_tool.definition import Answer, ToolError
from scripted_tool.durable.store import RunBusy, RunNotFound, StoredRun
from scripted_tool.result import ScriptResult
from scripted_tool.server.clients import Call, is_anonymous, is_for_one_script, is_legacy
from scripted_tool.server.forms import Form, Reply, answers_in, failure_to_ask, forms_for
from scripted_tool.server.legacy import channel_of
from scripted_tool.server.tickets import Ticket, digest_of
from scripted_tool.server.upstreams import Upstreams
from scripted_tool.tool import Keywords, ScriptedTool
from shell import system_time

#: For this long, a script that is sent again is taken for a retry of the run whose result never arrived.
_RETRY_SECONDS = 3600
_POLL_SECONDS = 0.25
#: A tool that is told no may ask again for ever.
_MAX_REFUSALS = 100
_CANNOT_ASK = "it needs a person's answer, and this MCP client cannot ask its user (it has no form elicitation)"
_NOT_A_FORM = "it asked for more than the flat fields that an MCP form has"
_IN_DOUBT = "the user has not said whether that write took effect, so the run stays paused; check before repeating it"
#: The tool is told only "decline", which would pass for the user's own word.
_DECLINED = "the gateway declined a tool's question"
_TAKEN_UP = "an earlier call with this script gave no result; this went on with its run, and repeated none of its calls"
_NOT_FOUND = (
    "this client has no such run: it has expired, or it was in the memory of a gateway that has stopped."
    " Its earlier writes may have been made; check before repeating them"
)

#: The runs for which a request to this process is open, and waits for the user.
_awaited: list[object] = []
#: The client and the script of each request that is open in this process.
_requests: list[object] = []


class Dialogue:
    def __init__(self, call: Call, tool: ScriptedTool, keywords: Keywords, upstreams: Upstreams) -> None:
        self._call = call
        self._tool = tool
        self._keywords = keywords
        self._client = str(keywords["owner"])
        self._upstreams = upstreams
        self._notes: list[str] = []

    async def start(self, script: str) -> ScriptResult:
        # An older client's answer is taken with no request open, so its run may be live with nobody to hear the result.
        may_be_live = is_legacy(self._call) and (self._client, script) not in _requests
        with _listed(_requests, (self._client, script)):
            if (run_id := await self._interrupted_run(script, may_be_live=may_be_live)) is not None:
                with suppress(RunNotFound):
                    result = await self._when_free(lambda: self._tool.aexecute(script, run_id=run_id, **self._keywords))
                    self._notes.append(_TAKEN_UP)
                    return await self.settle(result, script)
            return await self.settle(await self._noted(self._tool.aexecute(script, **self._keywords)), script)

    async def answer(self, ticket: Ticket, replies: Mapping[int, Reply]) -> ScriptResult:
        """For some of the ticket's forms: the reply, or why there is none."""
        answers: dict[str, Answer] = {}
        for number, reply in replies.items():
            answers |= answers_in(reply, ticket.forms[number])
            if isinstance(reply, str) and ticket.forms[number][0][1] == "input":
                self._notes.append(f"{_DECLINED}: {reply}")
        if in_doubt := {id for number in replies for id, _ in ticket.forms[number]} - answers.keys():
            raise ToolError(await self._left_in_doubt(ticket.run_id, in_doubt))
        try:
            try:
                return await self._resume(ticket.run_id, answers)
            except ValueError as error:
                # Input that does not fit its form is a denial. An id that the run never had fails again.
                inputs = {id: str(error) for id, answer in answers.items() if isinstance(answer, dict)}
                self._notes.append(f"{_DECLINED}: {error}")
                return await self._resume(ticket.run_id, answers | inputs)
        except (RunNotFound, ValueError, TypeError):
            raise ToolError(_NOT_FOUND) from None

    async def settle(self, result: ScriptResult, script: str) -> ScriptResult:
        """Go on until the run ends, or waits for a client that answers with a request of its own."""
        refusals = 0
        while result.paused and refusals < _MAX_REFUSALS:
            forms = forms_for(result.pending)
            ticket = self.ticket(result, script, forms)
            if unasked := {number: why for number, form in enumerate(forms) if (why := self._obstacle(form))}:
                refusals += 1
                result = await self.answer(ticket, unasked)
            elif is_legacy(self._call):
                ticket = self.ticket(result, script, forms[:1])
                result = await self.answer(ticket, await self._await_reply(ticket, forms[0], result))
            else:
                return result
        if result.paused:
            raise ToolError(f"the script was given up, since its questions could not be asked\n{result.text()}")
        return replace(result, notes=[*result.notes, *dict.fromkeys(self._notes)])

    def ticket(self, result: ScriptResult, script: str, forms: list[Form]) -> Ticket:
        assert result.run_id is not None
        anonymous = self._client if is_anonymous(self._client) else None
        asked = [form.asked for form in forms]
        return Ticket(run_id=result.run_id, digest=digest_of(script), anonymous=anonymous, forms=asked)

    def _obstacle(self, form: Form) -> str | None:
        session = self._call.session
        if (channel := channel_of(self._call)) is not None:
            has_forms = channel.has_forms
        else:
            needed = types.ElicitationCapability(form=types.FormElicitationCapability())
            has_forms = session.check_client_capability(types.ClientCapabilities(elicitation=needed))
        if not has_forms:
            return _CANNOT_ASK
        return None if form.can_be_sent() else _NOT_A_FORM

    async def _resume(self, run_id: str, answers: Mapping[str, Answer]) -> ScriptResult:
        return await self._when_free(lambda: self._tool.aresume(run_id, answers, **self._keywords))

    async def _when_free(self, attempt: Callable[[], Awaitable[ScriptResult]]) -> ScriptResult:
        """If an earlier copy of the answer is still at work, this waits for what comes of that."""
        while True:
            with suppress(RunBusy):
                return await self._noted(attempt())
            await anyio.sleep(_POLL_SECONDS)

    async def _left_in_doubt(self, run_id: str, ids: set[str]) -> str:
        run = await anyio.to_thread.run_sync(partial(self._tool.store.get, run_id, **self._scope()))
        if run is None or run.result is None or ids.isdisjoint(call.id for call in run.pending):
            return _NOT_FOUND
        return f"{run.result.text()}\n{_IN_DOUBT}"

    async def _noted(self, attempt: Awaitable[ScriptResult]) -> ScriptResult:
        result = await attempt
        self._upstreams.note(self._client, result)
        return result

    async def _await_reply(self, ticket: Ticket, form: Form, paused: ScriptResult) -> dict[int, Reply]:
        """It is empty if the answer has reached the store in another way: by another worker, or by `runs approve`."""
        replies: dict[int, Reply] = {}

        async def watch_store() -> None:
            def is_unanswered() -> bool:
                run = self._tool.store.get(ticket.run_id, **self._scope())
                return run is not None and (run.is_live or run.pending == paused.pending)

            while await anyio.to_thread.run_sync(is_unanswered):
                await anyio.sleep(_POLL_SECONDS)
            tasks.cancel_scope.cancel()

        with _listed(_awaited, ticket.run_id):
            async with anyio.create_task_group() as tasks:
                if self._tool.store.is_lasting:
                    tasks.start_soon(watch_store)
                replies[0] = await self._elicit(ticket, form)
                tasks.cancel_scope.cancel()
        return replies

    async def _elicit(self, ticket: Ticket, form: Form) -> Reply:
        call, params = self._call, form.params
        if (channel := channel_of(call)) is not None:
            return await channel.elicit(ticket.model_dump_json(), params)
        try:
            return await call.session.elicit_form(params.message, params.requested_schema, call.request_id)
        except ConnectionClosedError:
            raise  # The run waits for the client to come back.
        except (MCPError, ValidationError) as error:
            return failure_to_ask(error)

    async def _interrupted_run(self, script: str, *, may_be_live: bool) -> str | None:
        """A run that died with its process, or whose open request broke while the user was being asked."""
        store, scope = self._tool.store, self._scope()
        if is_for_one_script(self._client):
            return None

        def find() -> list[StoredRun]:
            return store.runs("running", **scope) + (store.runs("paused", **scope) if is_legacy(self._call) else [])

        for run in await anyio.to_thread.run_sync(find) if store.is_lasting else find():
            is_recent = system_time() - run.updated.timestamp() < _RETRY_SECONDS
            if run.script == script and is_recent and (may_be_live or not run.is_live) and run.run_id not in _awaited:
                return run.run_id
        return None

    def _scope(self) -> dict[str, Any]:
        workspace = self._keywords.get("workspace")
        return {"name": self._tool.name, "owner": self._client, "workspace": workspace and workspace.id}


@contextmanager
def _listed(items: list[object], item: object) -> Iterator[None]:
    items.append(item)
    try:
        yield
    finally:
        items.remove(item)
