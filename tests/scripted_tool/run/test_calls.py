"""Callbacks, the record of calls, events, approval and the limits on calls."""

import asyncio
import contextvars
import json
import sqlite3
import sys
import threading
import time
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import jsonschema
import pytest
from pydantic import BaseModel

from scripted_tool import Limits, ScriptedTool, ToolArgs, ToolDef, ToolError
from tests.support.kit import (
    INTEGER,
    STRING,
    array,
    as_async,
    both_entries,
    echo,
    every_kind,
    raising,
    record,
    run,
    single,
    statuses,
)


@dataclass
class Sale:
    day: date
    price: Decimal


class User(BaseModel):
    name: str


@pytest.mark.parametrize(
    ("value", "output"),
    [
        ("text", "text\n"),
        ("a\nb\n", "a\nb\n"),
        (None, ""),
        (False, "false\n"),
        ({"a": [1, None], "é": "x\ny"}, '{"a":[1,null],"é":"x\\ny"}\n'),
        ([Sale(date(2024, 1, 2), Decimal("19.90"))], '[{"day":"2024-01-02","price":"19.90"}]\n'),
        (User(name="n"), '{"name":"n"}\n'),
        ([float("nan")], "[null]\n"),
    ],
)
def test_results(value, output):
    result = single(lambda _: value).execute("t")
    assert (result.stdout, result.calls[0].output) == (output, output)


def test_a_result_that_is_not_json_fails_and_says_that_the_call_ran():
    result = single(lambda _: {"a": object()}).execute("t")
    assert (result.exit_code, result.stdout) == (1, "")
    assert "the call ran" in result.stderr


@both_entries
@every_kind
def test_tool_error(entry, kind):
    result = run(entry, single(kind(raising(ToolError("no such user", exit_code=4)))), "t")
    assert (result.exit_code, result.stderr, result.error) == (4, "t: no such user\n", None)
    assert (result.calls[0].status, result.calls[0].output) == ("error", "no such user")


@both_entries
@every_kind
@pytest.mark.parametrize("error", [OSError("hunter2"), SystemExit("hunter2")])
def test_any_other_exception_shows_only_its_type(entry, kind, error, caplog):
    result = run(entry, single(kind(raising(error))), "t; echo $?")
    assert result.stdout == "1\n"
    assert type(error).__name__ in result.stderr
    assert "hunter2" not in result.text() + json.dumps(result.to_dict()) + repr(result)
    assert result.calls[0].exception is error
    assert "hunter2" in caplog.text


@both_entries
def test_a_callback_that_is_cancelled_by_others_is_a_failed_call(entry):
    result = run(entry, single(as_async(raising(asyncio.CancelledError()))), "t; echo $?")
    assert (result.stdout, statuses(result)) == ("1\n", ["error"])


@both_entries
@every_kind
def test_context_and_context_variables(entry, kind):
    variable = contextvars.ContextVar("variable")
    variable.set("mine")
    tool = single(kind(lambda args: f"{variable.get()} {args.context}"), read_only=True)
    assert run(entry, tool, "t; t | cat; t &", context="given").stdout == "mine given\n" * 3


@pytest.mark.parametrize(
    ("fields", "script", "stays"),
    [
        ({}, "t; t | cat; echo $(t)", True),
        ({}, "t & echo 1 | xargs -P 2 t --a", True),
        ({"read_only": True}, "t | cat", True),
        ({"read_only": True, "max_concurrency": 1}, "t &", True),
        ({"read_only": True}, "t & echo 1 | xargs -P 2 t --a", False),
        ({"max_concurrency": 2}, "t &", False),
        ({"timeout": 5}, "t", False),
    ],
)
def test_which_thread_a_sync_callback_runs_on(fields, script, stays):
    here = threading.get_ident()
    result = single(lambda _: threading.get_ident() == here, **fields).execute(script)
    assert set(result.stdout.split()) == {json.dumps(stays)}


def test_a_sqlite_connection_and_its_rows_work():
    database = sqlite3.connect(":memory:")
    database.row_factory = sqlite3.Row
    assert single(lambda _: database.execute("SELECT 1 AS a").fetchall()).execute("t &").stdout == '[{"a":1}]\n'


def test_which_loop_an_async_callback_runs_on():
    loops = []
    tool = single(as_async(lambda _: loops.append(asyncio.get_running_loop())))

    async def main():
        await tool.aexecute("t")
        tool.execute("t")
        return asyncio.get_running_loop()

    own = asyncio.run(main())
    tool.execute("t")
    assert loops[0] is own
    assert loops[1] is loops[2] is not own


