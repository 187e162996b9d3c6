"""Loading and calling code tools, with real Deno."""

import json
import logging

import pytest

from scripted_tool import ScriptedTool, Workspace
from scripted_tool.sources import deno
from tests.support.deno_kit import code_tool
from tests.support.kit import INTEGER, STRING, array, both_entries, record, run

ECHO = "export async function run(config, inputs) { return { config, inputs }; }"
SECRET = 'hunter2 "&/ key'


def folder(path, code=ECHO, entry="tool.ts", **metadata):
    path.mkdir(parents=True)
    (path / "metadata.json").write_text(json.dumps({"name": "Display Name", "description": "A tool.", **metadata}))
    (path / entry).write_text(code)
    return path


def built(tools):
    return ScriptedTool.builder("test").tools(tools).build()


@both_entries
def test_a_folder_is_a_command_with_typed_flags(entry, tmp_path):
    parameters = record("n", n=INTEGER, tags=array(STRING))
    configurations = record("key", key=STRING, level={"type": "integer", "default": 3})
    path = folder(tmp_path / "my-tool", parameters=parameters, configurations=configurations)
    tool = built(deno.load(path, config={"key": "k"}))
    output = run(entry, tool, "my-tool --n 2 --tags a b").stdout
    assert output == '{"config":{"level":3,"key":"k"},"inputs":{"n":2,"tags":["a","b"]}}\n'
    assert run(entry, tool, "my-tool --n two").exit_code == 2


def test_inputs_are_data():
    text = '"); throw 1; // ` ${1} \\ </script> \u2028 é😀\n' * 9000
    tool = code_tool("return inputs", parameters=record(text=STRING, id=INTEGER))
    given = {"text": text, "id": 2**70 + 1}
    assert json.loads(tool.execute("t --json - < f", workspace=Workspace({"f": json.dumps(given)})).stdout) == given


@pytest.mark.parametrize(
    ("body", "output"),
    [
        ("return 'a\\nb'", '"a\\nb"\n'),
        ("return null", "null\n"),
        ("", ""),
        ("return [new Map([['a', new Set([1n])]])]", '[{"a":[1]}]\n'),
        ("setInterval(() => {}, 9); return 1", "1\n"),
    ],
)
def test_results_are_json(body, output):
    assert code_tool(body).execute("t").text() == output


def test_inline_code_has_several_files_and_need_not_export():
    files = {
        "src/main.ts": "import { n } from '../lib.ts'; function run() { return n; }",
        "lib.ts": "export const n = 4",
    }
    assert built([deno.inline("t", files, "src/main.ts")]).execute("t").stdout == "4\n"
    for names, message in ((["../x.ts"], "must be relative"), (["x.ts", "y.ts"], "not among the files")):
        with pytest.raises(ValueError, match=message):
            deno.inline("t", dict.fromkeys(names, ""))


def test_ways_of_giving_source_that_people_guess(tmp_path, monkeypatch):
    assert built(deno.inline("t", {"main.ts": "const run = () => 1"})).execute("t").stdout == "1\n"
    for arguments in (({"main.ts": ECHO}, "main.ts"), ("t", {"tool.ts": tmp_path})):
        with pytest.raises(TypeError, match="write inline"):
            deno.inline(*arguments)
    monkeypatch.setenv("HOME", str(tmp_path))
    path = folder(tmp_path / "a")
    assert deno.load("~/a")[0].definition.name == "a"
    with pytest.raises(ValueError, match="name the tool's folder"):
        deno.load(path / "tool.ts")


@pytest.mark.parametrize("read_only", ["bb", ["bb"], {"aa": False, "bb": True}])
def test_read_only_marks_only_the_tools_meant(read_only, tmp_path):
    folder(tmp_path / "aa")
    folder(tmp_path / "bb")
    assert [tool.definition.read_only for tool in deno.load(tmp_path, read_only=read_only)] == [False, True]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("throw new Error('no such city')", "t: no such city\n"),
        ("throw 'plain'", "t: plain\n"),
        ("Promise.reject(new Error('late')); return 1", "t: late\n"),
        ("return (", "at tool.ts:2"),
        ("Deno.exit(0)", "no result"),
        ("await new Promise(() => {})", "no result"),
        ("await Deno.readTextFile(Deno.env.get('SHINKAI_HOME') + '/x')", "'/home/user/x'"),
    ],
)
def test_a_failure_is_a_failed_call(body, message):
    result = code_tool(body).execute("t")
    assert (result.stdout, result.exit_code, result.calls[0].status) == ("", 1, "error")
    assert message in result.stderr


