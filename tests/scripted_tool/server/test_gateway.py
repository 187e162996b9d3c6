"""`scripted-tool serve`, driven by the real MCP client."""

import asyncio
import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from scripted_tool import ScriptedTool, ToolDef, Workspace
from scripted_tool.server import asgi_app, gateway
from tests.support.cli import HERE, TILL, http_gateway, mcp_config, run_cli, started
from tests.support.gateway_kit import HELLO, ask, listed, post, request, said, talk, target, until
from tests.support.kit import echo, record, single
from tests.support.mcp_kit import SERVER, VERSIONS, WAYS, installed, is_running
from tests.support.serving import eventually, listening_socket

TOKEN = "correct-horse-battery"
every_way = pytest.mark.parametrize(("transport", "protocol"), [way for way in WAYS if way[0] != "sse"])


@pytest.fixture(scope="module")
def tills():
    with target("http", *TILL) as url, target("stdio", *TILL) as parameters:
        yield {"http": url, "stdio": parameters}


@pytest.mark.slow
@every_way
def test_one_script_uses_the_real_time_and_git_servers(transport, protocol, tmp_path):
    subprocess.run([installed("git"), "init", "-q", "-b", "main", tmp_path], check=True)
    (tmp_path / "a.txt").write_text("a")
    git = [installed("mcp-server-git"), "--repository", tmp_path]
    script = f"""
        gap=$(convert_time --source-timezone UTC --time 12:00 --target-timezone Asia/Tokyo | jq -r .time_difference)
        git_add --repo-path {tmp_path} --files a.txt >/dev/null
        git_commit --repo-path {tmp_path} --message "Tokyo is $gap" >/dev/null
        git_log --repo-path {tmp_path} | grep -o 'Tokyo is [+0-9.]*h'
    """

    async def conversation(client):
        tool = await listed(client)
        assert len(tool.description) <= 2048
        assert "convert_time" in tool.description and "git_commit" in tool.description
        return await said(client, script)

    with target(transport, *mcp_config(tmp_path, time=[installed("mcp-server-time")], git=git)) as server:
        assert talk(server, conversation, protocol) == "Tokyo is +9.0h\n"
    assert b"Tokyo is +9.0h" in subprocess.check_output(["git", "-C", tmp_path, "log"])


@pytest.mark.slow
@every_way
def test_one_script_uses_the_real_filesystem_and_memory_servers(transport, protocol, tmp_path):
    installed("node")
    (tmp_path / "people.csv").write_text("Ingrid,Oslo\nAmara,Lagos\n")
    memory = {"command": installed("mcp-server-memory"), "env": {"MEMORY_FILE_PATH": str(tmp_path / "memory.jsonl")}}
    script = f"""
        entities=$(read_text_file --path '{tmp_path}/people'.csv |
          jq -Rnc '[inputs | split(",") | {{name: .[0], entityType: "person", observations: [.[1]]}}]')
        create_entities --entities "$entities" >/dev/null
        name=$(search_nodes --query Lagos | jq -r '.entities[].name')
        write_file --path '{tmp_path}/found'.txt --content "$name" >/dev/null && echo "$name"
    """
    config = mcp_config(tmp_path, files=[installed("mcp-server-filesystem"), tmp_path], memory=memory)
    with target(transport, *config) as server:
        assert ask(server, script, protocol=protocol) == ["Amara\n"]
    assert (tmp_path / "found.txt").read_text() == "Amara"


@every_way
def test_results_failures_and_the_hosts_settings(tills, transport, protocol):
    async def conversation(client):
        tool = await listed(client)
        assert (tool.name, tool.input_schema["required"]) == ("till", ["commands"])
        assert tool.annotations.read_only_hint is False
        assert await said(client, "x=1; add --a 2 --b 3 | tee f; echo $CITY é") == "5\nOslo é\n"
        assert await said(client, 'echo "[$x]"; ls') == ("[]\nf\n" if transport == "stdio" else "[]\n")
        denied = await client.call_tool("till", {"commands": "refund --amount 500"})
        assert denied.is_error and "denied: ask a manager" in denied.content[0].text
        bad = await client.call_tool("till", {"commands": 5})
        assert bad.is_error and bad.content[0].text.startswith('"commands" must be a string, not 5')
        assert "a secret" not in await said(client, "crash")
        with pytest.raises(mcp.MCPError, match='no tool named "add"; call till'):
            await client.call_tool("add", {"a": 1, "b": 2})

    talk(tills[transport], conversation, protocol)


