"""Clients, and the MCP servers behind the gateway."""

import asyncio
from contextlib import contextmanager

import httpx2
import mcp
import pytest
from mcp import types

from scripted_tool import Pause, ToolError
from scripted_tool.server import gateway
from scripted_tool.sources import mcp as sources
from tests.support import gateway_kit
from tests.support.gateway_kit import ask, round_trip, said, serving, talk, with_headers
from tests.support.mcp_kit import VERSIONS, build, handwritten, listed, text
from tests.support.serving import eventually

each_protocol = pytest.mark.parametrize("protocol", VERSIONS)
TOOLS = [
    listed("visit", inputSchema={"type": "object", "properties": {"page": {"type": "string"}}}),
    listed("look", annotations={"readOnlyHint": True}),
]


@contextmanager
def browser(tools=TOOLS, **options):
    """A server that keeps a page for each session."""
    pages = {}

    def answer(request):
        if page := request.params["arguments"].get("page"):
            pages[request.session] = page
        return text(pages.get(request.session, "blank"))

    with (
        handwritten(answer, lambda request: {"tools": tools}, instructions="Look first.") as server,
        sources.http(server.url, name="browser", protocol="legacy", **options) as source,
    ):
        yield server, source


def by_header(call):
    return {"owner": call.request.headers["x-user"]}


def as_user(url, name):
    return with_headers(url, **{"X-User": name})


@each_protocol
@pytest.mark.parametrize("way", ["memory", "http", "known"])
def test_two_clients_see_nothing_of_each_other(way, protocol):
    async def main(ann, bob):
        async with mcp.Client(ann, mode=protocol) as ann, mcp.Client(bob, mode=protocol) as bob:
            assert await said(ann, "visit --page hers >/dev/null; look") == "hers\n"
            assert await said(bob, "look; visit --page his") == "blank\nhis\n"
            return await said(ann, "look")

    options = {"per_request": by_header} if way == "known" else {}
    with browser() as (upstream, source):
        tool = build(source)
        with serving("memory" if way == "memory" else "http", tool, **options) as server:
            seen = asyncio.run(main(*((as_user(server, name) if options else server) for name in ("ann", "bob"))))
            assert seen == ("blank\n" if (way, protocol) == ("http", "auto") else "hers\n")
            assert tool.execute("look").stdout == "blank\n"
            if not options:
                eventually(lambda: len(upstream.ended) == upstream.sessions - 1)


def test_sharing_is_an_opt_in():
    with browser() as (_, source), serving("http", build(source), share_servers=True) as url:
        assert ask(url, "visit --page hers") == ask(url, "look") == ["hers\n"]


def test_sessions_are_bounded_and_closed_when_idle():
    with browser() as (upstream, source), serving("http", build(source), per_request=by_header, max_sessions=2) as url:
        for name in ("ann", "bob", "eve"):
            ask(as_user(url, name), f"visit --page {name}")
        eventually(lambda: upstream.ended == ["s2"])
    with (
        browser() as (upstream, source),
        serving("http", build(source), per_request=by_header, idle_timeout=0.01) as url,
    ):
        assert ask(as_user(url, "ann"), "visit --page hers; sleep 0.1; look") == ["hers\nhers\n"]
        eventually(lambda: upstream.ended == ["s2"])


def test_a_paused_script_keeps_its_session_until_it_ends():
    script = "visit --page cart >/dev/null; sleep 0.05; visit --page paid >/dev/null; look"
    with browser() as (upstream, source):
        tool = build(source).to_builder().approve(lambda request: request.params["page"] != "paid" or Pause()).build()
        with serving("http", tool, idle_timeout=0.01) as url:
            asked = round_trip(url, script)
            assert ask(url, "sleep 0.05; look") == ["blank\n"]
            assert round_trip(url, script, asked).content[0].text == "paid\n"
            assert [call.session for call in upstream.calls if call.params["name"] == "visit"] == ["s2", "s2"]
            eventually(lambda: sorted(upstream.ended) == ["s2", "s3"])


