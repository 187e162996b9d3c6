"""A session for each user, and sessions that a server forgets."""

import json
import threading

import httpx2
import pytest
from mcp.server.mcpserver import Context, MCPServer

from scripted_tool.sources import mcp
from tests.support.kit import statuses
from tests.support.mcp_kit import VERSIONS, build, demo, handwritten, is_running, listed, text
from tests.support.serving import eventually, served

READ_AND_WRITE = [listed("t"), listed("look", annotations={"readOnlyHint": True})]


def session_and_token(request):
    return text(f"{request.session} {request.headers['Authorization']}")


def session_of(tool, user):
    return tool.execute("t", context=user).stdout.split()[0]


@pytest.mark.slow
def test_each_user_has_a_process_with_their_own_variables():
    with demo(env=lambda user: {"TOKEN": f"key of {user}"}, session=str) as server:
        tool = build(server)
        ann, bob, again = (json.loads(tool.execute("about", context=user).stdout) for user in ("ann", "bob", "ann"))
        assert (ann["token"], bob["token"], again) == ("key of ann", "key of bob", ann)
        server.close_session("ann")
        eventually(lambda: not is_running(ann["pid"]))
        assert is_running(bob["pid"])
    assert not is_running(bob["pid"])


def test_a_source_that_is_already_in_use_can_be_isolated():
    with handwritten(session_and_token) as server, mcp.http(server.url) as source:
        tool = build(source)
        assert session_of(tool, "ann") == session_of(tool, "bob") == "s1"
        mcp.Servers.behind(tool.tools).isolate(lambda user: user)
        assert [session_of(tool, user) for user in ("ann", "bob", "ann")] == ["s2", "s3", "s2"]
        nobody = tool.execute("t")
        assert (nobody.calls[0].effect, len(server.calls)) == ("none", 5)
        assert "this run has no access" in nobody.stderr


def test_a_second_function_never_joins_the_sessions_of_the_first():
    with handwritten(session_and_token) as server, mcp.http(server.url, session=str) as source:
        tool = build(source.isolate(lambda _: "one client"))
        assert session_of(tool, "ann") != session_of(tool, "bob")
        source.close_session("one client")
        eventually(lambda: sorted(server.ended) == ["s2", "s3"])


def test_headers_keep_users_apart_without_being_asked_to():
    with (
        handwritten(session_and_token) as server,
        mcp.http(server.url, headers=lambda t: {"Authorization": t}) as source,
    ):
        tool = build(source)
        assert [tool.execute("t", context=token).stdout for token in "aba"] == ["s2 a\n", "s3 b\n", "s2 a\n"]


def test_a_renewed_token_keeps_its_session():
    def auth(user):
        return httpx2.BasicAuth(*user)

    with handwritten(session_and_token) as server:
        with mcp.http(server.url, auth=auth, session=lambda user: user[0]) as source:
            printed = [build(source).execute("t", context=("ann", password)).stdout for password in "12"]
        assert printed == ["s2 Basic YW5uOjE=\n", "s2 Basic YW5uOjI=\n"]
        with pytest.raises(ValueError, match="`session` must name each user"):
            mcp.http(server.url, auth=auth)


def test_tools_are_listed_with_the_context_that_the_host_names():
    def tools(request):
        return {"tools": [listed("t")]} if request.headers["Authorization"] == "service" else (401, {}, "")

    with handwritten(session_and_token, tools) as server:
        with mcp.http(server.url, headers=lambda t: {"Authorization": t}, listing_context="service") as source:
            assert build(source).execute("t", context="ann").stdout == "s2 ann\n"
        with pytest.raises(ConnectionError, match="HTTP 401"):
            list(mcp.http(server.url, headers=lambda t: {"Authorization": t}))


def test_the_longest_idle_makes_room_unless_it_is_kept():
    with handwritten(session_and_token) as server, mcp.http(server.url, session=str, max_sessions=2) as source:
        tool = build(source)
        assert [session_of(tool, user) for user in "abac"] == ["s2", "s3", "s2", "s4"]
        eventually(lambda: server.ended == ["s3"])
        source.keep_session("a", 60)
        source.keep_session("c", 60)
        assert "all 2 sessions with the MCP server are in use" in tool.execute("t", context="d").stderr
        source.keep_session("c", 0)
        assert [session_of(tool, user) for user in "da"] == ["s5", "s2"]


def test_an_idle_session_is_closed_and_a_paused_run_can_tell():
    with handwritten(session_and_token) as server, mcp.http(server.url, session=str, idle_timeout=0.05) as source:
        tool = build(source)
        session = tool.tools[0].session
        assert session("kept") is None
        source.keep_session("kept", 60)
        assert [session_of(tool, user) for user in ("kept", "idle")] == ["s2", "s3"]
        kept = session("kept")
        eventually(lambda: server.ended == ["s3"])
        assert (session("idle"), session("kept")) == (None, kept)
        assert kept is not None