@every_way
def test_progress_arrives_while_the_script_runs(tills, transport, protocol, tmp_path):
    reports = []

    async def on_progress(progress, total, message):
        reports.append((progress, message))
        if message == "await_file: started":
            (tmp_path / "go").touch()

    script = f"add --a 1 --b 1; await_file --path '{tmp_path}/go'"
    assert talk(tills[transport], lambda client: said(client, script, progress_callback=on_progress), protocol) == "2\n"
    assert (3, "await_file: started") in reports
    assert [step for step, _ in reports] == sorted({step for step, _ in reports})


@every_way
def test_cancelling_a_call_ends_its_script(tills, transport, protocol, tmp_path):
    log = tmp_path / "log"

    async def conversation(client):
        call = asyncio.create_task(said(client, f"hang --log '{log}'"))
        await until(log.exists)
        call.cancel()
        await until(lambda: log.read_text() == "cancelled")
        return await said(client, "echo next")

    assert talk(tills[transport], conversation, protocol) == "next\n"


def exchange(process, line):
    process.stdin.write(line)
    process.stdin.flush()
    return json.loads(process.stdout.readline())["result"]


def test_nothing_that_a_tool_prints_or_reads_touches_the_protocol():
    with started("serve", *TILL) as process:
        assert exchange(process, HELLO)["serverInfo"]["name"] == "till"
        result = exchange(process, request(2, "tools/call", name="till", arguments={"commands": "noisy"}))
        rest, stderr = process.communicate()
    assert (result["content"][0]["text"], rest, process.returncode) == ("stdin held 0\n", "", 0)
    assert stderr.count("noise") == 7


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_gateway_and_its_servers(number, tmp_path):
    with started("serve", *mcp_config(tmp_path, demo=[sys.executable, SERVER])) as process:
        exchange(process, HELLO)
        result = exchange(process, request(2, "tools/call", name="run_script", arguments={"commands": "about"}))
        process.send_signal(number)
        assert process.wait(60) == -number
        assert not is_running(json.loads(result["content"][0]["text"].splitlines()[0])["pid"])
        assert "Traceback" not in process.stderr.read()


def test_ctrl_c_ends_the_http_gateway():
    with started("serve", "--http", "--port", 0) as process:
        assert ask(process.stderr.readline().split()[-1], "echo up") == ["up\n"]
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read().strip()) == (-signal.SIGINT, "")


def test_a_client_that_stops_reading_ends_the_gateway_quietly():
    with started("serve") as process:
        process.stdout.close()
        process.stdin.write(HELLO)
        process.stdin.flush()
        assert (process.wait(60), process.stderr.read()) == (-signal.SIGPIPE, "")


def test_filters_keep_the_approval_hook_and_set_the_read_only_mark():
    with target("stdio", *TILL, "--tools", "host:pay", "--deny", "add", "--timeout", 5) as server:
        answers = ask(server, "refund --amount 101", "pay --amount 101", "pay --amount 1", "add --a 1 --b 1")
    assert ["ask a manager" in answer for answer in answers] == [True, True, False, False]
    assert "add: command not found" in answers[3]
    with target("stdio", *TILL, "--read-only", "--name", "look") as server:
        tool = talk(server, listed)
    assert (tool.name, tool.annotations.read_only_hint, "refund" in tool.description) == ("look", True, False)


@pytest.mark.parametrize("has_store", [False, True])
def test_over_stdio_results_last_and_so_does_the_home_unless_runs_are_stored(has_store, tmp_path):
    with target("stdio", *TILL, *["--store", tmp_path / "runs.db"] * has_store) as server:
        _, results, home = ask(server, "add --a 1 --b 2 > sum", "cat /results/*add*", "ls; echo .")
    assert (results, home) == ("3\n", ".\n" if has_store else "sum\n.\n")


def test_a_workspace_takes_away_the_read_only_mark():
    tool = single(read_only=True)
    assert talk(gateway(tool), listed).annotations.read_only_hint is True
    assert talk(gateway(tool, workspace=Workspace()), listed).annotations.read_only_hint is False


