"""The command line, as a user runs it."""

import json
import shlex
import signal
import subprocess
import sys
import tomllib
from dataclasses import fields

import pytest
from fastapi import FastAPI, Request

from scripted_tool import Limits
from tests.support.apis import document
from tests.support.cli import HERE, TILL, command, mcp_config, run_cli, started
from tests.support.mcp_kit import SERVER, is_running
from tests.support.serving import eventually, recording, served

pytestmark = pytest.mark.slow


def names(*args):
    ending = run_cli("tools", "--json", *args)
    assert ending.returncode == 0, ending.stderr
    return [tool["name"] for tool in json.loads(ending.stdout)]


def assert_refused(ending, message):
    assert (ending.returncode, ending.stdout) == (2, "")
    assert message in ending.stderr
    assert "Traceback" not in ending.stderr


def test_a_script_comes_from_an_option_a_file_or_stdin(tmp_path):
    script = "echo é; echo oops >&2; exit 3"
    (tmp_path / "a.sh").write_text(script)
    for args in (["-c", script], [tmp_path / "a.sh"], ["-"], []):
        ending = run_cli("run", *args, stdin=script, LC_ALL="C")
        assert (ending.returncode, ending.stdout, ending.stderr) == (3, "é\n", "oops\n")


def test_what_is_piped_in_is_the_scripts_input():
    ending = run_cli("run", "-c", "read -r first; jq -r .name; echo $first", stdin='top\n{"name": "é"}\n')
    assert (ending.returncode, ending.stdout) == (0, "é\ntop\n")


def test_binary_output_is_passed_on_unchanged():
    command = [sys.executable, "-m", "scripted_tool", "run", "-c", "base64 -d"]
    assert subprocess.run(command, input=b"/wDDqQ==", capture_output=True).stdout == b"\xff\x00\xc3\xa9"


def test_json_is_all_that_reaches_stdout():
    ending = run_cli("run", *TILL, "--json", "-c", "noisy; refund --amount 500")
    result = json.loads(ending.stdout)
    assert (ending.returncode, result["exit_code"], result["stdout"]) == (126, 126, "stdin held 0\n")
    assert [call["status"] for call in result["calls"]] == ["ok", "denied"]


def test_output_and_the_trace_appear_while_the_script_runs(tmp_path):
    with started("run", *TILL, "--trace", "-c", f"echo first; await_file --path '{tmp_path}/go'; echo last") as process:
        assert process.stdout.readline() == "first\n"
        assert next(line for line in process.stderr if "noise" not in line).startswith('-> line 1: await_file {"path"')
        (tmp_path / "go").touch()
        assert process.stderr.readline().startswith("<- line 1: await_file ok in ")
        assert (process.stdout.read(), process.wait()) == ("last\n", 0)


def test_check_runs_nothing(tmp_path):
    good = run_cli("check", *TILL, "-c", f"echo hi; hang --log '{tmp_path}/log'")
    assert (good.returncode, good.stdout, list(tmp_path.iterdir())) == (0, "", [])
    assert_refused(run_cli("check", *TILL, stdin="refund --ammount 1"), "did you mean --amount?")
    bad = run_cli("check", "--json", "-c", "nope")
    assert (bad.returncode, json.loads(bad.stdout)["error"]["kind"]) == (127, "check")


def test_prompt_and_tools_describe_what_is_on_offer():
    prompt = run_cli("prompt", *TILL, "--timeout", 3).stdout
    assert prompt.startswith("# till\n")
    assert all(part in prompt for part in ("A till", "$CITY", "3 s, 7 tool calls", "Pay money back."))
    brief = run_cli("prompt", *TILL, "--description", "--max-chars", 300).stdout
    assert brief.startswith("Runs a bash script") and len(brief) <= 301
    assert run_cli("tools", "--tools", "host:add").stdout == "add --a --b: Add two numbers.\n"


@pytest.mark.parametrize("name", ["till", "builder", "make_till", "make_builder()"])
def test_the_hosts_settings_and_hook_cover_added_tools(name):
    script = "echo $CITY $N; pay --amount 101 || refund --amount 101 || while pay --amount 1; do :; done"
    options = ["--tools", "host:pay", "--tools", f"host:{name}", "--deny", "crash", "--env", "N=${SET}$$"]
    ending = run_cli("run", *options, "--timeout", 50, "-c", script, SET="1")
    assert (ending.returncode, ending.stdout) == (125, "Oslo 1$\n" + "paid 1\n" * 5)
    assert ending.stderr.count("denied: ask a manager") == 2


