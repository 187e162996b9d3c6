import re

import pytest

from scripted_tool import ScriptedTool, ToolDef
from shell import Shell
from tests.support.kit import BOOLEAN, INTEGER, NUMBER, STRING, array, echo, record, shared_lines

TOOL = (
    ScriptedTool.builder("shop")
    .tool(ToolDef("get_user", "", record("id", id=INTEGER, fields=array(STRING, minItems=2)), read_only=True), echo)
    .tool(ToolDef("refund", "", record("amount", amount=NUMBER, note=STRING, notify=BOOLEAN)), echo)
    .build()
)


@pytest.mark.parametrize(
    ("script", "status", "reason"),
    [
        ("get_usr --id 1", 127, "get_usr: command not found; did you mean get_user?"),
        ("total() { :; }; totl", 127, "did you mean total?"),
        ("gerp a", 127, "did you mean grep?"),
        ("curl example.com", 127, "curl: command not found; "),
        ("refund --ammount 5", 2, "did you mean --amount?"),
        ("refund --note n", 2, "missing --amount"),
        ('refund --note "$x"', 2, "missing --amount"),
        ('refund --ammount="$x"', 2, "unknown flag"),
        ("refund --amount $x --notfy", 2, "unknown flag"),
        ("refund --amount five $more", 2, "not a number"),
        ("get-user --id 'x'\"y\"", 2, '"xy" is not an integer'),
        ("get_user --id 1 | jq '.a |'", 2, "jq: "),
        ("jq --arg a \"$x\" '$b'", 2, "$b is not defined"),
        ("x=$(nope)", 127, "nope"),
        ('echo "${x:-$(nope)}"', 127, "nope"),
        ("cat <<E\n$(nope)\nE", 127, "nope"),
        ("a=(1 [$(nope)]=2)", 127, "nope"),
        ("[[ -n $(nope) ]]", 127, "nope"),
        ("cat <(nope)", 127, "nope"),
        ("case a in b) nope;; esac", 127, "nope"),
        ("if false; then nope; fi", 127, "nope"),
        ("false || nope", 127, "nope"),
        ("false || true && nope", 127, "nope"),
        ("nope && true", 127, "nope"),
        ("nope; echo $?", 127, "nope"),
        ("f() { nope; }; f", 127, "nope"),
        ("cmd=ls; $cmd; nope", 127, "nope"),
        ("command -v other; nope", 127, "nope"),
        ("eval x=1; refund --ammount 5", 2, "unknown flag"),
        ("seq 3 | xargs -P 4 -I{} refund --ammount {}", 2, "unknown flag"),
        ("seq 3 | xargs -n1 get_usr --id", 127, "get_user"),
        ("timeout 5 refund", 2, "missing --amount"),
        ("select x in a; do :; done", 2, "select is not supported"),
        ("x = 1", 127, "no spaces around ="),
        ("x=get_user --id 1", 127, "x=$(tool"),
        ("import json", 127, "not Python"),
        ("get_user id=1", 2, "write --id 1"),
        ('get_user id="$x"', 2, "write --id"),
    ],
)
def test_a_certain_mistake_stops_everything(script, status, reason):
    script = f"refund --amount 1; echo ran\n{script}"
    result = TOOL.execute(script)
    assert (result.exit_code, result.stdout, result.calls, result.error.kind) == (status, "", [], "check")
    assert reason in result.stderr
    assert result.stderr.startswith(("line 2: ", "line 3: "))
    assert result.stderr.endswith("nothing was run\n")
    assert TOOL.check(script).error == result.error


