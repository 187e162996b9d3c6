"""No ending of a run leaves a half-written file in place of a good one."""

import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from scripted_tool import Limits, Workspace
from tests.support.kit import both_entries, run, single
from tests.support.paths import ROOT

TOOL = single()
#: Runs a script in a process of its own. The tool `hang` says that it has been called, and never returns.
HOST = """
import resource, signal, sys, time
from scripted_tool import ScriptedTool, Workspace

def hang(step: int):
    "Hang."
    print("called", flush=True)
    time.sleep(60)

def fill_disk(size: int, fatal: bool = False):
    "From now on no file can grow past this size."
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL if fatal else signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

tool = ScriptedTool.builder("host").tools([hang, fill_disk]).build()
print(tool.execute(sys.argv[2], workspace=Workspace(storage=sys.argv[1], id="a")).text())
"""


def start(storage, script):
    return subprocess.Popen([sys.executable, "-B", "-c", HOST, storage, script], stdout=subprocess.PIPE, text=True)


@pytest.fixture(params=["memory", "disk"])
def make(request, tmp_path):
    storage = tmp_path if request.param == "disk" else None
    return lambda **options: Workspace({"f": "good\n"}, storage=storage, id="a", **options)


def contents(workspace):
    return {path: workspace.read(path) for path in workspace.list()}


@both_entries
@pytest.mark.parametrize(
    "script",
    [
        "{ echo half; sleep 9; } > f",
        "{ echo half; sleep 9; } >> f",
        "{ echo half; sleep 9; } > new",
        "{ echo half; sleep 9; } | tee f > new",
        "{ echo half; while :; do :; done; } | cat > f",
        "exec > f; echo half; sleep 9 & wait",
        "awk 'BEGIN { print 1 > \"f\"; while (1); }'",
    ],
)
def test_a_limit_in_mid_write(script, entry, make):
    workspace = make()
    TOOL.execute("echo | tee | cat | awk 1 > /tmp/warm; sleep 0", workspace=workspace)  # Imports take time too.
    result = run(entry, TOOL, f"echo done > earlier; {script}", workspace=workspace, limits=Limits(timeout=0.2))
    assert result.error.kind in ("timeout", "limit")
    assert contents(workspace) == {"earlier": "done\n", "f": "good\n"}


def test_a_job_that_the_script_kills_in_mid_write(make):
    workspace = make()
    script = "for name in f log; do { echo half; sleep 9; } > $name & sleep 0.01; kill $!; done; wait"
    TOOL.execute(script, workspace=workspace)
    assert contents(workspace) == {"f": "good\n", "log": "half\n"}


def test_others_see_a_file_only_when_it_is_whole(make):
    workspace = make()
    tool = single(lambda _: workspace.read("f"))
    assert tool.execute("{ echo new; t >&2; cat f >&2; } > f; t", workspace=workspace).stderr == "good\nnew\n"
    assert workspace.read("f") == "new\n"


@pytest.mark.parametrize(
    "script",
    [
        *("seq 9999 > f", "seq 9999 >> f", "seq 9999 > new", "{ echo a; seq 9999; echo b; } > f"),
        *("seq 9999 > /tmp/x; cp /tmp/x f", "seq 9999 > /tmp/x; mv /tmp/x f", "sed -i 's/$/'$(seq -s x 999)/ f"),
    ],
)
def test_the_quota_in_mid_write(script, make):
    workspace = make(quota=1000)
    result = TOOL.execute(script, workspace=workspace)
    assert not result.success and "quota exceeded" in result.stderr
    assert contents(workspace) == {"f": "good\n"}


def test_the_quota_counts_what_is_there_now(make):
    workspace = make(quota=100)
    script = "printf %95s > a; echo $?; echo > b; echo $?; printf %95s > a; echo $?; mv a f; printf %5s > b; echo $?"
    assert TOOL.execute(script, workspace=workspace).stdout == "0\n1\n0\n0\n"
    with pytest.raises(OSError, match="quota"):
        workspace.write("c", "x")
    workspace.remove("f")
    workspace.write("c", "x" * 95)


def test_the_quota_counts_files_put_there_by_hand_and_what_a_run_adds_to_a_mount(tmp_path):
    (tmp_path / "m").mkdir()
    (tmp_path / "m/old").write_text("x" * 999)
    workspace = Workspace({"f": ""}, storage=tmp_path / "s", id="a", mounts=[tmp_path / "m"], quota=100)
    (tmp_path / "s/a/home/large").write_text("x" * 100)
    script = "echo > g; echo $?; printf %60s > /mnt/m/a; echo $?; printf %60s > /mnt/m/b; echo $?"
    assert TOOL.execute(script, workspace=workspace).stdout == "1\n0\n1\n"


