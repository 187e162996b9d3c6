"""Retries, the rate limit and marks, apart from any protocol."""

import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

from scripted_tool import ScriptedTool, ToolDef, ToolError
from scripted_tool.sources import remote
from scripted_tool.sources.marks import Marks
from scripted_tool.sources.remote import Sender, TryAgain
from scripted_tool.sources.source import on_home_loop


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(remote, "_FIRST_WAIT", 0.001)


def busy(status=429, effect="none", **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return TryAgain(ToolError(f"HTTP {status}", effect=effect), status, named)


def answering(*failures, rate_limit=None, **marks):
    """A tool whose attempts fail in these ways and then succeed, and the time of each attempt."""
    sender, left, times = Sender(rate_limit), list(failures), []

    async def attempt():
        times.append(time.monotonic())
        if left:
            raise left.pop(0)
        return "ok"

    async def call(args):
        return await on_home_loop(sender.send(args, attempt))

    return ScriptedTool.builder("t").tool(ToolDef("ask", "Ask", **marks), call).build(), times


@pytest.mark.parametrize("mark", ["read_only", "idempotent"])
def test_a_read_or_an_idempotent_write_is_repeated(mark):
    tool, times = answering(busy(), busy(503), busy(None), **{mark: True})
    assert (tool.execute("ask").stdout, len(times)) == ("ok\n", 4)


def test_any_other_write_is_sent_once():
    tool, times = answering(busy(Retry_After="2"))
    assert "HTTP 429; the server asks for a wait of 2 s" in tool.execute("ask").stderr
    assert len(times) == 1


@pytest.mark.parametrize(("status", "tries"), [(429, 6), (503, 4)])
def test_the_tries_are_bounded(status, tries):
    tool, times = answering(*[busy(status)] * 30, read_only=True)
    assert f"HTTP {status}" in tool.execute("ask").stderr
    assert len(times) == tries


def test_a_refused_repeat_leaves_the_first_try_in_doubt():
    tool, _ = answering(busy(503, "unknown"), ToolError("HTTP 409"), idempotent=True)
    [call] = tool.execute("ask").calls
    assert (call.effect, call.output) == ("unknown", "HTTP 409 (on a repeat); the call may have taken effect")


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry_After": "7"}, 7),
        ({"Retry_After": formatdate(1030, usegmt=True), "Date": formatdate(1000, usegmt=True)}, 30),
        *(({"Retry_After": odd}, 0) for odd in ("soon", "-1", "nan", "inf", formatdate(1000, usegmt=True))),
    ],
)
def test_retry_after(headers, seconds):
    assert busy(**headers).retry_after == seconds


@pytest.mark.parametrize(("wait", "timeout"), [("3600", None), ("10", 5)])
def test_a_wait_that_cannot_fit_fails_with_the_status_and_holds_nobody(wait, timeout):
    tool, _ = answering(busy(Retry_After=wait), read_only=True, timeout=timeout)
    assert [call.status for call in tool.execute("ask; ask").calls] == ["error", "ok"]


def test_a_429_holds_back_other_calls():
    tool, times = answering(busy(Retry_After="0.1"))
    assert tool.execute("ask || ask").stdout == "ok\n"
    assert times[1] - times[0] >= 0.1


def test_the_rate_limit_holds_across_runs_and_threads():
    tool, times = answering(rate_limit=100, read_only=True)
    started = time.monotonic()
    with ThreadPoolExecutor(4) as pool:
        assert all(result.success for result in pool.map(tool.execute, ["ask; ask; ask"] * 4))
    assert times[-1] - started >= 0.11


def test_a_write_that_never_had_its_turn_was_not_made():
    tool, times = answering(rate_limit=1 / 20)
    calls = tool.execute("ask; timeout 0.1 ask || ask").calls
    assert [call.effect for call in calls] == ["done", "none", "none"]
    assert all(call.output.endswith("the call was not made") for call in calls[1:])
    assert len(times) == 1


def test_marks():
    marks = Marks(read_only=["search-*", "POST /graphql", "typo"], idempotent="put_*")
    assert marks.on(ToolDef("search_users", "")).read_only
    assert marks.on(ToolDef("query", ""), "POST /graphql").read_only
    assert marks.on(ToolDef("put_user", "")) == ToolDef("put_user", "", idempotent=True)
    assert marks.unused() == ["read_only 'typo' matches nothing"]
