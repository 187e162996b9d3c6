"""Calls side by side, runs side by side, and runs that are cut short."""

import asyncio
import gc
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from greenlet import greenlet

from scripted_tool import Limits, ScriptedTool, ToolDef
from tests.support.kit import INTEGER, both_entries, record, run, single, statuses

FAN_OUTS = ["for n in {1..32}; do t --n $n & done; wait", "seq 32 | xargs -P 32 -I{} t --n {}"]


class Crowd:
    """Callbacks that note how many of them are in flight. They stay until `expected` have been."""

    def __init__(self, expected=1):
        self.inside, self.peak, self.expected = [], 0, expected

    def stay(self):
        self.inside.append(None)
        self.peak = max(self.peak, len(self.inside))
        yield 0.003
        for _ in range(2000):
            if self.peak < self.expected:
                yield 0.001
        self.inside.pop()

    def blocking(self, _):
        for seconds in self.stay():
            time.sleep(seconds)

    async def awaiting(self, _):
        for seconds in self.stay():
            await asyncio.sleep(seconds)


@both_entries
@pytest.mark.parametrize("script", FAN_OUTS)
@pytest.mark.parametrize("kind", ["blocking", "awaiting"])
@pytest.mark.parametrize(("fields", "peak"), [({"read_only": True}, 16), ({"max_concurrency": 4}, 4)])
def test_calls_overlap_up_to_the_limit(entry, script, kind, fields, peak):
    crowd = Crowd(peak)
    result = run(entry, single(getattr(crowd, kind), **fields), script)
    assert (crowd.peak, statuses(result)) == (peak, ["ok"] * 32)


@both_entries
@pytest.mark.parametrize("script", FAN_OUTS)
@pytest.mark.parametrize("fields", [{}, {"timeout": 10}])
def test_32_writes_end_at_32(entry, script, fields):
    total = [0]

    def add(_):
        before = total[0]
        time.sleep(0.001)
        total[0] = before + 1

    assert run(entry, single(add, **fields), script).success
    assert total == [32]


@both_entries
def test_sync_writes_of_different_tools_do_not_overlap(entry):
    crowd = Crowd()
    tool = (
        ScriptedTool.builder("test")
        .tool(ToolDef("a", ""), crowd.blocking)
        .tool(ToolDef("b", "", timeout=10), crowd.blocking)
        .tool(ToolDef("c", "", max_concurrency=4), crowd.blocking)
        .build()
    )
    result = run(entry, tool, "c & for n in 1 2 3; do a & b | a & done")
    assert (crowd.peak, statuses(result)) == (1, ["ok"] * 10)


@pytest.mark.parametrize(
    ("entry", "fields", "script"),
    [
        ("execute", {"timeout": 0.05}, "t --slow || t"),
        ("aexecute", {}, "timeout 0.05 t --slow || t"),
        ("aexecute", {}, "t --slow & first=$!; t & sleep 0.05; kill $first; wait $first || wait"),
    ],
)
def test_an_abandoned_write_still_keeps_the_next_one_out(entry, fields, script):
    log = []

    def write(args):
        log.append("in")
        time.sleep(0.3 if args.params else 0)
        log.append("out")

    result = run(entry, single(write, **fields), script)
    assert (log, statuses(result)) == (["in", "out", "in", "out"], ["unknown", "ok"])
    assert "may have taken effect" in result.text()


@both_entries
def test_output_is_not_torn(entry):
    tool = single(lambda args: args.params["n"] * 100_000, read_only=True)
    lines = run(entry, tool, "{ for n in 1 2 3 4 5 6; do t --n $n & done; } | cat").stdout.split()
    assert sorted(lines) == [digit * 100_000 for digit in "123456"]


def mixing_tool():
    async def whose(args):
        await asyncio.sleep(0)
        return f"{args.context}:{args.params['n']}"

    return single(whose, record(n=INTEGER))


def own_script(number):
    return f'echo "[$mine]" > "file{number}"; mine={number}; t --n $mine | cat - file*; echo $mine'


def assert_own(result, number):
    assert result.stdout == f"{number}:{number}\n[]\n{number}\n"
    assert [call.params for call in result.calls] == [{"n": number}]


