"""Reading ahead: which loops get it, which are left alone, and what the host sees of it."""

import asyncio
import subprocess
import sys
import threading
import time
import tracemalloc

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from scripted_tool import Limits, NeedsInput, Pause, ScriptedTool, Tool, ToolDef, ToolError, Workspace
from tests.support.kit import both_entries, run

SLOW = 0.012
LOOP = "for i in 1 2 3 4 5 6; do get --id $i; done"


@pytest.fixture(autouse=True)
def no_scout_breaks(caplog):
    yield
    assert not [record for record in caplog.get_records("call") if record.name == "shell"]


class Shop:
    """No call ends until `together` have started, or ten seconds have passed."""

    def __init__(self, together=0, failing=()):
        self.together, self.failing = together, list(failing)
        self.log, self.ids = [], []
        self.in_flight = self.most_in_flight = 0

    async def get(self, args):
        self.log.append(id := args.params.get("id"))
        self.ids.append(args.call_id)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            await asyncio.sleep(SLOW if len(self.log) > self.together else 0)
            for _ in range(10_000):
                if len(self.log) >= self.together:
                    break
                await asyncio.sleep(0.001)
        finally:
            self.in_flight -= 1
        if id in self.failing:
            self.failing.remove(id)
            raise ToolError("busy")
        return {"id": id, "n": len(id), "next": f"{id}+"}

    def put(self, args):
        self.log.append(f"put {args.params.get('id')}")

    def builder(self, **fields):
        builder = ScriptedTool.builder("shop").tool(ToolDef("put", ""), self.put)
        return builder.tool(ToolDef("get", "", read_only=True, **fields), self.get)

    def execute(self, script, entry="execute", **options):
        return run(entry, self.builder().build(), script, **options)


def plainly(script, **options):
    """The result and the calls, with reading ahead off."""
    shop = Shop()

    async def get(args):
        shop.log.append(id := args.params.get("id"))
        return {"id": id, "n": len(id), "next": f"{id}+"}

    shop.get = get
    return shop.builder(max_concurrency=1).build().execute(script, **options), shop.log


OVERLAPPING = [
    LOOP,
    "seq 6 | while read -r i; do get --id $i | jq .n; done | sort | tail -n 2",
    "while read -r i; do get --id $i; done < <(seq 6)",
    'while read -r i; do get --id $i; done <<< "$(seq 6)"',
    "seq 6 > ids; while read -r i; do get --id $i > /tmp/r; jq -r .next /tmp/r; done < ids",
    "for ((i = 0; i < 6; i++)); do get --id $i; done | while read -r line; do echo ${#line}; done",
    'for i in {1..6}; do get --id "$(get --id $i | jq -r .next)"; done',
    "for i in {1..6}; do t=$((t + $(get --id $i | jq .n))); done; echo $t",
    't=0; for i in {1..6}; do t=$(echo "$t + $(get --id $i | jq .n)" | bc); done; echo $t',
    'for i in {1..6}; do f=$(mktemp); get --id $i > "$f"; get --id "$(jq -r .next "$f")"; rm "$f"; done',
    "for a in 1 2; do for b in 1 2 3; do get --id $a.$b; done; done",
    'f() { local r; r=$(get --id $1) || return; n=$((n + 1)); echo "$n $r"; }; for i in {1..6}; do f $i; done',
    "set -e; for i in {1..6}; do r=$(get --id $i) || continue; echo $r; done",
    "for i in {1..99}; do ((++n > 6)) && break; get --id $i; done",
    "for i in {1..9}; do get --id $i; if ((i == 6)); then put --id $i; fi; done",
    "declare -A seen; for i in 1 2 1 3 4 2 5 6; do [[ ${seen[$i]} ]] && continue; seen[$i]=1; get --id $i; done",
    'for i in {1..6}; do get --id $(date -d "2024-01-31 +$i day" +%F); done',
    "RANDOM=3; for i in {1..6}; do get --id $i; echo $RANDOM $(echo $$); done; echo $RANDOM; : & echo $!",
    "for i in 1 1 2 2 1 3; do get --id $i; done",
    "printf '%s,x\\n' {1..6} | while IFS=, read -r a b; do get --id $a$b; done",
    'for i in {1..6}; do IFS=+ read -r a b <<< "$(get --id $i | jq -r .next)"; echo $a; done',
    'file=r; seq 6 | while read -r i; do get --id $i > $file && cat "$file"; jq .n $file; done',
    'show() { cat "$1"; }; seq 6 | while read -r i; do get --id $i > r && show r; done',
    """a=[]; for i in {1..6}; do a=$(echo "$a" | jq -c --argjson o "$(get --id $i)" '. + [$o]'); done; echo $a""",
    "for i in {1..6}; do get --id $i | jq --arg now 1 '$now'; done",
    "for i in {1..6}; do get --id $i | jq -r .id; done | sort -r | head -n 2 | while read -r i; do put --id $i; done",
    "for i in {1..6}; do get --id $i; done | jq -sr '.[].id' | while read -r i; do put --id $i; done",
    "set -x; for i in {1..6}; do get --id $i; done",
]


