"""A server's question pauses the run, and the answer completes the call."""

import pytest

from scripted_tool import RunStore, ScriptedTool
from scripted_tool.sources import mcp
from scripted_tool.sources.mcp import elicitation
from tests.support.kit import statuses
from tests.support.mcp_kit import build, handwritten, installed, text


def answered(tool, result, answer):
    [pending] = result.pending
    return tool.resume(result.run_id, {pending.id: answer})


def test_each_question_is_a_pause(tool):
    first = tool.execute("demo_echo --text before; ask --what shirts; demo_echo --text after")
    [pending] = first.pending
    assert (pending.kind, pending.name, pending.params) == ("input", "ask", {"what": "shirts"})
    assert (pending.reason, list(pending.schema["properties"])) == ("Which colour for shirts?", ["colour"])
    second = answered(tool, first, {"colour": "red"})
    assert second.pending[0].reason == "Which size for shirts?"
    result = answered(tool, second, False)
    assert (result.stdout, statuses(result)) == ("before\nshirts red decline\nafter\n", ["ok"] * 3)


def test_a_question_is_never_shown_beside_another_call(tool, way):
    result, asked = tool.execute("ask --what hats & ask --what socks & wait"), set()
    while result.paused:
        for pending in result.pending:
            assert pending.reason.endswith(f"for {pending.params['what']}?")
            asked.add(pending.params["what"])
        answers = {each.id: {each.reason.split()[1]: each.params["what"]} for each in result.pending}
        result = tool.resume(result.run_id, answers)
    lines = result.stdout.splitlines()
    assert set(lines) <= {f"{what} {what} {what}" for what in asked}
    # Without streamable HTTP, the older protocol does not say which call is asking, so one may be refused.
    assert len(lines) == 2 or (way[0] != "http" and way[1] == "legacy" and len(lines) == 1)


@pytest.mark.parametrize("protocol", ["auto", "legacy"])
def test_only_the_newer_protocol_goes_on_in_another_host(url, protocol, tmp_path):
    def host(source):
        return ScriptedTool.builder("t").tools(source).store(RunStore(tmp_path / "runs.db")).build()

    with mcp.http(url, protocol=protocol) as source:
        result = host(source).execute("ask")
    for answer in ({"colour": "red"}, {"size": "M"}):
        with mcp.http(url, protocol=protocol) as source:
            result = answered(host(source), result, answer) if result.paused else result
    if protocol == "auto":
        assert result.stdout == "it red M\n"
    else:
        assert (statuses(result), result.calls[0].effect) == (["unknown"], "unknown")
        assert "is no longer open, so it never got the answer" in result.stderr


def test_open_requests_are_bounded(url, monkeypatch):
    monkeypatch.setattr(elicitation, "MAX_OPEN_REQUESTS", 1)
    with mcp.http(url, protocol="legacy") as source:
        tool = build(source)
        older, newer = tool.execute("ask"), tool.execute("ask")
        assert "no longer open" in answered(tool, older, {"colour": "red"}).stderr
        assert answered(tool, newer, {"colour": "red"}).pending[0].reason == "Which size for it?"


def test_a_session_that_ends_under_a_question_leaves_the_write_in_doubt(url):
    with mcp.http(url, protocol="legacy", session=lambda _: "ann") as source:
        tool = build(source)
        paused = tool.execute("ask")
        source.close_session("ann")
        assert statuses(answered(tool, paused, {"colour": "red"})) == ["unknown"]


@pytest.mark.parametrize("fate", ["expired", "diverged", "full"])
def test_a_write_that_is_left_half_done_is_on_record(url, fate):
    store = RunStore(pause_ttl=0 if fate == "expired" else 60, max_journal=1 if fate == "full" else 10**6)
    with mcp.http(url, protocol="legacy") as source:
        builder = ScriptedTool.builder("t").tools(source).store(store)
        result = builder.env("WHAT", "hats").build().execute("ask --what $WHAT")
        if fate != "full":
            result = builder.env("WHAT", "socks").build().resume(result.run_id, {})
            assert result.error.kind == fate
    assert [(call.params, call.effect) for call in result.calls] == [({"what": "hats"}, "unknown")]


def test_a_server_that_wants_only_another_round_gets_it_without_a_pause():
    def answer(request):
        state = request.params.get("requestState", "")
        return text("done") if state == "xx" else {"resultType": "input_required", "requestState": state + "x"}

    with handwritten(answer, modern=True) as server, mcp.http(server.url) as source:
        assert build(source).execute("t").stdout == "done\n"


def test_a_server_that_has_forgotten_its_state_may_have_begun():
    def answer(request):
        if "requestState" in request.params:
            return {"error": {"code": -32602, "message": "expired"}}
        question = {"method": "elicitation/create", "params": {"message": "Sure?", "requestedSchema": {}}}
        return {"resultType": "input_required", "requestState": "x", "inputRequests": {"q": question}}

    with handwritten(answer, modern=True) as server, mcp.http(server.url) as source:
        tool = build(source)
        assert "expired; the call may have taken effect" in answered(tool, tool.execute("t"), {}).stderr


@pytest.mark.parametrize(("answer", "printed", "sent"), [({}, "paid\n", 2), (False, "", 1)])
def test_a_page_to_visit_is_a_pause_too(answer, printed, sent):
    page = {"mode": "url", "message": "Add a card.", "url": "https://pay.example.com", "elicitationId": "1"}
    refusal = {"error": {"code": -32042, "message": "", "data": {"elicitations": [page]}}}
    with handwritten(lambda _: text("paid") if server.calls[1:] else refusal) as server, mcp.http(server.url) as source:
        tool = build(source)
        paused = tool.execute("t")
        assert paused.pending[0].reason == "Add a card.\nOpen https://pay.example.com"
        assert (answered(tool, paused, answer).stdout, len(server.calls)) == (printed, sent)


@pytest.mark.slow
@pytest.mark.service
def test_the_reference_server_asks_and_has_resources():
    with mcp.stdio(installed("mcp-server-everything")) as source:
        tool = build(source)
        assert tool.execute("read_resource --uri \"$(list_resources | jq -r '.[0].uri')\"").stdout
        result = answered(tool, tool.execute("trigger-elicitation-request"), {"name": "Ada"})
    assert result.success and "Ada" in result.stdout
