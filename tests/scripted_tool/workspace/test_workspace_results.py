"""`/results`."""

import re

import pytest

from scripted_tool import Pause, RunStore, ScriptedTool, ToolDef, Workspace

TOOL = (
    ScriptedTool.builder("test")
    .tool(ToolDef("get", "", read_only=True), lambda args: {"id": args.params["id"], "é": "x" * 100})
    .tool(ToolDef("put", ""), lambda args: args.params)
    .build()
)


def test_the_next_script_reads_results_and_their_index():
    workspace = Workspace()
    assert (
        TOOL.execute("get --id 1 >/dev/null; get --id 2 >/dev/null; ls /results", workspace=workspace).text()
        == "index\n"
    )
    script = "jq -r .id /results/*get*; cut -f2,3 /results/index; cut -f1 /results/index | xargs stat -c %s"
    assert TOOL.execute(script, workspace=workspace).text() == '1\n2\nget\t{"id":"1"}\nget\t{"id":"2"}\n119\n119\n'
    assert "has no key" in TOOL.execute("jq .name /results/*get*", workspace=workspace).text()


@pytest.mark.parametrize("script", ["seq 50000", "seq 50000; false", "seq 50000 >&2"])
def test_output_that_was_cut_can_be_read_whole(script):
    workspace = Workspace()
    (path,) = re.findall(r"/results/\S+", TOOL.execute(script, workspace=workspace).text())
    assert TOOL.execute(f"seq 50000 | cmp - {path}", workspace=workspace).success


def test_only_a_run_that_needs_them_is_told_of_them():
    workspace = Workspace()
    assert TOOL.execute("get --id 1; seq 3300", workspace=workspace).notes == []
    assert "/results/index" in TOOL.execute("get --id 1; false", workspace=workspace).text()
    assert "/results" not in TOOL.execute("get --id 1; seq 50000; false").text()


def test_they_are_bounded_read_only_and_never_on_disk(tmp_path):
    workspace = Workspace(storage=tmp_path, results_quota=300)
    result = TOOL.execute("for n in {1..9}; do get --id $n; done; seq 50000", workspace=workspace)
    assert result.notes == []
    for change in "rm -f /results/*", "echo >/results/new", "echo >>/results/index", "mkdir /results/a":
        assert not TOOL.execute(change, workspace=workspace).success
    assert TOOL.execute("cp -r /results /tmp/a; echo >>/tmp/a/index", workspace=workspace).success
    assert TOOL.execute("jq -r .id /results/*.json", workspace=workspace).text() == "8\n9\n"
    assert not any(b"xxxx" in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_each_owner_sees_only_their_own():
    workspace = Workspace()
    TOOL.execute("get --id 1", workspace=workspace, owner="kim")
    counts = [
        TOOL.execute("wc -l </results/index", workspace=workspace, owner=who).stdout for who in ("kim", "al", None)
    ]
    assert counts == ["1\n", "0\n", "0\n"]


def test_a_preview_keeps_nothing():
    TOOL.preview("get --id 1", workspace=(workspace := Workspace()))
    assert TOOL.execute("cat /results/index", workspace=workspace).text() == ""


def test_a_mount_or_a_quota_of_0_takes_their_place(tmp_path):
    for workspace in Workspace(mounts={"/results": tmp_path}), Workspace(results_quota=0):
        assert "/results/index" not in TOOL.description(workspace=workspace)
        assert TOOL.execute("mkdir -p /results; touch /results/mine", workspace=workspace).success


@pytest.mark.parametrize(
    "script", ["put --id $(jq -r .id /results/*.json); ls /results | wc -l", "put --id 1; cat /results/* | wc -l"]
)
@pytest.mark.parametrize("is_restarted", [False, True])
def test_a_resumed_run_sees_them_as_they_were(tmp_path, script, is_restarted):
    tool = TOOL.to_builder().approve(lambda _: Pause("ask")).store(RunStore(tmp_path / "runs.db")).build()
    workspace = Workspace(id="w", results_quota=300)
    tool.execute("get --id 1", workspace=workspace)
    paused = tool.execute(script, workspace=workspace)
    workspace = Workspace(id="w", results_quota=0) if is_restarted else workspace
    tool.execute("for n in 2 3 4; do get --id $n; done", workspace=workspace)
    result = tool.resume(paused.run_id, {paused.pending[0].id: True}, workspace=workspace)
    assert result.text() == '{"id":"1"}\n2\n'