@pytest.mark.slow
def test_1000_concurrent_runs_share_no_state():
    tool = mixing_tool()

    async def main():
        return await asyncio.gather(*(tool.aexecute(own_script(number), context=number) for number in range(1000)))

    for number, result in enumerate(asyncio.run(main())):
        assert_own(result, number)


def test_32_threads_share_no_state():
    tool = mixing_tool()
    with ThreadPoolExecutor(32) as pool:
        results = list(pool.map(lambda number: tool.execute(own_script(number), context=number), range(320)))
    for number, result in enumerate(results):
        assert_own(result, number)


@pytest.mark.slow
def test_runs_leave_no_memory_behind():
    tool = single(schema=record(n=INTEGER))

    def blocks_after(numbers):
        for number in numbers:
            tool.execute(f"t --n {number} | cat")
        gc.collect()
        return sys.getallocatedblocks()

    warm = blocks_after(range(1000))
    assert blocks_after(range(1000, 3000)) - warm < 1000


def live_greenlets():
    return sum(type(each) is greenlet and bool(each) and each.parent is not None for each in gc.get_objects())


class Stuck:
    """Two calls that never end, one that waits for its turn, and one that would come after."""

    script = "echo before; t & t | cat & t & wait; t"

    def __init__(self, when_both_are_in=lambda: None):
        self.started = self.unwound = 0
        self.finished = []
        self.when_both_are_in = when_both_are_in
        self.tool = single(self.callback, max_concurrency=2)
        self.tool.check("t")
        self.greenlets = live_greenlets()

    async def callback(self, _):
        self.started += 1
        try:
            if self.started == 2:
                self.when_both_are_in()
            await asyncio.sleep(60)
        finally:
            self.unwound += 1

    def on_event(self, event):
        if event.kind == "call_finished":
            self.finished.append(event.call.status)

    def assert_nothing_is_left(self):
        assert (self.started, self.unwound, self.finished) == (2, 2, ["unknown"] * 2)
        assert live_greenlets() <= self.greenlets


@both_entries
def test_the_deadline(entry):
    stuck = Stuck()
    result = run(entry, stuck.tool, stuck.script, limits=Limits(timeout=0.4), on_event=stuck.on_event)
    stuck.assert_nothing_is_left()
    assert (result.error.kind, result.exit_code, result.stdout) == ("timeout", 124, "before\n")
    assert statuses(result) == ["unknown"] * 2


def test_cancelling_aexecute():
    async def main():
        stuck = Stuck(lambda: task.cancel())
        task = asyncio.create_task(stuck.tool.aexecute(stuck.script, on_event=stuck.on_event))
        with pytest.raises(asyncio.CancelledError):
            await task
        stuck.assert_nothing_is_left()
        assert asyncio.all_tasks() == {asyncio.current_task()}

    asyncio.run(main())


def test_ctrl_c_while_waiting():
    interrupt = threading.Timer(0.05, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
    stuck = Stuck(interrupt.start)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            stuck.tool.execute(stuck.script, on_event=stuck.on_event)
    finally:
        signal.signal(signal.SIGINT, handler)
    stuck.assert_nothing_is_left()


def test_ctrl_c_in_a_sync_callback():
    def interrupted(_):
        raise KeyboardInterrupt

    events, before = [], live_greenlets()
    with pytest.raises(KeyboardInterrupt):
        single(interrupted).execute("trap t EXIT; t | cat || t", on_event=events.append)
    assert [(event.kind, event.call.status) for event in events] == [
        ("call_started", "unknown"),
        ("call_finished", "unknown"),
    ]
    assert live_greenlets() <= before


def test_the_deadline_is_applied_when_a_callback_on_the_callers_thread_returns():
    tool = single(lambda _: time.sleep(0.3) or "late")
    tool.check("t")
    result = tool.execute("t; t", limits=Limits(timeout=0.2))
    assert (result.error.kind, result.stdout, statuses(result)) == ("timeout", "late\n", ["ok"])


@both_entries
def test_a_tools_own_timeout_fails_only_that_call(entry):
    result = run(entry, single(lambda _: asyncio.sleep(60), timeout=0.05), "t; echo $?")
    assert (result.stdout, result.error, statuses(result)) == ("124\n", None, ["unknown"])
