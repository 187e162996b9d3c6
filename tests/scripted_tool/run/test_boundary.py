"""What is known of each call: its id and effect, `failed_if`, `around`, and a record that can be replayed."""

import asyncio
import contextvars
import json
import sqlite3
import subprocess
import sys
import threading
import time
from functools import partial

import pytest

from scripted_tool import Limits, ScriptedTool, Tool, ToolDef, ToolError, Workspace
from scripted_tool.sources import deno
from tests.support import tape
from tests.support.kit import INTEGER, as_async, both_entries, echo, every_kind, raising, record, run, single, statuses
from tests.support.paths import ROOT


def effects(result):
    return [(call.status, call.effect) for call in result.calls]


def test_a_run_is_recorded_as_json_and_replayed_in_a_new_process(tmp_path):
    def callback(args):
        if args.params.get("lost"):
            raise ToolError("no answer", 7, effect="unknown")
        return bytes(range(256)) if args.name == "fetch" else {"size": len(args.stdin), "é": args.params}

    script = "fetch > a & fetch --n 2 > b & wait; cat a; store --n 1 < b; store --lost || echo $?; cmp a b"
    entries = []
    recorded = tape.observed(tape.with_transport(tape.build(callback), partial(tape.recording, entries)), script)
    (tmp_path / "tape.json").write_text(json.dumps(entries))
    command = [sys.executable, "-m", "tests.support.tape", tmp_path / "tape.json", script]
    assert subprocess.check_output(command, cwd=ROOT, text=True) == f"{recorded}\n"
    assert bytes(range(256)).hex() in recorded and len(entries) == 4


@both_entries
def test_ids_are_unique_and_the_same_everywhere(entry):
    seen, events = [], []
    tool = single(lambda args: args.call_id).to_builder().approve(lambda request: not seen.append(request.id)).build()
    result = run(entry, tool, "t; t", on_event=events.append)
    ids = [call.id for call in result.calls]
    assert result.stdout.split() == seen == ids == [call["id"] for call in result.to_dict()["calls"]]
    assert [event.call.id for event in events if event.call] == [ids[0], ids[0], ids[1], ids[1]]
    assert len({*ids, run(entry, tool, "t").calls[0].id}) == 3


class Interrupt(BaseException):
    pass


@both_entries
@every_kind
@pytest.mark.parametrize(
    ("callback", "expected"),
    [
        (echo, ("ok", "done")),
        (lambda _: object(), ("error", "done")),
        (raising(ToolError("refused")), ("error", "none")),
        (raising(ToolError("no answer", effect="unknown")), ("unknown", "unknown")),
        (raising(ToolError("paid, but no receipt", effect="done")), ("error", "done")),
        (raising(KeyError()), ("error", "unknown")),
        (raising(Interrupt()), ("error", "unknown")),
    ],
)
def test_the_effect_of_a_write(entry, kind, callback, expected):
    assert effects(run(entry, single(kind(callback)), "t")) == [expected]
    status = "ok" if callback is echo else "error"
    assert effects(run(entry, single(kind(callback), read_only=True), "t")) == [(status, "none")]


def test_an_effect_must_be_one_of_three():
    with pytest.raises(ValueError, match="effect"):
        ToolError("x", effect="maybe")


def test_a_read_that_times_out_had_no_effect():
    result = single(lambda _: asyncio.sleep(5), read_only=True, timeout=0.01).execute("t")
    assert effects(result) == [("unknown", "none")] and "taken effect" not in result.text()


def test_a_write_that_never_started_is_not_unknown_and_never_starts():
    made, release = [], threading.Event()

    async def hog(_):
        release.wait(5)  # The loop that `write` needs is blocked until the run has ended.

    async def write(_):
        made.append(1)

    builder = ScriptedTool.builder("t").tool(ToolDef("hog", "", read_only=True), hog)
    tool = builder.tool(ToolDef("write", ""), write).build()
    result = tool.execute("hog & sleep 0.05; write", limits=Limits(timeout=0.3))
    release.set()
    assert tool.execute("hog").success
    assert (effects(result), made) == ([("unknown", "none"), ("stopped", "none")], [])


@every_kind
def test_ctrl_c_carries_the_record(kind):
    builder = single().to_builder().tool(ToolDef("stop", ""), kind(raising(KeyboardInterrupt())))
    with pytest.raises(KeyboardInterrupt) as caught:
        builder.build().execute("t; stop; t")
    assert [(call.name, call.effect) for call in caught.value.calls] == [("t", "done"), ("stop", "unknown")]


def test_cancellation_carries_the_record():
    async def main():
        with pytest.raises(TimeoutError) as caught:
            await asyncio.wait_for(single().aexecute("t; sleep 5"), 0.2)
        return caught.value.__cause__.calls

    assert [call.effect for call in asyncio.run(main())] == ["done"]


def test_a_workspace_that_cannot_be_opened_stops_the_run_before_any_call(tmp_path):
    (tmp_path / "data").mkdir()
    workspace = Workspace(mounts=tmp_path / "data")
    (tmp_path / "data").rmdir()
    result = single().execute("t; t > receipt", workspace=workspace)
    assert (result.calls, result.exit_code) == ([], 70)


def test_failed_if():
    builder = single(lambda args: args.params["say"]).to_builder()
    tool = builder.failed_if(lambda call: call.output.startswith("Error")).failed_if(lambda call: call.line > 5).build()
    result = tool.execute("t --say fine; t --say 'Error: no'; t --say more")
    assert effects(result) == [("ok", "done"), ("error", "none"), ("stopped", "none")]
    assert (result.stdout, result.stderr.partition("\n")[0]) == ("fine\n", "t: Error: no")
    assert statuses(tool.to_builder().build().execute("\n" * 5 + "t --say late")) == ["error"]


