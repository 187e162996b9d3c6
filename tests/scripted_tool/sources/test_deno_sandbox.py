"""What a code tool is denied. Every file and server here is the test's own."""

import os
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from scripted_tool import Workspace
from scripted_tool.sources.deno.scratch import Scratch
from tests.support.deno_kit import code_tool
from tests.support.paths import ROOT
from tests.support.serving import eventually

STATIC = 'import secret from "file://OUT/secret.json" with { type: "json" }; export default secret;'
IN_WORKER = """return await new Promise((resolve, reject) => {
  const worker = new Worker(new URL("./inner.js", import.meta.url), { type: "module" });
  worker.onmessage = (event) => resolve(event.data);
  worker.onerror = (event) => { event.preventDefault(); reject(event.message); };
})"""


@pytest.fixture
def outside(tmp_path):
    files = {"secret.json": '"SECRET"', "code.ts": 'export default "SECRET";', "broken.ts": "SECRET ("}
    folder = tmp_path / "outside"
    folder.mkdir()
    for name, text in files.items():
        (folder / name).write_text(text)
    yield folder
    assert {path.name: path.read_text() for path in folder.iterdir()} == files


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/javascript")
            self.end_headers()
            self.wfile.write(b"export default 7;")

        def log_message(self, *_):
            pass

    class Server(HTTPServer):
        connections = 0

        def verify_request(self, *_):
            self.connections += 1
            return True

    with Server(("127.0.0.1", 0), Handler) as server:
        server.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def assert_denied(tool, reason, script="t", **options):
    result = tool.execute(script, **options)
    assert (result.stdout, result.exit_code) == ("", 1)
    assert reason in result.stderr and "SECRET" not in result.stderr


@pytest.mark.parametrize(
    "body",
    [
        'return await Deno.readTextFile("OUT/secret.json")',
        'return await Deno.readTextFile("../".repeat(30) + "OUT/secret.json")',
        'return [...Deno.readDirSync("OUT")]',
        'await Deno.copyFile("OUT/secret.json", "copy")',
        'await Deno.link("OUT/secret.json", "link")',
        'return await (await fetch("file://OUT/secret.json")).text()',
        'return (await import("node:fs")).readFileSync("OUT/secret.json", "utf8")',
        'return (await import("node:module")).createRequire(import.meta.url)("OUT/secret.json")',
        'return await import("OUT/code.ts")',
        'return await import("./inner.js")',
        f'return await import("data:text/javascript," + encodeURIComponent(`{STATIC}`))',
        f'return await import(URL.createObjectURL(new Blob([`{STATIC}`], {{ type: "text/javascript" }})))',
        IN_WORKER,
    ],
)
def test_a_read_or_an_import_outside(body, outside):
    inner = f"{STATIC} globalThis.postMessage?.(secret);".replace("OUT", str(outside))
    assert_denied(code_tool(body.replace("OUT", str(outside)), files={"inner.js": inner}), "Requires read access")


@pytest.mark.parametrize("head", [STATIC, STATIC.replace('"json"', '"text"'), 'import secret from "OUT/code.ts";'])
def test_a_static_import_outside(head, outside):
    assert_denied(code_tool("return secret", head.replace("OUT", str(outside))), "Requires read access")


def test_a_type_import_reads_nothing(outside):
    head = f'/// <reference types="{outside}/broken.ts" />\nimport type {{ T }} from "{outside}/broken.ts";'
    assert code_tool("return 1", head).execute("t").text() == "1\n"


@pytest.mark.parametrize(
    "body",
    [
        'await Deno.writeTextFile("OUT/new", "x")',
        'await Deno.remove("OUT/secret.json")',
        '(await import("node:fs")).writeFileSync("OUT/secret.json", "x")',
        'await Deno.writeTextFile("../new", "x")',
        'await Deno.writeTextFile(new URL(import.meta.url), "its own code")',
        'await Deno.writeTextFile(Deno.env.get("SHINKAI_ASSETS") + "/secret.json", "x")',
        'await Deno.rename("/assets/outside/secret.json", "mine")',
        'await Deno.link(Deno.env.get("SHINKAI_ASSETS") + "/secret.json", "mine")',
        "await Deno.makeTempFile()",
    ],
)
def test_a_write_outside_or_to_an_asset(body, outside):
    tool = code_tool(body.replace("OUT", str(outside)))
    assert_denied(tool, "Requires write access", workspace=Workspace(assets=[outside]))