@pytest.mark.parametrize(("number", "script"), [*enumerate(OVERLAPPING)])
def test_the_reads_of_later_turns_overlap(number, script):
    shop = Shop(together=6)
    result, (plain, calls) = shop.execute(script, ["execute", "aexecute"][number % 2]), plainly(script)
    assert (result.stdout, result.stderr, result.exit_code) == (plain.stdout, plain.stderr, plain.exit_code)
    assert shop.most_in_flight >= 6
    assert sorted(shop.log) == sorted(calls)
    assert [call.params for call in result.calls] == [call.params for call in plain.calls]


OWN_REV = "mkdir bin; echo 'put --id x' > bin/rev; chmod +x bin/rev"
LEFT_ALONE = [
    "for i in 1 2 3; do get --id $i; put --id $i; done",
    "for i in 1 2 3; do get --id $i || break; done",
    "for i in 1 2 3; do get --id $i; [ $? = 0 ] || exit; done",
    "f() { get --id $1; return; }; for i in 1 2 3; do f $i || break; done",
    'for i in 1 2 3; do [ "$(get --id $i | jq .n)" = 5 ] && put --id $i; done',
    'for i in 1 2 3; do r=$(get --id $i); : "${r:?}"; done',
    "set -e; for i in 1 2 3; do get --id $i; done",
    "trap exit ERR; for i in 1 2 3; do get --id $i; done",
    "id=1; for i in 1 2 3; do id=$(get --id $id | jq -r .next); done",
    'echo 1 > id; for i in 1 2 3; do get --id "$(cat id)" | jq -r .next | tee new; mv new id; done',
    'for i in 1 2 3; do get --id "$i$(wc -l < out)" > /dev/null; echo; done > out',
    "seq 6 | while read -r i; do get --id $i > /dev/null && read -r skipped; done",
    "RANDOM=1; for i in 1 2 3; do get --id $RANDOM; done",
    "for i in 1 2 3 4; do get --id $i > r; cat r; done | head -n 1",
    "for i in 1 2 3; do get --id $i; done | while read -r r; do put --id x; done > /dev/null",
    "for i in 1 2 3; do get --id $i; sleep 0.001; done",
    "for i in 1 2 3; do get --id $i; ((SECONDS > 99)) && echo late; done",
    "for i in 1 2 3; do get --id job; done",
    'for i in 1 2 3; do all="$all$(get --id job)"; done',
    "for i in 1 2 3; do get --id $i; get --id job; done",
    "for i in 1 2 3; do until get --id $i; do :; done; done",
    "for i in 1 2 3; do get --id $i | jq --args now; done > /dev/null",
    # Each of these reads the rest of the loop's input.
    "seq 3 | while read -r i; do get --id $i && cat $none$none; done",
    "flag=-n; seq 3 | while read -r i; do get --id $i && cat $flag; done",
    'file=-; seq 3 | while read -r i; do get --id $i && cat "$file"; done',
    "touch list; seq 3 | while read -r i; do word=$(get --id $i | jq '.no // empty'); grep $word list; done",
    "show() { cat $1; }; set -- list; seq 3 | while read -r i; do get --id $i && show; done",
    "shopt -s nullglob; seq 3 | while read -r i; do get --id $i && cat *.json; done",
    # The call is not what it would be outside its pipeline or subshell.
    'for i in 1 2 3; do t=$(echo "$t$i" | echo "$(get --id "$i$(cat)")" | jq -r .id); done',
    'n=0; for i in 1 2 3; do t=$(echo | echo "$t $((n += 5)) $(get --id $i.$n)"); done',
    'for i in 1 2 3; do t=$(echo "${t:?} $(get --id x$i)"); t=$(get --id $i | jq ".no // empty"); done',
    # The last stage need not wait for the loop's end.
    "for i in 1 2 3; do get --id $i; done | sort -m | while read -r r; do put --id x; done",
    "for i in 1 2 3; do get --id $i; done | sort | while read -t 9 -r r; do put --id x; done",
    # A command does more than its text says.
    "set -a; for i in 1 2 3; do r=$(get --id $i); done",
    "shopt -s lastpipe; n=0; for i in 1 2 3; do get --id $i$n | jq .n | read -r n; done",
    "n=0; PS4='$((n++))'; set -x; for i in 1 2 3; do get --id $i.$n && :; done",
    "all=a,b; for i in 1 2 3; do [ -e a ] && get --id x$i; echo > a; get --id $i && (IFS=,; rm -f $all); done",
    "f() { rm -f $x; }; x=a,b; for i in 1 2 3; do [ -e a ] && get --id x$i; echo > a; get --id $i && IFS=, f; done",
    f"{OWN_REV}; PATH=$PWD/bin:$PATH; for i in 1 2 3; do get --id $i && ((i == 2)) && rev <<< x; done",
    f"{OWN_REV}; for i in 1 2 3; do get --id $i && ((i == 2)) && PATH=$PWD/bin rev <<< x; done",
]


