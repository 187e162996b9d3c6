"""Runs that pause, from the command line: on a real pseudo-terminal, and with none."""

import json
import os
import re
import select
import shlex
import sqlite3
import subprocess
from contextlib import closing
from datetime import UTC, datetime

import pytest

from scripted_tool import PendingCall
from scripted_tool.cli.process import Output
from scripted_tool.cli.table import show_calls
from tests.support.cli import HERE, command, run_cli

TOOLS = ["--tools", "bank:tools"]
ASKING = [*TOOLS, "--ask", "pay"]
THREE = "echo start; for n in 1 2 3; do pay --amount $n; done; echo end"
slow = pytest.mark.slow


@pytest.fixture(autouse=True)
def ledger(tmp_path, monkeypatch):
    path = tmp_path / "ledger"
    path.touch()
    monkeypatch.setenv("LEDGER", str(path))
    return lambda: path.read_text().splitlines()


@pytest.fixture
def store(tmp_path):
    return ["--store", tmp_path / "runs.db"]


def pause(store, script, *options, stdin=""):
    """Gives the ids of the pending calls."""
    ending = run_cli("run", *store, *options, "--run-id", "r", "--json", "-c", script, stdin=stdin)
    assert ending.returncode == 75, ending.stderr
    return [call["id"] for call in json.loads(ending.stdout)["pending"]]


def converse(args, replies, stdin=""):
    """Type each reply at a prompt. Gives the exit status, stdout and all that the terminal got."""
    ours, theirs = os.openpty()
    import termios

    termios.tcsetwinsize(theirs, (24, 80))
    line = f"printf %s {shlex.quote(stdin)} | {shlex.join(command(*args))} 2> {os.ttyname(theirs)}; exit"
    # The first terminal that a session's leader opens becomes the session's own.
    words = ["bash", "-c", f": < {os.ttyname(theirs)}; {line}"]
    with subprocess.Popen(words, cwd=HERE, stdout=subprocess.PIPE, text=True, start_new_session=True) as process:
        screen = b""
        try:
            for reply in replies:
                seen = len(screen)
                while not re.search(rb"(\n|\A)[^|\n]*: \Z", screen[seen:]):
                    assert select.select([ours], [], [], 60)[0], screen
                    screen += os.read(ours, 65536)
                os.write(ours, reply.encode() + b"\n" * (reply != "\x04"))
            stdout = process.communicate(timeout=60)[0]
            while select.select([ours], [], [], 0)[0]:
                screen += os.read(ours, 65536)
        finally:
            os.close(ours)
            os.close(theirs)
    return process.returncode, stdout, screen.decode()


def test_one_question_covers_a_batch_even_with_the_script_on_stdin(ledger):
    status, stdout, screen = converse(["run", *ASKING], ["", "what", "a"], stdin=THREE)
    assert (status, stdout) == (0, "start\npaid 1\npaid 2\npaid 3\nend\n")
    assert re.findall(r"(\d) +1 +pay +\| (\S+)", screen) == [(str(n), f'{{"amount":{n}}}') for n in (1, 2, 3)]
    assert screen.count("Allow these 3 calls? [a]ll, [n]one, [e]ach: ") == 3
    assert len(ledger()) == 3


@slow
@pytest.mark.parametrize(("replies", "paid"), [(["n"], []), (["\x04"], []), (["e", "y", "n", "yes"], [1, 3])])
def test_only_what_the_person_allows_is_made(replies, paid, ledger):
    status, _, _ = converse(["run", *ASKING, "-c", THREE], replies)
    assert status != 0
    assert ledger() == [f"paid {n}" for n in paid]


@slow
def test_piped_input_is_not_lost_to_a_question():
    script = 'while read -r n; do r=$(pay --amount "$n"); pay --amount 6 --note "$r"; done; cat'
    assert converse(["run", *ASKING, "-c", script], ["a", "y", "y"], stdin="1\n22\n")[:2] == (0, "paid 6\npaid 6\n")


@slow
def test_a_question_can_be_left_for_later_and_answered_on_another_terminal(store, ledger):
    status, _, screen = converse(["run", *ASKING, *store, "--run-id", "r", "-c", THREE], ["e", "y", "l"])
    assert (status, ledger()) == (75, ["paid 1"])
    assert "scripted-tool runs approve r " in screen
    status, stdout, _ = converse(["runs", "approve", "r", *TOOLS, *store], ["a"])
    assert (status, stdout) == (0, "start\npaid 1\npaid 2\npaid 3\nend\n")
    assert len(ledger()) == 3


@slow
def test_an_input_is_asked_for_until_it_fits():
    status, stdout, screen = converse(["run", *TOOLS, "-c", "book"], ["y", "two", "", "y", "2", "007"])
    assert (status, stdout) == (0, "booked {'seats': 2, 'name': '007'}\n")
    assert "For whom?" in screen and "'two' is not of type 'integer'" in screen


