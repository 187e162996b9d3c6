"""The bounds on a workspace's logs."""

import json
from collections import Counter

import pytest

from scripted_tool import ScriptedTool, ToolDef, ToolError, Workspace
from tests.support.kit import STRING, record


def complain(args):
    raise ToolError("😀" * 20_000)


TOOL = (
    ScriptedTool.builder("shop")
    .tool(ToolDef("search", "Reads", record(q=STRING), read_only=True), lambda args: None)
    .tool(ToolDef("note", "Writes", record(q=STRING)), lambda args: None)
    .tool(ToolDef("fail", "Writes, and fails", record(q=STRING)), complain)
    .build()
)


def events_of(workspace):
    return [json.loads(line) for line in workspace.logs()[-1].read_text().splitlines()]


@pytest.mark.parametrize("command", ['search --q "$x"', 'note --q "$x"', 'fail --q "$x"', 'note --nope "$x"'])
def test_no_script_makes_a_log_of_more_than_a_megabyte(tmp_path, command):
    workspace = Workspace(storage=tmp_path)
    script = f"printf -v x %9900s; for i in {{1..200}}; do {command} 2>/dev/null || :; done"
    TOOL.execute(script, workspace=workspace)
    assert workspace.logs()[0].stat().st_size < 1_000_000
    assert events_of(workspace)[-1]["event"] == "run_finished"


def test_a_full_log_says_so_and_still_has_every_write(tmp_path):
    workspace = Workspace(storage=tmp_path, max_log_size=10_000)
    TOOL.execute("for i in {1..100}; do search --q $i; done; note --q a; note --q $(seq -s, 99)", workspace=workspace)
    events = events_of(workspace)
    kinds = Counter((each["event"], each.get("tool")) for each in events)
    assert workspace.logs()[0].stat().st_size < 10_000
    assert kinds["log_full", None] == 1
    assert kinds["call_started", "search"] == kinds["call_finished", "search"] == 100 - events[-1]["omitted_calls"] > 0
    short, long = (each["params"] for each in events if each["event"] == "call_started" and each["tool"] == "note")
    assert short == {"q": "a"} and long.startswith('{"q": "1,2,') and long.endswith("…")
    assert kinds["call_finished", "note"] == 2


def test_a_thousand_ordinary_calls_are_all_logged(tmp_path):
    workspace = Workspace(storage=tmp_path)
    TOOL.execute('for i in {1..1000}; do search --q "the orders of customer $i"; done', workspace=workspace)
    events = events_of(workspace)
    assert len(events) == 2002 and "omitted_calls" not in events[-1]


@pytest.mark.parametrize(("max_logs", "kept"), [(None, 4), (2, 2), (1, 1)])
def test_logs_are_removed_only_if_the_host_asks(tmp_path, max_logs, kept):
    workspace = Workspace(storage=tmp_path, max_logs=max_logs)
    ids = [TOOL.execute(":", workspace=workspace).execution_id for _ in range(4)]
    assert [path.stem for path in workspace.logs()] == ids[-kept:]


@pytest.mark.parametrize("options", [{"max_logs": 0}, {"max_logs": True}, {"max_log_size": -1}, {"max_log_size": "1M"}])
def test_a_bound_that_makes_no_sense_is_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        Workspace(**options)
