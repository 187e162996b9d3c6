"""Scripts and code tools work on the same files."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from scripted_tool import Limits, Pause, ScriptedTool, Workspace
from scripted_tool.sources import deno
from tests.support.deno_kit import code_tool
from tests.support.kit import both_entries, run

SUPPORT = 'import { getAssetPaths, getHomePath, getMountPaths } from "./shinkai-local-support.ts";'


@pytest.fixture(params=["none", "memory", "disk"])
def workspace(request, tmp_path):
    return None if request.param == "none" else Workspace(storage=tmp_path if request.param == "disk" else None)


@both_entries
def test_each_sees_what_the_other_writes(entry, workspace):
    body = """const home = await getHomePath();
    await Deno.mkdir(`${home}/out/deep`, { recursive: true });
    await Deno.writeFile(`${home}/out/deep/f`, (await Deno.readFile(`${home}/in`)).reverse());
    return `${home}/out/deep/f`"""
    script = r"printf 'a\xff' > in; od -An -tx1 $(t | jq -r .); printf bc > in; t; cat out/deep/f"
    assert (
        run(entry, code_tool(body, SUPPORT), script, workspace=workspace).text()
        == ' ff 61\n"/home/user/out/deep/f"\ncb'
    )


def test_removals_renames_and_changes_of_kind(workspace):
    body = """await Deno.remove("gone", { recursive: true }); await Deno.rename("old", "new");
    await Deno.remove("file"); await Deno.mkdir("file"); await Deno.writeTextFile("file/x", "x\\n");
    await Deno.remove("dir", { recursive: true }); Deno.writeTextFile("dir", "not awaited\\n")"""
    script = "mkdir gone old dir; touch gone/a dir/a file; echo b > old/b; t; grep -r '' . | sort; ls"
    output = "./dir:not awaited\n./file/x:x\n./new/b:b\ndir\nfile\nnew\n"
    assert code_tool(body).execute(script, workspace=workspace).text() == output


def test_a_tool_sees_nothing_of_an_earlier_run_or_another_workspace():
    tool = code_tool(
        "const seen = [...Deno.readDirSync('.')].map((e) => e.name); Deno.mkdirSync(inputs.n); return seen"
    )
    workspace = Workspace()
    assert tool.execute("echo > a; t --n b; rm -r a b; t --n c", workspace=workspace).stdout == '["a"]\n[]\n'
    assert tool.execute("t --n d", workspace=Workspace()).stdout == "[]\n"
    assert [tool.execute("echo > e; t --n f").stdout, tool.execute("t --n g").stdout] == ['["e"]\n', "[]\n"]


def test_mounts_assets_and_variables(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "a,b.txt").write_text("asset")
    workspace = Workspace(storage=tmp_path / "s", id="chat", mounts=[tmp_path / "out"], assets=[tmp_path / "a,b.txt"])
    body = """const [[asset], [mount]] = [await getAssetPaths(), await getMountPaths()];
    await Deno.writeTextFile(`${mount}/f`, await Deno.readTextFile(asset) + await Deno.readTextFile(inputs.path));
    return ["CONTEXT_ID", "EXECUTION_ID", "NODE_LOCATION"].map((name) => Deno.env.get(`SHINKAI_${name}`))"""
    tool = code_tool(body, SUPPORT)
    result = tool.execute("t --path /assets/a_b.txt", workspace=workspace)
    assert result.text() == f'["chat","{workspace.logs()[0].stem}",null]\n'
    assert (tmp_path / "out/f").read_text() == "assetasset"
    (tmp_path / "a,b.txt").write_text("ASSET")
    assert (
        tool.execute("t --path /mnt/out/f > /dev/null; cat /mnt/out/f", workspace=workspace).text() == "ASSETassetasset"
    )


@pytest.mark.parametrize(("ending", "status"), [("throw new Error('x')", 1), ("for (;;);", 124), ("Deno.exit(3)", 1)])
def test_a_failed_call_changes_no_file(ending, status, workspace):
    body = f'Deno.writeTextFileSync("f", "half"); Deno.writeTextFileSync("new", ""); {ending}'
    failing = code_tool(body, timeout=0.5 if status == 124 else None)
    tool = failing.to_builder().tool(deno.inline("look", "const run = () => Deno.readTextFile('f')")).build()
    result = tool.execute("echo good > f; t || echo $?; ls; cat f; look", workspace=workspace)
    assert result.stdout == f'{status}\nf\ngood\n"good\\n"\n'


def test_a_run_that_ends_in_mid_call_changes_no_file():
    workspace = Workspace({"f": "good"})
    tool = code_tool("Deno.writeTextFileSync('f', 'half'); for (;;);")
    script = "t & sleep 0.5; while :; do :; done"
    result = tool.execute(script, workspace=workspace, limits=Limits(max_steps=99))
    assert (result.error.kind, result.calls[0].status, workspace.read("f")) == ("limit", "unknown", "good")


@pytest.mark.parametrize(
    "body",
    [
        "Deno.writeTextFileSync('f', 'new'); Deno.writeFileSync('g', new Uint8Array(1001))",
        "for (let n = 0;; n++) await Deno.writeFile(`f${n}`, new Uint8Array(900))",
        "const file = Deno.createSync('g'); Deno.removeSync('g'); file.writeSync(new Uint8Array(9999)); for (;;);",
        "Deno.truncateSync('f', 2 ** 40)",
    ],
)
def test_the_quota_holds(body, tmp_path):
    workspace = Workspace({"f": "good"}, storage=tmp_path, quota=1000)
    result = code_tool(body).execute("t", workspace=workspace)
    assert result.calls[0].status == "error" and "quota" in result.stderr
    assert (workspace.list(), workspace.read("f")) == (["f"], "good")


def test_overlapping_calls_lose_no_appended_line(tmp_path):
    workspace = Workspace({"log": "start\n"}, storage=tmp_path)
    tool = code_tool("await Deno.writeTextFile('log', `${inputs.n}\\n`, { append: true })")
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda n: tool.execute(f"t --n {n}a & t --n {n}b & wait", workspace=workspace), "123"))
    assert sorted(workspace.read("log").split()) == ["1a", "1b", "2a", "2b", "3a", "3b", "start"]


def test_what_a_tool_never_saw_survives_it(tmp_path):
    (tmp_path / "d").mkdir()
    (tmp_path / "d/seen").touch()
    os.mkfifo(tmp_path / "d/pipe")
    tool = code_tool("await Deno.remove('/mnt/m/d', { recursive: true })")
    assert tool.execute("t", workspace=Workspace(mounts={"m": tmp_path})).success
    assert os.listdir(tmp_path / "d") == ["pipe"]


def test_modes_that_a_tool_sets_lock_nobody_out(tmp_path):
    body = """Deno.mkdirSync("d"); Deno.writeTextFileSync("d/f", "text"); Deno.writeTextFileSync("run", "");
    Deno.chmodSync("d/f", 0); Deno.chmodSync("d", 0); Deno.chmodSync("run", 0o6777)"""
    result = code_tool(body).execute("t; cat d/f", workspace=Workspace(storage=tmp_path, id="a"))
    assert (result.text(), (tmp_path / "a/home/run").stat().st_mode & 0o7777) == ("text", 0o755)


def test_a_file_that_is_mounted_singly_is_seen_afresh(tmp_path):
    (tmp_path / "f").write_text("1")
    tool = code_tool("return Number(await Deno.readTextFile((await getMountPaths())[0]))", SUPPORT)
    assert tool.execute("t; printf 22 > /mnt/f; t", workspace=Workspace(mounts=tmp_path / "f")).text() == "1\n22\n"


def test_a_tool_sees_an_open_append_without_publishing_it():
    workspace = Workspace({"f": "a\n"})
    tool = code_tool('return await Deno.readTextFile("f")')
    result = tool.execute(
        "exec 3>> f; echo b >&3; t; while :; do :; done", workspace=workspace, limits=Limits(max_steps=99)
    )
    assert (result.stdout, workspace.read("f")) == ('"a\\nb\\n"\n', "a\n")


def pausing(body, *arounds):
    """`t` is a code tool, and `ask` needs a person."""
    builder = ScriptedTool.builder("test").tools(code_tool(body).tools).tool(lambda: None, name="ask")
    for around in arounds:
        builder.around(around)
    return builder.approve(lambda request: request.name == "t" or Pause()).build()


async def passing(args, proceed):
    return await proceed(args)


@pytest.mark.parametrize("arounds", [(), (passing,)])
def test_a_resumed_run_has_a_tools_changes_once(arounds, workspace):
    body = """await Deno.writeTextFile("log", `${Math.random()}\\n`, { append: true });
    await Deno.writeFile("raw", new Uint8Array([255, 10]), { mode: 0o755 }); await Deno.remove("old")"""
    tool = pausing(body, *arounds)
    script = "echo start > log; touch old; t; cat log; ask; cat log; od -An -tx1 raw; ls; test -x raw"
    paused = tool.execute(script, workspace=workspace)
    result = tool.resume(paused.run_id, {paused.pending[0].id: True}, workspace=workspace)
    assert paused.stdout.count("\n") == 2
    assert result.text() == paused.stdout * 2 + " ff 0a\nlog\nraw\n"


def test_a_resumed_run_sees_the_same_failure_to_save(workspace):
    tool = pausing('await Deno.writeTextFile("a", "1\\n"); Deno.removeSync("b"); Deno.writeTextFileSync("b", "2")')
    paused = tool.execute("touch b; chmod 444 b; t || ask; cat a", workspace=workspace)
    result = tool.resume(paused.run_id, {paused.pending[0].id: True}, workspace=workspace)
    assert "could not be saved: Permission denied; the call may have taken effect" in paused.stderr
    assert (result.stdout, result.stderr) == ("1\n", paused.stderr)
