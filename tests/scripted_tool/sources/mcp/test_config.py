"""The config files of the popular clients, as they write them."""

import json

import pytest

from scripted_tool.sources import mcp
from tests.support.mcp_kit import handwritten, listed, text


def endpoints(folder, name, content):
    path = folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(content)
    return {server.name: server.endpoint for server in mcp.load(path).servers}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("claude.json", '{"mcpServers": {"a": {"command": "x", "args": ["-v", 3.10], "env": {"K": "${KEY}"}}}}'),
        (
            "settings.json",
            """// VS Code
            {"editor.tabSize": 2, "mcp": {"inputs": [{"id": "key"}], "servers": {
              /* one */ "a": {"type": "stdio", "command": "x", "args": ["-v", 3.10,], "env": {"K": "${input:key}"}},
            }}}""",
        ),
        ("gemini.json", '{"mcpServers": {"a": {"command": "x", "args": ["-v", "3.10"], "env": {"K": "$KEY"}}}}'),
        ("config.toml", '[mcp_servers.a]\ncommand = "x"\nargs = ["-v", 3.10]\nenv = {K = "k3y"}\nrequired = true'),
        (
            "zed.json",
            '{"context_servers": {"a": {"command": {"path": "x", "args": ["-v", "3.10"], "env": {"K": "k3y"}}}}}',
        ),
        (
            "opencode.json",
            '{"mcp": {"a": {"type": "local", "command": ["x", "-v", "3.10"], "environment": {"K": "{env:KEY}"}}}}',
        ),
    ],
)
def test_each_client_names_the_same_server(tmp_path, monkeypatch, name, content):
    monkeypatch.setenv("KEY", "k3y")
    [server] = endpoints(tmp_path, name, content).values()
    assert (server.command, server.args, server.env) == ("x", ["-v", "3.10"], {"K": "k3y"})


def test_a_projects_servers_are_those_of_the_working_directory(tmp_path, monkeypatch):
    (tmp_path / "app/src").mkdir(parents=True)
    here = {"mcpServers": {"own": {"command": "mine"}}, "disabledMcpServers": ["off"]}
    projects = {str(tmp_path / "app"): here, "/elsewhere": {"mcpServers": {"far": {"command": "x"}}}}
    users = {name: {"command": "x"} for name in ("own", "off", "all")}
    monkeypatch.chdir(tmp_path / "app/src")
    found = endpoints(tmp_path, ".claude.json", json.dumps({"mcpServers": users, "projects": projects}))
    assert {name: each.command for name, each in found.items()} == {"own": "mine", "all": "x"}
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match=r"run in one of them: .*app, .elsewhere"):
        mcp.load({"projects": projects})


