"""The bounds on what runs share, and what a run sees when it meets one."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import scripted_tool.sources.deno.call  # noqa: F401  So that its bound is there to be put back.
from scripted_tool import Limits, ScriptedTool, ToolDef, set_shared_limits
from scripted_tool.sources import mcp, openapi
from shell import TOOL_THREADS
from shell.commands.data import sqlite3
from shell.commands.jq import pool as jq
from shell.sharing import shares
from tests.support import hosted
from tests.support.apis import build, document
from tests.support.deno_kit import code_tool
from tests.support.kit import both_entries, run, single, statuses
from tests.support.mcp_kit import handwritten, text
from tests.support.processes import eventually, workers
from tests.support.serving import recording

COUNTING = "with n(i) as (select 1 union select i + 1 from n limit 2e4) select max(i) from n"


@pytest.fixture(autouse=True)
def bounds_are_put_back(monkeypatch):
    monkeypatch.setattr(shares, "_bounds", {})
    for each in shares._everything_shared:
        monkeypatch.setattr(each, "size", each.size)
        monkeypatch.setattr(each, "common", each.common)


class Gate:
    """A function that keeps its thread until the gate opens."""

    def __init__(self):
        self.opened, self.arrivals = threading.Event(), []

    def __call__(self, _=None):
        self.arrivals.append(None)
        return self.opened.wait(60)


@pytest.fixture
def gate():
    yield (gate := Gate())
    gate.opened.set()


def together(tool, script, count, **options):
    async def run_all():
        return await asyncio.gather(*(tool.aexecute(script, **options) for _ in range(count)))

    return asyncio.run(run_all())


def waiting():
    return sum(len(each.waiting) for each in shares._everything_shared if each.setting)


def assert_bounded(gate, bound, count, tool, script, **options):
    """Of `count` runs, `bound` reach the gate, and the rest wait until it opens."""
    with ThreadPoolExecutor(1) as host:
        results = host.submit(together, tool, script, count, **options)
        try:
            eventually(lambda: (len(gate.arrivals), waiting()) == (bound, count - bound))
        finally:
            gate.opened.set()
    assert [result.exit_code for result in results.result()] == [0] * count
    assert len(gate.arrivals) == count


@pytest.mark.parametrize("bound", [None, 1, 3])
def test_callbacks_past_the_bound_wait(gate, bound):
    set_shared_limits(threads=bound)
    tool = ScriptedTool.builder("t").tool(ToolDef("gated", "", {}), gate).build()
    assert_bounded(gate, bound or 192, 200, tool, "gated")


def test_hooks_past_the_bound_wait(gate):
    set_shared_limits(threads=2)
    tool = ScriptedTool.builder("t").tool(hosted.put).approve(gate).build()
    assert_bounded(gate, 2, 5, tool, "put --n 1")


def test_input_past_the_bound_waits(gate):
    class Input:
        def __iter__(self):
            yield f"{gate()}\n"

    set_shared_limits(threads=2)
    assert_bounded(gate, 2, 5, single(), "cat", stdin=Input())


def test_a_greedy_run_leaves_a_thread_and_a_call_that_gets_none_is_not_made(gate):
    set_shared_limits(threads=3)
    tool = ScriptedTool.builder("t").tool(ToolDef("gated", "", {}, read_only=True), gate).tool(hosted.put).build()
    with ThreadPoolExecutor(2) as host:
        try:
            host.submit(tool.execute, "for n in {1..8}; do gated & done")
            eventually(lambda: waiting() == 6)
            assert run("aexecute", tool, "put --n 1").stdout == "1\n"
            host.submit(tool.execute, "gated &")
            eventually(lambda: len(gate.arrivals) == 3)
            result = run("aexecute", tool, "put --n 1", limits=Limits(timeout=0.1))
        finally:
            gate.opened.set()
    assert (result.exit_code, statuses(result), result.calls[0].effect) == (124, ["stopped"], "none")


@both_entries
def test_a_hung_tool_holds_up_only_itself(entry, gate):
    set_shared_limits(threads=2)
    hung = ToolDef("hung", "", {}, read_only=True, timeout=0.1)
    tool = ScriptedTool.builder("t").tool(hung, gate).tool(hosted.get, read_only=True).build()
    eventually(lambda: run(entry, tool, "hung") and len(gate.arrivals) == 2)
    result = run(entry, tool, "hung; get --n 1 & wait")
    assert (result.stdout, statuses(result), len(gate.arrivals)) == ('{"n":1}\n', ["stopped", "ok"], 2)
    gate.opened.set()
    eventually(lambda: run(entry, tool, "hung").exit_code == 0)


@both_entries
@pytest.mark.parametrize("bound", [1, 2])
def test_runs_within_callbacks_do_not_wait_for_their_own_places(entry, bound):
    def within(depth: int):
        script = f"within --depth {depth - 1} & awaiting --depth {depth - 1} &" if depth else "jq -n 1 | jq . &"
        return sum(map(int, tool.execute(script).stdout.split()))

    async def awaiting(depth: int):
        return int((await tool.aexecute(f"within --depth {depth}")).stdout)

    set_shared_limits(threads=bound, workers=bound)
    tool = ScriptedTool.builder("t").tool(within, read_only=True).tool(awaiting, read_only=True).build()
    assert run(entry, tool, "within --depth 2 & within --depth 2 &").stdout == "4\n4\n"


@pytest.mark.linux
@pytest.mark.parametrize(
    ("pool", "kind", "script"),
    [
        pytest.param(jq.pool, "jq", "jq -n 'range(2e4)' | jq '. + 1' | tail -1", marks=pytest.mark.slow),
        (sqlite3._pool, "sqlite3", f"sqlite3 '' '{COUNTING}'"),
    ],
    ids=["jq", "sqlite3"],
)
def test_workers_are_bounded_even_if_there_were_more(pool, kind, script):
    pool.close()
    others = set(workers(kind=kind))
    for bound in (2, 1):
        set_shared_limits(workers=bound)
        assert [result.stdout for result in together(single(), script, 3)] == ["20000\n"] * 3
        assert len(set(workers(kind=kind)) - others) == bound


@pytest.mark.parametrize("bound", [1, 3])
def test_requests_to_an_api_past_the_bound_wait(gate, bound):
    set_shared_limits(connections=bound)
    with recording(lambda _: (200, {}, gate())) as server, openapi.load(document(), base_url=server.url) as api:
        assert_bounded(gate, bound, 6, build(api), "t")


def test_the_bound_applies_to_an_mcp_server_that_is_connected_already(gate):
    with handwritten(lambda _: text(str(gate()))) as server, mcp.http(server.url) as source:
        set_shared_limits(connections=1)
        assert_bounded(gate, 1, 4, build(source), "t")


@pytest.mark.linux
def test_code_tools_past_the_bound_wait():
    set_shared_limits(code_tools=1)
    tool = code_tool("const start = Date.now(); await new Promise(f => setTimeout(f, 100)); return [start, Date.now()]")
    first, second = sorted(json.loads(result.stdout) for result in together(tool, "t", 2))
    assert first[1] <= second[0]


@pytest.mark.parametrize("value", [0, -1, 1.5, "2", True])
@pytest.mark.parametrize("keyword", ["workers", "connections", "code_tools"])
def test_a_bad_value_changes_nothing(keyword, value):
    with pytest.raises(ValueError, match=f"{keyword} must be a whole number above 0"):
        set_shared_limits(threads=1, **{keyword: value})
    assert TOOL_THREADS.size == 192