def test_a_callback_may_run_a_script_of_its_own():
    inner = single(lambda _: "inner")
    assert single(lambda _: inner.execute("t | cat").stdout).execute("t | tr a-z A-Z").stdout == "INNER\n"


def test_the_record_is_safe_from_the_callback():
    def spoil(args):
        args.params["tags"].clear()
        time.sleep(0.04)  # The clock of Windows ticks every 16 ms.

    result = single(spoil, record(tags=array(STRING))).execute("true\nt --tags a")
    (call,) = result.calls
    assert (call.name, call.params, call.line, call.status) == ("t", {"tags": ["a"]}, 2, "ok")
    assert 0.01 <= call.duration <= result.duration


def test_param_accessors():
    args = ToolArgs({"n": "12", "x": 1.5, "on": "False", "none": None})
    assert (args.param_int("n"), args.param_float("n"), args.param_str("x")) == (12, 12.0, "1.5")
    assert (args.param_bool("on"), args.param_int("none", 3), args.param_str("absent")) == (False, 3, None)
    with pytest.raises(ToolError, match="--x"):
        args.param_int("x")


def test_head_stops_a_paging_loop():
    result = single(read_only=True).execute("for page in {1..100}; do t --page $page; done | head -1")
    assert result.stdout == '{"page":"1"}\n'
    assert statuses(result) in (["ok"] * 2, ["ok"] * 3)


@both_entries
def test_events(entry):
    events = []
    tool = single(schema=record(id=INTEGER))
    result = run(entry, tool, "echo a; t --id 1; t --id x 2>/dev/null || echo b >&2", on_event=events.append)
    assert [(event.kind, event.call.status if event.call else (event.stream, event.text)) for event in events] == [
        ("output", ("stdout", "a\n")),
        ("call_started", "unknown"),
        ("call_finished", "ok"),
        ("output", ("stdout", '{"id":1}\n')),
        ("call_finished", "rejected"),
        ("output", ("stderr", "b\n")),
    ]
    assert [event.call for event in events if event.kind == "call_finished"] == result.calls


def test_a_refusal_is_an_event_too():
    events = []
    result = single().execute("nope", on_event=events.append)
    assert [event.text for event in events] == [result.stderr]


def test_a_broken_listener_is_logged_and_the_script_goes_on(caplog):
    assert statuses(single().execute("t; t", on_event=raising(ValueError("display")))) == ["ok", "ok"]
    assert "display" in caplog.text
    with pytest.raises(TypeError, match="plain function"):
        single().execute("t", on_event=as_async(print))


def guarded(hook):
    return (
        ScriptedTool.builder("test")
        .tool(ToolDef("look", "", read_only=True), echo)
        .tool(ToolDef("refund", "", record(amount=INTEGER)), echo)
        .approve(hook)
        .build()
    )


@both_entries
@every_kind
def test_approval(entry, kind):
    asked = []

    def hook(request):
        amount = request.params.pop("amount")
        asked.append((request.name, amount, request.context))
        return amount < 100 or "too much"

    script = "look; refund --amount 5; refund --amount 1 --dry-run; refund --amount x || refund --amount 500"
    result = run(entry, guarded(kind(hook)), script, context="me")
    assert asked == [("refund", 5, "me"), ("refund", 500, "me")]
    assert (result.exit_code, statuses(result)) == (126, ["ok", "ok", "rejected", "denied"])
    assert result.calls[1].output == '{"amount":5}\n'
    assert result.stderr.endswith("refund: denied: too much\n")


@pytest.mark.parametrize(
    "hook", [lambda _: False, lambda _: None, lambda _: 1, lambda _: "", raising(KeyError("hunter2")), sys.exit]
)
def test_only_true_approves(hook):
    result = guarded(hook).execute("refund")
    assert (result.exit_code, statuses(result), result.stdout) == (126, ["denied"], "")
    assert "hunter2" not in result.text()


@both_entries
def test_waiting_for_approval_is_not_counted(entry):
    tool = guarded(lambda _: time.sleep(0.4) or True)
    assert run(entry, tool, "refund; look", limits=Limits(timeout=0.3)).success


def test_a_denied_call_is_no_write_but_is_a_call():
    tool = guarded(lambda request: request.params["amount"] == 3)
    assert tool.execute("for n in 1 2 3; do refund --amount $n || :; done", limits=Limits(max_write_calls=1)).success
    endless = tool.execute("while :; do refund --amount 1 || :; done", limits=Limits(max_tool_calls=5))
    assert (endless.error.kind, statuses(endless)) == ("limit", ["denied"] * 5)


