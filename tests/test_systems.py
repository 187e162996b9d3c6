"""Each main use from end to end, through the real command line. `.ci/wine` runs these on Windows CPython."""

import json
import os
import subprocess
import sys

import pytest

from scripted_tool import RunBusy, RunStore, ScriptedTool, Tool, ToolDef
from tests.support.cli import HERE, command, mcp_config
from tests.support.gateway_kit import ask, target
from tests.support.serving import eventually, recording

TEXT = "é → 😀"


def run(*args, stdin=b"", **env):
    """With bytes, so that nothing is translated on the way."""
    options = {"capture_output": True, "timeout": 120, "cwd": HERE, "env": os.environ | env}
    return subprocess.run(command(*args), input=stdin, **options)


def test_the_streams_carry_utf8_and_newlines_as_they_are():
    data = f"{TEXT}\r\n\x1a\nlast\n".encode()
    ending = run("run", "--tools", "bank:tools", "-c", f"cat; echo '{TEXT}' >&2", stdin=data)
    assert (ending.stdout, ending.stderr, ending.returncode) == (data, f"{TEXT}\n".encode(), 0)


def test_the_command_lines_own_messages_do_too():
    said = run("run", "--tools", "bank:tools", TEXT).stderr
    assert TEXT.encode() in said and b"\r" not in said


def test_none_of_the_hosts_variables_is_put_into_an_argument():
    ending = run("run", "--tools", "bank:tools", "-c", 'SECRET=own; echo "$SECRET" %SECRET%', SECRET="hosts")
    assert ending.stdout == b"own %SECRET%\n"


@pytest.mark.slow
@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_an_mcp_server_through_the_gateway(transport, tmp_path):
    config = mcp_config(tmp_path, shop=[sys.executable, HERE / "mcp_server.py"])
    with target(transport, *config) as gateway:
        script = f"shop_echo --text '{TEXT}' | jq -Rr ascii_upcase"
        assert ask(gateway, script) == [f"{TEXT}\n"]


@pytest.mark.slow
def test_a_paused_run_is_resumed_from_sqlite_in_another_process(tmp_path):
    ledger = tmp_path / "ledger"
    options = ["--tools", "bank:bank", "--store", tmp_path / "the runs é.db", "--json"]
    script = "pay --amount 5; pay --amount $(jq -n '2 * 100')"
    paused = run("run", *options, "--run-id", "r", "-c", script, LEDGER=str(ledger))
    assert paused.returncode == 75, paused.stderr
    [call] = json.loads(paused.stdout)["pending"]
    ended = run("runs", "approve", "r", call["id"], *options, LEDGER=str(ledger))
    assert json.loads(ended.stdout)["stdout"] == "paid 5\npaid 200\n", ended.stderr
    assert ledger.read_text().splitlines() == ["paid 5", "paid 200"]


@pytest.mark.slow
def test_a_live_run_is_locked_until_its_process_dies(tmp_path):
    store = tmp_path / "runs.db"
    program = (
        "import sys, time; from scripted_tool import *\n"
        "pay = Tool(ToolDef('pay', 'Pay.'), lambda _: (print(flush=True), time.sleep(600)))\n"
        "ScriptedTool.builder('t').tool(pay).store(RunStore(sys.argv[1])).build().execute('pay', run_id='r')"
    )
    with subprocess.Popen([sys.executable, "-c", program, store], stdout=subprocess.PIPE) as owner:
        try:
            assert owner.stdout.readline()
            tool = ScriptedTool.builder("t").tool(Tool(ToolDef("pay", "Pay."), str)).store(RunStore(store)).build()
            with pytest.raises(RunBusy):
                tool.execute("pay", run_id="r")
        finally:
            owner.kill()
    eventually(lambda: not tool.store.runs()[0].is_live)
    assert [call.kind for call in tool.execute("pay", run_id="r").pending] == ["doubt"]


@pytest.mark.slow
def test_an_openapi_call_on_loopback(tmp_path):
    name = {"name": "name", "in": "query", "schema": {"type": "string"}}
    operation = {"operationId": "find_pets", "parameters": [{"$ref": "the%20parts.json#/name"}], "responses": {}}
    (tmp_path / "the parts.json").write_text(json.dumps({"name": name}))
    (tmp_path / "api.json").write_text(json.dumps({"openapi": "3.1.0", "paths": {"/pets": {"get": operation}}}))
    with recording(lambda request: (200, {}, {"pets": [TEXT]})) as server:
        options = ["--openapi", tmp_path / "api.json", "--base-url", server.url]
        ending = run("run", *options, "-c", "find_pets --name é | jq -r '.pets | first'")
    assert ending.stdout == f"{TEXT}\n".encode(), ending.stderr
    assert [request.target for request in server.seen] == ["/pets?name=%C3%A9"]
