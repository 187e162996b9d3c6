"""Runs that wait for a person."""

import asyncio
import json
import os
from decimal import Decimal

import jsonschema
import pytest

from scripted_tool import (
    Done,
    Limits,
    NeedsInput,
    Pause,
    RunBusy,
    RunNotFound,
    RunStore,
    ScriptedTool,
    StoreError,
    Tool,
    ToolArgs,
    ToolDef,
    ToolError,
    Workspace,
)
from scripted_tool.durable.store import Lease
from tests.support.kit import as_async, both_entries, run, statuses


class Shop:
    """A refund over 100 needs a person."""

    def __init__(self, store=None, **fields):
        self.reads, self.made, self.asked, self.ids = [], [], [], []
        self.prices = {}
        self.interrupts = 0

        def price(id: int):
            self.reads.append(id)
            if id == 404:
                raise ToolError("not found")
            return self.prices.get(id, id * 100)

        def refund(amount: int, args: ToolArgs):
            self.made.append(amount)
            self.ids.append(args.call_id)
            if self.interrupts:
                self.interrupts -= 1
                raise KeyboardInterrupt
            return {"receipt": 1000 + len(self.made), "ok": True}

        self.builder = ScriptedTool.builder("shop").tool(price, read_only=True).tool(refund, **fields)
        self.builder.store(store or RunStore())
        self.unattended = self.builder.build()
        self.tool = self.builder.approve(self.approve).build()

    def approve(self, request):
        self.asked.append(amount := request.params["amount"])
        return "never 666" if amount == 666 else amount <= 100 or Pause("needs a manager")


def allow(result):
    return {call.id: True for call in result.pending}


def resume(entry, tool, result, answers=None, **keywords):
    answers = allow(result) if answers is None else answers
    if entry == "execute":
        return tool.resume(result.run_id, answers, **keywords)
    return asyncio.run(tool.aresume(result.run_id, answers, **keywords))


def waiting(result):
    return [(call.params["amount"], call.foreseen) for call in result.pending]


@both_entries
@pytest.mark.parametrize("second", ["execute", "aexecute"])
def test_a_run_pauses_and_goes_on_as_if_it_had_not(entry, second):
    shop, events = Shop(), []
    script = "refund --amount 5\necho $RANDOM $EPOCHREALTIME\nrefund --amount $(price --id 3)\necho done"
    paused = run(entry, shop.tool, script)
    (call,) = paused.pending
    assert (paused.paused, paused.exit_code, paused.error, statuses(paused)) == (True, 75, None, ["ok", "ok"])
    assert (call.kind, call.name, call.params, call.line) == ("approval", "refund", {"amount": 300}, 3)
    assert (call.reason, call.foreseen, call.stdin) == ("needs a manager", False, None)
    assert "needs a manager" in paused.text() and "done" not in paused.stdout
    jsonschema.validate(json.loads(json.dumps(paused.to_dict())), shop.tool.output_schema())

    shop.prices[3] = 999
    result = resume(second, shop.tool, paused, on_event=events.append)
    assert (result.success, result.paused, result.run_id) == (True, False, paused.run_id)
    assert result.stdout == paused.stdout + '{"receipt":1002,"ok":true}\ndone\n'
    assert (shop.made, shop.reads, shop.asked) == ([5, 300], [3], [5, 300])
    assert [each.id for each in result.calls] == [*(each.id for each in paused.calls), call.id]
    assert [event.kind for event in events] == ["call_started", "call_finished", "output", "output"]


BATCHES = [
    "for id in {2..31}; do refund --amount $(price --id $id); done",
    "for id in {2..31}; do refund --amount ${id}00 | jq -r .receipt; done | sort > receipts",
    'for id in {2..31}; do r=$(refund --amount ${id}00) || continue; echo "got $(jq .receipt <<<"$r")"; done',
    "for id in {2..31}; do n=$(refund --amount ${id}00 | jq .receipt); sum=$((sum + n)); done; echo $sum",
    "for id in {2..31}; do r=$(refund --amount ${id}00); if [[ $r == *true* ]]; then echo ok; fi; sleep 0.001; done",
    "for id in {2..31}; do refund --amount ${id}00 | jq -e .ok && echo fine; done",
    "for id in {2..31}; do refund --amount ${id}00 > r.json; printf '%d\\n' $(jq .receipt r.json); done",
    "for id in {2..31}; do refund --amount ${id}00 & done; wait",
    "seq 200 100 3100 | xargs -n1 refund --amount | jq -s length",
    "seq 200 100 3100 | xargs -P4 -n1 refund --amount",
    "seq 200 100 3100 | while read -r n; do timeout 5 refund --amount $n; done | head -n 99",
]


