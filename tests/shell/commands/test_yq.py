"""What `yq` refuses, where it differs on purpose, and that data survives it."""

import json
import random
from shlex import quote

import pytest

from scripted_tool import ScriptedTool, ToolDef
from shell import Shell

SHARED = "a: &a {x: 1}\nb: *a\nc:\n  <<: *a\n"
WORDS = [
    "no",
    "007",
    "1.10",
    "",
    " ",
    "a",
    ": ",
    " #",
    "\n",
    "\t",
    "'",
    '"',
    "-",
    "é",
    "\\",
    "~",
    "2024-01-05",
    "[",
    "<<",
]


def yq(arguments, text=""):
    return Shell().run(f"printf %s {quote(text)} > f; yq {arguments}")


@pytest.mark.parametrize(
    ("arguments", "text", "named"),
    [
        ("'2 * 3 + 1' f", "", "parentheses"),
        ("'.[] | .a, .b' f", "", "parentheses"),
        ("'if . then 1 end' f", "", "'if'"),
        ("add f", "[1]", "'add'"),
        ("'{a: 1}' f", "", '"a"'),
        ("'.a+1' f", "a: 1", "one key"),
        ("'$x' f", "", "strenv(x)"),
        ("'.a == 1' f", "a: 1.0", "false in yq"),
        ("'.a + 1' f", "a: 9007199254740993", "2^53"),
        ("'.b.x = 2' f", SHARED, "alias"),
        ("'.c.x = 2' f", SHARED, "alias"),
        ("-oj '.a.x = 2' f", SHARED, "alias"),
        ("ea 'select(fi == 0).a = select(fi == 1).a' f f", "a: 1", "eval-all"),
        ("-i . f f", "a: 1", "one file"),
        ("--arg a b . f", "", "--arg"),
        ("-o props f", "a: 1", "props"),
        ("-o xml f", "a: 1", "XML output"),
        ("-o csv f", '[{"a": 1}, {"b": 2}]', "column b"),
        ("f", "a: 1\na: 2", "line 2"),
        ("f", "[" * 5000, "nest"),
        ("-p json f", "1e99999", "out of range"),
        ("-p csv f", "a,b\n1\n", "line 2"),
        ("-p toml f", "a" + ".a" * 200 + " = 1", "parts"),
        ("-p xml f", '<!DOCTYPE a [<!ENTITY e "x">]><a>&e;</a>', "entity e"),
        ("-p xml f", '<!DOCTYPE a [<!ENTITY e SYSTEM "f">]><a>&e;</a>', "entity e"),
    ],
    ids=lambda text: text[:20],
)
def test_refusals_name_their_cause(arguments, text, named):
    result = yq(arguments, text)
    assert (result.stdout, result.exit_code) == ("", 1)
    assert named in result.stderr


@pytest.mark.parametrize(
    ("arguments", "text", "expected"),
    [
        ("-p csv -oj -I0 f", "a,b,c\n007,x: y,#1\n", '[{"a":"007","b":"x: y","c":"#1"}]\n'),
        ("-p json -oj .a f", '{"a": 123456789012345678901}', "123456789012345678901\n"),
        ("'.b = \"no\"' f", "a: no", 'a: no\nb: "no"\n'),
        ("-p toml .d f", "d = 2024-01-05", "2024-01-05\n"),
        ("'[.[]]' f", "a: 07\nb: 007\nc: 7.0\nd: 00", "- 07\n- 007\n- 7.0\n- 00\n"),
    ],
)
def test_values_keep_their_meaning(arguments, text, expected):
    assert yq(arguments, text).stdout == expected


def test_a_failed_edit_leaves_the_file():
    assert yq("-i '.a |= tonumber' f; cat f", "a: 1\n---\na: x\n").stdout == "a: 1\n---\na: x\n"


def test_generated_data_comes_back_from_yaml():
    chance = random.Random(1)

    def text():
        return "".join(chance.choices(WORDS, k=chance.randint(1, 3)))

    def value(depth):
        size = range(chance.randint(0, 3))
        if not depth or chance.random() < 0.3:
            return chance.choice([text(), text(), text(), None, True, 1, -2.5])
        return {text(): value(depth - 1) for _ in size} if chance.random() < 0.5 else [value(depth - 1) for _ in size]

    data = [value(3) for _ in range(200)]
    result = yq("-P f | yq | yq -o json", json.dumps(data))
    assert result.stderr == "" and json.loads(result.stdout) == data


@pytest.mark.parametrize(
    ("command", "stops"),
    [
        ("yq -n -e .a", False),
        ("yq -n 'error(\"x\")' | cat", True),
        ("x=$(yq .a missing 2> /dev/null)", True),
        ("if yq -e .a missing; then :; fi", True),
    ],
)
def test_an_error_stops_a_write_and_a_no_does_not(command, stops):
    tool = ScriptedTool.builder("t").tool(ToolDef("refund", "Writes"), lambda args: None).build()
    assert tool.execute(f"{command}; refund").calls[0].status == ("stopped" if stops else "ok")


def test_comments_keep_their_places_after_wide_characters():
    text = "a: é😀😀😀 # one\n# two\nb: 1 # three\n"
    assert yq("'.b = 2' f", text).stdout == text.replace("b: 1", "b: 2")