def test_tools_come_from_a_list_or_a_file(tmp_path):
    assert names("--tools", "host:listed", "--tools", "host:pay") == ["add", "hello", "pay"]
    assert run_cli("run", "--tools", f"{HERE}/host.py:add", "-c", "add --a 1 --b 2", cwd=tmp_path).stdout == "3\n"


def test_the_installed_command_imports_from_the_working_directory():
    program = "from scripted_tool.cli import main; main()"
    ending = subprocess.run([sys.executable, "-Pc", program, "tools", *TILL], cwd=HERE, capture_output=True, text=True)
    assert "refund --amount" in ending.stdout


@pytest.mark.parametrize(
    ("options", "kept"),
    [
        ([*TILL, "--read-only", "--deny", "await-*"], ["add", "noisy", "pid"]),
        ([*TILL, "--allow", "a*", "--allow", "refund", "--deny", "add"], ["refund", "await_file"]),
        (["--tools", "host:clashing", "--deny", "wipe"], ["add", "hello"]),
        (["--tools", "host:clashing", "--allow", "tape/*"], ["tape_wipe"]),
    ],
)
def test_filters(options, kept):
    assert names(*options) == kept


def test_every_limit_has_an_option():
    usage = run_cli("run", "--help").stdout
    assert [field.name for field in fields(Limits) if f"--{field.name.replace('_', '-')} " not in usage] == []
    ending = run_cli("run", "--max-output", "1KiB", "-c", "yes")
    assert (ending.returncode, len(ending.stdout)) == (125, 1024)
    assert run_cli("run", "--timeout", 0.05, "-c", "sleep 60").returncode == 124


def test_mcp_servers_are_closed_at_the_end(tmp_path):
    ending = run_cli("run", *mcp_config(tmp_path, demo=[sys.executable, SERVER]), "-c", "about | jq .pid")
    assert not is_running(int(ending.stdout))


def test_an_api_gets_its_credentials_from_the_environment(tmp_path):
    app = FastAPI()

    @app.get("/me", operation_id="me")
    def me(request: Request) -> bool:
        return (request.headers["authorization"], request.query_params["key"]) == ("Bearer s3cret", "s3cret")

    (tmp_path / "api.json").write_text(json.dumps(app.openapi()))
    options = ["--base-url", "$API", "--header", "Authorization: Bearer $KEY", "--query", "key=${KEY}"]
    with served(app) as url:
        script = "me; env | grep -c s3cret"
        ending = run_cli("run", "--openapi", tmp_path / "api.json", *options, "-c", script, API=url, KEY="s3cret")
    assert ending.stdout == "true\n0\n", ending.stderr


def test_an_apis_other_options(tmp_path):
    (tmp_path / "api.json").write_text(json.dumps(document("/{a}/{b}")))
    options = "--read-only --api-read-only t --api-idempotent t --rate-limit 50 --allow-slashes a --multi-segment b"
    with recording() as other, recording(lambda request: (307, {"Location": other.url}, b"")) as api:
        places = ["--openapi", tmp_path / "api.json", "--base-url", api.url, "--allow-redirects", other.url]
        ending = run_cli("run", *places, *options.split(), "-c", "t --a 1/2 --b 3/4")
    assert (ending.stdout, api.seen[0].target) == ("{}\n", "/1%2F2/3/4"), ending.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--tools host", "expected MODULE:NAME"),
        ("--tools hots:till", "No module named 'hots'"),
        ("--tools hots.py:till", "there is no file hots.py"),
        ("--tools host:tll", "did you mean till?"),
        ("--tools host:number", "not int"),
        ("--tools host:number()", "a factory must be a plain function"),
        ("--tools host:make_builder", "write 'host:make_builder()'"),
        ("--tools host:crash()", "KeyError: 'a secret' (" + str(HERE / "host.py")),
        ("--tools host:make_lazily()", "LookupError: no more"),
        ("--tools host:till --tools host:builder", "a second ScriptedTool"),
        ("--tools host:till --tools host:add", "already a tool named 'add'"),
        ("--tools host:till --deny refnud", "--deny refnud matches no tool; did you mean refund?"),
        ("--tools host:till --allow refund --read-only", "leave none of the 7 tools"),
        ("--mcp-config none.json", "none.json: No such file or directory"),
        ("--mcp-config host.py", "host.py: not valid JSON: line 1"),
        ("--openapi .", ".: Is a directory"),
        ("--header A:b", "go with exactly one --openapi"),
        ("--openapi a --openapi b --header A:b", "go with exactly one --openapi"),
        ("--rate-limit 5", "--rate-limit goes with exactly one --openapi"),
        ("--openapi a --header A", "--header takes NAME:VALUE"),
        ("--openapi a --header A:$UNSET_NAME", "UNSET_NAME is not set"),
        ("--env 1=a", "cannot be a variable's name"),
        ("--env A=$", "$$ for a dollar sign"),
        ("--timeout nan", "timeout must be a number"),
        ("--max-memory lots", "'lots' is not a size"),
        ("--mount none", "none does not exist"),
        ("--mount . --read-only", "with --read-only, use --asset"),
        ("--asset a=host.py --asset a=cli.py", "two paths are named a"),
        ("--workspace host.py", "host.py is a file"),
        ("--workspace unused --workspace-id ../a", "cannot be a workspace's id"),
        ("--workspace-id a", "goes with --workspace"),
        ("--code-tools none", "none: No such file or directory"),
        ("--code-config a=b", "takes TOOL.KEY=TEXT"),
        ("--code-config a.b:=c", "--code-config a.b: not valid JSON"),
        ("--allow-net 127.0.0.1", "takes TOOL=HOST"),
        ("--allow-net a=127.0.0.1", "has a tool named 'a'"),
        ("a.sh", "either with -c or as a file"),
    ],
)
def test_bad_options_are_named(options, message):
    assert_refused(run_cli("run", "-c", "echo ran", *options.split()), message)


