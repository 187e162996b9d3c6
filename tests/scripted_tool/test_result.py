"""What the model reads."""

import random
import re
import uuid

import pytest

from scripted_tool import Limits, ScriptedTool, ScriptResult, ToolCall, ToolDef, ToolError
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


def test_a_failure_lists_what_failed_and_what_ran():
    assert TOOL.execute("look\nrefund --id 1\nfor n in 1 2; do order || false; done").text() == (
        "{}\n"
        "[exit code 1]\n"
        "[2 calls failed]\nline 3: order {} -> error: out of stock (2 times)\n"
        '[1 write ran; do not repeat]\nline 2: refund {"id":"1"}\n'
    )


def test_a_failed_call_shows_even_if_the_script_hides_it():
    result = TOOL.execute("order 2>/dev/null || true")
    assert result.success
    assert "out of stock" in result.text()


def test_repeated_errors_fold():
    script = "for n in {1..50}; do cat absent; cat f$n; echo $n >&2; echo 'n: 1' >&2; done; seq 9 | jq .a"
    lines = TOOL.execute(script).text().splitlines()
    assert [line for line in lines if line.startswith(("cat", "jq", "[…"))] == [
        "cat: absent: No such file or directory (50 times)",
        *(f"cat: f{n}: No such file or directory" for n in range(1, 6)),
        "[… 45 more like it …]",
        'jq: error (at <stdin>:1): Cannot index number with string ("a") (9 times)',
    ]
    assert lines.count("n: 1") == 50


@pytest.mark.parametrize("reason", ["sold out", "sold out, " + "and so on " * 30, "sold out\nsince May"])
@pytest.mark.parametrize("limit", [1000, None])
def test_why_a_call_failed_is_told_once_and_whole(reason, limit):
    def sold_out(_):
        raise ToolError(reason)

    tool = ScriptedTool.builder("test").tool(ToolDef("buy", ""), sold_out).build()
    text = tool.execute("buy --id 7").text(limit)
    assert text.count("sold out") == 1 and reason.strip() in text and 'buy {"id":"7"}' in text


def test_reasons_stay_on_stderr_if_the_list_has_no_room_for_them():
    calls = [write({"id": n}, f"no item {n}", "error", "none") for n in range(500)]
    stderr = "".join(f"refund: {call.output}\n" for call in calls)
    assert "no item 4\n[… 495 more like it …]" in ScriptResult("", stderr, 1, calls=calls).text(1000)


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
    assert re.findall(r'  {"id":"(\d+)"}', text) == [str(number) for number in range(1, 101)]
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


def test_a_write_whose_result_is_not_json_still_ran():
    tool = ScriptedTool.builder("test").tool(ToolDef("pay", ""), lambda _: object()).build()
    assert "[1 write ran; do not repeat]" in tool.execute("pay").text()


def write(params, output="", status="ok", effect="done", name="refund", line=1):
    return ToolCall(name, params, line, status=status, output=output, effect=effect)


def text_of(calls, limit=None, stdout="", notes=()):
    return ScriptResult(stdout, "", 1, calls=calls, notes=list(notes)).text(limit)


def test_each_call_is_listed_once_under_a_heading_that_is_true():
    calls = [
        write({"n": 1}, '{\n  "id": "re_1"\n}\n', name="a"),
        write({"n": 2}, "not JSON", "error", "done", name="b"),
        write({"n": 3}, "failed with KeyError", "error", "unknown", name="c"),
        write({"n": 4}, "no answer", "unknown", "unknown", name="d"),
        ToolCall("e", {"n": 5}, 1, read_only=True, status="unknown", output="no answer"),
        write({"n": 6}, "", "stopped", "none", name="f"),
        write({"n": 7}, "too much", "denied", "none", name="g"),
        ToolCall("h", {"n": 8}, 1, read_only=True, status="ok"),
    ]
    assert text_of(calls).splitlines() == [
        "[exit code 1]",
        "[2 calls failed]",
        'line 1: e {"n":5} -> no answer',
        'line 1: g {"n":7} -> denied: too much',
        "[1 call not made]",
        'line 1: f {"n":6}',
        "[2 writes may have taken effect; check before repeating]",
        'line 1: c {"n":3} -> error: failed with KeyError',
        'line 1: d {"n":4} -> no answer',
        "[2 writes ran; do not repeat]",
        'line 1: a {"n":1} -> { "id": "re_1" }',
        'line 1: b {"n":2} -> error: not JSON',
    ]


def test_a_batch_says_once_what_is_common():
    calls = [write({"body": {"id": n, "currency": "usd"}}, f"re_{n}\n") for n in (7, 9)]
    calls += [write({"to": to}, "sent", name="mail", line=line) for line, to in ((2, "al"), (3, "bo"))]
    calls += [write({}, f"cart_{n}", name="create", line=4) for n in (1, 2)]
    assert text_of(calls).splitlines()[2:] == [
        'line 1: refund {"body":{"currency":"usd"}}, 2 calls:',
        '  {"body":{"id":7}} -> re_7',
        '  {"body":{"id":9}} -> re_9',
        "lines 2, 3: mail, 2 calls, each -> sent:",
        '  line 2: {"to":"al"}',
        '  line 3: {"to":"bo"}',
        "line 4: create, 2 calls:",
        "  {} -> cart_1",
        "  {} -> cart_2",
    ]


