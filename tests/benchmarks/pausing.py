"""What pausing costs: a resume, a journal that is never used, and a write under SQLite."""

import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter
from unittest.mock import patch

from scripted_tool import Pause, RunStore, ScriptedTool, ToolDef
from scripted_tool.durable.store import Lease
from tests.benchmarks.timing import print_table

ROUNDS = 21
ID = {"type": "object", "properties": {"id": {"type": "integer"}}}
READS = "for id in {1..500}; do get --id $id; done > /dev/null"
WRITES = "for id in {1..50}; do put --id $id; done"


def builder():
    tools = ScriptedTool.builder("bench").tool(ToolDef("put", "", ID), lambda args: args.params)
    return tools.tool(ToolDef("get", "", ID, read_only=True), lambda args: {**args.params, "name": "Ingrid Berg"})


def milliseconds(action, prepare=lambda: None):
    samples = []
    for _ in range(ROUNDS):
        prepared, started = prepare(), perf_counter()
        assert action(prepared).exit_code in (0, 75)
        samples.append(perf_counter() - started)
    return median(samples) * 1000


def resuming(store):
    tool = builder().approve(lambda _: Pause()).store(store).build()
    return milliseconds(
        lambda paused: tool.resume(paused.run_id, {paused.pending[0].id: True}),
        lambda: tool.execute(f"{READS}; put --id 1"),
    )


def commits_for_each_write(tool):
    with patch.object(Lease, "append", autospec=True, side_effect=Lease.append) as append:
        calls = tool.execute(WRITES).calls
    return append.call_count / len(calls)


def main():
    plain, hooked = builder().build(), builder().approve(lambda _: True).build()
    with tempfile.TemporaryDirectory() as folder, RunStore(Path(folder, "runs.db")) as store:
        lasting = builder().store(store).build()
        rows = {
            "resume after 500 reads, in memory (ms)": resuming(RunStore()),
            "resume after 500 reads, SQLite (ms)": resuming(store),
            "500 reads, no hook (ms)": milliseconds(lambda _: plain.execute(READS)),
            "500 reads, a hook that never pauses (ms)": milliseconds(lambda _: hooked.execute(READS)),
            "one write, no hook (ms)": milliseconds(lambda _: plain.execute("put --id 1")),
            "one write, a hook that never pauses (ms)": milliseconds(lambda _: hooked.execute("put --id 1")),
            "each of 50 writes, SQLite (ms)": milliseconds(lambda _: lasting.execute(WRITES)) / 50,
            "commits for each write, SQLite": commits_for_each_write(lasting),
        }
    print_table(["what", "result"], [[what, f"{value:.2f}"] for what, value in rows.items()])
