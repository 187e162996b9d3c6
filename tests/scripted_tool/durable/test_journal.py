"""A run that an earlier release paused is resumed by this one.

`paused_in_version_1.jsonl` has a real run's result and then its segments, one a line, before compression.
Once it is in a release, never record it anew: a change that it does not survive also ends the paused runs of
those who upgrade.
"""

import sqlite3
import zlib
from contextlib import closing
from pathlib import Path

import pytest

from scripted_tool import Pause, RunStore, ScriptedTool, StoreError, ToolError
from scripted_tool.durable.snapshot import unpack_result
from scripted_tool.durable.store import RunKey
from tests.scripted_tool.run.test_pausing import resume
from tests.support.kit import both_entries

SCRIPT = """\
read -r customer
began=$(date +%s.%N) ticket=$RANDOM
{ sleep 0.01; order --id 2 > /tmp/second; } &
first=$(order --id 1 | jq .total)
order --id 404 || echo "no such order"
wait
refund --amount 5 --note "$customer $ticket"
refund --amount "$first" --note "$began"
refund --amount "$(jq .total /tmp/second)" --note "$RANDOM"
echo "$customer $began $ticket"
"""


def shop(store, calls):
    def order(id: int):
        calls.append(id)
        if id == 404:
            raise ToolError("not found")
        return {"total": id * 200}

    def refund(amount: int, note: str):
        calls.append((amount, note))
        return f"refunded {amount}"

    builder = ScriptedTool.builder("shop").tool(order, read_only=True).tool(refund).store(store)
    return builder.approve(lambda request: request.params["amount"] <= 100 or Pause("large")).build()


@pytest.fixture
def recorded():
    return Path(__file__).with_name("paused_in_version_1.jsonl").read_bytes().splitlines()


def stored(path, recorded):
    result, *segments, last = map(zlib.compress, recorded)
    store, paused = RunStore(path), unpack_result(result)
    lease = store.claim(RunKey("shop", None, None, "r"), SCRIPT)
    for segment in segments:
        lease.append(segment)
    lease.pause(last, paused)
    lease.release()
    return store, paused


@both_entries
def test_a_run_paused_in_version_1_goes_on(entry, recorded):
    store, paused = stored(None, recorded)
    calls = []
    result = resume(entry, shop(store, calls), paused)
    assert (result.exit_code, result.stderr) == (0, "order: not found\n")
    assert calls == [(200, "1798913949.126164387"), (400, "14412")]
    assert result.stdout == "no such order\nrefunded 5\nrefunded 200\nrefunded 400\nkim 1798913949.126164387 16270\n"
    assert [call.status for call in result.calls].count("error") == 1
    assert [call.params["amount"] for call in result.calls if call.effect == "done"] == [5, 200, 400]


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        ("UPDATE scripted_tool_segments SET data = substr(data, 1, 40) WHERE number = 2", "truncated"),
        ("UPDATE scripted_tool_segments SET data = :later WHERE number = 3", "upgrade scripted-tool"),
        ("UPDATE scripted_tool_runs SET result = :later", "upgrade scripted-tool"),
        *(
            (f"DELETE FROM scripted_tool_segments WHERE number {which}", "missing")
            for which in ("= 1", "= 2", "= 3", "> 0")
        ),
    ],
)
def test_a_run_that_cannot_be_read_is_left_as_it_is(damage, reason, recorded, tmp_path):
    store, paused = stored(tmp_path / "runs.db", recorded)
    calls = []
    with store, closing(sqlite3.connect(tmp_path / "runs.db", isolation_level=None)) as database:

        def contents():
            sql = "SELECT state, result, expires, data FROM scripted_tool_runs LEFT JOIN scripted_tool_segments"
            return database.execute(sql).fetchall()

        database.execute(damage, {"later": zlib.compress(b'{"version":1000}')})
        before = contents()
        for entry, answers in ("execute", None), ("aexecute", {}):
            with pytest.raises(StoreError, match=reason):
                resume(entry, shop(store, calls), paused, answers)
        assert (contents(), calls, store.get("r").is_live) == (before, [], False)
