"""MCP servers as sources, against real server processes."""

import asyncio
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from fastapi import Response

from scripted_tool import Limits
from scripted_tool.sources import mcp
from tests.support.kit import both_entries, run, statuses
from tests.support.mcp_kit import SERVER, VERSIONS, about, build, demo, http_process, installed, is_running
from tests.support.serving import eventually, listening_socket, served


def test_every_page_is_listed_under_usable_names(tool):
    definitions = {definition.name: definition for definition in tool.registered_tools()}
    assert list(definitions) == [
        *("demo_echo", "about", "wrapped_text", "wrapped_list", "files_read_all", "refuse"),
        *("picture", "ask", "die", "hang", "meet"),
    ]
    assert [name for name, each in definitions.items() if each.read_only] == ["demo_echo", "about", "meet"]
    assert tool.execute("files_read_all").stdout == "files/read all\n"


def test_one_connection_serves_every_script(tool, way):
    first = about(tool)
    assert (first["protocol"], first["token"]) == (VERSIONS[way[1]], "t0ken")
    assert about(tool) == first


@both_entries
def test_output_has_the_shape_that_the_prompt_shows(tool, entry):
    assert run(entry, tool, "wrapped_text; wrapped_list; demo_echo --text 'é \"x\"'").stdout == 'a\nb\n[1,2]\né "x"\n'
    prompt = tool.system_prompt()
    assert "About wrapped_text.\n -> text\n" in prompt
    assert "About wrapped_list.\n -> [integer]\n" in prompt


def test_an_image_becomes_a_file(tool):
    assert tool.execute("cat $(picture | jq -r .path)").stdout == "hi"


def test_an_error_result_is_a_failure(tool):
    result = tool.execute("refuse")
    assert (result.exit_code, result.stdout, result.stderr) == (1, "", "refuse: no such order\n")


def test_bytes_that_are_not_text_fail_one_call_and_not_the_connection(tool):
    before = about(tool)
    result = tool.execute("demo_echo --text $'\\xff'; demo_echo --text fine")
    assert (result.stdout, statuses(result)) == ("fine\n", ["error", "ok"])
    assert "UTF-8" in result.stderr
    assert about(tool) == before


def test_the_deadline_cancels_the_servers_handler(tool, tmp_path):
    log = tmp_path / "log"
    result = tool.execute(f"hang --log '{log}'", limits=Limits(timeout=1))
    assert statuses(result) == ["unknown"]
    eventually(log.exists)
    assert tool.execute("demo_echo --text next").stdout == "next\n"


def test_any_thread_and_any_loop_may_call(tool):
    def call(number):
        return run(("execute", "aexecute")[number % 2], tool, f"demo_echo --text {number}").stdout

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(call, range(16))) == [f"{number}\n" for number in range(16)]


def test_calls_overlap_and_closing_ends_the_process():
    with demo() as server:
        tool = build(server)
        assert tool.execute("for i in 1 2 3 4; do meet --count 4 & done; wait").stdout == "meet\n" * 4
        pid = about(tool)["pid"]
    assert not is_running(pid)
    assert "has closed the MCP server demo" in tool.execute("about").stderr
    server.close()


def test_an_async_host_opens_and_closes_without_blocking():
    async def main():
        async with demo(name="mine") as server:
            return (await build(server).aexecute("mine_echo --text hi; about")).stdout.splitlines()

    greeting, facts = asyncio.run(main())
    assert greeting == "hi"
    assert not is_running(json.loads(facts)["pid"])


def test_the_hosts_environment_is_not_passed_on(monkeypatch):
    monkeypatch.setenv("TOKEN", "private")
    with demo() as server:
        assert about(build(server))["token"] == ""


@pytest.mark.parametrize("protocol", VERSIONS)
def test_a_server_that_dies_is_restarted_and_the_call_is_not_repeated(protocol, tmp_path):
    log = tmp_path / "log"
    with demo(protocol=protocol) as server:
        tool = build(server)
        result = tool.execute(f"die --log '{log}'; demo_echo --text back")
        assert (result.stdout, statuses(result)) == ("back\n", ["unknown", "ok"])
        assert "lost the connection to the MCP server demo; the call may have taken effect" in result.stderr
        assert log.read_text() == "called\n"

        idle = about(tool)["pid"]
        os.kill(idle, 9)
        eventually(lambda: tool.tools[0].session(None) is None)
        assert about(tool)["pid"] != idle