def test_variables_are_filled_in_and_other_dollars_are_text(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", "/home/me")
    monkeypatch.setenv("USERPROFILE", "/home/me")
    (tmp_path / ".env").write_bytes(b'\xef\xbb\xbfFILED="a b"\r\n# note\r\nOWN=overridden\r\n')
    args = ["${workspaceFolder}/x", "${userHome}", "H:${OWN}", "$HOME/y", "echo $HOME", "${FILED}"]
    entry = {"command": "x", "args": args, "env": {"OWN": "pa$SW0RD"}, "envFile": "${workspaceFolder}/.env"}
    server = endpoints(tmp_path, ".vscode/mcp.json", json.dumps({"servers": {"a": entry}}))["a"]
    assert server.args == [f"{tmp_path}/x", "/home/me", "H:pa$SW0RD", "/home/me/y", "echo $HOME", "a b"]
    assert server.env == {"FILED": "a b", "OWN": "pa$SW0RD"}


def test_codex_takes_headers_from_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("KEY", "k3y")
    content = """[mcp_servers.a]
    url = "https://example.com/mcp"
    bearer_token_env_var = "KEY"
    http_headers = {X-Region = "eu"}
    env_http_headers = {X-Key = "KEY"}"""
    server = endpoints(tmp_path, "config.toml", content)["a"]
    assert (server.headers, server.auth) == ({"X-Region": "eu", "X-Key": "k3y", "Authorization": "Bearer k3y"}, None)


@pytest.fixture(scope="module")
def files_url():
    with handwritten(lambda _: text(""), [listed("get_file"), listed("delete-file"), listed("list.files")]) as server:
        yield server.url


@pytest.mark.parametrize(
    ("entry", "top"),
    [
        ({"disabledTools": ["delete-file", "list.files"]}, {}),
        ({"excludeTools": ["Delete_File", "list_files"]}, {}),
        ({"includeTools": ["get_file(path)", "delete-file"], "excludeTools": ["delete-file"]}, {}),
        ({"enabled_tools": ["get_file", "list.files"], "disabled_tools": ["list.files"]}, {}),
        ({"tools": ["get_*"]}, {}),
        (
            {"tools": {"delete-file": {"enabled": False}, "list.files": False, "get_file": {"approval_mode": "auto"}}},
            {},
        ),
        ({"tools": ["*"]}, {"excludeTools": ["files__delete-file", "list.files"]}),
        ({}, {"tools": {"exclude": ["mcp_files_delete-file", "list.*"]}}),
        ({}, {"tools": {"files_delete*": False}, "permission": {"files_list*": "deny"}}),
        ({}, {"permissions": {"deny": ["Bash(rm:*)", "mcp__files__delete-file", "mcp__files__list.files"]}}),
        ({}, {"permissions": {"deny": ["Mcp(files:delete-file)", "mcp__files__lst_files"]}}),
        ({}, {"permission": {"files_delete*": {"*": "deny"}}, "Disabled_Tools": ["files.list.files"]}),
        ({}, {"disallowedTools": ["mcp__files__delete-file,mcp__files__list.files"]}),
        ({}, {"includeTools": ["get_file"]}),
        ({}, {"agent": {"profiles": {"write": {"context_servers": {"files": {"tools": {"[dl]*": False}}}}}}}),
    ],
)
def test_a_setting_that_narrows_the_tools_is_obeyed(files_url, entry, top):
    with mcp.load({"mcpServers": {"files": {"url": files_url, **entry}}, **top}) as servers:
        assert [tool.definition.name for tool in servers] == ["get_file"]


def test_a_slip_in_a_list_of_tools_to_turn_off_still_turns_the_tool_off(files_url, caplog):
    entry = {"url": files_url, "disabledTools": ["delete-fiel", "list.files", "move_file"]}
    with mcp.load({"mcpServers": {"files": entry}}) as servers:
        assert [tool.definition.name for tool in servers] == ["get_file"]
    assert caplog.messages == [
        "MCP server 'files': 'delete-fiel' is turned off, but it has no such tool, so 'delete-file' is off instead",
        "MCP server 'files': 'move_file' is turned off, but it has no such tool",
    ]


def test_a_slip_in_a_tools_own_switch_is_refused(files_url):
    with pytest.raises(ValueError, match="unsupported key 'enable'"):
        mcp.load({"mcpServers": {"files": {"url": files_url, "tools": {"delete-file": {"enable": False}}}}})


def test_an_empty_list_allows_no_tool(files_url):
    with mcp.load({"mcpServers": {"files": {"url": files_url, "includeTools": []}}}) as servers:
        assert list(servers) == []


@pytest.mark.parametrize(
    "top",
    [
        {"mcp": {"excluded": ["b"]}},
        {"mcp": {"allowed": ["a"]}},
        {"mcp.excluded": ["B"]},
        {"disabledMcpjsonServers": ["b"]},
        {"deniedMcpServers": [{"serverName": "b"}]},
        {"permissions": {"deny": ["mcp__b"]}},
    ],
)
def test_a_setting_that_turns_a_server_off_is_obeyed(top):
    servers = mcp.load({"mcpServers": {"a": {"command": "x"}, "b": {"command": "y"}}, **top}).servers
    assert [server.name for server in servers] == ["a"]


def test_a_missing_variable_or_a_new_key_costs_no_other_server(caplog):
    entries = {"a": {"command": "x", "icon": "a.png"}, "b": {"command": "y", "env": {"K": "${UNSET_NAME}"}}}
    servers = mcp.load({"mcpServers": entries})
    assert ([server.name for server in servers.servers], list(servers.down)) == (["a"], ["b"])
    assert "ignored the key 'icon'" in caplog.text and "UNSET_NAME is not set" in caplog.text


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('{"command": "x", "Args": []}', "server 'a': unsupported key 'Args'; is it 'args'"),
        ('{"command": "x", "args": "-v"}', "`args` must be a list"),
        ('{"command": "x", "disabled": "false"}', "`disabled` must be true or false"),
        ('{"command": "uvx mcp-server-time"}', "put its arguments in `args`"),
        ('{"command": "x", "url": "http://127.0.0.1"}', "needs either `command` or `url`"),
        ('{"url": "http://127.0.0.1", "headers": {"A": "b\\u00a0c"}}', "the header 'A' holds U.00A0"),
        ('{"url": "127.0.0.1:80"}', "must start with http"),
        ('{"command": "x", "env": {"A": "${UNSET_NAME}"}}', "UNSET_NAME is not set"),
        ('{"command": "x", "env": {"A": "$UNSET_NAME"}}', "UNSET_NAME is not set"),
        ('{"command": "x", "env": {"A": "${input:api-key}"}}', "set the environment variable API_KEY"),
        ('{"command": "x", "envFile": "absent.env"}', "absent.env is missing"),
        ('{"command": "x", "toolFilter": {"block": ["rm"]}}', "unsupported key 'toolFilter'"),
        ('{"command": "x", "disabledTools": "rm"}', "`disabledTools` must be a list"),
        ('{"command": "x", "tools": {"exclude": ["rm"]}}', "`tools.exclude` must be an object"),
        ('{"command": "x"}, "a": {"command": "y"}', 'Duplicate key "a"'),
        ('{"command": "x" "args": []}', "not valid JSON: line 1 .* column 3"),
    ],
)
def test_a_mistake_in_a_config_file_is_named(tmp_path, entry, message):
    (tmp_path / "mcp.json").write_text(f'{{"mcpServers": {{"a": {entry}}}}}')
    with pytest.raises(ValueError, match=f"mcp.json: .*{message}"):
        mcp.load(tmp_path / "mcp.json")


def test_a_config_needs_its_top_level_key():
    with pytest.raises(ValueError, match='expected one "mcpServers"'):
        mcp.load({"a": {"command": "x"}})
