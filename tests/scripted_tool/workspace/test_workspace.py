"""What lasts, for whom, and what the host and the model are told."""

import asyncio
import json
import shutil
import subprocess
import sys

import pytest

from examples import workspace as example
from scripted_tool import Limits, ToolError, Workspace
from tests.support.kit import both_entries, run, single

TOOL = single()


@pytest.fixture(params=["memory", "disk"])
def workspace(request, tmp_path):
    return Workspace(storage=tmp_path if request.param == "disk" else None, id="one")


def events(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


@both_entries
def test_only_the_home_lasts(entry, workspace):
    run(entry, TOOL, "x=1; mkdir d; cd d; t --id 7 > f; echo gone > /tmp/g", workspace=workspace)
    assert run(entry, TOOL, 'echo "[$x]"; jq -r .id d/f; ls /tmp', workspace=workspace).stdout == "[]\n7\n"
    assert run(entry, TOOL, "ls").stdout == ""


@pytest.mark.parametrize("link", ["ln -f a b", "cp -lf a b"])
def test_a_hard_link_that_cannot_be_made_leaves_its_target(link, workspace):
    assert TOOL.execute(f"echo a > a; echo b > b; {link}; echo $?; cat b", workspace=workspace).stdout == "1\nb\n"


def test_the_host_reads_writes_lists_and_removes(workspace):
    workspace.write("a/b.txt", "é\n")
    workspace.write("/home/user/raw", bytes(range(256)) * 1000)
    assert TOOL.execute("cat a/b.txt; cp raw copy", workspace=workspace).stdout == "é\n"
    assert workspace.read_bytes("copy") == bytes(range(256)) * 1000
    workspace.remove("raw")
    assert (workspace.list(), workspace.list("a"), workspace.exists("raw")) == (["a/b.txt", "copy"], ["a/b.txt"], False)
    with pytest.raises(FileNotFoundError, match="raw"):
        workspace.read("raw")
    with pytest.raises(PermissionError, match="would not last"):
        workspace.write("/tmp/x", "")


def test_guesses_at_the_interface_work_or_say_what_to_write(tmp_path):
    (tmp_path / "data").mkdir()
    workspace = Workspace({"~/f": bytearray(b"a")}, mounts=tmp_path / "data", assets=None)
    assert (workspace.list(), workspace.read("~/f"), workspace.exists("/mnt/data")) == (["f"], "a", True)
    with pytest.raises(AttributeError, match=r"read\(path\)"):
        workspace.read_text("f")
    with pytest.raises(TypeError, match="storage="):
        Workspace(str(tmp_path))
    with pytest.raises(ValueError, match="the script's path comes first"):
        Workspace(mounts={tmp_path / "data": "/no/such/place"})
    with pytest.raises(TypeError, match="to choose where"):
        Workspace(mounts=[(tmp_path, "/data")])


def test_a_file_beside_a_mount_does_not_seem_saved(tmp_path):
    workspace = Workspace(mounts={"m": tmp_path}, assets={"/srv/a/b": __file__})
    script = "for f in /mnt/g /srv/g /srv/a/g /tmp/g /mnt/m/g; do echo > $f; echo $?; done"
    assert TOOL.execute(script, workspace=workspace).stdout == "1\n1\n1\n0\n0\n"


def test_the_host_can_save_a_file_while_handling_ctrl_c(workspace):
    try:
        raise KeyboardInterrupt
    except KeyboardInterrupt:
        workspace.write("f", "saved")
    assert workspace.read("f") == "saved"


@pytest.mark.parametrize(
    "script",
    [
        "exec 3> f; echo a >&3; cat f; ls; wc -c < f; echo b >&3; exec 3>&-; cat f",
        "echo a > f; exec 3>> f; echo b >&3; stat -c %s f; cat f; echo c >> f; echo d >&3; cat f",
        "exec 3> f; echo a >&3; mv f g; echo b >&3; exec 3>&-; ls; cat g",
        "echo old > g; exec 3>> f; echo a >&3; mv f g; exec 3>&-; ls; cat g",
        "mkdir d; exec 3> d/f; mv d e; echo a >&3; exec 3>&-; cat e/f",
        "exec 3> f; rm f; echo a >&3; exec 3>&-; ls",
        "printf 'ab\\ncd\\n' > f; exec 3<> f; read -u 3 x; printf X >&3; exec 3>&-; cat f",
        "echo a > f; exec 3< f; read -u 3 x; echo b >> f; read -u 3 y; echo $x $y",
        "echo a > f; cat f >> f; echo $?; cp f f; echo $?; sed -i s/a/b/ f; cat f; ls",
        "mkdir -p d/e; echo a > d/e/f; mv d /tmp; ls; mv /tmp/d x; cat x/e/f",
        "echo a > f; echo b > /tmp/n; mv /tmp/n f; cat f; ls /tmp",
        "echo a > f; ln -s f l; ln -s /tmp t; ln -s ../user/f u; cat l u; readlink l t u; echo b > t/x; cat /tmp/x",
        "echo 'echo ran' > f; chmod +x f; ./f; touch -d 2020-01-02 f; date -r f +%F; chmod 444 f; echo x > f; echo $?",
        "printf 'é%.0s' {1..70000} | sed s/^/x/ > f; wc -m < f; grep -c '^xé*$' f",
        "seq 400000 > f; cat f >> g; cat f >> g; tail -1 g; wc -l g",
    ],
)
def test_files_behave_as_they_do_without_one(script, workspace):
    plain, kept = TOOL.execute(script), TOOL.execute(script, workspace=workspace)
    assert (kept.stdout, kept.exit_code) == (plain.stdout, plain.exit_code)


@pytest.mark.posix
def test_an_id_is_shared_between_processes_and_with_no_other_id(tmp_path):
    program = f"from scripted_tool import Workspace; Workspace({{'f': 'kept'}}, storage={str(tmp_path)!r}, id='a')"
    subprocess.run([sys.executable, "-c", program], check=True)
    assert (tmp_path / "a/home/f").read_text() == "kept"
    assert Workspace({"f": "only if missing"}, storage=tmp_path, id="a").read("f") == "kept"
    assert Workspace(storage=tmp_path, id="b").list() == Workspace(storage=tmp_path).list() == []


@pytest.mark.parametrize("id", ["", ".", "..", "../x", "a/b", "/a", ".a", "a\n", "a\0", "é", "a" * 129, 7])
def test_an_id_that_is_not_one_plain_name_is_refused(id, tmp_path):
    with pytest.raises(ValueError, match="cannot be a workspace's id"):
        Workspace(storage=tmp_path / "s", id=id)
    assert list(tmp_path.iterdir()) == []


def test_an_id_does_not_open_the_folder_of_another(tmp_path):
    Workspace({"f": "secret"}, storage=tmp_path, id="Ann")
    (tmp_path / "link").symlink_to("Ann")
    with pytest.raises(ValueError, match="is a link"):
        Workspace(storage=tmp_path, id="link")
    (tmp_path / "Ann").rename(tmp_path / "ann")  # What `ann` finds on a disk that ignores case.
    with pytest.raises(ValueError, match="differs only in case"):
        Workspace(storage=tmp_path, id="ann")


def test_the_host_may_clear_its_storage(tmp_path):
    workspace = Workspace({"f": ""}, storage=tmp_path / "s")
    shutil.rmtree(tmp_path / "s")
    assert TOOL.execute("echo a > g; ls", workspace=workspace).stdout == "g\n"


@both_entries
def test_the_log(entry, tmp_path):
    def callback(args):
        if args.params["id"] == "2":
            raise ToolError("no such id")

    workspace, heard = Workspace(storage=tmp_path, id="a"), []
    script = "t --id 1\nt --id 2; while :; do :; done"
    options = {"workspace": workspace, "limits": Limits(max_steps=99), "on_event": heard.append}
    result = run(entry, single(callback), script, **options)
    [path] = (tmp_path / "a/logs").iterdir()
    assert path.stem == result.execution_id == result.to_dict()["execution_id"]
    first, *calls, last = events(path)
    assert (first["format"], first["version"], first["script"]) == ("scripted-tool-log", 1, script)
    assert (first["workspace"], first["execution"]) == ("a", path.stem)
    assert [(each["event"], each["call"], each.get("params"), each.get("message")) for each in calls] == [
        ("call_started", 1, {"id": "1"}, None),
        ("call_finished", 1, None, None),
        ("call_started", 2, {"id": "2"}, None),
        ("call_finished", 2, None, "no such id"),
    ]
    assert (last["event"], last["exit_code"], last["error"]["kind"]) == ("run_finished", 125, "limit")
    assert sum(event.kind == "call_started" for event in heard) == 2


def test_the_log_pairs_the_events_of_calls_that_overlap(tmp_path):
    delays = [0, 0.05]

    async def callback(_):
        await asyncio.sleep(delays.pop())

    result = single(callback).execute("t --id 1 & t --id 1 & wait", workspace=Workspace(storage=tmp_path, id="a"))
    _, *calls, _ = events(tmp_path / f"a/logs/{result.execution_id}.jsonl")
    first, second = (call.id for call in result.calls)
    assert first != second
    assert sorted((each["call"], each["event"], each["id"], each.get("effect")) for each in calls) == [
        (1, "call_finished", first, "done"),
        (1, "call_started", first, None),
        (2, "call_finished", second, "done"),
        (2, "call_started", second, None),
    ]


def test_the_prompt_says_what_lasts_and_what_is_mounted(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "rates.csv").touch()
    workspace = Workspace(id="user-77", mounts=[tmp_path / "data"], assets={"/etc/rates": tmp_path / "rates.csv"})
    for describe in (TOOL.system_prompt, TOOL.description, TOOL.help):
        text = describe(workspace=workspace)
        assert "last between calls" in text and "Nothing lasts" not in text and "Nothing lasts" in describe()
        assert "read-write: /mnt/data/" in text and "read-only: /etc/rates" in text
        assert str(tmp_path) not in text and "user-77" not in text


def test_a_run_without_one_loads_none_of_it():
    program = (
        "import sys, scripted_tool; scripted_tool.ScriptedTool.builder('a').build().execute('echo > f');"
        "print([name for name in sys.modules if 'workspace' in name or 'deno' in name or 'fs.stor' in name])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"


@pytest.mark.posix
def test_the_example():
    totals = dict.fromkeys(example.REGIONS, 0)
    for order in example.fetch_orders(5000):
        totals[order["region"]] += order["total"] * (order["total"] >= 400)
    report = "".join(f"{region},{totals[region]}\n" for region in sorted(totals, key=totals.get, reverse=True))
    output = subprocess.check_output([sys.executable, example.__file__], text=True)
    assert f"Best of 3: south\nregion,EUR\n{report}" in output
    assert '"tool": "summarize_orders", "line": 2, "text": "read 1000 orders\\n"' in output