@both_entries
@pytest.mark.parametrize("script", BATCHES)
def test_a_batch_pauses_once(entry, script):
    shop, amounts = Shop(), list(range(200, 3200, 100))
    paused = run(entry, shop.tool, script)
    assert (sorted(amount for amount, _ in waiting(paused)), shop.made) == (amounts, [])
    assert not paused.pending[0].foreseen and "unknown" not in paused.text()
    result = resume(entry, shop.tool, paused)
    assert (result.success, sorted(shop.made), sorted(shop.asked)) == (True, amounts, amounts), result.text()
    assert sorted(shop.ids) == sorted(call.id for call in paused.pending)


@pytest.mark.parametrize(
    "later",
    [
        'refund --amount $(jq .receipt <<<"$r")',
        'jq "{amount: .receipt}" <<<"$r" | refund --json -',
        'jq .receipt <<<"$r" | xargs refund --amount',
        'if [ "$(jq .ok <<<"$r")" = true ]; then refund --amount 1001; fi',
        'grep -q true <<<"$r" && refund --amount 1001',
        "case $r in *true*) refund --amount 1001;; esac",
        'for x in $(jq .ok <<<"$r"); do refund --amount 1001; done',
        '(( $(jq .receipt <<<"$r") > 0 )) || exit; refund --amount 1001',
        "refund --amount ${r:11:4}",
        "refund --amount ${r//[!0-9]/}",
        "refund --amount $((${#r} + 975))",
        "n=500; [[ $r == *true* ]] && n=1001; refund --amount $n",
    ],
)
def test_a_write_that_depends_on_a_result_is_not_foreseen(later):
    shop = Shop()
    first = shop.tool.execute(f"r=$(refund --amount 200); {later}")
    assert waiting(first) == [(200, False)] and "further writes may follow" in first.text()
    second = resume("execute", shop.tool, first)
    assert waiting(second) == [(1001, False)]
    assert (waiting(resume("execute", shop.tool, first)), shop.made) == ([(1001, False)], [200])
    assert resume("execute", shop.tool, second).success and shop.made == [200, 1001]


def test_an_answer_allows_only_the_arguments_that_were_shown():
    shop = Shop()
    paused = shop.tool.execute("refund --amount 200; refund --amount $(price --id 3)")
    assert waiting(paused) == [(200, False), (300, True)] and statuses(paused) == []
    shop.prices[3] = 301
    assert (waiting(resume("execute", shop.tool, paused)), shop.made) == ([(301, False)], [200])


def test_an_answer_allows_one_call():
    shop = Shop()
    paused = shop.tool.execute("refund --amount 200; refund --amount 200")
    again = resume("execute", shop.tool, paused, {paused.pending[0].id: True})
    assert (shop.made, [call.id for call in again.pending]) == ([200], [paused.pending[1].id])
    assert (again.pending[0].since, again.pending[0].foreseen) == (paused.pending[1].since, False)


@both_entries
@pytest.mark.parametrize(
    "script", ["for n in 200 300 400; do refund --amount $n; done", "echo 200 300 400 | xargs -n1 refund --amount"]
)
def test_a_persons_denial_does_not_stop_what_they_allowed_with_it(entry, script):
    shop = Shop()
    paused = run(entry, shop.tool, f"{script}; refund --amount $(price --id 1)")
    shop.prices[1] = 7
    result = resume(entry, shop.tool, paused, allow(paused) | {paused.pending[0].id: "too much"})
    assert (shop.made, statuses(result)) == ([300, 400], ["denied", "ok", "ok", "ok", "stopped"])
    assert "denied: too much" in result.stderr and result.error.kind == "guard"


