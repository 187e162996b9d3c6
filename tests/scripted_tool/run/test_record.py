"""The record of calls keeps only the start of old results once it is large."""

import jsonschema
import pytest

from scripted_tool import Limits, Pause, RunStore, ScriptedTool, ToolDef, ToolError, Workspace
from tests.support.kit import INTEGER, record

LIMITS = Limits(max_memory=1_000_000)
PAGES = "for n in {1..40}; do page --n $n > /dev/null; done"


def page(args):
    return {"n": args.params["n"], "text": "x" * 50_000}


def fail(_):
    raise ToolError("no: " + "x" * 50_000)


def builder():
    return (
        ScriptedTool.builder("shop")
        .limits(LIMITS)
        .tool(ToolDef("page", "Reads", record(n=INTEGER), read_only=True), page)
        .tool(ToolDef("fail", "Fails", read_only=True), fail)
        .tool(ToolDef("save", "Writes", record(n=INTEGER)), page)
    )


TOOL = builder().build()


def cuts(result):
    return [call.is_output_cut for call in result.calls]


def test_old_results_are_cut_and_say_so_and_a_listener_keeps_them_whole():
    events = []
    result = TOOL.execute(PAGES, on_event=events.append)
    assert result.success and cuts(result) == [True] * 36 + [False] * 4
    whole = [event.call.output for event in events if event.kind == "call_finished"]
    assert [call.output for call in result.calls] == [each[:999] + "…" for each in whole[:36]] + whole[36:]
    assert min(map(len, whole)) > 50_000
    jsonschema.validate(result.to_dict(), TOOL.output_schema())
    assert [call["is_output_cut"] for call in result.to_dict()["calls"]] == cuts(result)


def test_long_reasons_are_cut_too():
    result = TOOL.execute("for n in {1..40}; do fail 2> /dev/null || :; done")
    assert result.success and cuts(result)[0]


def test_results_give_way_to_the_scripts_own_data():
    result = TOOL.execute("for n in 1 2 3 4; do page --n $n > /dev/null; done; printf %850000s > f")
    assert result.success and cuts(result) == [True] * 4


def test_the_model_is_still_shown_each_write_with_the_start_of_its_result():
    text = TOOL.execute(f"save --n 77 > /dev/null; {PAGES}; exit 1").text()
    assert "1 write ran" in text and 'save {"n":77} -> {"n":77,"text":"xxx' in text


def test_a_cut_result_is_not_offered_as_a_file():
    workspace = Workspace()
    assert "as far as they fit" in TOOL.execute(f"{PAGES}; exit 1", workspace=workspace).text()
    assert TOOL.execute("jq .n /results/*page*", workspace=workspace).stdout.split() == ["37", "38", "39", "40"]


def test_no_note_on_jq_is_drawn_from_a_cut_result():
    assert "has no key" in TOOL.execute("page --n 0 | jq .txet").text()
    assert TOOL.execute(f"page --n 0 | jq .txet; {PAGES}").notes == []


@pytest.mark.parametrize("lasts", [False, True])
def test_a_replay_gives_the_script_whole_results(tmp_path, lasts):
    with RunStore(tmp_path / "runs.db" if lasts else None) as store:
        tool = builder().store(store).approve(lambda _: Pause("why")).build()
        paused = tool.execute(f"first=$(page --n 0); {PAGES}; save --n ${{#first}} | jq .n")
        assert cuts(store.get(paused.run_id).result) == cuts(paused) and cuts(paused)[0]
        assert tool.resume(paused.run_id, {paused.pending[0].id: True}).stdout == "50017\n"