@pytest.mark.parametrize("script", LEFT_ALONE)
def test_a_loop_that_polls_or_depends_on_its_results_is_left_alone(script):
    shop = Shop()
    result, (plain, calls) = shop.execute(script), plainly(script)
    assert shop.most_in_flight == 1
    assert (sorted(shop.log), result.stdout) == (sorted(calls), plain.stdout)


def test_the_reads_of_one_turn_stay_in_order():
    shop, done = Shop(together=4), set()

    async def watch(args, proceed):
        id = args.params["id"]
        assert not id.startswith("result") or id.replace("result", "wait") in done
        result = await proceed(args)
        done.add(id)
        return result

    tool = shop.builder().around(watch).build()
    assert tool.execute("for i in 1 2 3 4; do get --id wait$i; get --id result$i; done").success
    assert shop.most_in_flight == 4


def test_a_loop_is_left_alone_while_a_write_may_be_in_flight():
    shop, release = Shop(), threading.Event()
    tool = shop.builder().tool(ToolDef("hang", "", timeout=0.01), lambda _: release.wait(10)).build()
    try:
        # On a busy machine a write may time out before its thread has started.
        assert tool.execute(f"until hang 2>&1 | grep -q 'may have'; do :; done; {LOOP}").success
    finally:
        release.set()
    assert shop.most_in_flight == 1


@both_entries
def test_a_read_that_failed_early_is_made_again_and_both_are_on_record(entry):
    shop, events = Shop(together=6, failing=["3"]), []
    result = shop.execute(LOOP, entry, on_event=events.append)
    assert result.success and result.text() == plainly(LOOP)[0].stdout
    third = [(call.status, call.is_unused) for call in result.calls if call.params["id"] == "3"]
    assert third == [("error", True), ("ok", False)]
    for kind in ("call_started", "call_finished"):
        assert sorted(event.call.id for event in events if event.kind == kind) == sorted(shop.ids)
    assert sorted(call.id for call in result.calls) == sorted(shop.ids)