def test_after_a_denial_a_write_that_was_shown_waits_for_its_own_answer():
    shop = Shop()
    paused = shop.tool.execute("refund --amount 200; refund --amount 5")
    again = resume("execute", shop.tool, paused, {paused.pending[0].id: False})
    assert (waiting(again), shop.made) == ([(5, False)], [])
    assert (resume("execute", shop.tool, again).exit_code, shop.made) == (1, [5])


def test_a_denial_by_either_wins():
    shop = Shop()
    paused = shop.tool.execute("refund --amount 200; refund --amount 5 || true; refund --amount 666 || true")
    result = resume("execute", shop.tool, paused, allow(paused) | {paused.pending[1].id: False})
    assert (shop.made, statuses(result)) == ([200], ["ok", "denied", "denied"])


def test_an_allowed_job_goes_on_while_another_waits():
    shop = Shop()
    paused = shop.tool.execute("refund --amount 200 & refund --amount 300 & wait")
    assert waiting(paused) == [(200, False), (300, False)]
    again = resume("execute", shop.tool, paused, {paused.pending[1].id: True})
    assert (waiting(again), shop.made, statuses(again)) == ([(200, False)], [300], ["ok"])


@both_entries
def test_calls_in_flight_end_first(entry):
    shop = Shop()
    slow = Tool(ToolDef("slow", "", read_only=True), lambda _: asyncio.sleep(0.05, "slow"))
    paused = run(entry, shop.builder.tool(slow).build(), "slow & sleep 20 & refund --amount 200; wait")
    assert (statuses(paused), paused.stdout) == (["ok"], "slow\n") and paused.duration < 15


@pytest.mark.parametrize(
    "job", ["until [ -f /tmp/done ]; do :; done", "until [ -f /tmp/done ]; do price --id 1; sleep 0.01; done"]
)
def test_a_job_that_is_never_idle_does_not_keep_the_run_from_pausing(job):
    shop = Shop()
    paused = shop.tool.execute(
        f"{job} >/dev/null & refund --amount 200; touch /tmp/done; wait", limits=Limits(timeout=1)
    )
    assert waiting(paused) == [(200, False)]
    assert resume("aexecute", shop.tool, paused, limits=Limits()).success and shop.made == [200]


def test_a_scout_does_not_poll():
    shop = Shop()
    paused = shop.tool.execute("refund --amount 200; until [ $(price --id 1) = 0 ]; do sleep 5; done")
    assert (waiting(paused), shop.reads) == ([(200, False)], [1])


def test_execute_with_an_id_is_safe_to_repeat():
    shop, script = Shop(), "refund --amount 5; refund --amount 200"
    paused = shop.tool.execute(script, run_id="t7")
    assert shop.tool.execute(script, run_id="t7") == paused
    with pytest.raises(ValueError, match="script"):
        shop.tool.execute("true", run_id="t7")
    result = resume("execute", shop.tool, paused)
    assert shop.tool.execute(script, run_id="t7") == resume("execute", shop.tool, paused) == result
    assert shop.made == [5, 200]


def test_a_run_that_is_live_is_busy():
    def again(_):
        with pytest.raises(RunBusy):
            tool.execute("again", run_id="r")
        return "busy"

    tool = ScriptedTool.builder("t").tool(ToolDef("again", ""), again).build()
    assert tool.execute("again", run_id="r").stdout == "busy\n"


def test_a_run_belongs_to_its_tool_workspace_and_owner():
    store, workspace = RunStore(), Workspace(id="w")
    shop = Shop(store)
    paused = shop.tool.execute("refund --amount 200", owner=7, workspace=workspace)
    other = ScriptedTool.builder("other").tools(shop.tool.tools).store(store).build()
    for tool, keywords in [
        (shop.tool, {"owner": 8, "workspace": workspace}),
        (shop.tool, {"workspace": workspace}),
        (shop.tool, {"owner": 7}),
        (other, {"owner": 7, "workspace": workspace}),
    ]:
        with pytest.raises(RunNotFound):
            resume("execute", tool, paused, **keywords)
    assert resume("execute", shop.tool, paused, owner="7", workspace=workspace).success
    with pytest.raises(TypeError, match="owner"):
        shop.tool.execute("true", owner=object())


