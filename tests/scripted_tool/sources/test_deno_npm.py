"""`npm:` imports, from a registry of the test's own on loopback."""

import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from scripted_tool.sources import deno
from tests.support.cli import run_cli
from tests.support.deno_kit import code_tool

IMPORT = "import value from 'npm:a';"


class Registry(ThreadingHTTPServer):
    """Has one package, `a`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.asked = []
        self.documents = {}
        self.publish({"index.js": "module.exports = 7"})

    def publish(self, files, **fields):
        package = {"name": "a", "version": "1.0.0", "main": next(iter(files)), **fields}
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w:gz") as tar:
            for name, text in {"package.json": json.dumps(package), **files}.items():
                entry = tarfile.TarInfo(f"package/{name}")
                entry.size = len(text)
                tar.addfile(entry, io.BytesIO(text.encode()))
        versions = {"1.0.0": package | {"dist": {"tarball": f"{self.url}/a.tgz"}}}
        index = {"name": "a", "dist-tags": {"latest": "1.0.0"}, "versions": versions}
        self.documents = {"/a": json.dumps(index).encode(), "/a.tgz": archive.getvalue()}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response(200 if self.path in self.server.documents else 404)
        self.end_headers()
        self.wfile.write(self.server.documents.get(self.path, b""))

    def log_message(self, *_):
        pass


@pytest.fixture
def registry():
    with Registry() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_a_package_comes_from_the_granted_registry_once(registry):
    tool = code_tool("return value", IMPORT, allow_npm=registry.url)
    assert tool.execute("t; t").text() == "7\n7\n"
    assert registry.asked.count("/a.tgz") == 1


def test_a_package_may_look_around_as_it_loads_and_learns_no_name_or_variable(registry, monkeypatch):
    monkeypatch.setenv("DEBUG", "SECRET")
    code = """const os = require("os");
    process.umask(), os.cpus(), os.homedir(), delete process.env.DEBUG;
    module.exports = [process.env.DEBUG, process.env.NPM_CONFIG_REGISTRY, os.hostname(), os.release()]"""
    registry.publish({"index.js": code})
    result = code_tool("return value", IMPORT, allow_npm=registry.url).execute("t")
    assert result.text() == '[null,null,"sandbox","0.0.0"]\n'


def test_the_command_line_grants_it_to_one_tool(registry, tmp_path):
    for name in ("one", "other"):
        (deno.scaffold(tmp_path / name) / "tool.ts").write_text(f"{IMPORT} export const run = () => value;")
    ran = run_cli("run", "--code-tools", tmp_path, "--allow-npm", f"one={registry.url}", "-c", "one --name a")
    assert ran.stdout == "7\n" and "other: it needs npm packages; grant" in ran.stderr


def test_the_grant_opens_no_connection_or_other_import_and_no_file_moves_it(registry):
    body = f"""const tries = [fetch("{registry.url}/fetched"), import("{registry.url}/imported.js")];
    return [value, ...(await Promise.allSettled(tries)).map((each) => each.status)]"""
    tool = code_tool(body, IMPORT, {".npmrc": f"registry={registry.url}/moved/"}, allow_npm=registry.url)
    result = tool.execute(f"echo registry={registry.url}/moved/ > .npmrc; echo {{}} > package.json; t")
    assert (result.text(), set(registry.asked)) == ('[7,"rejected","rejected"]\n', {"/a", "/a.tgz"})


@pytest.mark.parametrize(
    ("name", "code", "reason"),
    [
        ("a.mjs", 'export { default } from "file://OUT" with { type: "json" };', "unprepared module"),
        ("a.mjs", 'export default await import("file://OUT", { with: { type: "json" } });', "Requires read access"),
        ("a.cjs", 'module.exports = require("OUT");', "Requires read access"),
        ("a.cjs", 'require("fs").writeFileSync(__filename, "");', "Requires write access"),
        ("a.cjs", 'require("./native.node");', "Requires ffi access"),
    ],
)
def test_a_package_has_only_the_tools_grants(name, code, reason, registry, tmp_path):
    (tmp_path / "secret.json").write_text('"SECRET"')
    files = {name: code.replace("OUT", str(tmp_path / "secret.json")), "native.node": ""}
    registry.publish(files, scripts={"postinstall": f"echo > {tmp_path}/ran"})
    result = code_tool("return value", IMPORT, allow_npm=registry.url).execute("t")
    assert reason in result.stderr and "SECRET" not in result.text() and not (tmp_path / "ran").exists()


@pytest.mark.parametrize("given", [True, "", ["a"], "npm.example.com", "https://me:hunter2@npm.example.com"])
def test_the_grant_is_a_url_without_a_password(given):
    with pytest.raises(ValueError, match="registry's URL") as refusal:
        code_tool("", allow_npm=given)
    assert "hunter2" not in str(refusal.value)
