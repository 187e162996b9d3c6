"""What only Windows does: Job Objects, batch files and refusals."""

import os
import struct
import subprocess
import sys

import pytest

from scripted_tool import ScriptedTool, Workspace
from scripted_tool.sources import mcp
from shell import Limits, Shell
from tests.support.cli import HERE

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")

BUSY_HOST = """
import threading, time
from shell import Shell
from shell.commands.jq.pool import pool

Shell().run("jq -n 1+1")
threading.Thread(target=Shell().run, args=["jq -n 'last(repeat(1))'"]).start()
while not pool._busy():
    time.sleep(0.01)
print(pool._busy()[0]._child._process.pid, flush=True)
"""


def test_a_busy_worker_dies_with_its_host():
    import _winapi

    with subprocess.Popen([sys.executable, "-c", BUSY_HOST], stdout=subprocess.PIPE) as host:
        try:
            worker = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, int(host.stdout.readline()))
            assert _winapi.WaitForSingleObject(worker, 200) == _winapi.WAIT_TIMEOUT
        finally:
            host.kill()
    assert _winapi.WaitForSingleObject(worker, 60_000) == _winapi.WAIT_OBJECT_0


def test_the_limits_are_laid_out_as_windows_declares_them():
    from shell.platform.windows.jobs import _LIMITS

    basic, counters = "qqINNIPII", "6Q"
    assert struct.pack(f"{basic}{counters}4N", 0, 0, 7, *[0] * 12, 9, 0, 0, 0) == _LIMITS.pack(7, 9)


@pytest.mark.parametrize(
    "script",
    [
        """jq -n '[range(100) | "x" * (1e8 + .)] | length'""",
        "sqlite3 :memory: 'select length(randomblob(1e8) || zeroblob(4e8))'",
    ],
)
@pytest.mark.bounded_worker
def test_a_worker_is_held_to_its_memory(script):
    assert Shell(limits=Limits(max_memory=16 * 1024**2)).run(script).error.kind == "limit"


def test_deep_data_does_not_overflow_jqs_stack():
    assert Shell().run("jq -n 'reduce range(9000) as $_ (0; [.]) | tojson | fromjson | flatten[]'").stdout == "0\n"


def test_errors_are_worded_as_on_linux():
    said = Shell().run("ln -s a a; cat a; cat $(printf %300s | tr ' ' x)").stderr
    assert "Too many levels of symbolic links" in said and "File name too long" in said


@pytest.mark.parametrize("option", ["storage", "mounts", "assets"])
def test_the_disk_is_refused(option, tmp_path):
    with pytest.raises(ValueError, match="not supported on Windows"):
        Workspace(**{option: tmp_path})
    assert not os.listdir(tmp_path)


def test_a_workspace_in_memory_lasts():
    tool, workspace = ScriptedTool.builder("t").build(), Workspace()
    tool.execute(r"mkdir d; echo a > 'd/NUL:x\y.'", workspace=workspace)
    assert tool.execute("cat d/*; ls d", workspace=workspace).stdout == "a\nNUL:x\\y.\n"


@pytest.fixture
def batch_file(tmp_path, monkeypatch):
    """As `npx` is."""
    (tmp_path / "start-shop.cmd").write_text(f'@"{sys.executable}" "{HERE / "mcp_server.py"}"\n')
    monkeypatch.setenv("PATH", f"{tmp_path};{os.environ['PATH']}")
    return "start-shop"


def test_a_server_starts_from_a_batch_file(batch_file):
    with mcp.stdio(batch_file, name="shop") as server:
        assert ScriptedTool.builder("t").tools(server).build().execute("shop_echo --text hi").stdout == "hi\n"


@pytest.mark.parametrize("args", [["https://example.com/?a=1&b=2"], ["a\nb"], ['"', "a > b"]])
def test_a_batch_file_gets_no_argument_that_cmd_would_run(batch_file, args):
    with pytest.raises(ValueError, match="is a batch file"):
        mcp.stdio(batch_file, args)