@pytest.mark.parametrize(("answer", "error"), [(1, TypeError), (None, TypeError), (Done(), TypeError), ({}, TypeError)])
def test_an_answer_that_makes_no_sense_changes_nothing(answer, error):
    shop = Shop()
    paused = shop.tool.execute("refund --amount 200; refund --amount 300")
    with pytest.raises(error):
        resume("execute", shop.tool, paused, {paused.pending[0].id: True, paused.pending[1].id: answer})
    with pytest.raises(ValueError, match="nope"):
        resume("execute", shop.tool, paused, allow(paused) | {"nope": True})
    assert (waiting(resume("execute", shop.tool, paused, {})), shop.made) == (waiting(paused), [])


def test_a_run_that_never_pauses_is_not_stored():
    shop = Shop()
    assert (shop.tool.execute("refund --amount 5").run_id, shop.tool.store.runs()) == (None, [])


def test_all_that_is_sent_is_shown_exactly():
    def send(amount: Decimal, file: bytes):
        return f"{amount} {len(file)}"

    tool = ScriptedTool.builder("t").tool(send).approve(lambda _: Pause()).build()
    paused = tool.execute("printf abc > f; echo piped | send --amount 0.1234567890123456789 --file f")
    stored = tool.store.get(paused.run_id).pending[0]
    assert (str(stored.params["amount"]), stored.stdin) == ("0.1234567890123456789", "piped\n")
    assert {"name": "f", "size": 3}.items() <= stored.params["file"].items()
    assert resume("execute", tool, paused).stdout == "0.1234567890123456789 3\n"


@pytest.mark.parametrize("stdin", ["200\n300\n", ["200\n", "30", "0\n"]])
def test_input_is_seen_again(stdin):
    shop = Shop()
    result = shop.tool.execute("while read -r n; do refund --amount $n; done", stdin=stdin)
    while result.paused:
        result = resume("execute", shop.tool, result, stdin=None if isinstance(stdin, str) else stdin)
    assert (result.success, shop.made) == (True, [200, 300])


@pytest.mark.parametrize("change", ["env", "tool", "schema"])
def test_a_run_that_cannot_be_replayed_makes_no_write(change):
    shop = Shop()
    shop.builder.env("ID", "1")
    paused = shop.builder.build().execute("refund --amount 5; price --id $ID; refund --amount 200")
    price, refund = shop.tool.tools
    if change == "env":
        changed = shop.builder.env("ID", "2").build()
    else:
        tools = [refund] if change == "tool" else [price, refund.replace(input_schema={})]
        changed = shop.builder.build().to_builder(tools).build()
    result = resume("execute", changed, paused)
    assert (result.error.kind, result.paused, shop.made) == ("diverged", False, [5])
    assert [call.params for call in result.calls if call.effect == "done"] == [{"amount": 5}]
    assert "ran; do not repeat" in result.text()


def test_past_the_journals_bound_a_pause_is_a_denial():
    shop = Shop(RunStore(max_journal=5000))
    result = shop.tool.execute("for id in {1..400}; do price --id $id; done; refund --amount 200")
    assert (result.paused, result.calls[-1].status, shop.made) == (False, "denied", [])
    assert "needs a manager" in result.stderr and "5,000 bytes" in result.stderr


@pytest.mark.parametrize(
    ("rest", "error"), [("refund --amount $(jq .receipt <<<$r)", StoreError), ("interrupt", KeyboardInterrupt)]
)
def test_a_run_that_a_full_store_cannot_keep_repeats_no_write(rest, error):
    def interrupt(_):
        raise KeyboardInterrupt

    shop = Shop(RunStore(max_memory=40_000))
    shop.builder.tool(ToolDef("noise", "", read_only=True), lambda _: os.urandom(30_000).hex())
    tool = shop.builder.tool(ToolDef("interrupt", "", read_only=True), interrupt).build()
    paused = tool.execute(f'r=$(refund --amount 200); x=$(noise); [ "$r" ] && {rest}')
    with pytest.raises(error):
        resume("execute", tool, paused)
    result = resume("execute", tool, paused)
    assert (result.error.kind, shop.made) == ("expired", [200])
    assert [call.name for call in result.calls if call.effect == "done"] == ["refund"]