@pytest.mark.parametrize("protocol", VERSIONS)
@pytest.mark.posix
def test_an_http_server_that_dies_is_reconnected(protocol, tmp_path):
    log = tmp_path / "log"
    listener, address = listening_socket()
    with listener, http_process(listener), mcp.http(f"{address}/mcp", protocol=protocol) as server:
        tool = build(server)
        assert "may have taken effect" in tool.execute(f"die --log '{log}'").stderr
        with http_process(listener) as second:
            assert about(tool)["pid"] == second.pid
            listener.close()
    assert log.read_text() == "called\n"


def test_a_forked_child_makes_its_own_connection():
    with demo() as server:
        tool = build(server)
        parents = about(tool)["pid"]
        if not (child := os.fork()):
            try:
                os._exit(0 if about(tool)["pid"] != parents else 1)
            finally:
                os._exit(2)
        assert os.waitpid(child, 0)[1] == 0
        assert about(tool)["pid"] == parents


#: Windows words it in the user's language.
NOT_FOUND = "" if sys.platform == "win32" else "No such file or directory"


@pytest.mark.parametrize(
    ("command", "args", "timeout", "reason"),
    [
        ("no-such-program", [], 30, f"{NOT_FOUND}: 'no-such-program'"),
        (sys.executable, ["-c", "pass"], 30, "Connection closed"),
        (sys.executable, ["-c", "import sys; sys.stdin.read()"], 0.3, "no answer within 0.3 s"),
    ],
)
def test_a_server_that_does_not_start_is_named(command, args, timeout, reason):
    with pytest.raises(ConnectionError, match=f"cannot connect to the MCP server bad: .*{reason}"):
        list(mcp.stdio(command, args, name="bad", connect_timeout=timeout))


def test_a_refused_credential_gives_the_status():
    with served(Response(status_code=401)) as address, pytest.raises(ConnectionError, match="HTTP 401"):
        list(mcp.http(address))


@pytest.mark.parametrize("protocol", VERSIONS)
def test_one_script_uses_the_real_time_and_git_servers(protocol, tmp_path):
    subprocess.run([installed("git"), "init", "-q", "-b", "main", tmp_path], check=True)
    (tmp_path / "a.txt").write_text("a")
    clock = mcp.stdio(installed("mcp-server-time"), protocol=protocol)
    git = mcp.stdio(installed("mcp-server-git"), ["--repository", tmp_path], protocol=protocol)
    with mcp.Servers([clock, git]) as servers:
        result = build(servers).execute(f"""
            set -euo pipefail
            gap=$(convert_time --source-timezone UTC --time 12:00 --target-timezone Asia/Tokyo | jq -r .time_difference)
            git_add --repo-path {tmp_path} --files a.txt >/dev/null
            git_commit --repo-path {tmp_path} --message "Tokyo is $gap" >/dev/null
            git_log --repo-path {tmp_path} | grep -o 'Tokyo is [+0-9.]*h'
        """)
    assert result.stdout == "Tokyo is +9.0h\n", result.stderr


def test_a_config_file_starts_its_servers(tmp_path, url, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "abc")
    entries = {
        "one": {"command": sys.executable, "args": [SERVER], "env": {"TOKEN": "${UNSET_NAME:-x}-${SHOP_TOKEN}"}},
        "two": {"command": sys.executable, "args": [SERVER], "env": {"TOKEN": "NUMBER"}, "autoApprove": []},
        "far away": {"type": "streamable-http", "url": url, "headers": {"Authorization": "Bearer ${env:SHOP_TOKEN}"}},
        "off": {"command": "no-such-program", "disabled": True},
    }
    text = json.dumps({"mcpServers": entries, "theme": "dark"}, indent=2).replace('"NUMBER"', "3.10")
    (tmp_path / "mcp.json").write_text(text, encoding="utf-16", newline="\r\n")
    with mcp.load(tmp_path / "mcp.json") as servers:
        lines = build(servers).execute("one_about; two_about; far_away_about").stdout.splitlines()
    assert [json.loads(line)["token"] for line in lines] == ["x-abc", "3.10", "Bearer abc"]