def test_a_run_ends_when_another_has_taken_the_room(make):
    workspace = make(quota=100)
    tool = single(lambda _: workspace.write("other", "x" * 60))
    result = tool.execute("{ printf %60s; t; } > f; echo went on", workspace=workspace)
    assert (result.stdout, result.error.message) == ("", "could not save f: Disk quota exceeded (100 bytes)")
    assert workspace.read("f") == "good\n"


def overlapping(writer):
    lines = f"for n in {{1..150}}; do echo {writer} $n >> log; done"
    return f"{lines}; for n in {{1..10}}; do yes {writer} | head -50000 > f; sort -u f | wc -l; done | sort -u"


def assert_nothing_lost(workspace):
    assert sorted(workspace.read("log").splitlines()) == sorted(f"{w} {n}" for w in "abcd" for n in range(1, 151))
    assert workspace.read("f") in [f"{writer}\n" * 50000 for writer in "abcd"]


def test_overlapping_threads(make):
    workspace = make()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda writer: TOOL.execute(overlapping(writer), workspace=workspace), "abcd"))
    assert [result.text() for result in results] == ["1\n"] * 4
    assert_nothing_lost(workspace)


@pytest.mark.posix
def test_overlapping_processes(tmp_path):
    hosts = [start(tmp_path, overlapping(writer)) for writer in "abcd"]
    assert [host.communicate()[0] for host in hosts] == ["1\n\n"] * 4
    assert_nothing_lost(Workspace(storage=tmp_path, id="a"))


def test_kill_9_in_mid_run(tmp_path):
    Workspace({"f": "good\n"}, storage=tmp_path, id="a")
    with start(tmp_path, "seq 3 > earlier\n{ seq 99999; hang --step 2; } > f") as host:
        assert host.stdout.readline() == "called\n"
        host.kill()
    workspace = Workspace(storage=tmp_path, id="a")
    assert contents(workspace) == {"earlier": "1\n2\n3\n", "f": "good\n"}
    last = json.loads(workspace.logs()[-1].read_text().splitlines()[-1])
    assert (last["event"], last["tool"], last["params"], last["line"]) == ("call_started", "hang", {"step": 2}, 2)

    def drafts():
        return [name for name in os.listdir(tmp_path / "a/staging") if "draft" in name]

    assert drafts()
    assert TOOL.execute("echo next > f", workspace=workspace).success
    assert not drafts()


def test_death_in_the_middle_of_an_append(tmp_path):
    Workspace({"f": "x" * 9000}, storage=tmp_path, id="a")
    with start(tmp_path, "fill_disk --size 10000 --fatal; seq 999 >> f") as host:
        assert host.wait() == -signal.SIGXFSZ
    assert (tmp_path / "a/home/f").stat().st_size == 10000
    assert Workspace(storage=tmp_path, id="a").read("f") == "x" * 9000


@pytest.mark.parametrize("write", ["seq 9999 > f", "seq 999 >> f"])
def test_a_disk_that_takes_no_more(write, tmp_path):
    workspace = Workspace({"f": "x" * 9000}, storage=tmp_path, id="a")
    output = start(tmp_path, f"fill_disk --size 10000; {write} && rm f").communicate()[0]
    assert "File too large" in output and "[exit code" in output
    assert contents(workspace) == {"f": "x" * 9000}


def test_a_disk_that_is_really_full(tmp_path):
    """A small tmpfs, which only the child sees."""
    mounted = ["unshare", "-Urm", "sh", "-c", 'mount -t tmpfs -o size=256k none "$0" && exec "$@"', tmp_path]
    if not shutil.which("unshare") or subprocess.run([*mounted, "true"], capture_output=True).returncode:
        pytest.skip("cannot mount a tmpfs here")
    subprocess.run([*mounted, sys.executable, "-m", "tests.support.full_disk", tmp_path], check=True, cwd=ROOT)


def test_a_log_that_cannot_be_written_keeps_whole_lines_and_stops_no_run(tmp_path):
    output = start(tmp_path, "for n in {1..20}; do fill_disk --size 1000; done; echo ended").communicate()[0]
    lines = Workspace(storage=tmp_path, id="a").logs()[0].read_text().splitlines()
    assert output == "ended\n\n" and 1 < len([json.loads(line) for line in lines]) < 20