@both_entries
@pytest.mark.parametrize("ending", ["|| true;", "&"])
@pytest.mark.parametrize(("read_only", "field", "count"), [(False, "max_write_calls", 7), (True, "max_tool_calls", 9)])
def test_a_runaway_loop_stops_with_its_record(entry, ending, read_only, field, count):
    made = []
    limits = Limits(max_write_calls=7, max_tool_calls=9)
    script = f"echo before; trap t EXIT; for n in {{1..50}}; do t {ending} done; wait"
    result = run(entry, single(made.append, read_only=read_only), script, limits=limits)
    assert (result.error.kind, result.stdout, result.success) == ("limit", "before\n", False)
    assert field in result.error.message
    assert (len(made), statuses(result)) == (count, ["ok"] * count)


def test_the_parameters_in_the_record_count_as_memory():
    tool = single(lambda _: None)
    result = tool.execute("while :; do t --q $(printf %0200000d 1); done", limits=Limits(max_memory=1_000_000))
    assert "max_memory" in result.error.message
    assert statuses(result) == ["ok"] * 3


def test_input_that_waits_for_its_turn_counts_as_memory():
    tool = single(lambda _: asyncio.sleep(0.01), max_concurrency=1)
    fill, limits = "printf %0200000d 1 > big", Limits(max_memory=2_000_000)
    assert tool.execute(f"{fill}; for n in {{1..20}}; do t < big; done", limits=limits).success
    assert "max_memory" in tool.execute(f"{fill}; for n in {{1..20}}; do t < big & done", limits=limits).stderr


def test_presets():
    quick, extended = Limits.quick(), Limits.extended()
    assert (quick.timeout, quick.max_tool_calls) == (5, 10)
    assert (extended.timeout, extended.max_tool_calls, extended.max_write_calls) == (120, 10_000, 1_000)
    with pytest.raises(ValueError, match="max_concurrency"):
        Limits(max_concurrency=0)


@pytest.mark.parametrize("script", ["t --a 1", "nope", "t; while :; do :; done"])
def test_to_dict_fits_the_output_schema(script):
    tool = single()
    data = tool.execute(script, limits=Limits(max_steps=100)).to_dict()
    jsonschema.validate(json.loads(json.dumps(data)), tool.output_schema())
    assert list(data) == tool.output_schema()["required"]


def test_bytes_that_are_not_utf8_pass_through_a_json_result():
    tool = single(lambda args: [args.params, Sale(date(2025, 1, 2), Decimal(3)), float("nan")])
    result = tool.execute(
        r"""t --a $'\xff' | cmp - <(printf '[{"a":"\xff"},{"day":"2025-01-02","price":"3"},null]\n')"""
    )
    assert result.success, result.text()
    assert json.dumps(result.to_dict(), ensure_ascii=False).encode()


@pytest.mark.parametrize(("value", "size"), [("\ud800", 4), (["\ud800"], 8)])
def test_half_a_surrogate_pair_in_a_result_is_replaced(value, size):
    assert single(lambda _: value).execute("t | wc -c").stdout == f"{size}\n"


def test_a_character_written_in_two_parts_arrives_whole():
    assert single(lambda args: len(args.stdin)).execute(r"{ printf '\303'; printf '\251'; } | t").stdout == "1\n"


def failing_rows(_=None):
    yield 1
    raise ToolError("no more rows")


async def async_rows(_):
    yield 1


@both_entries
def test_a_generator_runs_as_part_of_its_call(entry):
    assert run(entry, single(failing_rows), "t").stderr == "t: no more rows\n"
    assert run(entry, single(async_rows), "t").stdout == "[1]\n"
    assert run(entry, single(lambda _: {"a": 1}.values()), "t").stdout == "[1]\n"
    assert statuses(run(entry, single(lambda _: {"rows": failing_rows()}), "t")) == ["error"]


@both_entries
def test_a_sync_callbacks_own_cancellation_is_a_failure(entry):
    def cancelled(_):
        raise asyncio.CancelledError

    assert run(entry, single(cancelled), "t").stderr == "t: failed with CancelledError\n"


def test_an_interrupt_in_an_async_callback_spares_the_shared_loop():
    async def interrupted(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        single(interrupted).execute("t")
    assert single(async_rows).execute("t").success


def test_execute_inside_an_async_callback_fails_instead_of_waiting_for_itself():
    async def outer(_):
        return str(single(outer).execute("t").calls[0].exception)

    assert "aexecute" in single(outer).execute("t").stdout


@pytest.mark.parametrize("fields", [{"read_only": "false"}, {"tags": [1]}, {"category": 1}])
def test_a_field_of_the_wrong_type_raises(fields):
    with pytest.raises(TypeError):
        ToolDef("t", "", **fields)