@pytest.mark.parametrize("count", [0, 1, 30, 1000])
def test_the_description_fits_however_many_tools_there_are(count):
    schema = record("id", id={"type": "integer", "description": "Which one. " * 9})
    tools = (
        (ToolDef(f"tool_{n}", "Does a thing. " * 30, schema, category=f"kind{n % 99}"), echo) for n in range(count)
    )
    server = gateway(ScriptedTool.builder("many").short_description("Long. " * 999).tools(tools).build())
    assert len(talk(server, listed).description) <= 2048


def test_only_local_pages_and_names_are_answered(tills):
    url = tills["http"]
    assert post(url, Origin="http://localhost:6274").status_code == 200
    assert post(url, Origin="https://shop.example").status_code == 403
    assert post(url, Host="shop.example").status_code == 421


@pytest.mark.parametrize(
    ("options", "env", "message"),
    [
        (["--http", "--host", "gateway.invalid"], {}, "set SCRIPTED_TOOL_TOKEN"),
        (["--http", "--port", "0"], {"SCRIPTED_TOOL_TOKEN": ""}, "the token must be 16 or more"),
        (["--port", "1"], {}, "go with --http"),
        (["--http", "--workspace", "unused"], {}, "add --share-workspace"),
        (["--http", "--mount", "."], {}, "add --share-workspace"),
        (["--http", "--oauth-scope", "run"], {}, "goes with --oauth-issuer"),
        (["--name", "a b"], {}, "cannot name a tool"),
    ],
)
def test_it_refuses_to_start(options, env, message):
    ending = run_cli("serve", *options, **env)
    assert (ending.returncode, ending.stdout) == (2, "")
    assert message in ending.stderr


def test_which_addresses_need_no_token():
    from scripted_tool.server.guard import is_loopback

    hosts = ["127.0.0.1", "::1", "localhost", "::ffff:127.0.0.1", "0.0.0.0", "::", "", "192.0.2.1", "localhost.example"]
    assert list(filter(is_loopback, hosts)) == hosts[:4]


def test_a_port_in_use_is_named(tills):
    ending = run_cli("serve", "--http", "--port", urlsplit(tills["http"]).port)
    assert (ending.returncode, ending.stderr.count("\n")) == (2, 1)
    assert "Address already in use" in ending.stderr


def test_with_a_token_every_request_needs_it():
    async def main(url):
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {TOKEN}"}) as http,
            mcp.Client(streamable_http_client(url, http_client=http)) as client,
        ):
            return await said(client, "echo in")

    with http_gateway(SCRIPTED_TOOL_TOKEN=TOKEN) as url:
        assert asyncio.run(main(url)) == "in\n"
        assert post(url).status_code == 401
        for wrong in (TOKEN, "Bearer", f"Basic {TOKEN}", f"Bearer {TOKEN}x", f"Bearer {TOKEN[:-1]}", b"Bearer \xe9"):
            assert post(url, Authorization=wrong).status_code == 401
        assert post(url, Authorization=f"bearer {TOKEN}", Host="proxy.example").status_code == 200
        assert post(url, Authorization=f"Bearer {TOKEN}", Origin="https://shop.example").status_code == 403


def test_without_a_token_the_app_refuses_other_machines():
    async def main():
        transport = httpx2.ASGITransport(asgi_app(single()), client=("192.0.2.1", 5))
        async with httpx2.AsyncClient(transport=transport) as http:
            return await http.post("http://127.0.0.1/mcp")

    answer = asyncio.run(main())
    assert (answer.status_code, answer.text) == (403, "without a token, only this machine is served")