def test_the_hosts_own_runs_keep_a_session_for_each_credential():
    with browser(headers=lambda user: {"X-Key": user}) as (_, source):
        tool = build(source)
        gateway(tool)
        tool.execute("visit --page hers", context="ann")
        assert tool.execute("look", context="bob").stdout == "blank\n"


@each_protocol
def test_per_request_chooses_tools_or_refuses(protocol):
    async def per_request(call):
        user = call.request.headers["x-user"]
        if user == "eve":
            raise ToolError("your trial has ended")
        return {"tools": {"ann": ["browser/*"], "bob": ["look"], "new": []}[user]}

    async def offered(client):
        description = (await gateway_kit.listed(client)).description
        return client.instructions, "visit" in description, await said(client, "visit --page x")

    async def refused(client):
        with pytest.raises(mcp.MCPError) as listing:
            await client.list_tools()
        result = await client.call_tool("test", {"commands": "look"})
        assert result.is_error and result.content[0].text == listing.value.message
        return listing.value.message

    with browser() as (upstream, source), serving("http", build(source), per_request=per_request) as url:
        ann, bob, new = (talk(as_user(url, name), offered, protocol) for name in ("ann", "bob", "new"))
        assert ann == ("Instructions for the browser tools: Look first.", True, "x\n")
        assert not bob[1] and "visit: command not found" in bob[2]
        assert new[:2] == (None, False)
        assert talk(as_user(url, "eve"), refused, protocol) == "your trial has ended"
        assert talk(as_user(url, "secret"), refused, protocol).endswith("per_request raised KeyError")
        assert len(upstream.calls) == 1


@each_protocol
@pytest.mark.parametrize("transport", ["memory", "http"])
def test_clients_hear_when_the_upstream_tools_change(transport, protocol):
    tools, heard = list(TOOLS), []

    async def on_message(message):
        heard.append(message)

    async def change():
        """A client of 2025-11-25 opens its stream in the background, and nothing tells when."""
        while not heard:
            tools.append(listed(f"scroll{len(tools) - 2}"))
            await source.arefresh()
            await asyncio.sleep(0.05)

    async def conversation(client):
        assert client.server_capabilities.tools.list_changed
        if protocol == "legacy":
            await change()
            assert isinstance(heard[0], types.ToolListChangedNotification)
        else:
            async with client.listen(tools_list_changed=True) as events:
                changing = asyncio.create_task(change())
                heard.append(await anext(aiter(events)))
                await changing
        assert "scroll0" in (await gateway_kit.listed(client)).description
        return await said(client, "scroll0")

    with browser(tools) as (_, source), serving(transport, lambda: build(source), follow=source) as server:
        assert talk(server, conversation, protocol, message_handler=on_message) == "blank\n"


def test_a_paused_run_outlasts_a_change_of_tools():
    tools = list(TOOLS)
    with browser(tools) as (_, source):
        server = gateway(lambda: build(source).to_builder().approve(lambda request: Pause()).build(), follow=source)
        asked = round_trip(server, "visit --page x")
        tools.append(listed("scroll"))
        source.refresh()
        eventually(lambda: "scroll" in talk(server, gateway_kit.listed).description)
        assert round_trip(server, "visit --page x", asked).content[0].text == "x\n"


def test_health_needs_no_token_and_counts_the_servers_that_are_down(tmp_path):
    with sources.load({"mcpServers": {"gone": {"command": str(tmp_path / "gone")}}}) as servers:
        for follow, status in (((), "ok"), (servers, "degraded")):
            with serving("http", build, follow=follow, token="correct-horse-battery") as url:
                health = httpx2.get(url.replace("/mcp", "/health"), trust_env=False)
                assert health.json() == {"status": status, "servers_down": int(status != "ok")}