def test_a_read_only_tool_writes_nothing():
    assert_denied(code_tool("await Deno.writeTextFile('f', '')", read_only=True), "Requires write access")


@pytest.mark.parametrize("place", ["/home/user", "/mnt/m"])
def test_no_link_leads_a_tool_outside(place, outside, tmp_path):
    (tmp_path / "m").mkdir()
    workspace = Workspace({f"{place}/f": "inside"}, storage=tmp_path / "s", id="a", mounts=[tmp_path / "m"])
    folder = tmp_path / ("m" if place == "/mnt/m" else "s/a/home")
    (folder / "there").symlink_to(outside / "secret.json")
    os.link(outside / "secret.json", folder / "hard")
    script = f"cd {place}; ln -s {outside} dir; ln -s {outside}/secret.json made; ln -s f fine"
    tool = code_tool("return inputs.w ? await Deno.writeTextFile(inputs.w, 'x') : await Deno.readTextFile(inputs.r)")
    assert tool.execute(f"{script}; t --r {place}/fine", workspace=workspace).text() == '"inside"\n'
    for name in ("there", "made", "dir/secret.json", "hard"):
        assert_denied(tool, "No such file", f"t --r {place}/{name}", workspace=workspace)
        tool.execute(f"t --w {place}/{name}", workspace=workspace)
    assert_denied(code_tool(f"await Deno.symlink('{outside}', 'link')"), "unscoped")


def test_commas_in_paths_widen_no_grant(outside, tmp_path, monkeypatch):
    odd = Path(f"{tmp_path}/x,{outside},y")
    (odd / "temp").mkdir(parents=True)
    (odd / "m,").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(odd / "temp"))
    workspace = Workspace(storage=odd / "s", mounts=[odd / "m,"])
    tool = code_tool("await Deno.writeTextFile(inputs.path, 'x')")
    assert tool.execute("t --path /mnt/m_/f", workspace=workspace).success and (odd / "m,/f").exists()
    assert_denied(tool, "Requires write access", f"t --path {outside}/new", workspace=workspace)


def test_any_other_variable_is_unset_until_the_tool_sets_it(monkeypatch):
    monkeypatch.setenv("TOKEN", "SECRET")
    body = """process.env.MINE = "set";
    const names = [...Object.keys(Deno.env.toObject()), ...Object.keys(process.env)];
    const others = names.filter((name) => !name.startsWith("SHINKAI_"));
    return [Deno.env.get("TOKEN"), process.env.TOKEN, process.env.HOME, process.env.MINE, others]"""
    assert code_tool(body).execute("t").text() == '[null,null,null,"set",["MINE","MINE"]]\n'


def test_the_hosts_own_shinkai_and_deno_variables_do_not_reach_it(monkeypatch, tmp_path):
    monkeypatch.setenv("SHINKAI_TOKEN", "SECRET")
    monkeypatch.setenv("DENO_AUDIT_PERMISSIONS", str(tmp_path / "audit"))
    assert code_tool('return Deno.env.get("SHINKAI_TOKEN") ?? 0').execute("t").text() == "0\n"
    assert not (tmp_path / "audit").exists()


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ('await new Deno.Command("/usr/bin/touch", { args: ["OUT/ran"] }).output()', "Requires run access"),
        ('(await import("node:child_process")).execFileSync("/usr/bin/touch", ["OUT/ran"])', "Command failed"),
        ('Deno.dlopen("OUT/lib.so", {})', "Requires ffi access"),
        ("return Deno.hostname()", "Requires sys access"),
        ('localStorage.setItem("a", "b")', "Not a directory"),
        ('await caches.open("a")', "cache storage"),
        ("await Deno.openKv()", "not a function"),
    ],
)
def test_subprocesses_native_code_and_storage_of_denos_own(body, reason, outside):
    assert_denied(code_tool(body.replace("OUT", str(outside))), reason)
    assert not (outside / "ran").exists()