@pytest.mark.parametrize("protocol", VERSIONS)
@pytest.mark.posix
def test_several_workers_serve_one_client(protocol):
    async def main(url):
        pids = set()
        async with (
            asyncio.timeout(60),
            # Each request has a new connection, which either worker may take.
            httpx2.AsyncClient(headers={"Connection": "close"}, timeout=None) as http,
            mcp.Client(streamable_http_client(url, http_client=http), mode=protocol) as client,
        ):
            while len(pids) < 2:
                pids.update(map(int, await asyncio.gather(*(said(client, "pid") for _ in range(4)))))
        return pids

    listener, url = listening_socket()
    options = f"--factory host:make_app --workers 2 --log-level error --fd {listener.fileno()}".split()
    with listener, ExitStack() as stack:
        uvicorn = subprocess.Popen([sys.executable, "-m", "uvicorn", *options], cwd=HERE, pass_fds=[listener.fileno()])
        stack.enter_context(uvicorn)
        stack.callback(uvicorn.terminate)
        assert uvicorn.pid not in asyncio.run(main(f"{url}/mcp"))


def test_a_call_needs_no_session_and_only_its_own_client_cancels_it(tills, tmp_path):
    url, log = tills["http"], tmp_path / "log"
    assert '"text":"5\\n"' in post(url, request(7, "tools/call", name="till", arguments={"commands": "echo 5"})).text
    mine, other = ({"Mcp-Session-Id": post(url).headers["mcp-session-id"]} for _ in range(2))
    cancel = json.dumps({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}})
    with ThreadPoolExecutor() as pool:
        hang = request(7, "tools/call", name="till", arguments={"commands": f"hang --log '{log}'"})
        call = pool.submit(post, url, hang, **mine)
        eventually(log.exists)
        post(url, cancel, **other)
        post(url, cancel)
        assert ask(url, "echo later") == ["later\n"]
        assert log.read_text() == "started"
        post(url, cancel, **mine)
        assert "the client cancelled this call" in call.result().text
    eventually(lambda: log.read_text() == "cancelled")


@pytest.mark.parametrize("transport", ["stdio", "http"])
def test_files_last_in_a_workspace_and_over_stdio(transport, tmp_path):
    (tmp_path / "rates").write_text("7\n")
    asset, scripts = ["--asset", tmp_path / "rates"], ["cp /assets/rates kept; cat kept", "ls"]
    with target(transport, *asset) as server:
        assert ask(server, *scripts) == ["7\n", "kept\n" if transport == "stdio" else "(no output)"]
        description = talk(server, listed).description
    assert "/assets/rates" in description
    assert ("Nothing lasts" in description, "save a large" in description) == (
        transport == "http",
        transport == "stdio",
    )
    shared = ["--share-workspace"] * (transport == "http")
    with target(transport, *asset, "--workspace", tmp_path / "store", *shared) as server:
        assert ask(server, *scripts) == ["7\n", "kept\n"]


def test_the_app_shares_a_workspace_only_when_asked():
    with pytest.raises(ValueError, match="every client would see this workspace"):
        asgi_app(single(), workspace=Workspace())


def test_each_request_can_have_its_own_workspace_and_context():
    workspaces = {"ann": Workspace({"f": "hers\n"}), "bob": Workspace({"f": "his\n"})}

    def per_request(call):
        user = call.request.headers["x-user"]
        return {"workspace": workspaces[user], "context": user} if user in workspaces else {}

    async def main():
        app = asgi_app(single(lambda args: args.context), workspace=workspaces["ann"], per_request=per_request)
        async with app.router.lifespan_context(app):
            return [await script_as(user, app) for user in ("ann", "bob", "eve")]

    async def script_as(user, app):
        async with (
            httpx2.AsyncClient(transport=httpx2.ASGITransport(app), headers={"X-User": user}) as http,
            mcp.Client(streamable_http_client("http://127.0.0.1/mcp", http_client=http)) as client,
        ):
            return await said(client, "t; cat f 2>/dev/null || echo none")

    assert asyncio.run(main()) == ["ann\nhers\n", "bob\nhis\n", "none\n"]


def test_the_gateway_runs_code_tools(tmp_path):
    run_cli("new", tmp_path / "greet")
    with target("stdio", "--code-tools", tmp_path) as server:
        assert ask(server, "greet --name Ada | jq -r .message") == ["Hello, Ada!\n"]


def test_a_missing_extra_gives_the_install_command():
    program = "import sys; sys.modules['mcp'] = None; from scripted_tool.cli import main; main()"
    ending = subprocess.run([sys.executable, "-c", program, "serve"], capture_output=True, text=True)
    assert ending.stderr == "scripted-tool: mcp is not installed; install it with: pip install 'scripted-tool[mcp]'\n"