def test_files_last_in_a_workspace_for_one_id(tmp_path):
    store = ["--workspace", tmp_path]
    run_cli("run", *store, "-c", "echo kept > f")
    assert (tmp_path / "default" / "home" / "f").read_text() == "kept\n"
    assert run_cli("run", *store, "-c", "cat f").stdout == "kept\n"
    assert run_cli("run", *store, "--workspace-id", "ann", "-c", "cat f").returncode == 1
    assert "quota" in run_cli("run", *store, "--quota", "1K", "-c", "seq 1000 > big").stderr
    assert "last between calls: save" in run_cli("prompt", *store).stdout


def test_mounts_are_writable_and_assets_are_not(tmp_path):
    (tmp_path / "year=2024").mkdir()
    (tmp_path / "rates.csv").write_text("7\n")
    script = "cat /data/r > /mnt/year=2024/copy; echo 8 > /data/r"
    ending = run_cli("run", "--mount", "year=2024", "--asset", "/data/r=rates.csv", "-c", script, cwd=tmp_path)
    assert "Read-only file system" in ending.stderr
    assert (tmp_path / "year=2024" / "copy").read_text() == (tmp_path / "rates.csv").read_text() == "7\n"


def test_new_makes_a_tool_that_runs_as_it_says(tmp_path):
    advice = run_cli("new", "greet", cwd=tmp_path).stdout.splitlines()[-1]
    assert run_cli(*shlex.split(advice)[1:], cwd=tmp_path).stdout == '{"message":"Hello, Ada!"}\n'
    assert_refused(run_cli("new", "greet", cwd=tmp_path), "greet: File exists")
    assert_refused(run_cli("new", "a b", cwd=tmp_path), "try 'a_b'")


def test_code_tools_get_their_own_configuration_and_hosts(tmp_path):
    app = FastAPI()
    app.get("/")(lambda: "reached")
    code = "export async function run(config) { return [config.n, await (await fetch(config.url)).json()]; }"
    folders = [tmp_path / "set" / "granted", tmp_path / "not-granted"]
    for folder in folders:
        folder.mkdir(parents=True)
        (folder / "metadata.json").write_text('{"name": "Fetch", "description": "Fetch."}')
        (folder / "tool.ts").write_text(code)
    tools = ["--code-tools", folders[0].parent, "--code-tools", folders[1]]
    config = [f"--code-config={each}" for each in ("granted.url=$URL", "granted.n:=3", "not_granted.url=$URL")]
    with served(app) as url:
        grant = ["--allow-net", f"granted={url.removeprefix('http://')}"]
        ending = run_cli("run", *tools, *config, *grant, "-c", "granted; not-granted", URL=url)
    assert (ending.returncode, ending.stdout) == (1, '[3,"reached"]\n')
    assert "net access" in ending.stderr
    assert names(*tools, "--code-read-only", "granted", "--read-only") == ["granted"]
    (folders[1] / "tool.ts").unlink()
    assert_refused(run_cli("tools", *tools), "not-granted: there is no tool.ts")