def test_failed_if_judges_an_early_read_and_the_guard_acts_in_its_turn():
    shop = Shop(together=6)
    tool = shop.builder().failed_if(lambda call: call.params.get("id") == "3").build()
    result = tool.execute(f"{LOOP}\nput --id 1")
    assert (result.error.kind, result.stdout.count("\n"), shop.log.count("3")) == ("guard", 5, 2)


def test_a_tool_that_keeps_failing_early_is_no_longer_read_ahead():
    shop = Shop(failing=[str(i) for i in range(80)] * 2)
    result = shop.execute("for i in {0..49}; do get --id $i || true; done")
    assert result.success
    assert 50 < len(shop.log) == len(result.calls) <= 50 + 32


def test_each_call_that_is_sent_has_one_span(monkeypatch):
    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    monkeypatch.setattr(trace, "get_tracer_provider", lambda: provider)
    Shop(together=6, failing=["3"]).execute(LOOP)
    *calls, script = exporter.get_finished_spans()
    assert sorted(span.attributes["scripted_tool.status"] for span in calls) == ["error", *["ok"] * 6]
    assert {span.parent.span_id for span in calls} == {script.context.span_id}


@pytest.mark.parametrize(("limit", "own", "most"), [(3, None, 3), (16, 2, 2), (1, None, 1), (16, 1, 1)])
def test_concurrency_bounds_the_early_reads_and_the_scripts_own_together(limit, own, most):
    shop = Shop(together=most)
    tool = shop.builder(max_concurrency=own).limits(Limits(max_concurrency=limit)).build()
    assert tool.execute("for i in 1 2 3 4; do get --id $i; get --id $i+; done").success
    assert (shop.most_in_flight, len(shop.log)) == (most, 8)


@pytest.mark.parametrize("body", ["get --id $i", "get --id $i; get --id $i+"])
@pytest.mark.parametrize("limit", [7, 12])
def test_max_tool_calls_ends_the_run_just_where_it_would_have(body, limit):
    shop, script, limits = Shop(together=3), f"for i in 1 2 3 4 5 6; do {body}; done", Limits(max_tool_calls=limit)
    result, (plain, calls) = shop.execute(script, limits=limits), plainly(script, limits=limits)
    assert (result.stdout, result.error, sorted(shop.log)) == (plain.stdout, plain.error, sorted(calls))


def test_nested_loops_make_no_more_calls_than_the_limit():
    shop = Shop(together=3)
    result = shop.execute("for a in {1..4}; do for b in {1..9}; do get --id $a.$b; done; done", limits=Limits.quick())
    assert "max_tool_calls" in result.error.message
    assert len(shop.log) == len(result.calls) <= 10


@pytest.mark.parametrize(("limit", "statuses"), [(7, ["error", "ok"]), (6, ["error"])])
def test_a_read_that_failed_early_is_made_again_only_if_the_limit_has_room(limit, statuses):
    shop = Shop(together=6, failing=["3"])
    result = shop.execute(LOOP, limits=Limits(max_tool_calls=limit))
    assert [call.status for call in result.calls if call.params["id"] == "3"] == statuses
    assert (len(shop.log), result.error) == (limit, None)


def test_early_failures_take_only_a_small_share_of_the_limit():
    shop = Shop(failing=[str(i) for i in range(12)] * 2)
    shop.execute("for i in {0..11}; do get --id $i; done", limits=Limits(max_tool_calls=40, max_concurrency=2))
    assert 12 < len(shop.log) <= 12 + 2 + 2


@pytest.mark.parametrize("last", ["get --id last", "put --id last"])
def test_unused_reads_count_against_the_limit(last):
    shop = Shop(together=6, failing=["3"])
    result = shop.execute(f"{LOOP}; {last}", limits=Limits(max_tool_calls=7))
    assert "max_tool_calls" in result.error.message
    assert len(shop.log) == len(result.calls) == 7