@pytest.mark.parametrize(
    "script",
    [
        "nope || true",
        "nope && nope2 || true",
        "x=$(nope) || true",
        "{ true; refund; } | cat || true; { true; nope; } | cat || true",
        "if nope; then :; elif ! refund --ammount 1; then :; fi",
        "while nope; do :; done; until jq -n '|' || true; do :; done",
        "inner() { nope; }; outer() { inner; }; outer || true",
        "set +e\nnope\nstatus=$?",
        "set +e; nope; if [ $? = 127 ]; then :; fi",
        "if command -v nope; then nope; fi",
        "type nope && nope; which other && other; true",
        'for c in nope; do if command -v "$c"; then nope; fi; done',
        "eval 'nope() { :; }'; nope",
        'e=eval; n=no; $e "${n}pe() { :; }"; nope',
        'n=refund; eval "$n() { :; }"; refund --any',
        "echo 'refund() { :; }' > lib; . ./lib; refund --any",
        "refund() { :; }; refund --any",
        "jq() { :; }; jq '|'",
        "f() { g; }; g() { :; }; f",
        "command_not_found_handle() { :; }; nope",
        "echo true > s; chmod +x s; ./s; PATH=$PWD:$PATH; s",
        "flags='--amount 1'; refund $flags",
        "x='n --amount 1'; refund --note $x",
        'a=(--amount 1); refund "${a[@]}"',
        'set -- n --amount 1; refund --note "$@"',
        'f=--amount; refund "$f" 1',
        'f=--amount; refund --notify "$f" 1',
        'f=amount; refund "--$f" 1',
        "e=; refund --amount $e 1",
        'x=b; get_user --id 1 --fields a "$x"',
        "get_user --id 1 --fields {a,b}",
        "touch 1; get_user --id ?",
        """j='{"id":1}'; get_user "$j"; get_user --json "$j" """,
        """echo '{"id":1}' | get_user --json -""",
        """x='--id 1'; get_user '{"id":"wrong"}' $x""",
        "echo 1 | xargs get_user --id; echo 1 | xargs -I N get_user --id N",
        "p=.; jq -n \"$p\"; o='--arg a 1'; jq -n $o '$a'",
        "refund --help; help; discover refund",
        "echo nope; : 'nope' # nope\ncat <<'E'\n$(nope)\nE",
        "```bash\r\nget_user --id 1\r\n```",
    ],
)
def test_what_is_not_certain_is_left_to_run_time(script):
    result = TOOL.execute(script)
    assert (result.error, result.exit_code) == (None, 0), result.stderr


def test_all_mistakes_are_reported_at_once_in_order():
    result = TOOL.execute("jq '|'\nrefund --ammount 1\nnope\nget_user")
    assert re.findall(r"^line (\d)", result.stderr, re.MULTILINE) == ["1", "2", "3", "4"]
    assert result.exit_code == 127


def test_a_flood_of_mistakes_is_cut_short():
    result = TOOL.execute("\n".join(f"nope{number}" for number in range(5000)))
    assert len(result.stderr.splitlines()) == 22
    assert "there may be more" in result.stderr


@pytest.mark.parametrize("script", ["get_user(id=1)", "user = get_user(id=1)", "x=$(get_user(id: 1))"])
def test_a_call_written_as_a_function_gets_a_hint(script):
    result = TOOL.execute(script)
    assert (result.exit_code, result.error.kind) == (2, "syntax")
    assert "get_user --id 1" in result.stderr


def test_empty_parentheses_get_a_hint():
    assert "write get_user, not get_user()" in TOOL.execute("get_user() | jq .").stderr


def test_check_runs_nothing():
    result = TOOL.check("refund --amount 1; echo hi; exit 3")
    assert (result.success, result.error, result.stdout, result.calls) == (True, None, "", [])


def test_no_recorded_script_is_refused_without_cause():
    for case in shared_lines("conformance/*.jsonl"):
        result = TOOL.check(case["script"])
        if not result.success:
            # The bare shell, which checks nothing, must stumble too.
            stderr = Shell().run("set -u; " * ("is never set" in result.stderr) + case["script"]).stderr
            names = re.findall(r"^line \d+: (.*): command not found", result.stderr, re.MULTILINE)
            assert names or re.search("compile error|syntax error|unbound variable", stderr), (
                case["id"],
                result.stderr,
            )
            for name in names:
                assert Shell().run(f"'{name}'").exit_code == 127, case["id"]


def test_a_hint_names_a_command_only_for_a_slip():
    tool = ScriptedTool.builder("test").build()
    for name, meant in {"gerp": "grep", "slep": "sleep", "gsed": "sed"}.items():
        assert f"did you mean {meant}?" in tool.execute(name).stderr
    for name in "cmd", "watch", "mail", "rename", "dash", "dir", "ldd", "chsh", "csplit":
        assert "did you mean" not in tool.execute(name).stderr