def test_the_console_goes_to_the_log_and_the_configuration_nowhere(tmp_path, caplog):
    body = """console.log("hello", config); console.error(encodeURIComponent(config.key));
    Deno.stdout.writeSync(new TextEncoder().encode("raw"));
    if (inputs.fail) throw new Error(`bad key ${config.key}`);
    return 1"""
    tool, workspace = code_tool(body, config={"key": SECRET}), Workspace(storage=tmp_path)
    with caplog.at_level(logging.INFO):
        result = tool.execute("t; t --fail yes; t --help >&2; env >&2", workspace=workspace)
    assert result.stdout == "1\n" and "t: bad key [hidden]\n" in result.stderr and "hello" not in result.stderr
    log = workspace.logs()[0].read_text()
    console = next(event for event in map(json.loads, log.splitlines()) if event["event"] == "console")
    assert console["tool"] == "t" and console["text"].startswith("hello") and console["text"].endswith("[hidden]\nraw")
    assert "t: hello" in caplog.text
    assert "hunter2" not in log + caplog.text + repr(result) + repr(tool.tools) + tool.help()


@pytest.mark.parametrize("middle", ["'\"`\\", "é\t!*()~ ", "\x01\x7f😀", "\n", "%25\\\\"])
def test_a_secret_is_hidden_however_a_string_or_a_url_escapes_it(middle):
    body = """const { key } = config, url = new URL(`http://a/?k=${key}`);
    const forms = [key, Deno.inspect(config), JSON.stringify(key), encodeURI(key), new URLSearchParams(config), url];
    throw forms.join(" ")"""
    result = code_tool(body, config={"key": f"hunter{middle}hunter"}).execute("t")
    assert result.stderr.count("[hidden]") >= 6 and "hunter" not in result.text()


def test_a_secret_is_not_shown_in_part_where_text_is_cut(tmp_path):
    body = "const text = config.key.repeat(9999); console.log(text); throw new Error(text)"
    workspace = Workspace(storage=tmp_path)
    result = code_tool(body, config={"key": "z" * 22 + "q"}).execute("t", workspace=workspace)
    assert "[hidden]" in result.stderr and "zz" not in result.stderr + workspace.logs()[0].read_text().split("\n", 1)[1]


@pytest.mark.parametrize(
    "declared",
    [
        record("token", token={"type": "integer"}),
        [{"BasicConfig": {"key_name": "token", "required": True, "type": "integer", "key_value": None}}],
        [{"name": "token", "required": True, "type": "integer"}],
    ],
)
def test_configuration_is_validated(declared, tmp_path):
    path = folder(tmp_path / "t", configurations=declared)
    with pytest.raises(ValueError, match="t: its configuration is incomplete: 'token' is a required"):
        deno.load(path)
    with pytest.raises(ValueError, match="is it 'token'"):
        deno.load(path, {"tokn": 1})
    assert deno.load(tmp_path, {"t": {"token": SECRET}}).refused == {
        "t": "its configuration 'token' breaks the rule `type: \"integer\"`"
    }
    assert len(deno.load(path, {"token": 1})) == 1