@pytest.mark.parametrize("max_concurrency", [1, 16])
def test_a_resumed_run_counts_the_unused_reads_from_before_its_pause(max_concurrency):
    shop = Shop(together=6, failing=["3"])
    tool = shop.builder().approve(lambda _: Pause()).build()
    script = f"{LOOP}; r=$(put --id 1); for i in a b c d; do get --id $i$r; done"
    paused = tool.execute(script, limits=Limits(max_tool_calls=10))
    limits = Limits(max_tool_calls=10, max_concurrency=max_concurrency)
    result = tool.resume(paused.run_id, {paused.pending[0].id: True}, limits=limits)
    assert "max_tool_calls" in result.error.message
    assert len(shop.log) == len(result.calls) == 10


def test_a_slow_read_before_a_loop_is_proof_enough(monkeypatch):
    monkeypatch.setattr("shell.ahead.lookout.SLOW_SECONDS", 60)
    shop = Shop(together=6)
    tool = shop.builder().tool(ToolDef("list_ids", "", read_only=True), Shop().get).build()
    assert tool.execute(f"list_ids --id all; {LOOP}").success
    assert shop.most_in_flight == 6


def test_scouts_use_none_of_the_scripts_steps_or_jobs():
    script = "for i in 1 2 3 4 5 6; do get --id $i | cat | wc -l; done"
    steps = next(n for n in range(99) if plainly(script, limits=Limits(max_steps=n))[0].success)
    shop = Shop(together=2)
    assert shop.execute(script, limits=Limits(max_steps=steps, max_jobs=2)).success
    assert shop.most_in_flight > 1


def test_reads_in_flight_when_the_run_is_cut_short_are_cancelled_and_on_record():
    started, cancelled = [], []

    async def get(args):
        started.append(args.params["id"])
        try:
            while args.params["id"] != "1" or len(started) < 6:
                await asyncio.sleep(0.001)
        except asyncio.CancelledError:
            cancelled.append(args.params["id"])
            raise
        return "1.5"

    tool = ScriptedTool.builder("shop").tool(ToolDef("get", "", read_only=True), get).build()
    result = run("aexecute", tool, "for i in 1 2 3 4 5 6; do t=$((t + $(get --id $i))); done")
    assert sorted(cancelled) == ["2", "3", "4", "5", "6"]
    assert [(call.status, call.is_unused) for call in result.calls] == [("ok", False), *[("unknown", True)] * 5]


@pytest.mark.parametrize("max_concurrency", [None, 1, 4])
def test_a_sync_callback_keeps_its_thread_unless_its_tool_says_that_it_may_overlap(max_concurrency):
    threads, meeting = [], threading.Barrier(4 if max_concurrency == 4 else 1)

    def get(args):
        threads.append(threading.current_thread())
        time.sleep(SLOW) if args.params["id"] in "16" else meeting.wait(10)

    definition = ToolDef("get", "", read_only=True, max_concurrency=max_concurrency)
    assert ScriptedTool.builder("shop").tool(definition, get).build().execute(LOOP).success
    assert threads.count(threading.current_thread()) == (1 if max_concurrency == 4 else 6)


def test_a_read_that_needs_approval_is_never_early():
    shop, asked = Shop(), []
    tool = Tool(ToolDef("get", "", read_only=True), shop.get, approve=lambda call: asked.append(len(shop.log)) or True)
    other = Tool(ToolDef("other", "", read_only=True), shop.get)
    script = "for i in 1 2 3; do other --id $i; get --id $i; done"
    assert ScriptedTool.builder("shop").tools([tool, other]).build().execute(script).success
    assert asked == [1, 3, 5]


def test_a_workspaces_files_are_read_by_scouts_and_changed_once(tmp_path):
    shop, workspace = Shop(together=3), Workspace({"ids": "1\n2\n3\n", "prefix": "p"}, storage=tmp_path, id="w")
    shop.execute('while read -r i; do get --id "$(cat prefix)$i" | jq -r .id >> out; done < ids', workspace=workspace)
    assert (shop.most_in_flight, workspace.read("out")) == (3, "p1\np2\np3\n")