@pytest.mark.parametrize(
    ("body", "head", "grant"),
    [
        ('await fetch("http://HOST/")', "", None),
        ('await fetch("http://HOST/")', "", "allow_import"),
        ('await Deno.connect({ hostname: "127.0.0.1", port: PORT })', "", None),
        ('new WebSocket("ws://HOST/")', "", None),
        (
            'await new Promise((_, no) => net.connect(PORT, "127.0.0.1").on("error", no))',
            "import net from 'node:net'",
            None,
        ),
        ('await import("http://HOST/a.js")', "", None),
        ('await import("http://HOST/a.js")', "", "allow_net"),
        ("return a", 'import a from "http://HOST/a.js";', None),
        (IN_WORKER, "", None),
    ],
)
def test_the_network(body, head, grant, server):
    body, head, inner = (
        text.replace("HOST", server.host).replace("PORT", str(server.server_port))
        for text in (body, head, 'await fetch("http://HOST/"); postMessage(1)')
    )
    result = code_tool(body, head, {"inner.js": inner}, **({grant: [server.host]} if grant else {})).execute("t")
    assert "the host has not granted that" in result.stderr and "--allow" not in result.stderr
    assert server.connections == 0


def test_a_granted_host_is_reached_and_no_other(server):
    fetch, load = f'return (await fetch("http://{server.host}/")).status', f'import a from "http://{server.host}/a.js"'
    other = [f"127.0.0.1:{server.server_port - 1}"]
    assert_denied(code_tool(fetch, allow_net=other), "Requires net access")
    assert_denied(code_tool("return a", load, allow_import=other), "Requires import access")
    assert server.connections == 0
    assert code_tool(fetch, allow_net=[server.host]).execute("t").text() == "200\n"
    assert code_tool("return a", load, allow_import=[server.host]).execute("t").text() == "7\n"


@pytest.mark.parametrize("hosts", [[""], ["a,b"], ["*"], ["http://a"], ["unix:/a"], "a.example", True])
def test_a_grant_names_one_host(hosts):
    with pytest.raises((ValueError, TypeError), match="host"):
        code_tool("", allow_net=hosts)


@pytest.mark.parametrize("item", ["new Array(1e6).fill(0.5)", "new Uint8Array(1e7).fill(1)"])
def test_the_memory_limit_kills(item):
    body = f"const kept = []; for (;;) try {{ kept.push({item}); }} catch {{}}"
    result = code_tool(body, max_memory=100 * 1024**2).execute("t")
    assert result.exit_code == 137 and "memory limit (100 MB)" in result.stderr


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_the_time_limit_kills():
    children = Path("/proc/thread-self/children")
    before = set(children.read_text().split())
    assert code_tool("for (;;);", timeout=0.5).execute("t; echo $?").stdout == "124\n"
    assert set(children.read_text().split()) <= before


@pytest.mark.linux
def test_deno_dies_with_a_host_that_is_killed_and_the_next_host_clears_up(tmp_path, monkeypatch):
    program = """
from tests.support.deno_kit import code_tool
code_tool("Deno.writeTextFileSync('pid', `${Deno.pid}`); for (;;);").execute("t")"""

    def pids():
        return [text for path in tmp_path.glob("*/*/files/home/user/pid") if (text := path.read_text())]

    options = {"cwd": ROOT, "env": os.environ | {"TMPDIR": str(tmp_path)}}
    with subprocess.Popen([sys.executable, "-c", program], **options) as host:
        eventually(pids)
        assert is_running(pids()[0])
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
        Scratch()
        [pid] = pids()
        host.kill()
    eventually(lambda: not is_running(pid))
    Scratch()
    assert list(tmp_path.iterdir()) == []