def test_a_stateless_server_has_no_session_to_lose():
    with handwritten(session_and_token, modern=True) as server, mcp.http(server.url) as source:
        assert build(source).execute("t").success
        assert next(iter(source)).session(None) is None


def error(message):
    return json.dumps({"jsonrpc": "2.0", "id": None, "error": {"code": -32000, "message": message}})


@pytest.mark.parametrize(
    "refusal",
    [
        (404, {}, ""),
        (410, {}, "gone"),
        (400, {"Content-Type": "application/json"}, error("Bad Request: No valid session ID provided")),
        (400, {"Content-Type": "application/json"}, error("Bad Request: Server not initialized")),
        (401, {}, "Session expired"),
    ],
)
def test_a_forgotten_session_is_replaced_and_a_write_is_not_sent_into_the_new_one(refusal):
    forgotten = {"s1"}

    def answer(request):
        return refusal if request.session in forgotten else text(request.session)

    with handwritten(answer, READ_AND_WRITE) as server, mcp.http(server.url) as source:
        tool = build(source)
        assert tool.execute("t").stdout == "s2\n"  # There was nothing in s1 to lose.
        forgotten.add("s2")
        assert tool.execute("look").stdout == "s3\n"
        forgotten.add("s3")
        result = tool.execute("t || t")
        assert (result.stdout, [call.effect for call in result.calls]) == ("s4\n", ["none", "done"])
        assert "has forgotten its session" in result.stderr


@pytest.mark.parametrize("refusal", [(400, {}, ""), (500, {}, "oops"), {"error": {"message": "unknown session"}}])
def test_a_session_is_given_up_only_if_it_cannot_be_pinged_either(refusal):
    refused = {"tools/call"}

    def answer(request):
        return refusal if request.session == "s1" and request.method in refused else text(request.session)

    with handwritten(answer) as server, mcp.http(server.url) as source:
        tool = build(source)
        assert not tool.execute("t || t").success
        assert server.sessions == 1
        refused.add("ping")
        assert tool.execute("t || t").stdout == "s2\n"


def test_refresh_gives_the_new_tools_and_tells_listeners():
    tools, changed = [listed("old")], threading.Event()
    with handwritten(session_and_token, tools) as server, mcp.http(server.url) as source:
        old = build(source)
        assert not source.refresh()
        source.on_change(changed.set)
        tools.append(listed("new"))
        source.refresh()
        assert changed.wait(30)
        assert statuses(old.to_builder(source).build().execute("old; new")) == ["ok", "ok"]
        assert old.execute("old").success


def test_a_server_that_is_down_is_named_and_tried_again(caplog):
    is_up, changed = False, threading.Event()

    def tools(request):
        return {"tools": [listed("pay")]} if is_up else (502, {}, "")

    with handwritten(session_and_token) as good, handwritten(session_and_token, tools) as bad:
        missing = mcp.stdio("no-such-program", name="local")
        with mcp.Servers([mcp.http(good.url), mcp.http(bad.url, name="billing"), missing]) as servers:
            tool = build(servers)
            assert tool.execute("t").success
            assert "billing: HTTP 502; going on without its tools" in caplog.text
            notice = "The MCP server billing is down"
            for shown in (tool.system_prompt(), tool.execute("help").stdout, tool.execute("pay").stderr):
                assert notice in shown
            servers.on_change(changed.set)
            is_up = True
            assert changed.wait(30)
            tool = tool.to_builder(servers).build()
            assert tool.execute("pay").success
            assert notice not in tool.system_prompt()
            assert list(servers.down) == ["local"]


def test_a_slow_server_joins_later():
    may_answer, changed = threading.Event(), threading.Event()

    def tools(request):
        return may_answer.wait(30) and {"tools": [listed("late")]}

    with (
        handwritten(session_and_token, tools) as slow,
        mcp.Servers([mcp.http(slow.url, name="slow")], wait=0) as servers,
    ):
        assert (list(servers), list(servers.down)) == ([], ["slow"])
        servers.on_change(changed.set)
        may_answer.set()
        assert changed.wait(30)
        assert build(servers).execute("late").success


@pytest.mark.parametrize("protocol", VERSIONS)
def test_a_server_that_announces_new_tools_is_followed(protocol):
    shop, changed = MCPServer("shop"), threading.Event()

    @shop.tool()
    async def grow(context: Context) -> None:
        shop.add_tool(lambda: "here", "new")
        await (context.session.send_tool_list_changed() if protocol == "legacy" else context.notify_tools_changed())

    with served(shop.streamable_http_app(), lifespan="on") as url, mcp.http(f"{url}/mcp", protocol=protocol) as source:
        tool = build(source)
        source.on_change(changed.set)
        assert tool.execute("grow").success
        assert changed.wait(30)
        assert build(source).execute("new").stdout == "here\n"