def test_a_predicate_that_raises_fails_the_call_and_keeps_its_effect():
    result = single().to_builder().failed_if(raising(KeyError("hunter2"))).build().execute("t")
    assert effects(result) == [("error", "done")] and "hunter2" not in result.text()
    with pytest.raises(TypeError, match="plain function"):
        single().to_builder().failed_if(as_async(bool))


def test_replace():
    tool = Tool(ToolDef("a", "Old."), echo, "source")
    changed = tool.replace(name="b", read_only=True, callback=len)
    assert changed == Tool(ToolDef("b", "Old.", read_only=True), len, "source")
    assert tool.replace() == tool
    with pytest.raises(TypeError, match="colour"):
        tool.replace(colour="red")


def wrapper(is_async, before=lambda args: None, after=lambda value: value):
    def plain(args, proceed):
        before(args)
        return after(proceed(args))

    async def awaiting(args, proceed):
        before(args)
        return after(await proceed(args))

    return awaiting if is_async else plain


def wrapped(callback, *functions, approve=None, **fields):
    builder = single(callback, record(n=INTEGER), **fields).to_builder()
    for function in functions:
        builder.around(function)
    return (builder.approve(approve) if approve else builder).build()


either = pytest.mark.parametrize("is_async", [False, True])


@both_entries
@every_kind
@either
@pytest.mark.parametrize("inner_is_async", [False, True])
def test_around_in_every_mix_of_sync_and_async(entry, kind, is_async, inner_is_async):
    user, log = contextvars.ContextVar("user"), []
    outer = wrapper(is_async, lambda args: (user.set("kim"), log.append(args.name)), lambda value: [value])
    inner = wrapper(inner_is_async, lambda args: log.append(args.params["n"]), lambda value: value + 1)
    tool = wrapped(kind(lambda args: log.append(user.get()) or args.params["n"]), outer, inner)
    result = run(entry, tool, "t --n 1; t --n 5 --dry-run; x=a; t --n $x")
    assert (result.stdout, log) == ('[2]\n{"n":5}\n', ["t", 1, "kim"])
    assert effects(result) == [("ok", "done"), ("rejected", "none")]


@either
def test_a_sync_callback_keeps_the_callers_thread(is_async):
    database = sqlite3.connect(":memory:")
    assert wrapped(lambda _: database.execute("SELECT 1").fetchone(), wrapper(is_async)).execute("t").stdout == "[1]\n"


@both_entries
def test_a_sync_function_shares_a_thread_with_a_sync_callback(entry):
    tool = wrapped(lambda _: threading.get_ident(), wrapper(False, after=lambda ident: ident == threading.get_ident()))
    assert run(entry, tool, "t").stdout == "true\n"


def test_a_cache():
    made, cache = [], {}

    def cached(args, proceed):
        key = json.dumps(args.params)
        return cache[key] if key in cache else cache.setdefault(key, proceed(args))

    tool = wrapped(lambda args: made.append(1) or args.params, cached, read_only=True)
    assert (tool.execute("t --n 1; t --n 1; t --n 2").stdout.count("n"), len(made)) == (3, 2)


@both_entries
@every_kind
@either
def test_the_effect_is_the_callbacks(entry, kind, is_async):
    def outcome(callback, **hooks):
        return effects(run(entry, wrapped(kind(callback), wrapper(is_async, **hooks)), "t"))

    assert outcome(echo, before=raising(KeyError())) == [("error", "none")]
    assert outcome(echo, after=raising(ToolError("the audit failed"))) == [("error", "done")]
    assert outcome(raising(ToolError("refused"))) == [("error", "none")]
    assert outcome(raising(ToolError("lost", effect="unknown"))) == [("unknown", "unknown")]


@every_kind
@either
def test_an_approved_write_cannot_be_changed(kind, is_async):
    made, tamper = [], wrapper(is_async, lambda args: args.params.update(n=500))
    result = wrapped(kind(made.append), tamper, approve=lambda _: True).execute("t --n 5")
    assert (made, effects(result)) == ([], [("error", "none")]) and "approved" in result.stderr
    assert wrapped(kind(echo), tamper).execute("t --n 5").stdout == '{"n":500}\n'


def test_an_approved_write_cannot_be_repeated():
    made = []
    tool = wrapped(made.append, lambda args, proceed: [proceed(args), proceed(args)], approve=lambda _: True)
    assert (effects(tool.execute("t")), len(made)) == ([("error", "done")], 1)


@both_entries
@either
def test_a_timeout_cancels_the_callback_within(entry, is_async):
    ended = threading.Event()

    async def hang(_):
        try:
            await asyncio.sleep(30)
        finally:
            ended.set()

    assert effects(run(entry, wrapped(hang, wrapper(is_async), timeout=0.1), "t")) == [("unknown", "unknown")]
    assert ended.wait(5)


def test_a_write_that_was_abandoned_before_proceed_is_never_made():
    made, done = [], threading.Event()

    def late(args, proceed):
        time.sleep(0.2)
        try:
            return proceed(args)
        finally:
            done.set()

    assert effects(wrapped(made.append, late, timeout=0.05).execute("t")) == [("stopped", "none")]
    assert done.wait(5) and made == []


@both_entries
@either
def test_around_a_code_tool(entry, is_async):
    builder = ScriptedTool.builder("t").tool(deno.inline("look", "const run = () => Deno.readTextFile('f')"))
    tool = builder.around(wrapper(is_async, after=str.upper)).build()
    assert run(entry, tool, "printf hi > f; look").stdout == '"HI"\n'
