"""What the model reads."""

import re

import pytest

from scripted_tool import Limits, ScriptedTool, ToolDef, ToolError
from tests.support.kit import echo


def fail(_):
    raise ToolError("out of stock")


BUILDER = (
    ScriptedTool.builder("test")
    .tool(ToolDef("look", "", read_only=True), echo)
    .tool(ToolDef("refund", ""), lambda _: None)
    .tool(ToolDef("order", ""), fail)
)
TOOL = BUILDER.build()


def test_stdout_alone_when_all_went_well():
    assert TOOL.execute("refund --id 1; echo done").text() == "done\n"


def test_a_failure_lists_what_failed_and_what_took_effect():
    assert TOOL.execute("look\nrefund --id 1\nfor n in 1 2; do order; done").text() == (
        "{}\n"
        "[stderr]\norder: out of stock\norder: out of stock\n"
        "[exit code 1]\n"
        "[2 calls failed]\nline 3: order {} -> error: out of stock (2 times)\n"
        '[1 call already took effect; do not repeat]\nline 2: refund {"id":"1"}\n'
    )


def test_a_failed_call_shows_even_if_the_script_hides_it():
    result = TOOL.execute("order 2>/dev/null || true")
    assert result.success
    assert "out of stock" in result.text()


def test_stderr_shows_even_with_exit_code_0():
    assert "No such file" in TOOL.execute("cat absent; true").text()


@pytest.mark.parametrize("limit", [200, 1000, None])
def test_truncation_is_honest(limit):
    result = TOOL.execute("seq 100000")
    text = result.text(limit)
    head, cut, total, tail = re.fullmatch(r"(.*)\n\[… ([\d,]+) of ([\d,]+) .*jq.*…\]\n(.*)", text, re.DOTALL).groups()
    assert len(text) <= (limit or 16_000)
    assert result.stdout.startswith(f"{head}\n") and result.stdout.endswith(f"\n{tail}")
    assert len(head) + int(cut.replace(",", "")) + len(tail) == int(total.replace(",", "")) == len(result.stdout)


def test_no_amount_of_output_crowds_out_the_writes():
    script = "seq 50000; seq 50000 >&2; for n in {1..200}; do refund --id $n; done"
    result = TOOL.execute(script, limits=Limits(max_write_calls=100))
    text = result.text()
    assert len(text) <= 16_000
    assert "max_write_calls" in text
    assert re.findall(r'refund {"id":"(\d+)"}', text) == [str(number) for number in range(1, 101)]
    assert all(len(result.text(limit)) <= limit for limit in range(200, 900, 7))


def test_bytes_that_are_not_utf8_can_be_sent_on():
    assert "refund" in TOOL.execute("refund --id $'\\xff'; false").text().encode().decode()


def test_the_builder_sets_the_limit():
    tool = ScriptedTool.builder("test").text_limit(300).build()
    assert len(tool.execute("seq 1000").text()) <= 300


def test_a_long_value_does_not_hide_which_write_it_was():
    script = """for n in {1..100}; do refund --note "$(seq -s ' ' 300)" --id $n; done; seq 50000; seq 9999 >&2; false"""
    assert re.findall(r'"id":"(\d+)"', TOOL.execute(script).text()) == [str(number) for number in range(1, 101)]


def test_a_cut_warns_against_repeating_writes():
    assert "do not repeat" in TOOL.execute("refund; seq 50000").text()
    assert "do not repeat" not in TOOL.execute("look; seq 50000").text()


def test_a_write_whose_result_is_not_json_still_took_effect():
    tool = ScriptedTool.builder("test").tool(ToolDef("pay", ""), lambda _: object()).build()
    assert "[1 call already took effect; do not repeat]" in tool.execute("pay").text()