def test_a_question_that_is_not_json_fails_only_its_call():
    def book(_):
        raise NeedsInput("When?", state=object())

    shop = Shop()
    tool = shop.builder.tool(Tool(ToolDef("book", ""), book, asks_for_input=True)).build()
    first, second = (tool.execute("refund --amount 5; book --amount 1", run_id="r") for _ in range(2))
    assert "TypeError" in first.stderr and (second.stderr, shop.made) == (first.stderr, [5])


def test_a_run_that_pauses_near_the_journals_bound_can_be_resumed():
    ends = set()
    for bound in range(20, 400, 10):
        shop = Shop(RunStore(max_journal=bound))
        result = shop.tool.execute("sleep 0.001 & price --id 1; wait; for n in {1..9}; do refund --amount 200; done")
        ends.add((result.paused, result.paused and resume("execute", shop.tool, result).success, len(shop.made)))
    assert ends == {(False, False, 0), (True, True, 9)}


def test_a_journal_is_judged_by_the_bound_that_it_was_written_under(tmp_path):
    small, large = (Shop(RunStore(tmp_path / "runs.db", max_journal=bound)) for bound in (500, 10**6))
    reads = "for id in {1..40}; do price --id $id; done"
    assert resume("execute", small.tool, large.tool.execute(f"{reads}; refund --amount 200")).success
    small.interrupts = 1
    with pytest.raises(KeyboardInterrupt):
        small.tool.execute(f"{reads}; refund --amount 1", run_id="r")
    result = large.tool.resume("r", {})
    assert (result.error.kind, large.made) == ("diverged", []) and "max_journal" in result.stderr


def test_limits_too_small_for_the_replay_leave_the_run_waiting():
    shop = Shop()
    paused = shop.tool.execute("price --id 1; price --id 2; refund --amount 200")
    refused = resume("execute", shop.tool, paused, limits=Limits(max_tool_calls=1))
    assert refused.error.kind == "limit" and "can still be resumed" in refused.text()
    assert resume("execute", shop.tool, paused).success and shop.made == [200]


def interrupted(shop, script="refund --amount 1; refund --amount 2"):
    shop.interrupts = 1
    with pytest.raises(KeyboardInterrupt):
        shop.unattended.execute(script, run_id="r")
    return shop.unattended.execute(script, run_id="r")


@pytest.mark.parametrize(
    ("answer", "made", "expected"),
    [
        (True, [1, 1, 2], ["ok", "ok"]),
        (Done({"receipt": 9}), [1, 2], ["ok", "ok"]),
        ("no trace", [1], ["error", "stopped"]),
    ],
)
def test_a_write_that_was_in_flight_is_in_doubt(answer, made, expected):
    shop = Shop()
    paused = interrupted(shop)
    (call,) = paused.pending
    assert (call.kind, call.id, [each.effect for each in paused.calls]) == ("doubt", shop.ids[0], ["unknown"])
    result = shop.unattended.resume("r", {call.id: answer})
    assert (shop.made, statuses(result)) == (made, expected)
    assert ('{"receipt":9}' in result.stdout) is isinstance(answer, Done)


def test_the_answer_to_one_doubt_does_not_settle_the_next():
    shop = Shop()
    paused = interrupted(shop)
    shop.interrupts = 1
    with pytest.raises(KeyboardInterrupt):
        resume("execute", shop.unattended, paused)
    again = resume("execute", shop.unattended, paused)
    assert ([call.kind for call in again.pending], shop.made) == (["doubt"], [1, 1])


def test_an_approval_does_not_settle_a_doubt():
    shop = Shop()
    paused = shop.tool.execute("refund --amount 200")
    shop.interrupts = 1
    with pytest.raises(KeyboardInterrupt):
        resume("execute", shop.tool, paused)
    assert ([call.kind for call in resume("execute", shop.tool, paused).pending], shop.made) == (["doubt"], [200])


def test_an_idempotent_write_is_sent_again_with_the_same_id():
    shop = Shop(idempotent=True)
    assert interrupted(shop).success
    assert shop.made == [1, 1, 2] and shop.ids[0] == shop.ids[1] != shop.ids[2]


def test_a_cancelled_run_is_taken_up(tmp_path):
    shop, script = Shop(RunStore(tmp_path / "runs.db")), "refund --amount 1; sleep $DELAY; refund --amount 2"

    async def cancel():
        task = asyncio.create_task(shop.builder.env("DELAY", "20").build().aexecute(script, run_id="r"))
        while not shop.made:
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.2)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(cancel())
    assert shop.builder.env("DELAY", "0.01").build().execute(script, run_id="r").success and shop.made == [1, 2]