@pytest.mark.parametrize(
    "around",
    [
        lambda word: "https://example.com/" + "folder/" * 200 + word,
        lambda word: "lorem ipsum " * 500 + word + " dolor sit" * 500,
        lambda word: [*["same"] * 39, word, *["same"] * 60],
        lambda word: {**{f"key{n}": "same" for n in range(200)}, "a": {"b": [{"c": "x" * 500, "d": word}]}},
    ],
)
@pytest.mark.parametrize("limit", [400, None])
def test_a_difference_shows_wherever_it_is_even_between_lists(around, limit):
    calls = [write({"v": around("order17")}, status="error", effect="none")]
    calls += [write({"v": around(word)}) for word in ("order18", "order19")]
    failed, ran = text_of(calls, limit).split("2 writes ran")
    assert "order18" in ran and "order19" in ran
    assert "order17" in failed or (limit and "1 not shown" in failed)


def test_results_give_way_then_what_is_common_and_last_what_tells_calls_apart():
    ids = random.Random(1).sample(range(10_000, 99_999), 100)
    calls = [write({"note": "Sorry for the delay, here is your money back", "id": n}, f"created {-n}") for n in ids]
    stages = []
    for limit in range(4000, 199, -40):
        text = text_of(calls, limit)
        stages.append(("created" in text, "Sorry" in text, all(str(n) in text for n in ids)))
    assert list(dict.fromkeys(stages)) == [
        (True, True, True),
        (False, True, True),
        (False, False, True),
        (False, False, False),
    ]


@pytest.mark.parametrize("limit", [200, 1000, 5000, 16_000])
def test_a_thousand_writes_are_each_shown_or_counted(limit):
    rng = random.Random(2)
    ids = [str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(1000)]
    text = text_of([write({"amount": n, "id": each}, "ok") for n, each in enumerate(ids)], limit, "x\n" * 50_000)
    starts = re.findall(r'"([0-9a-f]{8})', text)
    left_out = sum(map(int, re.findall(r"(\d+) not shown", text)))
    assert len(text) <= limit and len(starts) + left_out == 1000
    assert starts[-1] == ids[-1][:8]
    assert (left_out == 0) == (limit == 16_000)


def test_ids_that_count_up_fit_any_limit():
    calls = [write({"id": n}) for n in range(1, 1001) if n != 400]
    assert text_of(calls, 200).endswith("line 1: refund, 999 calls, by id: 1 to 399,401 to 1000\n")


def varied(rng, value):
    """A copy with one small change, at any depth."""
    if isinstance(value, dict) and value and rng.random() < 0.9:
        key = rng.choice(list(value))
        rest = {other: item for other, item in value.items() if other != key}
        return rest if rng.random() < 0.05 else {**value, key: varied(rng, value[key])}
    if isinstance(value, list) and value:
        index = rng.randrange(len(value))
        return [*value[:index], varied(rng, value[index]), *value[index + 1 :]]
    if isinstance(value, str):
        index = rng.randint(0, len(value))
        return (
            value[:index]
            + rng.choice(["", "a", "b", " ", "\n", "\udcfe", "\udcff"])
            + value[index + rng.randrange(2) :]
        )
    if isinstance(value, dict):
        return {**value, rng.choice("xyz"): 0}
    return rng.choice([0, 1, "1", 1.5, None, [], {}, 10**90, 10**90 + 1])


@pytest.mark.parametrize("seed", range(30))
def test_distinct_calls_stay_distinguishable(seed):
    rng = random.Random(seed)
    shapes = {
        "text": "ab " * 200,
        "word": "a" * 500,
        "list": [0] * 100,
        "wide": {f"k{n}": 0 for n in range(30)},
        "deep": {"a": {"b": [{"c": "a" * 200, "d": 0}] * 3}},
    }
    family = [dict(rng.sample(list(shapes.items()), rng.randint(1, 3)))]
    for _ in range(rng.choice([3, 20, 60])):
        family.append(varied(rng, rng.choice([family[0], rng.choice(family)])))
    calls = [write(params) for params in {repr(params): params for params in family}.values()]
    for limit in (200, 600, 1500, 4000, 100_000):
        text = text_of(calls, limit)
        assert len(text.encode().decode()) <= limit
        # Calls that looked alike would share an entry.
        assert " times)" not in text
    rows = text.splitlines()[3:]
    assert len(set(rows)) == len(calls) or len(calls) == 1


def test_notes_end_a_successful_run():
    assert ScriptResult("done", "", 0, notes=["f was kept"]).text() == "done\n[note] f was kept\n"
    assert ScriptResult("", "", 0, notes=["a", "b", "a"]).text() == "[note] a\n[note] b\n"


@pytest.mark.parametrize("exit_code", [0, 1])
@pytest.mark.parametrize("limit", [200, 300, 16_000])
def test_notes_survive_cutting(exit_code, limit):
    note = "/work/report.json was kept, since the command failed"
    calls = [write({"id": 3 * n}) for n in range(500)]
    text = ScriptResult("x\n" * 50_000, "", exit_code, calls=calls, notes=[note]).text(limit)
    assert len(text) <= limit and text.endswith(f"\n[note] {note}\n") and "do not repeat" in text


def test_every_heading_fits_the_smallest_limit():
    endings = [("error", "none"), ("stopped", "none"), ("unknown", "unknown"), ("ok", "done")]
    calls = [write({"id": 3 * n}, "why", *endings[n % 4], name=f"tool{n % 7}") for n in range(400)]
    result = ScriptResult("x" * 999, "y" * 999, 125, calls=calls, notes=["z" * 999])
    for limit in range(200, 1500, 97):
        text = result.text(limit)
        assert len(text) <= limit and text.count("[100 ") == 4 and "[note] z" in text