def test_unusable_tools_are_refused_by_name_and_the_rest_load(tmp_path):
    folder(tmp_path / "good", oauth=None, sqlTables=[], tools=[], author="someone", configurations=[])
    folder(tmp_path / "python", entry="tool.py")
    folder(tmp_path / "oauth", oauth=[{"name": "a"}])
    folder(tmp_path / "sql", sqlTables=[{"name": "a"}])
    folder(tmp_path / "calls", tools=["local:::a"])
    folder(tmp_path / "imports", 'import {\n  a,\n} from "./shinkai-local-tools.ts";')
    folder(tmp_path / "npm", "import a from 'npm:a';")
    folder(tmp_path / "typo", Parameters={})
    folder(tmp_path / "schema", parameters={"type": "objet"})
    folder(tmp_path / "cased", entry="Tool.ts")
    (folder(tmp_path / "broken") / "metadata.json").write_text("{,}")
    (folder(tmp_path / "linked", entry="other.ts") / "tool.ts").symlink_to(tmp_path / "good/tool.ts")
    (tmp_path / "notes").mkdir()
    tools = deno.load(tmp_path)
    reasons = {
        "python": "Python",
        "oauth": "OAuth",
        "sql": "SQL tables",
        "calls": "other tools",
        "imports": "other tools",
        "npm": "npm",
        "typo": "'parameters'?",
        "schema": "objet",
        "cased": "rename Tool.ts",
        "linked": "a link",
        "broken": "line 1, column 2",
    }
    assert tools.refused.keys() == reasons.keys()
    assert all(reason in tools.refused[name] for name, reason in reasons.items()), tools.refused
    assert built(tools).execute("good | jq -c .inputs").stdout == "{}\n"


def test_metadata_that_no_call_uses_refuses_no_tool(tmp_path, caplog):
    odd = {
        "snake": {"sql_tables": [], "sql_queries": []},
        "any": {"result": record(data={"type": "any"}), "parameters": record(x={"type": "any", "required": False})},
        "null": {"result": {"type": "object", "properties": None}, "parameters": {"type": "object", "required": None}},
        "text": {"result": "a string", "keywords": "a, b", "description": ["A", "tool"]},
        "mixed": {"keywords": ["a", 1, None], "results": {"type": "object"}},
        "twice": {},
    }
    for name, metadata in odd.items():
        folder(tmp_path / name, **metadata)
    (tmp_path / "twice/metadata.json").write_text('{"author": "a", "author": "b"}')
    tools = deno.load(tmp_path)
    assert tools.refused == {} and "is it 'result'?" in caplog.text
    assert {tool.definition.name: tool.definition.tags for tool in tools}["text"] == ("a", "b")


def test_a_default_takes_the_type_of_its_setting(tmp_path):
    given = {"a": ("number", "10"), "b": ("boolean", "false"), "c": ("string", 1), "d": ("number", "")}
    settings = {name: {"type": kind, "default": default} for name, (kind, default) in given.items()}
    tool = built(deno.load(folder(tmp_path / "t", configurations=record(**settings))))
    assert tool.execute("t | jq -c .config").text() == '{"a":10,"b":false,"c":"1"}\n'


def test_each_tool_of_a_folder_gets_only_its_own_settings(tmp_path):
    folder(tmp_path / "a-b")
    folder(tmp_path / "c")
    tool = built(deno.load(tmp_path, {"a_b": {"key": 1}}, read_only=["c"]))
    assert tool.execute("{ a-b; c; } | jq -c .config").stdout == '{"key":1}\n{}\n'
    assert [each.read_only for each in tool.registered_tools()] == [False, True]
    with pytest.raises(ValueError, match=r"no 'key' among: a-b, c; write config={'a-b': "):
        deno.load(tmp_path, {"key": 1})
    with pytest.raises(TypeError, match="mapping from each tool's name"):
        deno.load(tmp_path, allow_net=["127.0.0.1"])


def test_files_as_windows_saves_them(tmp_path):
    path = deno.scaffold(tmp_path / "greet")
    for file in path.iterdir():
        file.write_text(file.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert built(deno.load(path)).execute("greet --name Bo").stdout == '{"message":"Hello, Bo!"}\n'


def test_a_scaffold_works_and_never_overwrites(tmp_path):
    path = deno.scaffold(tmp_path / "tools/greet")
    result = built(deno.load(tmp_path / "tools")).execute("greet --name Bo | jq -r .message; cat greeting.txt")
    assert result.text() == "Hello, Bo!\n" * 2
    (path / "tool.ts").write_text("mine")
    with pytest.raises(FileExistsError):
        deno.scaffold(path)
    assert (path / "tool.ts").read_text() == "mine"
    with pytest.raises(ValueError, match="built-in command"):
        deno.scaffold(tmp_path / "echo")