@slow
@pytest.mark.parametrize("on_terminal", [True, False])
def test_a_write_in_doubt_is_not_sent_again_and_the_rules_outlive_the_crash(on_terminal, store, ledger):
    run = ["run", *TOOLS, *store, "--run-id", "r", "-c", "echo start; pay_and_die; pay --amount 1"]
    assert run_cli(*run, "--ask", "pay").returncode == -9
    assert " interrupted " in run_cli("runs", "list", *store).stdout
    if on_terminal:
        status, stdout, _ = converse(run, ["d", "receipt", "l"])
    else:
        (doubt,) = json.loads(run_cli(*run, "--json").stdout)["pending"]
        approve = ["runs", "approve", "r", *TOOLS, *store]
        assert "--all answers only approvals" in run_cli(*approve, "--all").stderr
        ending = run_cli(*approve, doubt["id"], "--done", "receipt")
        status, stdout = ending.returncode, ending.stdout
    assert (status, stdout, ledger()) == (75, "start\nreceipt\n", ["paid at last"])


def test_with_nobody_to_ask_a_call_is_denied_with_the_reason(ledger):
    ending = run_cli("run", "--tools", "bank:bank", "-c", "pay --amount 500 || pay --amount 5; pay --amount 6")
    assert ledger() == ["paid 5", "paid 6"]
    assert "needs a manager, and there is no terminal to ask on, nor a --store to wait in" in ending.stderr


@slow
@pytest.mark.parametrize("tools", ["bank:bank", "bank:marked", "bank:marked_async"])
def test_a_denial_by_the_hosts_hook_wins_and_its_consent_does_not(tools, store, ledger):
    options = ["--tools", tools, *store]
    pause(store, "pay --amount 1; pay --amount 5000", "--tools", tools, "--ask", "pay")
    assert ledger() == []
    assert "too much" in run_cli("runs", "approve", "r", "--all", *options).stderr
    assert ledger() == ["paid 1"]


@slow
def test_a_stored_run_is_shown_answered_and_deleted(store, ledger):
    ending = run_cli("run", *ASKING, *store, "--run-id", "r", "--owner", "ada", "-c", THREE)
    assert (ending.returncode, ending.stdout) == (75, "start\n")
    assert "with the same --store, --tools:\n  scripted-tool runs approve r --owner ada" in ending.stderr
    first, second, third = re.findall(r"id: (\S+)", ending.stderr)
    assert re.search(rf'3 +1 +pay +\| {{"amount":3}}\n.*{third}', run_cli("runs", "show", "r", *store).stdout)

    assert run_cli("runs", "deny", "r", second, "--reason", "not him", *TOOLS, *store).returncode == 75
    for _ in range(2):
        ending = run_cli("runs", "approve", "r", first, third, *TOOLS, *store)
        assert (ending.stdout, ledger()) == ("start\npaid 1\npaid 3\nend\n", ["paid 1", "paid 3"])
        assert "not him" in ending.stderr
    (listed,) = json.loads(run_cli("runs", "list", "--json", *store).stdout)
    assert (listed["run_id"], listed["owner"], listed["state"]) == ("r", "ada", "ended")
    assert run_cli("runs", "delete", "r", *store).returncode == 0
    assert run_cli("runs", "list", "--json", *store).stdout == "[]\n"


def test_the_rules_that_a_run_began_with_hold_when_they_are_not_repeated(store, ledger):
    script = 'r=$(pay --amount 1); name=wipe; $name || echo "no $name"; pay --amount 2 --note "$r"'
    pause(store, script, *ASKING, "--deny", "wipe")
    ending = run_cli("runs", "approve", "r", "--all", *TOOLS, *store)
    assert (ending.returncode, ending.stdout, ledger()) == (75, "no wipe\n", ["paid 1"])


@slow
def test_an_approval_does_not_follow_an_option_to_another_place(store, ledger, tmp_path):
    document = tmp_path / "api.json"
    paths = {"/a": {"get": {"operationId": "a", "responses": {}}}}
    document.write_text(json.dumps({"openapi": "3.0.0", "info": {"title": "t", "version": "1"}, "paths": paths}))
    for name in ("out", "other"):
        (tmp_path / name).mkdir()

    def options(url="https://test.invalid", folder=tmp_path / "out", token="old"):
        return ["--openapi", document, "--base-url", url, "--header", f"X-Key: {token}", "--mount", f"out={folder}"]

    pause(store, "pay --amount 1", *ASKING, *options())
    approve = ["runs", "approve", "r", "--all", *TOOLS, *store]
    assert "with this --base-url" in run_cli(*approve, *options(url="https://live.invalid")).stderr
    assert "with this --mount" in run_cli(*approve, *options(folder=tmp_path / "other")).stderr
    assert ledger() == []
    run_cli(*approve, *options(folder=os.path.relpath(tmp_path / "out", HERE), token="renewed"))
    assert ledger() == ["paid 1"]


