"""The MCP server, whatever its transport."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from inspect import isawaitable
from typing import Any, TypeAlias, Unpack, cast

import anyio
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.context import CallNext, HandlerResult
from mcp.server.subscriptions import ListenHandler

from scripted_tool.adapters.offer import BadInput, Options, Reply, reply_to, script_in
from scripted_tool.definition import ToolError
from scripted_tool.durable.store import StoreError
from scripted_tool.server import forms
from scripted_tool.server.clients import (
    STDIO,
    Call,
    ClientOptions,
    Lifespan,
    PerRequest,
    client_of,
    is_anonymous,
    is_legacy,
    new_stream_client,
)
from scripted_tool.server.content import content_of
from scripted_tool.server.dialogue import Dialogue
from scripted_tool.server.legacy import channel_of
from scripted_tool.server.offers import Listed, Offers
from scripted_tool.server.progress import reporting_progress
from scripted_tool.server.tickets import Ticket, digest_of
from scripted_tool.server.upstreams import Upstreams
from scripted_tool.sources.frameworks import called_with
from scripted_tool.sources.mcp.control import McpSource
from scripted_tool.support.log import log
from scripted_tool.support.text import as_unicode, shown
from scripted_tool.support.version import VERSION
from scripted_tool.tool import Keywords, ScriptedTool

#: A tool, or a function that builds it.
Served: TypeAlias = ScriptedTool | Callable[[], ScriptedTool]

_STORE_FAILED = "the gateway cannot use its store of runs. Writes may have been made; check before repeating them"


class GatewayOptions(Options, total=False):
    #: Gives each request its owner, tools, workspace, context or limits. The `workspace` option is then used only to
    #: word the tool's description.
    per_request: PerRequest | None
    #: The workspace is only the client's scratch space, so a gateway of reads keeps its read-only mark.
    is_scratch: bool
    #: MCP servers. Whenever their tools change, the tool is built again and clients are told.
    follow: Iterable[McpSource]
    #: Let all clients use one session with each upstream server, and so see what the others left there.
    share_servers: bool
    #: The most sessions that are open at once with each upstream server.
    max_sessions: int | None
    #: Seconds for which such a session may be idle before it is closed.
    idle_timeout: float | None


def gateway(tool: Served, **options: Unpack[GatewayOptions]) -> Server[Any]:
    """An MCP server with one tool, which takes `{"commands": ...}`. A client that cancels a call ends its script.

    What a paused run waits for is put to the client's user. Each client has its own runs and upstream sessions.
    """
    return Gateway(tool, options).server


class Gateway:
    def __init__(self, tool: Served, options: GatewayOptions) -> None:
        if refused := options.keys() & {"owner", "on_pause"}:
            raise TypeError(f"the gateway takes no {min(refused)}: each client owns its runs, and its user is asked")
        follow = options.pop("follow", ())
        sources = [follow] if isinstance(follow, McpSource) else list(follow)
        if sources and not callable(tool):
            raise TypeError("a ScriptedTool never changes; with follow=, give a function that builds it")
        self._per_request = options.pop("per_request", None)
        self.upstreams = Upstreams(
            is_shared=options.pop("share_servers", False),
            max_sessions=options.pop("max_sessions", None),
            idle_timeout=options.pop("idle_timeout", None),
        )
        is_scratch = options.pop("is_scratch", False)
        changes_files = self._per_request is not None or (options.get("workspace") is not None and not is_scratch)
        build = tool if callable(tool) else lambda: tool
        self.offers = Offers(build, sources, self.upstreams, options, changes_files=changes_files)
        self.subscriptions = ListenHandler(self.offers)
        offer = self.offers.listed().offer
        self.server: Server[Lifespan] = Server(
            offer.name,
            version=VERSION,
            lifespan=self._lifespan,
            get_tool_input_schema=lambda name: offer.input_schema,
            on_list_tools=self._list_tools,
            on_call_tool=self._call_tool,
            on_subscriptions_listen=self.subscriptions if sources else None,
        )
        self.server.middleware.append(self._greet)

    def take_stray_reply(self, call: Call, id: str, reply: forms.Reply) -> None:
        """Another worker put the question, and is watching the store. The reply's own request is over at once."""

        async def resume() -> None:
            try:
                ticket = Ticket.read(id)
                async with self._dialogue(call, *await self._own(call), ticket) as dialogue:
                    await dialogue.answer(ticket, {0: reply})
            except Exception as error:
                log.warning("could not use a client's answer: %s", shown(str(error), 200))

        call.lifespan_context.tasks.start_soon(resume)

    @asynccontextmanager
    async def _lifespan(self, server: object) -> AsyncIterator[Lifespan]:
        client = new_stream_client()
        async with anyio.create_task_group() as tasks:
            try:
                yield Lifespan(client, tasks)
            finally:
                self.upstreams.close(client)
                tasks.cancel_scope.cancel()

    async def _greet(self, ctx: Call, call_next: CallNext) -> HandlerResult:
        """Instructions change with the tools, and are only for those who have the tools."""
        result = await call_next(ctx)
        if ctx.method in ("initialize", "server/discover") and isinstance(result, dict):
            with suppress(ToolError, MCPError):
                listed, _ = await self._own(ctx)
                result |= {"instructions": listed.instructions} if listed.instructions else {}
            if self.offers.follow and (ctx.request is None or channel_of(ctx) is not None):
                result["capabilities"]["tools"]["listChanged"] = True
        elif ctx.method == "notifications/initialized" and self.offers.follow and ctx.request is None:
            ctx.lifespan_context.tasks.start_soon(self._announce_changes, ctx)
        return result

    async def _announce_changes(self, call: Call) -> None:
        async for _ in self.offers.changes():
            await call.session.send_tool_list_changed()

    async def _list_tools(
        self, call: ServerRequestContext[Lifespan], params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult:
        try:
            listed, _ = await self._own(call)
        except ToolError as refusal:
            raise MCPError(types.INVALID_REQUEST, refusal.message) from None
        return types.ListToolsResult(tools=[listed.entry])

    async def _call_tool(
        self, call: ServerRequestContext[Lifespan], params: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        if params.name != (name := self.server.name):
            advice = f'call {name} with {{"commands": "<bash script>"}}'
            raise MCPError(types.INVALID_PARAMS, f"there is no tool named {shown(params.name)}; {advice}")
        try:
            reply = await self._run(call, params)
        except BadInput as problem:
            reply = problem.reply()
        except ToolError as refusal:
            reply = Reply(as_unicode(refusal.message), is_error=True)
        except StoreError as error:
            log.error("%s", error)
            reply = Reply(_STORE_FAILED, is_error=True)
        if isinstance(reply, types.InputRequiredResult):
            return reply
        # No `structuredContent`: some clients would show the model that, and not the text.
        return types.CallToolResult(content=content_of(reply), is_error=reply.is_error)

    async def _run(self, call: Call, params: types.CallToolRequestParams) -> Reply | types.InputRequiredResult:
        listed, own = await self._own(call)
        script = script_in(params.arguments or {})
        ticket = None if params.request_state is None or is_legacy(call) else _ticket(params.request_state, script)
        async with self._dialogue(call, listed, own, ticket) as dialogue:
            if ticket is None:
                result = await dialogue.start(script)
            else:
                result = await dialogue.settle(await dialogue.answer(ticket, _replies(params, ticket)), script)
            if not result.paused:
                return reply_to(result)
            asked = forms.forms_for(result.pending)
            return types.InputRequiredResult(
                input_requests={form.asked[0][0]: types.ElicitRequest(params=form.params) for form in asked},
                request_state=dialogue.ticket(result, script, asked).model_dump_json(),
            )

    async def _own(self, call: Call) -> tuple[Listed, ClientOptions]:
        """What this client is offered, and the options for its runs. Raises `ToolError` if it is refused."""
        if self._per_request is None:
            return self.offers.listed(), {}
        try:
            chosen = self._per_request(call)
            own = ClientOptions(workspace=None) | (await chosen if isawaitable(chosen) else chosen)
            if unknown := own.keys() - ClientOptions.__optional_keys__:
                raise TypeError(f"per_request returned the unknown option {min(unknown)!r}")
            return self.offers.listed(own.pop("tools") or () if "tools" in own else None), own
        except (ToolError, MCPError):
            raise
        except Exception as error:
            log.error("per_request raised", exc_info=error)
            raise ToolError(f"the gateway refused this request: per_request raised {type(error).__name__}") from None

    @asynccontextmanager
    async def _dialogue(
        self, call: Call, listed: Listed, own: ClientOptions, ticket: Ticket | None
    ) -> AsyncIterator[Dialogue]:
        client = client_of(call, own.get("owner"))
        if ticket is not None and is_anonymous(client) and is_anonymous(ticket.anonymous or ""):
            client = str(ticket.anonymous)
        is_only = call.request is None and client == STDIO
        given: dict[str, Any] = {**listed.offer.options, **own, "owner": client}
        async with reporting_progress(call, given.get("on_event")) as on_event:
            with (
                called_with(call, context=given.get("context")),
                self.upstreams.used_by(client, is_only_client=is_only),
            ):
                keywords = cast("Keywords", given | {"on_event": on_event})
                yield Dialogue(call, listed.offer.tool, keywords, self.upstreams)


def _ticket(state: str, script: str) -> Ticket:
    with suppress(ValueError):
        if (ticket := Ticket.read(state)).digest == digest_of(script):
            return ticket
    raise MCPError(types.INVALID_PARAMS, "requestState is not one that this gateway gave for this script")


def _replies(params: types.CallToolRequestParams, ticket: Ticket) -> dict[int, forms.Reply]:
    """Each form's key is the id of its first call, so that a reply fits no other form."""
    given = params.input_responses or {}
    replies = {number: given.get(asked[0][0]) for number, asked in enumerate(ticket.forms)}
    if found := {number: reply for number, reply in replies.items() if isinstance(reply, types.ElicitResult)}:
        return {**found}
    raise MCPError(types.INVALID_PARAMS, "inputResponses answers none of the forms that came with this requestState")