def test_a_server_that_does_not_start_is_named(tmp_path):
    ending = run_cli("run", "-c", "help", "--deny", "bad/*", *mcp_config(tmp_path, bad=["no-such-program"]))
    assert (ending.returncode, ending.stderr.count("cannot connect to the MCP server bad")) == (0, 1)
    assert "The MCP server bad is down" in ending.stdout


def test_a_crash_is_one_line_unless_verbose():
    brief = run_cli("run", *TILL, "-c", "crash").stderr
    assert "scripted-tool: crash: failed with KeyError: 'a secret'\n" in brief
    assert "Traceback" not in brief
    assert "Traceback" in run_cli("run", *TILL, "--verbose", "-c", "crash").stderr
    assert "Traceback" in run_cli("run", "--tools", "host:crash()", "--verbose", "-c", "").stderr


@pytest.mark.parametrize(
    ("encoding", "newline", "message"),
    [
        ("utf-8-sig", "\r\n", None),
        ("utf-16", "\r\n", "it is UTF-16; save it as UTF-8"),
        ("utf-32", "\n", "it is UTF-32"),
        ("utf-16-le", "\n", "NUL bytes"),
        ("cp1252", "\n", "line 2: the byte 0xE9 is not UTF-8"),
        ("utf-8", "\r", "its lines end in CR alone"),
    ],
)
def test_a_script_as_editors_save_it(tmp_path, encoding, newline, message):
    (tmp_path / "a.sh").write_text("echo a\necho é\n", encoding=encoding, newline=newline)
    ending = run_cli("run", tmp_path / "a.sh")
    if message is None:
        assert ending.stdout == "a\né\n"
    else:
        assert_refused(ending, message)


def test_an_endless_script_is_refused():
    ending = run_cli("run", "/dev/zero")
    assert (ending.returncode, "max_script_size" in ending.stderr) == (125, True)


def test_a_closed_pipe_ends_it_quietly():
    with started("run", "-c", "while :; do echo y; done") as process:
        assert process.stdout.readline() == "y\n"
        process.stdout.close()
        assert (process.wait(), process.stderr.read()) == (-signal.SIGPIPE, "")


@pytest.mark.parametrize(("redirection", "reason"), [(">&-", "Bad file descriptor"), (">/dev/full", "No space left")])
def test_a_failed_write_is_an_error(redirection, reason):
    line = ["sh", "-c", f'"$@" {redirection}', "sh", *command("run", "-c", "echo a")]
    ending = subprocess.run(line, capture_output=True, text=True)
    assert ending.returncode == 1
    assert ending.stderr.startswith(f"scripted-tool: write error: {reason}")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, getattr(signal, "SIGHUP", 1)])
@pytest.mark.posix
def test_a_signal_cancels_the_call_and_ends_the_process(number, tmp_path):
    log = tmp_path / "log"
    if signal.getsignal(number) is signal.SIG_IGN:
        pytest.skip("the tests were started with this signal ignored, which children inherit")
    with started("run", *TILL, "-c", f"hang --log '{log}'; echo after") as process:
        eventually(lambda: log.exists() and log.read_text())
        process.send_signal(number)
        stdout, stderr = process.communicate()
    assert (process.returncode, stdout, log.read_text()) == (-number, "", "cancelled")
    assert "Traceback" not in stderr
    assert stderr.endswith("noise at exit\n")


def test_a_gateway_does_not_start_itself_without_end(tmp_path):
    options = mcp_config(tmp_path, tools=[tmp_path / "missing", "serve", "--mcp-config", tmp_path / "mcp.json"])
    ending = run_cli("serve", *options)
    assert ending.returncode == 2 and "the server 'tools' reads this same file" in ending.stderr


def test_a_plain_run_imports_no_heavy_package():
    ending = run_cli("run", "-c", "echo a", PYTHONPROFILEIMPORTTIME="1")
    imported = {line.split()[-1] for line in ending.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"asyncio", "httpx", "jsonschema", "mcp", "pydantic", "uvicorn"}


def test_the_version_is_the_projects():
    project = tomllib.loads((HERE.parents[1] / "pyproject.toml").read_text())["project"]
    assert run_cli("--version").stdout == f"scripted-tool, version {project['version']}\n"