def test_a_change_to_a_mounted_file_is_as_good_as_a_write(tmp_path):
    async def get(args):
        text = (tmp_path / "state").read_text()
        await asyncio.sleep(SLOW)
        return text

    tool = ScriptedTool.builder("shop").tool(ToolDef("get", "", read_only=True), get).build()
    workspace = Workspace(mounts={"/mnt": tmp_path})
    result = tool.execute("for i in 1 2 3; do echo $i > /mnt/state; get --id $i; done", workspace=workspace)
    assert result.stdout == "1\n2\n3\n"


def test_a_resumed_run_repeats_no_read_and_keeps_the_record():
    shop = Shop(together=6, failing=["3"])
    tool = shop.builder().approve(lambda _: Pause()).build()
    paused = tool.execute(f"{LOOP}; put --id 1")
    result = tool.resume(paused.run_id, {paused.pending[0].id: True})
    assert (result.success, result.stdout, len(shop.log)) == (True, paused.stdout, 8)
    assert result.calls[:-1] == paused.calls
    assert sorted(call.id for call in paused.calls) == sorted(shop.ids)


def test_a_question_from_a_read_pauses_the_run_in_its_turn():
    shop = Shop(together=6)

    async def get(args):
        answer = await shop.get(args)
        if args.params["id"] == "3" and not args.inputs:
            raise NeedsInput("sure?")
        return answer

    tool = ScriptedTool.builder("shop").tool(Tool(ToolDef("get", "", read_only=True), get, asks_for_input=True)).build()
    paused = tool.execute(LOOP)
    assert (paused.stdout.count("\n"), [call.kind for call in paused.pending]) == (2, ["input"])
    assert [call.params["id"] for call in paused.calls if call.is_unused] == ["3", "4", "5", "6"]
    assert tool.resume(paused.run_id, {paused.pending[0].id: {}}).stdout == plainly(LOOP)[0].stdout


@pytest.mark.slow
@pytest.mark.parametrize("loop", ["for i in $(seq 100000); do", "seq 100000 | while read -r i; do"])
def test_scouts_stay_a_bounded_way_ahead_in_a_long_loop(loop):
    shop, asked = Shop(), []

    async def stall(args, proceed):
        asked.append(tracemalloc.get_traced_memory()[0])
        if args.params["id"] == "1":
            while len(asked) < 65:
                await asyncio.sleep(0.001)
            await asyncio.sleep(0.2)
            asked.append(tracemalloc.get_traced_memory()[0])
            raise asyncio.CancelledError
        return await proceed(args)

    tool = shop.builder().around(stall).limits(Limits(max_tool_calls=10**6)).build()
    tracemalloc.start()
    try:
        tool.execute(f"{loop} t=$((1 / $(get --id $i | wc -l))); done")
    finally:
        tracemalloc.stop()
    assert len(shop.log) == 64
    assert asked[-1] - asked[0] < 8_000_000


def test_no_scout_is_even_imported_while_calls_are_quick():
    program = """
import sys
from scripted_tool import ScriptedTool, ToolDef
from shell.ahead import lookout
lookout.SLOW_SECONDS = 60  # However busy the machine is.
async def get(args): return 1
tool = ScriptedTool.builder("shop").tool(ToolDef("get", "", read_only=True), get).build()
assert tool.execute("for i in {1..50}; do get --id $i; done").success
assert "scripted_tool.run.ahead" in sys.modules and "shell.ahead.scout" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_prompt_asks_for_no_parallel_code_where_every_read_is_read_ahead():
    overlapped, sync = Shop().builder(), Shop().builder().tool(ToolDef("look", "", read_only=True), print)
    assert "plain loop" in overlapped.build().description()
    assert "plain loop" not in overlapped.limits(Limits(max_concurrency=1)).build().description()
    assert "plain loop" not in sync.build().description()