@both_entries
def test_a_write_is_not_sent_if_its_start_cannot_be_committed(entry, tmp_path, monkeypatch):
    shop, appends, append = Shop(RunStore(tmp_path / "runs.db")), [], Lease.append

    def third_fails(self, segment):
        appends.append(segment)
        if len(appends) == 3:
            raise StoreError("disk full")
        append(self, segment)

    monkeypatch.setattr(Lease, "append", third_fails)
    script = "refund --amount 1; refund --amount 2"
    result = run(entry, shop.tool, script, run_id="r")
    assert (shop.made, statuses(result), result.error.kind) == ([1], ["ok"], "internal")
    assert run(entry, shop.tool, script, run_id="r").success and shop.made == [1, 2]
    assert len(appends) == 5  # Two for each write, and the one that failed.


@both_entries
def test_a_callback_asks_for_input(entry):
    seats = {"type": "object", "properties": {"seat": {"type": "string"}}, "required": ["seat"]}

    def book(args):
        if len(args.inputs) < 2:
            raise NeedsInput("Which seat?", seats, state={"leg": len(args.inputs)})
        return [[each.state["leg"], each.content] for each in args.inputs]

    tool = ScriptedTool.builder("t").tool(Tool(ToolDef("book", ""), as_async(book), asks_for_input=True)).build()
    first = run(entry, tool, "book")
    (call,) = first.pending
    assert (call.kind, call.reason, call.schema, first.calls) == ("input", "Which seat?", seats, [])
    with pytest.raises(ValueError, match="seat"):
        resume(entry, tool, first, {call.id: {"row": 1}})
    second = resume(entry, tool, first, {call.id: {"seat": "3A"}})
    assert resume(entry, tool, second, {second.pending[0].id: False}).stdout == '[[0,{"seat":"3A"}],[1,null]]\n'


def test_a_tools_own_hook_holds_even_for_a_read():
    seen = []
    secret = Tool(ToolDef("secret", "", read_only=True), lambda _: seen.append(1), approve=lambda _: Pause("private"))
    tool = ScriptedTool.builder("t").tool(secret).tool(ToolDef("plain", ""), lambda _: None).build()
    paused = tool.execute("secret; plain; secret")
    assert ([call.name for call in paused.pending], seen) == (["secret", "secret"], [])
    assert resume("execute", tool, paused).success and seen == [1, 1]


def test_a_pending_call_says_that_its_session_is_lost():
    session, clicks = ["first"], []
    shared = {"source": "browser", "session": lambda _: session[0]}
    look = Tool(ToolDef("look", "", read_only=True), lambda _: "page", **shared)
    click = Tool(ToolDef("click", ""), clicks.append, **shared)
    tool = ScriptedTool.builder("t").tools([look, click]).approve(lambda _: Pause()).build()
    assert resume("execute", tool, tool.execute("look; click")).success
    paused = tool.execute("look; click")
    session[0] = None
    again = resume("execute", tool, paused)
    assert "session with browser was lost" in again.pending[0].reason and len(clicks) == 1
    assert resume("execute", tool, again).success and len(clicks) == 2


@pytest.mark.parametrize("entry", ["preview", "apreview"])
def test_a_preview(entry):
    shop = Shop()
    script = 'for id in 1 2; do r=$(refund --amount $(price --id $id)); echo "got $r"; done; refund --amount $r'
    result = shop.tool.preview(script) if entry == "preview" else asyncio.run(shop.tool.apreview(script))
    assert (waiting(result), result.stdout) == ([(100, True), (200, True)], "got …\ngot …\n…\n")
    assert (shop.made, shop.asked, [call.name for call in result.calls]) == ([], [], ["price", "price"])
    assert (result.paused, result.run_id, shop.tool.store.runs()) == (False, None, [])
    assert "2 writes would be made" in result.text() and "further writes may follow" in result.text()


def test_a_preview_shows_what_the_guard_would_stop():
    result = Shop().tool.preview("refund --amount 1; price --id 404; refund --amount 2")
    assert (waiting(result), result.error.kind) == ([(1, True)], "guard")
