"""Lasting files through `execute`, `resume` and `preview`."""

import json
import signal
import subprocess
import sys

import pytest

from scripted_tool import Pause, RunStore, ScriptedTool, Workspace
from tests.support.file_scripts import FILES, random_steps, tree
from tests.support.kit import both_entries, run
from tests.support.paths import ROOT

#: Runs a script, and is killed just before or just after its Nth change to a file.
HOST = """
import itertools, json, os, signal, sys
from scripted_tool import RunStore, ScriptedTool, Workspace
from shell import DiskStore

folder, script, fatal = sys.argv[1], sys.argv[2], int(sys.argv[3])
moments, apply = itertools.count(), DiskStore.apply

def pass_moment():
    if next(moments) == fatal:
        os.kill(os.getpid(), signal.SIGKILL)

def apply_or_die(store, change):
    pass_moment()
    used = apply(store, change)
    pass_moment()
    return used

DiskStore.apply = apply_or_die
tool = ScriptedTool.builder("files").store(RunStore(f"{folder}/runs.db")).build()
print(json.dumps(tool.execute(script, run_id="r", workspace=Workspace(storage=folder, id="w")).text()))
"""


def asking(verdict, store=None):
    builder = ScriptedTool.builder("files").tool(lambda text="": None, name="ask").store(store or RunStore())
    return builder.approve(lambda _: verdict).build()


@both_entries
@pytest.mark.parametrize("seed", range(12))
def test_a_random_script_ends_as_if_it_had_not_paused(seed, entry, tmp_path):
    storage, store = (tmp_path, RunStore(tmp_path / "runs.db")) if seed % 2 else (None, RunStore())
    steps = random_steps(100 + seed)
    steps.insert(seed, "ask")
    script = "\n".join(steps)
    plain, workspace = Workspace(FILES, storage=storage), Workspace(FILES, storage=storage)
    expected = asking(True).execute(script, workspace=plain).text(), tree(plain)

    tool, before = asking(Pause(), store), tree(workspace)
    assert [call.name for call in tool.preview(script, workspace=workspace).pending] == ["ask"]
    assert tree(workspace) == before
    paused = run(entry, tool, script, workspace=workspace)
    result = tool.resume(paused.run_id, {paused.pending[0].id: True}, workspace=workspace)
    assert (result.text(), tree(workspace)) == expected
    store.close()


def test_a_scout_reads_what_it_writes_and_leaves_nothing():
    tool, workspace = asking(Pause()), Workspace({"f": "a\n"})
    paused = tool.execute('echo b >> f; ask; echo c >> f; mv f g; ask --text "$(cat g)"', workspace=workspace)
    assert paused.pending[1].params == {"text": "a\nb\nc"}
    assert (workspace.list(), workspace.read("f")) == (["f"], "a\nb\n")
    assert tool.resume(paused.run_id, {call.id: True for call in paused.pending}, workspace=workspace).success
    assert (workspace.list(), workspace.read("g")) == (["g"], "a\nb\nc\n")


def test_a_large_file_that_has_changed_stops_the_write():
    tool, workspace = asking(Pause()), Workspace({"big": "x" * 5_000_000})
    paused = tool.execute("md5sum big; ask", workspace=workspace)
    workspace.write("big", "y" * 5_000_000)
    result = tool.resume(paused.run_id, {paused.pending[0].id: True}, workspace=workspace)
    assert result.error.kind == "diverged"
    assert all(call.effect == "none" for call in result.calls)


def test_a_preview_makes_no_folder(tmp_path):
    workspace = Workspace(storage=tmp_path / "kept")
    (tmp_path / "kept").rename(tmp_path / "cleared")
    assert asking(True).preview("echo a > f; cat f", workspace=workspace).stdout == "a\n"
    assert not (tmp_path / "kept").exists()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(12))
def test_a_random_script_ends_as_if_its_process_had_not_been_killed(seed, tmp_path):
    script = "\n".join([*random_steps(200 + seed), *["echo end >> log"] * 6])
    plain, workspace = Workspace(FILES, storage=tmp_path), Workspace(FILES, storage=tmp_path, id="w")
    expected = asking(True).execute(script, workspace=plain).text(), tree(plain)

    def attempt(fatal):
        command = [sys.executable, "-c", HOST, tmp_path, script, str(fatal)]
        return subprocess.run(command, stdout=subprocess.PIPE, cwd=ROOT)

    assert attempt(seed).returncode == -signal.SIGKILL
    assert (json.loads(attempt(-1).stdout), tree(workspace)) == expected
