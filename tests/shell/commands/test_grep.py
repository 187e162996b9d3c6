import random

import pytest

from shell import Limits, Shell
from shell.commands.grep import matchers


@pytest.mark.parametrize("flags", ["", "-w", "-x", "-i", "-ob", "-owi", "-v"])
def test_a_set_of_texts_agrees_with_an_expression(monkeypatch, flags):
    choose = random.Random(1)
    texts, lines = (
        "\n".join("".join(choose.choices("abAé_ ", k=choose.randint(3, most))) for _ in range(99)) for most in (4, 7)
    )
    script = f"grep {flags} -F '{texts}' <<< '{lines}'"
    from_set = Shell().run(script).stdout
    monkeypatch.setattr(matchers, "_MANY_TEXTS", 1000)
    assert from_set
    assert from_set == Shell().run(script).stdout


def test_lists_of_texts_may_be_longer_than_any_expression():
    assert Shell().run("seq 100000 150000 > ids; seq 149990 150100 | grep -cFf ids").stdout == "11\n"


def test_backtracking_ends_at_the_deadline():
    result = Shell(limits=Limits(timeout=0.2)).run(rf"echo first; echo {'a' * 80}b! | grep -E '(a|aa)+\1b$'")
    assert (result.stdout, result.error.kind) == ("first\n", "timeout")


@pytest.mark.parametrize(
    "script", ["yes | grep -B 999999999 n", "seq 9000 | grep -H --label=$(printf %9000s | tr ' ' x) ."]
)
def test_memory_is_charged(script):
    result = Shell(limits=Limits(max_memory=4_000_000)).run(f"{script} > /dev/null")
    assert "max_memory" in result.error.message


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("grep -E '(a' <<< a", "grep: Unmatched ( or \\("),
        ("grep -P '(?C1)' <<< a", "unsupported group '(?C'"),
        ("grep --pcre2 a", "unsupported option '--pcre2'"),
        ("grep --color=red a", "invalid argument 'red'"),
        ("grep a missing", "grep: missing: No such file or directory"),
        ("grep -E '(a{2000}){2000}' <<< a", "too big"),
    ],
)
def test_errors_name_the_cause(command, message):
    result = Shell().run(command)
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_match_in_binary_input_is_reported_on_stderr():
    result = Shell().run(r"printf 'a\0\n' | grep a")
    assert (result.stdout, result.stderr) == ("", "grep: (standard input): binary file matches\n")