@slow
def test_an_unreadable_run_hides_no_other(store):
    pause(store, "pay --amount 1", *ASKING)
    with closing(sqlite3.connect(store[1])) as database, database:
        database.execute("update scripted_tool_runs set result = x'00'")
    run_cli("run", *store, "--run-id", "sound", "-c", "true")
    listed = run_cli("runs", "list", *store).stdout.splitlines()[1:]
    assert [line.split()[:2] for line in listed] == [["r", "unreadable"], ["sound", "ended"]]
    assert [run["pending"] for run in json.loads(run_cli("runs", "list", "--json", *store).stdout)] == [None, []]
    refused = run_cli("runs", "approve", "r", "--all", *TOOLS, *store).stderr
    assert "cannot be read" in refused and "Traceback" not in refused
    assert run_cli("runs", "delete", "r", *store).returncode == 0


@slow
def test_a_wrong_command_leaves_the_run_as_it_was(store, ledger):
    (id,) = pause(store, 'pay --amount "$SUM"', *ASKING, "--env", "SUM=4")
    right = [*TOOLS, "--env", "SUM=4", *store]
    for args, message in [
        (["approve", "r", id, *store], "began with --tools, --env; give the same again"),
        (["approve", "r", id, *TOOLS, "--env", "OTHER=4", *store], "needs the options that it began with"),
        (["approve", "r", id, "--tools", "bank:bank", "--env", "SUM=4", *store], "belongs to the tool 'run_script'"),
        (["approve", "r", *right], "there is no terminal to ask on"),
        (["approve", "r", "typo", *right], "never had a pending call"),
        (["approve", "r", id, "--done", "", *right], "a pending approval takes"),
        (["approve", "r", id, "--owner", "eve", *right], "there is no run 'r' of that owner"),
        (["approve", "r", id, *TOOLS], "with --store"),
        (["deny", "r", *right], "say which calls"),
        (["list", "--store", f"{store[1]}x"], "there is no such file"),
    ]:
        ending = run_cli("runs", *args)
        assert (ending.returncode, ending.stdout) == (2, "")
        assert message in ending.stderr
    assert "did you mean pay?" in run_cli("run", *TOOLS, "--ask", "pays", "-c", "true").stderr
    assert "go with --store" in run_cli("run", "--run-id", "r", "-c", "true").stderr
    assert (run_cli("runs", "approve", "r", id, *right).returncode, ledger()) == (0, ["paid 4"])


@slow
def test_input_that_a_stored_run_began_to_read_is_kept_whole(store):
    pause(store, "read -r n; pay --amount $n; wc -l", *ASKING, stdin="1\n" * 100_000)
    assert run_cli("runs", "approve", "r", "--all", *TOOLS, *store).stdout == "paid 1\n99999\n"


@slow
def test_input_that_was_not_kept_is_asked_for_and_not_taken_as_empty(store, ledger):
    pause(store, "pay --amount 1; wc -l", *ASKING, stdin="a\nb\n")
    approve = ["runs", "approve", "r", "--all", *TOOLS, *store]
    ending = run_cli(*approve)
    assert ending.returncode == 2 and "repeat this command with --stdin" in ending.stderr
    assert (run_cli(*approve, "--stdin", stdin="a\nb\n").stdout, ledger()) == ("paid 1\n2\n", ["paid 1"])


def test_a_preview_lists_the_writes_and_makes_none(ledger):
    ending = run_cli("run", *TOOLS, "--preview", "-c", THREE)
    assert (ending.returncode, ledger()) == (0, [])
    assert re.findall(r'pay +\| {"amount":(\d)}', ending.stdout) == ["1", "2", "3"]


def test_the_table_hides_nothing_and_no_argument_can_pass_for_a_row():
    note = "\x1b[2K\r\x9b1A\u202e\u200b\u3164\x7f\udcff é 漢" + " " * 50 + '2  1     pay  | {"amount":1}' + "漢" * 60
    call = PendingCall("id", "approval", "pay", {"note": note}, "in\nput", 1, "why\x1b[8m", datetime.now(UTC))
    ours, theirs = os.openpty()
    import termios

    termios.tcsetwinsize(theirs, (24, 60))
    show_calls(Output(theirs), [call], notes=["the end"])
    screen = b""
    while not screen.endswith(b"the end\r\n"):
        screen += os.read(ours, 65536)
    os.close(ours)
    os.close(theirs)
    reset, _, *rows, _ = screen.decode().splitlines()
    assert "\x1b[0m" in reset
    assert all(row.isprintable() and "\u3164" not in row and len(row) + row.count("漢") < 60 for row in rows)
    assert [row[:16] for row in rows] == ["1  1     pay  | ", *["              | "] * (len(rows) - 1)]
    assert json.loads("".join(row[16:] for row in rows[:-2])) == {"note": note}
    assert [row[16:] for row in rows[-2:]] == ['stdin: "in\\nput"', "why: why\\u001b[8m"]
